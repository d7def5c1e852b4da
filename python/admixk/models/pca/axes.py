"""The weighted axes, how many stand above noise (after Patterson, Price & Reich 2006), and their loadings.

Rare alleles, inbreeding, drift and missing calls make some individuals noisier than others, and the textbook
test takes that for structure. So each individual is first scaled by its own noise, as in factor analysis.

An axis's signal is its eigenvalue less what noise adds to it. Its strength is that signal, as a multiple of
the least that can be detected (Baik & Silverstein 2006).

The test's Tracy-Widom distribution, that for real matrices, is a Fredholm determinant (Bornemann 2010). That
takes longer to compute than a small sample's components, so a polynomial stands in for it. The tests compare
the two.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from admixk import _core
from admixk.arrays import Floats, Indices, Singles
from admixk.data.markers import Markers
from admixk.models.numerics import q_values
from admixk.models.pca.covariance import MIN_NOISE, Covariance

# Below this range the tail of the Tracy-Widom distribution is one. Above it, it is under 1e-48.
TAIL_DOMAIN = (-7.0, 30.0)
# The coefficients of the Chebyshev series that interpolates the logarithm of the tail in that range.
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

# The components that are commonly looked at. Later ones are mostly noise, unless they are significant.
N_AXES = 10
# The axes that are tested, which bounds the cost.
MAX_AXES = 64
# The Tracy-Widom level of a significant axis. At 0.01 the test overcounts three times as often.
LEVEL = 0.001
# In large samples the test is so sharp that any misfit of the noise's distribution passes it. So an axis must
# also have this strength. About half of its variance is then signal.
MIN_STRENGTH = 1.45
# An eigenvalue under this share of the first is taken for zero. The core sums in single precision.
NEGLIGIBLE = 1e-6

# An individual's noise is drawn towards the mean with the weight of this many loci. With less, single rare
# alleles made axes on the tuning seeds of benches/study.py.
PRIOR_LOCI = 300
# The noise is estimated again at most this often. Each round costs an eigendecomposition.
MAX_NOISE_ROUNDS = 2
# It has settled when no individual's changes by more than this share.
MAX_SETTLED_CHANGE = 0.1
# For an axis of pure noise, one over the sum of its entries' fourth powers is a third of the individuals that
# it lies on. So that sum is divided into three, and a margin for chance.
INDIVIDUALS_PER_EFFECTIVE = 3.9

# Missing calls are filled in only if over this share are missing. With fewer, that would only cost time.
MIN_MISSING = 0.01
# Nor are they filled from a signal under this many times the root of the sample size. The false axes that it
# makes are far too weak to be detected.
MIN_FILLING_SIGNAL = 0.1

# A common allele has at least this frequency. A small population's private alleles are rarer, and load
# heavily though they are only ancestry.
MIN_FREQUENCY = 0.05
FALSE_DISCOVERY_RATE = 0.05
# The scale of ordinary loadings is read at this quantile, which must lie below all outliers. The median can
# be zero, where most loci do not vary among the individuals that an axis lies on.
BULK_QUANTILE = 0.8


@dataclass(frozen=True, eq=False)
class Axes:
    """The principal components of a sample, with a test of each.

    Attributes:
        matrix: The covariance between individuals that was decomposed.
        noise: Each individual's variance about its expectation.
        genotype_noise: The same without what shallow reads add to it.
        values, vectors: The leading eigenpairs, once each individual is scaled to a noise of one.
        noise_means: For each axis, the mean eigenvalue of the noise that follows it.
        aspect_ratios: For each axis, effective individuals over effective markers in that noise.
        statistics: Tracy-Widom's, for as many axes as could be tested.
        total: The sum of all eigenvalues.
    """

    matrix: Floats
    noise: Floats
    genotype_noise: Floats
    values: Floats
    vectors: Floats
    noise_means: Floats
    aspect_ratios: Floats
    statistics: Floats
    total: float

    @property
    def n(self) -> int:
        """The number of individuals."""
        return len(self.matrix)

    @property
    def n_tested(self) -> int:
        return len(self.statistics)

    @cached_property
    def scales(self) -> Floats:
        """The factor that gives each individual a noise of one."""
        scales: Floats = 1 / np.sqrt(self.noise)
        return scales

    @cached_property
    def p_values(self) -> Floats:
        return tail(self.statistics)

    @cached_property
    def count(self) -> int:
        """The axes up to the last significant one.

        An earlier axis counts even if it fails the test, as later axes inflate the noise that follows it.
        """
        signals = signals_of(self.values[: self.n_tested], self.noise_means, self.aspect_ratios)
        strengths = signals / (self.noise_means * np.sqrt(self.aspect_ratios))
        return count_to_last((self.p_values < LEVEL) & (strengths > MIN_STRENGTH))

    def threshold(self, n_axes: int) -> float:
        """The least signal that can be detected in the noise that follows the first axes."""
        following = min(n_axes, self.n_tested - 1)
        return float(self.noise_means[following] * np.sqrt(self.aspect_ratios[following]))

    def signals(self, n_axes: int) -> Floats:
        """Those of the first axes, against the noise that follows the last of them."""
        last = min(n_axes, self.n_tested) - 1
        noise_mean, aspect_ratio = (self.noise_means[last], self.aspect_ratios[last]) if last >= 0 else (0, 0)
        return signals_of(self.values[:n_axes], noise_mean, aspect_ratio)

    def scores(self, n_axes: int) -> Floats:
        """Positions on the first axes. Two populations' squared distance is about four times their Fst."""
        return self.vectors[:, :n_axes] * np.sqrt(self.noise)[:, None] * np.sqrt(self.signals(n_axes))


def signals_of(values: Floats, noise_mean: Floats | float, aspect_ratio: Floats | float) -> Floats:
    """Eigenvalues less what noise adds to them. Those within the noise get the least that can be detected."""
    # The largest eigenvalue of pure noise has this excess.
    min_excess = 2 * noise_mean * np.sqrt(aspect_ratio)
    excess = np.maximum(values - noise_mean * (1 + aspect_ratio), min_excess)
    # At that limit, rounding can leave the difference just below zero.
    signals: Floats = (excess + np.sqrt((excess**2 - min_excess**2).clip(0))) / 2
    return signals


def find_axes(covariance: Covariance, n_axes: int = MAX_AXES) -> Axes:
    """Where calls are missing, they are filled in from the significant axes, which are then found again."""
    is_complete = covariance.call_rates.mean() > 1 - MIN_MISSING
    known_scores = np.empty((covariance.calls.n_individuals, 0))
    noise = 1 / covariance.call_rates
    while True:
        axes = _with_settled_noise(covariance.matrix(known_scores), noise, covariance, n_axes)
        new_signals = axes.signals(axes.count)[known_scores.shape[1] :]
        if is_complete or len(new_signals) < 2 or new_signals[0] < MIN_FILLING_SIGNAL * np.sqrt(axes.n):
            return axes
        known_scores = axes.scores(axes.count)
        noise = axes.noise


def _with_settled_noise(matrix: Floats, noise: Floats, covariance: Covariance, n_axes: int) -> Axes:
    """Find the axes and the individuals' noise in turn, as each depends on the other."""
    weight = covariance.n_columns / (covariance.n_columns + PRIOR_LOCI)
    for _ in range(MAX_NOISE_ROUNDS):
        axes, unexplained = _decompose(matrix, noise, covariance, n_axes)
        # Missing calls raise the noise by a known factor, so only the noise per call is estimated.
        per_call = np.maximum(unexplained * covariance.call_rates, 1e-9)
        floored = np.maximum(per_call, MIN_NOISE * np.median(per_call))
        shrunk = weight * floored + (1 - weight) * per_call.mean()
        new_noise = shrunk / covariance.call_rates
        if np.abs(np.log(new_noise / noise)).max() < MAX_SETTLED_CHANGE:
            return axes
        noise = new_noise
    axes, _ = _decompose(matrix, noise, covariance, n_axes)
    return axes


def _decompose(matrix: Floats, noise: Floats, covariance: Covariance, n_axes: int) -> tuple[Axes, Floats]:
    """The axes under this noise, and the variance of each individual that the significant ones leave."""
    n = len(matrix)
    n_columns = covariance.n_columns
    scales = 1 / np.sqrt(noise)
    # Centring takes out the pattern that all individuals share, and with it a part of each one's variance.
    # Single precision halves the time and the memory, and is finer than the core's sums.
    scaled = np.empty((n, n), np.float32)
    _core.centre(matrix, scales.tolist(), scaled, covariance.threads)
    diagonal = scaled.diagonal().astype(np.float64)
    variance_kept = 1 - np.square(scales) / np.square(scales).sum()

    # Testing an axis takes the eigenvalue after it.
    values, vectors = leading_eigenpairs(scaled, min(n_axes + 1, n - 1))
    # Beyond half of the eigenvalues, too few are left to show what noise looks like.
    n_tested = max(min(len(values) - 1, (n - 1) // 2, n_columns // 2, count_nonzero(values)), 0)
    moments = _later_moments(scaled, variance_kept, values, vectors[:, :n_tested], covariance.threads)
    tests = _test_axes(moments, values, vectors[:, :n_tested], n_columns)
    genotype_noise = noise * covariance.call_rates if covariance.calls.has_likelihoods else noise
    axes = Axes(matrix, noise, genotype_noise, values, vectors, *tests, total=float(diagonal.sum()))

    # Here an axis's signal comes from covariances between different individuals. Otherwise one noisy
    # individual would make an axis, which would explain its noise away.
    shares = np.square(vectors[:, : axes.count])
    from_diagonal = (diagonal / variance_kept) @ shares
    off_diagonal_share = np.maximum(1 - np.square(shares).sum(axis=0), 0.5)
    signals = (values[: axes.count] - from_diagonal) / off_diagonal_share
    return axes, noise * (diagonal - shares @ signals) / variance_kept


def _test_axes(
    moments: list[Floats], values: Floats, vectors: Floats, n_columns: int
) -> tuple[Floats, Floats, Floats]:
    """The `noise_means`, `aspect_ratios` and `statistics` of the axes in `vectors`.

    Each species varies at loci of its own. So the noise is measured both among all individuals and among
    those that the axis lies on, and the axis must stand above whichever is higher.
    """
    n, n_tested = vectors.shape
    shares = np.square(vectors)
    n_left = n - 1 - np.arange(n_tested)
    n_on_axis = np.minimum(n_left, INDIVIDUALS_PER_EFFECTIVE / np.square(shares).sum(axis=0))

    def measure_noise(weights: Floats | float, n_individuals: Floats) -> tuple[Floats, Floats]:
        """Its largest eigenvalue; and rows of its mean, its aspect ratio and a shift for its skew."""
        count, first, second, third = ((weights * moment).sum(axis=0) for moment in moments)
        means = np.maximum(first / count, 1e-5 * values[0])
        variances = second / count / means**2 - 1
        # There cannot be more effective markers than real ones.
        ratios = np.maximum(variances * n_left / (n_left + 2), n_individuals / n_columns)
        # Loci of unequal variance skew the eigenvalues more than the textbook allows, which moves the
        # largest.
        skews = third / count / means**3 - 3 * variances - 1
        shifts = np.maximum(skews / ratios - ratios, 0)
        return means * np.square(1 + np.sqrt(ratios)), np.array([means, ratios, shifts])

    local_edge, local = measure_noise(shares, n_on_axis)
    overall_edge, overall = measure_noise(1 / n, n_left.astype(np.float64))
    means, ratios, shifts = np.where(local_edge > overall_edge, local, overall)
    statistics = statistic(values[:n_tested] / means - shifts, n_on_axis, n_on_axis / ratios)
    return means, ratios, statistics


def _later_moments(
    scaled: Singles, variance_kept: Floats, values: Floats, vectors: Floats, threads: int | None
) -> list[Floats]:
    """For the powers 0 to 3, individuals x axes: each one's part in the sum of the later eigenvalues' powers.

    The tested axes are taken out of `scaled`. The diagonals of its powers then stand for all the other
    eigenvalues, which are never computed.
    """
    n, n_tested = vectors.shape
    shares = np.square(vectors)
    tested = values[:n_tested]
    # The paper counts the tested eigenvalue as noise, where a large one would mask itself. Here the next one
    # stands in for it.
    stand_ins = values[1 : n_tested + 1]
    untested = _core.deflate(scaled, tested.tolist(), vectors, threads)
    moments = []
    for power, diagonal in enumerate([variance_kept - shares.sum(axis=1), *untested.T]):
        parts = shares * tested**power
        # Summed from the last, so that rounding in a strong axis cannot swamp the weak ones.
        of_later_axes = np.zeros_like(parts)
        of_later_axes[:, :-1] = np.cumsum(parts[:, :0:-1], axis=1)[:, ::-1]
        moments.append(diagonal[:, None] + of_later_axes + stand_ins**power / n)
    return moments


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
    polynomial = np.polynomial.Chebyshev(LOG_TAIL, domain=TAIL_DOMAIN)
    logs = np.minimum(polynomial(np.clip(values, *TAIL_DOMAIN)), 0)
    return np.where(values > TAIL_DOMAIN[1], 0.0, np.exp(logs))


def count_to_last(passes: NDArray[np.bool_]) -> int:
    """The number of entries up to and including the last that is true."""
    return int(np.flatnonzero(passes).max(initial=-1)) + 1


def count_nonzero(eigenvalues: Floats) -> int:
    return int((eigenvalues > NEGLIGIBLE * eigenvalues[0]).sum())


def leading_eigenpairs(matrix: Singles, count: int) -> tuple[Floats, Floats]:
    """The largest first, with each vector's largest entry positive."""
    values, vectors = _core.leading_eigenpairs(matrix, count)
    largest_entries = vectors[np.abs(vectors).argmax(axis=0), np.arange(count)]
    return np.array(values), vectors * np.sign(largest_entries)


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
    p_values = np.array([math.erfc(root) for root in np.sqrt(candidates / scale / 2).tolist()])
    passed = candidates[q_values(p_values, len(ranked)) < FALSE_DISCOVERY_RATE]
    # A rare allele that passes even Bonferroni's test needs no common one beside it.
    limit = passed.min(initial=scale * _chi_square(FALSE_DISCOVERY_RATE / len(ranked)))
    is_outlier: NDArray[np.bool_] = squares >= limit
    return is_outlier


def _chi_square(tail: float) -> float:
    """The value that this share of chi-squares on one degree of freedom exceed."""
    return NormalDist().inv_cdf(tail / 2) ** 2
