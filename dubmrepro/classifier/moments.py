"""All that learning keeps of the data: a count, a mean and a covariance for each group of rows."""

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from dubmrepro.classifier.scales import Frame
from dubmrepro.support import batches, kernel, one_blas_thread

#: The statistics of Eqs. 6 and 7, in the data's own units, so that the range may yet grow.
Moments = tuple[int, NDArray, NDArray]
#: Rows that are enough to place an origin, and to place a centre of k-means.
_SAMPLE = 150
#: A block has this many rows or cells: few enough to sum in single, and enough that threads seldom
#: wait for Python.
_BLOCK_ROWS, _BLOCK_CELLS = 2048, 2**19
#: A column that is inked less often than this is quicker cell by cell than through BLAS.
_SELDOM = 0.2


def measure(X: NDArray, rows: NDArray, ranges: NDArray, dtype: type) -> Moments:
    """The moments of ``X[rows]``. Blocks are multiplied in ``dtype`` and summed in double."""
    sample, n = X[rows[:: len(rows) // _SAMPLE + 1]].astype(float), X.shape[1]
    frame = Frame(sample.mean(axis=0), sample.var(axis=0), ranges, dtype)
    inked = np.mean(frame.cells(sample) != 0, axis=0)
    often = np.flatnonzero(inked > _SELDOM).max(initial=0) + 1  # the columns that go to BLAS
    sums, products = np.zeros(n), np.zeros((n, n))
    for at in batches(len(rows), max(_BLOCK_ROWS, _BLOCK_CELLS // n)):
        # take is quicker than indexing, but would first copy a table that is not in C order.
        u = frame.cells(X.take(rows[at], axis=0) if X.flags.c_contiguous else X[rows[at]])
        sums += np.ones(len(u), dtype) @ u
        products[:often, :often] += u[:, :often].T @ u[:, :often]
        row, beyond = np.divmod(np.flatnonzero(u[:, often:] != 0), n - often)
        _add_cells(products, u, row, often + beyond)
    shift, back = sums / len(rows), np.argsort(frame.order)
    _to_covariance(products, shift, len(rows))
    return len(rows), (frame.origin + shift)[back], products[back].take(back, axis=1)


@kernel
def _add_cells(products: NDArray, u: NDArray, rows: NDArray, columns: NDArray) -> None:
    """Add to the lower triangle the products of each of these cells with its row."""
    for at, i in enumerate(columns):
        row, cell = u[rows[at]], u[rows[at], i]
        for j in range(i + 1):
            products[i, j] += cell * row[j]


@kernel
def _to_covariance(products: NDArray, shift: NDArray, size: int) -> None:
    """Turn the lower triangle of the products into a whole covariance, in one pass."""
    for i in range(len(products)):
        for j in range(i + 1):
            products[i, j] = products[j, i] = products[i, j] / size - shift[i] * shift[j]


def merge(a: Moments, b: Moments) -> Moments:
    """The moments of two groups together: their covariances, and that between their means."""
    (size_a, mean_a, covariance_a), (size_b, mean_b, covariance_b) = a, b
    share, step = size_b / (size_a + size_b), mean_b - mean_a
    between = np.outer(share * (1 - share) * step, step)
    covariance = (1 - share) * covariance_a + share * covariance_b + between
    return size_a + size_b, mean_a + share * step, covariance


def cluster(X: NDArray, rows: NDArray, known: list, k: int, slope: NDArray, seed: int) -> list:
    """Split ``rows`` among the ``known`` groups, and new ones from k-means that make up k.

    Distances are measured with each feature multiplied by its ``slope``.
    """
    origin = X[rows[0]].astype(float)
    centres = np.reshape([(mean - origin) * slope for _, mean, _ in known], (-1, len(slope)))
    if len(known) < k:
        chosen = np.random.default_rng(seed).permutation(rows)[: _SAMPLE * max(k, 10)]
        sample = ((X[chosen] - origin) * slope).astype(np.float32)
        wanted = min(k - len(known), len({row.tobytes() for row in sample}))
        with one_blas_thread():  # KMeans sets this limit too, but not safely among threads.
            found = KMeans(wanted, max_iter=20, random_state=seed).fit(sample)
        centres = np.vstack([centres, found.cluster_centers_])
    parts = (X[rows[at]] - origin for at in batches(len(rows), _SAMPLE))
    closeness = np.vstack([u @ (slope * centres).T for u in parts])
    nearest = np.argmax(closeness - np.vecdot(centres, centres) / 2, axis=1)
    return [rows[nearest == j] for j in range(len(centres))]
