"""Which of many inputs matter, when some matter only together.

A function of angles is a sum of products such as z_a z_b z*_c. A product can correlate perfectly
with the target while none of its factors, nor any pair of them, correlates at all. So the products
themselves are searched.
"""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from math import comb, log

import numpy as np
from numpy.typing import NDArray

from dubmrepro.circular import Complex, Real

Powers = NDArray[np.intp]

#: The hidden units see at most this many inputs, since a fit's cost grows as the square of it.
SEEN = 12
#: Products of up to three inputs are always searched, and of up to five where the budget allows.
_ALWAYS, _LONGEST = 3, 5
#: Multiplications for each length of product: a few tenths of a second.
_BUDGET = 4 * 10**9
#: The fewest rows on which a strong product stands out among a billion, and the most used at all.
_FEWEST_ROWS, _MOST_ROWS = 32, 2000


def _shortlist(factors: Complex, residual: Complex, length: int) -> Powers:
    """For each factor, the product with it in the middle that correlates most with ``residual``.

    ``factors`` has a row each. Those before the middle and those after it are multiplied out
    once, so that one matrix product tries every combination of the two.
    """
    count = len(factors)
    sides = (combinations_with_replacement(range(count), n // 2) for n in (length, length - 1))
    before, after = (np.array(list(side), dtype=np.intp) for side in sides)
    before = count - 1 - before
    left, right, best = factors[before].prod(axis=1), factors[after].prod(axis=1), []
    for middle, factor in enumerate(factors):
        i, j = np.argmax((before <= middle).all(axis=1)), np.argmax((after >= middle).all(axis=1))
        size = np.abs(left[i:] @ (right[j:] * (factor * residual.conj())).T)
        a, b = np.unravel_index(size.argmax(), size.shape)
        best.append([*before[i + a], middle, *after[j + b]])
    return np.array(best)


def _pursue(angles: Real, targets: Complex) -> Iterator[tuple[float, Powers]]:
    """Matching pursuit, from the shortest products up: each one's size, and its powers."""
    z = np.exp(1j * angles)
    z = ((z - z.mean(axis=0)) / (z.std(axis=0) + 1e-6)).T.astype(np.complex64, order="C")
    factors, residual = np.vstack([z, z.conj()]), (targets - targets.mean()).astype(z.dtype)
    for length in range(1, _LONGEST + 1):
        count = comb(len(factors) + length - 1, length)
        if length > _ALWAYS and count * _FEWEST_ROWS > _BUDGET:
            break
        rows = slice(max(_BUDGET // count, _FEWEST_ROWS))
        terms = _shortlist(factors[:, rows], residual[rows], length)
        products = factors[terms].prod(axis=1)
        for _ in range(SEEN):
            overlap, power = products.conj() @ residual, np.abs(products) ** 2
            evidence = np.abs(overlap) ** 2 / (power @ np.abs(residual) ** 2 + 1e-12)
            # Each is exponential with mean 1 by chance, so chance passes about once in a hundred.
            if evidence[best := evidence.argmax()] < log(100 * count):
                break
            residual -= overlap[best] / power[best].sum() * products[best]
            plain, conjugate = np.bincount(terms[best], minlength=len(factors)).reshape(2, -1)
            yield abs(overlap[best]), plain - conjugate


def screen(angles: Real, targets: Complex) -> tuple[Powers, list[int]]:
    """The products to add as inputs, and all the inputs that matter, with the products first.

    A product is added if training would hardly find it from random weights, and it is the
    strongest or the first to show an input. The hard ones have three factors or more, or two
    conjugates, which take three of the reference to balance. The products are numbered last.
    """
    rows = np.random.default_rng(0).permutation(len(angles))[:_MOST_ROWS]
    angles, targets, n = angles[rows], targets[rows], angles.shape[1]
    if found := list(_pursue(angles, targets)):  # Divide the strongest out, to see what is left.
        strongest = max(found, key=lambda pair: pair[0])[1]
        found += _pursue(angles, targets * np.exp(-1j * angles @ strongest))
    shown, products = list[int](), []
    for _, powers in found:
        shown += (new := [k for k in np.flatnonzero(powers).tolist() if k not in shown])
        if (new or powers is strongest) and (np.abs(powers).sum() >= 3 or powers.sum() == -2):
            products.append(powers)
    return np.reshape(products, (-1, n)).astype(int), [*range(n, n + len(products)), *shown]
