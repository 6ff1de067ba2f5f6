"""A fully visible Boltzmann machine as a scikit-learn estimator."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state, validate_data

from dubmrepro.binary.exact import MAX_UNITS, Machine, Real, energy, log_probabilities, statistics
from dubmrepro.ising import chains, fitting
from dubmrepro.support import Stored, batches, finite, in_range, one_of, unmasked, whole

_METHODS = ("auto", "linear_response", "pseudolikelihood", "maximum_likelihood")
#: Learning takes memory as the square of the columns, and time as their cube.
_MOST_COLUMNS = 2048
#: The training rows that are kept, for chains to start from.
_KEPT_ROWS = 48
#: The chains that fill a row, from each start: the data's negative, flat, and the data's means.
_FILLERS = 32
#: A standard error of log Z above this means that fewer than about ten chains carry the weight.
_DOUBTFUL_ERROR = 0.3
_MIRRORED = "this machine prefers the rows' negatives to the rows; use method='maximum_likelihood'"


@dataclass(repr=False, eq=False)
class BoltzmannMachine(Stored, DensityMixin, BaseEstimator):
    r"""A fully visible Boltzmann machine, or Ising model, of a table of two-valued columns.

    With the lower value coded as −1 and the higher as +1, a row s has the probability

    .. math:: \log p(s) = \tfrac12 s^T W s + \theta^T s - \log Z.

    Parameters
    ----------
    method : {"auto", "pseudolikelihood", "maximum_likelihood", "linear_response"}, default="auto"
        ``"pseudolikelihood"`` fits each column given the others. ``"maximum_likelihood"`` follows
        Leisink and Kappen's Eq. 4, exactly up to 16 columns and with persistent chains beyond.
        ``"linear_response"`` is their one matrix inversion, which is biased unless the couplings
        are weak. ``"auto"`` is maximum likelihood up to 16 columns. Beyond, it is
        pseudo-likelihood, unless chains show that its machine favours states unlike the rows.
    data_weight : float in (0, 1], optional
        For linear response only: the λ of the paper's Eq. 12, which mixes the data with the flat
        distribution. The result is then the paper's machine. By default a little noise is added to
        each cell instead, because that mixing can dig a deep well at the data's negative.
    random_state : int, RandomState or None, default=None
        Seeds the chains of every method.
    alpha : float, optional
        For the two likelihoods: the precision of a Gaussian prior on each weight. Exact maximum
        likelihood adds that many rows of the flat distribution, which is the same for small
        weights. The default is 1 + 2 × columns² / rows, so it shrinks hard only if rows are few.
    binarize : float, optional
        If given, cells above it are read as 1 and the others as 0, in every method.
    max_iter : int, default=300
        The most passes of pseudo-likelihood, or the number of updates with persistent chains.

    Attributes
    ----------
    weights_ : ndarray of shape (n_features, n_features)
        W, on the ±1 scale. It is symmetric with a zero diagonal. A constant column has no weights,
        and one that copies or negates an earlier column is tied to that column alone.
    thresholds_ : ndarray of shape (n_features,)
        θ, on the ±1 scale.
    values_ : ndarray of shape (2,)
        The values that stand for −1 and for +1.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``fit`` was given a DataFrame whose column names are strings.

    Examples
    --------
    >>> import numpy as np
    >>> from dubmrepro import BoltzmannMachine
    >>> votes = [[0, 0]] * 400 + [[1, 1]] * 400 + [[0, 1]] * 100 + [[1, 0]] * 100
    >>> model = BoltzmannMachine(random_state=0).fit(votes)
    >>> print(model.weights_[0, 1].round(1))
    0.7
    >>> np.exp(model.score_samples([[1, 1], [1, 0]])).round(2)
    array([0.4, 0.1])
    >>> model.complete([[1, np.nan], [np.nan, 0]])
    array([[1, 1],
           [0, 0]])
    """

    method: str = "auto"
    data_weight: float | None = None
    random_state: Any = None
    alpha: float | None = None
    binarize: float | None = None
    max_iter: int = 300

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn the weights and thresholds.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            A table with two values in all, such as 0 and 1, ±1, booleans, or "no" and "yes". It
            has no missing cells, and at most 2,048 columns.
        y : ignored

        Returns
        -------
        self
        """
        one_of(self.method, "method", _METHODS)
        if self.data_weight is not None:
            in_range(self.data_weight, "data_weight (λ)", 0, 1, "(]")
        if self.alpha is not None:
            in_range(self.alpha, "alpha", 0, np.inf)
        finite(self.binarize or 0, "binarize")
        whole(self.max_iter, "max_iter", 1)
        table = self._read(X, reset=True)
        whole(table.shape[1], "the number of columns", 1, _MOST_COLUMNS)
        self._seed = check_random_state(self.random_state).randint(2**31 - 1)
        rng = np.random.default_rng(self._seed)
        self._rows, self._means = rng.choice(table, _KEPT_ROWS), table.mean(axis=0)
        self._annealed: dict[str, Any] = {}
        found = fitting.solve(table, self.method, self.data_weight, self.alpha, self.max_iter, rng)
        self.weights_, self.thresholds_ = found
        # 2θ · μ is the mean of log p(s) − log p(−s), which the true distribution keeps above zero.
        if 2 * self.thresholds_ @ self._means < -1:
            warnings.warn(_MIRRORED, stacklevel=2)
        return self

    def log_partition(self) -> tuple[float, float]:
        """The normaliser log Z, with its uncertainty.

        Up to 22 columns it is summed over all states. Beyond, it is estimated at the first call,
        by annealing from many starts, with a warning if the error exceeds 0.3 nats.

        Returns
        -------
        log_z : float
            In nats.
        error : float
            Its standard error, which every value of ``score_samples`` shares. Zero if it is exact.
        """
        check_is_fitted(self, "weights_")
        machine = Machine(self.weights_, self.thresholds_)
        if self.n_features_in_ <= MAX_UNITS:
            first = energy(machine, -np.ones(self.n_features_in_))
            return float(-first - log_probabilities(machine)[0]), 0.0
        if not self._annealed:
            rng = np.random.default_rng(self._seed)
            self._annealed.update(chains.explore(machine, self._rows, self._means, rng)._asdict())
        if (error := self._annealed["error"]) > _DOUBTFUL_ERROR:
            warnings.warn(f"log Z is uncertain by {error:.1f} nats or more", stacklevel=2)
        return self._annealed["log_z"], error

    def score_samples(self, X: ArrayLike) -> Real:
        """The log probability of each row, normalised by :meth:`log_partition`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows in the training data's coding, with no missing cells.

        Returns
        -------
        ndarray of shape (n_samples,)
            In nats.
        """
        table, machine = self._read(X), Machine(self.weights_, self.thresholds_)
        blocks = (table[at] for at in batches(len(table), 2**20 // table.shape[1]))  # less memory
        return -np.concatenate([energy(machine, b) for b in blocks]) - self.log_partition()[0]

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean of :meth:`score_samples`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows in the training data's coding, with no missing cells.
        y : ignored

        Returns
        -------
        float
            In nats a row.
        """
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> NDArray:
        """Draw rows from the machine.

        Up to 22 columns the draws are exact. Beyond, each ends a Gibbs chain that begins where one
        of the annealed chains of :meth:`log_partition` ended, so every well gets its share.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        random_state : int or RandomState, optional
            By default, the estimator's.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            In the training data's coding.
        """
        whole(n_samples, "n_samples", 1)
        self.log_partition()
        source = check_random_state(self.random_state if random_state is None else random_state)
        rng = np.random.default_rng(source.randint(2**31 - 1))
        machine = Machine(self.weights_, self.thresholds_)
        if self._annealed:
            states = chains.draw(machine, chains.Annealed(**self._annealed), n_samples, rng)
            return self.values_[(states > 0).astype(np.int8)]
        p = np.exp(log_probabilities(machine))
        numbers = rng.choice(len(p), (n_samples, 1), p=p)
        return self.values_[numbers >> np.arange(self.n_features_in_)[::-1] & 1]

    def complete(self, X: ArrayLike) -> Any:
        """Fill each missing cell with its likelier value, given the known cells of its row.

        That is exact for a row with up to 16 missing cells, and estimated by annealing beyond.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows in the training data's coding. A missing cell is NaN, None or masked.

        Returns
        -------
        ndarray or DataFrame of shape (n_samples, n_features)
            A filled copy, in the training data's coding. A DataFrame keeps its labels.
        """
        table = self._read(X, missing=True)
        for row in table:
            gaps = row == 0
            fields = self.thresholds_[gaps] + self.weights_[gaps] @ row
            rest = Machine(self.weights_[np.ix_(gaps, gaps)], fields)
            if len(fields) <= fitting.FEW_UNITS:
                means, _ = statistics(np.exp(log_probabilities(rest)))
            else:
                rng = np.random.default_rng(self._seed)  # Afresh, so that order cannot matter.
                starts = np.outer(np.linspace(-1, 1, 3).repeat(_FILLERS), self._means[gaps])
                states = chains.draw(rest, chains.anneal(rest, starts, 100, rng), _FILLERS, rng)
                means = np.tanh(states @ rest.weights + fields).mean(axis=0)
            row[gaps] = np.where(means > 0, 1, -1)
        filled = self.values_[(table > 0).astype(np.int8)]
        return pd.DataFrame(filled, X.index, X.columns) if isinstance(X, pd.DataFrame) else filled

    def _read(self, X: Any, reset: bool = False, missing: bool = False) -> NDArray[np.int8]:
        """A table as ±1, with 0 for a missing cell."""
        if not reset:
            check_is_fitted(self, "weights_")
        # Scikit-learn would turn a DataFrame of booleans into floats.
        cells = X.to_numpy() if isinstance(X, pd.DataFrame) else unmasked(X)
        cells = check_array(cells, dtype=None, ensure_all_finite="allow-nan", input_name="X")
        validate_data(self, X, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", range(cells.shape[1]))
        if (gaps := pd.isna(cells)).any():
            if not missing:
                name = names[gaps.any(axis=0).argmax()]
                raise ValueError(f"column {name!r} has NaN; only `complete` takes missing cells")
            cells = np.where(gaps, np.nan, cells)  # pandas' NA cannot be compared.
        if self.binarize is not None:
            cells = (cells.astype(float, copy=False) > self.binarize).astype(np.int8)
        if reset:
            self.values_ = _two_values(cells)
        low, high = (cells == value for value in self.values_)
        if not (low | high | gaps).all():
            # In training, the odd one out is whichever value is not among the two commonest.
            two = pd.Series(cells.ravel()).value_counts().index[:2] if reset else self.values_
            row, column = np.argwhere((cells != two[0]) & (cells != two[1]) & ~gaps)[0]
            odd = f"column {names[column]!r} has {cells.item(row, column)!r} in row {row}"
            raise ValueError(f"X must be binary, with the two values {two.tolist()}, but {odd}")
        return (high.view(np.int8) - low.view(np.int8)) * ~gaps


def _two_values(cells: NDArray) -> NDArray:
    """The first two values in a table, in order. A lone 0, 1 or −1 is given its usual partner."""
    first = cells.item(0)
    if (second := cells.item(np.argmax(cells != first))) == first:
        one_of(first, "if X does not hold two values, its only one", (0, 1, -1))
        second = type(first)(first != 1)
    return np.sort(np.array([first, second], None if cells.dtype == object else cells.dtype))
