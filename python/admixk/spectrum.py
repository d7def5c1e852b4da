"""Principal components, and which of them are structure (after Patterson, Price & Reich 2006)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core, tracy_widom
from admixk.arrays import Floats
from admixk.checks import find_called
from admixk.errors import whole_number
from admixk.forking import fork_safe
from admixk.genotypes import Genotypes
from admixk.markers import Markers
from admixk.settings import check_threads

MOST_INDIVIDUALS = 2000
MOST_LOCI = 200_000
N_AXES = 10
MOST_TESTED = 150
# An axis that noise could pass for lives on a third of the individuals. This allows for chance.
SPREAD = 3.9
# A source's axis passes Tracy-Widom at this level...
STRICT_LEVEL = 0.001
# ...and stands so far above noise, whose edge is at 2, that over half its variance is signal.
LEAST_HEIGHT = 2.17
BLOCKS = 40

SOURCE, WEAK, KIN, REGION = "source", "too weak", "a few individuals", "one region of the genome"
AXES = {
    "axis": pl.Int64,
    "eigenvalue": pl.Float64,
    "variance_share": pl.Float64,
    "effective_individuals": pl.Float64,
    "effective_markers": pl.Float64,
    "tracy_widom": pl.Float64,
    "p_value": pl.Float64,
    "stands_clear": pl.Boolean,
    "reading": pl.String,
}


@dataclass(frozen=True, eq=False)
class Spectrum:
    """`docs/criteria.md` defines the columns.

    Attributes:
        axes: A row per axis that could be tested.
        components: A row per individual: its id, and `pc1`, `pc2` and so on.
        notes: What was left out to bound the cost, or for linkage.
    """

    axes: pl.DataFrame
    components: pl.DataFrame
    notes: list[str]


@fork_safe
def pca(g: Genotypes, n_axes: int = N_AXES, *, threads: int | None = None) -> Spectrum:
    """The leading principal components, with a Tracy-Widom test of each.

    Loci in linkage disequilibrium are pruned first. Above 2,000 individuals the axes come from a
    random 2,000, and everybody is projected on them.
    """
    threads = check_threads(threads)
    markers = Markers.of(g, find_called(g, threads), threads)
    unlinked = markers.at_most(len(markers.rows), MOST_LOCI).unlinked()
    return analyse(
        unlinked, g.individuals, whole_number("n_axes", n_axes, 1, _core.MAX_K), markers.calls.n_loci
    )


def analyse(markers: Markers, individuals: pl.DataFrame, n_axes: int, n_varying: int) -> Spectrum:
    ids, calls, threads = individuals["individual"].to_frame(), markers.calls, markers.threads
    if calls.n_loci == 0:
        return Spectrum(pl.DataFrame(schema=AXES), ids, [])
    drawn, notes, sample = markers.draw(MOST_INDIVIDUALS), [], calls
    if calls.n_loci < n_varying:
        notes.append(f"It used {calls.n_loci:,} unlinked loci of the {n_varying:,} that vary.")
    if len(drawn) < calls.n_individuals:
        notes.append(f"It used {len(drawn):,} individuals, drawn at random.")
        sample = calls.select_individuals(drawn.tolist(), threads)
    # Missing calls are zeros, which shrink an individual's variance in proportion.
    rates = calls.individual_totals(threads)[:, 0] / calls.n_loci
    rates = np.maximum(rates / rates.mean(), 0.2)
    scale = 1 / np.sqrt(rates[drawn])
    gram = sample.gram(threads)
    del sample  # Up to 100 MB, which would otherwise add to the peak.
    gram *= np.outer(scale, scale)
    eigenvalues, vectors = _core.eigenpairs(gram, MOST_TESTED)
    values = np.array([value for value in eigenvalues if value > 1e-6 * eigenvalues[0]])
    n_axes = min(n_axes, len(values))
    if n_axes == 0:
        return Spectrum(pl.DataFrame(schema=AXES), ids, notes)
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])])

    def project(first: int) -> tuple[Floats, Floats]:
        batch = vectors[:, first : first + n_axes]
        weights = np.zeros((calls.n_individuals, batch.shape[1]))
        weights[drawn] = batch * scale[:, None]
        return calls.gram_times(weights, BLOCKS, threads)

    def energy(axis: int) -> Floats:
        """An axis's variance in each block of loci. Later axes cost a pass, and are seldom asked for."""
        first = axis - axis % n_axes
        if first not in energies:
            energies[first] = project(first)[1]
        return energies[first][:, axis - first]

    energies: dict[int, Floats] = {}
    images, energies[0] = project(0)
    scores = np.full((len(ids), n_axes), np.nan)
    scores[markers.rows] = _scores(images / rates[:, None], drawn, values[:n_axes] * values.mean())
    components = ids.hstack(
        [pl.Series(f"pc{axis + 1}", scores[:, axis], nan_to_null=True) for axis in range(n_axes)]
    )
    return Spectrum(
        _test(gram, values, vectors, energy if calls.n_loci >= 1000 else None, n_axes), components, notes
    )


def _scores(images: Floats, drawn: NDArray[np.intp], squares: Floats) -> Floats:
    """Those left out of the sample project closer to the origin, so they are given its spread."""
    scores: Floats = images / np.sqrt(squares)
    others = np.ones(len(scores), bool)
    others[drawn] = False
    if others.sum() >= 100:
        scores[others] *= scores[drawn].std(axis=0) / np.maximum(scores[others].std(axis=0), 1e-300)
    return scores


def statistic(top: float, noise: Floats, count: int, share: float = 1.0) -> tuple[float, float, float]:
    """The effective markers, the Tracy-Widom statistic, and the height of the largest of `count` eigenvalues.

    `noise` are the eigenvalues that show what chance gives. Both sides of the matrix are cut to `share`.
    """
    size, total = len(noise), float(noise.sum())
    markers = (size + 2) * total**2 / max(size * float(noise @ noise) - total**2, 1e-12 * total**2)
    n, m, relative = share * markers, share * count, top * size / total
    roots = max(n - 1, 0.1) ** 0.5, m**0.5
    x = (n * relative - sum(roots) ** 2) / (sum(roots) * (1 / roots[0] + 1 / roots[1]) ** (1 / 3))
    return markers, x, (relative - 1 - m / n) / (m / n) ** 0.5


def _test(
    gram: Floats, values: Floats, vectors: Floats, energy: Callable[[int], Floats] | None, n_axes: int
) -> pl.DataFrame:
    """Rare alleles, inbreeding and drift make some individuals noisier than others, and chance axes
    then live on those few. So each axis is tested as if the matrix had only the individuals it lives on.
    """
    n_tested = min(vectors.shape[1], max(len(values) - 9, min(len(values) // 2, len(values) - 4), 0))
    spreads = 1 / np.square(np.square(vectors[:, :n_tested])).sum(axis=0)
    rows, n_clear = [], 0
    for axis, spread in enumerate(spreads):
        left, share = len(values) - axis, min(1, SPREAD * spread / len(gram))
        rows.append(statistic(values[axis], values[axis:], left, share))
        # A huge eigenvalue inflates the estimate of noise enough to hide itself, and those before it.
        # Where one stands clear of the rest by far more than chance, all up to it are significant.
        _, x, height = statistic(values[axis], values[axis + 1 :], left, share)
        if 2 * axis < len(values) and x > 8 + 400 / left**2 and height > LEAST_HEIGHT:
            n_clear = axis + 1
        if axis >= max(n_axes, 2 * n_clear) and rows[-1][1] < -1:
            break
    markers, x, heights = np.reshape(rows, (-1, 3)).T
    tested, p_values = np.arange(len(rows)), tracy_widom.tail(x)
    is_strong = np.logical_and.accumulate(
        (tested < n_clear) | (p_values < STRICT_LEVEL) & (heights > LEAST_HEIGHT)
    )
    readings: list[str | None] = [None if strong else WEAK for strong in is_strong]
    for axis in tested[is_strong]:
        # Relatives do not count towards the limit, or a dozen duplicates would hide every source.
        if axis - readings.count(KIN) == n_axes:
            break
        signal, vector = values[axis] - values[axis + 1 :].mean(), vectors[:, axis]
        if not _is_shared(gram, vector, signal):
            readings[axis] = KIN
            continue
        is_regional = energy is not None and _is_regional(energy(axis), signal)
        readings[axis] = REGION if is_regional else SOURCE
        gram -= np.outer(signal * vector, vector)
    top = values[tested]
    columns = tested + 1, top / values.mean(), top / values.sum(), spreads[tested], markers, x, p_values
    return pl.DataFrame([*columns, tested < n_clear, readings], schema=AXES, orient="col")


def _is_shared(gram: Floats, vector: Floats, signal: float) -> bool:
    """Whether most of an axis is left without each individual's likeness to itself and to its two
    closest partners. Outliers and relatives fail, and groups of six or more pass."""
    terms = gram * vector
    terms *= vector[:, None]
    np.fill_diagonal(terms, 0)
    for _ in range(min(2, len(vector) // 15)):
        terms[np.arange(len(terms)), terms.argmax(axis=1)] = 0
    return bool(terms.sum() > signal / 2)


def _is_regional(energies: Floats, signal: float) -> bool:
    """Whether two blocks of loci carry most of an axis, as they do around an inversion."""
    return bool((np.sort(energies)[-2:] - np.median(energies)).sum() > signal / 2)
