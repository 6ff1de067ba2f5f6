"""``make stability``: how far the stored results move on another machine, or with other seeds.

Another processor is imitated by making BLAS, Numba and NumPy use older x86 instructions. A
tolerance should be about three times the movement that this reports.
"""

import argparse
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dubmrepro.paths import ROOT
from dubmrepro.pipeline.project import Project
from dubmrepro.pipeline.results import Results

BOOK = Project(ROOT)
MACHINES = {
    "instructions": {
        "OPENBLAS_CORETYPE": "Nehalem",
        "NUMBA_CPU_NAME": "generic",
        "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR",
    },
    "threads": {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"},
}


def rerun(names: list[str], options: list[str], variables: dict[str, str]) -> dict[str, Results]:
    """Fresh results of the notebooks that run to their end; the others say why they did not."""
    with TemporaryDirectory() as out:
        command = [str(Path(sys.executable).with_name("dubmrepro")), "run", *names, "--out", out]
        subprocess.run([*command, *options], env=os.environ | variables, stdout=subprocess.DEVNULL)
        found = {name: Project(ROOT, Path(out)).results(name) for name in names}
    return {name: results for name, results in found.items() if results}


def pairs(old: Any, new: Any) -> list[tuple[float, float]]:
    """The corresponding numbers of two recorded values."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [pair for key in old for pair in pairs(old[key], new.get(key))]
    if isinstance(old, list) and isinstance(new, list):
        return [pair for a, b in zip(old, new, strict=False) for pair in pairs(a, b)]
    return [(old, new)] if isinstance(old, int | float) and isinstance(new, int | float) else []


def report_movement(name: str, runs: list[Results]) -> None:
    """Print each value that moves by a tenth of its tolerance, or that has a loose one."""
    stored = BOOK.stored(name).results
    for key, tolerance in stored.tolerances.items():
        numbers = [p for run in runs for p in pairs(stored.values[key], run.values.get(key))]
        if tolerance is None or not numbers:
            continue
        size, moved = max(abs(a) for a, _ in numbers), max(abs(a - b) for a, b in numbers)
        allowed = tolerance["atol"] + tolerance["rtol"] * size
        remark = "tight" if moved > allowed / 2 else "loose" if allowed >= size / 2 > 1e-6 else ""
        if remark or moved > allowed / 10:
            print(f"{name}.{key}: size {size:.3g}, moved {moved:.2g} of {allowed:.2g}", remark)


def report_verdicts(name: str, runs: list[Results]) -> None:
    """Print each claim whose verdict is not the stored one in every run."""
    print(f"{name}: {len(runs)} runs", flush=True)
    for claim in BOOK.claims_of(name):
        counts, stored = Counter(map(claim.verdict, runs)), claim.verdict(BOOK.results(name))
        if counts[stored] < len(runs):
            print(f"{claim.name} is stored as {stored!r}, but gave {dict(counts)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="make stability", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a notebook (default: all)")
    parser.add_argument("--machines", nargs="+", choices=MACHINES, default=list(MACHINES))
    parser.add_argument("--seeds", nargs="+", help="try these seeds in place of other machines")
    options = parser.parse_args()
    names = BOOK.select(options.names)
    if options.seeds:
        names = [name for name in names if "seed" in BOOK.defaults(name)]
        trials = [rerun(names, ["-p", "seed", seed], {}) for seed in options.seeds]
    else:
        alone = {"threads": ["--jobs", "1"]}  # Threads that compete are many times slower.
        trials = [rerun(names, alone.get(m, []), MACHINES[m]) for m in options.machines]
    for name in names:
        runs = [trial[name] for trial in trials if name in trial]
        report_verdicts(name, runs)
        if not options.seeds:
            report_movement(name, runs)


if __name__ == "__main__":
    main()
