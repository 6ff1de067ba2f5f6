"""Pictures of scenes: hue is a feature's phase, and thickness is its length."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
from matplotlib import axes, collections, figure
from numpy.typing import ArrayLike
from PIL import Image

from dubmrepro.circular import TURN
from dubmrepro.plots import PHASE
from dubmrepro.support import finite, unmasked, whole
from dubmrepro.tasks.scenes import ENDS


def draw_scene(ax: axes.Axes, states: ArrayLike, title: str = "", width: float = 2.5) -> None:
    """Draw one scene.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        Where to draw.
    states : array of shape (rows, columns, 4)
        Complex states, or a boolean mask, which is drawn in black.
    title : str
        Plain text.
    width : float
        The thickness of a feature of length 1, in points.
    """
    states = finite(states, "states", "rows", "columns", 4)
    *cell, kind = np.nonzero(states)
    y = states[states != 0].astype(complex)
    hue: dict = {"color": "black"} if states.dtype == bool else {"array": np.angle(y) % TURN}
    lines = list((ENDS[kind] + np.transpose(cell)[:, None])[..., ::-1])
    drawn = collections.LineCollection(lines, lw=width * abs(y), cmap=PHASE, clim=(0, TURN), **hue)
    ax.add_collection(drawn).set_capstyle("round")
    ax.set(xlim=(-0.5, states.shape[1] + 0.5), ylim=(states.shape[0] + 0.5, -0.5))
    ax.set(xticks=[], yticks=[], aspect="equal", title=title.replace("$", r"\$"))
    ax.spines[:].set(visible=True, color="0.85")


def animate(frames: ArrayLike, titles: Sequence[str]) -> bytes:
    """Make a looping animation that rests on its last frame.

    Parameters
    ----------
    frames : array of shape (frames, rows, columns, 4)
        The states, as :func:`~dubmrepro.tasks.segmentation.trace` gives them.
    titles : list of str
        One for each frame.

    Returns
    -------
    bytes
        A GIF file.
    """
    sheet = figure.Figure(figsize=(4, 3.3), layout="constrained")
    ax, images = sheet.subplots(), []
    for states, title in zip(np.asarray(unmasked(frames)), titles, strict=True):
        ax.clear()
        draw_scene(ax, states, title, width=4)
        sheet.savefig(png := BytesIO(), format="png", dpi=90)
        images.append(Image.open(png).convert("RGB").quantize(48))
    whole(len(images), "the number of frames", 1)
    file, times = BytesIO(), [150] * (len(images) - 1) + [2000]
    images[0].save(file, "GIF", save_all=True, append_images=images[1:], duration=times, loop=0)
    return file.getvalue()
