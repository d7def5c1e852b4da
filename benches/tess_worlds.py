"""Spatial worlds with known ancestry, on which `tess` is compared with `fit`."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

import admixk
from admixk import _core, simulate
from admixk.arrays import Floats
from admixk.io.dataset import Truth
from admixk.simulate.sources import draw_admixed_snps

World = Callable[[int, int, float, int], admixk.Genotypes]


def territories(
    n: int,
    n_loci: int,
    fst: float,
    seed: int,
    k: int = 3,
    sharpness: float = 8,
    n_sites: int = 0,
    migrants: float = 0,
) -> admixk.Genotypes:
    """Ancestry that falls away from `k` homes. `migrants` is the share who live somewhere else."""
    random = np.random.default_rng([seed, 7])
    sites = random.random((n_sites or n, 2))
    points = sites[np.arange(n) % len(sites)]
    turns = 2 * np.pi * (np.arange(k) / k + random.random())
    homes = 0.5 + 0.45 * np.column_stack([np.cos(turns), np.sin(turns)])
    q = np.exp(-sharpness * np.square(points[:, None] - homes).sum(axis=2))
    q /= q.sum(axis=1, keepdims=True)
    has_moved = random.random(n) < migrants
    points[has_moved] = random.random((has_moved.sum(), 2))
    p = simulate.discrete(k + 2, n_loci, k, fst=fst, seed=seed).truth.p
    g = draw_admixed_snps(q, p, pl.DataFrame({"x": points[:, 0], "y": points[:, 1]}), 0.05, random)
    return replace(g, truth=Truth(q=q, p=p))


WORLDS: dict[str, World] = {
    "contact zone": lambda n, loci, fst, seed: simulate.secondary_contact(n, loci, fst=fst, seed=seed),
    "wide contact zone": lambda n, loci, fst, seed: simulate.secondary_contact(
        n, loci, fst=fst, width=0.8, seed=seed
    ),
    "three islands": lambda n, loci, fst, seed: simulate.islands(n, loci, 3, fst=fst, seed=seed),
    "five islands": lambda n, loci, fst, seed: simulate.islands(n, loci, 5, fst=fst, seed=seed),
    "islands with admixed": lambda n, loci, fst, seed: simulate.islands(
        n, loci, 3, fst=fst, admixed=0.4, seed=seed
    ),
    "three gradients": territories,
    "four territories": lambda *sizes: territories(*sizes, k=4, sharpness=25),
    "20 sites": lambda *sizes: territories(*sizes, n_sites=20),
    "10% migrants": lambda *sizes: territories(*sizes, sharpness=25, migrants=0.1),
    "no geography": lambda *sizes: territories(*sizes, sharpness=25, migrants=1),
}


def ancestry_error(q: Floats, truth: Floats) -> float:
    """The root mean square error, once the clusters are matched."""
    return float(np.sqrt(np.mean((q[:, _core.best_match(truth, q)] - truth) ** 2)))
