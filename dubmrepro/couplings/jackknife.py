"""How uncertain pseudo-likelihood weights are, when the rows may be a time series."""

import numpy as np
from scipy import fft, stats

from dubmrepro.circular import Complex, Real, mean_state, whiten
from dubmrepro.couplings.inverse import centred_inputs, phase_moments

#: Four leave the test one degree of freedom. More than a hundred add cost and little power.
_FEWEST_BLOCKS, MOST_BLOCKS = 4, 100
#: A block is this many times as long as the memory of this share of the pairs. Five would do, but
#: a fit absorbs a series' slowest swings, so its residuals understate their memory.
_MEMORIES_PER_BLOCK, _SUITED = 12, 7 / 8
#: The curvature is measured on this many rows, or on this many for each unit if that is more.
#: The rest would narrow the standard errors by a few percent, at most of the cost.
_CURVATURE_ROWS, _CURVATURE_ROWS_PER_UNIT = 2500, 16
#: Far below any real curvature. It gives an input that never varies a weight of zero.
_RIDGE = 1e-20


def memory(residuals: Complex) -> Real:
    """The mean lag, in rows, over which each product of two units' residuals stays correlated.

    That product has the autocorrelation ρ_j ρ*_k. Each ρ is cut off where its lags stop earning
    their noise, as by Akaike's criterion, so independent rows give about 0. The result has
    shape (units, units).
    """
    n = len(residuals)
    spectra = np.abs(fft.fft(residuals.T.astype(np.complex64), fft.next_fast_len(2 * n))) ** 2
    lagged = fft.ihfft(spectra)[:, : n // 2]
    rho = lagged[:, 1:] / lagged[:, :1]
    squared = np.abs(rho) ** 2
    noise = (1 + 2 * np.cumsum(squared, axis=1)) / n  # Bartlett's formula
    lags = np.arange(1, n // 2, dtype=np.float32)
    rho *= lags <= 1 + np.argmax(np.cumsum(squared - 2 * noise, axis=1), axis=1, keepdims=True)
    return np.abs(2 * (rho * lags) @ rho.conj().T) / np.abs(1 + 2 * rho @ rho.conj().T)


def in_blocks(rows: np.ndarray, blocks: int) -> np.ndarray:
    """Shape (blocks, length, columns). A block that is a row short ends in zeros."""
    used = np.arange(0, len(rows), blocks) + np.arange(blocks)[:, None] < len(rows)
    table = np.zeros((*used.shape, rows.shape[1]), rows.dtype)
    table[used] = rows
    return table


def deletions(design: Real, pulls: Real) -> Real:
    """How much each block of rows has moved a fit, shape (blocks, parameters).

    That is the Newton step (H − H_b)⁻¹ g_b, with the inverse expanded in powers of H⁻¹H_b. The
    gradients g_b are ``pulls``. H_b is ``design[b].T @ design[b]``, and H their sum.
    """
    rows = design.reshape(-1, design.shape[2])
    # NumPy's inverse, because alternating with SciPy's BLAS sets two thread pools competing.
    inverse = np.linalg.inv(rows.T @ rows + _RIDGE * np.eye(rows.shape[1], dtype=rows.dtype))
    moves = pulls @ inverse
    # Each term is smaller than the last by about a block's leverage, so few blocks need more.
    for _ in range(1 + 20 // len(design)):
        moves = (pulls + (moves[:, None] @ design.mT @ design)[:, 0]) @ inverse
    return moves


def hotelling(w: Complex, moves: np.ndarray, scale: Real | float = 1.0) -> Real:
    """Test each w against the scatter of its ``moves``, times ``scale``.

    ``moves[b, k, j]`` is how far block b has moved unit j's weight from unit k, and a pair
    averages what its two ends say. Hotelling's T² is referred to an F distribution.

    Returns three rows, with a column for each pair in the order of ``numpy.triu_indices``: the
    standard error of w in its own direction, the same at right angles, and the p-value of w = 0.
    """
    blocks, (j, k) = len(moves), np.triu_indices(moves.shape[2], 1)
    d = (moves[:, j, k] + moves[:, k, j].conj()) / 2 * np.exp(-1j * np.angle(w))
    d = (d - d.mean(axis=0)) * np.sqrt(scale * (blocks - 1) / blocks)
    along, across, both = np.sum([d.real**2, d.imag**2, d.real * d.imag], axis=1)
    t_squared = np.abs(w) ** 2 / (along - both**2 / across)
    # One degree of freedom is given up for the memory, which a short series underestimates.
    p_value = stats.f.sf(t_squared * (blocks - 3) / (2 * blocks - 2), 2, blocks - 3)
    return np.array([np.sqrt(along), np.sqrt(across), p_value])


def _moves(states: Complex, fields: Complex, blocks: int) -> Complex:
    """Each unit's conditional is refitted alone, so no matrix is larger than 2N × 2N."""
    samples, n = states.shape
    inputs = in_blocks(centred_inputs(states, phase_moments(states)), blocks).conj()
    pulls = inputs.mT @ in_blocks((states - mean_state(fields)).astype(inputs.dtype), blocks)
    kept = np.s_[:, :: max(samples // max(_CURVATURE_ROWS, _CURVATURE_ROWS_PER_UNIT * n), 1)]
    inputs, fields = inputs[kept], in_blocks(fields, blocks)[kept]
    weight = np.sqrt(samples / np.count_nonzero(inputs[..., 0]))
    for unit in range(n):
        others = np.delete(np.arange(n + 1), unit + 1)
        axes = (weight * whiten(fields[..., unit], 0)[0]).astype(inputs.dtype).swapaxes(0, 1)
        design = np.multiply(axes[..., None], inputs.take(others, axis=2)[:, None], order="C")
        design = design.view(design.real.dtype).reshape(blocks, -1, 2 * n)
        found = deletions(design, pulls[..., unit].take(others, axis=1).view(design.dtype))
        pulls[:, others, unit] = found.view(pulls.dtype)
    return pulls[:, 1:]


def block_jackknife(states: Complex, weights: Complex, bias: Complex) -> tuple[Real, int]:
    """The table of :func:`hotelling`, from leaving out one block of consecutive rows at a time.

    The blocks are several times longer than most pairs' :func:`memory`, and their number is
    returned too.
    """
    samples, pairs = len(states), np.triu_indices(len(bias), 1)
    fields = states @ weights + bias
    lags = memory(states - mean_state(fields))[pairs]
    length = max(_MEMORIES_PER_BLOCK * np.quantile(lags if len(lags) else 0, _SUITED), 1)
    blocks = int(np.clip(samples / length, _FEWEST_BLOCKS, MOST_BLOCKS))
    # Blocks of L rows miss the share lag/L of the variance, which straddles their boundaries.
    scale = 1 / np.maximum(1 - lags * blocks / samples, 0.05)
    return hotelling(weights[pairs], _moves(states, fields, blocks), scale), blocks
