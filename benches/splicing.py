"""Real data with an exact answer: some labelled populations of one real set, at some of its loci."""

import zlib
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

import admixk
import real_sets
from admixk import Genotypes
from admixk.arrays import indicators
from admixk.data.genotypes import find_called
from admixk.data.markers import Markers
from admixk.models.pca.covariance import Covariance
from worlds.chance import Array, log_uniform

# Sets whose populations are single breeds, herds, peoples or sites, each with the fewest loci to keep.
SOURCES = {
    "alewife": 11,
    "box_turtles": 3000,
    "buffalo": 11,
    "cattle": 12,
    "fig_wasps": 9,
    "frogs": 8,
    "hapmap_founders": 1000,
    "hgdp": 30,
    "jaguars": 13,
    "lobsters": 79,
    "river_turtles": 255,
}
# These peoples are recent mixtures of several sources, so none is one population.
ADMIXED = ["ASW", "MEX"]
MAX_LOCI = 10_000
MIN_MEMBERS = 8
MAX_MEMBERS = 120
MIN_INDIVIDUALS = 16
MIN_FST = 0.02
MIN_MARGIN = 2.0
MAX_ATTEMPTS = 30


def take(g: Genotypes, rows: Array, loci: Array | None = None) -> Genotypes:
    calls = g.calls if loci is None else g.calls.select_loci(loci.tolist())
    calls = calls.select_individuals(rows.tolist(), 1)
    table = g.loci if loci is None else g.loci[loci]
    return replace(g, calls=calls, individuals=g.individuals[rows], loci=table, truth=None)


@cache
def populations(source: str) -> tuple[list[str], Array]:
    """Those that are large enough, and Hudson's Fst between them."""
    g = real_sets.read(source)
    sizes = g.individuals["population"].value_counts().sort("population")
    names = sizes.filter(pl.col("count") >= MIN_MEMBERS, ~pl.col("population").is_in(ADMIXED))["population"]
    place = {name: at for at, name in enumerate(names)}
    fst = np.zeros((len(names), len(names)))
    for first, second, value in admixk.fst(g, threads=1).select("population_1", "population_2", "fst").rows():
        if first in place and second in place:
            fst[place[first], place[second]] = fst[place[second], place[first]] = value
    return names.to_list(), fst


def splice(source: str, k: int, seed: int) -> Genotypes | None:
    """`k` populations that differ detectably, or None if the source has no such."""
    random = np.random.default_rng([zlib.crc32(source.encode()), k, seed])
    g = real_sets.read(source)
    names, fst = populations(source)
    for _ in range(MAX_ATTEMPTS):
        chosen: list[int] = []
        for candidate in random.permutation(len(names)):
            if len(chosen) < k and (fst[candidate, chosen] >= MIN_FST).all():
                chosen.append(candidate)
        if len(chosen) < k:
            continue
        members = [np.flatnonzero((g.individuals["population"] == names[at]).to_numpy()) for at in chosen]
        rows = np.sort(np.concatenate([random.permutation(own)[:MAX_MEMBERS] for own in members]))
        n_loci = round(log_uniform(random, SOURCES[source], max(min(g.n_loci, MAX_LOCI), SOURCES[source])))
        spliced = take(g, rows, np.sort(random.permutation(g.n_loci)[:n_loci]))
        if len(rows) >= MIN_INDIVIDUALS and (k == 1 or margin(spliced) >= MIN_MARGIN):
            return spliced
    return None


def margin(g: Genotypes) -> float:
    """The weakest axis among the labelled populations, over the threshold of `worlds.detection`."""
    markers = Markers.of(g, find_called(g, 1), 1)
    covariance = Covariance(markers.calls, 1)
    matrix = covariance.matrix(np.empty((len(markers.rows), 0)))
    members = indicators(
        np.unique(g.individuals["population"].to_numpy()[markers.rows], return_inverse=True)[1]
    )
    sizes = members.sum(0)
    # Only covariances between different individuals count, so that noise is not taken for signal.
    sums = members.T @ matrix @ members - np.diag(members.T @ matrix.diagonal())
    means = sums / (np.outer(sizes, sizes) - np.diag(sizes))
    noise = matrix.diagonal().mean() - sizes @ means.diagonal() / sizes.sum()
    centring = np.sqrt(sizes)[:, None] * (np.eye(len(sizes)) - sizes / sizes.sum())
    weakest = np.linalg.eigvalsh(centring @ means @ centring.T)[1]
    return float(weakest / noise / np.sqrt(sizes.sum() / covariance.n_columns))


def thinned(g: Genotypes, seed: int) -> Genotypes:
    """Less 30% of the loci, of the individuals, or of both. Successive seeds take those in turn."""
    random = np.random.default_rng(seed)

    def kept(count: int, is_thinned: bool) -> Array:
        return np.sort(random.permutation(count)[: round(0.7 * count) if is_thinned else count])

    return take(g, kept(g.n_individuals, seed % 3 != 0), kept(g.n_loci, seed % 3 != 1))
