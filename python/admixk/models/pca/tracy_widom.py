"""The Tracy-Widom test of principal components (Patterson, Price & Reich 2006).

The distribution, that for real matrices, is a Fredholm determinant (Bornemann 2010). That takes longer to
compute than a small sample's components, so a polynomial stands in for it. The tests compare the two.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from admixk.arrays import Floats

# Below this the tail is one.
MIN_STATISTIC = -7.0
# Above this it is under 1e-48, and is taken for zero.
MAX_STATISTIC = 30.0
# The coefficients of the Chebyshev series that interpolates the logarithm of the tail between those two.
LOG_TAIL = (
    -43.287333102686, -58.482208655710, -13.792378588379, 1.738961093114, -0.164551545988, -0.192105006513,
    0.206820702881, -0.124631801141, 0.041180746491, 0.010402157548, -0.028405977289, 0.024480665036,
    -0.012174140374, 0.001016958571, 0.004939106082, -0.005848743605, 0.003857888308, -0.001229781492,
    -0.000635835247, 0.001344739173, -0.001169999464, 0.000609720810, -0.000073505420, -0.000238555637,
    0.000311953112, -0.000231884669, 0.000101232087, 0.000007276110, -0.000063651386, 0.000071131857,
    -0.000049221941, 0.000019089152, 0.000004715223, -0.000016393732, 0.000017038972, -0.000011214402,
    0.000003825684, 0.000001775002, -0.000004322904, 0.000004202409, -0.000002602461, 0.000000740518,
    0.000000592838, -0.000001138947, 0.000001036908, -0.000000601874, 0.000000134609, 0.000000181599,
    -0.000000296879, 0.000000255466, -0.000000139296, 0.000000022255, 0.000000053012, -0.000000077121,
    0.000000063124, -0.000000032264, 0.000000002833, 0.000000015151, -0.000000020048, 0.000000015628,
    -0.000000007432, 0.000000000012, 0.000000004277, -0.000000005212, 0.000000003867, -0.000000001694,
    -0.000000000178, 0.000000001195, -0.000000001354, 0.000000000956, -0.000000000382, -0.000000000091,
    0.000000000331, -0.000000000355, 0.000000000241, -0.000000000091, -0.000000000032, 0.000000000094,
    -0.000000000106, 0.000000000080, -0.000000000044,
)  # fmt: skip


def statistic(eigenvalues: Floats, n_individuals: Floats, n_markers: Floats) -> Floats:
    """The paper's statistic, for eigenvalues in units of the mean eigenvalue of the noise."""
    root_markers = np.sqrt(np.maximum(n_markers - 1, 0.1))
    root_individuals = np.sqrt(n_individuals)
    root_sum = root_markers + root_individuals
    scale = root_sum * np.cbrt(1 / root_markers + 1 / root_individuals)
    standardised: Floats = (n_markers * eigenvalues - root_sum**2) / scale
    return standardised


def tail(x: ArrayLike) -> NDArray[np.float64]:
    """P(TW1 > x), to about seven digits."""
    values = np.asarray(x, np.float64)
    polynomial = np.polynomial.Chebyshev(LOG_TAIL, domain=(MIN_STATISTIC, MAX_STATISTIC))
    logs = np.minimum(polynomial(np.clip(values, MIN_STATISTIC, MAX_STATISTIC)), 0)
    return np.where(values > MAX_STATISTIC, 0.0, np.exp(logs))
