"""The commands and their options."""

import re
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

import admixk
from admixk.cli import display
from admixk.cli.options import Criteria, Filters, Fitting, Reading, load
from admixk.errors import AdmixkError
from admixk.settings import SHRINK

app = App(
    name="admixk",
    help="How many ancestry clusters do your genotypes support?",
    version=admixk.__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)
simulate = app.command(App(name="simulate", help="Write simulated genotypes as PLINK files."))

Out = Annotated[Path | None, Parameter(name=["--out", "-o"])]
Prefix = Annotated[Path, Parameter(name=["--out", "-o"])]


def parse_ks(text: str) -> "chain[int]":
    """Values such as "3", "1-8" or "2,4-6"."""
    ranges = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,9})\s*(?:(?:-|\u2013|:|\.\.)\s*(\d{1,9})\s*)?", part)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise AdmixkError(f"-k {text} is not a list of K. Write it like -k 3, -k 1-8 or -k 2,4-6.")
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return chain(*ranges)


@app.command
def sweep(
    file: Path,
    /,
    *,
    k: Annotated[str | None, Parameter(name=["-k", "--k", "-K"])] = None,
    out: Out = None,
    starts: int = 5,
    folds: int = 5,
    holdout: Literal["blocks", "entries"] = "blocks",
    shrink: float = SHRINK,
    hierarchical: bool = False,
    criteria: Criteria | None = None,
    fitting: Fitting | None = None,
    reading: Reading | None = None,
    filters: Filters | None = None,
) -> None:
    """Fit a range of K, cross-validate each, and recommend one.

    Args:
        file: The genotypes.
        k: The values of K, such as 1-8 (the default) or 2,4-6.
        out: The result folder.
        starts: Fits per K, each from another start.
        folds: Cross-validation folds, or 0 for none.
        holdout: Hide long blocks of adjacent loci, or single calls, which linkage fools.
        shrink: Pseudo-counts per allele in the folds' fits.
        hierarchical: Sweep again within each cluster found, to three levels.
    """
    ks = None if k is None else parse_ks(k)
    fitting, filters = fitting or Fitting(), filters or Filters()
    g = load(file, reading, filters, fitting.threads)
    with display.progress() as progress:
        settings: dict[str, Any] = {
            "starts": starts,
            "folds": folds,
            "holdout": holdout,
            "shrink": shrink,
            "progress": progress,
            "out": out,
            "keep_failed": filters.keep_failed,
            **asdict(fitting),
            **(criteria or Criteria()).settings(),
        }
        levels = admixk.hierarchy(g, ks, **settings) if hierarchical else None
        result = levels.results["all"] if levels else admixk.sweep(g, ks, **settings)
    display.show_sweep(result)
    if levels:
        display.show_hierarchy(levels)
    display.show_saved(out)


@app.command
def fit(
    file: Path,
    /,
    *,
    k: Annotated[int, Parameter(name=["-k", "--k", "-K"])],
    out: Out = None,
    starts: int = 1,
    fitting: Fitting | None = None,
    reading: Reading | None = None,
    filters: Filters | None = None,
) -> None:
    """Fit one K.

    Args:
        file: The genotypes.
        k: The number of clusters.
        out: The result folder.
        starts: Fits to make, of which the best is kept.
    """
    fitting, filters = fitting or Fitting(), filters or Filters()
    g = load(file, reading, filters, fitting.threads)
    with display.progress() as progress:
        options: dict[str, Any] = asdict(fitting) | {
            "keep_failed": filters.keep_failed,
            "find_relatives": False,
        }
        result = admixk.sweep(g, k, starts=starts, folds=0, progress=progress, out=out, **options)
    display.show_fit(result.fit(k))
    display.show_saved(out)


@app.command
def info(
    file: Path,
    /,
    *,
    out: Out = None,
    overwrite: bool = False,
    threads: int | None = None,
    reading: Reading | None = None,
    filters: Filters | None = None,
) -> None:
    """Show a file's layout, counts, ploidy, missingness, duplicates and relatives.

    Args:
        file: The genotypes.
        out: A folder for the whole tables, by individual and by locus.
        overwrite: Replace earlier tables in that folder.
        threads: By default, one per available core.
    """
    # With no filters asked for, the whole file is described.
    found = admixk.info(load(file, reading, filters or Filters(keep_failed=True), threads), threads=threads)
    display.show_info(found)
    if out is not None:
        found.save(out, overwrite=overwrite)
        display.show_saved(out)


@Parameter(name="*")
@dataclass(kw_only=True)
class Simulation:
    out: Prefix
    """The files' path, without .bed."""
    loci: int = 150
    """The number of SNPs."""
    missing: float = 0.0
    """The chance that a call is missing."""
    seed: int = 1
    """The same seed gives the same files."""
    overwrite: bool = False
    """Replace existing files."""

    def write(self, g: admixk.Genotypes) -> None:
        display.show_written(g, admixk.write_plink(g, self.out, overwrite=self.overwrite))


@simulate.default
@simulate.command
def discrete(
    *,
    common: Simulation,
    individuals: int = 120,
    k: Annotated[int, Parameter(name=["-k", "--k", "-K"])] = 2,
    fst: float = 0.15,
    admixed: float = 1 / 3,
    alpha: float | None = None,
) -> None:
    """Discrete sources with admixed individuals.

    Args:
        individuals: The number of individuals.
        k: The number of sources. 1 gives a panmictic sample.
        fst: The drift of each source.
        admixed: The share of individuals that are admixed.
        alpha: Draw admixed ancestry from Dirichlet(alpha).
    """
    common.write(
        admixk.simulate.discrete(
            individuals,
            common.loci,
            k,
            fst=fst,
            admixed=admixed,
            alpha=alpha,
            missing=common.missing,
            seed=common.seed,
        )
    )


@simulate.command
def cline(
    *,
    common: Simulation,
    demes: int = 20,
    per_deme: int = 6,
    deme_size: int = 60,
    generations: int = 2500,
    migration: float = 0.06,
    mutation: float = 2e-4,
) -> None:
    """A stepping-stone cline: a gradient with no clusters in it.

    Args:
        demes: The number of demes in the line.
        per_deme: Individuals sampled from each.
        deme_size: Diploids that breed in each.
        generations: Generations of migration, mutation and drift.
        migration: The share of a deme that its neighbours replace each generation.
        mutation: The mutation rate per generation.
    """
    common.write(
        admixk.simulate.cline(
            demes,
            per_deme,
            common.loci,
            deme_size=deme_size,
            generations=generations,
            migration=migration,
            mutation=mutation,
            missing=common.missing,
            seed=common.seed,
        )
    )


@simulate.command
def coalescent(
    *,
    out: Prefix,
    scenario: str = "split",
    k: Annotated[int, Parameter(name=["-k", "--k", "-K"])] = 2,
    seed: int = 1,
    overwrite: bool = False,
) -> None:
    """A scenario of Gao, Bryc & Bustamante (2011). Needs the extra admixk[coalescent].

    Args:
        out: The files' path, without .bed.
        scenario: split, tree, m0.5, m2, m10, inbred, n10, loci10 or t0.05.
        k: The number of populations.
        seed: The same seed gives the same files.
        overwrite: Replace existing files.
    """
    Simulation(out=out, overwrite=overwrite).write(admixk.simulate.scenario(scenario, k, seed=seed))
