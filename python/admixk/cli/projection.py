"""The command `project`."""

from pathlib import Path
from typing import Annotated, Any

import admixk
from admixk.cli import display
from admixk.cli.flags import OUT, flags, takes
from admixk.cli.options import (
    FILTERS,
    READING,
    THREADS,
    load,
)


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
