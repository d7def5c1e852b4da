"""The commands `sweep` and `fit`."""

from pathlib import Path
from typing import Annotated, Any

import admixk
from admixk.cli import display
from admixk.cli.flags import (
    CRITERIA,
    FILTERS,
    FITTING,
    READING,
    CriteriaSettings,
    K,
    flags,
    load,
    parse_list,
    takes,
)
from admixk.cli.terminal import progress_bar
from admixk.errors import AdmixkError
from admixk.workflows.sweep import fit_only


@takes(
    flags(admixk.sweep, "out starts folds holdout shrink screen diagnose bootstrap", diagnose=True),
    CRITERIA,
    FITTING,
    READING,
    FILTERS,
)
def sweep(
    file: Path,
    /,
    *,
    k: Annotated[str | None, K] = None,
    hierarchical: bool = False,
    settings: CriteriaSettings | None = None,
    **options: Any,
) -> None:
    """Screen the genotypes, recommend a K with a verdict, and fit a range of K.

    Args:
        file: The genotypes.
        k: The values of K, such as 1-8 or 2,4-6. By default, from 1 to beyond the answer.
        hierarchical: Sweep again within each cluster found, to three levels.
    """
    ks = None if k is None else parse_list(k)
    g = load(file, options)
    options["criteria"] = ",".join(options["criteria"] or ())
    options |= (settings or CriteriaSettings()).arguments()
    with progress_bar():
        levels = admixk.hierarchy(g, ks, **options) if hierarchical else None
        result = levels.results["all"] if levels else admixk.sweep(g, ks, **options)
    display.show_sweep(result, levels)
    display.show_saved(options["out"])


@takes(flags(fit_only, "out starts bootstrap"), flags(admixk.sweep, "supervised"), FITTING, READING, FILTERS)
def fit(file: Path, /, *, k: Annotated[int | None, K] = None, **options: Any) -> None:
    """Fit one K.

    Args:
        file: The genotypes.
        k: The number of clusters.
    """
    if k is None and options["supervised"] is None:
        raise AdmixkError("Give the number of clusters, as -k 3.")
    g = load(file, options)
    with progress_bar():
        result = fit_only(g, k, **options)
    # The result also has any other K that the folder held.
    display.show_fit(result.fit(k or max(result.fits)), g.has_likelihoods)
    display.show_saved(options["out"])
