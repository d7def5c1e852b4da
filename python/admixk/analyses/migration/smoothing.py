"""Whether a surface predicts better than uniform migration, and how much detail it then gets.

Held-out loci decide the first. Held-out nodes cannot: a corridor hardly changes which neighbours predict a
node, but it does change how far the two ends of the habitat drift apart. They decide the second.
The values were chosen on seeds 100 to 113 of `benches/migration_worlds.py`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from admixk import _core
from admixk.analyses.migration.model import MIN_EIGENVALUE, Model
from admixk.arrays import Floats

# The smoothings that are tried. The first leaves a flat map, and the third is the one that is scored.
LADDER = np.append(1000, np.logspace(-1.5, -4, 6))
# Their unit is this much for each locus, since the penalty competes with a likelihood that grows with loci.
UNIT_PER_LOCUS = 0.01
# Below 1,000 loci it stays at this, so that their noise does not show.
MIN_UNIT = 10.0
# The score is of this many broad contrasts between sites. Five miss a young barrier, and ten reward a patch
# round each population that is spread over several nodes.
N_CONTRASTS = 7
# How far their variances may be levelled: from not at all, as at equilibrium, to all being alike.
LEVELLINGS = np.append(0, np.logspace(-1.5, 2, 15))
# The standard error counts at most this many loci. Many are linked, and no grid matches a habitat exactly:
# with enough loci, weights that only make up for that would pass in any uniform world.
MAX_LOCI = 1000
# A gain is clear at this many standard errors. At 1.6, four times as many uniform worlds were drawn.
MIN_Z = 2.0
# The level of Mantel's test, and enough permutations for it.
LEVEL = 0.05
N_PERMUTATIONS = 1000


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


def follows_geography(model: Model) -> bool:
    """Mantel's test of the genetic distances against the resistances under uniform migration.

    Where it fails, walls round the populations that differ most would predict any locus, and mean nothing.
    """
    genetic = _between_sites(model.observed.distances)
    geographic = _between_sites(model.resistances(model.constant))
    n_sites = len(genetic)
    correlation = np.vdot(genetic, geographic)
    # Over permutations it has mean zero and this variance, so Chebyshev's inequality settles clear cases.
    variance = 2 / (n_sites * (n_sites - 3))
    if correlation > np.sqrt(variance / LEVEL):
        return True
    random = np.random.default_rng(0)
    n_as_high = 0
    for _ in range(N_PERMUTATIONS):
        order = random.permutation(n_sites)
        n_as_high += int(np.vdot(genetic[np.ix_(order, order)], geographic) >= correlation)
        if n_as_high >= LEVEL * N_PERMUTATIONS:
            return False
    return True


def held_out_score(model: Model) -> Score | None:
    """Each half of the loci predicts the covariance of the other's broad contrasts. None without halves.

    Both fits give every node its own variance, so that uneven drift and selfing earn the surface nothing.
    """
    halves = model.observed.halves
    if not halves:
        return None
    contrasts = _broad_contrasts(model)

    def covariance(distances: Floats) -> Floats:
        return -contrasts.T @ distances @ contrasts / 2

    n_loci_each = min(model.observed.n_loci, MAX_LOCI) / 2
    uniform_error = surface_error = variance = 0.0
    for shown, hidden in (halves, halves[::-1]):
        half = Model(model.graph, shown, model.threads)
        flat, _, scored, *_ = _ladder(half)
        (uniform,) = half.fit_each([(half.constant, [])], flat, node_variances=True)
        (surface,) = half.fit_each([(uniform.values, [])], scored, node_variances=True)
        seen, found = covariance(shown.distances), covariance(hidden.distances)
        by_uniform = _levelled(covariance(half.distances(uniform.values)), seen)
        by_surface = _levelled(covariance(half.distances(surface.values)), seen)
        uniform_error += _stein_loss(found, by_uniform)
        surface_error += _stein_loss(found, by_surface)
        # The difference of the two losses is linear in `found`, which has a Wishart distribution.
        difference = np.linalg.solve(by_uniform, found) - np.linalg.solve(by_surface, found)
        variance += 2 * np.trace(difference @ difference) / n_loci_each
    return Score(1 - surface_error / uniform_error, float(np.sqrt(abs(variance))) / uniform_error)


def _broad_contrasts(model: Model) -> Floats:
    """Sites x contrasts: those that vary most under uniform migration, relative to the noise of sampling."""
    sizes = model.observed.sizes
    centred = model.resistances(model.constant)
    centred -= np.average(centred, axis=0, weights=sizes)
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
    log_found = np.log(variances.clip(min=MIN_EIGENVALUE * np.trace(predicted))).sum()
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
        return Choice(given[0], bool(node_variances), _table([], {}, None))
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


def _table(
    ladder: Sequence[float], errors: dict[bool, Floats], chosen: tuple[bool, int] | None
) -> pl.DataFrame:
    rows = []
    for kind, tried in errors.items():
        for step, row in enumerate(tried):
            error = np.exp(row.mean())
            spread = error * _standard_error(row - _lowest(tried))
            rows.append((ladder[step], kind, error, spread, (kind, step) == chosen))
    schema = {
        "smoothing": float,
        "node_variances": bool,
        "error": float,
        "standard_error": float,
        "chosen": bool,
    }
    return pl.DataFrame(rows, schema, orient="row")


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
