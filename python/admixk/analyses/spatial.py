"""Isolation by distance, conStruct and SpaceMix by themselves. A sweep's diagnosis fits the same models."""

import numpy as np
from numpy.typing import NDArray

from admixk.analyses import screened
from admixk.arguments import check_threads, whole_number
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called, require_genotypes
from admixk.data.markers import Markers
from admixk.errors import AdmixkError
from admixk.geo.coordinates import Coordinates
from admixk.models.spatial import MAX_INDIVIDUALS, MAX_LOCI, MAX_SAMPLES, MIN_SAMPLES, Pools, distance
from admixk.models.spatial.construct import Layers, compare_models
from admixk.models.spatial.distance import Distances
from admixk.models.spatial.spacemix import Geogenetic, locate
from admixk.notes import Note


def isolation_by_distance(g: Genotypes, *, screen: bool = True, threads: int | None = None) -> Distances:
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


def _pools(g: Genotypes, max_samples: int, screen: bool, threads: int | None) -> Pools:
    """From unlinked loci. If there are coordinates, individuals without any are left out."""
    max_samples = whole_number("samples", max_samples, MIN_SAMPLES, MAX_SAMPLES)
    threads = check_threads(threads)
    g = qc(g)
    coordinates, notes = Coordinates.find(g.individuals)
    is_usable = find_called(g, threads) & (coordinates.known if coordinates else True)
    is_drawn = _drawn(is_usable, MAX_INDIVIDUALS)
    subset, of_screen = screened(g, is_drawn, screen, threads)
    markers = Markers.of(*subset.at_loci(g, is_drawn), threads)
    used = markers.at_most(MAX_INDIVIDUALS, MAX_LOCI).unlinked()
    if is_usable.sum() > MAX_INDIVIDUALS or used.calls.n_loci < markers.calls.n_loci:
        text = f"It used {len(used.rows):,} individuals and {used.calls.n_loci:,} unlinked loci."
        notes.append(Note("used_subsample", text))
    return Pools.of_markers(used, g.individuals, coordinates, max_samples, notes + of_screen)
