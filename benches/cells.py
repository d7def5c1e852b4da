"""The simulated settings of the accuracy study: the paper's 40 cells, and 18 that it lacks."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

import admixk
from admixk import Genotypes, simulate

LOWEST_K = {"tree": 3, "m0.5": 2, "m2": 2, "m10": 2}
PAPER = [(name, k) for name in simulate.SCENARIOS for k in range(LOWEST_K.get(name, 1), 6)]


def base(k: int, seed: int, **changes: Any) -> Genotypes:
    settings = {"n_individuals": 50 * k, "n_loci": 1000, "fst": 0.05, "admixed": 0, "ancestral": (0.05, 0.95)}
    return simulate.discrete(k=k, seed=seed, **settings | changes)


def uneven(k: int, seed: int) -> Genotypes:
    sizes = [100, 10] + [20] * (k - 2)
    return base(k, seed, n_individuals=sum(sizes), weights=sizes)


def linked(k: int, seed: int) -> Genotypes:
    g = base(k, seed)
    repeated = admixk.Genotypes.from_array(np.repeat(g.to_array(), 5, axis=1))
    return replace(repeated, individuals=g.individuals)


CHANGES: dict[str, Callable[[int, int], Genotypes]] = {
    "admixed": lambda k, seed: base(k, seed, admixed=0.5, alpha=0.3),
    "uneven": uneven,
    "missing": lambda k, seed: base(k, seed, missing=0.2),
    "linked": linked,
    "microsatellites": lambda k, seed: base(k, seed, n_loci=30, n_alleles=10),
    "faint": lambda k, seed: base(k, seed, n_loci=10_000, fst=0.01),
}
ADDED = [(name, k) for name in CHANGES for k in (2, 3, 5)]


def draw(name: str, k: int, replicate: int) -> Genotypes:
    """A data set. Every cell and replicate has its own seed."""
    seed = 100 * replicate + (PAPER + ADDED).index((name, k))
    return CHANGES[name](k, seed) if name in CHANGES else simulate.scenario(name, k, seed=seed)
