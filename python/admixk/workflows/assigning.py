"""The population that each individual most likely comes from, and whether it comes from any."""

from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arguments import check_threads, number, one_of
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called, note_uncalled, require_genotypes
from admixk.data.groups import NO_GROUP, By, Groups, note_without_label
from admixk.data.matching import Shared, check_names, share_loci
from admixk.errors import AdmixkError, counted, listing
from admixk.models.assignment import Estimator, Scores, score
from admixk.notes import Note, warn, warn_all
from admixk.results.alignment import check_agreement, pooled_frequencies

# The level at which an individual is flagged, as Paetkau et al. (2004) recommend.
ALPHA = 0.01


class Assignment(NamedTuple):
    """`assign`'s table for the reference and for any unknowns, and how the loci of those matched."""

    reference: pl.DataFrame
    unknowns: pl.DataFrame | None = None
    loci: pl.DataFrame | None = None


def assign(
    g: Genotypes,
    reference: Genotypes | None = None,
    *,
    by: By = "population",
    method: Estimator = "rannala_mountain",
    alpha: float = ALPHA,
    all_populations: bool = False,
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
        keep_failed: Whether to use VCF records that failed FILTER.

    Returns:
        `individual`; `population`; its `probability` among those of the reference, with equal priors;
        the `p_value` of the test that the individual comes from it; `excluded`, if it comes from none of
        them; where only the likeliest is rejected, the likeliest `alternative` that is not; the
        `log_likelihood` in the population; and the number of called `loci`. Without a reference,
        `origin` is the individual's own population, and `confusion` sums the table up.
    """
    found = assign_all(g, reference, by, method, alpha, all_populations, keep_failed, threads)
    return found.reference if found.unknowns is None else found.unknowns


def assign_all(
    g: Genotypes,
    reference: Genotypes | None,
    by: By,
    method: Estimator,
    alpha: float,
    all_populations: bool,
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
    shared = None
    if reference is not None:
        shared = _share(qc(require_genotypes(g), keep_failed=keep_failed), known)
        known = replace(
            known, calls=known.calls.select_loci(shared.rows.tolist()), loci=known.loci[shared.rows]
        )
        _check_alleles(shared, known, threads)
    groups = _sources(known, groups, shared is None, threads)

    scores = score(known.calls, groups, shared, method, threads)
    n_known = known.n_individuals
    origins = pl.Series([*groups.names, None], dtype=pl.String).gather(groups.labels)
    own_scores = Scores(*(each[:n_known] for each in scores))
    own = _table(known, groups, own_scores, alpha, all_populations, threads)
    own = own.join(
        known.individuals.select("individual", origin=origins), "individual", maintain_order="left"
    )
    if shared is None:
        return Assignment(own)
    note_uncalled(shared.g, find_called(shared.g, threads))
    new_scores = Scores(*(each[n_known:] for each in scores))
    return Assignment(
        own, _table(shared.g, groups, new_scores, alpha, all_populations, threads), shared.matched
    )


def _share(g: Genotypes, known: Genotypes) -> Shared:
    notes = check_names(g, known.loci, known.filters)
    shared = share_loci(g, known.loci)
    ids = g.individuals["individual"]
    namesakes = ids.filter(ids.is_in(known.individuals["individual"].implode())).to_list()
    if namesakes and g.has_ids and known.has_ids:
        text = (
            f"The reference has the ids of {counted(len(namesakes), 'unknown')} too: {listing(namesakes)}. If"
            " they are the same individuals, they are assigned too surely. To leave each out in turn, give"
            " the reference alone."
        )
        notes.append(Note("also_in_reference", text))
    warn_all(notes + shared.notes)
    return shared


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
