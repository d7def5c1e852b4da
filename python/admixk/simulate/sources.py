"""Discrete sources with admixed individuals, stepping stones, and what all simulators share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from admixk import _core
from admixk.arguments import check_seed, number, whole_number
from admixk.arrays import Floats, Indices, locus_batches
from admixk.data.genotypes import Genotypes
from admixk.errors import AdmixkError
from admixk.io.dataset import Truth, locus_table, numbered_individuals

# This many take 25 GB at two bits each, so more is likely to be a typing error.
MAX_GENOTYPES = 10**11
# The limit on any one count, such as of individuals, loci or generations.
MAX_COUNT = 10**8
# The core's limit on the alleles at a locus.
MAX_ALLELES = 1000

# Every generation redraws every deme at every locus, so larger grids are impractical.
MAX_DEMES = 10_000


def check_size(n_individuals: int, n_loci: int) -> None:
    n_individuals = whole_number("n_individuals", n_individuals, 1, MAX_COUNT)
    n_loci = whole_number("n_loci", n_loci, 1, MAX_COUNT)
    if n_individuals * n_loci > MAX_GENOTYPES:
        raise AdmixkError(f"A simulation holds at most {MAX_GENOTYPES:,} genotypes. Ask for fewer.")


def source_names(sources: Indices) -> list[str]:
    """The names of sources that are numbered from 0: source1, source2 and so on."""
    return [f"source{source + 1}" for source in sources]


def draw_snps(
    frequencies: Callable[[slice], Floats],
    columns: pl.DataFrame,
    n_loci: int,
    missing: float,
    random: "np.random.Generator",
) -> Genotypes:
    """Diploid SNPs in Hardy-Weinberg proportions, for the individuals that `columns` describes.

    `frequencies(loci)` gives the frequency of the counted allele, as loci x individuals.
    """
    missing = number("missing", missing, 0, 1)
    n_individuals = len(columns)
    builder = _core.Builder(n_individuals)
    for loci in locus_batches(n_loci, n_individuals):
        frequency = frequencies(loci).astype(np.float32, order="C")
        uniform = random.random(frequency.shape, dtype=np.float32)
        has_two_copies = uniform < frequency * frequency
        has_any_copy = uniform < frequency * (2 - frequency)
        dosages = has_two_copies.astype(np.int8) + has_any_copy
        if missing:
            is_missing = random.random(frequency.shape, dtype=np.float32) < missing
            dosages[is_missing] = -1
        builder.push_dosages(dosages)
    return assemble(builder.finish(), columns)


def draw_admixed_snps(
    q: Floats, p: Floats, columns: pl.DataFrame, missing: float, random: "np.random.Generator"
) -> Genotypes:
    """`draw_snps` from ancestry, which is individuals x sources, and frequencies, sources x loci."""
    return draw_snps(lambda loci: p[:, loci].T @ q.T, columns, p.shape[1], missing, random)


def draw_alleles(
    q: Floats, p: Floats, columns: pl.DataFrame, missing: float, random: "np.random.Generator"
) -> Genotypes:
    """Diploid calls from ancestry and from frequencies that are sources x loci x alleles."""
    missing = number("missing", missing, 0, 1)
    n_individuals = len(q)
    _, n_loci, n_alleles = p.shape
    builder = _core.Builder(n_individuals)
    for loci in locus_batches(n_loci, n_individuals * n_alleles):
        # The frequencies and the counts are both loci x individuals x alleles.
        frequencies = np.einsum("ik,kla->lia", q, p[:, loci]).clip(0, 1)
        counts = random.multinomial(2, frequencies).astype(np.uint8)
        is_missing = random.random(counts.shape[:2]) < missing
        counts[is_missing] = 0
        row_per_allele = counts.transpose(0, 2, 1).reshape(-1, n_individuals)
        builder.push_counts(row_per_allele, [n_alleles] * len(counts))
    return assemble(builder.finish(), columns, [str(allele + 1) for allele in range(n_alleles)])


def assemble(calls: _core.Calls, columns: pl.DataFrame, alleles: Sequence[str] = ("A", "C")) -> Genotypes:
    """Simulated calls as `Genotypes`, with numbered individuals and consecutive loci on one contig."""
    individuals = numbered_individuals(len(columns)).hstack(columns)
    positions = pl.int_range(1, calls.n_loci + 1)
    loci = locus_table(calls.n_loci, contig=pl.lit("1"), position=positions, alleles=pl.lit(list(alleles)))
    return Genotypes(calls, individuals, loci, layout="simulated")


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
    n_alleles: int = 2,
    missing: float = 0.0,
    seed: int = 1,
) -> Genotypes:
    """Balding-Nichols sources, with pure individuals first and admixed ones last.

    `k=1` gives a panmictic sample. The result's `truth` has `q` (individuals x K) and `p`.

    Args:
        n_individuals: The number of individuals.
        n_loci: The number of loci.
        k: The number of sources. 1 gives a panmictic sample.
        fst: The drift F of each source from the ancestral frequencies.
        admixed: The share of individuals that are admixed.
        alpha: Draw admixed ancestry from Dirichlet(alpha).
            By default it is uniform over the middle 70% of the simplex: for two sources, U(0.15, 0.85).
        weights: The sources' relative shares of the pure individuals. Equal by default.
        ancestral: The range of the uniform ancestral frequencies.
        n_alleles: With more than two, the ancestral frequencies are uniform over the simplex.
        missing: The chance that a call is missing.
        seed: The same seed gives the same genotypes.
    """
    check_size(n_individuals, n_loci)
    k = whole_number("k", k, 1, min(n_individuals, _core.MAX_K))
    # The beta distribution is undefined if F or an ancestral frequency is exactly 0 or 1.
    fst = number("fst", fst, 1e-9, 1 - 1e-9)
    low = number("The lowest ancestral frequency", ancestral[0], 1e-6, 1 - 1e-6)
    high = number("The highest ancestral frequency", ancestral[1], low, 1 - 1e-6)
    n_admixed = round(number("admixed", admixed, 0, 1) * n_individuals) if k > 1 else 0
    sources = _pure_sources(n_individuals - n_admixed, k, weights)
    random = np.random.default_rng(check_seed(seed))
    n_alleles = whole_number("n_alleles", n_alleles, 2, MAX_ALLELES)

    # Balding-Nichols: a source's frequencies are drawn about the ancestral ones, with variance F p (1 - p).
    concentration = 1 / fst - 1
    if n_alleles == 2:
        ancestral_p = random.uniform(low, high, n_loci)
        p = random.beta(ancestral_p * concentration, (1 - ancestral_p) * concentration, (k, n_loci))
    else:
        ancestral_p = random.dirichlet(np.ones(n_alleles), n_loci)
        p = np.stack([random.dirichlet(locus * concentration, k) for locus in ancestral_p], axis=1)

    q = np.vstack([np.eye(k)[sources], _admixed_ancestry(n_admixed, k, alpha, random)])
    columns = pl.DataFrame({"population": source_names(sources) + ["admixed"] * n_admixed})
    draw = draw_admixed_snps if n_alleles == 2 else draw_alleles
    g = draw(q, p, columns, missing, random)
    return replace(g, name="discrete", truth=Truth(q=q, p=p.reshape(k, -1)))


def _pure_sources(n_pure: int, k: int, weights: Sequence[float] | None) -> Indices:
    """The source of each pure individual, in order of source."""
    if weights is None:
        weights = [1] * k
    shares = np.array([number("A weight", weight, 1e-9, 1e9) for weight in weights])
    if len(shares) != k:
        raise AdmixkError(f"weights must have one value for each of the {k} sources.")
    # Rounding the running totals makes the sizes add up exactly.
    running_totals = np.round(np.cumsum(shares) / shares.sum() * n_pure).astype(int)
    sizes = np.diff(running_totals, prepend=0)
    return np.repeat(np.arange(k), sizes)


def _admixed_ancestry(n_admixed: int, k: int, alpha: float | None, random: "np.random.Generator") -> Floats:
    if alpha is None:
        # The middle 70% of the simplex extends the tutorial's U(0.15, 0.85) to any number of sources.
        return 0.7 * random.dirichlet(np.ones(k), n_admixed) + 0.3 / k
    alpha = number("alpha", alpha, 1e-3, 1e6)
    return random.dirichlet(np.full(k, alpha), n_admixed)


def islands(
    n_individuals: int = 120,
    n_loci: int = 150,
    k: int = 3,
    *,
    spread: float = 0.45,
    seed: int = 1,
    **settings: Any,
) -> Genotypes:
    """`discrete` sources, each panmictic over its own round territory. Its individuals have `x` and `y`.

    The territories lie in a ring, with neighbouring centres one unit apart. An admixed individual
    lives about the mean of its sources' centres.

    Args:
        k: The number of sources.
        spread: A territory's radius. At 0.5 neighbours touch, and at 0 each is one spot.
        settings: As for `discrete`, but nobody is admixed by default.
    """
    settings.setdefault("admixed", 0)
    g = discrete(n_individuals, n_loci, k, seed=seed, **settings)
    assert g.truth is not None
    radius = number("spread", spread, 0, 1e6)

    # Points are complex numbers, x + iy. A chord of the ring from one centre to the next has length 1.
    ring_chord = 2 * np.sin(np.pi / max(k, 2))
    centres = np.exp(2j * np.pi * np.arange(k) / k) / ring_chord
    # Each individual lies anywhere in a disc. The square root makes that uniform in area.
    turns, area_shares = _spatial_random(seed).random((2, n_individuals))
    offsets = radius * np.sqrt(area_shares) * np.exp(2j * np.pi * turns)
    points = g.truth.q @ centres + offsets
    return replace(g, name="islands", individuals=g.individuals.with_columns(x=points.real, y=points.imag))


def secondary_contact(
    n_individuals: int = 120,
    n_loci: int = 150,
    *,
    fst: float = 0.15,
    width: float = 0.2,
    missing: float = 0.0,
    seed: int = 1,
) -> Genotypes:
    """Two `discrete` sources that meet in the middle of a unit square. Its individuals have `x` and `y`.

    Args:
        width: That of the hybrid zone: one over the steepest slope of ancestry along `x`.
    """
    n_individuals = whole_number("n_individuals", n_individuals, 2, MAX_COUNT)
    width = number("width", width, 1e-9, 1e9)
    sources = discrete(n_individuals, n_loci, 2, fst=fst, seed=seed).truth
    assert sources is not None
    random = _spatial_random(seed)
    x = np.sort(random.random(n_individuals))
    y = random.random(n_individuals)
    second_share = (1 + np.tanh(2 * (x - 0.5) / width)) / 2
    q = np.column_stack([1 - second_share, second_share])
    g = draw_admixed_snps(q, sources.p, pl.DataFrame({"x": x, "y": y}), missing, random)
    return replace(g, name="contact", truth=Truth(q=q, p=sources.p))


def _spatial_random(seed: int) -> "np.random.Generator":
    """Random numbers that are independent of those which `discrete` draws from the same seed."""
    return np.random.default_rng([seed, 1])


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
