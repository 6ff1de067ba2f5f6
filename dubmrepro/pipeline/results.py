"""Results files: what a notebook recorded, with its parameters and environment."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from dubmrepro.pipeline.errors import PipelineError

FORMAT = 1
#: The kind of output in which a slider travels.
SCRIPT = "application/javascript"
#: A number below this is rounding error, and prints differently on another processor.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Results:
    """One execution of one notebook."""

    parameters: dict[str, Any] = field(default_factory=dict)
    changed_parameters: list[str] = field(default_factory=list)  #: those that are not the book's
    values: dict[str, Any] = field(default_factory=dict)
    tolerances: dict[str, dict[str, float] | None] = field(default_factory=dict)  #: None: a timing
    environment: dict[str, Any] = field(default_factory=dict)

    def lookup(self, key: str) -> Any:
        """A value or parameter. ``errors.linear`` and ``errors.0`` reach inside one."""
        found: Any = self.parameters | self.values
        rest = key
        try:
            while rest:
                # A dictionary's own keys may hold dots, as "0.75" does.
                whole = isinstance(found, dict) and rest in found
                part, _, rest = (rest, "", "") if whole else rest.partition(".")
                found = found[int(part) if isinstance(found, list) else part]
        except (LookupError, ValueError, TypeError):
            raise PipelineError(f"no result named {key!r} was recorded") from None
        return found

    def tolerance(self, key: str) -> dict[str, float] | None:
        """How far a value may move; None for a timing."""
        return self.tolerances.get(key.partition(".")[0], {})

    def varies(self, key: str) -> bool:
        """Whether a value may read differently on another machine, and nbval must overlook it."""
        tolerance, value = self.tolerance(key), self.lookup(key)
        loose = tolerance is None or max(tolerance.values(), default=0) > _ROUNDING
        return loose or (isinstance(value, float) and abs(value) < _ROUNDING)

    def to_json(self) -> str:
        """The text of a results file."""
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1, ensure_ascii=False) + "\n"


def read_results(path: Path) -> Results:
    """Open a results file."""
    try:
        content = json.loads(path.read_bytes())
        if (version := content.pop("format")) != FORMAT:
            raise PipelineError(f"{path} has format {version}; this version reads format {FORMAT}")
        return Results(**{name: content[name] for name in asdict(Results())})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise PipelineError(f"{path} is not a results file: {error!r}") from None


def carried(output: dict[str, Any]) -> dict[str, Any]:
    """What ``chapter.py`` put in the metadata of a cell's output."""
    return output.get("metadata", {}).get("dubmrepro", {})


def gather(notebook: dict[str, Any]) -> Results:
    """The parameters and the recorded values that an executed notebook carries."""
    found = Results()
    for part in (carried(o) for cell in notebook["cells"] for o in cell.get("outputs", [])):
        if twice := found.values.keys() & part.get("values", {}).keys():
            raise PipelineError(f"recorded twice: {', '.join(sorted(twice))}")
        found.changed_parameters.extend(part.get("changed_parameters", []))
        for name in ("parameters", "values", "tolerances"):
            getattr(found, name).update(part.get(name, {}))
    return found


def _differences(key: str, old: Any, new: Any, atol: float, rtol: float) -> list[str]:
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        return [d for k in old for d in _differences(f"{key}.{k}", old[k], new[k], atol, rtol)]
    numbers = isinstance(old, int | float) and isinstance(new, int | float)
    same = abs(new - old) <= atol + rtol * abs(old) if numbers else old == new
    return [] if same else [f"{key} is stored as {old!r}, but is now {new!r}"]


def drift(stored: Results, fresh: Results) -> list[str]:
    """Every way in which fresh results depart from stored ones. Timings need only be present."""
    found = [f"{key} is no longer recorded" for key in stored.values if key not in fresh.values]
    for key, tolerance in fresh.tolerances.items():
        if key not in stored.values:
            found.append(f"{key} is recorded, but missing from the stored results")
        elif tolerance is not None:
            found += _differences(key, stored.values[key], fresh.values[key], **tolerance)
    return found
