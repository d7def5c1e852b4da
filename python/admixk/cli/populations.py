"""The commands on populations: `diversity`, `fst`, `assign` and `hybrids`."""

from pathlib import Path
from typing import Annotated, Any

import polars as pl

import admixk
from admixk.cli import display
from admixk.cli.flags import FILTERS, OUT, READING, THREADS, flags, load, takes
from admixk.cli.terminal import show, wrap
from admixk.errors import counted
from admixk.files import refuse_existing, staged, write_table
from admixk.io.formats import vcf
from admixk.models.hybrids import CLASSES
from admixk.workflows.assigning import assign_all
from admixk.workflows.load import load_sweep

# Each dictionary has the heading and number format of the columns that one table prints.
DIVERSITY_COLUMNS = {
    "population": ("Population", ""),
    "n": ("n", ","),
    "ho": ("Ho", ".3f"),
    "he": ("He", ".3f"),
    "fis": ("Fis", ".3f"),
    "fis_lower": ("95% from", ".3f"),
    "fis_upper": ("to", ".3f"),
    "richness": ("Richness", ".2f"),
    "private_alleles": ("Private alleles", ","),
}
FST_COLUMNS = {
    "population_1": ("Population", ""),
    "population_2": ("Population", ""),
    "fst": ("Fst", ".4f"),
    "lower": ("95% from", ".4f"),
    "upper": ("to", ".4f"),
    "fis": ("Fis", ".4f"),
    "fis_lower": ("95% from", ".4f"),
    "fis_upper": ("to", ".4f"),
    "estimator": ("Estimator", ""),
}
# Where the whole table is saved, only this many rows are printed. A judgement: they fit on a screen.
MAX_ROWS = 30

ASSIGNED_COLUMNS = {
    "individual": ("Individual", ""),
    "origin": ("Origin", ""),
    "population": ("Likeliest", ""),
    "probability": ("Probability", ".3f"),
    "p_value": ("p-value", ".2g"),
    "remark": ("", ""),
}
ACCURACY_COLUMNS = {
    "origin": ASSIGNED_COLUMNS["origin"],
    "n": ("n", "d"),
    "accuracy": ("Accuracy", ".0%"),
    "excluded": ("Excluded", "d"),
}
# The filters that judge each call or individual by itself. The others would choose loci by the unknowns.
FILTERS_OF_UNKNOWNS = (*vcf.FIELDS, "keep_failed", "max_individual_missing")
# With more populations than this, the confusion table is too wide for a terminal.
MAX_COLUMNS = 12
# When the table is saved, only this many rows are printed. A judgement of what fits on a screen.
MAX_ASSIGNED_ROWS = 20

HYBRID_TABLE = "hybrids.tsv"
HYBRID_FIGURES = ("hybrids.triangle.pdf", "hybrids.triangle.png")
# A judgement of what fits on a screen beside the summary.
MAX_HYBRID_ROWS = 15
NO_CLASS = "fits no class"
NOT_DIPLOID = "not diploid"
CLASS_COLUMNS = {
    "class": ("Class", ""),
    "len": ("Individuals", ","),
    "hybrid_index": ("Mean index", ".2f"),
    "heterozygosity": ("Heterozygosity", ".2f"),
    "probability": ("Probability", ".2f"),
}
HYBRID_COLUMNS = {
    "individual": ("Individual", ""),
    "population": ("Population", ""),
    "hybrid_index": ("Index", ".3f"),
    "lower": ("Lower", ".3f"),
    "upper": ("Upper", ".3f"),
    "heterozygosity": ("Heterozygosity", ".2f"),
    "class": ("Class", ""),
    "probability": ("Probability", ".2f"),
}


@takes(flags(admixk.diversity, "k rarefy seed"), THREADS, READING, FILTERS)
def diversity(
    file: Path,
    /,
    *,
    by: str = "population",
    clusters: Path | None = None,
    out: Annotated[Path | None, OUT] = None,
    overwrite: bool = False,
    **options: Any,
) -> None:
    """Show each population's heterozygosity, Fis, allelic richness and private alleles.

    Args:
        file: The genotypes.
        by: The column of the sample sheet that names the populations.
        clusters: A result folder, whose main clusters are used in place of populations.
        out: A folder for the whole table, as diversity.by_population.tsv or diversity.by_cluster.tsv.
        overwrite: Replace an earlier table in that folder.
    """
    path = _target(out, clusters, "diversity", overwrite)
    groups = load_sweep(clusters) if clusters else by
    g = load(file, options)
    table = admixk.diversity(g, groups, **options)
    display.show_table(table, DIVERSITY_COLUMNS, MAX_ROWS if path else None)
    copies = table["rarefied_to"][0]
    richness = f" Richness is the alleles at a locus among {copies:,} copies." if copies else ""
    show(f"He is Nei & Chesser's Hs.{richness}")
    _save(table, path)


@takes(flags(admixk.fst, "k pairwise estimator inbreeding seed"), THREADS, READING, FILTERS)
def fst(
    file: Path,
    /,
    *,
    by: str = "population",
    clusters: Path | None = None,
    out: Annotated[Path | None, OUT] = None,
    overwrite: bool = False,
    **options: Any,
) -> None:
    """Show Fst between each pair of populations, with its interval.

    Args:
        file: The genotypes.
        by: The column of the sample sheet that names the populations.
        clusters: A result folder, whose main clusters are used in place of populations.
        out: A folder for the whole table, as fst.by_population.tsv or fst.by_cluster.tsv.
        overwrite: Replace an earlier table in that folder.
    """
    path = _target(out, clusters, "fst" if options["pairwise"] else "overall_fst", overwrite)
    groups = load_sweep(clusters) if clusters else by
    g = load(file, options)
    table = admixk.fst(g, groups, **options)
    display.show_table(table, FST_COLUMNS, MAX_ROWS if path else None)
    _save(table, path)


def _target(out: Path | None, clusters: Path | None, statistic: str, overwrite: bool) -> Path | None:
    """No file of a sweep has such a name, so `out` may be a result folder. It is checked before any work."""
    if out is None:
        return None
    path = out / f"{statistic}.by_{'cluster' if clusters else 'population'}.tsv"
    refuse_existing([path], overwrite)
    return path


def _save(table: pl.DataFrame, path: Path | None) -> None:
    if path:
        with staged(path.parent) as stage:
            write_table(table, stage / path.name)
    display.show_saved_file(path)


@takes(flags(admixk.assign, "method alpha all_populations"), THREADS, READING, FILTERS)
def assign(
    file: Path,
    reference: Path | None = None,
    /,
    *,
    by: str = "population",
    out: Annotated[Path | None, OUT] = None,
    overwrite: bool = False,
    **options: Any,
) -> None:
    """Find each individual's likeliest population, or that it comes from none of them.

    Args:
        file: The unknowns. Given alone it is the reference, and each member is left out in turn.
        reference: Genotypes of known populations. --samples, --keep, --remove and the filters on loci
            apply to these.
        by: The column of the reference's sample sheet that has the populations.
        out: A folder for the tables.
        overwrite: Replace earlier tables in that folder.
    """
    names = ["assignment.tsv", "assignment.confusion.tsv"]
    if reference is not None:
        names += ["assignment.reference.tsv", "assignment.loci.tsv"]
    if out is not None:
        refuse_existing([out / name for name in names], overwrite)
    keep_failed = options["keep_failed"]
    if reference is None:
        g, known = load(file, options), None
    else:
        unset = {flag.name: flag.default for flag in FILTERS if flag.name not in FILTERS_OF_UNKNOWNS}
        g = load(file, options | unset | {"samples": None})
        known = load(reference, options)
    found = assign_all(g, known, by, keep_failed=keep_failed, **options)
    confusion = admixk.confusion(found.reference)

    assigned = found.reference if found.unknowns is None else found.unknowns
    if out is not None:
        with staged(out) as stage:
            for name, table in zip(names, (assigned, confusion, found.reference, found.loci), strict=False):
                assert table is not None
                write_table(table, stage / name)
    _show_reference(confusion)
    max_rows = None if out is None else MAX_ASSIGNED_ROWS
    # Of a reference, only those whose origin is unknown or in doubt are worth a line.
    if found.unknowns is None:
        likeliest = assigned.unique("individual", keep="first", maintain_order=True)
        assigned = _in_doubt(likeliest)
        # Weak markers misplace many members, so only the surest of those are printed.
        max_rows = max_rows or MAX_ASSIGNED_ROWS + assigned["origin"].null_count()
    if len(assigned):
        _show_individuals(assigned, options["alpha"], max_rows)
    display.show_saved(out, report=None)


def _in_doubt(members: pl.DataFrame) -> pl.DataFrame:
    """Those of unknown origin, then the excluded, then those likelier elsewhere, who may be migrants."""
    origin = pl.col("origin")
    is_unknown = origin.is_null()
    found = members.filter(is_unknown | pl.col("excluded") | (origin != pl.col("population")))
    keys = pl.when(~is_unknown).then("excluded"), pl.when(~is_unknown).then("probability")
    return found.sort(keys, descending=True, maintain_order=True)


def _show_reference(confusion: pl.DataFrame) -> None:
    n_correct, n_members = confusion.select("correct", "n").sum().row(0)
    show(
        f"Leaving each one out, {n_correct:,} of the reference's {counted(n_members, 'individual')} return to"
        f" their own population ({n_correct / n_members:.1%})."
    )
    names = confusion["origin"].to_list()
    if len(names) <= MAX_COLUMNS:
        counts = {f"to_{name}": (name, "d") for name in names}
        display.show_table(confusion, ACCURACY_COLUMNS | counts, None)
        return
    rivals = pl.Series([_main_rival(row, names) for row in confusion.iter_rows(named=True)], dtype=pl.String)
    columns = ACCURACY_COLUMNS | {"rival": ("Most often taken for", "")}
    display.show_table(confusion.with_columns(rival=rivals), columns, None)


def _main_rival(row: dict[str, Any], names: list[str]) -> str | None:
    counts = {name: row[f"to_{name}"] for name in names if name != row["origin"]}
    rival = max(counts, key=counts.__getitem__)
    return f"{rival} ({counts[rival]})" if counts[rival] else None


def _show_individuals(assigned: pl.DataFrame, alpha: float, max_rows: int | None) -> None:
    remark = pl.coalesce(
        pl.when(pl.col("loci") == 0).then(pl.lit("no calls")),
        pl.when(pl.col("excluded")).then(pl.lit("none of these")),
        pl.format("rejected, but fits {}", "alternative"),
        pl.lit(""),
    )
    show()
    display.show_table(assigned.with_columns(remark=remark), ASSIGNED_COLUMNS, max_rows)
    n_excluded = assigned.filter("excluded")["individual"].n_unique()
    show(f"Excluded from every population at p <= {alpha:g}: {counted(n_excluded, 'individual')}.")


@takes(flags(admixk.hybrids, "k"), THREADS, READING, FILTERS)
def hybrids(
    file: Path,
    /,
    *,
    parents: tuple[str, str],
    by: str = "population",
    result: Path | None = None,
    out: Annotated[Path | None, OUT] = None,
    overwrite: bool = False,
    **options: Any,
) -> None:
    """Estimate each individual's hybrid index and class between two parents, and draw the triangle plot.

    Args:
        file: The genotypes, of the parents' samples and of those to be scored.
        parents: Two populations, as --parents A B, or two clusters of --result. An index of 1 is the first.
        by: The column of the sample sheet that names the parents.
        result: A result folder whose clusters are the parents.
        out: A folder for the table and the figure.
        overwrite: Replace those that are in that folder.
    """
    if out is not None:
        refuse_existing([out / name for name in (HYBRID_TABLE, *HYBRID_FIGURES)], overwrite)
    g = load(file, options)
    table = admixk.hybrids(g, parents, by=by, result=result, **options)
    if out is not None:
        _save_hybrids(table, out)
    _show_hybrids(table)
    display.show_saved_file(out and out / HYBRID_TABLE)
    if out is not None and (out / HYBRID_FIGURES[0]).exists():
        display.show_saved_file(out / HYBRID_FIGURES[0])


def _save_hybrids(table: pl.DataFrame, folder: Path) -> None:
    with staged(folder) as stage:
        write_table(table, stage / HYBRID_TABLE)
        # Haploids have no place in the triangle, so an earlier one must not stay beside their table.
        figure = admixk.plot.triangle(table) if table["heterozygosity"].count() else None
        for name in HYBRID_FIGURES:
            if figure:
                figure.savefig(stage / name)
            else:
                (folder / name).unlink(missing_ok=True)


def _show_hybrids(table: pl.DataFrame) -> None:
    first, second = table["reference"].dtype.categories  # type: ignore[attr-defined]
    sizes = [(table["reference"] == name).sum() for name in (first, second)]
    first, second = (f"population {name}" if name.isdigit() else name for name in (first, second))
    heading = (
        f"An index of 1 is {first} (parent_1, from {sizes[0]:,} individuals), and 0 is {second} (parent_2,"
        f" from {sizes[1]:,})."
    )
    show(*wrap(heading), "")
    is_misfit = pl.col("fits_class").eq_missing(False)
    shown_class = pl.when(is_misfit).then(pl.lit(NO_CLASS)).otherwise(pl.col("class").fill_null(NOT_DIPLOID))
    table = table.drop_nulls("hybrid_index").with_columns(
        shown_class.cast(pl.Enum([*CLASSES, NO_CLASS, NOT_DIPLOID])).alias("class"),
        pl.when(~is_misfit).then("probability"),
    )
    means = pl.col("hybrid_index", "heterozygosity", "probability").mean()
    display.show_table(table.group_by("class").agg(pl.len(), means).sort("class"), CLASS_COLUMNS, None)
    mixed = table.filter(
        ~pl.col("class").is_in(["parent_1", "parent_2"]), pl.col("lower") > 0, pl.col("upper") < 1
    )
    if len(mixed):
        show("", "Of neither parent alone:")
        display.show_table(mixed.sort("class", maintain_order=True), HYBRID_COLUMNS, MAX_HYBRID_ROWS)
