"""Executes notebooks side by side, each in a worker process, and reports progress."""

import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dubmrepro.pipeline.errors import PipelineError
from dubmrepro.pipeline.project import BOOK, UPDATING, Project, Run, execution_fault
from dubmrepro.pipeline.results import Results, gather

#: The parameters that are given to each notebook, by its name.
Work = dict[str, dict[str, Any]]
#: Receives a notebook's name and its complete run, and returns what to print about it.
Finish = Callable[[str, Run], str]

_PACKAGES = ("dubmrepro", "numpy", "scipy", "scikit-learn", "numba", "pandas", "matplotlib")
_BLAS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
#: By default no more notebooks than this run at once, since each may need a gigabyte.
_MOST_JOBS = 4


def thread_limits(jobs: int) -> dict[str, str]:
    """Settings that keep ``jobs`` notebooks, with their joblib workers, within the cores.

    Workers inherit a limit on BLAS, so the two multiply. A lone notebook gets no limit, because
    joblib then shares the cores out by itself. A limit that the user has set is kept.
    """
    asked = [int(n) for name in _BLAS if (n := os.environ.get(name, "")).isdecimal()]
    threads, limited = max([1, *asked]), _BLAS if asked or jobs > 1 else ()
    workers = max(1, _CORES // (jobs * threads))
    return dict.fromkeys(limited, str(threads)) | {"LOKY_MAX_CPU_COUNT": str(workers)}


def _in_worker(project: Project, mode: str, given: dict[str, Any], jobs: int, folder: Path) -> Run:
    """Execute the notebook that ``folder`` is named for, in a worker that writes nowhere else."""
    job = [str(folder), str(project.notebook_path(folder.name)), mode, given, os.getpid()]
    worker = [sys.executable, "-P", "-m", "dubmrepro.pipeline.worker"]
    settings = {BOOK: str(project.root.resolve()), UPDATING: "1" if mode == "update" else ""}
    variables = {**thread_limits(jobs), **os.environ, **settings, "MPLBACKEND": ""}  # so inline
    started = time.perf_counter()
    # In a session of its own, so that Ctrl-C reaches us alone and we stop it in order.
    options: Any = {"env": variables, "capture_output": True, "start_new_session": True}
    if (done := subprocess.run(worker, input=json.dumps(job).encode(), **options)).returncode:
        said = (folder / "failure").read_bytes() if (folder / "failure").exists() else done.stderr
        raise PipelineError(said.decode(errors="replace") or f"it ended with {done.returncode}")
    notebook = json.loads((folder / "notebook.ipynb").read_bytes())
    if fault := execution_fault(notebook):
        raise PipelineError(fault)
    environment = {
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
        "packages": {package: version(package) for package in _PACKAGES},
        "threads": variables.get("OMP_NUM_THREADS", str(_CORES)),
        "seconds": round(time.perf_counter() - started, 1),
    }
    found, defaults = gather(notebook), project.defaults(folder.name)
    changed = found.changed_parameters or [key for key in given if given[key] != defaults[key]]
    results = Results(defaults | given, changed, found.values, found.tolerances, environment)
    return Run(notebook, results)


def execute(project: Project, mode: str, work: Work, jobs: int | None, finished: Finish) -> None:
    """Run each notebook of ``work`` with its parameters: "run" or "update" it, or "check" it.

    ``finished`` is called out of the reach of Ctrl-C. One failure does not stop the others; all are
    named in the error at the end.
    """
    jobs, failed = max(1, min(jobs or min(_CORES, _MOST_JOBS), len(work))), list[str]()

    def attempt(number: int, name: str) -> None:
        place = f"[{number}/{len(work)}] {name}"
        print(f"{place} started\n", end="", flush=True)  # one write, as other threads print too
        try:
            run = _in_worker(project, mode, work[name], jobs, Path(scratch, name))
            seconds = run.results.environment["seconds"]
            print(f"{place} took {seconds:.0f} s{finished(name, run)}\n", end="", flush=True)
        except PipelineError as error:
            failed.append(name)
            print(f"{place} FAILED: {error}", file=sys.stderr, flush=True)

    with TemporaryDirectory(prefix="dubmrepro-") as scratch, ThreadPoolExecutor(jobs) as pool:
        try:
            list(pool.map(attempt, range(1, len(work) + 1), work))  # Ctrl-C cancels the rest.
        finally:
            Path(scratch, ".stop").touch()
    if failed:
        raise PipelineError(f"{len(failed)} of {len(work)} notebooks failed: {', '.join(failed)}")
