"""The commands that start from earlier runs or results: `import`, `report` and `project`.

Their options are made from the importers and the report, which a plain fit must not wait for.
"""

from pathlib import Path
from typing import Annotated, Any

import admixk
from admixk.cli import display
from admixk.cli.flags import FILTERS, OUT, READING, THREADS, K, flags, load, takes
from admixk.cli.terminal import show


@takes(flags(admixk.import_runs, "samples program"), flags(admixk.sweep, "overwrite"))
def import_runs(paths: list[Path], /, *, out: Annotated[Path | None, OUT] = None, **options: Any) -> None:
    """Read runs of STRUCTURE, ADMIXTURE and others, for their criteria, modes and report.

    Args:
        paths: Folders, zip files or files of their output.
        out: The result folder.
    """
    result = admixk.import_runs(paths, samples=options["samples"], program=options["program"])
    display.show_sweep(result)
    if out is not None:
        result.save(out, overwrite=options["overwrite"])
    display.show_saved(out)


def report(folder: Path, /, *, k: Annotated[int | None, K] = None) -> None:
    """Write a result folder's report.html again.

    Args:
        folder: The result folder.
        k: The K to lead with. By default, the recommended one.
    """
    show(admixk.write_report(folder, k))


@takes(flags(admixk.project, "k loci counted_allele alpha"), THREADS, READING, FILTERS)
def project(
    file: Path,
    reference: Path,
    /,
    *,
    out: Annotated[Path | None, OUT] = None,
    overwrite: bool = False,
    **options: Any,
) -> None:
    """Estimate new individuals' ancestry on frequencies that were fitted before.

    Args:
        file: The new genotypes.
        reference: A result folder, a .P file of ADMIXTURE's or fastmixture's, or NGSadmix's .fopt.gz.
        out: A folder for the ancestry and the report. Without it, the table is printed.
        overwrite: Replace earlier files in that folder.
    """
    g = load(file, options)
    found = admixk.project(g, reference, **options)
    if out is None:
        display.show_projection(found)
    else:
        found.save(out, overwrite=overwrite)
    display.show_saved(out, f"projected.{found.k}.html")
