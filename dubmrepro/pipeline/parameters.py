"""A notebook's parameters: their declarations, their values as text, and the rules for them."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from numbers import Integral, Real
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


def declared(source: str, place: str = "the parameters") -> dict[str, Parameter]:
    """The parameters of a cell. Only literals are allowed: a derived value would go stale."""
    found = {}
    for statement in cast(list[Any], ast.parse(source, place).body):
        try:
            (target,) = getattr(statement, "targets", None) or [statement.target]
            name, default = target.id, ast.literal_eval(statement.value)
        except (ValueError, AttributeError):
            raise PipelineError(f"not a literal, in {place}: {ast.unparse(statement)}") from None
        comment = source.splitlines()[statement.end_lineno - 1].partition("  # ")[2]
        # Papermill reads a union only as a comment of the form `# type: str|None what it is`.
        typed, words = re.findall(r"(?:type: (\S+) *)?(.*)", comment)[0]
        found[name] = Parameter(name, default, typed.replace("|", " | ") or _kind(default), words)
    return found


class Rule(NamedTuple):
    """A condition on one parameter, for :func:`begin`.

    Attributes
    ----------
    words : str
        Completes the message "NAME must be …".
    test : callable
        Takes the value, and returns whether it is allowed. If it raises, the value is not.
    """

    words: str
    test: Callable[[Any], object]

    def allows(self, value: Any) -> bool:
        """Apply the test.

        Parameters
        ----------
        value : object
            A parameter's value, of any type.

        Returns
        -------
        bool
        """
        with suppress(TypeError, ValueError, OSError):
            return bool(self.test(value))
        return False


def between(low: float, high: float) -> Rule:
    """Allow a number in a range.

    Parameters
    ----------
    low, high : int or float
        The ends, which are included. If both are integers, the value must be one too.

    Returns
    -------
    Rule
    """
    whole = isinstance(low, int) and isinstance(high, int)
    kind, noun = (Integral, "a whole number") if whole else (Real, "a number")
    words = f"{noun} from {low:,} to {high:,}"
    return Rule(words, lambda x: low <= x <= high and isinstance(x, kind) and type(x) is not bool)


def list_of(rule: Rule, least: int = 1, most: int = 50, rising: bool = True) -> Rule:
    """Allow a list of distinct values.

    Parameters
    ----------
    rule : Rule
        What each value may be.
    least, most : int
        The shortest and the longest list.
    rising : bool
        Whether the values must be in rising order.

    Returns
    -------
    Rule
    """

    def test(values: Any) -> bool:
        distinct = sorted(set(values)) if rising else list(dict.fromkeys(values))
        return values == distinct and least <= len(values) <= most and all(map(rule.allows, values))

    count = least if least == most else f"{least} to {most}"
    order = "rising" if rising else "distinct"
    return Rule(f"a list of {count} {order} values, each {rule.words}", test)


#: The rule for a seed. It leaves room to count upwards within scikit-learn's 32 bits.
SEED = between(0, 4_000_000_000)
