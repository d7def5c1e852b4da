"""The commands that start from earlier runs or results: `import`, `report`, `project` and `plot`.

Their options are made from the importers and the figures, which a plain fit must not wait for.
"""

import csv
import os
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import admixk
from admixk.cli import display
from admixk.cli.flags import FILTERS, OUT, READING, THREADS, K, flags, load, parse_list, takes
from admixk.cli.terminal import show
from admixk.files import unescaped
from admixk.io.text.rows import read_text
from admixk.plot.results import k_values
from admixk.workflows.figures import figure_names

Several = Annotated[list[str] | None, Parameter(consume_multiple=True)]


@takes(flags(admixk.import_runs, "samples program"), flags(admixk.sweep, "overwrite report"))
def import_runs(
    paths: list[Path], /, *, out: Annotated[Path | None, OUT] = None, **options: Any
) -> dict[str, Any]:
    """Read runs of STRUCTURE, ADMIXTURE and others, for their criteria, modes and report.

    Args:
        paths: Folders, zip files or files of their output.
        out: The result folder.
    """
    result = admixk.import_runs(paths, samples=options["samples"], program=options["program"])
    display.show_sweep(result)
    if out is not None:
        result.save(out, overwrite=options["overwrite"], report=options["report"])
    display.show_saved(out)
    return display.sweep_facts(result)


@takes()
def report(folder: Path, /, *, k: Annotated[int | None, K] = None) -> dict[str, Any]:
    """Write a result folder's report.html again.

    Args:
        folder: The result folder.
        k: The K to lead with. By default, the recommended one.
    """
    show(admixk.write_report(folder, k))
    return {}


@takes(flags(admixk.project, "k loci counted_allele ambiguous alpha"), THREADS, READING, FILTERS)
def project(
    file: Path,
    reference: Path,
    /,
    *,
    out: Annotated[Path | None, OUT] = None,
    overwrite: bool = False,
    report: Annotated[bool, Parameter(negative="--no-report")] = True,
    **options: Any,
) -> dict[str, Any]:
    """Estimate new individuals' ancestry on frequencies that were fitted before.

    Args:
        file: The new genotypes.
        reference: A result folder, a .P file of ADMIXTURE's or fastmixture's, or NGSadmix's .fopt.gz.
        out: A folder for the ancestry and the report. Without it, the table is printed.
        overwrite: Replace earlier files in that folder.
        report: Whether to write the report there.
    """
    g = load(file, options)
    found = admixk.project(g, reference, **options)
    if out is None:
        display.show_projection(found)
    else:
        found.save(out, overwrite=overwrite, report=report)
    display.show_saved(out, f"projected.{found.k}.html")
    return {"k": found.k, "ancestry": found.table(), "notes": found.notes}


@takes(flags(admixk.write_figure, "by intervals axes borders extent labels out format size dpi overwrite"))
def plot(
    folder: Path,
    figure: str | None = None,
    /,
    *,
    k: Annotated[str | None, K] = None,
    names: Several = None,
    colours: Annotated[Several, Parameter(name=["--colours", "--colors"])] = None,
    order: Several = None,
    sort: str | None = None,
    cluster_order: Several = None,
    show_list: Annotated[bool, Parameter(name="--list")] = False,
    clear: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Draw a figure from a result folder. Lists are parted by commas or by spaces.

    Args:
        folder: The result folder.
        figure: The bar plot, ancestry, by default. Or any figure of the report, tess or migration.
        k: By default the recommended K. The bar plot also takes several, such as 2-6, or all.
        names: A name for each cluster. The folder keeps them for that K.
        colours: A colour for each cluster, such as teal or 0072B2. The folder keeps them for that K.
        order: The groups that come first, or a file with one on each line.
        sort: The individuals' order: ancestry, input, a cluster, a column of the sheet, or a file of ids.
        cluster_order: The clusters' names or numbers, from the foot of a bar up.
        show_list: List the folder's figures, and draw none.
        clear: Drop the names and colours that the folder keeps: for -k, or else for every K.
    """
    if show_list:
        figures = figure_names(folder)
        show(*figures)
        return {"figures": figures}
    ks = k if k in (None, "all") else k_values(parse_list(k or ""))
    if clear:
        admixk.style_clusters(folder, ks, clear=True)
        if not (figure or names or colours or options["out"]):
            show(f"Cleared the names and colours in {folder}.")
            return {}
    written = admixk.write_figure(
        folder,
        figure,
        k=ks,
        names=_split(names),
        colours=_split(colours),
        order=(order and _listed_in(order[0])) or _split(order),
        sort=(sort not in (None, "ancestry", "input") and _listed_in(sort or "")) or sort,
        cluster_order=_split(cluster_order),
        **options,
    )
    show(written)
    return {}


def _split(values: list[str] | None) -> list[str] | None:
    """One value is a list with commas. Of several, each may have commas of its own."""
    if values is None or len(values) != 1:
        return values
    (cells,) = csv.reader([" ".join(values[0].splitlines())], skipinitialspace=True)
    return [cell.strip() for cell in cells]


def _listed_in(name: str) -> list[str] | None:
    """The start of each line, up to any tab, if a file has this name."""
    # Unlike Path's, this takes a long list for no file, rather than for too long a name.
    if not os.path.isfile(name):  # noqa: PTH113
        return None
    entries = (line.partition("\t")[0].strip() for line in read_text(Path(name)).splitlines())
    return [unescaped(entry) for entry in entries if entry]
