"""The hybrid index, heterozygosity between sources and hybrid classes, given two parents' members."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import Floats
from admixk.models.call_errors import MISCALL_SPREADS, Strays, stated_miscalls

Labels = NDArray[np.int64]
Mask = NDArray[np.bool_]

# Each class's share of loci with both copies from the first parent, one from each, and both from the second
# (Anderson & Thompson 2002). The parents come first, so that a member's label is its class.
CLASSES = {
    "parent_1": (1.0, 0.0, 0.0),
    "parent_2": (0.0, 0.0, 1.0),
    "f1": (0.0, 1.0, 0.0),
    "f2": (0.25, 0.5, 0.25),
    "backcross_1": (0.5, 0.5, 0.0),
    "backcross_2": (0.0, 0.5, 0.5),
}
# The share of its genome by which a member of each class may differ from those, however many loci show it.
# For the classes that segregate, it is two standard deviations with about 20 chromosomes; for the
# others, an allowance for structure within the parents.
LEEWAYS = np.array([0.05, 0.05, 0.05, 0.2, 0.17, 0.17])
# A class fits if its log-likelihood is within this of the free peak: half the 95% point of chi-squared.
MAX_SHORTFALL = 3.0
# Alleles that neither parent has point to a third source if they are this many times as common as in the
# parents' own members, and that excess is this many standard errors.
MIN_NOVEL_RATIO = 3
MIN_NOVEL_Z = 5
# The members of each parent in which linkage is measured, at a cost that is quadratic.
# With 30, the estimate of redundancy is good to about 4%.
MAX_MEASURED = 30
# Below this, redundancy may be chance, and is not allowed for.
MIN_REDUNDANCY = 1.2
# Two classes are confused if over this share of either would be taken for the other.
MAX_CONFUSION = 0.05


@dataclass(frozen=True, eq=False)
class Estimates:
    """A row for each individual. Those of one without informative calls mean nothing.

    Attributes:
        index: The share from the first parent, and the ends of its 95% interval.
        states: The likeliest shares of the genome, as in `CLASSES`.
        probabilities: Of each class, with equal priors.
        dropout: The share of its heterozygotes that it lacks in the likeliest, by dropout or inbreeding.
        shortfalls: For each class, how far its log-likelihood is below that of `states`.
        compared, informative, novel: Its calls at loci that both parents have, at those that vary in them,
            and with an allele that neither has.
        ploidy: That of its average call.
        inflation: How many loci are worth one, for linkage and relatives.
        distances: The Bhattacharyya distance between each two classes, in a typical individual.
    """

    index: Floats
    states: Floats
    probabilities: Floats
    dropout: Floats
    shortfalls: Floats
    compared: Floats
    informative: Floats
    novel: Floats
    ploidy: Floats
    inflation: float
    distances: Floats

    def fits_a_class(self) -> Mask:
        """Whether the likeliest class is within chance of the individual's states, or within its leeway."""
        best = self.probabilities.argmax(axis=1)
        expected = np.array(list(CLASSES.values()))[best]
        differing_share = np.abs(self.states - expected).sum(axis=1) / 2
        shortfall = self.shortfalls[np.arange(len(best)), best]
        fits: Mask = (shortfall <= MAX_SHORTFALL) | (differing_share <= LEEWAYS[best])
        return fits

    def has_foreign_alleles(self, labels: Labels, miscalls: Floats) -> Mask:
        """Whether alleles that neither parent has are far commoner than in members, who were left out too."""
        rates = self.novel / np.maximum(self.compared, 1)
        usual = max(np.median(rates[labels == parent]) for parent in (0, 1))
        # One call is added, since a parent in which none was seen may still have some.
        expected = usual * self.compared * np.maximum(self.ploidy / 2, 1) + 1
        by_chance = expected + MIN_NOVEL_Z * np.sqrt(expected * self.inflation)
        limit = np.maximum(MIN_NOVEL_RATIO * expected, by_chance)
        miscalled = (miscalls + MISCALL_SPREADS[1]) * self.ploidy * self.compared
        is_foreign: Mask = self.novel - miscalled > limit
        return is_foreign

    def confusions(self) -> list[tuple[str, str, float]]:
        """The pairs of classes that the markers confuse, with the rate of that error, the worst first."""
        names = list(CLASSES)
        pairs = []
        for a, b in combinations(range(len(names)), 2):
            # This is the error between two normal distributions that are so far apart.
            error = math.erfc(math.sqrt(self.distances[a, b])) / 2
            if error > MAX_CONFUSION:
                pairs.append((names[a], names[b], error))
        return sorted(pairs, key=lambda pair: -round(pair[2], 2))


def find_miscalls(calls: _core.Calls, labels: Labels, threads: int) -> Floats:
    """Each individual's rate beyond the parents', and beyond any that its likelihoods state."""
    miscalls = np.zeros(len(labels))
    others = np.flatnonzero(labels < 0)
    if len(others):
        found = Strays(*_core.strays(calls, labels.astype(np.intp), None, threads))
        stated = stated_miscalls(calls, threads)
        # Ancestry is not known yet, so the parent with more rare alleles sets what is usual.
        parent = np.argmax(found.populations[:, 0] / np.maximum(found.populations[:, 1], 1))
        shares = np.eye(2)[np.full(len(others), parent)]
        miscalls[others] = found.miscalls(others, shares, stated[others] - stated[labels == parent].mean())
    return miscalls


def estimate(calls: _core.Calls, labels: Labels, miscalls: Floats, threads: int) -> Estimates:
    """`labels` are 0 and 1 for the members of the two parents, who must have calls, and -1 for the others."""
    genotypes, copies = calls.individual_totals(threads).T
    ploidy = copies / np.maximum(genotypes, 1)
    reliability = np.asarray(_core.reliabilities(calls, threads))
    is_member = [labels == parent for parent in (0, 1)]
    worth = [float(np.average(reliability[rows], weights=copies[rows])) for rows in is_member]
    # The likelihood allows for the noise in each frequency, but not for that in how far the parents differ.
    # That is a mean over their members, and adds one over their number to the variance.
    of_parents = 1 + sum(1 / ploidy[rows].sum() for rows in is_member) * np.maximum(ploidy / 2, 1)
    inflation = _inflation(calls, labels, worth, threads)
    widening = inflation * of_parents
    classes = list(CLASSES.values())
    found = _core.hybrids(
        calls, labels.tolist(), worth, classes, widening.tolist(), miscalls.tolist(), threads
    )
    compared, informative, novel = found.calls.T
    # Heterozygosity is seen only where both copies are, so reads count by the square of their reliability.
    seen_share = np.median((genotypes * reliability**2)[genotypes > 0]) / calls.n_loci
    distances = found.distances * seen_share / np.median(widening)
    return Estimates(
        found.index,
        found.states,
        found.probabilities,
        np.array(found.deficits),
        found.shortfalls,
        compared,
        informative,
        novel,
        ploidy.round(),
        inflation,
        distances,
    )


def _inflation(calls: _core.Calls, labels: Labels, worth: list[float], threads: int) -> float:
    """How much more a sum over loci varies in the parents than if all loci were independent."""
    members = [np.flatnonzero(labels == parent) for parent in (0, 1)]
    rows = np.sort(np.concatenate([each[:: math.ceil(len(each) / MAX_MEASURED)] for each in members]))
    measured = calls.select_individuals(rows.tolist(), threads)
    groups = labels[rows].tolist()
    redundancy = _core.redundancy(measured, groups, threads)
    if redundancy <= MIN_REDUNDANCY:
        return 1.0
    n = len(rows)
    found = _core.hybrids(measured, groups, worth, list(CLASSES.values()), [1] * n, [0] * n, threads)
    return min(redundancy, _max_inflation(found.shortfalls[np.arange(n), groups]))


def _max_inflation(shortfalls: Floats) -> float:
    """The most that the members' own scatter allows, from the shortfall of each one's own parent.

    Among many loci, slight structure makes the loci look highly redundant, yet may hardly move an index.
    At a parent's corner, twice the shortfall is zero half of the time and otherwise chi-squared, so it has
    a mean of a half or more and a variance of five times that squared.
    """
    seen = 4 * float(shortfalls.mean())
    two_standard_errors = 2 * math.sqrt(5 / len(shortfalls))
    return max(seen * (1 + two_standard_errors), 1.0)
