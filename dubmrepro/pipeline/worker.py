"""The process that owns one notebook's kernel.

It reads its job from stdin, and leaves ``notebook.ipynb`` or ``failure`` in its folder. If the
command is interrupted or killed, it takes the kernel and the kernel's own workers down with it.
It polls for that: on Windows, a thread that waits on a pipe deadlocks the import of NumPy.
"""

import json
import os
import shutil
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import matplotlib.font_manager  # noqa: F401  A new font cache is announced here, and not in a cell.
import nbformat
import psutil
import pytest
from ipykernel.kernelspec import write_kernel_spec
from nbclient.exceptions import DeadKernelError

from dubmrepro.pipeline.results import carried

KERNEL = "dubmrepro"


class _Monitor:
    """Follows the cells, for papermill as a hook and for nbval as a pytest plugin."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.place = folder, "the first cell"
        self.cells: list[Any] = []
        self.family: set[psutil.Process] = set()
        self.kernel: Any = None

    def finish(self, failure: str = "") -> NoReturn:
        for process in self.family | set(psutil.Process().children(recursive=True)):
            # A resource tracker frees joblib's shared memory, and exits once the others have gone.
            with suppress(psutil.Error):
                if "resource_tracker" not in " ".join(process.cmdline()):
                    process.kill()
        with suppress(OSError):
            (self.folder / "failure").write_text(failure, "utf-8")
        os._exit(1 if failure else 0)

    def watch(self, parent: int) -> NoReturn:
        while psutil.pid_exists(parent) and not self.folder.with_name(".stop").exists():
            # Noted while they live: a killed kernel's children are no longer ours to find.
            self.family.update(psutil.Process().children(recursive=True))
            # nbclient notices a dead kernel, but nbval would wait out its whole time limit.
            if (kernel := self.kernel) and kernel.poll() is not None:
                self.finish(f"the kernel died in {self.place}")
            time.sleep(0.5)
        if not psutil.pid_exists(parent):
            shutil.rmtree(self.folder.parent, ignore_errors=True)
        self.finish("interrupted")

    def next_cell(self, cell: Any, **_: Any) -> None:
        self.cells.append(cell)
        self.place = f"cell {len(self.cells)} ({cell.source.strip().partition(chr(10))[0]})"

    def pytest_runtest_call(self, item: Any) -> None:
        self.next_cell(item.cell)
        item.output_timeout = 60  # nbval's five seconds run out on a busy machine
        self.kernel = item.parent.kernel.km.provisioner.process

    def pytest_runtest_teardown(self, item: Any) -> None:
        self.kernel, item.cell.outputs = None, item.test_outputs

    def pytest_runtest_logreport(self, report: Any) -> None:
        if not report.passed:
            self.finish(f"{self.place} failed under nbval:\n{report.longreprtext}")


def _tidied(cell: Any) -> Any:
    """Drop what changes from run to run, and tell JupyterLab and nbval what the cell is."""
    cell.metadata = {k: v for k, v in cell.metadata.items() if k not in ("papermill", "execution")}
    if any(carried(output).get("varies") for output in cell.get("outputs", [])):
        cell.metadata["tags"] = list(dict.fromkeys([*cell.metadata["tags"], "nbval-ignore-output"]))
    if tags := {"hide-input", "remove-input", "solution"} & set(cell.metadata["tags"]):
        cell.metadata["jupyter"] = {"source_hidden": True, "outputs_hidden": "solution" in tags}
    return cell


def _run(notebook: Path, parameters: dict[str, Any], monitor: _Monitor) -> list[Any]:
    import papermill

    options = {"kernel_name": KERNEL, "language": "python", "on_cell_execute": monitor.next_cell}
    try:
        executed = papermill.execute_notebook(str(notebook), None, parameters, **options)
    except papermill.PapermillExecutionError as error:
        monitor.finish(f"{monitor.place} raised {error.ename}: {error.evalue}")
    except DeadKernelError:
        monitor.finish(f"the kernel died in {monitor.place}")
    return [_tidied(cell) for cell in executed.cells]


def _check(notebook: Path, monitor: _Monitor) -> list[Any]:
    options = ["-p", "nbval.plugin", "--nbval", "--nbval-kernel-name", KERNEL, "--color=no"]
    notebook.with_name("pytest.ini").touch()  # so that no settings further up apply
    if status := pytest.main([*options, str(notebook)], plugins=[monitor]):
        monitor.finish(f"nbval could not run it (pytest's exit status {status})")
    return monitor.cells


def main(folder: str, path: str, mode: str, parameters: dict[str, Any], parent: int) -> NoReturn:
    monitor, copy = _Monitor(Path(folder)), Path(folder, "notebook.ipynb")
    threading.Thread(target=monitor.watch, args=[parent], daemon=True).start()
    # A kernel of our own, first on Jupyter's path: this Python, whatever else is registered.
    write_kernel_spec(Path(folder, "kernels", KERNEL))
    os.environ.update(JUPYTER_PATH=folder, IPYTHONDIR=folder)
    os.environ.update(PYTEST_ADDOPTS="", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    book = nbformat.read(path, as_version=4)
    book.cells = [c for c in book.cells if "injected-parameters" not in c.metadata.get("tags", [])]
    nbformat.write(book, copy)
    book.cells = _check(copy, monitor) if mode == "check" else _run(copy, parameters, monitor)
    nbformat.write(book, copy)
    monitor.finish()


if __name__ == "__main__":
    main(*json.load(sys.stdin))
