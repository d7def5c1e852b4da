"""The population that each individual most likely comes from, and whether it comes from any.

The core gives each exclusion score with the exact moments that it has at unlinked loci, among unrelated
members of one population. Real members vary more, so the null is widened by the reference's own scores.
"""

from dataclasses import replace
from typing import Literal, NamedTuple, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.analyses import without_duplicates
from admixk.analyses.alignment import check_agreement, pooled_frequencies
from admixk.arguments import check_threads, number, one_of
from admixk.arrays import Floats, Indices
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called, note_uncalled, require_genotypes
from admixk.data.groups import NO_GROUP, By, Groups, note_without_label
from admixk.data.identity import find_by_calls
from admixk.data.matching import NOT_FOUND, Shared, check_names, share_loci
from admixk.errors import AdmixkError, counted, listing
from admixk.models.call_errors import Strays, error_notes, exclusion_deviates, stated_miscalls
from admixk.notes import Note, warn, warn_all
from admixk.output.analysis import Files

# The level at which an individual is flagged, as Paetkau et al. (2004) recommend.
ALPHA = 0.01
FILES = ("assignment.tsv", "assignment.confusion.tsv", "assignment.reference.tsv", "assignment.loci.tsv")

Estimator = Literal["rannala_mountain", "paetkau"]

# A member's score counts as at most this many robust standard deviations, so that a few mislabelled members
# do not blunt the test. It leaves 99.9% of normal scores as they are.
MAX_MEMBER_DEVIATE = 3.3
# The median of a standard normal's absolute value.
MEDIAN_DEVIATE = 0.6745
# The spread of the whole reference counts as this many members of each population, which steadies
# that of a small one.
PRIOR_MEMBERS = 4
# However many loci there are, members' scores are taken to differ by this share of the null's variance. It is
# about what an Fst of 0.004 moves them by.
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


class Assignment(NamedTuple):
    """`assign`'s table for the reference and for any unknowns, and how the loci of those matched."""

    reference: pl.DataFrame
    unknowns: pl.DataFrame | None = None
    loci: pl.DataFrame | None = None

    @property
    def table(self) -> pl.DataFrame:
        return self.reference if self.unknowns is None else self.unknowns

    def files(self) -> Files:
        beside_unknowns = None if self.unknowns is None else self.reference
        return dict(
            zip(FILES, (self.table, confusion(self.reference), beside_unknowns, self.loci), strict=True)
        )

    def in_doubt(self) -> pl.DataFrame:
        """The reference's unknowns, then the excluded, then those likelier elsewhere, who may be migrants."""
        members = self.reference.unique("individual", keep="first", maintain_order=True)
        origin = pl.col("origin")
        is_unknown = origin.is_null()
        found = members.filter(is_unknown | pl.col("excluded") | (origin != pl.col("population")))
        keys = pl.when(~is_unknown).then("excluded"), pl.when(~is_unknown).then("probability")
        return found.sort(keys, descending=True, maintain_order=True)


def assign(
    g: Genotypes,
    reference: Genotypes | None = None,
    *,
    by: By = "population",
    method: Estimator = "rannala_mountain",
    alpha: float = ALPHA,
    all_populations: bool = False,
    ambiguous: str = "auto",
    screen: bool = True,
    keep_failed: bool = False,
    threads: int | None = None,
) -> pl.DataFrame:
    """Each individual's likeliest population, with the test that it comes from there at all.

    Loci and alleles are matched to the reference's as `project` matches them. An individual without calls has
    nulls.

    Args:
        g: The individuals to assign. Without a reference, they are the reference, and each is left out of its
            own population in turn. Any that have no population are then unknowns.
        reference: Individuals whose populations are known.
        by: The column of the reference's sample sheet that has the populations.
            Or a label for each of its individuals.
        method: The probability of a genotype: Rannala & Mountain's (1997), or that of Paetkau et al. (1995).
        alpha: An individual is excluded if every population's p-value is at most this.
        all_populations: Give a row for every population, the likeliest first.
        ambiguous: For A/T and C/G SNPs, whose alleles cannot show their strand: auto, keep or drop.
        screen: Leave an individual's duplicates out of the reference with it.
        keep_failed: Whether to use VCF records that failed FILTER.

    Returns:
        `individual`; `population`; its `probability` among those of the reference, with equal priors;
        the `p_value` of the test that the individual comes from it; `excluded`, if it comes from none of
        them; where only the likeliest is rejected, the likeliest `alternative` that is not; the
        `log_likelihood` in the population; and the number of called `loci`. Without a reference,
        `origin` is the individual's own population, and `confusion` sums the table up.
    """
    return assign_all(
        g, reference, by, method, alpha, all_populations, ambiguous, screen, keep_failed, threads
    ).table


def assign_all(
    g: Genotypes,
    reference: Genotypes | None,
    by: By,
    method: Estimator,
    alpha: float,
    all_populations: bool,
    ambiguous: str,
    screen: bool,
    keep_failed: bool,
    threads: int | None,
) -> Assignment:
    """`assign`, with the reference's own table too. That uses only the loci which the unknowns have."""
    threads = check_threads(threads)
    one_of("method", method, get_args(Estimator))
    alpha = number("alpha", alpha, 0, 1)
    if isinstance(reference, str):
        raise AdmixkError(
            f"The reference must be genotypes, not the text {reference!r}. Read a file with admixk.read, or"
            " name the populations' column with by=."
        )
    known = qc(require_genotypes(g if reference is None else reference), keep_failed=keep_failed)
    groups = Groups.of(known.individuals, by)
    whole, shared = known, None
    if reference is not None:
        g = qc(require_genotypes(g), keep_failed=keep_failed)
        notes = check_names(g, known.loci, known.filters)
        shared = share_loci(g, known.loci, (), ambiguous)
        warn_all(notes + shared.notes)
        calls = known.calls.select_loci(shared.rows.tolist())
        known = replace(known, calls=calls, loci=known.loci[shared.rows])
        _check_alleles(shared, known, threads)
    groups = _sources(known, groups, shared is None, threads)
    distinct, originals, notes = without_duplicates(whole, groups, screen, threads, across=True)
    warn_all(notes)
    sources, notes = distinct.without_singles("Assignment", 1)
    warn_all(note for note in notes if note.code == "groups_of_one")

    scores = _score(known.calls, sources, shared, method, threads)

    def table(g: Genotypes, rows: Indices) -> pl.DataFrame:
        return _table(g, sources, Scores(*(each[rows] for each in scores)), alpha, all_populations, threads)

    names = pl.Series([*groups.names, None], dtype=pl.String)
    origins = known.individuals.select("individual", origin=names.gather(groups.labels))
    # A duplicate takes the scores of its original, which is left out of its population for them.
    own = table(known, originals).join(origins, "individual", maintain_order="left")
    if shared is None:
        return Assignment(own)
    note_uncalled(shared.g, find_called(shared.g, threads))
    rows = known.n_individuals + np.arange(shared.g.n_individuals)
    if screen:
        members = _also_in_reference(shared, whole, threads)
        rows = np.where(members == NOT_FOUND, rows, originals[members])
    return Assignment(own, table(shared.g, rows), shared.matched)


def _also_in_reference(shared: Shared, known: Genotypes, threads: int) -> Indices:
    """Each unknown's row in the reference, or `NOT_FOUND`."""
    rows = find_by_calls(shared, known.calls, threads)
    if ids := shared.g.individuals["individual"].filter(rows != NOT_FOUND).to_list():
        text = (
            f"The reference has the calls of {counted(len(ids), 'unknown')} too: {listing(ids)}. Each was"
            " scored as that member is, when it is left out."
        )
        warn(Note("also_in_reference", text, ids))
    return rows


def _check_alleles(shared: Shared, known: Genotypes, threads: int) -> None:
    """Refuse SNPs that count the other allele than the reference does without saying so."""
    find_called(shared.g, threads)
    if shared.g.n_frequencies == known.n_frequencies == known.n_loci:
        find_called(known, threads)
        p = pooled_frequencies(known, threads)
        is_same_allele = shared.places[1::2] == 1
        check_agreement(shared.g, np.where(is_same_allele, p, 1 - p)[None], threads)


def _sources(known: Genotypes, groups: Groups, assigns_unlabelled: bool, threads: int) -> Groups:
    """The populations that have two or more members with calls."""
    called = find_called(known, threads)
    note_uncalled(known, called)
    groups = replace(groups, labels=np.where(called, groups.labels, NO_GROUP))
    sources, notes = groups.without_singles("Assignment", 1)
    uncalled = set(groups.ids.filter(~called))
    for note in notes:
        if note.code != "without_label":
            warn(note)
        elif ids := [name for name in note.items if name not in uncalled]:
            warn((_assigned_without_label if assigns_unlabelled else note_without_label)(groups.title, ids))
    return sources


def _assigned_without_label(title: str, ids: list[str]) -> Note:
    how_many = counted(len(ids), "individual")
    text = f"Took {how_many} with no {title} as unknown, and not as reference: {listing(ids)}."
    return Note("assigned_without_label", text)


def _table(
    g: Genotypes, groups: Groups, scores: Scores, alpha: float, all_populations: bool, threads: int
) -> pl.DataFrame:
    n_loci = g.calls.individual_totals(threads)[:, 0]
    ranked = np.argsort(-scores.support, axis=1, kind="stable")
    is_shown: NDArray[np.bool_] = np.zeros(ranked.shape, bool)
    is_shown[:, 0] = True
    is_shown[n_loci > 0] |= all_populations
    rows, ranks = np.nonzero(is_shown)
    columns = ranked[rows, ranks]
    names = pl.Series(groups.names)
    fits = np.take_along_axis(scores.p_values, ranked, axis=1) > alpha
    is_excluded = fits.sum(axis=1) == 0
    has_alternative = ~is_excluded & ~fits[:, 0]
    alternatives = ranked[np.arange(len(ranked)), fits.argmax(axis=1)]
    table = pl.DataFrame(
        {
            "individual": g.individuals["individual"].gather(rows),
            "population": names.gather(columns),
            "probability": scores.probabilities[rows, columns],
            "p_value": scores.p_values[rows, columns],
            "excluded": is_excluded[rows],
            "alternative": names.gather(alternatives).set(pl.Series(~has_alternative), None).gather(rows),
            "log_likelihood": scores.log_likelihoods[rows, columns],
            "loci": n_loci[rows],
        }
    )
    return table.with_columns(pl.when(pl.col("loci") > 0).then(pl.exclude("individual", "loci")))


def confusion(assigned: pl.DataFrame) -> pl.DataFrame:
    """How well a reference's members are assigned when each is left out: the accuracy and confusion table.

    Args:
        assigned: What `assign` returned for a reference alone.

    Returns:
        A row for each population: `origin`, its `n` members, how many were `correct`, that share as
        `accuracy`, and how many were `excluded` from all populations. Then `to_A` counts those whose
        likeliest population is A, and so on. The overall accuracy is the sum of `correct` over that of `n`.
    """
    needed = ["individual", "population", "excluded", "origin"]
    if not isinstance(assigned, pl.DataFrame) or not set(needed) <= set(assigned.columns):
        raise AdmixkError(
            f"A table with the columns {listing(needed)} is needed. admixk.assign(reference) returns one."
        )
    members = assigned.unique("individual", keep="first", maintain_order=True).drop_nulls(needed)
    names = pl.concat([members["origin"], members["population"]]).unique(maintain_order=True)
    is_correct = pl.col("population") == pl.col("origin")
    table = members.group_by("origin", maintain_order=True).agg(
        pl.len().alias("n"),
        is_correct.sum().alias("correct"),
        is_correct.mean().alias("accuracy"),
        pl.col("excluded").sum(),
        *((pl.col("population") == name).sum().alias(f"to_{name}") for name in names),
    )
    return table.cast({pl.UInt32: pl.Int64})


def _score(
    reference: _core.Calls, groups: Groups, unknowns: Shared | None, estimator: Estimator, threads: int
) -> Scores:
    """`reference` has the loci of the `unknowns`, in their order. Members are left out of their own group."""
    labels = groups.labels.astype(np.intp)
    new = None if unknowns is None else (unknowns.g.calls, unknowns.places)
    sums = _core.assignment_scores(reference, labels, new, estimator == "paetkau", threads)
    log_likelihoods, residuals, variances, thirds = sums.reshape(-1, len(groups.names), 4).transpose(2, 0, 1)

    # The likeliest genotypes of shallow reads are right on average, but they are worth fewer copies.
    reliabilities = _core.reliabilities(reference, threads)
    totals = reference.individual_totals(threads)
    stated = stated_miscalls(reference, threads)
    ids = groups.ids
    if unknowns is not None:
        reliabilities = np.append(reliabilities, _core.reliabilities(unknowns.g.calls, threads))
        totals = np.vstack([totals, unknowns.g.calls.individual_totals(threads)])
        labels = np.append(labels, np.full(unknowns.g.n_individuals, NO_GROUP))
        stated = np.append(stated, stated_miscalls(unknowns.g.calls, threads))
        ids = pl.concat([ids, unknowns.g.individuals["individual"]])
    genotypes, copies = totals.T
    found = Strays(*_core.strays(reference, labels[: reference.n_individuals], new, threads))
    ploidy = copies / np.maximum(genotypes, 1)
    miscalls, inflations = _call_errors(found, stated, labels, log_likelihoods.argmax(axis=1), ploidy, ids)
    variances = variances * inflations[:, None]
    losses, squared_losses = (np.outer(copies, each) for each in found.populations[:, 3:].T)
    deviates = exclusion_deviates((-residuals, variances, -thirds), miscalls[:, None], losses, squared_losses)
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


def _call_errors(
    found: Strays, stated: Floats, labels: Indices, likeliest: Indices, ploidy: Floats, ids: pl.Series
) -> tuple[Floats, Floats]:
    """Each individual's miscalls beyond its population's, and how much its dropout inflates a variance."""
    is_member = labels != NO_GROUP
    sources = np.where(is_member, labels, likeliest)
    n_calls, heterozygotes, all_stated, sizes = (
        np.bincount(labels[is_member], each[is_member])[sources]
        for each in (*found.individuals[:, 2:].T, stated, np.ones(len(labels)))
    )
    expected = found.populations[sources, 2]
    # Haploid members vary as much as outbred diploids do.
    observed = np.divide(heterozygotes, n_calls, out=expected.copy(), where=n_calls > 0)
    stated = stated - all_stated / sizes
    miscalls, dropout = np.zeros((2, len(labels)))
    for rows in filter(len, [np.flatnonzero(is_member), np.flatnonzero(~is_member)]):
        miscalls[rows] = found.miscalls(rows, np.eye(len(found.populations))[sources[rows]], stated[rows])
        dropout[rows] = found.dropout(rows, observed[rows], expected[rows])
    warn_all(error_notes(ids, miscalls, dropout[~is_member & (ploidy > 1)]))
    inbreeding = (1 - observed / np.maximum(expected, 1e-9)).clip(0, 1)
    partners = np.maximum(ploidy - 1, 0)
    return (miscalls + stated).clip(0), 1 + partners * dropout / (1 + partners * inbreeding)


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
