"""`admixk.hybrids`: chooses the parents' members, estimates, and makes the table and its notes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from admixk.arguments import check_threads
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called
from admixk.data.groups import NO_GROUP, By, Groups
from admixk.errors import AdmixkError, counted, listing
from admixk.judging.screen.relatives import prune_relatives
from admixk.models.hybrids import CLASSES, Estimates, Mask, estimate
from admixk.notes import Note, warn
from admixk.workflows.hybrids.parents import Clusters, find_parents
from admixk.workflows.hybrids.populations import flag_third_sources

# A member is no pure parent if its whole interval is further than this from its own parent. A judgement:
# first backcrosses are at 0.25, and structure within a parent seldom reaches a half of that.
MAX_IMPURITY = 0.15
# Members are checked for that at no more calls than this. A judgement, which keeps the check to a second.
MAX_CHECKED_CALLS = 50_000_000
# Relatives are sought in a parent of at most this many members, at this many loci or more. Judgements: in a
# larger sample a few hardly matter, and with fewer loci they move an index by less than its error.
MAX_SEARCHED = 200
MIN_SEARCHED_LOCI = 1000
# The confused pairs of classes that a note names, of up to 15.
MAX_PAIRS = 4


def hybrids(
    g: Genotypes,
    parents: Sequence[str | int],
    *,
    by: By = "population",
    result: Clusters | None = None,
    k: int | None = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """Each individual's hybrid index, heterozygosity between two parents, and hybrid class.

    A parent's members are scored without their own calls. Any that prove to be duplicates, relatives or
    hybrids are left out of its frequencies. A note says so if the markers cannot tell the classes apart.

    Args:
        parents: Two populations or, with `result`, two clusters' numbers or names.
            An index of 1 is the first.
        by: The column of the sample sheet that names the parents.
            Or a label for each individual.
        result: A result whose clusters are the parents.
            It may be a sweep's result, its folder, or a `Fit` of `g`.
        k: Which of the result's fits. By default the recommended one.

    Returns:
        A row per individual. `hybrid_index` is its share from the first parent, with a 95% interval from
        `lower` to `upper`. `heterozygosity` is the chance that two copies at a locus are from different
        parents. `class` is the likeliest of `parent_1`, `parent_2`, `f1`, `f2`, `backcross_1` (to the
        first parent) and `backcross_2`, and `probability` is its probability. `p_parent_1` and so on are
        those of all six. `fits_class` is false if even the likeliest fits badly, as in a later backcross or
        with a third source. `loci` counts its informative calls, and `reference` names the parent whose
        frequencies it helped to estimate. Only diploids have a class, and haploids have no heterozygosity.
    """
    threads = check_threads(threads)
    g = qc(g, threads=threads)
    groups = find_parents(g, parents, by, result, k)
    groups = _without(groups, ~find_called(g, threads))
    _require_members(groups)
    groups = _without(groups, _related_members(g, groups, threads))
    groups = _without(groups, _impure_members(g, groups, threads))
    found = estimate(g.calls, groups.labels, threads)
    if not found.informative.any():
        first, second = groups.names
        raise AdmixkError(
            f"No locus has calls in both {first} and {second} and varies among them, so nothing shows which"
            " parent an allele came from. Choose other parents, or relax the filters."
        )
    is_foreign = found.has_foreign_alleles(groups.labels)
    table = flag_third_sources(_table(g, groups, found, is_foreign))
    _note_individuals(table, found, is_foreign)
    _note_markers(table, found)
    return table


def _without(groups: Groups, is_left_out: Mask) -> Groups:
    return replace(groups, labels=np.where(is_left_out, NO_GROUP, groups.labels))


def _require_members(groups: Groups) -> None:
    for name, size in zip(groups.names, groups.sizes, strict=True):
        if size < 2:
            raise AdmixkError(
                f"{name} has {counted(int(size), 'individual')} with calls. A parent needs two or more, since"
                " each is scored on the others. Pool it with a related population, or choose another."
            )


def _related_members(g: Genotypes, groups: Groups, threads: int) -> Mask:
    """Those without whom no two members are close. A relative would predict one who was left out too well."""
    is_related = np.zeros(g.n_individuals, bool)
    for parent, size in enumerate(groups.sizes):
        if size > MAX_SEARCHED or g.n_loci < MIN_SEARCHED_LOCI:
            continue
        members = np.flatnonzero(groups.labels == parent)
        kin = prune_relatives(g.calls.select_individuals(members.tolist(), threads), threads)
        # If most look related, that is what the parent is like at these markers, as at fixed differences.
        if 2 * len(kin.rows) <= size and size - len(kin.rows) >= 2:
            is_related[members[kin.rows]] = True
    if is_related.any():
        reason = "being a duplicate or close relative of another"
        _note_left_out("related_members", groups.ids.filter(is_related), reason)
    return is_related


def _impure_members(g: Genotypes, groups: Groups, threads: int) -> Mask:
    """Those far from their own parent. If half of a sample are, it has no pure core, and all are kept."""
    members = np.flatnonzero(groups.labels != NO_GROUP)
    labels = groups.labels[members]
    step = math.ceil(len(members) * g.n_loci / MAX_CHECKED_CALLS)
    calls = g.calls.select_loci(range(0, g.n_loci, step)).select_individuals(members.tolist(), threads)
    is_impure = np.zeros(g.n_individuals, bool)
    if not all(calls.individual_totals(threads)[labels == parent, 0].any() for parent in (0, 1)):
        return is_impure
    _, lower, upper = estimate(calls, labels, threads).index.T
    # Leaving members out by chance would make the parents look further apart, so the interval is doubled.
    margin = np.maximum(MAX_IMPURITY, (upper - lower) / 2)
    for parent, distance in enumerate([1 - upper, lower]):
        far = members[(labels == parent) & (distance > margin)]
        if 2 * len(far) < groups.sizes[parent]:
            is_impure[far] = True
        else:
            text = (
                f"Half or more of {groups.names[parent]} have much ancestry of the other parent, so indices"
                " are measured from a mixture. Choose purer parents, or use fitted clusters."
            )
            warn(Note("mixed_parent", text))
    if is_impure.any():
        reason = "having much ancestry of the other parent"
        _note_left_out("impure_members", groups.ids.filter(is_impure), reason)
    return is_impure


def _note_left_out(code: str, ids: pl.Series, reason: str) -> None:
    text = (
        f"Left {counted(len(ids), 'member')} out of the parents' frequencies, for {reason}: {listing(ids)}."
        " The table still scores them."
    )
    warn(Note(code, text))


def _table(g: Genotypes, groups: Groups, found: Estimates, is_foreign: Mask) -> pl.DataFrame:
    has_index = pl.lit(pl.Series(found.informative > 0))
    ploidy = pl.lit(pl.Series(found.ploidy))
    probabilities = found.probabilities
    of_index = dict(zip(["hybrid_index", "lower", "upper"], found.index.T, strict=True))
    of_class = {
        "class": np.array(list(CLASSES))[probabilities.argmax(axis=1)],
        "probability": probabilities.max(axis=1),
        **{f"p_{name}": column for name, column in zip(CLASSES, probabilities.T, strict=True)},
        "fits_class": found.fits_a_class() & ~is_foreign,
    }
    references = [None if label == NO_GROUP else groups.names[label] for label in groups.labels]
    table = pl.DataFrame(
        {
            "individual": groups.ids,
            **of_index,
            "heterozygosity": found.states[:, 1],
            **of_class,
            "loci": found.informative.astype(np.int64),
            # The type keeps the parents' names and order, for the triangle plot.
            "reference": pl.Series(references, dtype=pl.Enum(groups.names)),
        }
    )
    table = table.with_columns(
        pl.when(has_index).then(pl.col(list(of_index))),
        pl.when(has_index & (ploidy > 1)).then("heterozygosity"),
        pl.when(has_index & (ploidy == 2)).then(pl.col(list(of_class))),
    )
    return table.with_columns(g.individuals["population"]) if "population" in g.individuals else table


def _note_individuals(table: pl.DataFrame, found: Estimates, is_foreign: Mask) -> None:
    """Name those who have no index or no class, or whose own may mean little."""
    individuals = table["individual"]
    has_index = found.informative > 0
    is_misfit = ~table["fits_class"].fill_null(True).to_numpy()
    if ids := individuals.filter(~has_index).to_list():
        text = (
            f"There is no hybrid index for {counted(len(ids), 'individual')} without a call at any locus"
            f" that varies in the parents: {listing(ids)}."
        )
        warn(Note("uninformed", text))
    if ids := individuals.filter(has_index & (found.ploidy != 2)).to_list():
        text = (
            f"Only diploids have a hybrid class, which leaves {counted(len(ids), 'individual')} with an"
            " index but no class. A haploid has no pair of copies, and what a polyploid's gametes hold"
            " depends on how its chromosomes pair."
        )
        warn(Note("not_diploid", text))
    if ids := individuals.filter(is_foreign).to_list():
        text = (
            "Many alleles that neither parent has point to a third source, or to poor calls, in"
            f" {counted(len(ids), 'individual')}: {listing(ids)}. Their indices may mean little."
        )
        warn(Note("foreign_alleles", text))
    if ids := individuals.filter(is_misfit & ~is_foreign).to_list():
        text = (
            f"No class fits {counted(len(ids), 'individual')} (fits_class is false): {listing(ids)}."
            " Later generations, a third source, inbreeding and allelic dropout all have that effect."
        )
        warn(Note("no_class_fits", text))


def _note_markers(table: pl.DataFrame, found: Estimates) -> None:
    """Say how far the loci and the parent samples limit every estimate."""
    if found.inflation > 1:
        text = (
            f"Within the parents, {found.inflation:,.1f} loci vary as one would, because of linkage,"
            " inbreeding, relatives or structure. Intervals and probabilities allow for that."
        )
        warn(Note("dependent_loci", text))
    confusions = found.confusions()
    if confusions and table["class"].count():
        pairs = listing((f"{a} and {b} ({error:.0%})" for a, b, error in confusions), MAX_PAIRS)
        text = (
            "These markers and parent samples cannot tell all hybrid classes apart. Expect confusion between"
            f" {pairs}. Go by the probabilities and intervals, or add loci or parents."
        )
        warn(Note("classes_confused", text))
