"""How often `assign` and `project` reject true members, mixtures and strangers, in simulations.

    python benches/exclusion.py [SEED] [REPEATS]

It fails if either rejects over 7% of members at 0.05, or if `assign` misses over 10% of strangers in the
plain world.
"""

import logging
import sys
from dataclasses import dataclass

import numpy as np
import polars as pl

import admixk
from admixk.workflows.sweep import fit_only

LEVEL = 0.05
MAX_FALSE_ALARMS = 0.07
MIN_POWER = 0.9
N_QUERIES = 50


@dataclass(frozen=True)
class World:
    """Populations that drifted apart from one ancestor. One more than `sizes` has is never sampled.

    Attributes:
        shape: Of the Dirichlet distribution of the ancestor's frequencies. A small one makes rare alleles.
        error, new_error: The share of copies that are misread, in everybody and in the queries alone.
        new_dropout: The share of the queries' calls that show only one copy.
        repeats: Each locus is there this many times, which is linkage at its tightest.
        depths: The mean reads of a genotype in the reference and in the queries.
    """

    sizes: tuple[int, ...] = (30, 30, 30)
    n_loci: int = 1000
    n_alleles: int = 2
    fst: float = 0.05
    shape: float = 1.5
    ploidy: int = 2
    new_ploidy: int | None = None
    inbreeding: float = 0
    missing: float = 0
    error: float = 0
    new_error: float = 0
    new_dropout: float = 0
    repeats: int = 1
    depths: tuple[float, float] | None = None


WORLDS = {
    "3 x 30, 1,000 SNPs": World(),
    "3 x 10": World(sizes=(10, 10, 10)),
    "5, 15 and 100": World(sizes=(5, 15, 100)),
    "10,000 SNPs": World(n_loci=10_000),
    "Fst 0.15": World(fst=0.15),
    "12 microsatellites, Fst 0.1": World(n_loci=12, n_alleles=10, shape=0.7, fst=0.1),
    "30% missing": World(missing=0.3),
    "Tetraploids": World(ploidy=4),
    "Haploids against diploids": World(new_ploidy=1),
    "Rare alleles": World(shape=0.15),
    "1% errors": World(error=0.01),
    "0.5% errors, in the unknowns only": World(new_error=0.005),
    "1% errors and 10% dropout, in the unknowns only": World(new_error=0.01, new_dropout=0.1),
    "The same with rare alleles": World(new_error=0.01, new_dropout=0.1, shape=0.15),
    "Inbreeding of 0.2": World(inbreeding=0.2),
    "Each locus 4 times": World(repeats=4),
    "Likelihoods at 8x, unknowns at 1x": World(depths=(8, 1)),
}


def draw(world, frequencies, is_new, random):
    """Genotypes of individuals with these frequencies, which are loci x individuals x alleles."""
    ploidy = (is_new and world.new_ploidy) or world.ploidy
    error = world.error + is_new * world.new_error
    shape = (*frequencies.shape[:2], ploidy)
    bounds = frequencies.cumsum(axis=2)[:, :, None, :-1]
    copies = (random.random(shape)[..., None] > bounds).sum(axis=3)
    copies = np.where(random.random(shape[:2])[..., None] < world.inbreeding, copies[..., :1], copies)
    misread = (copies + random.integers(1, world.n_alleles, shape)) % world.n_alleles
    copies = np.where(random.random(shape) < error, misread, copies)
    if is_new and world.new_dropout:
        copies = np.where(random.random(shape[:2])[..., None] < world.new_dropout, copies[..., :1], copies)
    copies[random.random(shape[:2]) < world.missing] = -1
    copies = np.repeat(copies, world.repeats, axis=0)
    names = pl.DataFrame({"individual": [f"{'new' if is_new else 'old'}{i}" for i in range(shape[1])]})
    if world.depths is None:
        return admixk.Genotypes.from_array(copies, samples=names)
    shares = np.array([0.005, 0.5, 0.995])
    reads = random.poisson(world.depths[is_new], shape[:2]).T[..., None]
    second = random.binomial(reads, shares[copies.sum(axis=2).T][..., None])
    triples = shares**second * (1 - shares) ** (reads - second)
    return admixk.Genotypes.from_array(triples, samples=names, likelihoods=True)


def rejections(world, random):
    """The shares that are rejected in one simulation."""
    k = len(world.sizes)
    ancestor = random.dirichlet(np.full(world.n_alleles, world.shape), world.n_loci)
    gammas = random.gamma(
        ancestor[:, None] * (1 / world.fst - 1), size=(world.n_loci, k + 1, world.n_alleles)
    )
    p = gammas / gammas.sum(axis=2, keepdims=True)
    labels = np.repeat(np.arange(k), world.sizes)
    reference = draw(world, p[:, labels], False, random)
    mixed = np.einsum("ik,lka->lia", random.dirichlet(np.ones(k), N_QUERIES), p[:, :k])
    kinds = [p[:, np.arange(N_QUERIES) % k], mixed, p[:, [k] * N_QUERIES]]
    queries = draw(world, np.concatenate(kinds, axis=1), True, random)

    def rates(table):
        return (table["p_value"].to_numpy() <= LEVEL).reshape(3, -1).mean(axis=1)

    left_out = (admixk.assign(reference, by=labels)["p_value"] <= LEVEL).mean()
    members, _, strangers = rates(admixk.assign(queries, reference, by=labels))
    projected = rates(admixk.project(queries, fit_only(reference, k, starts=1), k).test)
    return left_out, members, strangers, *projected


def main(seed=1, n_repeats=10):
    logging.disable(logging.WARNING)
    random = np.random.default_rng(seed)
    print("| World | Left out | Members | Strangers | Projected members | Mixtures | Strangers |")
    print("|---" * 7 + "|")
    found = []
    for name, world in WORLDS.items():
        found.append(np.mean([rejections(world, random) for _ in range(n_repeats)], axis=0))
        print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in found[-1])} |", flush=True)
    rates = np.array(found)
    return int(rates[:, [0, 1, 3, 4]].max() > MAX_FALSE_ALARMS or rates[0, 2] < MIN_POWER)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
