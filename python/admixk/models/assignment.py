"""How likely individuals are in each population of a reference, and whether they come from it at all.

The core gives each exclusion score with the exact moments that it has at unlinked loci, among unrelated
members of one population. Real members vary more, so the null is widened by the reference's own scores.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import Floats, Indices
from admixk.data.groups import NO_GROUP, Groups
from admixk.data.matching import Shared
from admixk.models.numerics import normal_deviates

Estimator = Literal["rannala_mountain", "paetkau"]

# A member's score counts as at most this many robust standard deviations, so that a few mislabelled members
# do not blunt the test. A judgement: it leaves 99.9% of normal scores as they are.
MAX_MEMBER_DEVIATE = 3.3
# The median of a standard normal's absolute value.
MEDIAN_DEVIATE = 0.6745
# The spread of the whole reference counts as this many members of each population. A judgement.
PRIOR_MEMBERS = 4
# However many loci there are, members' scores are taken to differ by this share of the null's variance. It is
# about what an Fst of 0.004 moves them by, or errors in 0.5% of SNP calls that the reference does not share.
TOLERANCE = 0.015
# The usual level of a test. A likeliest population that fails it may have won only by its sample's size.
DOUBTFUL_P = 0.05


class Scores(NamedTuple):
    """Individuals x populations, for the reference and then any unknowns.

    Attributes:
        support: What ranks the populations. It is the log-likelihood, unless sample sizes misled that.
        probabilities: In proportion to the support, with equal priors.
        p_values: Of the test that the individual comes from the population.
    """

    log_likelihoods: Floats
    support: Floats
    probabilities: Floats
    p_values: Floats


def score(
    reference: _core.Calls, groups: Groups, unknowns: Shared | None, estimator: Estimator, threads: int
) -> Scores:
    """`reference` has the loci of the `unknowns`, in their order. Members are left out of their own group."""
    labels = groups.labels.astype(np.intp)
    new = None if unknowns is None else (unknowns.g.calls, unknowns.places)
    sums = _core.assignment_scores(reference, labels, new, estimator == "paetkau", threads)
    log_likelihoods, residuals, variances, thirds = sums.reshape(-1, len(groups.names), 4).transpose(2, 0, 1)

    # The likeliest genotypes of shallow reads are right on average, but they are worth fewer copies.
    reliabilities = _core.reliabilities(reference, threads)
    copies = reference.individual_totals(threads)[:, 1]
    if unknowns is not None:
        reliabilities = np.append(reliabilities, _core.reliabilities(unknowns.g.calls, threads))
        copies = np.append(copies, unknowns.g.calls.individual_totals(threads)[:, 1])
        labels = np.append(labels, np.full(unknowns.g.n_individuals, NO_GROUP))
    noise = 1 / reliabilities
    members_noise = np.array([noise[labels == label].mean() for label in range(len(groups.names))])
    variances = variances * np.maximum(noise[:, None] / members_noise, 1)
    # A stranger's score is low, so its deviate is high.
    deviates = normal_deviates(-residuals, variances, -thirds)
    p_values = _p_values(deviates, variances, labels)

    is_member = labels[:, None] == np.arange(len(groups.names))
    levelled = log_likelihoods + _sampling_losses(reference, copies, reliabilities, is_member)
    everybody = np.arange(len(labels))
    is_doubtful = p_values[everybody, log_likelihoods.argmax(axis=1)] <= DOUBTFUL_P
    # The losses are those of the default estimator. Paetkau's is asked for to repeat published results.
    is_doubtful &= estimator != "paetkau"
    has_better = p_values[everybody, levelled.argmax(axis=1)] > DOUBTFUL_P
    support = np.where((is_doubtful & has_better)[:, None], levelled, log_likelihoods)
    weights = np.exp((support - support.max(axis=1, keepdims=True)) * reliabilities[:, None])
    return Scores(log_likelihoods, support, weights / weights.sum(axis=1, keepdims=True), p_values)


def _sampling_losses(
    reference: _core.Calls, copies: NDArray[np.int64], reliabilities: Floats, is_member: NDArray[np.bool_]
) -> Floats:
    """Individuals x populations: the log-likelihood that the noise in a population's frequencies costs.

    A copy loses (J - 1) / 2n, at a locus of J alleles where the population has n copies. Over thousands of
    loci that can outweigh a real difference, and send a small sample's members to a larger neighbour.
    """
    members_copies = is_member * (copies * reliabilities / reference.n_loci)[:, None]
    others_copies = members_copies.sum(axis=0) - members_copies
    n_free = reference.n_alleles().mean() - 1
    losses: Floats = copies[:, None] * n_free / (2 * np.maximum(others_copies, 1))
    return losses


def _p_values(deviates: Floats, variances: Floats, labels: Indices) -> Floats:
    """Student's t, since the members only estimate their spread. Where nothing varies, the p-value is 1."""
    from scipy.special import stdtr

    of_members = _members_deviates(deviates, labels)
    squares = of_members**2
    is_member = np.isfinite(squares)
    sums = np.nansum(squares, axis=0)
    sizes = is_member.sum(axis=0)
    usual = max(float(np.median(sums / np.maximum(sizes, 1))), 1)
    # A member has no say in the spread that it is judged by.
    freedom = PRIOR_MEMBERS + sizes - is_member
    widening = (PRIOR_MEMBERS * usual + sums - np.nan_to_num(squares)) / freedom
    widening = np.maximum(widening, 1 + TOLERANCE**2 * variances)
    p_values = stdtr(freedom, -deviates / np.sqrt(widening))
    # A population with subgroups has a longer tail than its spread tells, which its members' ranks show.
    p_values = np.maximum(p_values, _shares_beyond(deviates, of_members))
    return np.where(np.isnan(p_values), 1, p_values)


def _shares_beyond(deviates: Floats, of_members: Floats) -> Floats:
    """The share of each population's members that fit it worse than each individual does."""
    shares = np.empty_like(deviates)
    for label, column in enumerate(of_members.T):
        ordered = np.sort(column[np.isfinite(column)])
        n_worse = len(ordered) - np.searchsorted(ordered, deviates[:, label], side="right")
        shares[:, label] = n_worse / (len(ordered) + 1)
    return shares


def _members_deviates(deviates: Floats, labels: Indices) -> Floats:
    """The deviates of members in their own population, with outliers drawn in. All else is NaN."""
    of_members = np.full_like(deviates, np.nan)
    for label in range(deviates.shape[1]):
        rows = np.flatnonzero((labels == label) & np.isfinite(deviates[:, label]))
        if len(rows):
            own = deviates[rows, label]
            robust_spread = max(float(np.median(np.abs(own))) / MEDIAN_DEVIATE, 1)
            limit = MAX_MEMBER_DEVIATE * robust_spread
            of_members[rows, label] = own.clip(-limit, limit)
    return of_members
