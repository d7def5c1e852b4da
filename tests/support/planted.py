"""Samples with planted migrants, or with weak structure that follows their locations."""

import numpy as np
import polars as pl

from admixk import Genotypes
from judged import drifted, sampled

# The source's share of each parent's gamete, in each generation since the immigrant.
GAMETES = {0: (1, 1), 1: (0, 1), 2: (0, 0.5)}


def from_origins(origins, fst, n_alleles, random, **columns):
    """`origins` is loci x individuals x copies: the Balding-Nichols population of each copy."""
    n_loci, n_individuals, _ = origins.shape
    ancestral = random.dirichlet(np.full(n_alleles, 3.0), n_loci)
    shapes = np.repeat(ancestral[:, None] * (1 - fst) / fst, origins.max() + 1, axis=1)
    cumulative = random.gamma(shapes).cumsum(axis=2)
    bounds = (cumulative / cumulative[..., -1:])[np.arange(n_loci)[:, None, None], origins]
    calls = (random.random(origins.shape)[..., None] > bounds).sum(axis=3)
    ids = [f"i{row}" for row in range(n_individuals)]
    return Genotypes.from_array(calls, samples=pl.DataFrame({"individual": ids, **columns}))


def with_migrants(n_each, n_loci, fst, seed, n_alleles=2, ploidy=2):
    """Populations A, B and C. In A, i0 came from B, as did a parent of i1 and a grandparent of i2."""
    random = np.random.default_rng(seed)
    homes = np.repeat([0, 1, 2], n_each)
    origins = np.tile(homes[:, None], (n_loci, 1, ploidy))
    for generation, shares in GAMETES.items():
        by_copy = np.repeat(shares, ploidy // 2) if ploidy > 1 else np.mean(shares)
        origins[:, generation] = random.random((n_loci, ploidy)) < by_copy
    return from_origins(origins, fst, n_alleles, random, population=["ABC"[home] for home in homes])


def on_a_tree(tree, n_loci, seed):
    """A tree is its drift and either a sample size or a list of trees. Populations are p0, p1 and so on.

    In the first, i0 came from the second, and i1 has a grandparent from the last.
    """
    random = np.random.default_rng(seed)

    def leaves(p, drift, below):
        p = drifted(random, p, drift)
        return [(p, below)] if isinstance(below, int) else [x for each in below for x in leaves(p, *each)]

    sources, sizes = zip(*leaves(random.uniform(0.1, 0.9, n_loci), *tree), strict=True)
    counts = sampled(random, sources, sizes)
    counts[0] = random.binomial(2, sources[1])
    counts[1] = random.binomial(1, [sources[0], (sources[0] + sources[-1]) / 2]).sum(axis=0)
    labels = [f"p{at}" for at in np.repeat(range(len(sizes)), sizes)]
    ids = [f"i{row}" for row in range(len(labels))]
    return Genotypes.from_array(counts, samples=pl.DataFrame({"individual": ids, "population": labels}))


def at_locations(n_each, n_loci, fst, seed, n_alleles=2, ploidy=2):
    """Two populations, each sampled at three locations. `shuffled` has those in random order."""
    random = np.random.default_rng(seed)
    locations = np.repeat(np.arange(6), n_each)
    origins = np.tile((locations // 3)[:, None], (n_loci, 1, ploidy))
    names = [f"site{location}" for location in locations]
    return from_origins(
        origins, fst, n_alleles, random, location=names, shuffled=random.permutation(names).tolist()
    )


def error(samples):
    """The mean error of ancestry in a sample of `at_locations`, which is 0.5 for knowing nothing."""
    q = samples.posterior.filter(parameter="ancestry", cluster=1)["mean"].to_numpy()
    mean = np.abs(q - (np.arange(len(q)) < len(q) // 2)).mean()
    return min(mean, 1 - mean)
