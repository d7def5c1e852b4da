"""The commands on populations: `diversity`, `fst`, `assign` and `hybrids`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import polars as pl

import admixk
from admixk.analyses import assign as assignment
from admixk.analyses import hybrids as crosses
from admixk.cli import display
from admixk.cli.flags import FILTERS, OUT, READING, THREADS, flags, load, takes
from admixk.cli.terminal import show, wrap
from admixk.errors import counted
from admixk.io.formats import vcf
from admixk.output.analysis import refuse_earlier, save_files
from admixk.workflows.load import load_sweep

# The filters that judge each call or individual by itself. The others would choose loci by the unknowns.
FILTERS_OF_UNKNOWNS = (*vcf.FIELDS, "keep_failed", "max_individual_missing")
# The rows of a long table that are printed, if the rest are saved or of less interest.
MAX_ROWS = 20
# With more populations than this, the confusion table is too wide for a terminal.
MAX_COLUMNS = 12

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
    table, path = _by_group(admixk.diversity, "diversity", file, by, clusters, out, overwrite, options)
    display.show_table(table, DIVERSITY_COLUMNS, MAX_ROWS if path else None)
    copies = table["rarefied_to"][0]
    richness = f" Richness is the alleles at a locus among {copies:,} copies." if copies else ""
    show(f"He is Nei & Chesser's Hs.{richness}")
    display.show_saved_file(path)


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
    statistic = "fst" if options["pairwise"] else "overall_fst"
    table, path = _by_group(admixk.fst, statistic, file, by, clusters, out, overwrite, options)
    display.show_table(table, FST_COLUMNS, MAX_ROWS if path else None)
    display.show_saved_file(path)


def _by_group(
    compute: Callable[..., pl.DataFrame],
    statistic: str,
    file: Path,
    by: str,
    clusters: Path | None,
    out: Path | None,
    overwrite: bool,
    options: dict[str, Any],
) -> tuple[pl.DataFrame, Path | None]:
    """The table, and where it was saved. No file of a sweep has such a name, so `out` may be its folder."""
    name = f"{statistic}.by_{'cluster' if clusters else 'population'}.tsv"
    refuse_earlier([name], out, overwrite)
    groups = load_sweep(clusters) if clusters else by
    g = load(file, options)
    table = compute(g, groups, **options)
    if out is not None:
        save_files({name: table}, out, overwrite)
    return table, out and out / name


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
    refuse_earlier(assignment.FILES, out, overwrite)
    keep_failed = options["keep_failed"]
    if reference is None:
        g, known = load(file, options), None
    else:
        unset = {flag.name: flag.default for flag in FILTERS if flag.name not in FILTERS_OF_UNKNOWNS}
        g = load(file, options | unset | {"samples": None})
        known = load(reference, options)
    found = assignment.assign_all(g, known, by, keep_failed=keep_failed, **options)
    if out is not None:
        save_files(found.files(), out, overwrite)
    _show_reference(admixk.confusion(found.reference))
    assigned, max_rows = found.table, None if out is None else MAX_ROWS
    if reference is None:
        # Only members in doubt are worth a line. Weak markers misplace many, so the surest are printed.
        assigned = found.in_doubt()
        max_rows = max_rows or MAX_ROWS + assigned["origin"].null_count()
    if len(assigned):
        _show_individuals(assigned, options["alpha"], max_rows)
    display.show_saved(out, report=None)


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
    refuse_earlier(crosses.FILES, out, overwrite)
    g = load(file, options)
    table = admixk.hybrids(g, parents, by=by, result=result, **options)
    if out is not None:
        save_files(crosses.files(table), out, overwrite)
    _show_hybrids(table)
    table_name, figure_name, _ = crosses.FILES
    display.show_saved_file(out and out / table_name)
    if out is not None and (out / figure_name).exists():
        display.show_saved_file(out / figure_name)


def _show_hybrids(table: pl.DataFrame) -> None:
    first, second = table["reference"].dtype.categories  # type: ignore[attr-defined]
    sizes = [(table["reference"] == name).sum() for name in (first, second)]
    first, second = (f"population {name}" if name.isdigit() else name for name in (first, second))
    heading = (
        f"An index of 1 is {first} (parent_1, from {sizes[0]:,} individuals), and 0 is {second} (parent_2,"
        f" from {sizes[1]:,})."
    )
    show(*wrap(heading), "")
    by_class, mixed = crosses.summarise(table)
    display.show_table(by_class, CLASS_COLUMNS, None)
    if len(mixed):
        show("", "Of neither parent alone:")
        display.show_table(mixed, HYBRID_COLUMNS, MAX_ROWS)
