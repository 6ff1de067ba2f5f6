"""Which of many oscillators are directly coupled?"""

import warnings
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import false_discovery_control
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from dubmrepro.circular import Complex, Real, from_radians, full_turn, log_density, to_radians, wrap
from dubmrepro.couplings import dynamics, inverse, jackknife
from dubmrepro.directional import Network, gibbs
from dubmrepro.support import Stored, in_range, one_of, unmasked, whole
from dubmrepro.support.descent import joined

#: The cost of ``edges`` grows as the fourth power of this.
_MOST_UNITS = 1024


class PhaseCouplings(Stored, BaseEstimator):
    r"""A DUBM with no hidden units, fitted to observed phases.

    .. math::

        p(\tau) \propto \exp\Big( \sum_{j<k} b_{jk} \cos(\tau_j - \tau_k + \theta_{jk})
        + \sum_j \operatorname{Re} z_j^* h_j \Big), \qquad z_j = e^{i\tau_j}

    A weight is zero just when its two units are independent given all the others.

    Parameters
    ----------
    method : {"pseudolikelihood", "linear_response"}, default="pseudolikelihood"
        Pseudo-likelihood is consistent. It starts from linear response, which takes one matrix
        inversion and is biased when the coupling is strong.
    unit : {"radians", "degrees"} or None, default=None
        Of the phases and the offsets. None means radians, but refuses values beyond ±2π.

    Attributes
    ----------
    weights_ : complex ndarray of shape (units, units)
        :math:`w_{jk} = b_{jk} e^{i\theta_{jk}}`, Hermitian with a zero diagonal. It favours
        :math:`\tau_k - \tau_j = \theta_{jk}`.
    bias_ : complex ndarray of shape (units,)
        :math:`h_j`, whose angle is the direction that unit j prefers on its own.
    n_iter_ : int
        The passes made over the data.
    n_features_in_ : int
        The number of units.
    feature_names_in_ : ndarray of shape (units,)
        Their names, if ``X`` had columns named by text.

    Examples
    --------
    In a chain, the two ends keep time with each other but have no link.

    >>> import numpy as np
    >>> from dubmrepro import PhaseCouplings
    >>> steps = np.random.default_rng(0).vonmises(0, [0, 3, 2], (2000, 3))
    >>> model = PhaseCouplings(unit="radians").fit(steps.cumsum(axis=1))
    >>> model.edges()[["source", "target", "strength"]].round()
       source  target  strength
    0       0       1       3.0
    1       1       2       2.0
    """

    def __init__(self, method: str = "pseudolikelihood", unit: str | None = None) -> None:
        self.method = method
        self.unit = unit

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Estimate the weights and biases.

        Parameters
        ----------
        X : array_like or DataFrame of shape (samples, units)
            Phases, with no missing or masked cell. Keep the rows of a series in time order. N
            units need at least 2N + 2 rows. They are kept, for :meth:`edges` and :meth:`sample`.
        y : None
            Ignored.

        Returns
        -------
        PhaseCouplings
            This estimator, fitted.
        """
        one_of(self.method, "method", ("pseudolikelihood", "linear_response"))
        states, names = self._read(X)
        data = inverse.phase_moments(states)
        found, passes = inverse.linear_response(data, names.tolist()), 1
        if self.method == "pseudolikelihood":
            found, passes = inverse.pseudolikelihood(states, data, found)

        validate_data(self, X, skip_check_array=True)  # Last, so that a failure changes nothing.
        self.weights_, self.bias_, self.n_iter_ = found[1:, 1:], found[0, 1:], passes
        self._states, self._names, self._biased = states, names, self.method == "linear_response"
        self.__dict__.pop("_tested", None)
        return self

    def _read(self, X: ArrayLike) -> tuple[Complex, pd.Index]:
        """The rows as states, and the columns' names."""
        angles = check_array(unmasked(X), dtype=float, ensure_all_finite=False, estimator=self)
        whole(n := angles.shape[1], "the number of units", 1, _MOST_UNITS)
        names = X.columns if isinstance(X, pd.DataFrame) else pd.RangeIndex(n)
        if gaps := names[~np.isfinite(angles).all(axis=0)].tolist():
            raise ValueError(f"columns {gaps} contain NaN or infinity, or a mask; drop those rows")
        check_array(angles, ensure_min_samples=2 * n + 2, ensure_all_finite=False, estimator=self)
        # Only the extremes need the check of units, and ``wrap`` is much quicker than a remainder.
        to_radians([angles.min(), angles.max()], self.unit, "X")
        tau = wrap(angles * (2 * np.pi / full_turn(self.unit))).astype(np.float32, order="C")
        return np.cos(tau) + 1j * np.sin(tau), names  # NumPy vectorises these, but not exp(iτ).

    def edges(self, fdr: float = 0.05) -> pd.DataFrame:
        """The directly coupled pairs, strongest first.

        Uncertainty comes from a block jackknife, so the rows may be independent or a series. If
        they record oscillators in motion, a link must also show in how each phase moves. The
        tests run on the first call. After ``method="linear_response"`` the rate is not
        controlled, and a warning says so.

        Parameters
        ----------
        fdr : float, default=0.05
            The false-discovery rate: on average, at most this share of the pairs listed have no
            link. With 1, every pair is listed.

        Returns
        -------
        pandas.DataFrame
            A row for each pair. ``source`` and ``target`` name it, and imply no direction of
            influence. ``strength`` is b, and ``offset`` is the favoured phase of the target less
            that of the source, within half a turn of zero. ``strength_se`` and ``offset_se`` are
            their standard errors. ``p_value`` tests that there is no link, and ``q_value`` is its
            Benjamini–Hochberg adjustment. ``attrs["blocks"]`` counts the jackknife's blocks:
            below about 10, the series is too short for its memory to show much.
        """
        check_is_fitted(self)
        in_range(fdr, "fdr", 0, 1, "(]")
        if self._biased:
            fault = "linear response is biased, so these edges do not hold the false-discovery rate"
            warnings.warn(f"{fault}; the default method's do", stacklevel=2)
        return self._tested[self._tested["q_value"] <= fdr].reset_index(drop=True)

    @cached_property
    def _tested(self) -> pd.DataFrame:
        errors, blocks = jackknife.block_jackknife(self._states, self.weights_, self.bias_)
        along, across, p_value = *errors[:2], dynamics.confirmed(self._states, errors[2])
        j, k = np.triu_indices(self.n_features_in_, 1)
        w, per_radian = self.weights_[j, k], full_turn(self.unit) / (2 * np.pi)
        table = {
            "source": self._names[j].to_flat_index(),
            "target": self._names[k].to_flat_index(),
            "strength": np.abs(w),
            "strength_se": along,
            "offset": np.angle(w) * per_radian,
            "offset_se": across / np.maximum(np.abs(w), across / np.pi) * per_radian,
            "p_value": p_value,
            "q_value": false_discovery_control(p_value),
        }
        pairs = pd.DataFrame(table).sort_values("strength", ascending=False)
        pairs.attrs["blocks"] = blocks
        return pairs

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean log density, per radian, of one unit's phase given the others'.

        Parameters
        ----------
        X : array_like or DataFrame of shape (samples, units)
            Phases.
        y : None
            Ignored.

        Returns
        -------
        float
            The mean over rows and units. Higher is better; uniform phases give −log 2π.
        """
        check_is_fitted(self)
        X = validate_data(self, unmasked(X), reset=False, dtype=float)
        angles = to_radians(X, self.unit, "X")
        fields = np.exp(1j * angles) @ self.weights_ + self.bias_
        return float(log_density(angles, np.angle(fields), np.abs(fields)).mean())

    def sample(self, n_samples: int = 1, random_state: Any = None, *, sweeps: int = 100) -> Real:
        """Draw independent rows of phases from the fitted network.

        Each row ends its own Gibbs chain. The chains start at training rows, because from a
        random start a strongly coupled network can stick in a twisted state.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        random_state : int, Generator or None, default=None
            The seed.
        sweeps : int, default=100
            The length of each chain.

        Returns
        -------
        ndarray of shape (n_samples, units)
            Phases from 0 up to one turn.
        """
        check_is_fitted(self)
        whole(n_samples, "n_samples", 1)
        whole(sweeps, "sweeps", 1)
        rng, weights = np.random.default_rng(random_state), joined(self.weights_, self.bias_)
        start = np.column_stack([np.ones(n_samples), rng.choice(self._states, n_samples)])
        reference = np.arange(len(weights)) == 0
        states = gibbs(Network(weights), start, rng, clamped=reference, thin=sweeps)
        return from_radians(np.angle(states[0, :, 1:]), self.unit)
