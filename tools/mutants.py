"""``make mutants``: plants the bugs of ``mutants.toml`` one at a time, in a copy of the checkout.

For each it runs ``dubmrepro check`` on the chapter concerned, and the unit tests concerned. It
fails unless together they catch every bug, and the check alone catches four in five.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from dubmrepro.paths import ROOT

LEAST_SHARE = 0.8
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT"], "1")
_COMMAND = "from dubmrepro.pipeline.cli import main; main()"


@dataclass(frozen=True)
class Mutant:
    """Replacing ``right`` by ``wrong`` in ``file`` should fail ``chapter`` and ``tests``."""

    name: str
    file: str
    right: str
    wrong: str
    chapter: str
    tests: str


def read_mutants() -> list[Mutant]:
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return [Mutant(name, **table) for name, table in tables.items()]


def failure(copy: Path, *words: str) -> str:
    """Run Python on the copy, and return the line that says why it failed, if it did."""
    variables = os.environ | _ONE_THREAD | {"PYTHONPATH": str(copy)}
    command = [sys.executable, *words]
    done = subprocess.run(command, cwd=copy, env=variables, capture_output=True, errors="replace")
    cause = re.search(r"FAILED:? (its results drifted\s+)?(.*)", done.stdout + done.stderr)
    if done.returncode and not cause:
        raise RuntimeError(f"{words} could not run:\n{done.stdout}{done.stderr}")
    return cause[2][:110] if cause else ""


def trial(mutant: Mutant) -> tuple[str, str]:
    """Why the check, and the unit tests, fail with this bug; empty if they pass."""
    with TemporaryDirectory() as folder:
        leave = shutil.ignore_patterns(".*", "_build")
        copy = shutil.copytree(ROOT, Path(folder, "copy"), ignore=leave)
        text = (path := copy / "dubmrepro" / mutant.file).read_text("utf-8")
        if text.count(mutant.right) != 1:
            raise ValueError(f"{mutant.name}: {mutant.right!r} is not once in {mutant.file}")
        path.write_text(text.replace(mutant.right, mutant.wrong), "utf-8")
        check = failure(copy, "-c", _COMMAND, "check", mutant.chapter)
        tests = failure(copy, "-m", "pytest", "-xq", "-rf", *mutant.tests.split())
    print(f"{mutant.name}\n  check: {check or 'passed'}\n  tests: {tests or 'passed'}", flush=True)
    return check, tests


def main() -> None:
    parser = argparse.ArgumentParser(prog="make mutants", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a bug (default: all)")
    names = parser.parse_args().names
    mutants = [mutant for mutant in read_mutants() if not names or mutant.name in names]
    first = mutants[0]
    control = Mutant("no bug", first.file, first.right, first.right, first.chapter, first.tests)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        unchanged, *outcomes = pool.map(trial, [control, *mutants])
    if any(unchanged):
        sys.exit("The copy fails with no bug in it, so nothing was shown.")
    checks, tests = (sum(map(bool, column)) for column in zip(*outcomes, strict=True))
    either = sum(map(any, outcomes))
    print(f"Of {len(mutants)} bugs, the check caught {checks}, the tests {tests}, either {either}.")
    sys.exit(either < len(mutants) or checks < LEAST_SHARE * len(mutants))


if __name__ == "__main__":
    main()
