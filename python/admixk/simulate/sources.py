"""Seeded simulators whose truth is known. Their defaults are the two worlds of the tutorial
"Choosing K in genetic clustering" (Tidy Ecology, 2026)."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.errors import AdmixkError, number, whole_number
from admixk.genotypes import Genotypes, Truth, locus_table, numbered_individuals
from admixk.readers.labels import locus_batches
from admixk.settings import check_seed

Floats = NDArray[np.float64]

MAX_GENOTYPES = 10**11
MAX_COUNT = 10**8


def discrete(
    n_individuals: int = 120,
    n_loci: int = 150,
    k: int = 2,
    *,
    fst: float = 0.15,
    admixed: float = 1 / 3,
    alpha: float | None = None,
    weights: Sequence[float] | None = None,
    ancestral: tuple[float, float] = (0.15, 0.85),
    missing: float = 0.0,
    seed: int = 1,
) -> Genotypes:
    """Balding-Nichols sources, with pure individuals first and admixed ones last.

    `k=1` gives a panmictic sample. The result's `truth` has `q` (individuals x K) and `p`.

    Args:
        fst: The drift F of each source from the ancestral frequencies.
        admixed: The share of individuals that are admixed.
        alpha: Draw admixed ancestry from Dirichlet(alpha). By default it is uniform over the middle
            70% of the simplex, which for two sources is U(0.15, 0.85).
        weights: The sources' relative shares of the pure individuals. Equal by default.
        ancestral: The range of the uniform ancestral frequencies.
        missing: The chance that a call is missing.
    """
    _check_size(n_individuals, n_loci)
    k = whole_number("k", k, 1, min(n_individuals, _core.MAX_K))
    fst = number("fst", fst, 1e-9, 1 - 1e-9)
    low = number("The lowest ancestral frequency", ancestral[0], 1e-6, 1 - 1e-6)
    high = number("The highest ancestral frequency", ancestral[1], low, 1 - 1e-6)
    n_admixed = round(number("admixed", admixed, 0, 1) * n_individuals) if k > 1 else 0
    shares = np.array([number("A weight", w, 1e-9, 1e9) for w in ([1] * k if weights is None else weights)])
    if len(shares) != k:
        raise AdmixkError(f"weights must have one value for each of the {k} sources.")
    random = np.random.default_rng(check_seed(seed))

    start = random.uniform(low, high, n_loci)
    p = random.beta(start * (1 / fst - 1), (1 - start) * (1 / fst - 1), (k, n_loci))
    ends = np.round(np.cumsum(shares) / shares.sum() * (n_individuals - n_admixed)).astype(int)
    source = np.repeat(np.arange(k), np.diff(ends, prepend=0))
    if alpha is None:
        mixed = 0.7 * random.dirichlet(np.ones(k), n_admixed) + 0.3 / k
    else:
        mixed = random.dirichlet(np.full(k, number("alpha", alpha, 1e-3, 1e6)), n_admixed)
    q = np.vstack([np.eye(k)[source], mixed])
    columns = {"population": [f"source{s + 1}" for s in source] + ["admixed"] * n_admixed}
    g = _draw(lambda loci: p[:, loci].T @ q.T, pl.DataFrame(columns), n_loci, missing, random)
    return replace(g, name="discrete", truth=Truth(q=q, p=p))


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
    _check_size(demes * per_deme, n_loci)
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
    g = _draw(lambda loci: p[deme, loci].T, pl.DataFrame(columns), n_loci, missing, random)
    q = (deme[:, None] == index).astype(np.float64)
    return replace(g, name="cline", truth=Truth(q=q, p=p))


def _check_size(n_individuals: int, n_loci: int) -> None:
    n = whole_number("n_individuals", n_individuals, 1, MAX_COUNT)
    if n * whole_number("n_loci", n_loci, 1, MAX_COUNT) > MAX_GENOTYPES:
        raise AdmixkError(f"A simulation holds at most {MAX_GENOTYPES:,} genotypes. Ask for fewer.")


def _draw(
    frequencies: Callable[[slice], Floats],
    columns: pl.DataFrame,
    n_loci: int,
    missing: float,
    random: np.random.Generator,
) -> Genotypes:
    """Binomial genotypes from `frequencies(loci)`, which is loci x individuals."""
    missing, n = number("missing", missing, 0, 1), len(columns)
    builder = _core.Builder(n)
    # In batches, so that memory holds little more than the packed result.
    for batch in locus_batches(n_loci, n):
        f = frequencies(batch).astype(np.float32, order="C")
        draw = random.random(f.shape, dtype=np.float32)
        dosages = (draw < f * f).astype(np.int8) + (draw < f * (2 - f))
        if missing:
            dosages[random.random(f.shape, dtype=np.float32) < missing] = -1
        builder.push_dosages(dosages)
    loci = locus_table(
        n_loci, contig=pl.lit("1"), position=pl.int_range(1, n_loci + 1), alleles=pl.lit(["A", "C"])
    )
    return Genotypes(builder.finish(), numbered_individuals(n).hstack(columns), loci, layout="simulated")
