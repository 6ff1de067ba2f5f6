import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from dubmrepro.binary import exact
from dubmrepro.binary.exact import Machine

seeds = st.integers(0, 2**32 - 1)


def random_machine(n, rng, scale=0.5):
    w = np.triu(rng.normal(0, scale, (n, n)), 1)
    return Machine(w + w.T, rng.normal(0, scale, n))


@given(st.integers(1, 7), seeds)
def test_enumeration_agrees_with_a_loop_over_states(n, seed):
    w, theta = machine = random_machine(n, np.random.default_rng(seed))
    states = np.array(list(itertools.product([-1, 1], repeat=n)))
    p = np.array([np.exp(s @ w @ s / 2 + theta @ s) for s in states])
    p /= p.sum()
    np.testing.assert_array_equal(exact.all_states(n), states)
    np.testing.assert_allclose(np.exp(exact.log_probabilities(machine)), p)
    means, second = exact.statistics(p)
    np.testing.assert_allclose(means, p @ states, atol=1e-12)
    np.testing.assert_allclose(second, states.T @ np.diag(p) @ states, atol=1e-12)


@given(st.integers(1, 4), st.integers(0, 3), seeds)
def test_the_rule_is_minus_the_gradient_of_the_divergence(n_visible, n_hidden, seed):
    rng = np.random.default_rng(seed)
    target = rng.dirichlet(np.ones(2**n_visible))
    machine, direction = (random_machine(n_visible + n_hidden, rng) for _ in range(2))
    visible = np.exp(exact.log_probabilities(machine)).reshape(len(target), -1).sum(axis=1)
    assert exact.kl_divergence(target, machine) == pytest.approx(entropy(target, visible))

    def along(t):
        moved = Machine(*(a + t * b for a, b in zip(machine, direction, strict=True)))
        return exact.kl_divergence(target, moved)

    rule = exact.learning_rule(target, machine)
    slope = np.sum(rule.weights * direction.weights) / 2 + rule.thresholds @ direction.thresholds
    assert (along(-1e-5) - along(1e-5)) / 2e-5 == pytest.approx(slope, abs=1e-7)


@pytest.mark.parametrize("n", [1, 2, 6])
def test_learning_recovers_the_teacher(n):
    rng = np.random.default_rng(0)
    teacher = random_machine(n, rng)
    student = exact.learn(np.exp(exact.log_probabilities(teacher)), random_machine(n, rng))
    np.testing.assert_allclose(student.weights, teacher.weights, atol=1e-4)
    np.testing.assert_allclose(student.thresholds, teacher.thresholds, atol=1e-4)


def test_parity_needs_hidden_units():
    rng, target = np.random.default_rng(0), (exact.all_states(3).prod(axis=1) > 0) / 4
    without, with_two = (exact.learn(target, random_machine(n, rng), 200) for n in (3, 5))
    assert exact.kl_divergence(target, without) == pytest.approx(np.log(2))
    assert exact.kl_divergence(target, with_two) < 0.01


def test_huge_weights_do_not_overflow():
    machine = random_machine(5, np.random.default_rng(0), scale=1e4)
    assert np.exp(exact.log_probabilities(machine)).sum() == pytest.approx(1)
    assert np.isfinite(exact.learning_rule(np.full(8, 1 / 8), machine).weights).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: exact.all_states(23), "units must be .* to 22"),
        (
            lambda: exact.log_probabilities(Machine(np.eye(784), np.zeros(784))),
            "units must be .* to 22",
        ),
        (
            lambda: exact.learn([0.5, 0.5], Machine(np.eye(40), np.zeros(40))),
            "units must be .* to 22",
        ),
        (lambda: exact.log_probabilities(Machine(np.tri(3), np.zeros(3))), "symmetric"),
        (lambda: exact.log_probabilities(Machine(np.eye(2), np.array([0, np.nan]))), "finite"),
        (lambda: exact.statistics([0.5, 0.25, 0.25]), "2\\^n"),
        (lambda: exact.statistics([0.5, 0.6]), "sum to 1"),
        (
            lambda: exact.kl_divergence([0.25] * 4, Machine(np.eye(1), np.zeros(1))),
            "to match the target",
        ),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
