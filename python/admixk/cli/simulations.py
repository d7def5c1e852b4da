"""The commands that write simulated genotypes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import admixk
from admixk.cli import display
from admixk.cli.options import parse_list

simulate = App(name="simulate", help="Write simulated genotypes as PLINK files.")

Prefix = Annotated[Path, Parameter(name=["--out", "-o"])]
Sources = Annotated[int, Parameter(name=["-k", "--k", "-K"])]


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
    k: Sources = 2,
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
    rows: int = 1,
    barrier: float = 1.0,
    sampled: str | None = None,
    per_deme: int = 6,
    deme_size: int = 60,
    generations: int = 2500,
    migration: float = 0.06,
    mutation: float = 2e-4,
) -> None:
    """A stepping-stone cline: a gradient with no clusters in it.

    Args:
        demes: The number of demes in each row.
        rows: More than one makes a grid.
        barrier: Multiplies migration between the left and right halves. 0 cuts it.
        sampled: The demes to sample, such as 1-4,9-12,17-20.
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
            rows=rows,
            barrier=barrier,
            sampled=None if sampled is None else parse_list(sampled, "--sampled"),
            deme_size=deme_size,
            generations=generations,
            migration=migration,
            mutation=mutation,
            missing=common.missing,
            seed=common.seed,
        )
    )


@simulate.command
def islands(
    *,
    common: Simulation,
    individuals: int = 120,
    k: Sources = 3,
    fst: float = 0.15,
    spread: float = 0.45,
) -> None:
    """Discrete sources, each over its own territory.

    Args:
        individuals: The number of individuals.
        k: The number of sources.
        fst: The drift of each source.
        spread: A territory's radius. At 0.5 neighbours touch, and at 0 each is one spot.
    """
    common.write(
        admixk.simulate.islands(
            individuals, common.loci, k, fst=fst, spread=spread, missing=common.missing, seed=common.seed
        )
    )


@simulate.command
def contact(*, common: Simulation, individuals: int = 120, fst: float = 0.15, width: float = 0.2) -> None:
    """Secondary contact: two sources and their hybrid zone, in a unit square.

    Args:
        individuals: The number of individuals.
        fst: The drift of each source.
        width: That of the hybrid zone.
    """
    common.write(
        admixk.simulate.secondary_contact(
            individuals, common.loci, fst=fst, width=width, missing=common.missing, seed=common.seed
        )
    )


@simulate.command
def coalescent(
    *,
    out: Prefix,
    scenario: str = "split",
    k: Sources = 2,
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
