"""Whether there are clusters at all."""

from dataclasses import replace

import numpy as np
import polars as pl

from admixk import spectrum
from admixk.checks import find_called
from admixk.columns import COORDINATES
from admixk.diagnosis import barriers, distance, fits, ordination, stability, verdict
from admixk.diagnosis.likeness import MOST_AXES, Likeness
from admixk.errors import AdmixkError, counted, warn
from admixk.forking import fork_safe
from admixk.genotypes import Genotypes, require_genotypes
from admixk.geography import UNUSED, Places
from admixk.markers import Markers
from admixk.quality import qc
from admixk.result import SweepResult
from admixk.settings import check_threads
from admixk.spatial import pools
from admixk.spatial.construct import Layers, compare
from admixk.spatial.spacemix import locate
from admixk.verdicts import Diagnosis

FEWEST_INDIVIDUALS = 12
MOST_INDIVIDUALS = 600
MOST_LOCI = 100_000
SAMPLES = 24
MOST_LAYERS = 5
FOLDS = 4


@fork_safe
def diagnose(
    g: Genotypes, result: SweepResult, *, refit: bool = True, threads: int | None = None
) -> Diagnosis:
    """Say whether the genotypes hold clusters, a gradient, both or neither.

    It works without coordinates, and better with `longitude` and `latitude`, or `x` and `y`, among the
    columns of the individuals. Coordinates that cannot be used get a note, and are left out.

    Args:
        g: The genotypes that were swept.
        refit: Whether to add the evidence that needs further fits: stability, conStruct and SpaceMix.
            It takes most of the time, and does not change the verdict.
    """
    threads, g = check_threads(threads), _matching(g, result)
    places, notes = Places.find(g.individuals)
    whole = Markers.of(g, find_called(g, threads), threads)
    markers = whole.at_most(MOST_INDIVIDUALS, MOST_LOCI).unlinked()
    evidence = {"curve": fits.curve(result), "boundaries": fits.boundaries(result)}
    found = spectrum.analyse(markers, g.individuals, MOST_AXES, markers.calls.n_loci)
    # Clones vary at their heterozygous loci, yet have no axis.
    if len(markers.rows) < FEWEST_INDIVIDUALS or markers.calls.n_loci < 2 or "pc1" not in found.components:
        explanation = (
            f"There is too little to go on. It takes {FEWEST_INDIVIDUALS} individuals, and two loci at which"
            " they differ."
        )
        return Diagnosis("unclear", explanation, evidence, list(map(warn, notes)))
    if len(markers.rows) < len(whole.rows) or markers.calls.n_loci < whole.calls.n_loci:
        notes.append(
            f"The diagnosis used {len(markers.rows):,} individuals and {markers.calls.n_loci:,} unlinked"
            " loci."
        )

    likeness = Likeness.of(markers, found.axes["reading"].to_list(), _fewest_axes(result))
    shape, landscape = ordination.measure(likeness), None
    placed = np.flatnonzero(places.known[markers.rows] if places else [])
    if places and len(placed) < FEWEST_INDIVIDUALS:
        places = None
        notes.append(f"{UNUSED}: only {len(placed)} individuals have both them and calls.")
    if places and places.take(markers.rows).is_one_spot:
        places = None
        notes.append(f"{UNUSED}: they are the same for every individual that was diagnosed.")
    if places:
        rows, pieces = markers.rows[placed], None if shape.pieces is None else shape.pieces[placed]
        landscape = barriers.measure(likeness.take(placed), places.take(rows).distances(), pieces)
        spread = distance.compare(g, rows, places, threads, landscape.sides)
        evidence |= {"mantel": spread.correlation, "by_distance": spread.by_distance, "pairs": spread.pairs}
    name, explanation = verdict.decide(likeness, shape, landscape)
    evidence = {
        "tests": verdict.tests(likeness, shape, landscape),
        **evidence,
        "ordination": found.components[markers.rows, : 1 + max(likeness.n_axes, 4)],
        "residuals": fits.residuals(result, likeness, markers.rows),
    }
    if refit:
        points = (
            places.take(markers.rows).cartesian() if places else evidence["ordination"][:, 1:3].to_numpy()
        )
        evidence["stability"] = stability.measure(result, markers, points, result.info["settings"]["seed"])
        layers = _add_spatial(
            evidence, notes, markers.keep(placed) if places else markers, g, places, likeness
        )
        explanation += _on_layers(layers, name) if layers else ""
    return Diagnosis(name, explanation, evidence, list(map(warn, notes)))


def _matching(g: Genotypes, result: SweepResult) -> Genotypes:
    """The genotypes as they were swept, with the result's coordinates if they have none."""
    if not isinstance(result, SweepResult):
        raise AdmixkError(f"diagnose needs the result of admixk.sweep, not {type(result).__name__}.")
    result.require_tables("be diagnosed")
    if require_genotypes(g).n_loci != len(result.loci):
        g = qc(g)
    if g.calls.checksum() != result.info["input"]["checksum"]:
        raise AdmixkError(
            "These are not the genotypes that were swept. Give the same ones, with the same filters."
        )
    has_places = any(name in g.individuals for name in COORDINATES)
    return g if has_places else replace(g, individuals=result.individuals)


def _fewest_axes(result: SweepResult) -> int:
    """With few loci, the evidence may have found clusters that no axis shows."""
    return int(result.choices.filter(criterion="evidence")["k"].fill_null(1).max() or 1) - 1  # type: ignore[arg-type]


def _add_spatial(
    evidence: dict[str, pl.DataFrame],
    notes: list[str],
    markers: Markers,
    g: Genotypes,
    places: Places | None,
    likeness: Likeness,
) -> Layers | None:
    try:
        markers = markers.at_most(MOST_INDIVIDUALS, pools.MOST_LOCI)
        pooled = pools.Pools.of_markers(markers, g.individuals, places, SAMPLES, [])
        notes.append(
            f"The spatial models used {len(pooled.copies)} pooled samples and {markers.calls.n_loci:,} loci."
        )
        evidence |= {"samples": pooled.members, "geogenetic": locate(pooled, True, False).positions}
        layers = compare(pooled, min(max(likeness.n_axes + 1, 2), MOST_LAYERS), FOLDS) if places else None
    except AdmixkError as error:
        notes.append(f"A spatial model was skipped. {error}")
        return None
    if layers:
        evidence |= {
            "layer_models": layers.comparison,
            "layers": layers.layers,
            "layer_ancestry": layers.ancestry,
        }
    return layers


def _on_layers(layers: Layers, verdict: str) -> str:
    kind = "with" if layers.spatial else "without"
    found = (
        f" On held-out loci, conStruct supports {counted(layers.supported, 'layer')} {kind} isolation by"
        " distance"
    )
    if verdict in ("cline", "unstructured") and layers.supported > 1:
        return f"{found}, but with many loci it adds layers for any unevenness."
    return f"{found}."
