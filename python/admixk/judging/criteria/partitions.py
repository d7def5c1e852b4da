"""The criteria that put each individual in one cluster, after Structurama, BAPS and TESS."""

from collections import Counter
from typing import Any

import numpy as np

from admixk import _core
from admixk.arrays import Floats
from admixk.data.low_depth import independent_copies
from admixk.errors import AdmixkError, counted
from admixk.geo.coordinates import Coordinates
from admixk.judging.criteria.criterion import Choice, Findings, GenotypeCriterion, Inputs, Name
from admixk.notes import sentences

# These models take 16 bytes, and up to a microsecond in all, for each genotype: 160 MB and ten seconds.
MAX_GENOTYPES = 10_000_000
# The sweeps after which a chain that never settles is stopped.
MAX_SWEEPS = {"dirichlet_process": 2048, "regularise": 3200}
# No concentration expects exactly one cluster, or one for each individual, so both are approached this near.
MARGIN = 0.01


def _partition(inputs: Inputs, model: str, ks: list[int], *settings: object) -> tuple[Any, str]:
    """Run that method of `_core.Partitioner` from the best fit at each K, and say what it was not given.

    What it returns is stored, so that a resumed sweep does not run it again.
    """
    rows, threads = inputs.markers.rows, inputs.runner.threads
    thinned = inputs.markers.at_most(len(rows), MAX_GENOTYPES // len(rows)).calls
    calls = independent_copies(thinned, threads)
    if calls.n_loci == 0:
        raise AdmixkError("no locus varies")
    starts = [(k, inputs.ancestries[k][0][rows].argmax(axis=1).tolist()) for k in ks]
    method = getattr(_core.Partitioner(calls, inputs.seed, threads), model)
    if model in MAX_SWEEPS:
        settings = (*settings, MAX_SWEEPS[model])
    basis = (inputs.seed, starts, settings)
    stored = inputs.runner.remember(model, basis, lambda: {"found": method(starts, *settings)})
    is_thinned = thinned.n_loci < inputs.markers.calls.n_loci
    note = f" It used {thinned.n_loci:,} evenly spaced loci." if is_thinned else ""
    return stored["found"], note + inputs.copies_note


def concentration_for(expected_clusters: float, n_individuals: int) -> float:
    """The theta at which the prior's mean number of clusters, the sum of theta / (theta + i), is as given."""
    from scipy.optimize import brentq

    target = min(max(expected_clusters, 1 + MARGIN), n_individuals - MARGIN)
    i = np.arange(n_individuals)

    def excess_clusters(log_theta: float) -> float:
        return float((1 / (1 + i * np.exp(-log_theta))).sum() - target)

    return float(np.exp(brentq(excess_clusters, -30, 30)))


def dirichlet_process(inputs: Inputs) -> Findings:
    """The posterior of K under a Dirichlet process, as in Structurama (Huelsenbeck & Andolfatto 2007)."""
    options = inputs.options
    ks = list(inputs.ancestries)
    n_individuals = len(inputs.markers.rows)
    concentration = None
    if options.expected_clusters is not None and n_individuals > 1:
        concentration = concentration_for(options.expected_clusters, n_individuals)

    # One chain starts from the fewest clusters and one from the most, so that poor mixing shows. Each is
    # returned as its number of clusters at every draw.
    starting_ks = sorted({ks[0], ks[-1]})
    chains, data_note = _partition(
        inputs, "dirichlet_process", starting_ks, options.pseudocount, concentration
    )
    max_k = max(ks[-1], *map(max, chains))
    posterior = np.zeros(max_k + 1)
    for chain in chains:
        posterior += np.bincount(chain, minlength=max_k + 1) / len(chain) / len(chains)

    k = int(posterior.argmax())
    note = f"Its posterior probability is {posterior[k]:.2f}."
    modes = [Counter(chain).most_common(1)[0][0] for chain in chains]
    if len(set(modes)) > 1:
        note += f" Chains from few and from many clusters preferred {modes[0]} and {modes[1]}."
    choice = Choice(k, note + data_note)
    return Findings({"dirichlet_process": choice}, columns={"dirichlet_process": posterior[ks]})


DIRICHLET_PROCESS = GenotypeCriterion(
    names={
        "dirichlet_process": Name(
            "Dirichlet process", "a Dirichlet process prior", citation="dirichlet_process"
        )
    },
    measure=dirichlet_process,
    cost="costly",
    options=("pseudocount", "expected_clusters"),
)


def baps(inputs: Inputs) -> Findings:
    """The partition of highest marginal likelihood, as in BAPS (Corander et al. 2003)."""
    ks = list(inputs.ancestries)
    partitions, data_note = _partition(inputs, "search", ks)
    labels, score = max(partitions, key=lambda partition: partition[1])
    k = len(set(labels))
    note = f"The best partition found has a log marginal likelihood of {score:.1f}."
    if k == ks[-1]:
        note += " It uses every cluster allowed."
    return Findings({"baps": Choice(k, note + data_note)})


BAPS = GenotypeCriterion(
    names={"baps": Name("BAPS", "the best partition as in BAPS", citation="baps")},
    measure=baps,
    cost="costly",
)


def regularisation(inputs: Inputs) -> Findings:
    """As in TESS (Francois, Ancelet & Guillot 2006): the surplus clusters of the largest K empty out.

    With coordinates, a prior draws neighbours into one cluster.
    """
    options = inputs.options
    rows = inputs.markers.rows
    max_k = max(inputs.ancestries)
    coordinates, notes = Coordinates.find(inputs.g.individuals[rows])
    neighbours = delaunay_neighbours(coordinates.flat()) if coordinates else [[] for _ in rows]
    (labels,), data_note = _partition(
        inputs, "regularise", [max_k], options.pseudocount, neighbours, options.interaction
    )

    k = len(set(labels))
    prior = "with a spatial prior" if any(neighbours) else "without a spatial prior"
    note = f"Of {counted(max_k, 'cluster')}, {k} kept members, {prior}."
    if k == max_k and k < len(labels):
        note += " None emptied, so K may be larger."
    note = " ".join([note, *sentences(notes)])
    return Findings({"regularisation": Choice(k, note + data_note)})


def delaunay_neighbours(points: Floats) -> list[list[int]]:
    """For each individual, those that share a Delaunay edge with it. One without coordinates has none."""
    from scipy.spatial import Delaunay

    neighbours: list[list[int]] = [[] for _ in points]
    located = np.flatnonzero(np.isfinite(points).all(axis=1))
    # Qhull triangulates no fewer than four points.
    if len(located) < 4:
        return neighbours
    centred = points[located] - points[located].mean(axis=0)
    # With QJ, Qhull jitters the points. That separates individuals from one site, and bends a transect.
    offsets, vertices = Delaunay(centred, qhull_options="QJ").vertex_neighbor_vertices
    for index, individual in enumerate(located):
        adjacent = vertices[offsets[index] : offsets[index + 1]]
        neighbours[individual] = located[adjacent].tolist()
    return neighbours


REGULARISATION = GenotypeCriterion(
    names={"regularisation": Name("regularisation", "regularisation as in TESS", citation="regularisation")},
    measure=regularisation,
    cost="costly",
    options=("pseudocount", "interaction"),
)
