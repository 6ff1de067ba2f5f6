"""The failure that the command line reports as a message, with no traceback."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class PipelineError(Exception):
    """Something that the user can put right; the message names the cause."""


def refuse_unknown(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    """Refuse a misspelt name, with the likeliest spelling and all the valid ones."""
    for name in (name for name in names if name not in known):
        guess = "".join(f" Did you mean {close}?" for close in get_close_matches(name, known, 1))
        raise PipelineError(f"unknown {kind} {name!r}.{guess} Choices: {', '.join(known) or '-'}")
