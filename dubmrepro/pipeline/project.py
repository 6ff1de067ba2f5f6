"""The book's sources on disk: notebooks, claims and stored results."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from dubmrepro.paths import ROOT
from dubmrepro.pipeline.claims import Claim
from dubmrepro.pipeline.errors import PipelineError, refuse_unknown
from dubmrepro.pipeline.parameters import Parameter, declared
from dubmrepro.pipeline.results import Results, drift, gather, read_results

#: A notebook, as plain JSON: importing nbformat would slow every command's start.
Notebook = dict[str, Any]
#: Variables by which the command tells a kernel, or Sphinx, a project's two folders, and that a
#: run is about to be stored, so that its parameters are the book's by definition.
BOOK, RUNS, UPDATING = "DUBMREPRO_BOOK", "DUBMREPRO_RUNS", "DUBMREPRO_UPDATING"


def source(cell: dict[str, Any]) -> str:
    """A cell's text, which the format stores either whole or as a list of lines."""
    return "".join(cell["source"])


def execution_fault(notebook: Notebook) -> str | None:
    """Why a notebook is not a complete, clean execution: nbval and Jupyter Book would pass it."""
    cells = [c for c in notebook["cells"] if c["cell_type"] == "code" and source(c).strip()]
    for number, cell in enumerate(cells, 1):
        place = f"cell {number} ({source(cell).strip().splitlines()[0]})"
        for output in cell["outputs"]:
            if output["output_type"] == "error":
                how = "exited early with" if output["ename"] == "SystemExit" else "raised"
                return f"{place} {how} {output['ename']}: {output['evalue']}"
        if cell["execution_count"] is None:
            return f"{place} was not executed"
    return None


class Run(NamedTuple):
    """An executed notebook and what it recorded."""

    notebook: Notebook
    results: Results


class Project(NamedTuple):
    """A folder laid out as the book is."""

    root: Path
    runs: Path | None = None  #: a folder of executions to take in place of the stored ones

    @classmethod
    def from_environment(cls, root: Path = ROOT) -> "Project":
        runs = os.environ.get(RUNS)
        return cls(Path(os.environ.get(BOOK, root)), Path(runs) if runs else None)

    @property
    def claims(self) -> list[Claim]:
        """The claims, in their file's order."""
        try:
            tables = tomllib.loads((self.root / "book/claims.toml").read_text("utf-8-sig"))
            return [Claim(name, **fields) for name, fields in tables.items()]
        except (ValueError, TypeError) as error:
            raise PipelineError(f"{self.root / 'book/claims.toml'}: {error}") from None

    def claims_of(self, name: str) -> list[Claim]:
        return [claim for claim in self.claims if claim.notebook == name]

    def select(self, names: list[str]) -> list[str]:
        """The notebooks of these names, or all of them."""
        known = sorted(path.stem for path in (self.root / "notebooks").glob("*.ipynb"))
        refuse_unknown("notebook", names, known)
        return list(dict.fromkeys(names)) or known

    def notebook_path(self, name: str) -> Path:
        return (self.runs or self.root / "notebooks") / f"{name}.ipynb"

    def results_path(self, name: str) -> Path:
        return (self.runs or self.root / "data" / "results") / f"{name}.json"

    def notebook(self, name: str) -> Notebook:
        try:
            return json.loads(self.notebook_path(name).read_bytes())
        except ValueError as error:
            raise PipelineError(f"{self.notebook_path(name)} is not a notebook: {error}") from None

    def parameters(self, name: str) -> dict[str, Parameter]:
        cells = self.notebook(name)["cells"]
        text = "\n".join(source(c) for c in cells if "parameters" in c["metadata"].get("tags", []))
        return declared(text, f"the parameters of {name}")

    def defaults(self, name: str) -> dict[str, Any]:
        return {key: parameter.default for key, parameter in self.parameters(name).items()}

    def results(self, name: str) -> Results | None:
        """A notebook's stored results, if it has any."""
        return read_results(path) if (path := self.results_path(name)).exists() else None

    def lookup(self, key: str) -> Any:
        """A stored result, by a key of the form ``notebook.name``."""
        name, _, rest = key.partition(".")
        return read_results(self.results_path(name)).lookup(rest)

    def stored(self, name: str) -> Run:
        """The stored execution of a notebook, refused unless it is whole and is the book's."""
        notebook, results = self.notebook(name), self.results(name)
        fault, shown = execution_fault(notebook), gather(notebook)
        if fault or results is None:
            fault = fault or "its results file is missing"
        elif results.parameters != self.defaults(name) or shown.changed_parameters:
            fault = "it has other parameters than its results file"
        elif found := drift(results, shown):
            fault = f"it disagrees with its results file: {found[0]}"
        else:
            return Run(notebook, results)
        raise PipelineError(f"{name}: as stored, {fault}. Run: dubmrepro run {name} --update")


def stored_values(notebook: str) -> dict[str, Any]:
    """The values that ship with the book for one notebook.

    Parameters
    ----------
    notebook : str
        Its name, such as ``"lr_confusion"``.

    Returns
    -------
    dict
        What it recorded, by key.
    """
    return read_results(Project(ROOT).results_path(notebook)).values
