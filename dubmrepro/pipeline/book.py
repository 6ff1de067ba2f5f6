"""Builds the book with Jupyter Book, and puts it in place only when it is whole."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from dubmrepro.pipeline import commands
from dubmrepro.pipeline.errors import PipelineError
from dubmrepro.pipeline.project import RUNS, Project

_SCRATCH = ".building-"
#: In a built book, the list of the files that are ours to replace.
_MANIFEST = ".dubmrepro"


def _call(command: list[str | Path], folder: Path, runs: Path | None = None) -> None:
    variables = os.environ | {RUNS: str(runs or "")}
    done = subprocess.run(command, cwd=folder, env=variables, input=b"", capture_output=True)
    if done.returncode:
        said = re.sub(r"\x1b\[[\d;]*m", "", (done.stdout + done.stderr).decode(errors="replace"))
        causes = dict.fromkeys(re.findall(r"(?im)^(?:!|.*warning:|.*error:).*", said) or [said])
        raise PipelineError("\n".join(["the book did not build:", *causes]))


def _jupyter_book(project: Project, builder: str, scratch: Path) -> Path:
    """Build, with every warning and every unresolved reference an error."""
    print(f"Building the book ({builder})", flush=True)
    program = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build"]
    options = ["--builder", builder, "--path-output", ".", "-W", "-n", "--keep-going", "-q"]
    _call([*program, project.root.resolve(), *options], scratch, project.runs)
    return scratch / "_build" / builder


def _move_in(new: Path, site: Path) -> None:
    """Replace the last build's files by the finished ones. Any others, such as ``.git``, stay."""
    names = {path.relative_to(new).as_posix() for path in new.rglob("*") if path.is_file()}
    site.mkdir(exist_ok=True)
    (site / _MANIFEST).touch()
    shutil.copytree(new, site, copy_function=os.replace, dirs_exist_ok=True)
    for name in set((site / _MANIFEST).read_text("utf-8").splitlines()) - names:
        (site / name).unlink(missing_ok=True)
    (site / _MANIFEST).write_text("\n".join(sorted(names)), "utf-8")


def build(project: Project, out: Path, stored: bool, pdf: bool, jobs: int | None) -> None:
    """Make ``out/html``, and on request ``out/dubmrepro.pdf``."""
    if pdf and (missing := [name for name in ("latexmk", "xelatex") if not shutil.which(name)]):
        raise PipelineError(f"--pdf needs TeX, and cannot find {' or '.join(missing)}")
    if (site := out / "html").exists() and not (site / _MANIFEST).exists():
        raise PipelineError(f"{site} is not a book that dubmrepro built; choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / ".building.lock"), TemporaryDirectory(prefix=_SCRATCH, dir=out) as folder:
        scratch = Path(folder).resolve()
        for leftover in set(out.resolve().glob(f"{_SCRATCH}*")) - {scratch}:  # of a killed build
            shutil.rmtree(leftover, ignore_errors=True)
        if not stored:
            runs = out / "notebooks-executed"
            commands.run(project, commands.assign(project, [], {}), runs, jobs)
            project = Project(project.root, runs.resolve())
        html = _jupyter_book(project, "html", scratch)
        for name in project.select([]):  # The downloads are the executions that the pages show.
            shutil.copyfile(project.notebook_path(name), html / f"_sources/notebooks/{name}.ipynb")
        with ThreadPoolExecutor() as out_of_reach:  # of Ctrl-C
            out_of_reach.submit(_move_in, html, site).result()
        print(f"The book is at {site / 'index.html'}")
        if pdf:
            latex = _jupyter_book(project, "latex", scratch)
            _call(["latexmk", "-xelatex", "-halt-on-error", "-quiet", "dubmrepro.tex"], latex)
            (latex / "dubmrepro.pdf").replace(out / "dubmrepro.pdf")
            print(f"The PDF is at {out / 'dubmrepro.pdf'}")
