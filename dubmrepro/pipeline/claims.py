"""The claims file, and the verdicts that follow from results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import eq, ge, gt, le, lt

from dubmrepro.pipeline.prose import escape, fill, quoted, table
from dubmrepro.pipeline.results import Results

DEPENDS, CLOSE, NOT_RUN = "depends on an unstated choice", "too close to call", "not run"
VERDICTS = ("replicated", "partly replicated", DEPENDS, CLOSE, "not replicated", NOT_RUN)
#: An extension has no published value to replicate, only a target of our own.
EXTENSION_VERDICTS = ("met", "partly met", DEPENDS, CLOSE, "not met", NOT_RUN)

_RELATIONS = {"<": lt, "<=": le, "==": eq, ">=": ge, ">": gt}


@dataclass(frozen=True)
class Claim:
    """One checkable statement. ``book/claims.toml`` explains the fields."""

    name: str
    source: str
    claim: str
    published: str
    notebook: str
    ours: str
    criterion: str
    replicated: Sequence[str]
    partly: Sequence[str] = ()
    depends: Sequence[str] = ()
    close: Sequence[str] = ()
    amended: str = ""
    first: Sequence[str] = ()
    first_partly: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not self.replicated or bool(self.amended) != bool(self.first):
            raise ValueError(f"{self.name} needs a test, and if it was amended, the first one too")
        for test in self.tests:
            if len(words := test.split()) != 3 or words[1] not in _RELATIONS:
                raise ValueError(f"{self.name}: {test!r} is not of the form 'error < 0.05'")

    @property
    def tests(self) -> list[str]:
        return [*self.replicated, *self.partly, *self.depends, *self.close]

    @property
    def keys(self) -> list[str]:
        """The results that it tests or shows."""
        tested = " ".join([*self.tests, *self.first, *self.first_partly]).split()
        return [word for word in tested if word[0].isalpha()] + quoted(self.ours)

    @property
    def scale(self) -> tuple[str, ...]:
        """Its possible verdicts, the best first."""
        return EXTENSION_VERDICTS if self.source == "Extension" else VERDICTS

    def is_timed(self, results: Results) -> bool:
        """Whether the verdict rests on a timing, which a busy machine could change."""
        return any(results.tolerance(word) is None for word in " ".join(self.tests).split())

    def verdict(self, results: Results | None) -> str:
        """The first verdict whose tests all hold."""
        full, part, _, _, none, _ = self.scale
        if results is None or results.values.get("claims_apply") is False:
            return NOT_RUN
        order = {CLOSE: self.close, DEPENDS: self.depends, full: self.replicated, part: self.partly}
        # Every test is evaluated, so that a missing key is an error whatever the verdict.
        held = {name: [_holds(test, results) for test in tests] for name, tests in order.items()}
        return next((name for name, each in held.items() if each and all(each)), none)

    def measured(self, results: Results) -> str:
        """What we found, as plain text."""
        return fill(self.ours, results.lookup, str)

    def note(self, results: Results) -> str:
        """In Markdown, why the criterion changed and the verdict that the first one gives."""
        if not self.amended:
            return ""
        was = replace(self, replicated=self.first, partly=self.first_partly, depends=(), close=())
        return f" *Amended:* {escape(self.amended)} The first test gives “{was.verdict(results)}”."


def _holds(test: str, results: Results) -> bool:
    left, relation, right = test.split()
    a, b = (results.lookup(w) if w[0].isalpha() else float(w) for w in (left, right))
    return a is not None and b is not None and _RELATIONS[relation](a, b)


def verdict_table(claims: list[Claim], results: Results) -> str:
    """In Markdown, each claim with its test, and with the result and verdict of a run."""
    rows = []
    for claim in claims:
        words = f"{escape(claim.claim)}. *Test:* {escape(claim.criterion)}{claim.note(results)}"
        rows.append([words, escape(claim.measured(results)), f"**{claim.verdict(results)}**"])
    return table(["Claim", "Ours", "Verdict"], rows)
