"""The individuals and loci that principal components are found in, whatever their order.

A "position" counts among the individuals of some `Markers`, and a "row" among all those of the data.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from admixk.arrays import Floats, Indices
from admixk.data.markers import Markers
from admixk.models.pca.axes import MAX_AXES, Axes, find_axes
from admixk.models.pca.covariance import Covariance
from admixk.models.pca.held_out import Replication

# Decomposing the covariance takes cubic time, and about a second at this size.
MAX_INDIVIDUALS = 1200
# Computing it takes time in proportion to the loci.
MAX_LOCI = 100_000
# Enough loci for a quick estimate, such as a survey of all individuals or a distance between two.
SURVEY_LOCI = 10_000
# The principal axes of that survey.
SURVEY_AXES = 20
# Its passes over the calls. With 4, half or more of a group of 40 among 5,000 went unseen. Beyond 8, its
# scores hardly changed.
SURVEY_ROUNDS = 8
# A score is outlying from this many standard deviations. Normal scores hardly ever lie so far out, and those
# of a distinct group of under 5% of the sample do.
MIN_OUTLYING_SCORE = 4.5
# This many of a group are ample, and all axes together then take half of the sample at most.
MAX_OUTLYING_PER_AXIS = 30
# An individual with less than this share of the median's calls is too noisy to place.
MIN_CALLS = 0.15


@dataclass(frozen=True, eq=False)
class Subsample:
    """Some individuals and loci of the data. Their covariance and axes are computed when first needed.

    Attributes:
        artefacts: Patterns over its individuals that are known not to be ancestry.
        inherited: Its covariance, if that follows from the covariance of a sample with more loci.
        n_axes: Those that are tested.
    """

    markers: Markers
    artefacts: tuple[Floats, ...] = ()
    inherited: Covariance | None = None
    n_axes: int = MAX_AXES

    @cached_property
    def covariance(self) -> Covariance:
        return self.inherited or Covariance(self.markers.calls, self.markers.threads, self.artefacts)

    @cached_property
    def axes(self) -> Axes:
        return find_axes(self.covariance, self.n_axes)

    @cached_property
    def replication(self) -> Replication:
        return Replication.of(self.covariance, self.axes)

    @property
    def unlinked(self) -> "Subsample":
        return self._pruned or self

    @cached_property
    def _pruned(self) -> "Subsample | None":
        """None if no locus is pruned. A sample that held itself would keep its matrices after its use."""
        markers = self.markers.unlinked()
        return self._at(markers) if markers.calls.n_loci < self.markers.calls.n_loci else None

    @property
    def varies(self) -> bool:
        """Whether the individuals differ. Clones do not, though their heterozygous loci count as varying."""
        return len(self.markers.rows) > 1 and self.markers.calls.n_loci > 0 and self.axes.total > 1e-6

    @property
    def is_testable(self) -> bool:
        return self.varies and self.axes.n_tested > 0

    def without_individuals(self, positions: Indices) -> "Subsample":
        kept = np.setdiff1d(np.arange(len(self.markers.rows)), positions)
        return Subsample(self.markers.keep(kept), tuple(artefact[kept] for artefact in self.artefacts))

    def without_loci(self, loci: Indices) -> "Subsample":
        """`loci` count among all those of the data."""
        kept = np.flatnonzero(~np.isin(self.markers.loci, loci))
        return self._at(self.markers.keep_loci(kept))

    def _at(self, markers: Markers) -> "Subsample":
        """`markers` has some of its loci, in the same order."""
        kept = np.flatnonzero(np.isin(self.markers.loci, markers.loci))
        return replace(self, markers=markers, inherited=self.covariance.at_loci(kept))


def thinned(markers: Markers, n_loci: int) -> Markers:
    return markers.at_most(len(markers.rows), n_loci)


def at_loci(markers: Markers, loci: Indices) -> Markers:
    """At those of its loci that are among `loci`, which count among all those of the data."""
    return markers.keep_loci(np.flatnonzero(np.isin(markers.loci, loci)))


def take(markers: Markers, positions: Indices) -> Markers:
    """Those individuals in that order, at the loci that vary among them."""
    calls = markers.calls.select_individuals(positions.tolist(), markers.threads)
    taken = replace(markers, calls=calls, rows=markers.rows[positions])
    # Keeping everybody still drops the loci that no longer vary.
    return taken.keep(np.arange(len(positions)))


def draw(markers: Markers, candidates: Indices) -> Markers:
    """The subsample, from the positions of the `candidates`."""
    return take(thinned(markers, MAX_LOCI), choose(markers, candidates))


def is_sparse(markers: Markers, candidates: Indices) -> NDArray[np.bool_]:
    """Which of the candidates have too few calls to be placed."""
    n_calls = thinned(markers, SURVEY_LOCI).calls.individual_totals(markers.threads)[candidates, 0]
    is_below: NDArray[np.bool_] = n_calls < MIN_CALLS * np.median(n_calls)
    return is_below


def sparse_rows(whole: Markers) -> Indices:
    """The rows in the data of all who have too few calls to be placed."""
    return whole.rows[is_sparse(whole, np.arange(len(whole.rows)))]


def choose(markers: Markers, candidates: Indices) -> Indices:
    """Some of the candidates, in their order: the members of small distinct groups, and then the earliest."""
    survey = thinned(markers, SURVEY_LOCI)
    candidates = candidates[np.flatnonzero(~is_sparse(survey, candidates))]
    if len(candidates) <= MAX_INDIVIDUALS:
        return candidates
    is_chosen = np.zeros(len(candidates), bool)
    for scores in rough_scores(take(survey, candidates)).T:
        outlying = np.flatnonzero(np.abs(scores) > MIN_OUTLYING_SCORE)
        is_chosen[outlying[:MAX_OUTLYING_PER_AXIS]] = True
    n_wanted = MAX_INDIVIDUALS - is_chosen.sum()
    is_chosen[np.flatnonzero(~is_chosen)[:n_wanted]] = True
    return candidates[np.flatnonzero(is_chosen)]


def rough_scores(survey: Markers) -> Floats:
    """Individuals x axes, in standard deviations, in time that is linear in the individuals.

    A small group's axis can be barely stronger than noise. Power iteration would need dozens of passes to
    tell them apart, so this takes the best vectors in the span of all its rounds (a block Krylov method).
    """
    n = len(survey.rows)
    block = np.random.default_rng(0).standard_normal((n, SURVEY_AXES))
    basis = np.empty((n, 0))
    images = []
    for _ in range(SURVEY_ROUNDS):
        # Once leaves some of the earlier rounds behind, by rounding.
        for _ in range(2):
            block = np.linalg.qr(block - basis @ (basis.T @ block)).Q
        basis = np.hstack([basis, block])
        block = survey.calls.gram_times(block, survey.threads)
        images.append(block)
    values, mixtures = np.linalg.eigh(np.hstack([basis.T @ image for image in images]))
    # Few loci have fewer axes than are sought.
    leading = np.flatnonzero(values > 1e-4 * values[-1])[-SURVEY_AXES:]
    scores: Floats = basis @ mixtures[:, leading] * np.sqrt(n)
    return scores
