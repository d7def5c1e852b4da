"""The commands on populations: `diversity`, `fst`, `assign` and `hybrids`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import polars as pl

import admixk
from admixk.analyses import assign as assignment
from admixk.analyses import hybrids as crosses
from admixk.cli import display
from admixk.cli.display import MAX_ROWS
from admixk.cli.flags import FILTERS, OUT, READING, THREADS, flags, load, load_unknowns, takes
from admixk.cli.terminal import show, wrap
from admixk.errors import counted
from admixk.files import refuse_earlier
from admixk.output.analysis import save_files
from admixk.workflows.load import load_sweep

# With more populations than this, the confusion table is too wide for a terminal.
MAX_COLUMNS = 12


def _by_group(
    compute: Callable[..., pl.DataFrame],
    statistic: str,
    file: Path,
    by: str = "population",
    clusters: Path | None = None,
    out: Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> tuple[pl.DataFrame, Path | None]:
    """The table, and where it was saved. No file of a sweep has such a name, so `out` may be its folder.

    Args:
        by: The column of the sample sheet that names the populations.
        clusters: A result folder, whose main clusters are used in place of populations.
        out: A folder for the whole table, as COMMAND.by_population.tsv or COMMAND.by_cluster.tsv.
        overwrite: Replace an earlier table in that folder.
    """
    name = f"{statistic}.by_{'cluster' if clusters else 'population'}.tsv"
    refuse_earlier([name], out, overwrite)
    groups = load_sweep(clusters) if clusters else by
    g = load(file, options)
    table = compute(g, groups, **options)
    if out is not None:
        save_files({name: table}, out, overwrite)
    return table, out and out / name


BY_GROUP = flags(_by_group, "by clusters out overwrite")


@takes(BY_GROUP, flags(admixk.diversity, "k rarefy screen seed"), THREADS, READING, FILTERS)
def diversity(file: Path, /, **options: Any) -> dict[str, Any]:
    """Show each population's heterozygosity, Fis, allelic richness and private alleles.

    Args:
        file: The genotypes.
    """
    table, path = _by_group(admixk.diversity, "diversity", file, **options)
    columns = "population n ho he fis fis_lower fis_upper richness private_alleles"
    display.show_table(table, columns, MAX_ROWS if path else None)
    copies = table["rarefied_to"][0]
    richness = f" Richness is the alleles at a locus among {copies:,} copies." if copies else ""
    show(f"He is Nei & Chesser's Hs.{richness}")
    display.show_saved_file(path)
    return {"diversity": table}


@takes(BY_GROUP, flags(admixk.fst, "k pairwise estimator inbreeding screen seed"), THREADS, READING, FILTERS)
def fst(file: Path, /, **options: Any) -> dict[str, Any]:
    """Show Fst between each pair of populations, with its interval.

    Args:
        file: The genotypes.
    """
    table, path = _by_group(admixk.fst, "fst" if options["pairwise"] else "overall_fst", file, **options)
    columns = "population_1 population_2 fst lower upper fis fis_lower fis_upper estimator"
    display.show_table(table, columns, MAX_ROWS if path else None, decimals=4)
    display.show_saved_file(path)
    return {"fst": table}


@takes(flags(admixk.assign, "method alpha all_populations ambiguous screen"), THREADS, READING, FILTERS)
def assign(
    file: Path,
    reference: Path | None = None,
    /,
    *,
    by: str = "population",
    out: Annotated[Path | None, OUT] = None,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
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
        g = load_unknowns(file, options)
        known = load(reference, options)
    found = assignment.assign_all(g, known, by, keep_failed=keep_failed, **options)
    if out is not None:
        save_files(found.files(), out, overwrite)
    confusion = admixk.confusion(found.reference)
    _show_reference(confusion)
    assigned, max_rows = found.table, None if out is None else MAX_ROWS
    if reference is None:
        # Only members in doubt are worth a line. Weak markers misplace many, so the surest are printed.
        assigned = found.in_doubt()
        max_rows = max_rows or MAX_ROWS + assigned["origin"].null_count()
    if len(assigned):
        _show_individuals(assigned, options["alpha"], max_rows)
    display.show_saved(out, report=None)
    return {"assignments": found.table, "confusion": confusion}


def _show_reference(confusion: pl.DataFrame) -> None:
    n_correct, n_members = confusion.select("correct", "n").sum().row(0)
    show(
        f"Leaving each one out, {n_correct:,} of the reference's {counted(n_members, 'individual')} return to"
        f" their own population ({n_correct / n_members:.1%})."
    )
    names = confusion["origin"].to_list()
    if len(names) <= MAX_COLUMNS:
        headings = {f"to_{name}": name for name in names}
    else:
        rivals = [_main_rival(row, names) for row in confusion.iter_rows(named=True)]
        confusion = confusion.with_columns(rival=pl.Series(rivals, dtype=pl.String))
        headings = {"rival": "Most often taken for"}
    display.show_table(confusion, ["origin", "n", "accuracy", "excluded", *headings], **headings)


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
    columns = "individual origin population probability p_value remark"
    display.show_table(assigned.with_columns(remark=remark), columns, max_rows, population="Likeliest")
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
) -> dict[str, Any]:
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
    return {"hybrids": table}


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
    columns = "class len hybrid_index heterozygosity probability"
    display.show_table(by_class, columns, decimals=2, len="Individuals", hybrid_index="Mean index")
    if len(mixed):
        show("", "Of neither parent alone:")
        columns = "individual population hybrid_index lower upper heterozygosity class probability"
        formats = display.FORMATS | {"probability": ".2f"}
        headings = {"hybrid_index": "Index", "lower": "Lower", "upper": "Upper"}
        display.show_table(mixed, columns, MAX_ROWS, 3, formats, **headings)
