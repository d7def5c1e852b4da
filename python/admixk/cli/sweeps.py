"""The commands of a first analysis: `sweep`, `fit` and `info`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Group, Parameter

import admixk
from admixk.cli import display
from admixk.cli.flags import FILTERS, OUT, READING, THREADS, K, flags, load, parse_list, takes
from admixk.cli.terminal import progress_bar
from admixk.data.info import FILES as INFO_FILES
from admixk.errors import AdmixkError
from admixk.files import refuse_earlier
from admixk.workflows.sweep import fit_only

CRITERIA = Group("Criteria")
FITTING = flags(
    admixk.sweep,
    "seed threads memory executor method iterations tolerance precision overwrite",
    Group("Fitting"),
)


@Parameter(name="*", group=CRITERIA)
@dataclass(frozen=True, kw_only=True)
class CriteriaSettings(admixk.Options):
    """A flag takes no value, so `inbreeding` becomes two options."""

    inbreeding: bool = False
    """Gibbs: give each individual an inbreeding coefficient."""
    inbreeding_model: str | None = None
    """Gibbs: individual, cluster, individual_selfing or cluster_selfing. It implies --inbreeding."""
    admixture: Annotated[bool, Parameter(negative="--no-admixture")] = True

    def arguments(self) -> dict[str, Any]:
        settings = asdict(self)
        model = settings.pop("inbreeding_model")
        return settings | {"inbreeding": model or self.inbreeding}


@takes(
    flags(admixk.sweep, "out by starts folds holdout shrink screen diagnose bootstrap report", diagnose=True),
    flags(admixk.sweep, "criteria", CRITERIA),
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
) -> dict[str, Any]:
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
    return display.sweep_facts(result) | ({"groups": levels.groups} if levels else {})


@takes(
    flags(fit_only, "out starts bootstrap"), flags(admixk.sweep, "by supervised"), FITTING, READING, FILTERS
)
def fit(file: Path, /, *, k: Annotated[int | None, K] = None, **options: Any) -> dict[str, Any]:
    """Fit one K.

    Args:
        file: The genotypes.
        k: The number of clusters.
    """
    if k is None and options["supervised"] is None:
        raise AdmixkError("Give the number of clusters, as -k 3.")
    g = load(file, options)
    with progress_bar():
        result = fit_only(g, k, measures_clusters=options["out"] is not None, **options)
    # The result also has any other K that the folder held.
    found = result.fit(k or max(result.fits))
    display.show_fit(found, g.has_likelihoods)
    display.show_saved(options["out"])
    return display.pick(found, "k log_likelihood log_likelihood_admixture iterations converged labels")


@takes(THREADS, READING, FILTERS)
def info(
    file: Path, /, *, out: Annotated[Path | None, OUT] = None, overwrite: bool = False, **options: Any
) -> dict[str, Any]:
    """Show a file's layout, counts, ploidy, missingness, duplicates and relatives.

    Args:
        file: The genotypes.
        out: A folder for the whole tables, by individual and by locus.
        overwrite: Replace earlier tables in that folder.
    """
    refuse_earlier(INFO_FILES, out, overwrite)
    # With no filters asked for, the whole file is described.
    options["keep_failed"] |= all(
        options[flag.name] == flag.default for flag in FILTERS if flag.name != "ld_window"
    )
    g = load(file, options)
    found = admixk.info(g, threads=options["threads"])
    display.show_info(found)
    if out is not None:
        found.save(out, overwrite=overwrite)
        display.show_saved(out)
    return display.pick(g, "layout n_individuals n_loci n_missing") | display.pick(found, "relatives notes")
