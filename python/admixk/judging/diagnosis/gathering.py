"""Chooses the individuals to diagnose, and gathers the tables that docs/diagnosis.md defines."""

from dataclasses import replace

import numpy as np
import polars as pl

from admixk.arrays import Indices
from admixk.data.coordinates import Coordinates
from admixk.data.genotypes import Genotypes
from admixk.data.markers import Markers, rows_in_order
from admixk.errors import AdmixkError, Stopped
from admixk.judging.assessment import Assessment
from admixk.judging.diagnosis import fits, stability
from admixk.models.spatial import distance, pools
from admixk.models.spatial.construct import compare_models
from admixk.models.spatial.spacemix import locate
from admixk.notes import Note
from admixk.notes.models import (
    LayersSupported,
    OneCopyUsed,
    SpatialModelSkipped,
    SpatialModelsUsed,
    UsedSubsample,
)
from admixk.results import verdict_tests
from admixk.results.answers import Answer
from admixk.results.result import Result

# A judgement: with fewer, a refit on two thirds of them or a class of distance has next to nobody.
MIN_INDIVIDUALS = 12
# The principal components that are kept, at the least. A plot of the first two pairs needs four.
MIN_AXES = 4
# The next three are judgements, which keep the spatial models to a few seconds. Their cost is cubic in the
# pooled samples, and conStruct is fitted for each number of layers in each fold.
MAX_SAMPLES = 24
MAX_LAYERS = 5
N_FOLDS = 4

Tables = dict[str, pl.DataFrame]


def gather_evidence(
    g: Genotypes, result: Result, answer: Answer, assessment: Assessment, *, refit: bool, threads: int
) -> tuple[Tables, list[Note]]:
    """The tables of a diagnosis, and notes on them."""
    evidence = {
        "tests": verdict_tests.tabulate(answer.grounds),
        "curve": fits.curve(result),
        "boundaries": fits.boundaries(result),
    }
    is_too_little = answer.grounds is None or answer.grounds.basis == "too_little"
    # Clones vary at their heterozygous loci, yet have no principal component.
    has_axes = "pc1" in assessment.spectrum.components
    if not has_axes or is_too_little or len(assessment.judged_rows) < MIN_INDIVIDUALS:
        return evidence, []
    tables, notes = _from_genotypes(g, result, assessment, refit, threads)
    return evidence | tables, notes


def _from_genotypes(
    g: Genotypes, result: Result, assessment: Assessment, refit: bool, threads: int
) -> tuple[Tables, list[Note]]:
    # `chosen` counts among the judged individuals, and `rows` among all. Both are in the order of the data.
    chosen = draw(assessment.groups, distance.MAX_INDIVIDUALS)
    chosen = chosen[np.argsort(assessment.judged_rows[chosen])]
    rows = assessment.judged_rows[chosen]
    markers = _markers(g, rows, assessment.judged_loci, threads)
    notes = _note_subsample(result, assessment, markers)

    grounds = assessment.answer.grounds
    n_axes = grounds.n_axes if grounds else 0
    ordination = assessment.spectrum.components[rows, : 1 + max(n_axes, MIN_AXES)]
    evidence = {"ordination": ordination, "residuals": fits.residuals(result, markers)}

    coordinates = _usable_coordinates(g, rows)
    if coordinates:
        located = np.flatnonzero(coordinates.known[rows])
        evidence |= _isolation_by_distance(g, assessment, chosen[located], coordinates, threads)
    if not refit:
        return evidence, notes

    if coordinates:
        points = coordinates.take(rows).cartesian()
    else:
        located = np.arange(len(rows))
        points = ordination[:, 1:3].to_numpy()
    seed = result.provenance.settings.optimiser.seed
    evidence["stability"] = stability.measure(result, markers, points, seed)
    spatial_tables, spatial_notes = _spatial_models(g, markers.keep(located), coordinates, n_axes)
    return evidence | spatial_tables, notes + spatial_notes


def draw(groups: Indices, count: int) -> Indices:
    """The positions of at most `count` individuals, from each group in turn, so that small groups stay."""
    shuffled = np.random.default_rng(0).permutation(len(groups))
    rank_in_group = np.empty(len(groups), np.intp)
    for group in np.unique(groups):
        members = shuffled[groups[shuffled] == group]
        rank_in_group[members] = np.arange(len(members))
    return np.argsort(rank_in_group, kind="stable")[:count]


def _markers(g: Genotypes, rows: Indices, loci: Indices, threads: int) -> Markers:
    by_position = rows_in_order(g)
    is_chosen = np.isin(np.arange(g.n_individuals), rows)
    return Markers.at(g.calls, by_position[np.isin(by_position, loci)], is_chosen, threads)


def _note_subsample(result: Result, assessment: Assessment, markers: Markers) -> list[Note]:
    any_fit = result.fit(min(result.fits))
    n_fitted = int(np.isfinite(any_fit.fitted_q[:, 0]).sum())
    if len(markers.rows) < n_fitted or markers.calls.n_loci < len(assessment.loci):
        return [UsedSubsample(len(markers.rows), markers.calls.n_loci, is_diagnosis=True)]
    return []


def _usable_coordinates(g: Genotypes, rows: Indices) -> Coordinates | None:
    """Those of all individuals, if enough of `rows` have some. If not, the assessment has noted why."""
    coordinates, _ = Coordinates.find(g.individuals)
    if coordinates is None or coordinates.known[rows].sum() < MIN_INDIVIDUALS:
        return None
    return None if coordinates.take(rows).is_one_spot else coordinates


def _isolation_by_distance(
    g: Genotypes, assessment: Assessment, chosen: Indices, coordinates: Coordinates, threads: int
) -> Tables:
    """Among the `chosen` of the judged individuals, at the judged loci."""
    sides = assessment.sides
    if sides is not None:
        sides = sides[chosen]
    loci = assessment.judged_loci
    at_judged_loci = replace(g, calls=g.calls.select_loci(loci.tolist()), loci=g.loci[loci])
    found = distance.compare(at_judged_loci, assessment.judged_rows[chosen], coordinates, threads, sides)
    return {"mantel": found.correlation, "by_distance": found.by_distance, "pairs": found.pairs}


def _spatial_models(
    g: Genotypes, markers: Markers, coordinates: Coordinates | None, n_axes: int
) -> tuple[Tables, list[Note]]:
    """SpaceMix, and with coordinates conStruct. A model that refuses the data gets a note instead."""
    tables: Tables = {}
    notes: list[Note] = []
    try:
        markers = markers.at_most(len(markers.rows), pools.MAX_LOCI)
        pooled = pools.Pools.of_markers(markers, g.individuals, coordinates, MAX_SAMPLES, [])
        notes.append(SpatialModelsUsed(pooled.n_samples, markers.calls.n_loci))
        if g.has_likelihoods:
            notes.append(OneCopyUsed("A spatial model"))
        geogenetic = locate(pooled, moves=True, admixture=False)
        tables |= {"samples": pooled.members, "geogenetic": geogenetic.positions}
        if coordinates:
            max_layers = min(max(n_axes + 1, 2), MAX_LAYERS)
            layers = compare_models(pooled, max_layers, N_FOLDS)
            tables["layer_models"] = layers.comparison
            tables["layers"] = layers.layers
            tables["layer_ancestry"] = layers.ancestry
            notes.append(LayersSupported(layers.supported, layers.spatial))
    except Stopped:
        raise
    except AdmixkError as error:
        notes.append(SpatialModelSkipped(str(error)))
    return tables, notes
