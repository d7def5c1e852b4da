"""The accuracy of USEPOPINFO and LOCPRIOR on planted truths: `python benches/priors.py`."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

import admixk

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
import planted

SEEDS = range(101, 106)


def migrants(name: str, **world: float) -> None:
    """How many are found in each generation, and how many residents are taken for migrants."""
    found = []
    for seed in SEEDS:
        samples = admixk.sample(
            planted.with_migrants(30, seed=seed, **world), usepopinfo="population", chains=1
        )
        found.append(samples.migrants.filter(pl.col("generation").is_null())["probability"].to_numpy() < 0.5)
    counts = np.sum(found, axis=0)
    n_residents = len(SEEDS) * len(counts[3:])
    print(f"{name}: found {counts[:3]} of {len(SEEDS)}; false {counts[3:].sum()} of {n_residents}")


def sisters(name: str, tree: list) -> None:
    """The same for an immigrant from a sister population, and a grandchild of one from far away."""
    found = []
    for seed in SEEDS:
        g = planted.on_a_tree((0.01, tree), 3000, seed)
        table = admixk.sample(g, usepopinfo="population", chains=1).migrants
        found.append(table.filter(pl.col("generation").is_null())["probability"].to_numpy() < 0.5)
    counts = np.sum(found, axis=0)
    n_residents = len(SEEDS) * len(counts[2:])
    print(f"{name}: found {counts[:2]} of {len(SEEDS)}; false {counts[2:].sum()} of {n_residents}")


def locations(name: str, **world: float) -> None:
    for admixture in (True, False):
        for column in (None, "location", "shuffled"):
            errors = []
            rs = []
            for seed in SEEDS:
                g = planted.at_locations(20, seed=seed, **world)
                samples = admixk.sample(
                    g, 2, locprior=column, admixture=admixture, frequencies="correlated", chains=1
                )
                errors.append(planted.error(samples))
                rs += samples.locprior["r"].round(2).to_list() if column else []
            print(f"{name}, admixture {admixture}, locprior {column}: error {np.mean(errors):.2f}, r {rs}")


if __name__ == "__main__":
    migrants("20 microsatellites, Fst 0.15", n_loci=20, n_alleles=8, fst=0.15)
    migrants("300 SNPs, Fst 0.1", n_loci=300, fst=0.1)
    migrants("300 tetraploid SNPs, Fst 0.1", n_loci=300, ploidy=4, fst=0.1)
    migrants("3,000 SNPs, Fst 0.02", n_loci=3000, fst=0.02)
    sisters("Two pairs", [(0.05, [(0.02, 20), (0.02, 10)]), (0.05, [(0.02, 40), (0.02, 20)])])
    locations("20 microsatellites, Fst 0.01", n_loci=20, n_alleles=8, fst=0.01)
    locations("500 SNPs, Fst 0.006", n_loci=500, fst=0.006)
