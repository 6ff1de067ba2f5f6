"""What a figure plots, as a few numbers that no font or layout changes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import collections, patches, quiver

#: A series is summarised by its means over this many stretches: a prime, so they cut across curves.
_STRETCHES = 7
#: Smaller values are rounding error, and count as zero.
_FLOOR = 1e-6


def _drawn(ax: Any) -> Iterator[tuple[str, Any]]:
    """Arrays of data with one column for each coordinate, under the kind of mark."""
    yield from (("lines", line.get_xydata()) for line in ax.lines)
    for mark in ax.get_children():
        if isinstance(mark, patches.Rectangle | patches.Polygon) and mark is not ax.patch:
            yield "shapes", mark.get_patch_transform().transform(mark.get_path().vertices)
        elif isinstance(mark, quiver.Quiver):
            yield "arrows", np.column_stack([mark.U, mark.V])
        elif isinstance(mark, collections.LineCollection | collections.PolyCollection):
            yield from (("outlines", path.vertices) for path in mark.get_paths())
        elif mark in ax.collections:
            yield "points", mark.get_offsets()
        if hasattr(mark, "get_array") and mark.get_array() is not None:
            yield "colours", (colours := mark.get_array().reshape(-1, 1))
            # In a scene, width is length, and colour is phase.
            if isinstance(mark, collections.LineCollection):
                yield "widths", np.c_[mark.get_linewidth()]
                yield "contrasts", np.abs(np.diff(np.exp(1j * colours), axis=0))


def plotted(figure: Any) -> dict[str, dict[str, Any]]:
    """For each kind of mark, and each panel and coordinate: the log of its size, then its shape."""
    series: dict[tuple[str, str], list[Any]] = {}
    for panel, ax in enumerate(figure.axes):
        for kind, points in _drawn(ax):
            # One scene that is labelled otherwise must not outweigh the rest of a gallery.
            place = "all panels" if kind == "contrasts" else f"panel {panel}"
            for axis, column in zip("xy", np.ma.masked_invalid(points).T, strict=False):
                series.setdefault((kind, f"{place} {axis}"), []).extend(column.compressed())
    summary: dict[str, dict[str, Any]] = {kind: {} for kind, _ in series}
    for (kind, name), values in series.items():
        size = np.abs(values, dtype=float).max(initial=_FLOOR)
        means = [p.sum() / max(len(p), 1) for p in np.array_split(values / size, _STRETCHES)]
        summary[kind][name] = np.round([np.log(size), *means], 4)
    return summary
