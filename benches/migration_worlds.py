"""Grids of demes with a barrier, a corridor or neither, for the migration surface.

They share nothing with its lattice: demes have four neighbours, and frequencies are bounded.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

import admixk

# Migration is uniform in all but the first two. The last three add what could be mistaken for a pattern.
KINDS = ("barrier", "corridor", "uniform", "scattered", "uneven drift", "few loci")
# The rule was chosen on others.
SEEDS = range(1000, 1020)


@dataclass
class World:
    """`across` is the axis that crosses the feature, which covers the demes from `low` to `high` on it."""

    g: admixk.Genotypes
    across: int
    low: float
    high: float


def world(kind: str, is_clumped: bool, seed: int) -> World:
    """The seed also draws the shape, the strength of drift and of the feature, and the numbers sampled."""
    random = np.random.default_rng([seed, KINDS.index(kind), is_clumped])
    shape = random.integers(10, 17), random.integers(7, 13)
    places = np.argwhere(np.ones(shape))
    edges = np.argwhere(np.triu(np.abs(places[:, None] - places).sum(axis=2) == 1))
    across = int(kind == "corridor")
    low = shape[across] // 2 - 1 + random.integers(-1, 2)
    high = low + random.integers(1, 3)
    middles = places[edges].mean(axis=1)[:, across]
    factor = random.choice([10, 20, 50]) ** {"barrier": -1.0, "corridor": 1.0}.get(kind, 0.0)
    is_in = (low <= middles) & (middles <= high) if across else (low < middles) & (middles < high)
    weights = np.where(is_in, factor, 1) * random.choice([3, 8, 20, 50])

    # At equilibrium, drift has the inverse of the migration matrix as its covariance.
    laplacian = np.zeros((len(places), len(places)))
    laplacian[tuple(edges.T)] = laplacian[tuple(edges.T[::-1])] = -weights
    np.fill_diagonal(laplacian, -laplacian.sum(axis=1))
    rates, modes = np.linalg.eigh(laplacian)
    n_loci = random.choice([30, 100] if kind == "few loci" else [500, 2000, 5000])
    drift = modes[:, 1:] / np.sqrt(rates[1:]) @ random.standard_normal((len(places) - 1, n_loci))
    if kind == "uneven drift":
        drift += random.lognormal(-2, 0.7, (len(places), 1)) * random.standard_normal(drift.shape)
    angles = np.arcsin(np.sqrt(random.uniform(0.05, 0.95, n_loci))) + drift / 2
    frequencies = np.sin(angles.clip(0, np.pi / 2)) ** 2

    if is_clumped:
        # Six clumps, one in each sixth of the grid, of about five demes each.
        cells = np.argwhere(np.ones((2, 3)))
        centres = (cells + random.uniform(0.15, 0.85, (6, 2))) / [2, 3] * shape - 0.5
        demes = np.unique(np.argsort(((centres[:, None] - places) ** 2).sum(axis=2))[:, :5])
    else:
        demes = np.flatnonzero(random.random(len(places)) < random.choice([0.3, 0.6, 1]))
    homes = np.repeat(demes, random.integers(1, random.choice([4, 12]), len(demes)))
    dosages = random.binomial(2, frequencies[homes])
    if seed % 3 == 0:
        # A fifth of the demes self, and up to half of each individual's calls are missing.
        selfs = (random.random(len(places)) < 0.2)[homes]
        dosages[selfs] = 2 * random.binomial(1, frequencies[homes[selfs]])
        dosages = np.where(random.random(dosages.shape) < random.random((len(homes), 1)) / 2, np.nan, dosages)
    g = admixk.Genotypes.from_array(dosages)
    x, y = places[homes].T.astype(float)
    if kind == "scattered":
        x, y = random.uniform(-0.4, 0.4, (2, len(homes))) + np.array([x, y])
    individuals = g.individuals.with_columns(x=pl.Series(x), y=pl.Series(y))
    return World(replace(g, individuals=individuals), across, low, high)


def study() -> Iterator[str]:
    """A drawn map is in place if most of its extreme 5% of edges are within half a deme of the truth."""
    for kind in KINDS:
        for is_clumped in (False, True):
            n_drawn = n_in_place = 0
            for seed in SEEDS:
                made = world(kind, is_clumped, seed)
                surface = admixk.migration(made.g, threads=1)
                if surface.is_flat:
                    continue
                edges = surface.edges.sort("weight", descending=kind == "corridor")
                ends = edges.head(len(edges) // 20).select(f"{'xy'[made.across]}{end}" for end in (1, 2))
                is_near = ends.mean_horizontal().is_between(made.low - 0.5, made.high + 0.5).to_numpy()
                n_drawn += 1
                n_in_place += is_near.mean() > 0.5
            placed = f", in place in {n_in_place}" if kind in ("barrier", "corridor") else ""
            sampling = "clumped" if is_clumped else "spread"
            yield f"{kind}, {sampling}: drawn in {n_drawn} of {len(SEEDS)}{placed}"
