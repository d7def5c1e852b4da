"""Worlds that were sequenced in a shallow batch and a deep one, from 0.5x to 8x, and have likelihoods."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.random import Generator

from admixk import Genotypes, simulate
from admixk.io.dataset import Truth
from admixk.simulate.sources import draw_admixed_snps
from worlds.chance import Array, integer, log_uniform, pick

# Each kind of world, with its right K and verdict.
KINDS = {
    "three_islands": (3, "clusters"),
    "one_population": (1, "unstructured"),
    "cline": (2, "cline"),
    "family": (3, "clusters"),
    "deep_splits": (3, "clusters"),
}
SHALLOW = (0.5, 1.5)
DEEP = (4, 8)
# How a batch goes with the populations: the share of individuals that are dealt to the batches at random.
# The others are shallow if they are in the first half of the rows, which are in order of population.
DESIGNS = {"crossed": 1.0, "partly confounded": 0.4, "confounded": 0.0}


@dataclass(frozen=True, eq=False)
class Sequenced:
    """`called` has the likeliest genotypes of the same reads. `kin` are the rows of relatives and copies."""

    g: Genotypes
    called: Genotypes
    design: str
    kin: Array


def draw(kind: str, seed: int) -> Sequenced:
    random = np.random.default_rng([zlib.crc32(kind.encode()), seed])
    g = _genotypes(kind, random, seed)
    kin = np.zeros(0, int)
    if kind == "family":
        g, kin = with_kin(g, random)
    n = g.n_individuals
    design = pick(random, dict.fromkeys(DESIGNS, 1))
    is_shallow = np.where(random.random(n) < DESIGNS[design], random.random(n) < 0.5, np.arange(n) < n / 2)
    depth = np.where(is_shallow, random.uniform(*SHALLOW, n), random.uniform(*DEEP, n))
    # Each batch has its own error rate too.
    error = np.where(is_shallow, *(log_uniform(random, 0.001, 0.03) for _ in range(2)))
    g = replace(g, individuals=g.individuals.with_columns(batch=pl.Series(np.where(is_shallow, "a", "b"))))
    likelihoods = simulate.reads(g, depth=depth, error=error, seed=seed)
    return Sequenced(likelihoods, replace(likelihoods, calls=likelihoods.calls.as_calls()), design, kin)


def _genotypes(kind: str, random: Generator, seed: int) -> Genotypes:
    n = round(log_uniform(random, 60, 180))
    n_loci = round(log_uniform(random, 2000, 10_000))
    if kind == "cline":
        g = _cline(random, n, n_loci)
    else:
        fst = log_uniform(random, 0.03, 0.15)
        if kind == "deep_splits":
            fst, n_loci = random.uniform(0.25, 0.5), 4 * n_loci
        rarest = pick(random, {0.01: 1, 0.1: 1})
        g = simulate.islands(n, n_loci, KINDS[kind][0], fst=fst, ancestral=(rarest, 0.5), seed=seed)
    has_coordinates = random.random() < 0.5
    return g if has_coordinates else replace(g, individuals=g.individuals.select("individual"))


def _cline(random: Generator, n: int, n_loci: int) -> Genotypes:
    """Twenty demes in a line, along which the log-odds of each allele take a random walk."""
    demes = np.arange(n) * 20 // n
    walks = random.normal(0, random.uniform(0.15, 0.35), (20, n_loci)).cumsum(axis=0)
    log_odds = random.normal(-1, 1, n_loci) + walks - walks.mean(axis=0)
    q = np.eye(20)[demes]
    return draw_admixed_snps(q, 1 / (1 + np.exp(-log_odds)), pl.DataFrame({"x": demes}), 0, random)


def with_kin(g: Genotypes, random: Generator) -> tuple[Genotypes, Array]:
    """The first two individuals get 4 to 12 children, and the last is sequenced up to three more times."""
    dosages = g.to_array()
    n = len(dosages)
    n_children = integer(random, 4, 12)
    children = random.binomial(1, dosages[:2, None] / 2, (2, n_children, g.n_loci)).sum(axis=0)
    rows = np.r_[np.arange(n), np.zeros(n_children, int), np.full(integer(random, 1, 3), n - 1)]
    everybody = dosages[rows]
    everybody[n : n + n_children] = children
    larger = Genotypes.from_array(everybody)
    individuals = larger.individuals.hstack(g.individuals.drop("individual")[rows])
    larger = replace(larger, individuals=individuals, truth=Truth(g.truth.q[rows], g.truth.p))
    return larger, np.r_[0, 1, n - 1 : len(rows)]
