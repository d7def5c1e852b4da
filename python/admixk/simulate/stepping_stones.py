"""Demes that exchange migrants with their neighbours."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from admixk.arguments import check_seed, number, whole_number
from admixk.arrays import Floats, Indices
from admixk.data.genotypes import Genotypes
from admixk.errors import AdmixkError
from admixk.io.dataset import Truth
from admixk.simulate.sources import MAX_COUNT, check_size, draw_snps

# A judgement: every generation redraws every deme at every locus, so larger grids are impractical.
MAX_DEMES = 10_000


def cline(
    demes: int = 20,
    per_deme: int = 6,
    n_loci: int = 150,
    *,
    rows: int = 1,
    barrier: float = 1.0,
    sampled: Iterable[int] | None = None,
    deme_size: int = 60,
    generations: int = 2500,
    migration: float = 0.06,
    mutation: float = 2e-4,
    missing: float = 0.0,
    seed: int = 1,
) -> Genotypes:
    """A line or grid of demes that exchange migrants with their neighbours: a gradient, not clusters.

    All frequencies start at 0.5. The result's `truth.p` is demes x loci, `truth.q` marks each
    individual's deme, and the `x` and `y` columns of its individuals are the deme's position.

    Args:
        demes: The demes in each row.
        per_deme: Individuals sampled from each deme.
        rows: More than one makes a grid.
        barrier: Multiplies migration between the left and right halves. 0 cuts it.
        sampled: The demes to sample, such as 1-4,9-12,17-20. By default all.
            They are numbered from 1, row by row. In Python, give their numbers.
        deme_size: Diploids that breed in each deme.
        generations: Generations of migration, mutation and drift.
        migration: The share of a deme that its neighbours replace each generation.
            It comes equally from two, or four in a grid. A deme keeps the share of a neighbour that it lacks.
        mutation: The symmetric mutation rate per generation.
        missing: The chance that a call is missing.
    """
    demes = whole_number("demes", demes, 1, MAX_DEMES)
    rows = whole_number("rows", rows, 1, MAX_DEMES // demes)
    n_demes = rows * demes
    sampled_demes = _sampled_demes(sampled, n_demes)
    per_deme = whole_number("per_deme", per_deme, 1, MAX_COUNT)
    check_size(max(len(sampled_demes) * per_deme, n_demes), n_loci)
    gene_copies = 2 * whole_number("deme_size", deme_size, 1, MAX_COUNT)
    migration = number("migration", migration, 0, 1)
    mutation = number("mutation", mutation, 0, 1)
    random = np.random.default_rng(check_seed(seed))
    barrier = number("barrier", barrier, 0, 1)
    generations = whole_number("generations", generations, 0, MAX_COUNT)

    # Rounding decides some binomial draws, so reordering this arithmetic would change each seed's data.
    p: Floats = np.full((rows, demes, n_loci), 0.5)
    for _ in range(generations):
        p = (1 - migration) * p + migration * _migrant_frequencies(p, barrier)
        p = np.clip(p + mutation * (1 - 2 * p), 0, 1)
        p = random.binomial(gene_copies, p) / gene_copies
    p = p.reshape(n_demes, n_loci)

    home_demes = np.repeat(sampled_demes, per_deme)
    row, column = np.divmod(home_demes, demes)
    columns = pl.DataFrame(
        {"population": [f"deme{deme + 1}" for deme in home_demes], "x": column + 1.0, "y": row.astype(float)}
    )
    g = draw_snps(lambda loci: p[home_demes, loci].T, columns, n_loci, missing, random)
    q = (home_demes[:, None] == np.arange(n_demes)).astype(np.float64)
    return replace(g, name="cline", truth=Truth(q=q, p=p))


def _sampled_demes(sampled: Iterable[int] | None, n_demes: int) -> Indices:
    """The demes to sample, in order and numbered from 0."""
    if sampled is None:
        return np.arange(n_demes)
    if isinstance(sampled, str) or not isinstance(sampled, Iterable):
        raise AdmixkError(f"sampled must list the demes' numbers, such as [1, 2, 19, 20], not {sampled!r}.")
    chosen = [whole_number("A deme", deme, 1, n_demes) - 1 for deme in sampled]
    if not chosen:
        raise AdmixkError("sampled is empty. Name at least one deme.")
    return np.unique(chosen)


def _migrant_frequencies(p: Floats, barrier: float) -> Floats:
    """The allele frequencies among each deme's immigrants. `p` is rows x demes x loci."""
    n_rows, n_columns, _ = p.shape
    from_left, from_right = _neighbours(p, axis=1)
    if n_columns > 1:
        # The migrants that the barrier stops are replaced by the deme's own.
        after = n_columns // 2
        before = after - 1
        from_left[:, after] = barrier * from_left[:, after] + (1 - barrier) * p[:, after]
        from_right[:, before] = barrier * from_right[:, before] + (1 - barrier) * p[:, before]
    if n_rows == 1:
        return (from_left + from_right) / 2
    from_below, from_above = _neighbours(p, axis=0)
    return (from_left + from_right + (from_below + from_above)) / 4


def _neighbours(p: Floats, axis: int) -> tuple[Floats, Floats]:
    """The frequencies in the demes before and after each deme. At an edge, a deme is its own neighbour."""
    index = np.arange(p.shape[axis])
    return p.take(index - 1, axis, mode="clip"), p.take(index + 1, axis, mode="clip")
