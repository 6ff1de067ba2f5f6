"""The two rules that score a row, each as a quadratic function for every group, and the choice.

Everything here is computed from the groups' moments, so it cannot depend on the order of the rows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dubmrepro.binary.exact import Real
from dubmrepro.binary.response import entropy, mix, whitening
from dubmrepro.classifier.scales import Groups

#: Neighbouring pixels are correlated by 0.3 to 0.8, and other neighbouring columns by about zero.
_NEIGHBOURLY = 0.15
#: The mean of images on a plain ground is further from mid-grey than this. MNIST's is −0.74.
_PLAIN_GROUND = 0.2
#: Only the refined rule guards a class with a larger share than this against the rare ones.
_DOMINANT = 2 / 3
#: The paper's rule misjudges the amount of ink, so it is not chosen if ink is over this share of
#: the spread of the class means. For MNIST it is about an eighth.
_MOSTLY_INK = 0.8
#: With fewer images in any class than the first, the paper's rule is erratic. Below the second, the
#: differences between the classes' covariances are worth more than a test of them can show.
_FEWEST_IMAGES, _FEW_IMAGES = 20, 100
#: The ridge of a feature that is centred in its range, as a share of that of a sparse one.
_CENTRED_RIDGE = 0.03
#: Correlations are shrunk by at least the first, to stay clear of single precision's rounding.
#: Means are shrunk by at most the second, as it is hard to be sure that their spread is all noise.
_LEAST_SHRINKAGE, _MOST_SHRINKAGE = 1e-4, 0.7
#: These, like the ridges, were set on simulated tables of many kinds, sizes and balances.
_DOUBT, _HANDICAP = 6, 36


class Quadratics(NamedTuple):
    """constant + linear · v + square · v² − ½ vᵀχ⁻¹v, with v = s − centre and a row a group.

    Given a ``ridge``, χ is a Gaussian's covariance, and the scorer adds its normaliser.
    """

    centres: Real
    chi: Callable[[int], Real]
    constant: Real
    linear: Real | float = 0
    square: Real | float = 0
    ridge: Real | None = None


def _alike(groups: Groups, lag: int) -> float:
    """The covariance within groups of the features that are ``lag`` columns apart."""
    return groups.sizes @ [C.trace(lag) for C in groups.raw_covariances]


def _are_images(groups: Groups) -> bool:
    """Whether the data are images, row by row, on one plain ground, with no class dominant."""
    grey, n = groups.means.mean(axis=1), len(groups.slope)
    plain = abs(grey.mean()) > _PLAIN_GROUND and grey.min() * grey.max() > 0
    balanced = groups.totals.max() <= _DOMINANT * groups.sizes.sum()
    # At the images' width, a pixel resembles the one below it more than one half a row away.
    widths = [width for width in range(4, n // 4 + 1) if n % width == 0]
    below = (_alike(groups, width) - _alike(groups, width // 2) for width in widths)
    return plain and balanced and max(below, default=0) > _NEIGHBOURLY * _alike(groups, 0)


def suit_the_paper(groups: Groups) -> bool:
    """Whether the data are like the paper's: many smooth images, whose classes are shapes."""
    centre = groups.means.mean(axis=0)
    # The classes may differ in the shade of their ground, or in that of their ink.
    shades = np.array([centre, centre - np.sign(centre.mean())])
    along = np.std(groups.means @ shades.T, axis=0) / np.linalg.norm(shades, axis=1).clip(1e-9)
    shapes = along.max() <= _MOSTLY_INK * np.linalg.norm(groups.means.std(axis=0))
    smooth = _alike(groups, 1) > _NEIGHBOURLY * _alike(groups, 0)
    return shapes and smooth and groups.totals.min() >= _FEWEST_IMAGES and _are_images(groups)


def mean_field(groups: Groups, data_weight: float, normal: bool = False) -> Quadratics:
    """The paper's log p(s). Substituting Eqs. 8, 9 and 11 into Eq. 10 gives, with v = s − m,

    −½ vᵀχ⁻¹v + ½ Σ vᵢ²/(1 − mᵢ²) + vᵀ tanh⁻¹ m − entropy(m).

    With ``normal``, a Gaussian's normaliser takes the place of all but the first term.
    """

    def chi(j: int) -> Real:
        return mix(groups.means[j], groups.scaled(groups.raw_covariances[j]), data_weight)[1]

    # Classes have equal priors, which they share among their groups.
    m, prior = data_weight * groups.means, np.log(groups.sizes / groups.totals)
    if normal:
        return Quadratics(m, chi, prior, ridge=np.zeros(m.shape[1]))
    with np.errstate(all="ignore"):  # Where m is ±1, χ is singular, and the scorer says so.
        return Quadratics(m, chi, prior - [*map(entropy, m)], np.arctanh(m), 0.5 / (1 - m**2))


def gaussian(groups: Groups, data_weight: float) -> Quadratics:
    """Gaussians with the paper's m and χ for a few images, and refined ones for anything else."""
    few = groups.totals.mean() < _FEW_IMAGES and _are_images(groups)
    return mean_field(groups, data_weight, True) if few else _refined(groups, 1 - data_weight)


def _refined(groups: Groups, flat_share: float) -> Quadratics:
    """A linear discriminant, plus what the groups' own covariances add to it under a wide ridge.

    A ridge keeps a quadratic rule safe on features that are far from Gaussian, but it also blunts
    the rule's linear part. So that part is exchanged for one with a well-estimated covariance.
    """
    sizes, k, n_rows = groups.sizes, len(groups.sizes), groups.sizes.sum()
    centre, freedom = sizes @ groups.means / n_rows, max(n_rows - k, 1)
    pooled = groups.scaled(sum(map(np.multiply, sizes / freedom, groups.raw_covariances)))
    # A sparse feature's rare values lie far out in any Gaussian's tail, so it needs the most ridge.
    caution = _CENTRED_RIDGE + centre**2
    ridge = 4 * flat_share * caution
    # The linear part gets a few rows' worth of that for each group, or less if the table is longer
    # than it is wide. It also gets half of any excess variance of the smaller groups, or else a
    # value that is rare in a large group is overrated.
    doubt = _DOUBT * k / n_rows * min(1, len(centre) / n_rows) * caution
    excess = np.maximum(groups.slope**2 * groups.raw_variance - (variances := pooled.diagonal()), 0)
    # Its correlations are shrunk by the share of them that is sampling noise.
    n, weights = np.count_nonzero(variances > 0), 1 / np.where(variances > 0, variances, np.inf)
    noisy = _noise_share(n * (n - 1) / freedom, weights @ pooled**2 @ weights - n)
    share = max(noisy, _LEAST_SHRINKAGE)
    sharp = whitening((1 - share) * pooled + np.diag(share * variances + doubt + excess / 2))
    blunt = whitening(ridged := pooled + np.diag(ridge))

    # James and Stein's estimate: the means keep the share of their spread that is not noise.
    shifts, noise = groups.means - centre, (k - 1) * np.vdot(sharp @ pooled, sharp)
    spread = sizes @ np.sum((shifts @ sharp.T) ** 2, axis=1)
    shifts *= 1 - min(_noise_share(noise, spread), _MOST_SHRINKAGE)
    discriminants = shifts @ sharp.T @ sharp
    linear = discriminants - shifts @ blunt.T @ blunt
    # Gaussians overstate their evidence, the more so from few rows. That lets a rare class take
    # rows of a common one, so a class under half the size of the largest pays for it once more.
    rarity = np.log(np.minimum(1, 2 * groups.totals / groups.totals.max()))
    bias = _HANDICAP * rarity / np.sqrt(groups.totals) + _lean(discriminants, centre, pooled)
    constant = np.log(sizes / n_rows) + flat_share * bias + np.vecdot(linear, shifts) / 2
    # The variance of one row's product of two features. A Gaussian's fourth moment is three times
    # the square of its variance, and we round the root of three up, to favour pooling.
    scatter = 2 * np.linalg.norm(np.outer(variances, variances) + pooled**2)

    def chi(j: int) -> Real:
        """A group's covariance with the ridge, pooled as far as its differences are noise."""
        own = groups.scaled(groups.raw_covariances[j]) - pooled
        # Fourth powers notice a few large differences among many that are only noise.
        share = _noise_share(scatter * (1 / sizes[j] - 1 / n_rows), np.linalg.norm(own**2))
        return ridged + (1 - share) * own

    return Quadratics(centre + shifts, chi, constant, linear, ridge=ridge)


def _lean(discriminants: Real, centre: Real, pooled: Real) -> Real:
    """How far each discriminant's mean lies above its typical value: deviation × skewness.

    A long tail pulls the means away from most of the rows, and the boundary half way between the
    means with them. A feature's third moment is taken from the beta distribution that has its
    range, mean and variance. This is a correction of first order, so it is bounded: the skewness
    by one, and the deviation by the distance to the nearer ends of the features' ranges.
    """
    third = -4 * centre * pooled.diagonal() ** 2 / (1 - centre**2 + pooled.diagonal()).clip(1e-12)
    deviation = np.sqrt(np.vecdot(discriminants @ pooled, discriminants).clip(1e-12))
    room = np.abs(discriminants) @ (1 - np.abs(centre))
    return np.minimum(deviation, room) * np.tanh(discriminants**3 @ third / deviation**3)


def _noise_share(noise: float, observed: Any) -> float:
    """The share of an observed sum of squares that noise alone would give."""
    return noise / observed if observed > noise else 1.0
