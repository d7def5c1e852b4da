"""The commands that put structure on a map."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import admixk
from admixk.cli import display
from admixk.cli.flags import FILTERS, OUT, READING, THREADS, K, flags, load, parse_list, takes
from admixk.errors import AdmixkError
from admixk.output.analysis import refuse_analysis
from admixk.workflows.load import load_sweep


@takes(flags(admixk.tess, "smoothing planar screen seed"), THREADS, READING, FILTERS)
def tess(
    file: Path,
    /,
    *,
    k: Annotated[str | None, K] = None,
    out: Annotated[Path | None, OUT] = None,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Estimate ancestry that is smoothed over space, map it, and scan for outlier loci.

    Args:
        file: The genotypes. The sample sheet must have coordinates.
        k: The number of clusters, or several, such as 1-6, to cross-validate. By default 1-10.
        out: A folder, in which tess/ is written. If it holds a sweep, the clusters take that one's colours.
        overwrite: Replace an earlier tess/ there.
    """
    ks = None if k is None else parse_list(k)
    sweep = None
    refuse_analysis(out and out / "tess", overwrite)
    if out is not None:
        with suppress(AdmixkError):
            sweep = load_sweep(out)
    g = load(file, options)
    result = admixk.tess(g, ks, like=sweep, **options)
    display.show_tess(result)
    if out is not None:
        result.save(out, overwrite=overwrite)
    display.show_saved(out and out / "tess")
    return display.pick(result, "k cross_validation notes")


@takes(flags(admixk.migration, "node_variances folds n_nodes outline screen"), THREADS, READING, FILTERS)
def migration(
    file: Path,
    /,
    *,
    smoothing: Annotated[list[float] | None, Parameter(consume_multiple=True)] = None,
    out: Annotated[Path | None, OUT] = None,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Map barriers and corridors of gene flow: an effective migration surface.

    Args:
        file: The genotypes. The sample sheet must have coordinates.
        smoothing: One value to use, or several to cross-validate. By default it is chosen.
        out: A folder, in which migration/ is written.
        overwrite: Replace an earlier migration/ there.
    """
    refuse_analysis(out and out / "migration", overwrite)
    g = load(file, options)
    result = admixk.migration(g, smoothing=smoothing, **options)
    display.show_migration(result)
    if out is not None:
        result.save(out, overwrite=overwrite)
    display.show_saved(out and out / "migration")
    return display.pick(result, "smoothing is_flat r_squared error_removed error_removed_se notes")
