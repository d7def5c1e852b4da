"""Least-squares ancestry that is smoothed over space (Caye et al. 2016, 2018)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from admixk import _core
from admixk.analyses import ancestry_by_id
from admixk.analyses.tess.alternating import (
    MAX_SITES,
    Laplacian,
    Solution,
    alternate,
    onto_simplex,
    weights_of,
)
from admixk.analyses.tess.result import Tess
from admixk.analyses.tess.smoothing import Smoother, adapt
from admixk.arguments import check_seed, check_threads, number
from admixk.arrays import Floats
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called, note_uncalled, require_genotypes
from admixk.errors import AdmixkError, counted, listing
from admixk.geo.coordinates import Coordinates
from admixk.geo.sites import Sites
from admixk.models.fit import check_k
from admixk.models.folds import lay_out
from admixk.models.numerics import one_numpy_thread
from admixk.models.runs import Optimiser
from admixk.notes import Note, sentences, warn, warn_all
from admixk.results.clusters import ClusterStyle
from admixk.results.result import Result

# Without a K, cross-validation runs from 1 to this. A map cannot show many more colours.
DEFAULT_MAX_K = 10

# A fold hides 5% of the genotypes, as in TESS3.
N_FOLDS = 20
# Folds are fitted until about this many genotypes were hidden. The standard error of a
# difference between two K is then near 0.0003.
ENOUGH_HIDDEN = 100_000
CROSS_VALIDATION = {"k": pl.Int64, "cv_error": pl.Float64, "standard_error": pl.Float64}

# Fits the data at a K.
Solver = Callable[[_core.LeastSquares, int], Solution]


def tess(
    g: Genotypes,
    k: int | Iterable[int] | None = None,
    *,
    smoothing: float | None = None,
    planar: bool = False,
    init: ArrayLike | None = None,
    like: Result | None = None,
    seed: int = Optimiser.seed,
    threads: int | None = None,
    keep_failed: bool = False,
) -> Tess:
    """Estimate ancestry by least squares, with neighbours sharing information (Caye et al. 2016, 2018).

    Args:
        k: The number of clusters, or several for cross-validation to choose among. By default 1 to 10.
        smoothing: Fit TESS3 as published, with this lambda; its own default is 1.
            Without it, the smoothing is estimated from the data, which gives more accurate ancestry.
        planar: Measure distances in degrees, as TESS3 does, and not in kilometres.
        init: With `smoothing`, the ancestry to start from, as individuals x K.
        like: A sweep of the same individuals, whose numbers, names and colours the clusters take.
            By default the largest cluster is the first.
        seed: Chooses the calls that cross-validation hides.
        threads: How many to use. By default, one for each core.
        keep_failed: Whether to use VCF records that failed FILTER.
    """
    threads = check_threads(threads)
    seed = check_seed(seed)
    smoothing = None if smoothing is None else number("smoothing", smoothing, 0, 1e6)
    if not isinstance(like, Result | None):
        raise AdmixkError("like must be the result of a sweep.")
    n_remarks = len(require_genotypes(g).remarks)
    g = qc(g, keep_failed=keep_failed)
    notes = list(g.remarks[n_remarks:])
    coordinates = _coordinates(g, planar, notes)

    # At low depth the likeliest genotypes lack heterozygotes, so classes of genotype would cluster by depth.
    by_genotype = smoothing is not None and not g.has_likelihoods
    if g.has_likelihoods:
        text = (
            "Least squares needs calls, so tess used each likeliest genotype's shares of the alleles. Those"
            " are right on average, though noisier than calls."
        )
        notes.append(warn(Note("shares_of_likeliest", text)))
    calls = g.calls.as_calls()
    data = _core.LeastSquares(calls, by_genotype, None, threads)
    n_calls, squares, _ = data.totals().T
    called = n_calls > 0
    if not called.all():
        notes += note_uncalled(g, find_called(g, threads))
        calls = calls.select_individuals(np.flatnonzero(called).tolist(), threads)
        data = _core.LeastSquares(calls, by_genotype, None, threads)
    if not squares.any():
        raise AdmixkError(f"{g.source or 'The data'}: no locus varies, so there is nothing to fit.")
    coordinates = coordinates.take(np.flatnonzero(called))
    if coordinates.is_one_spot:
        raise AdmixkError("tess needs individuals with calls at two sites or more. For one site, use fit.")
    sites = Sites.of(coordinates)
    if smoothing is not None and len(sites) > MAX_SITES:
        text = f"The graph of neighbours pooled {len(sites):,} sites into {MAX_SITES:,}."
        notes.append(warn(Note("sites_pooled", text)))
    ks = _check_ks(k, calls.n_individuals)
    start = None if init is None else _check_start(init, called, ks, smoothing)

    with one_numpy_thread():
        solve = _solver(sites, smoothing, start)
        table = pl.DataFrame(schema=CROSS_VALIDATION)
        chosen = ks[0]
        if len(ks) > 1:
            # TESS3 hides single calls, though linked ones then give them away.
            holdout = "blocks" if smoothing is None else "entries"
            layout = lay_out(replace(g, calls=calls), N_FOLDS, holdout, seed)
            assert layout is not None
            folds = layout.folds()
            hiding = (
                _core.LeastSquares(calls, by_genotype, (folds, fold), threads) for fold in range(N_FOLDS)
            )
            table = _cross_validate(solve, hiding, ks, calls.n_individuals)
            chosen = _choose_k(table)
        solution = solve(data, chosen)
        q = np.full((g.n_individuals, chosen), np.nan)
        q[called] = solution.q
        order = (
            list(range(chosen))
            if init is not None
            else np.argsort(-solution.q.sum(axis=0), kind="stable").tolist()
        )
        style = ClusterStyle()
        if like is not None and (matched := _matched(q, g, like)):
            order, style = matched, like.style(chosen)
        elif like is not None:
            text = (
                f"The sweep has no fit of these individuals at K = {chosen}, so the clusters are numbered by"
                " size, and their colours may differ from its."
            )
            notes.append(warn(Note("numbered_by_size", text)))
        p = data.frequencies(weights_of(solution.basis[:, order]))
    notes += warn_all(_notes_on(solution, ks))
    return Tess(
        q=q[:, order],
        p=p if g.n_frequencies > g.n_loci else p[:, 1::2].copy(),
        individuals=g.individuals,
        loci=g.loci,
        cross_validation=table,
        k=chosen,
        smoothing=smoothing,
        planar=bool(planar),
        rounds=solution.rounds,
        converged=solution.converged,
        residual=solution.residual,
        notes=tuple(sentences(notes)),
        style=style,
    )


def _coordinates(g: Genotypes, planar: bool, notes: list[Note]) -> Coordinates:
    coordinates, found = Coordinates.find(g.individuals)
    if coordinates is None:
        return Coordinates.require(g.individuals, "tess")
    notes += [warn(_unsmoothed(note.items) if note.code == "no_coordinates" else note) for note in found]
    return replace(coordinates, on_sphere=False) if planar else coordinates


def _unsmoothed(ids: Sequence[str]) -> Note:
    who = counted(len(ids), "individual")
    text = f"No coordinates, so ancestry from the genotypes alone, for {who}: {listing(ids)}."
    return Note("unsmoothed", text)


def _check_ks(k: object, n_called: int) -> list[int]:
    if k is None:
        return list(range(1, min(DEFAULT_MAX_K, n_called) + 1))
    values = k if isinstance(k, Iterable) and not isinstance(k, str | Integral) else [k]
    ks = sorted({check_k(value, n_called) for value in values})
    if not ks:
        raise AdmixkError("k is empty. Give a number of clusters, or a range such as range(1, 7).")
    return ks


def _check_start(
    init: ArrayLike, called: NDArray[np.bool_], ks: list[int], smoothing: float | None
) -> Floats:
    if smoothing is None or len(ks) > 1:
        raise AdmixkError("init needs one K and a given smoothing, such as k=3, smoothing=1.")
    shape = (len(called), ks[0])
    try:
        q = np.array(init, float)
    except (TypeError, ValueError):
        q = np.empty(0)
    if q.shape != shape or not ((q[called] >= 0) & (q[called] <= 1)).all():
        raise AdmixkError(f"init must be proportions from 0 to 1, of shape {shape}: individuals x K.")
    return onto_simplex(q[called])


def _matched(q: Floats, g: Genotypes, like: Result) -> list[int] | None:
    """The columns of `q` as the sweep numbers them, if it has this K and any of these individuals."""
    k = q.shape[1]
    if k not in like.fits:
        return None
    theirs = ancestry_by_id(g.individuals["individual"], like.individuals["individual"], like.fits[k].q)
    is_shared = np.isfinite(theirs[:, 0] + q[:, 0])
    return _core.best_match(theirs[is_shared], q[is_shared]) if is_shared.any() else None


def _notes_on(solution: Solution, ks: list[int]) -> list[Note]:
    k = solution.q.shape[1]
    notes: list[Note] = []
    if len(ks) > 1 and k == ks[-1]:
        text = (
            f"The cross-validation error is still falling at K = {k}, the largest tried. On a gradient"
            " it often has no minimum, and K then sets only the map's detail."
        )
        notes.append(Note("error_still_falling", text))
    # Hidden calls are the better judge, so a K that they chose over smaller ones stands.
    if k == ks[0] and solution.n_clear_axes is not None and solution.n_clear_axes < k - 1:
        shown = f"only {solution.n_clear_axes + 1} clusters" if solution.n_clear_axes > 0 else "no structure"
        text = (
            f"At K = {k}, the genotypes clearly show {shown}. Clusters that they do not tell apart share"
            " their ancestry about evenly. Use a smaller K."
        )
        notes.append(Note("unclear_clusters", text))
    if not solution.converged:
        text = f"The fit of tess at K = {k} had not settled after {solution.rounds} rounds. Try a smaller K."
        notes.append(Note("rounds_capped", text))
    return notes


def _solver(sites: Sites, smoothing: float | None, start: Floats | None) -> Solver:
    """Without a `start`, TESS3 starts from the fit whose smoothing is estimated."""
    adaptive = partial(adapt, Smoother(sites))
    if smoothing is None:
        return adaptive
    published = partial(alternate, Laplacian(sites), smoothing)
    return lambda data, k: published(data, adaptive(data, k).basis if start is None else start)


def _cross_validate(
    solve: Solver, folds: Iterable[_core.LeastSquares], ks: list[int], n: int
) -> pl.DataFrame:
    """A row per K: the mean cross-entropy of hidden calls, and the error of its excess over the least."""
    losses = np.zeros((len(ks), n))
    n_hidden = np.zeros(n)
    for data in folds:
        for at, k in enumerate(ks):
            solution = solve(data, k)
            loss, count = data.score(weights_of(solution.basis), solution.q).T
            losses[at] += loss
        n_hidden += count
        if n_hidden.sum() >= ENOUGH_HIDDEN:
            break
    total = n_hidden.sum()
    errors = losses.sum(axis=1) / total
    # Individuals are the units, since one's calls are not independent.
    best = errors.argmin()
    departures = losses - losses[best] - np.outer(errors - errors[best], n_hidden)
    standard_errors = np.sqrt(np.square(departures).sum(axis=1)) / total
    return pl.DataFrame([ks, errors, standard_errors], CROSS_VALIDATION, orient="col")


def _choose_k(table: pl.DataFrame) -> int:
    """The smallest K whose error is within two standard errors of the least."""
    ks, errors, standard_errors = table.to_numpy().T
    # The margin is for values of K that differ only by rounding.
    return int(ks[errors <= errors.min() + 2 * standard_errors + 1e-6].min())
