"""With its defaults the classifier keeps up with its peers, and refuses rows on another scale."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.stats import multivariate_normal
from sklearn import datasets
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, minmax_scale, scale

from dubmrepro import LinearResponseClassifier
from dubmrepro.datasets import load_mnist

DIGITS, LABELS = datasets.load_digits(return_X_y=True)
WINE = datasets.load_wine(return_X_y=True)


def indicators(rng, rates, n, width, share=0.5):
    y = (rng.random(n) < share).astype(int)
    return rng.random((n, width)) < np.take(rates, y)[:, None], y


def word_counts(rng):
    y = (rng.random(3000) < 0.2).astype(int)
    rates = 3 / np.arange(1, 201) * np.exp(rng.normal(0, 0.7, (2, 200)))
    return rng.poisson(rates[y] * rng.lognormal(0, 0.5, (3000, 1))), y


def shifted(rng, draw, width, share, shift):
    y = rng.random(3000) < share
    return draw(size=(3000, width)) + shift * y[:, None], y


def parity(rng):
    X = rng.random((1500, 60)) < 0.5
    return X, X[:, 0] != X[:, 1]


def clouds(rng):
    """Pictures whose classes differ only in how much ink they have."""
    y, field = (
        np.arange(3000) % 2,
        ndimage.gaussian_filter(rng.normal(size=(3000, 12, 12)), (0, 1, 1)),
    )
    return scale(field.reshape(3000, -1)) > 0.8 + 0.8 * y[:, None], y


def with_sentinels(_):
    X = DIGITS.copy()
    X[:6, 20] = -9999
    return X, LABELS


TABLES = {
    "wine": lambda _: WINE,
    "cancer": lambda _: datasets.load_breast_cancer(return_X_y=True),
    "sentinel": with_sentinels,
    "year": lambda _: (np.column_stack([DIGITS, np.full(len(DIGITS), 2024)]), LABELS),
    "standardised": lambda _: (scale(DIGITS), LABELS),
    "one against the rest": lambda _: (DIGITS, LABELS == 8),
    "sparse indicators": lambda rng: indicators(rng, [0.05, 0.2], 4000, 300),
    "dense indicators": lambda rng: indicators(rng, [0.7, 0.3], 1000, 300),
    "rare indicators": lambda rng: indicators(rng, [0.01, 0.1], 8000, 10, share=0.03),
    "words": word_counts,
    "97:3": lambda rng: shifted(rng, rng.normal, 10, 0.03, 0.5),
    "97:3 and wide": lambda rng: shifted(rng, rng.normal, 300, 0.03, 0.05),
    "heavy tails": lambda rng: shifted(rng, rng.lognormal, 10, 0.5, 1),
    "parity": parity,
    "clouds": clouds,
    "rings": lambda _: datasets.make_circles(1000, noise=0.1, factor=0.5, random_state=0),
}


def quadratic_discriminant(X, y, new):
    """scikit-learn's at reg_param=0.25, which itself refuses a class with few rows."""
    scaler, scores = MinMaxScaler((-1, 1)).fit(X), []
    for label in np.unique(y):
        s = scaler.transform(X[y == label])
        density = multivariate_normal(s.mean(0), 0.75 * np.cov(s.T) + 0.25 * np.eye(s.shape[1]))
        scores.append(density.logpdf(scaler.transform(new)) + np.log(len(s)))
    return np.unique(y)[np.argmax(scores, axis=0)]


@pytest.mark.parametrize("name", TABLES)
def test_the_default_keeps_up_with_its_peers(name):
    rng = np.random.default_rng(0)
    X, y = TABLES[name](rng)
    train, test = np.array_split(rng.permutation(len(y)), 2)
    X, y, new, truth = X[train].astype(float), y[train], X[test].astype(float), y[test]
    ours = LinearResponseClassifier().fit(X, y).score(new, truth)
    assert ours >= np.mean(truth == np.bincount(y).argmax()) - 0.01
    for peer in LinearDiscriminantAnalysis(), make_pipeline(StandardScaler(), LogisticRegression()):
        assert ours >= peer.fit(X, y).score(new, truth) - 0.03
    assert ours >= np.mean(quadratic_discriminant(X, y, new) == truth) - 0.02


@pytest.mark.parametrize("multiplied", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_a_long_tail_does_not_drag_the_boundary_with_it(seed, multiplied):
    rng = np.random.default_rng(seed)
    X, y = shifted(rng, rng.normal, 10, 0.5, 0)
    X = np.exp(X + 0.5 * y[:, None]) if multiplied else np.exp(X) + y[:, None]
    X, y, new, truth = X[:1500], y[:1500], X[1500:], y[1500:]
    ours = LinearResponseClassifier().fit(X, y).score(new, truth)
    assert ours >= np.mean(quadratic_discriminant(X, y, new) == truth) - 0.02
    if not multiplied:  # Half way between the means is then well short of the best boundary.
        assert ours > LinearDiscriminantAnalysis().fit(X, y).score(new, truth)


@pytest.mark.parametrize("images", [DIGITS, 1.0 * (DIGITS > 7)], ids=["grey", "binary"])
@pytest.mark.parametrize("seed", range(5))
def test_ten_images_a_class_keep_up_with_the_peer(seed, images):
    order = np.random.default_rng(seed).permutation(len(images))
    few = np.hstack([order[LABELS[order] == label][:10] for label in range(10)])
    X, y, new, truth = images[few], LABELS[few], np.delete(images, few, 0), np.delete(LABELS, few)
    ours = LinearResponseClassifier().fit(X, y).score(new, truth)
    assert ours >= np.mean(quadratic_discriminant(X, y, new) == truth) - 0.02


def test_one_class_of_few_images_is_enough_to_leave_the_papers_rule():
    images, labels, test, answers = load_mnist()
    sizes, ours, peer = {3: 60, 5: 20, 8: 12}, [], []
    new = np.hstack([np.flatnonzero(answers == label)[: 5 * n] for label, n in sizes.items()])
    for rng in map(np.random.default_rng, range(4)):
        rows = np.hstack([rng.choice(np.flatnonzero(labels == k), n) for k, n in sizes.items()])
        model = LinearResponseClassifier().fit(images[rows], labels[rows])
        assert model.score_rule_ == "gaussian"
        ours.append(model.predict(test[new]) == answers[new])
        peer.append(quadratic_discriminant(images[rows], labels[rows], test[new]) == answers[new])
    assert np.mean(ours) >= np.mean(peer) - 0.02


@pytest.mark.parametrize("seed", range(10))
def test_a_short_table_of_a_few_factors_is_not_taken_for_images(seed):
    rng, y = np.random.default_rng(seed), np.arange(1150) % 2
    X = 3 * rng.normal(size=(1150, 3)) @ rng.normal(size=(3, 100)) + rng.normal(0, 0.5, (1150, 100))
    X += y[:, None] * rng.normal(0, 0.2, 100)
    X, y, new, truth = X[:150], y[:150], X[150:], y[150:]
    ours = LinearResponseClassifier().fit(X, y).score(new, truth)
    assert ours >= LinearDiscriminantAnalysis().fit(X, y).score(new, truth)


@given(st.integers(0, 2**32 - 1))
def test_the_units_and_order_of_a_tables_columns_change_nothing(seed):
    rng, (X, y) = np.random.default_rng(seed), WINE
    other = ((X + rng.normal(0, 100, 13)) * 10 ** rng.uniform(-9, 9, 13))[:, rng.permutation(13)]
    other *= rng.choice([-1, 1], 13)
    scores = [LinearResponseClassifier().fit(A, y).decision_function(A) for A in (X, other)]
    np.testing.assert_allclose(*scores, atol=1e-6)


def test_with_many_rows_and_no_ridge_the_gaussian_rule_gives_the_true_odds():
    rng = np.random.default_rng(0)
    a, b = multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]]), multivariate_normal([1, 0], 0.5)
    X, y = np.vstack([a.rvs(150_000, rng), b.rvs(50_000, rng)]), np.arange(200_000) >= 150_000
    new = b.rvs(100, rng)
    odds = LinearResponseClassifier(1).fit(X, y).decision_function(new)
    np.testing.assert_allclose(odds, b.logpdf(new) - a.logpdf(new) - np.log(3), 0.03, 0.05)


def test_images_that_differ_only_in_brightness_keep_up_with_the_peer():
    y = np.arange(len(DIGITS)) % 2
    images = DIGITS * np.where(y, 1, 0.8)[:, None]
    X, y, new, truth = images[:1200], y[:1200], images[1200:], y[1200:]
    ours = LinearResponseClassifier().fit(X, y).score(new, truth)
    assert ours >= np.mean(quadratic_discriminant(X, y, new) == truth) - 0.02


def test_images_like_the_papers_get_its_rule_in_any_chunks():
    X, y = (part[:2000] for part in load_mnist()[:2])
    stack = X.reshape(-1, 28, 28)
    for images in (X, 255 - X, X > 127, X / 255, stack[:, ::2, ::2], stack[:, 2:, 5:23]):
        model = LinearResponseClassifier()
        for rows in np.array_split(np.argsort(y), 3):
            model.partial_fit(images.reshape(2000, -1)[rows], y[rows])
        assert model.score_rule_ == "mean_field"


@pytest.mark.parametrize(
    ("fitted", "given", "y"),
    [
        (DIGITS, DIGITS / 16, LABELS),
        (DIGITS / 16, DIGITS, LABELS),
        (DIGITS, DIGITS * 16, LABELS),
        (WINE[0], scale(WINE[0]), WINE[1]),
        (WINE[0], minmax_scale(WINE[0]), WINE[1]),
        (scale(WINE[0]), *WINE),
        (minmax_scale(WINE[0]), *WINE),
    ],
)
def test_rows_on_another_scale_are_refused_even_alone(fitted, given, y):
    model = LinearResponseClassifier().fit(fitted, y)
    for rows in (given, given[:1]):
        with pytest.raises(ValueError, match="another scale"):
            model.predict(rows)


def test_a_forgotten_scaler_is_noticed_though_the_sizes_are_alike():
    X, y = datasets.load_iris(return_X_y=True)
    with pytest.raises(ValueError, match="another scale"):
        LinearResponseClassifier().fit(scale(X), y).predict(X)


@pytest.mark.parametrize("name", ["wine", "sentinel", "words", "heavy tails", "rare indicators"])
def test_no_honest_row_is_refused_even_alone(name):
    X, y = TABLES[name](np.random.default_rng(1))
    model = LinearResponseClassifier().fit(X[6::2], y[6::2])
    by_size = X[np.argsort(np.abs(X).sum(axis=1))]
    rows = np.vstack([by_size[:50], by_size[-50:], 0 * X[:1]])
    assert [model.predict(row[None])[0] for row in rows] == model.predict(rows).tolist()
