"""The command `info`."""

from pathlib import Path
from typing import Annotated, Any

import admixk
from admixk.cli import display
from admixk.cli.flags import OUT, takes
from admixk.cli.options import (
    FILTERS,
    READING,
    THREADS,
    load,
)


@takes(THREADS, READING, FILTERS)
def info(
    file: Path, /, *, out: Annotated[Path | None, OUT] = None, overwrite: bool = False, **options: Any
) -> None:
    """Show a file's layout, counts, ploidy, missingness, duplicates and relatives.

    Args:
        file: The genotypes.
        out: A folder for the whole tables, by individual and by locus.
        overwrite: Replace earlier tables in that folder.
    """
    # With no filters asked for, the whole file is described.
    options["keep_failed"] |= all(
        options[flag.name] == flag.default for flag in FILTERS if flag.name != "ld_window"
    )
    found = admixk.info(load(file, options), threads=options["threads"])
    display.show_info(found)
    if out is not None:
        found.save(out, overwrite=overwrite)
        display.show_saved(out)
