"""How strongly alleles follow principal components, and which stand out."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import Floats, Indices, Singles
from admixk.data.markers import Markers

# A common allele has at least this frequency. A small population's private alleles are rarer, and load
# heavily though they are only ancestry.
MIN_FREQUENCY = 0.05
FALSE_DISCOVERY_RATE = 0.05
# The scale of ordinary loadings is read at this quantile, which must lie below all outliers. The median can
# be zero, where most loci do not vary among the individuals that an axis lies on.
BULK_QUANTILE = 0.8


class Loadings(NamedTuple):
    """A biallelic locus has one row, and any other a row per allele.

    Attributes:
        values: Alleles x axes.
        loci: Each allele's locus, as an index in the data.
        is_common: Whether its frequency is far enough from 0 and 1 for a normal loading.
    """

    values: Singles
    loci: Indices
    is_common: NDArray[np.bool_]

    @staticmethod
    def of(markers: Markers, vectors: Floats) -> "Loadings":
        values, frequencies = _core.loadings(markers.calls, vectors, markers.threads)
        n_alleles = markers.calls.n_alleles()
        loci = np.repeat(markers.loci, np.where(n_alleles == 2, 1, n_alleles))
        return Loadings(values, loci, np.minimum(frequencies, 1 - frequencies) >= MIN_FREQUENCY)

    def turned(self, directions: Floats) -> "Loadings":
        """On new axes, which are these combinations of the old."""
        # Stored axis by axis, since that is how they are read.
        return self._replace(values=(directions.T.astype(np.float32) @ self.values.T).T)

    def squares(self, axis: int) -> Floats:
        return np.square(self.values[:, axis], dtype=np.float64)


def outliers(squares: Floats, is_common: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """By the rule of Benjamini & Hochberg. Squared loadings are chi-squares, on the scale of their bulk."""
    ranked = np.sort(squares[is_common])[::-1]
    n_tail = int((1 - BULK_QUANTILE) * len(ranked))
    scale = max(ranked[n_tail] / _chi_square(1 - BULK_QUANTILE), 1e-12)
    # A chi-square under this is no outlier at any rank, and its p-value is slow to compute.
    candidates = ranked[ranked > scale * _chi_square(FALSE_DISCOVERY_RATE * (1 - BULK_QUANTILE))]
    ranks = np.arange(1, len(candidates) + 1)
    p_values = np.array([math.erfc(root) for root in np.sqrt(candidates / scale / 2).tolist()])
    passed = candidates[p_values < FALSE_DISCOVERY_RATE * ranks / len(ranked)]
    # A rare allele that passes even Bonferroni's test needs no common one beside it.
    limit = passed.min(initial=scale * _chi_square(FALSE_DISCOVERY_RATE / len(ranked)))
    is_outlier: NDArray[np.bool_] = squares >= limit
    return is_outlier


def _chi_square(tail: float) -> float:
    """The value that this share of chi-squares on one degree of freedom exceed."""
    return NormalDist().inv_cdf(tail / 2) ** 2
