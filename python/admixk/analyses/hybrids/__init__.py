"""Each individual's place between two parents: the table, its notes and its files."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from admixk import plot
from admixk.analyses.hybrids.model import CLASSES, Estimates, Mask, estimate, find_miscalls
from admixk.analyses.hybrids.parents import Clusters, find_parents, usable_members
from admixk.arguments import check_threads
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes
from admixk.data.groups import NO_GROUP, By, Groups
from admixk.errors import AdmixkError, counted, listing
from admixk.io.formats.vcf import own_likelihoods
from admixk.models.call_errors import error_notes
from admixk.notes import Note, warn, warn_all
from admixk.output.analysis import Files

# The confused pairs of classes that a note names, of up to 15.
MAX_PAIRS = 4

# A population is tested for being a third source from this size, as fewer give no usable standard error.
MIN_MEMBERS = 5
# A third source falls short by up to 0.5, and noise in a mix of pure individuals by under 0.1.
MIN_SHORTFALL = 0.2
# The shortfall must also be this many standard errors.
MIN_Z = 4.0

FILES = ("hybrids.tsv", "hybrids.triangle.pdf", "hybrids.triangle.png")
PURE = ["parent_1", "parent_2"]
NOTES = {
    "uninformed": "There is no hybrid index for {who} without a call at any locus that varies in the parents:"
    " {ids}.",
    "not_diploid": "Only diploids have a hybrid class, which leaves {who} with an index but no class. A"
    " haploid has no pair of copies, and what a polyploid's gametes hold depends on how its chromosomes"
    " pair.",
    "foreign_alleles": "Many alleles that neither parent has point to a third source, or to poor calls, in"
    " {who}: {ids}. Their indices may mean little.",
    "no_class_fits": "No class fits {who} (fits_class is false): {ids}. Later generations, a third source,"
    " inbreeding, and dropout that no pure individual or F1 shares all have that effect.",
}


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
        with a third source. `dropout` is the share of that class's heterozygotes that it lacks, by dropout or
        inbreeding. `loci` counts its informative calls, and `reference` names the parent whose frequencies it
        helped to estimate. Only diploids have a class, and haploids have no heterozygosity.
    """
    threads = check_threads(threads)
    g = qc(g, threads=threads)
    groups = find_parents(g, parents, by, result, k, threads)
    calls, notes = own_likelihoods(g, "hybrid classes", threads)
    warn_all(notes)
    g = replace(g, calls=calls)
    groups = usable_members(g, groups, threads)
    miscalls = find_miscalls(g.calls, groups.labels, threads)
    found = estimate(g.calls, groups.labels, miscalls, threads)
    if not found.informative.any():
        first, second = groups.names
        raise AdmixkError(
            f"No locus has calls in both {first} and {second} and varies among them, so nothing shows which"
            " parent an allele came from. Choose other parents, or relax the filters."
        )
    is_foreign = found.has_foreign_alleles(groups.labels, miscalls)
    table = _flag_third_sources(_table(g, groups, found, is_foreign))
    _note_individuals(table, found, is_foreign)
    _note_markers(table, found)
    of_hybrids = table.filter("fits_class", ~pl.col("class").is_in(PURE))["dropout"].to_numpy()
    warn_all(error_notes(groups.ids, miscalls, of_hybrids))
    return table


def files(table: pl.DataFrame) -> Files:
    # Haploids have no place in the triangle.
    triangle = plot.triangle(table).savefig if table["heterozygosity"].count() else None
    return dict(zip(FILES, (table, triangle, triangle), strict=True))


def summarise(table: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The means of each class, and the individuals that are of neither parent alone."""
    is_misfit = pl.col("fits_class").eq_missing(False)
    misfit, classless = "fits no class", "not diploid"
    shown_class = pl.when(is_misfit).then(pl.lit(misfit)).otherwise(pl.col("class").fill_null(classless))
    table = table.drop_nulls("hybrid_index").with_columns(
        shown_class.cast(pl.Enum([*CLASSES, misfit, classless])).alias("class"),
        pl.when(~is_misfit).then("probability"),
    )
    means = table.group_by("class").agg(pl.len(), pl.mean("hybrid_index", "heterozygosity", "probability"))
    mixed = table.filter(~pl.col("class").is_in(PURE), pl.col("lower") > 0, pl.col("upper") < 1)
    return means.sort("class"), mixed.sort("class", maintain_order=True)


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
        "dropout": found.dropout,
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
    has_index = found.informative > 0
    is_misfit = ~table["fits_class"].fill_null(True).to_numpy()
    meant = {
        "uninformed": ~has_index,
        "not_diploid": has_index & (found.ploidy != 2),
        "foreign_alleles": is_foreign,
        "no_class_fits": is_misfit & ~is_foreign,
    }
    for code, is_meant in meant.items():
        if ids := table["individual"].filter(is_meant).to_list():
            warn(Note(code, NOTES[code].format(who=counted(len(ids), "individual"), ids=listing(ids))))


def _note_markers(table: pl.DataFrame, found: Estimates) -> None:
    """Say how far the loci and the parent samples limit every estimate."""
    if found.inflation > 1:
        text = (
            f"Within the parents, {found.inflation:,.1f} loci vary as one would, because of linkage,"
            " relatives or structure. Intervals and probabilities allow for that."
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


def _flag_third_sources(table: pl.DataFrame) -> pl.DataFrame:
    """Clear `fits_class` for those who share their population's lack of heterozygosity, with a note.

    A third source has a middling index and next to no heterozygosity between the parents. One individual is
    often too noisy to show that, and passes for an F2. Its population is not.
    """
    if "population" not in table:
        return table
    index = pl.col("hybrid_index")
    # Random mating gives this much. Every class has as much or more.
    expected = 2 * index * (1 - index)
    shortfall = expected - pl.col("heterozygosity")
    others = table.filter(pl.col("reference").is_null()).drop_nulls(["population", "heterozygosity"])
    found = others.group_by("population", maintain_order=True).agg(
        pl.col("heterozygosity").mean(),
        expected=expected.mean(),
        shortfall=shortfall.mean(),
        error=shortfall.std() / pl.len().sqrt(),
        n=pl.len(),
    )
    found = found.filter(
        pl.col("n") >= MIN_MEMBERS,
        pl.col("shortfall") > MIN_SHORTFALL,
        pl.col("shortfall") > MIN_Z * pl.col("error"),
    )
    for name, heterozygosity, implied in found.select("population", "heterozygosity", "expected").rows():
        text = (
            f"Population {name} looks like a third source, or an inbred or long isolated mixture, and not"
            f" like recent hybrids. Its heterozygosity between the parents is {heterozygosity:.2f}, where its"
            f" indices imply {implied:.2f} or more."
        )
        warn(Note("too_homozygous", text))
    is_flagged = (
        pl.col("population").is_in(found["population"].implode())
        & ~pl.col("class").is_in(PURE)
        # Among them, an F1 that needs dropout is likelier to be one more of the same.
        & ((shortfall > 0) | (pl.col("dropout") > 0))
    )
    return table.with_columns(pl.col("fits_class") & ~is_flagged.fill_null(False))
