"""Who stays together when the model is fitted again to other loci or other individuals."""

import numpy as np
import polars as pl

from admixk.arrays import Floats, Indices
from admixk.data.coordinates import group_points
from admixk.data.markers import Markers
from admixk.judging.diagnosis.fits import cross_tabulate
from admixk.models.optimiser import Optimiser
from admixk.models.runs import Job, run_jobs
from admixk.results.result import Result

# A judgement, which bounds the cost of five refits at every K.
MAX_LOCI = 8000
# The loci are halved by runs of adjacent ones. A judgement: so few runs seldom part linked loci.
N_BLOCKS = 40
# The refits' tolerance. A judgement: only each individual's main source is read, which settles long before
# the likelihood does.
TOLERANCE = 3e-5
# From this many individuals, a first start spends two thirds of its time on a search among modes. A refit is
# then a later start, which has none. With fewer that would be no quicker, and real clusters would fall apart.
MIN_FOR_LATER_START = 192
# Sampling is evened out over this many areas. A judgement: enough to tell dense patches from sparse ones.
N_AREAS = 15
# No area keeps more individuals than this quantile of the areas' sizes. A judgement: the minimum would let
# one sparse area empty all the others.
AREA_QUANTILE = 0.25
# But every area may keep this many. A judgement, for samples in which most areas have one or two.
MIN_PER_AREA = 3
SCHEMA = {"k": pl.Int64, "refit": pl.String, "individual": pl.String, "stability": pl.Float64}


def measure(result: Result, markers: Markers, points: Floats, seed: int) -> pl.DataFrame:
    """A row per K, kind of refit and individual, with the overlap of its cluster there and in the sweep.

    Args:
        points: The individuals' coordinates, or else their principal components. They show where sampling
            is dense.
    """
    markers = markers.at_most(len(markers.rows), MAX_LOCI)
    overlaps: dict[tuple[int, str], list[Floats]] = {}
    for kind, members, loci in _subsamples(markers, points, seed):
        for k, overlap in _refit(result, markers, members, loci, seed).items():
            overlaps.setdefault((k, kind), []).append(overlap)

    ids = result.individuals["individual"].gather(markers.rows)
    tables = [pl.DataFrame(schema=SCHEMA)]
    for (k, kind), values in sorted(overlaps.items()):
        n_refits = np.isfinite(values).sum(axis=0)
        mean = np.nansum(values, axis=0) / np.maximum(n_refits, 1)
        table = pl.DataFrame({"k": k, "refit": kind, "individual": ids, "stability": mean}, SCHEMA)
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
