"""What a notebook calls to record its values and to write the prose that depends on them.

Everything leaves the kernel as a Markdown output. The values travel in the outputs' metadata,
where ``results.gather`` finds them, so no tool but Jupyter is needed to renew a chapter.
"""

import json
import os
import re
from base64 import b64encode
from collections.abc import Callable, Sequence
from inspect import cleandoc
from io import BytesIO
from pathlib import Path
from typing import Any

from dubmrepro.pipeline.claims import verdict_table
from dubmrepro.pipeline.errors import PipelineError, refuse_unknown
from dubmrepro.pipeline.parameters import Rule
from dubmrepro.pipeline.project import UPDATING, Project
from dubmrepro.pipeline.prose import fill, literal, quoted
from dubmrepro.pipeline.results import SCRIPT, Results

# The chapter that this kernel is running. Run All starts it afresh, at `begin`.
_name, _results = "", Results()
_figures: list[Any] = []  # those shown since the last caption


def _as_json(value: Any) -> Any:
    """As a results file gives it back: plain lists, and None for a number that is not finite."""
    return json.loads(json.dumps(value, default=_plain), parse_constant=lambda _: None)


def _plain(value: Any) -> Any:
    for method in ("to_dict", "tolist", "__fspath__"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"cannot record a {type(value).__name__}")


def _emit(markdown: str, script: str = "", **carried: Any) -> None:
    from IPython import display, get_ipython  # here, so that the command starts without it

    if shell := get_ipython():
        data = {"text/markdown": markdown} | ({SCRIPT: script} if script else {})
        display.publish_display_data(data, {"dubmrepro": carried})
        # From a chapter's first output on, the shell hands us each figure that it shows.
        watcher = shell.display_formatter.mimebundle_formatter
        watcher.for_type_by_name("matplotlib.figure", "Figure", _figures.append)


def _write(template: str, **carried: Any) -> None:
    varies = any(map(_results.varies, quoted(template)))
    _emit(fill(template, _results.lookup), varies=varies, **carried)


def begin(name: str, namespace: dict[str, Any], /, **rules: Rule) -> None:
    """Start a chapter: check its parameters, and say so if they are not the book's.

    Parameters
    ----------
    name : str
        The notebook's name, under which its claims and its stored results are kept.
    namespace : dict
        The notebook's ``globals()``.
    **rules : Rule
        What each parameter may be. They are tried in order, so a later rule may rely on an
        earlier parameter.
    """
    global _name, _results
    # Papermill puts the values that it is given in a cell of this form, misspelt ones too.
    injected = "".join(c for c in namespace.get("In", []) if c.startswith("# Parameters\n"))
    refuse_unknown("parameter", re.findall(r"(?m)^(\w+) = ", injected), rules)
    for key, rule in rules.items():
        if not rule.allows(namespace[key]):
            raise ValueError(f"{key} must be {rule.words}, not {namespace[key]!r}")
    parameters = _as_json({key: namespace[key] for key in rules})
    stored = None if os.environ.get(UPDATING) else Project.from_environment().results(name)
    book = stored.parameters if stored else parameters
    changed = [key for key, value in parameters.items() if (key, value) not in book.items()]
    _name, _results = name, Results(parameters, changed)
    settings = ", ".join(literal(f"{key} = {parameters[key]!r}") for key in changed)
    notice = f"**This run used other parameters than the book:** {settings}. Its results follow."
    _emit(notice if changed else "", parameters=parameters, changed_parameters=changed)


def _keep(values: dict[str, Any], tolerance: dict[str, float] | None) -> None:
    values, tolerances = _as_json(values), dict.fromkeys(values, tolerance)
    _results.values.update(values)
    _results.tolerances.update(tolerances)
    _emit("", values=values, tolerances=tolerances)


def record(*, atol: float = 1e-9, rtol: float = 1e-6, **values: Any) -> None:
    """Record results by name, for the prose, the verdicts and the results file.

    Parameters
    ----------
    atol, rtol : float
        ``dubmrepro check`` accepts a fresh number within ``atol + rtol * abs(stored)``.
    **values
        Numbers, booleans and text, and lists, arrays, tables or dictionaries of them.
    """
    _keep(values, {"atol": atol, "rtol": rtol})


def record_timing(**values: Any) -> None:
    """Record times, or ratios of times. The book can quote them, but no check compares them.

    Parameters
    ----------
    **values
        As for :func:`record`.
    """
    _keep(values, None)


def finding(sentence: str, holds: object, otherwise: str) -> str:
    """A sentence that states an outcome, with the condition that makes it true.

    Parameters
    ----------
    sentence : str
        What the book says.
    holds : bool
        Whether it is true of this run. If not, a run at the book's parameters fails.
    otherwise : str
        What a run at other parameters says instead. It must be true whatever happened.

    Returns
    -------
    str
        One of the two, for :func:`say` or :func:`caption`.
    """
    if not holds and not _results.changed_parameters:
        raise PipelineError(f"this run contradicts the sentence {' '.join(sentence.split())!r}")
    return sentence if holds else otherwise


def say(*sentences: str) -> None:
    """Show a paragraph that quotes this run.

    Parameters
    ----------
    *sentences : str
        Markdown, joined with spaces. Outside mathematics, ``{key:format}`` is replaced by a
        parameter or a recorded value. ``{errors.linear}`` and ``{errors.0}`` reach inside one.
        A value that is text stays text.
    """
    _write(" ".join(map(cleandoc, sentences)))


def caption(*sentences: str, tolerance: float | None = 0.01, **kinds: float | None) -> None:
    """Show the caption of the figure that this cell has just drawn, and record what it plots.

    Parameters
    ----------
    *sentences : str
        As for :func:`say`.
    tolerance : float or None
        How far ``dubmrepro check`` lets the plotted numbers move, as a share of their size.
        None is for a figure of timings, which is never compared.
    **kinds : float or None
        The same for one kind of mark: ``lines``, ``points``, ``shapes``, ``arrows``, ``outlines``
        or ``colours``. A scene also has ``widths``, and ``contrasts`` between the hues of
        successive segments. Those stay the same when a random start turns all its ``colours``.
    """
    from dubmrepro.pipeline.figures import plotted

    while _figures:
        number = 1 + len(set(re.findall(r"\bfigure_\d+", " ".join(_results.values))))
        for kind, summary in plotted(_figures.pop()).items():
            atol = kinds.get(kind, tolerance)
            allowed = None if atol is None else {"atol": atol, "rtol": 0.0}
            _keep({f"figure_{number}_{kind}": summary}, allowed)
    _write(" ".join([">", *" ".join(sentences).split()]), caption=True)


def slider(name: str, labels: Sequence[str], draw: Callable[[int], Any], start: int = 0) -> None:
    """Show a figure that the reader moves. Follow it with :func:`caption`.

    Parameters
    ----------
    name : str
        What the slider changes, as plain text.
    labels : list of str
        Its value in each frame.
    draw : callable
        Takes a frame's number, and returns a new Matplotlib figure.
    start : int
        The frame that is shown first, and that stands still on GitHub and on paper.
    """
    import matplotlib.pyplot as plt

    frames = []
    for number in range(len(labels)):
        plt.close(figure := draw(number))
        figure.savefig(picture := BytesIO(), format="webp", bbox_inches="tight")
        frames.append(b64encode(picture.getvalue()).decode())
        if number in (0, len(labels) - 1):  # The caption records the two ends as well.
            _figures.append(figure)
    draw(start)
    plt.show()
    shown = json.dumps({"name": name, "labels": [*labels], "frames": frames, "start": int(start)})
    program = Path(__file__).with_name("slider.js").read_text("utf-8")
    # With no "<" in it, a label cannot end the page's script element.
    script = "{\n" + program + "show(" + shown.replace("<", r"\u003c") + ");\n}"
    _emit("*Run this cell, or open the book, to move the figure.*", script, varies=True)


def verdicts(applicable: bool = True) -> None:
    """Show the chapter's claims, each with its test, and with the result and verdict of this run.

    Parameters
    ----------
    applicable : bool
        False if the run was on data that the claims are not about. It then gets no verdicts.
    """
    if not applicable:
        record(claims_apply=False)
        return say("The book's claims are about other data, so this run is given no verdicts.")
    claims = Project.from_environment().claims_of(_name)
    varies = any(_results.varies(key) for claim in claims for key in claim.keys)
    return _emit(verdict_table(claims, _results), varies=varies)
