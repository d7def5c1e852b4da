"""The model of FEEMS: genetic distances, the fits of a graph to them, and the choice among those fits.

Held-out loci decide whether a surface predicts better than uniform migration. Held-out nodes cannot: a
corridor hardly changes which neighbours predict a node. They decide how much detail the surface gets.
The values were chosen on seeds 100 to 139 of `benches/migration_worlds.py`.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from admixk import _core
from admixk.analyses.migration.graph import Graph, resistances
from admixk.arrays import Floats, Indices
from admixk.errors import AdmixkError, counted, listing
from admixk.notes import Note

# The model takes all distances to be equally sure. So a node is left out if it has calls at less than this
# share of the loci that is usual for a node: its distances would be three times as noisy.
MIN_CALLED_SHARE = 0.1
# The penalty on the differences between nodes' variances, which FEEMS calls lambda_q. It is weak, so as to
# leave each sampled node's variance to the data.
VARIANCE_SMOOTHING = 1.0
# A fit ends when its steps gain less than this in deviance, for each locus and sampled node. On the poplars
# of FEEMS, that leaves the objective within 0.01 of the best known.
TOLERANCE = 1e-9
# The same for fits that only give errors. They take a third of the steps, and lead to the same choices.
TRIAL_TOLERANCE = 1e-5
# Under strong structure the constant fit's variance runs to zero, from where nodes' own could not move.
# This is a fiftieth of a diploid's sampling variance.
MIN_VARIANCE = 0.01
# With little smoothing there are many optima. On those poplars, the core's long steps end at worse ones than
# FEEMS does, unless this many plain steps come first.
N_PLAIN_STEPS = 50
# FEEMS's bound on the logarithms.
MAX_LOG = 20

# The smoothings that are tried. The first leaves a flat map, and the third is the one that is scored.
LADDER = np.append(1000, np.logspace(-1.5, -4, 6))
# Their unit is this much for each locus, since the penalty competes with a likelihood that grows with loci.
UNIT_PER_LOCUS = 0.01
# Below 1,000 loci it stays at this, so that their noise does not show.
MIN_UNIT = 10.0
# The score is of this many broad contrasts between sites. Five miss a young barrier, and nine reward a patch
# round each population that is spread over several nodes.
N_CONTRASTS = 8
# How far their variances may be levelled: from not at all, as at equilibrium, to all being alike.
LEVELLINGS = np.append(0, np.logspace(-1.5, 2, 15))
# The standard error counts at most this many loci. Many are linked, and no grid matches a habitat exactly:
# with enough loci, weights that only make up for that would pass in any uniform world.
MAX_LOCI = 1000
# A gain is clear at this many standard errors. At 1.6, four times as many uniform worlds were drawn.
MIN_Z = 2.0
CROSS_VALIDATION = pl.Schema(
    {"smoothing": float, "node_variances": bool, "error": float, "standard_error": float, "chosen": bool}
)


@dataclass(frozen=True)
class Observed:
    """The data, as the model sees them.

    Attributes:
        nodes: Those that have samples.
        individuals: The number at each.
        sizes: The same in diploids that are called, as a harmonic mean over loci.
        distances: Mean squared differences of standardised frequencies, over the loci that a pair shares.
        n_loci: Those that vary. Each counts its alleles less one.
        halves: The same nodes at the first and at the second half of the loci, if some vary in each.
    """

    nodes: Indices
    individuals: Indices
    sizes: Floats
    distances: Floats
    n_loci: float
    notes: list[Note]
    halves: list["Observed"]

    @staticmethod
    def of(calls: _core.Calls, homes: Indices, ids: pl.Series, threads: int) -> "Observed":
        """`homes` has each individual's node."""
        nodes, labels, individuals = np.unique(homes, return_inverse=True, return_counts=True)
        # Linked loci are neighbours, so they stay in one half.
        parts = [part.tolist() for part in np.array_split(np.arange(calls.n_loci), 2) if len(part)]
        sums = [_core.group_distances(calls.select_loci(part), labels.tolist(), threads) for part in parts]
        squares, shared, reciprocal_copies, n_loci = (
            np.sum(each, axis=0) for each in zip(*sums, strict=True)
        )
        if not squares.any():
            raise AdmixkError("No locus differs between the sites, so there are no distances to fit.")
        notes: list[Note] = []
        n_called = shared.diagonal()
        usual = np.median(n_called[n_called > 0])
        is_kept = n_called >= MIN_CALLED_SHARE * usual
        if not is_kept.all():
            left_out = ids.filter(~is_kept[labels])
            text = (
                f"The migration surface leaves out {counted(len(left_out), 'individual')} with too few calls"
                f" to measure distances: {listing(left_out)}."
            )
            notes.append(Note("poorly_called", text))
        sizes = n_called[is_kept] / reciprocal_copies[is_kept] / 2

        kept = np.ix_(is_kept, is_kept)
        # Two nodes that are barely kept share this many loci.
        min_shared = MIN_CALLED_SHARE**2 * usual
        is_known = shared[kept] >= min_shared
        distances = np.where(is_known, squares[kept] / shared[kept].clip(min=1), 0)
        if not is_known.all():
            n_pairs = int((~is_known).sum()) // 2
            text = (
                f"{counted(n_pairs, 'pair')} of sampled nodes share too few loci for a distance, so the"
                " migration surface gives them the mean of their other distances."
            )
            notes.append(Note("no_shared_loci", text))
            means = distances.sum(axis=1) / (is_known.sum(axis=1) - 1).clip(min=1)
            distances = np.where(is_known, distances, (means[:, None] + means) / 2)
        whole = Observed(nodes[is_kept], individuals[is_kept], sizes, distances, float(n_loci), notes, [])

        halves = []
        for squares, shared, _, n_loci in sums:
            # A pair whose loci are all in the other half keeps its distance from those.
            in_half = np.where(
                shared[kept] > min_shared / 2, squares[kept] / shared[kept].clip(min=1), distances
            )
            if squares[kept].any():
                halves.append(replace(whole, distances=in_half, n_loci=n_loci))
        return replace(whole, halves=halves if len(halves) == 2 else [])

    def root(self) -> Floats:
        """Points that have these distances, by classical scaling: their products are the covariance.

        With missing calls there may be no such points, and these are the nearest.
        """
        centred = self.distances - self.distances.mean(axis=0)
        centred -= centred.mean(axis=1, keepdims=True)
        values, vectors = _core.eigenpairs(-centred / 2, len(centred))
        rank = int((np.array(values) > np.finfo(float).eps * len(values) * values[0]).sum())
        root: Floats = vectors[:, :rank] * np.sqrt(values[:rank])
        return root


class Model:
    """The likelihood of a graph's weights, and its constant fit.

    A fit's `values` are the edges' weights and then the nodes' variances, which `split` takes apart.
    """

    def __init__(self, graph: Graph, observed: Observed, threads: int) -> None:
        self.observed = observed
        self.graph = graph
        self._n_edges = len(graph.edges)
        self.threads = threads
        self._ranks = graph.ranks()
        self._core = _core.MigrationModel(
            self._ranks[graph.edges].tolist(),
            self._ranks[observed.nodes].tolist(),
            observed.sizes.tolist(),
            observed.root(),
            observed.n_loci,
        )
        self._scale = observed.n_loci * len(observed.nodes)
        # A lattice's resistances are about one over its weight, and a diploid's sampling variance is a half.
        guess = 2 / observed.distances.mean(), 0.5
        self.weight, variance = self._core.fit_constant(guess, TOLERANCE * self._scale)
        self.variance = max(variance, MIN_VARIANCE)
        self.constant: Floats = np.repeat([self.weight, self.variance], [self._n_edges, graph.n_nodes])

    def fit(self, smoothing: float, node_variances: bool) -> _core.MigrationFit:
        """The fit to all samples."""
        start = self._plain_steps(smoothing, node_variances)
        (fit,) = self.fit_each([(start, [])], smoothing, node_variances, TOLERANCE)
        return fit

    def fit_each(
        self,
        starts: Sequence[tuple[Floats, Sequence[int]]],
        smoothing: float,
        node_variances: bool,
        tolerance: float | None = TRIAL_TOLERANCE,
    ) -> list[_core.MigrationFit]:
        """A fit from each start: its values, and the samples it hides. With no tolerance, none moves."""
        penalty = self.weight, self.variance, smoothing, VARIANCE_SMOOTHING if node_variances else None
        threads = min(self.threads, len(starts))
        return self._core.fit(starts, penalty, tolerance and tolerance * self._scale, threads)

    def split(self, values: Floats) -> tuple[Floats, Floats]:
        """The weights, and the variances in the graph's own order of nodes."""
        return values[: self._n_edges], values[self._n_edges :][self._ranks]

    def distances(self, values: Floats) -> Floats:
        """The expected genetic distances: the resistance, and the variance of each node's sample."""
        weights, variances = self.split(values)
        nodes = self.observed.nodes
        noise = variances[nodes] / self.observed.sizes
        distances: Floats = resistances(self.graph.edges, weights, nodes) + noise + noise[:, None]
        np.fill_diagonal(distances, 0)
        return distances

    def _plain_steps(self, smoothing: float, node_variances: bool) -> Floats:
        """The values after some steps of plain L-BFGS on their logarithms, from the constant fit."""
        from scipy.optimize import minimize

        n_free = len(self.constant) if node_variances else self._n_edges
        lowest, best = np.inf, self.constant

        def objective(logarithms: Floats) -> tuple[float, Floats]:
            nonlocal lowest, best
            values = self.constant.copy()
            values[:n_free] *= np.exp(logarithms.clip(-MAX_LOG, MAX_LOG))
            (fit,) = self.fit_each([(values, [])], smoothing, node_variances, None)
            if fit.objective < lowest:
                lowest, best = fit.objective, values
            return fit.objective, fit.gradient * values[:n_free]

        # A step may reach weights that are too extreme to compute with. The best so far is then the start.
        with suppress(AdmixkError):
            minimize(
                objective, np.zeros(n_free), jac=True, method="L-BFGS-B", options={"maxiter": N_PLAIN_STEPS}
            )
        return best


class Score(NamedTuple):
    """The share of uniform migration's held-out error that a surface removes."""

    share: float
    standard_error: float

    @property
    def is_clear(self) -> bool:
        return self.share > MIN_Z * self.standard_error


class Choice(NamedTuple):
    """`table` has a row for each smoothing that was tried."""

    smoothing: float
    node_variances: bool
    table: pl.DataFrame


def follows_geography(observed: Observed, uniform: Floats) -> bool:
    """Mantel's test of the genetic distances against the resistances under uniform migration.

    Where it fails, walls round the populations that differ most would predict any locus, and mean nothing.
    """
    correlation = np.vdot(_between_sites(observed.distances), _between_sites(uniform))
    n_sites = len(uniform)
    # Over all permutations of the sites it has mean zero and this variance.
    variance = 2 / (n_sites * (n_sites - 3))
    return bool(correlation > MIN_Z * np.sqrt(variance))


def held_out_score(model: Model, uniform: Floats) -> Score | None:
    """Each half of the loci predicts the covariance of the other's broad contrasts. None without halves.

    Both fits give every node its own variance, so that uneven drift and selfing earn the surface nothing.

    Args:
        uniform: The resistances between the sampled nodes if every edge has weight one.
    """
    halves = model.observed.halves
    if not halves:
        return None
    contrasts = _broad_contrasts(uniform, model.observed.sizes)

    def covariance(distances: Floats) -> Floats:
        return -contrasts.T @ distances @ contrasts / 2

    # Genes also pass beyond the outermost sites. If uniform migration could not, a rim of high weights would
    # predict better at every locus. So it gets whichever of two habitats suits the loci that were fitted.
    shortcuts = covariance(uniform - resistances(model.graph.wider_edges, 1, model.observed.nodes))
    n_loci_each = min(model.observed.n_loci, MAX_LOCI) / 2
    uniform_error = surface_error = variance = 0.0
    for shown, hidden in (halves, halves[::-1]):
        half = Model(model.graph, shown, model.threads)
        flat, _, scored, *_ = _ladder(half)
        (level,) = half.fit_each([(half.constant, [])], flat, node_variances=True)
        (surface,) = half.fit_each([(level.values, [])], scored, node_variances=True)
        seen, found = covariance(shown.distances), covariance(hidden.distances)
        in_hull = covariance(half.distances(level.values))
        weights, _ = half.split(level.values)
        habitats = [_levelled(each, seen) for each in (in_hull, in_hull - shortcuts / weights.mean())]
        by_uniform = min(habitats, key=lambda predicted: _stein_loss(seen, predicted))
        by_surface = _levelled(covariance(half.distances(surface.values)), seen)
        uniform_error += _stein_loss(found, by_uniform)
        surface_error += _stein_loss(found, by_surface)
        # The difference of the two losses is linear in `found`, which has a Wishart distribution.
        difference = np.linalg.solve(by_uniform, found) - np.linalg.solve(by_surface, found)
        variance += 2 * np.trace(difference @ difference) / n_loci_each
    return Score(1 - surface_error / uniform_error, float(np.sqrt(abs(variance))) / uniform_error)


def _broad_contrasts(uniform: Floats, sizes: Floats) -> Floats:
    """Sites x contrasts: those that vary most under uniform migration, relative to the noise of sampling."""
    centred = uniform - np.average(uniform, axis=0, weights=sizes)
    centred -= np.average(centred, axis=1, weights=sizes, keepdims=True)
    roots = np.sqrt(sizes)[:, None]
    _, vectors = _core.eigenpairs(-roots * centred * roots.T, min(N_CONTRASTS, len(sizes) - 1))
    contrasts: Floats = roots * vectors
    return contrasts


def _levelled(predicted: Floats, seen: Floats) -> Floats:
    """The prediction at the scale and the levelling that best suit the loci that were fitted.

    The model is of drift at equilibrium. A younger population's broadest contrasts have yet to grow that far.
    """
    variances, axes = np.linalg.eigh(predicted)
    candidates = variances / (1 + LEVELLINGS[:, None] * variances / variances.mean())
    candidates *= np.mean(np.diag(axes.T @ seen @ axes) / candidates, axis=1, keepdims=True)
    likeliest = candidates[candidates.prod(axis=1).argmin()]
    levelled: Floats = axes * likeliest @ axes.T
    return levelled


def _stein_loss(found: Floats, predicted: Floats) -> float:
    """A locus's deviance under the predicted covariance, less that under the one that was found."""
    # With very few loci, or missing calls, `found` may have no variance in some direction.
    variances = np.linalg.eigvalsh(found)
    log_found = np.log(variances.clip(min=np.finfo(float).eps * np.trace(predicted))).sum()
    squares = np.trace(np.linalg.solve(predicted, found))
    return float(squares + np.linalg.slogdet(predicted)[1] - log_found - len(found))


def choose(
    model: Model, given: Sequence[float] | None, node_variances: bool | None, n_folds: int, is_flat: bool
) -> Choice:
    """The smoothest map, and one variance for all, unless more detail clearly predicts hidden nodes better.

    Args:
        given: The smoothings to choose among, from the highest. By default, the ladder's.
    """
    if given is not None and len(given) == 1:
        return Choice(given[0], bool(node_variances), pl.DataFrame(schema=CROSS_VALIDATION))
    ladder = given or _ladder(model)
    kinds = (False, True) if node_variances is None else (node_variances,)
    errors = {kind: _node_errors(model, ladder, kind, n_folds, stops_early=not given) for kind in kinds}
    best = {kind: _lowest(rows) for kind, rows in errors.items()}
    # Free variances can take the place of a true barrier or corridor, so they have to earn theirs.
    kind = _is_worse(best[False], best[True]) if node_variances is None else node_variances
    step = 0
    if not is_flat:
        first = 0 if given else 1
        rows = errors[kind][first:]
        step = first + [_is_worse(row, _lowest(rows)) for row in rows].index(False)
    return Choice(ladder[step], kind, _table(ladder, errors, (kind, step)))


def _ladder(model: Model) -> list[float]:
    return [float(step) for step in LADDER * max(UNIT_PER_LOCUS * model.observed.n_loci, MIN_UNIT)]


def _node_errors(
    model: Model, ladder: Sequence[float], node_variances: bool, n_folds: int, stops_early: bool
) -> Floats:
    """Smoothings x sampled nodes: the logarithm of the error with which a hidden node is predicted.

    In logarithms, a site with one individual does not outweigh those that are known well.
    """
    n_sampled = len(model.observed.nodes)
    # Neighbours have close numbers, and so fall into different folds.
    folds = [list(range(first, n_sampled, n_folds)) for first in range(min(n_folds, n_sampled))]
    starts = [(model.constant, fold) for fold in folds]
    errors = np.empty((len(ladder), n_sampled))
    for step, smoothing in enumerate(ladder):
        fits = model.fit_each(starts, smoothing, node_variances)
        starts = [(fit.values, fold) for fit, fold in zip(fits, folds, strict=True)]
        for fit, fold in zip(fits, folds, strict=True):
            errors[step, fold] = np.log(fit.errors[fold].clip(min=np.finfo(float).tiny))
        # The last fits are the slowest, and are not needed once the error has turned.
        if stops_early and step > 1 and errors[step].mean() > errors[step - 1].mean():
            return errors[: step + 1]
    return errors


def _lowest(errors: Floats) -> Floats:
    row: Floats = errors[errors.mean(axis=1).argmin()]
    return row


def _is_worse(errors: Floats, others: Floats) -> bool:
    return bool(np.mean(errors - others) > MIN_Z * _standard_error(errors - others))


def _standard_error(differences: Floats) -> float:
    return float(differences.std(ddof=1) / np.sqrt(len(differences)))


def _table(ladder: Sequence[float], errors: dict[bool, Floats], chosen: tuple[bool, int]) -> pl.DataFrame:
    rows = []
    for kind, tried in errors.items():
        for step, row in enumerate(tried):
            error = np.exp(row.mean())
            spread = error * _standard_error(row - _lowest(tried))
            rows.append((ladder[step], kind, error, spread, (kind, step) == chosen))
    return pl.DataFrame(rows, CROSS_VALIDATION, orient="row")


def _between_sites(distances: Floats) -> Floats:
    """Distances less what each site adds to all of its own, scaled so that products are correlations.

    This is the U-centring of Szekely and Rizzo (2014). It removes sampling noise and a site's own drift.
    """
    n_sites = len(distances)
    own = distances.sum(axis=1) / (n_sites - 2)
    centred: Floats = distances - own - own[:, None] + own.sum() / (n_sites - 1)
    np.fill_diagonal(centred, 0)
    centred /= np.linalg.norm(centred) or 1
    return centred
