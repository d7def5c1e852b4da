"""The commands `import` and `report`."""

from pathlib import Path
from typing import Annotated, Any

import admixk
from admixk.cli import display
from admixk.cli.flags import OUT, K, flags, takes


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
    print(admixk.write_report(folder, k))
