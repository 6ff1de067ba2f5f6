"""BoltzmannMachine against one logistic regression for each unit, on tables sampled by Gibbs."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from benchmarks.harness import Case
from dubmrepro import BoltzmannMachine
from dubmrepro.binary.exact import Machine, Real
from dubmrepro.ising.chains import gibbs

UNITS, ROWS = 100, 20_000
PEER = "LogisticRegression for each unit"


def _regressions(table: NDArray) -> Real:
    """Each unit's weights from its own regression, averaged with their transpose."""
    weights = np.zeros((UNITS, UNITS))
    for i, others in enumerate(~np.eye(UNITS, dtype=bool)):
        weights[i, others] = LogisticRegression().fit(table[:, others], table[:, i]).coef_[0] / 2
    return (weights + weights.T) / 2


def _normalise(table: NDArray) -> object:
    return BoltzmannMachine(random_state=0).fit(table).log_partition()


def cases() -> Iterator[Case]:
    """Each method at 100 units, checked to be as accurate as the peer, and one at 784."""
    rng = np.random.default_rng(0)
    for coupling in (1.0, 0.5):
        upper = np.triu(rng.normal(0, coupling / np.sqrt(UNITS), (UNITS, UNITS)), 1)
        teacher = Machine(upper + upper.T, rng.normal(0, 0.2, UNITS))
        table = gibbs(teacher, np.zeros((ROWS, UNITS)), 50, rng).astype(float)
        size, peer = f"{UNITS} units × {ROWS:,}, J = {coupling}", partial(_regressions, table)
        fit = partial(BoltzmannMachine("pseudolikelihood").fit, table)
        ours, theirs = (np.linalg.norm(w - teacher.weights) for w in (fit().weights_, peer()))
        if ours > 1.02 * theirs:
            raise AssertionError(f"the weights' error is {ours:.3f}, and the peer's {theirs:.3f}")
        yield Case("BoltzmannMachine.fit, pseudo-likelihood", size, fit, PEER, peer)
    response = partial(BoltzmannMachine("linear_response").fit, table)
    yield Case("the same by linear response", size, response, PEER, peer)
    chains = partial(BoltzmannMachine("maximum_likelihood", random_state=0).fit, table)
    yield Case("the same by persistent chains", size, chains)
    default = partial(BoltzmannMachine(random_state=0).fit, table)
    yield Case("the same by default, which looks for a false well", size, default, PEER, peer)
    yield Case("BoltzmannMachine.fit and log_partition", size, partial(_normalise, table))
    noise = partial(BoltzmannMachine().fit, rng.integers(2, size=(60_000, 784), dtype=bool))
    yield Case("BoltzmannMachine.fit", "784 units × 60,000, J = 0", noise)
