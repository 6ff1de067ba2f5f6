"""Where a table's values lie: their ranges, their map to ±1, and an origin to measure them from."""

from itertools import chain

import numpy as np
from numpy.typing import NDArray

from dubmrepro.support import finite, kernel

#: A batch's scale is judged on about this many rows, and not at all on fewer cells than this.
_ROWS_JUDGED, _FEWEST_CELLS = 32, 4
#: A row this many times too small or too large is on another scale. From 0–1 to 0–16 is twice that.
_PLAINLY = 8
#: One row may be an outlier. This many that lie outside the range are a sign of other units.
_SEVERAL = 8
#: Columns are sorted by the share of rows that ink them, but only into these few levels, so that
#: neighbours, which tend to be blank together, stay together.
_LEVELS = (0.2, 0.05, 0.01)


class Groups:
    """The groups' moments side by side, on the scale that takes ``low`` to −1 and ``high`` to +1.

    A class has one group, or several. They are in the order of the classes, from ``firsts`` on.
    ``sizes`` counts each group's rows, and ``totals`` those of its class.
    """

    def __init__(self, moments: dict, ranges: NDArray, shared: bool) -> None:
        ends = np.array([[ranges.min()], [ranges.max()]]) if shared else ranges
        self.low, self.high = self.ranges = np.broadcast_to(ends, ranges.shape)
        self.slope = slopes(self.ranges)
        # The product of each pair's slopes. One number is quicker to multiply by than a matrix.
        self._areas = self.slope[0] ** 2 if shared else np.outer(self.slope, self.slope)
        counts = [len(own) for own in moments.values()]
        self.firsts = np.cumsum(counts) - counts
        sizes, means, self.raw_covariances = zip(*chain(*moments.values()), strict=True)
        self.sizes, self.raw_means = np.array(sizes), np.array(means)
        self.totals = np.add.reduceat(self.sizes, self.firsts).repeat(counts)
        self.means = self.spins(self.raw_means)
        self.raw_variance = np.mean([C.diagonal() for C in self.raw_covariances], axis=0).clip(0)
        # The Σ|x| below which a row is plainly of no group. It is negative if any row may be.
        usual = np.abs(self.raw_means.sum(axis=1))
        deviation = np.sqrt([abs(C.sum()) for C in self.raw_covariances])
        self.faintest = np.minimum(usual / _PLAINLY, usual - 2 * deviation).min()

    def spins(self, values: NDArray) -> NDArray:
        """Values on the ±1 scale."""
        return (values - self.low) * self.slope - 1

    def scaled(self, covariance: NDArray) -> NDArray:
        """A covariance on the ±1 scale."""
        return covariance * self._areas

    def check(self, X: NDArray) -> None:
        """Refuse a batch if most rows are faint, or huge, or often far outside the range.

        Zeros are the same on many scales, so they count neither way. One wild cell is forgiven.
        """
        sample = X[:: len(X) // _ROWS_JUDGED + 1].astype(float).clip(-1e150, 1e150)
        sample = sample[sample.any(axis=1)]
        size, used = np.abs(sample), np.count_nonzero(sample, axis=1)
        odd = size.sum(axis=1) < self.faintest
        odd |= np.sum(size > _PLAINLY * np.abs(self.ranges).max(), axis=1) > 1
        if len(sample) >= _SEVERAL:  # The range is ±1, so beyond ±2 is half a range outside it.
            odd |= np.sum(np.abs(self.spins(sample)) > 2, axis=1) >= used / 4
        if used.sum() >= _FEWEST_CELLS and odd.mean() > 3 / 4:
            spans = f"{X.min():g} to {X.max():g}, against {self.low.min():g} to {self.high.max():g}"
            raise ValueError(f"X is on another scale than the training data: {spans}")


class Frame:
    """An origin near the data, at which blank cells are zero, and an order of the columns.

    Learning and scoring both need the product of every pair of a row's cells. Each column is paired
    with those before it, so late columns cost most. Most of an image is background, which adds
    nothing to a product once it is measured as zero. So the columns that are seldom inked go last.
    """

    def __init__(self, mean: NDArray, variance: NDArray, ranges: NDArray, dtype: type) -> None:
        blank = np.where(mean < ranges.mean(axis=0), *ranges)
        ink = (mean - blank) ** 2
        inked = ink / (ink + variance).clip(1e-300)  # This is exact if a column has two values.
        level = np.digitize(inked, _LEVELS)
        self.order, self.sorts = np.argsort(level, kind="stable"), level.any()
        # A blank that is far from the mean would cost digits as an origin.
        self.origin: NDArray = np.where(inked < 1 / 2, blank, mean)[self.order].astype(dtype)

    def cells(self, X: NDArray) -> NDArray:
        """The rows in this frame's order and precision, measured from its origin."""
        X = X.take(self.order, axis=1) if self.sorts else X
        with np.errstate(over="ignore"):  # Only a value that is about to be clipped can overflow.
            return np.subtract(X, self.origin, out=np.empty(X.shape, self.origin.dtype))


def slopes(ranges: NDArray) -> NDArray:
    """The factors that stretch ranges to a span of 2. A constant feature gets none."""
    return 2 / np.where(ranges[1] > ranges[0], ranges[1] - ranges[0], np.inf)


def share_a_scale(ranges: NDArray) -> bool:
    """Whether most of the features that vary span over half of the whole table's range."""
    spans = np.ptp(ranges, axis=0)
    return bool(np.sum(spans > np.ptp(ranges) / 2) > np.sum(spans > 0) / 2)


def precision(n_rows: int, data_weight: float, ranges: NDArray) -> type:
    """Single precision for wide or long tables, if its rounding is far below χ's floor, 1 − λ."""
    n, spans = ranges.shape[1], np.ptp(ranges, axis=0)
    size, spans = np.abs(ranges).max(axis=0)[spans > 0], spans[spans > 0]
    # Squares must neither overflow nor vanish, and an origin in single must lie among the values.
    fits = np.abs(ranges).max() < 1e12 and np.all(spans > 1e-12 + 1e-5 * size)
    worthwhile = n >= 100 or n_rows * n >= 1_000_000
    return np.float32 if fits and worthwhile and n * 1e-5 < 1 - data_weight else np.float64


def ordinary(values: NDArray) -> NDArray:
    """The values in a type that Numba and pandas take: no swapped bytes, nor unusual floats."""
    unusual = values.dtype.type in (np.half, np.longdouble)
    return values.astype(float if unusual else values.dtype.newbyteorder("="), copy=False)


def extent(X: NDArray) -> NDArray:
    """Each feature's least and greatest value. The same pass finds NaN and infinity."""
    ranges = np.array(_ends(X := ordinary(X)), float)
    return ranges if np.isfinite(ranges).all() else finite(X, "X")  # which names the cell


@kernel
def _ends(X: NDArray) -> tuple[NDArray, NDArray]:
    low, high = X[0].copy(), X[0].copy()
    for r in range(len(X)):
        for j in range(len(low)):
            low[j], high[j] = np.minimum(low[j], X[r, j]), np.maximum(high[j], X[r, j])
    return low, high
