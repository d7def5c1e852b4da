"""Isolation by distance: genetic against geographic distance."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import Floats, Indices, evenly_spaced
from admixk.data.genotypes import Genotypes
from admixk.geo.coordinates import Coordinates
from admixk.models.numerics import one_blas_thread
from admixk.models.pca.subsample import SURVEY_LOCI

# The table of pairs has 180,000 rows at this size.
MAX_INDIVIDUALS = 600
# Of the Mantel test. Its p-value can then be as low as 0.005.
N_PERMUTATIONS = 199
# With up to this many different distances, as among the demes of a transect, each is a class of its own.
MAX_EXACT_CLASSES = 40
# Otherwise there are this many classes of equal size. A figure can show no more.
N_CLASSES = 12


@dataclass(frozen=True, eq=False)
class Distances:
    """What `isolation_by_distance` found.

    Attributes:
        correlation: One row: `pearson`, `spearman`, and `mantel_p` from 199 permutations of individuals.
        by_distance: A row per class of distance, with its mean `genetic` distance and `fst`.
        pairs: A row per pair: `first`, `second`, `distance`, `genetic`, and the distance's `unit`.
    """

    correlation: pl.DataFrame
    by_distance: pl.DataFrame = field(repr=False)
    pairs: pl.DataFrame = field(repr=False)


@one_blas_thread()
def compare(
    g: Genotypes, rows: Indices, coordinates: Coordinates, threads: int | None, sides: Indices | None
) -> Distances:
    """Among the individuals in `rows`.

    If `sides` has each one's side of a boundary, every class of distance also gets its mean genetic distance
    `within` the sides and `across` them.
    """
    from scipy.stats import rankdata

    loci = evenly_spaced(g.n_loci, SURVEY_LOCI)
    calls = g.calls.select_loci(loci.tolist()).select_individuals(rows.tolist(), threads)
    genetic_matrix, diversity = genetic_distances(calls, threads)
    geographic_matrix = coordinates.take(rows).distances()
    first, second = np.triu_indices(len(rows), 1)
    genetic = genetic_matrix[first, second]
    geographic = geographic_matrix[first, second]

    correlation = {
        "pearson": pearson(geographic, genetic),
        "spearman": pearson(rankdata(geographic), rankdata(genetic)),
        "mantel_p": _mantel_p(genetic_matrix, geographic_matrix - geographic.mean()),
    }
    classes = classify(geographic)
    by_distance = {
        "distance": _class_means(classes, geographic),
        "pairs": np.bincount(classes),
        "genetic": _class_means(classes, genetic),
        "fst": fst_by_class(diversity, geographic_matrix, classes),
    }
    ids = g.individuals["individual"].gather(rows)
    pairs = pl.DataFrame(
        {"first": ids.gather(first), "second": ids.gather(second), "distance": geographic, "genetic": genetic}
    )
    if sides is not None:
        is_across = sides[first] != sides[second]
        by_distance["within"] = _class_means(classes, genetic, ~is_across)
        by_distance["across"] = _class_means(classes, genetic, is_across)
        pairs = pairs.with_columns(across=is_across)
    return Distances(
        correlation=pl.DataFrame([correlation]).fill_nan(None),
        by_distance=pl.DataFrame(by_distance).fill_nan(None),
        pairs=pairs.with_columns(unit=pl.lit(unit(coordinates))),
    )


def unit(coordinates: Coordinates) -> str:
    return "km" if coordinates.on_sphere else "units of x and y"


def pearson(x: Floats, y: Floats) -> float:
    return float(np.corrcoef(x, y)[0, 1]) if np.ptp(x) > 0 and np.ptp(y) > 0 else np.nan


def _mantel_p(genetic: Floats, centred_geographic: Floats) -> float:
    """The share of orders of the individuals, with their own, that match geography as well as their own."""
    n = len(genetic)
    random = np.random.default_rng(0)
    orders = [np.arange(n)] + [random.permutation(n) for _ in range(N_PERMUTATIONS)]
    each_pair_once = np.triu(centred_geographic, 1)
    statistics = np.array([np.einsum("ij,ij", genetic[order][:, order], each_pair_once) for order in orders])
    return float((statistics >= statistics[0]).mean())


def classify(distances: Floats) -> Indices:
    """The class of each pair's distance, from 0. Pairs from one site are a class of their own."""
    # Rounding joins distances that differ only by floating-point error.
    rounded = np.round(distances / max(distances.max(), 1e-300), 9)
    distinct, classes = np.unique(rounded, return_inverse=True)
    if len(distinct) <= MAX_EXACT_CLASSES:
        return classes
    lower_bounds = np.quantile(rounded[rounded > 0], np.arange(N_CLASSES) / N_CLASSES)
    bins = np.searchsorted(lower_bounds, rounded, "right")
    return np.unique(bins, return_inverse=True)[1]


def fst_by_class(diversity: Floats, distances: Floats, classes: Indices) -> Floats:
    """(Ht - Hs) / Ht between the sites of each class's pairs.

    A site's own diversity is that between its members, or that within its only member. A lone haploid has
    none, and is left out.

    Args:
        diversity: The chance that allele copies from two individuals differ. The diagonal has that for two
            copies of one individual.
    """
    is_same_site = distances == 0
    is_alone = is_same_site.sum(axis=1) == 1
    np.fill_diagonal(is_same_site, is_alone)
    site_diversity = np.where(is_same_site, diversity, 0).sum(axis=1) / is_same_site.sum(axis=1)

    first, second = np.triu_indices(len(diversity), 1)
    within_sites = (site_diversity[first] + site_diversity[second]) / 2
    is_known = np.isfinite(within_sites)
    between = _class_means(classes, diversity[first, second], is_known)
    within = _class_means(classes, within_sites, is_known)
    # Ht is the mean of the two.
    total = between + within
    return (between - within) / np.where(total > 0, total, np.nan)


def genetic_distances(calls: _core.Calls, threads: int | None) -> tuple[Floats, Floats]:
    """Between individuals: the allele-sharing distance, and the diversity that `fst_by_class` takes."""
    sums = _core.allele_sharing(calls, threads)
    diversity = _share_differing(sums.identity, sums.loci)
    if calls.has_likelihoods:
        # The likeliest genotypes lack heterozygotes, so an individual's own diversity is fitted to its reads.
        genetic = diversity.copy()
        np.fill_diagonal(diversity, _core.heterozygosities(calls, threads))
        return genetic, diversity
    np.fill_diagonal(diversity, _share_differing(sums.own_alike, sums.own_pairs))
    return _share_differing(sums.overlap, sums.loci), diversity


def _share_differing(alike: Floats, compared: Floats) -> Floats:
    """Where nothing could be compared, it is the average of the rest."""
    average = alike.sum() / compared.sum() if compared.any() else np.nan
    return 1 - np.where(compared > 0, alike / np.maximum(compared, 1), average)


def _class_means(classes: Indices, values: Floats, is_included: NDArray[np.bool_] | None = None) -> Floats:
    """NaN for a class in which no pair is included."""
    n_classes = classes.max() + 1
    if is_included is not None:
        classes = classes[is_included]
        values = values[is_included]
    counts = np.bincount(classes, minlength=n_classes)
    sums = np.bincount(classes, values, minlength=n_classes)
    return sums / np.where(counts > 0, counts, np.nan)
