"""A notebook's parameters: reading their declarations, and typing values from the command line."""

import ast
import re
from contextlib import suppress
from typing import Any, NamedTuple, cast

from dubmrepro.pipeline.errors import PipelineError

_WORDS: Any = {"bool": {"true": True, "false": False}, "None": {"none": None, "null": None}}


class Parameter(NamedTuple):
    """One line of a parameters cell. ``kind`` is a type such as ``list[int] | None``."""

    name: str
    default: Any
    kind: str
    help: str

    def parse(self, text: str) -> Any:
        """The value that ``text`` stands for. Text is the last resort, and is taken as typed."""
        for kind in sorted(self.kind.split(" | "), key=lambda kind: kind == "str"):
            with suppress(ValueError, KeyError, OverflowError):
                return _convert(text, kind)
        raise PipelineError(f"{self.name} takes {self.kind}, like {self.default!r}, not {text!r}")


def _convert(text: str, kind: str) -> Any:
    if kind == "str":
        return text
    text = text.strip()
    if kind in _WORDS:
        return _WORDS[kind][text.lower()]
    if kind.startswith("list") and text.startswith("[") and text.endswith("]"):
        items = [item.strip() for item in text[1:-1].split(",")]  # bare words, as in [#YY, MM]
        with suppress(ValueError, SyntaxError, TypeError):
            items = [str(item) for item in ast.literal_eval(text)]
        # A list of no stated kind holds columns: positions or names.
        return [_convert(i, kind[5:-1] or ("int" if i.isdecimal() else "str")) for i in items]
    number = int(text) if text.isdecimal() else float(text)  # exact, however long a seed is
    if (value := {"int": int, "float": float}[kind](number)) != number:
        raise ValueError(text)
    return value


def _kind(value: Any) -> str:
    if isinstance(value, list):
        kinds = {_kind(item) for item in value}
        return f"list[{'float' if 'float' in kinds else min(kinds, default='str')}]"
    return "str | None" if value is None else type(value).__name__


def declared(source: str) -> dict[str, Parameter]:
    """The parameters of a cell. Only literals are allowed: a derived value would go stale."""
    found = {}
    for statement in cast(list[Any], ast.parse(source).body):
        try:
            (target,) = getattr(statement, "targets", None) or [statement.target]
            name, default = target.id, ast.literal_eval(statement.value)
        except (ValueError, AttributeError):
            raise PipelineError(f"a parameter is not a literal: {ast.unparse(statement)}") from None
        comment = source.splitlines()[statement.end_lineno - 1].partition("  # ")[2]
        # Papermill reads a union only as a comment of the form `# type: str|None what it is`.
        typed, words = re.findall(r"(?:type: (\S+) *)?(.*)", comment)[0]
        found[name] = Parameter(name, default, typed.replace("|", " | ") or _kind(default), words)
    return found
