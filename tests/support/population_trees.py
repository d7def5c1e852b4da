"""Populations that drift along a known tree, and the splits of a tree that was estimated."""

import numpy as np
from newick import loads

import admixk


def random_splits(random, k):
    """The populations below each inner branch of a random unrooted tree."""
    groups = [frozenset([population]) for population in range(k)]
    splits = []
    while len(groups) > 3:
        first, second = (groups.pop(random.integers(len(groups))) for _ in range(2))
        groups.append(first | second)
        splits.append(first | second)
    return splits


def world(seed, sizes=(20,) * 5, n_loci=5000, fst=0.05, is_star=False, n_admixed=0, missing=0.0):
    """The genotypes, the individuals' ancestry, and the true splits.

    Branches vary threefold in length, and are scaled so that the mean Fst between populations is `fst`.
    Drift along each is that of Balding and Nichols. The admixed are mixtures of the first two populations.
    """
    random = np.random.default_rng(seed)
    k = len(sizes)
    splits = [] if is_star else random_splits(random, k)
    branches = [*reversed(splits), *({population} for population in range(k))]
    lengths = random.uniform(1, 3, len(branches))
    pairs_parted = np.array([len(below) * (k - len(below)) for below in branches])
    lengths *= fst * k * (k - 1) / (lengths @ pairs_parted)
    p = np.tile(random.uniform(0.1, 0.9, n_loci), (k, 1))
    for below, length in zip(branches, lengths, strict=True):
        start = p[min(below)].clip(1e-6, 1 - 1e-6)
        p[list(below)] = random.beta(start * (1 / length - 1), (1 - start) * (1 / length - 1))
    admixed = np.pad(random.dirichlet([1, 1], n_admixed), ((0, 0), (0, k - 2)))
    q = np.vstack([np.eye(k).repeat(sizes, axis=0), admixed])
    calls = random.binomial(2, (q @ p).clip(0, 1))
    calls[random.random(calls.shape) < missing] = -1
    return admixk.Genotypes.from_array(calls.astype(np.int8)), q, {side(split, k) for split in splits}


def side(split, k):
    """The side of a split that lacks the first population."""
    return frozenset(set(range(k)) - split if 0 in split else split)


def supports(result, q):
    """The support of each split in the result's tree, with each cluster as the population that it holds."""
    k = q.shape[1]
    populations = (np.nan_to_num(result.fit(k).q).T @ (q / q.sum(axis=0))).argmax(axis=1)
    (root,) = loads(result.tree(k))
    return {
        side({int(populations[int(name) - 1]) for name in fork.get_leaf_names()}, k): int(fork.name)
        for fork in root.walk()
        if fork.descendants and fork.name
    }
