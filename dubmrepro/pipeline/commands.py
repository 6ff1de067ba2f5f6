"""What ``dubmrepro run`` and ``check`` do."""

import json
import re
from pathlib import Path

from dubmrepro.pipeline.claims import NOT_RUN, verdict_table
from dubmrepro.pipeline.errors import PipelineError, refuse_unknown
from dubmrepro.pipeline.project import Project, Run
from dubmrepro.pipeline.results import Results, carried, drift
from dubmrepro.pipeline.runner import Work, execute
from dubmrepro.pipeline.storage import refuse_foreign, write_together


def assign(project: Project, names: list[str], given: dict[str, str]) -> Work:
    """The chosen notebooks, each with its typed share of the given parameters."""
    declared = {name: project.parameters(name) for name in project.select(names)}
    refuse_unknown("parameter", given, sorted(set().union(*declared.values())))
    return {
        name: {key: parameters[key].parse(text) for key, text in given.items() if key in parameters}
        for name, parameters in declared.items()
    }


def _report(project: Project, name: str, results: Results) -> list[str]:
    judged = [(claim, claim.verdict(results)) for claim in project.claims_of(name)]
    lines = [f"{v:<18} {c.claim}: {c.measured(results)}" for c, v in judged if v != NOT_RUN]
    if changed := ", ".join(results.changed_parameters):
        lines.insert(0, f"Run with other parameters ({changed}): this result is not the book's.")
    return lines


def run(project: Project, work: Work, out: Path | None, jobs: int | None) -> None:
    """Execute notebooks into ``out``, or over the stored ones if that is None."""
    sources = {name: project.notebook(name) for name in work}
    target = Project(project.root, out)
    for path in [*map(target.results_path, work), *map(target.notebook_path, work)]:
        path.parent.mkdir(parents=True, exist_ok=True)  # A folder that cannot be made fails now.
        if out is not None:
            refuse_foreign(path)

    def finished(name: str, fresh: Run) -> str:
        report = _report(project, name, fresh.results)  # A missing key fails here.
        if out is None and project.notebook(name) != sources[name]:
            raise PipelineError("it was edited during the run, and is left as it is")
        results, notebook = target.results_path(name), target.notebook_path(name)
        # In the layout that Jupyter writes, so that saving it there changes nothing.
        text = json.dumps(fresh.notebook, indent=1, sort_keys=True, ensure_ascii=False) + "\n"
        write_together({results: fresh.results.to_json(), notebook: text}, sealed=out is not None)
        return "\n    ".join(["", *report, f"Wrote {notebook} and {results.name}"])

    execute(project, "update" if out is None else "run", work, jobs, finished)


def _written(run: Run) -> list[str]:
    """The prose that a kernel wrote."""
    outputs = [output for cell in run.notebook["cells"] for output in cell.get("outputs", [])]
    return ["".join(o["data"]["text/markdown"]) for o in outputs if carried(o)]


def _wording(run: Run) -> set[str]:
    """That prose, less the numbers and verdicts, which are compared apart."""
    return {re.sub(r"−?\d[\d.,]*(e[+-]\d+)?|\*\*.*?\*\*|“.*?”", "…", t) for t in _written(run)}


def check(project: Project, names: list[str], jobs: int | None) -> None:
    """Execute notebooks once under strict nbval, and compare results and verdicts as well."""
    stored = {name: project.stored(name) for name in project.select(names)}

    def finished(name: str, fresh: Run) -> str:
        old, new = stored[name].results, fresh.results
        found = drift(old, new)
        for claim in project.claims_of(name) if not found else []:
            if not claim.is_timed(new) and claim.verdict(old) != claim.verdict(new):
                found.append(f"{claim.name} was {claim.verdict(old)}, but is {claim.verdict(new)}")
        found += [f"it now says: {text}" for text in _wording(fresh) - _wording(stored[name])]
        shown = [text for text in _written(stored[name]) if text.startswith("| Claim | Ours")]
        if shown and shown != [verdict_table(project.claims_of(name), old)]:
            found.append("its table of verdicts is out of date with claims.toml")
        if found:
            raise PipelineError("\n    ".join(["its results drifted", *found]))
        return ": outputs, results and verdicts agree"

    execute(project, "check", {name: {} for name in stored}, jobs, finished)
