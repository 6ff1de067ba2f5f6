"""The book's generated lists and tables: the scorecard and the run times."""

from dubmrepro.pipeline.claims import VERDICTS, Claim
from dubmrepro.pipeline.project import Project
from dubmrepro.pipeline.prose import escape, table

#: A heading, and a table that runs over pages on paper.
_LONG_TABLE = "## {}\n\n:::{{table}}\n:class: longtable\n:widths: 8 4 6 3\n\n{}\n:::"


def _by_paper(project: Project) -> dict[str, list[Claim]]:
    """The claims of each paper, and then our own."""
    papers: dict[str, list[Claim]] = {}
    for claim in sorted(project.claims, key=lambda claim: claim.scale != VERDICTS):
        papers.setdefault(claim.source.rpartition(", ")[0] or "Our extensions", []).append(claim)
    return papers


def _link(claim: Claim, text: str) -> str:
    return f"[{text}](/notebooks/{claim.notebook}.ipynb#verdict)"


def tally(project: Project) -> str:
    """How many claims have each verdict. Derivations are counted apart from experiments."""
    lines = []
    for paper, claims in _by_paper(project).items():
        lines.append(f"- **{paper}**")
        for noun, derived in (("tested by experiment", False), ("derived", True)):
            chosen = [claim for claim in claims if (claim.published == "derived") == derived]
            verdicts = [claim.verdict(project.results(claim.notebook)) for claim in chosen]
            if counts := [f"{v} ({verdicts.count(v)})" for v in claims[0].scale if v in verdicts]:
                lines.append(f"  - {len(chosen)} {noun}: {', '.join(counts)}")
    return "\n".join(lines)


def shortfalls(project: Project) -> str:
    """The papers' claims that are not simply replicated, under each verdict."""
    links: dict[str, list[str]] = {verdict: [] for verdict in VERDICTS[-2:0:-1]}
    for claim in project.claims:
        verdict = claim.verdict(project.results(claim.notebook))
        if claim.scale == VERDICTS and verdict in links:
            links[verdict].append(f"\n  - {_link(claim, escape(claim.claim))}")
    return "\n".join(f"- **{v.capitalize()}**{''.join(links[v])}" for v in links if links[v])


def _row(project: Project, claim: Claim) -> list[str]:
    place = f" ({claim.source.rpartition(', ')[2]})" if claim.scale == VERDICTS else ""
    words, published = escape(f"{claim.claim}{place}."), escape(claim.published)
    verdict = claim.verdict(results := project.results(claim.notebook))
    if results is None:
        return [words, published, "", verdict]
    link = f"{_link(claim, verdict)}{{.verdict-{claim.scale.index(verdict)}}}"  # for book.css
    return [words + claim.note(results), published, escape(claim.measured(results)), link]


def scorecard(project: Project) -> str:
    """A table of claims for each paper, and one of our own targets."""
    header = ["Claim", "Published, or our target", "Ours", "Verdict"]
    rows = {name: [_row(project, c) for c in claims] for name, claims in _by_paper(project).items()}
    return "\n\n".join(_LONG_TABLE.format(paper, table(header, rows[paper])) for paper in rows)


def run_times(project: Project) -> str:
    """Where each stored execution ran, and for how long."""
    rows, versions = [], set()
    for name in project.select([]):
        e = project.stored(name).results.environment
        packages = ", ".join(f"{package} {version}" for package, version in e["packages"].items())
        versions.add(escape(f"Run on {e['system']}, with Python {e['python']}, {packages}."))
        rows.append([f"[{name}](/notebooks/{name}.ipynb)", f"{e['seconds']:.0f}", e["threads"]])
    rows.append(["All", str(sum(int(row[1]) for row in rows)), ""])
    return "\n\n".join([table(["Notebook", "Seconds", "Threads"], rows), *sorted(versions)])
