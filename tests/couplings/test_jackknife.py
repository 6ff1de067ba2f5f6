import numpy as np
import pytest
from scipy import signal, special, stats

from benchmarks.couplings import snapshots, sparse_network
from dubmrepro import PhaseCouplings
from dubmrepro.circular import whiten
from dubmrepro.couplings.jackknife import deletions, memory
from dubmrepro.directional import Network, gibbs


@pytest.mark.parametrize("rho", [0, 0.8, 0.95])
def test_memory_is_the_mean_lag_of_a_product_of_autoregressions(rho):
    noise = np.random.default_rng(0).normal(size=(40_000, 2)).view(complex)
    series = signal.lfilter([1], [1, -rho * np.exp(0.7j)], noise, axis=0)
    assert memory(series)[0, 0] == pytest.approx(2 * rho**2 / (1 - rho**4), rel=0.15, abs=0.01)


def test_a_pair_forgets_as_fast_as_its_faster_unit_or_as_it_turns():
    noise = np.random.default_rng(0).normal(size=(3, 40_000, 2)).view(complex)[..., 0]
    poles = [0.95, 0.5, 0.95 * np.exp(0.5j)]
    series = [signal.lfilter([1], [1, -a], e) for a, e in zip(poles, noise, strict=True)]
    a = np.outer(poles, np.conj(poles))
    np.testing.assert_allclose(memory(np.transpose(series)), abs(2 * a / (1 - a**2)), rtol=0.3)


def test_deletions_are_newton_steps_without_each_block():
    rng = np.random.default_rng(1)
    inputs = rng.normal(size=(20, 30, 4)).view(complex)
    states = np.exp(1j * rng.uniform(0, 7, (20, 30)))
    at = np.array([0.5, -0.3, 0.2, 0.9])

    def surprise(flat):
        x = inputs @ flat.view(complex)
        return states - x / abs(x) * special.i1(abs(x)) / special.i0(abs(x))

    def scores(flat):
        return (inputs.conj() * surprise(flat)[..., None]).sum(axis=1).view(float)

    hessians = np.stack([(scores(at - h) - scores(at + h)) / 2e-5 for h in 1e-5 * np.eye(4)], -1)
    expected = np.linalg.solve(hessians.sum(axis=0) - hessians, scores(at)[..., None])[..., 0]
    axes, _ = whiten(inputs @ at.view(complex), states)
    design = np.concatenate(axes[..., None] * inputs.conj(), axis=1).view(float)
    # The series stops early, but has the leverage right: without it the error is ten times this.
    np.testing.assert_allclose(deletions(design, scores(at)), expected, atol=1e-3)


def hesitant_series(weights, runs, steps, activity, rng):
    """At each step, a unit redraws its phase with probability ``activity``."""
    network, states = Network(weights), [np.exp(1j * snapshots(weights, runs, rng, 100))]
    for resting in rng.random((steps, len(weights))) >= activity:
        states.append(gibbs(network, states[-1], rng, clamped=resting)[0])
    return np.angle(np.stack(states[1:], axis=1))


def tables(runs):
    return [PhaseCouplings("pseudolikelihood", "radians").fit(run).edges(1) for run in runs]


def test_standard_errors_match_the_spread_over_repeated_experiments():
    runs = np.random.default_rng(2).vonmises([0, 1], [0, 3], (100, 400, 2)).cumsum(axis=2)
    found = np.array([t.loc[0, "strength":"offset_se"] for t in tables(runs)], dtype=float)
    np.testing.assert_allclose(found[:, 1::2].mean(axis=0), found[:, ::2].std(axis=0), rtol=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("activity", [None, 0.15])
def test_the_false_discovery_rate_holds_and_edges_are_found(activity):
    rng = np.random.default_rng(3)
    weights = sparse_network(10, rng)
    if activity:
        runs = hesitant_series(weights, 30, 2000, activity, rng)
    else:
        runs = snapshots(weights, 60 * 500, rng).reshape(60, 500, 10)
    found = [t[t.q_value <= 0.05] for t in tables(runs)]
    real = [weights[t.source, t.target] != 0 for t in found]
    false = [1 - r.mean() for r in real]
    assert np.mean(false) - 2 * stats.sem(false) <= 0.05
    assert np.mean([r.sum() for r in real]) > 0.9 * 15


@pytest.mark.slow
@pytest.mark.parametrize(("units", "step"), [(3, 0.15), (12, 0.05), (20, 0.25)])
def test_unrelated_random_walks_are_not_called_coupled(units, step):
    runs = np.random.default_rng(4).normal(0, step, (60, 1000, units)).cumsum(axis=1)
    alarms = sum(t.q_value.min() <= 0.05 for t in tables(runs))
    assert stats.binomtest(alarms, 60, 0.05, alternative="greater").pvalue > 0.05
