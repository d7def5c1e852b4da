"""The evidence by which to check a verdict, as in docs/diagnosis.md. Its spatial models also stand alone."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arguments import check_threads, whole_number
from admixk.arrays import Floats, Indices
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called, require_genotypes
from admixk.data.low_depth import note_one_copy
from admixk.data.markers import Markers, rows_in_order
from admixk.errors import AdmixkError, Stopped, counted
from admixk.geo.coordinates import Coordinates
from admixk.geo.sites import group_points
from admixk.judging.answer.clines import usable_coordinates
from admixk.judging.assessment import Assessment, screened
from admixk.judging.residuals import pair_table
from admixk.models import spatial
from admixk.models.pca.held_out import MIN_INDIVIDUALS
from admixk.models.pca.textbook import decompose
from admixk.models.runs import Job, Optimiser, run_jobs
from admixk.models.spatial import distance
from admixk.models.spatial.construct import Layers, compare_models
from admixk.models.spatial.spacemix import Geogenetic, locate
from admixk.notes import Note
from admixk.results.answer import Answer, tabulate
from admixk.results.result import Result

BOUNDARIES = {"k": pl.Int64, "larger_k": pl.Int64, "moved": pl.Float64}

# The most loci of a refit, which bounds the cost of five refits at every K.
MAX_REFIT_LOCI = 8000
# The loci are halved by runs of adjacent ones. So few runs seldom part linked loci.
N_BLOCKS = 40
# The refits' tolerance. Only each individual's main source is read, which settles long before the likelihood
# does.
TOLERANCE = 3e-5
# From this many individuals, a first start spends two thirds of its time on a search among modes. A refit is
# then a later start, which has none. With fewer that would be no quicker, and real clusters would fall apart.
MIN_FOR_LATER_START = 192
# Sampling is evened out over this many areas, which is enough to tell dense patches from sparse ones.
N_AREAS = 15
# No area keeps more individuals than this quantile of the areas' sizes. The minimum would let one sparse area
# empty all the others.
AREA_QUANTILE = 0.25
# But every area may keep this many, for samples in which most areas have one or two.
MIN_PER_AREA = 3
STABILITY = {"k": pl.Int64, "refit": pl.String, "individual": pl.String, "stability": pl.Float64}

# The principal components that are kept, at the least. A plot of the first two pairs needs four.
MIN_AXES = 4
# The next three keep the spatial models to a few seconds. Their cost is cubic in the
# pooled samples, and conStruct is fitted for each number of layers in each fold.
MAX_SAMPLES = 24
MAX_LAYERS = 5
N_FOLDS = 4

Tables = dict[str, pl.DataFrame]


def gather_evidence(
    g: Genotypes, result: Result, answer: Answer, assessment: Assessment, *, refit: bool, threads: int
) -> tuple[Tables, list[Note]]:
    """The tables of a diagnosis, and notes on them."""
    grounds = answer.grounds
    evidence = {"tests": tabulate(grounds), "curve": curve(result), "boundaries": boundaries(result)}
    # Clones vary at their heterozygous loci, yet have no principal component.
    has_axes = "pc1" in assessment.spectrum.components
    is_small = len(assessment.sample_rows) < MIN_INDIVIDUALS
    if not has_axes or is_small or grounds is None or grounds.basis == "too_little":
        return evidence, []

    # `chosen` counts among the answer's sample, and `rows` among all. Both are in the order of the data.
    chosen = draw(assessment.groups, distance.MAX_INDIVIDUALS)
    chosen = chosen[np.argsort(assessment.sample_rows[chosen])]
    rows = assessment.sample_rows[chosen]
    by_position = rows_in_order(g)
    loci = by_position[np.isin(by_position, assessment.sample_loci)]
    markers = Markers.at(g.calls, loci, np.isin(np.arange(g.n_individuals), rows), threads)
    notes = _note_subsample(result, assessment, markers)

    sample = Genotypes(markers.calls, g.individuals[rows], g.loci[markers.loci])
    ordination = decompose(sample, threads, max(grounds.n_axes, MIN_AXES)).components
    fit = result.fit(result.recommended_k or min(result.fits))
    q = np.nan_to_num(fit.q[rows], nan=1 / fit.k)
    residuals = pair_table(markers.calls, q, result.individuals["individual"][rows], threads)
    evidence |= {"ordination": ordination, "residuals": residuals}

    # If they cannot be used, the assessment has noted why.
    coordinates, _ = usable_coordinates(g.individuals, rows)
    if coordinates:
        located = np.flatnonzero(coordinates.known[rows])
        evidence |= _isolation_by_distance(g, assessment, chosen[located], coordinates, threads)
    if not refit:
        return evidence, notes

    if coordinates:
        points = coordinates.take(rows).cartesian()
    else:
        located = np.arange(len(rows))
        points = assessment.spectrum.components[rows, 1:3].to_numpy()
    seed = result.provenance.settings.optimiser.seed
    evidence["stability"] = stability(result, markers, points, seed)
    spatial_tables, spatial_notes = _spatial_models(g, markers.keep(located), coordinates, grounds.n_axes)
    return evidence | spatial_tables, notes + spatial_notes


def draw(groups: Indices, count: int) -> Indices:
    """The positions of at most `count` individuals, from each group in turn, so that small groups stay."""
    shuffled = np.random.default_rng(0).permutation(len(groups))
    rank_in_group = np.empty(len(groups), np.intp)
    for group in np.unique(groups):
        members = shuffled[groups[shuffled] == group]
        rank_in_group[members] = np.arange(len(members))
    return np.argsort(rank_in_group, kind="stable")[:count]


def _note_subsample(result: Result, assessment: Assessment, markers: Markers) -> list[Note]:
    any_fit = result.fit(min(result.fits))
    n_fitted = int(np.isfinite(any_fit.fitted_q[:, 0]).sum())
    if len(markers.rows) < n_fitted or markers.calls.n_loci < len(assessment.subset.loci):
        used = f"{len(markers.rows):,} individuals and {markers.calls.n_loci:,} unlinked loci"
        return [Note("used_subsample", f"The diagnosis used {used}.")]
    return []


def _isolation_by_distance(
    g: Genotypes, assessment: Assessment, chosen: Indices, coordinates: Coordinates, threads: int
) -> Tables:
    """Among the `chosen` of the answer's sample, at its loci."""
    sides = None if assessment.sides is None else assessment.sides[chosen]
    loci = assessment.sample_loci
    at_loci = replace(g, calls=g.calls.select_loci(loci.tolist()), loci=g.loci[loci])
    found = distance.compare(at_loci, assessment.sample_rows[chosen], coordinates, threads, sides)
    return {"mantel": found.correlation, "by_distance": found.by_distance, "pairs": found.pairs}


def _spatial_models(
    g: Genotypes, markers: Markers, coordinates: Coordinates | None, n_axes: int
) -> tuple[Tables, list[Note]]:
    """SpaceMix, and with coordinates conStruct. A model that refuses the data gets a note instead."""
    tables: Tables = {}
    notes: list[Note] = []
    try:
        markers = markers.at_most(len(markers.rows), spatial.MAX_LOCI)
        pooled = spatial.Pools.of_markers(markers, g.individuals, coordinates, MAX_SAMPLES, [])
        text = f"The spatial models used {pooled.n_samples} pooled samples and {markers.calls.n_loci:,} loci."
        notes.append(Note("spatial_models_used", text))
        if g.has_likelihoods:
            notes.append(note_one_copy("A spatial model"))
        geogenetic = locate(pooled, moves=True, admixture=False)
        tables |= {"samples": pooled.members, "geogenetic": geogenetic.positions}
        if coordinates:
            max_layers = min(max(n_axes + 1, 2), MAX_LAYERS)
            layers = compare_models(pooled, max_layers, N_FOLDS)
            tables["layer_models"] = layers.comparison
            tables["layers"] = layers.layers
            tables["layer_ancestry"] = layers.ancestry
            supported = f"{counted(layers.supported, 'layer')} {'with' if layers.spatial else 'without'}"
            text = f"On held-out loci, conStruct supports {supported} isolation by distance."
            notes.append(Note("layers_supported", text))
    except Stopped:
        raise
    except AdmixkError as error:
        notes.append(Note("spatial_model_skipped", f"A spatial model was skipped. {error}"))
    return tables, notes


def curve(result: Result) -> pl.DataFrame:
    """The gain in log-likelihood at each K, its ratio to the next, and the excess cross-validation error.

    With distinct sources the gain drops sharply after the last real one. In a gradient it fades slowly.
    """
    gain = pl.col("gain_per_genotype")
    next_gain = pl.when(gain > 0).then(gain).shift(-1)
    error = pl.col("cv_error")
    return result.criteria.select(
        "k", gain, gain_over_next=gain / next_gain, cv_excess=error / error.min() - 1
    )


def boundaries(result: Result) -> pl.DataFrame:
    """For each K and each larger one, the share of individuals that move across a boundary.

    An individual moves if most of its cluster at the larger K is in another cluster than itself at the
    smaller. A real barrier stays put, and the cuts of a gradient move.
    """
    main_clusters = {}
    for k, fit in result.fits.items():
        if k > 1:
            q = fit.fitted_q
            main_clusters[k] = q[np.isfinite(q[:, 0])].argmax(axis=1)
    rows = []
    for k, larger_k in combinations(sorted(main_clusters), 2):
        counts = cross_tabulate(main_clusters[k], main_clusters[larger_k])
        n_stayed = counts.max(axis=0).sum()
        rows.append((k, larger_k, 1 - n_stayed / counts.sum()))
    return pl.DataFrame(rows, BOUNDARIES, orient="row")


def cross_tabulate(first: Indices, second: Indices) -> Indices:
    """The number of individuals with each label in `first` (rows) and each in `second` (columns)."""
    counts = np.zeros((first.max() + 1, second.max() + 1), np.intp)
    np.add.at(counts, (first, second), 1)
    return counts


def stability(result: Result, markers: Markers, points: Floats, seed: int) -> pl.DataFrame:
    """A row per K, kind of refit and individual, with the overlap of its cluster there and in the sweep.

    Args:
        points: The individuals' coordinates, or else their principal components. They show where sampling
            is dense.
    """
    markers = markers.at_most(len(markers.rows), MAX_REFIT_LOCI)
    overlaps: dict[tuple[int, str], list[Floats]] = {}
    for kind, members, loci in _subsamples(markers, points, seed):
        for k, overlap in _refit(result, markers, members, loci, seed).items():
            overlaps.setdefault((k, kind), []).append(overlap)

    ids = result.individuals["individual"].gather(markers.rows)
    tables = [pl.DataFrame(schema=STABILITY)]
    for (k, kind), values in sorted(overlaps.items()):
        n_refits = np.isfinite(values).sum(axis=0)
        mean = np.nansum(values, axis=0) / np.maximum(n_refits, 1)
        table = pl.DataFrame({"k": k, "refit": kind, "individual": ids, "stability": mean}, STABILITY)
        tables.append(table.filter(n_refits > 0))
    return pl.concat(tables)


def _subsamples(markers: Markers, points: Floats, seed: int) -> list[tuple[str, Indices, Indices]]:
    """The kind of each refit, with its individuals and its loci."""
    random = np.random.default_rng(seed)
    everybody = np.arange(len(markers.rows))
    all_loci = np.arange(markers.calls.n_loci)
    block_of_locus = all_loci * N_BLOCKS // len(all_loci)
    half_of_block = random.permutation(N_BLOCKS) % 2
    half = half_of_block[block_of_locus]
    third = random.permutation(len(everybody)) % 3
    return [
        ("loci", everybody, all_loci[half == 0]),
        ("loci", everybody, all_loci[half == 1]),
        ("individuals", everybody[third != 0], all_loci),
        ("individuals", everybody[third != 1], all_loci),
        ("evened", _evened(points, random), all_loci),
    ]


def _evened(points: Floats, random: "np.random.Generator") -> Indices:
    """About as many individuals from each area, as the dense patches of a gradient would make clusters."""
    located = random.permutation(np.flatnonzero(np.isfinite(points).all(axis=1)))
    # Complete linkage gives areas of about equal width.
    areas = group_points(points[located], N_AREAS, "complete")
    quota = max(int(np.quantile(np.bincount(areas), AREA_QUANTILE)), MIN_PER_AREA)
    kept = [located[areas == area][:quota] for area in range(areas.max() + 1)]
    return np.sort(np.concatenate(kept))


def _refit(result: Result, markers: Markers, members: Indices, loci: Indices, seed: int) -> dict[int, Floats]:
    """At each K, every individual's overlap after one refit. Those that it leaves out have NaN."""
    ks = [k for k in result.fits if 1 < k <= len(members)]
    if not ks or len(loci) == 0:
        return {}
    calls = markers.calls.select_loci(loci.tolist()).select_individuals(members.tolist(), markers.threads)
    number = 2 if len(members) >= MIN_FOR_LATER_START else 1
    jobs = [Job(k, "start", number) for k in ks]
    runs = run_jobs(calls, jobs, Optimiser(tolerance=TOLERANCE, seed=seed), markers.threads)
    overlaps = {}
    for k, run in zip(ks, runs, strict=True):
        before = result.fit(k).q[markers.rows[members]].argmax(axis=1)
        after = run.q.reshape(-1, k).argmax(axis=1)
        overlaps[k] = np.full(len(markers.rows), np.nan)
        overlaps[k][members] = jaccard(before, after)
    return overlaps


def jaccard(before: Indices, after: Indices) -> Floats:
    """For each individual, those in its cluster both times, as a share of those in it either time."""
    in_both = cross_tabulate(before, after)[before, after]
    in_either = np.bincount(before)[before] + np.bincount(after)[after] - in_both
    overlap: Floats = in_both / in_either
    return overlap


def isolation_by_distance(
    g: Genotypes, *, screen: bool = True, threads: int | None = None
) -> distance.Distances:
    """Compare genetic with geographic distance, in at most 600 individuals and 10,000 loci.

    Genetic distance is the share of allele copies that two individuals do not have in common: for
    diploid SNPs, the Manhattan distance over twice the loci. Fst is (Ht - Hs) / Ht between sites,
    summed over pairs, from diversities that are unbiased at any sample size.

    Unless `screen` is False, it leaves out the individuals and loci that a sweep would set aside.

    With genotype likelihoods that distance would grow as depth falls. It is then the chance that a random
    copy of each differs, which does not, and Fst comes only from sites with two or more individuals.
    """
    threads = check_threads(threads)
    g = qc(g)
    coordinates = Coordinates.require(g.individuals, "Isolation by distance")
    is_used = _drawn(find_called(g, threads) & coordinates.known, distance.MAX_INDIVIDUALS)
    subset, _ = screened(g, is_used, screen, threads)
    g, is_used = subset.at_loci(g, is_used)
    if is_used.sum() < 3:
        raise AdmixkError("Isolation by distance needs three individuals with calls and coordinates.")
    return distance.compare(g, np.flatnonzero(is_used), coordinates, threads, None)


def construct(
    g: Genotypes,
    k: int = 4,
    *,
    folds: int = 5,
    samples: int = 40,
    screen: bool = True,
    threads: int | None = None,
) -> Layers:
    """Fit conStruct's spatial and non-spatial models, and find how many layers the data support.

    Args:
        g: Its individuals need `longitude` and `latitude`, or `x` and `y`.
        k: The most layers to try.
        folds: Blocks of adjacent loci, each held out in turn.
        samples: Nearby individuals are pooled into at most this many. Time grows with its cube.
        screen: Set aside what a sweep would: duplicates, relatives, outgroups, low depth and outlier loci.
    """
    k = whole_number("k", k, 1, 20)
    folds = whole_number("folds", folds, 2, 100)
    Coordinates.require(require_genotypes(g).individuals, "construct")
    return compare_models(_pools(g, samples, screen, threads), k, folds)


def spacemix(
    g: Genotypes,
    *,
    positions: bool = True,
    admixture: bool = False,
    samples: int = 40,
    screen: bool = True,
    threads: int | None = None,
) -> Geogenetic:
    """Place the samples so that their covariance decays with distance. Clumps suggest clusters.

    Args:
        g: Coordinates, if it has them, centre each position's prior.
        positions: Whether positions are estimated, or held at the coordinates.
        admixture: Whether each sample may draw some ancestry from a second position.
        samples: Individuals are pooled into at most this many, by their coordinates, or else their
            populations, or else their genotypes.
        screen: Set aside what a sweep would: duplicates, relatives, outgroups, low depth and outlier loci.
    """
    for name, value in (("positions", positions), ("admixture", admixture)):
        if not isinstance(value, bool | np.bool_):
            raise AdmixkError(f"{name} must be True or False, not {value!r}.")
    return locate(_pools(g, samples, screen, threads), moves=bool(positions), admixture=bool(admixture))


def _drawn(is_usable: NDArray[np.bool_], most: int) -> NDArray[np.bool_]:
    """At most so many at random, and the same on every call. Only those need to be screened."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_usable))[:most]
    return np.isin(np.arange(len(is_usable)), rows)


def _pools(g: Genotypes, max_samples: int, screen: bool, threads: int | None) -> spatial.Pools:
    """From unlinked loci. If there are coordinates, individuals without any are left out."""
    max_samples = whole_number("samples", max_samples, spatial.MIN_SAMPLES, spatial.MAX_SAMPLES)
    threads = check_threads(threads)
    g = qc(g)
    coordinates, notes = Coordinates.find(g.individuals)
    is_usable = find_called(g, threads) & (coordinates.known if coordinates else True)
    is_drawn = _drawn(is_usable, spatial.MAX_INDIVIDUALS)
    subset, of_screen = screened(g, is_drawn, screen, threads)
    markers = Markers.of(*subset.at_loci(g, is_drawn), threads)
    used = markers.at_most(spatial.MAX_INDIVIDUALS, spatial.MAX_LOCI).unlinked()
    if is_usable.sum() > spatial.MAX_INDIVIDUALS or used.calls.n_loci < markers.calls.n_loci:
        text = f"It used {len(used.rows):,} individuals and {used.calls.n_loci:,} unlinked loci."
        notes.append(Note("used_subsample", text))
    return spatial.Pools.of_markers(used, g.individuals, coordinates, max_samples, notes + of_screen)
