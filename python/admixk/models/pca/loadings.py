"""How strongly alleles follow principal components, and which stand out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import Floats, Indices
from admixk.data.markers import Markers

# A common allele has at least this frequency. A small population's private alleles are rarer, and load
# heavily though they are only ancestry.
MIN_FREQUENCY = 0.05
FALSE_DISCOVERY_RATE = 0.05
# The scale of ordinary loadings is read at this quantile, which must lie below all outliers. The median can
# be zero, where most loci do not vary among the individuals that an axis lies on.
BULK_QUANTILE = 0.8
VARIMAX_ROUNDS = 30


class Loadings(NamedTuple):
    """A biallelic locus has one row, and any other a row per allele.

    Attributes:
        values: Alleles x axes.
        loci: Each allele's locus, as an index in the data.
        is_common: Whether its frequency is far enough from 0 and 1 for a normal loading.
    """

    values: Floats
    loci: Indices
    is_common: NDArray[np.bool_]

    @staticmethod
    def of(markers: Markers, vectors: Floats) -> "Loadings":
        values, frequencies = _core.loadings(markers.calls, vectors, markers.threads)
        n_alleles = markers.calls.n_alleles()
        loci = np.repeat(markers.loci, np.where(n_alleles == 2, 1, n_alleles))
        return Loadings(values, loci, np.minimum(frequencies, 1 - frequencies) >= MIN_FREQUENCY)


def outliers(squares: Floats, is_common: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """By the rule of Benjamini & Hochberg. Squared loadings are chi-squares, on the scale of their bulk."""
    from scipy.special import chdtrc, chdtri

    ranked = np.sort(squares[is_common])[::-1]
    n_tail = int((1 - BULK_QUANTILE) * len(ranked))
    scale = max(ranked[n_tail] / chdtri(1, 1 - BULK_QUANTILE), 1e-12)
    # A chi-square under this is no outlier at any rank, and its p-value is slow to compute.
    candidates = ranked[ranked > scale * chdtri(1, FALSE_DISCOVERY_RATE * (1 - BULK_QUANTILE))]
    ranks = np.arange(1, len(candidates) + 1)
    p_values = chdtrc(1, candidates / scale)
    passed = candidates[p_values < FALSE_DISCOVERY_RATE * ranks / len(ranked)]
    # A rare allele that passes even Bonferroni's test needs no common one beside it.
    limit = passed.min(initial=scale * chdtri(1, FALSE_DISCOVERY_RATE / len(ranked)))
    is_outlier: NDArray[np.bool_] = squares >= limit
    return is_outlier


def varimax(loadings: Floats) -> Floats:
    """The rotation that maximises the variance of the squared loadings, once all axes are scaled alike."""
    scales = np.sqrt(np.square(loadings).mean(axis=0))
    scaled = loadings / scales
    rotation = np.eye(len(scales))
    n_rounds = VARIMAX_ROUNDS if len(scales) > 1 else 0
    for _ in range(n_rounds):
        rotated = scaled @ rotation
        squares = np.square(rotated)
        left, _, right = np.linalg.svd(scaled.T @ (rotated * (squares - squares.mean(axis=0))))
        rotation = left @ right
    directions: Floats = rotation / scales[:, None]
    unit: Floats = directions / np.linalg.norm(directions, axis=0)
    return unit
