"""Demes that exchange migrants with their neighbours."""

from dataclasses import replace

import numpy as np
import polars as pl

from admixk.errors import number, whole_number
from admixk.genotypes import Genotypes, Truth
from admixk.settings import check_seed
from admixk.simulate.drawing import MAX_COUNT, check_size, draw_snps


def cline(
    demes: int = 20,
    per_deme: int = 6,
    n_loci: int = 150,
    *,
    deme_size: int = 60,
    generations: int = 2500,
    migration: float = 0.06,
    mutation: float = 2e-4,
    missing: float = 0.0,
    seed: int = 1,
) -> Genotypes:
    """A line of demes that exchange migrants with their neighbours: a gradient, not clusters.

    All frequencies start at 0.5. The result's `truth.p` is demes x loci, `truth.q` marks each
    individual's deme, and the `x` column of its individuals is the deme's position.

    Args:
        per_deme: Individuals sampled from each deme.
        deme_size: Diploids that breed in each deme.
        migration: The share of a deme replaced each generation, half from each neighbour. An end
            deme keeps its missing neighbour's share.
        mutation: The symmetric mutation rate per generation.
        missing: The chance that a call is missing.
    """
    demes = whole_number("demes", demes, 1, 10_000)
    per_deme = whole_number("per_deme", per_deme, 1, MAX_COUNT)
    check_size(demes * per_deme, n_loci)
    copies = 2 * whole_number("deme_size", deme_size, 1, MAX_COUNT)
    migration, mutation = number("migration", migration, 0, 1), number("mutation", mutation, 0, 1)
    random = np.random.default_rng(check_seed(seed))

    p = np.full((demes, n_loci), 0.5)
    index = np.arange(demes)
    left, right = np.maximum(index - 1, 0), np.minimum(index + 1, demes - 1)
    for _ in range(whole_number("generations", generations, 0, MAX_COUNT)):
        p = (1 - migration) * p + migration / 2 * (p[left] + p[right])
        p = random.binomial(copies, np.clip(p + mutation * (1 - 2 * p), 0, 1)) / copies
    deme = np.repeat(index, per_deme)
    columns = {"population": [f"deme{d + 1}" for d in deme], "x": deme + 1.0, "y": 0.0}
    g = draw_snps(lambda loci: p[deme, loci].T, pl.DataFrame(columns), n_loci, missing, random)
    q = (deme[:, None] == index).astype(np.float64)
    return replace(g, name="cline", truth=Truth(q=q, p=p))
