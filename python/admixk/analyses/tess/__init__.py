"""Least-squares ancestry that is smoothed over space (Caye et al. 2016, 2018)."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from admixk import _core, plot
from admixk.analyses import ancestry_in, write_points
from admixk.analyses.tess import model
from admixk.analyses.tess.model import MAX_SITES, Solution, onto_simplex, weights_of
from admixk.analyses.tess.surface import Kriging, Surface, draw_surface
from admixk.arguments import check_seed, check_threads, number, whole_number
from admixk.arrays import Floats
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called, note_uncalled, require_genotypes
from admixk.errors import AdmixkError, counted, listing
from admixk.files import long_ancestry, wide_ancestry
from admixk.geo import geojson
from admixk.geo.coordinates import Coordinates
from admixk.geo.sites import Sites
from admixk.io.dataset import allele_table
from admixk.judging.assessment import screened
from admixk.models.fit import check_k
from admixk.models.folds import lay_out
from admixk.models.numerics import one_numpy_thread, q_values
from admixk.models.projection import ancestry_of
from admixk.models.runs import Optimiser
from admixk.models.subsets import frequency_columns, select
from admixk.notes import Note, sentences, warn, warn_all
from admixk.output.analysis import Analysis, Contents, Files
from admixk.plot.style import cluster_colour
from admixk.results.clusters import ClusterStyle
from admixk.results.result import Result
from admixk.work.forking import protecting

if TYPE_CHECKING:
    from matplotlib.figure import Figure


# Without a K, cross-validation runs from 1 to this. A map cannot show many more colours.
DEFAULT_MAX_K = 10

# A fold hides 5% of the genotypes, as in TESS3.
N_FOLDS = 20
# The cells along a surface's longer side, as in TESS3.
CELLS = 300
# The fields that `result.json` keeps.
FACTS = ("k", "smoothing", "planar", "rounds", "converged", "residual", "notes")

# The floor on frequencies gives a locus that does not vary a heterozygosity of up to 4e-5.
MIN_HETEROZYGOSITY = 5e-5


@protecting("ancestry", "coordinates", "outliers", "placed", "predict", "surface")
@dataclass(frozen=True, eq=False)
class Tess(Analysis):
    """What `tess` found.

    Attributes:
        q: Individuals x K. An individual with no calls has NaN.
        p: The clusters' allele frequencies, laid out as `Fit.p` is.
        loci: Those that were used, which leaves out any that failed a VCF's FILTER.
        cross_validation: A row per K: `cv_error`, and the `standard_error` of its excess over the least.
            It is empty if one K was given.
        residual: With a given `smoothing`, the root mean square of X - QG, which TESS3 calls RMSE.
        notes: Whatever was skipped, assumed or left unconverged.
        style: The clusters' names and colours, from the sweep that was given as `like`.
    """

    KIND = "tess"

    q: Floats = field(repr=False)
    p: Floats = field(repr=False)
    individuals: pl.DataFrame = field(repr=False)
    loci: pl.DataFrame = field(repr=False)
    cross_validation: pl.DataFrame = field(repr=False)
    k: int
    smoothing: float | None
    planar: bool
    rounds: int
    converged: bool
    residual: float | None
    notes: tuple[str, ...]
    style: ClusterStyle = field(repr=False)

    def ancestry(self) -> pl.DataFrame:
        """A row per individual and cluster, as `SweepResult.ancestry` gives, and `plot.ancestry` takes."""
        table = long_ancestry(self.individuals, self.q)
        return self.style.added_to(table) if self.style else table

    def outliers(self, *, keep_fixed: bool = False) -> "Outliers":
        """Test each locus for a larger Fst among the clusters than the median locus has.

        Args:
            keep_fixed: Count the loci that do not vary, as TESS3 does. They lower the median.
        """
        return _scan(self.q[np.isfinite(self.q[:, 0])], self.p, self.loci, keep_fixed)

    def surface(
        self,
        *,
        cells: int = CELLS,
        range: float | None = None,
        nugget: float | None = None,
        land: bool | None = None,
    ) -> Surface:
        """Krige the ancestry over the sampled region.

        Args:
            cells: How many lie along its longer side.
            range: The distance at which the covariance falls to 1/e, in km or the units of x and y.
                By default, a quarter of the largest between sites.
            nugget: An individual's variance about the surface, over the surface's own.
                By default, leaving out one site at a time chooses it.
            land: Whether to mask the sea. By default it is masked if most sites are on land.
        """
        cells = whole_number("cells", cells, 30, 2000)
        return Surface.of(self._kriging(range, nugget), self.placed()[0], cells, land)

    def predict(
        self, points: ArrayLike, *, range: float | None = None, nugget: float | None = None, clip: bool = True
    ) -> Floats:
        """Points x K: the kriged ancestry at any coordinates, masked or not. See `surface` for the settings.

        Args:
            points: Rows of longitude and latitude, or of x and y.
            clip: Raise negative proportions to zero, and scale the rest to sum to one.
        """
        try:
            pairs = np.array(points, float, ndmin=2)
        except (TypeError, ValueError):
            pairs = np.empty(0)
        if pairs.shape[1:] != (2,) or not np.isfinite(pairs).all():
            raise AdmixkError("points must be rows of two numbers: longitude and latitude, or x and y.")
        return self._kriging(range, nugget).predict(pairs, clip)

    @property
    def coordinates(self) -> Coordinates:
        """Those of every individual, with NaN where unknown."""
        coordinates, _ = Coordinates.find(self.individuals)
        assert coordinates is not None
        return coordinates

    def placed(self) -> tuple[Coordinates, Floats]:
        """The coordinates and ancestry of the individuals that have both."""
        coordinates = self.coordinates
        rows = np.flatnonzero(coordinates.known & np.isfinite(self.q[:, 0]))
        return coordinates.take(rows), self.q[rows]

    def _kriging(self, range: float | None, nugget: float | None) -> Kriging:
        coordinates, q = self.placed()
        if self.planar:
            coordinates = Coordinates(coordinates.points, on_sphere=False)
        range = None if range is None else number("range", range, 1e-30, 1e30)
        nugget = None if nugget is None else number("nugget", nugget, 1e-6, 1e6)
        return Kriging(coordinates, q, range, nugget)

    @property
    def q_by_k(self) -> dict[int, Floats]:
        return {self.k: self.q}

    @property
    def styles(self) -> dict[int, ClusterStyle]:
        return {self.k: self.style}

    def with_styles(self, styles: dict[int, ClusterStyle]) -> Self:
        return replace(self, style=styles.get(self.k, self.style))

    def draw_map(self, k: int | None, by: str | None, **view: Any) -> "Figure":
        if k not in (None, self.k) or by is not None:
            raise AdmixkError(
                f"This result is a surface at K = {self.k}. For another K, run tess again. For pies,"
                " map its ancestry()."
            )
        return draw_surface(self.surface(), self.coordinates, self.q, self.style, **view)

    def contents(self) -> Contents:
        tables = {
            "ancestry": wide_ancestry(self.individuals, self.q),
            "frequencies": wide_ancestry(allele_table(self.loci), self.p.T),
            "loci": self.loci,
            "cross_validation": self.cross_validation,
        }
        facts = {name: getattr(self, name) for name in FACTS}
        facts |= {"names": list(self.style.names.values()), "colours": list(self.style.colours.values())}
        return Contents(tables, facts, self._files())

    @staticmethod
    def from_contents(tables: dict[str, pl.DataFrame], facts: dict[str, Any]) -> "Tess":
        k = facts["k"]
        facts = facts | {"notes": tuple(facts["notes"])}
        return Tess(
            q=tables["ancestry"][:, -k:].to_numpy(order="c"),
            p=np.ascontiguousarray(tables["frequencies"][:, -k:].to_numpy().T),
            individuals=tables["ancestry"][:, :-k],
            loci=tables["loci"],
            cross_validation=tables["cross_validation"],
            style=ClusterStyle().updated(k, facts["names"] or None, facts["colours"] or None),
            **{name: facts[name] for name in FACTS},
        )

    def _files(self) -> Files:
        surface = self.surface()
        figure = draw_surface(surface, self.coordinates, self.q, self.style)
        on_sphere = surface.projection.on_sphere
        points, known = self.coordinates.points, self.coordinates.known
        rows = wide_ancestry(self.individuals.select("individual"), self.q).filter(known)
        outliers = None
        # One cluster has no outliers.
        with suppress(AdmixkError):
            outliers = self.outliers().loci
        return {
            "surface.tsv": surface.cells.with_columns(pl.col("^cluster_.*$").round(4)),
            "surface.geojson": partial(self._write_zones, surface) if on_sphere else None,
            "individuals.geojson": partial(write_points, points[known], rows) if on_sphere else None,
            "outliers.tsv": outliers,
            "map.png": figure.savefig,
            "map.pdf": figure.savefig,
            "bars.pdf": plot.ancestry(self.ancestry()).savefig,
        }

    def _write_zones(self, surface: Surface, path: Path) -> None:
        projection = surface.projection
        features = []
        for zone in surface.zones():
            shapes = [[projection.inverse(ring) for ring in shape] for shape in zone.shapes]
            colour = cluster_colour(zone.cluster, self.style)
            properties = {"cluster": zone.cluster, "min_proportion": zone.level, "colour": colour}
            features.append((geojson.polygons(shapes), properties))
        geojson.write(features, path)


@dataclass(frozen=True, eq=False)
class Outliers:
    """What the scan of a `tess` result found.

    Attributes:
        loci: A row per locus: `locus`, `contig`, `position`, `fst`, `p_value`, and `q_value`, which is the
            false discovery rate at which it passes. The last three are null if it was not tested.
        inflation: The genomic inflation factor, by which the statistics were divided.
    """

    loci: pl.DataFrame = field(repr=False)
    inflation: float


def tess(
    g: Genotypes,
    k: int | Iterable[int] | None = None,
    *,
    smoothing: float | None = None,
    planar: bool = False,
    init: ArrayLike | None = None,
    like: Result | None = None,
    screen: bool = True,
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
        screen: Set aside what a sweep would: duplicates, relatives, outgroups, low depth and outlier loci.
            They still get ancestry, frequencies and a place in the scan. TESS3 as published has no screen.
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
    called = find_called(g, threads)
    notes += note_uncalled(g, called)
    subset, of_screen = screened(g, called, screen and smoothing is None, threads)
    notes += of_screen
    fitted, called = subset.at_loci(g, called)
    all_calls, rows = g.calls.as_calls(), np.flatnonzero(called)
    calls = select(all_calls, rows, subset.loci, threads)
    data = _core.LeastSquares(calls, by_genotype, None, threads)
    if not data.totals()[:, 1].any():
        raise AdmixkError(f"{g.source or 'The data'}: no locus varies, so there is nothing to fit.")
    coordinates = coordinates.take(rows)
    if coordinates.is_one_spot:
        raise AdmixkError("tess needs individuals with calls at two sites or more. For one site, use fit.")
    sites = Sites.of(coordinates)
    if smoothing is not None and len(sites) > MAX_SITES:
        text = f"The graph of neighbours pooled {len(sites):,} sites into {MAX_SITES:,}."
        notes.append(warn(Note("sites_pooled", text)))
    ks = _check_ks(k, calls.n_individuals)
    start = None if init is None else _check_start(init, called, ks, smoothing)

    with one_numpy_thread():
        solve = model.solver(sites, smoothing, start)
        table = pl.DataFrame(schema=model.CROSS_VALIDATION)
        chosen = ks[0]
        if len(ks) > 1:
            # TESS3 hides single calls, though linked ones then give them away.
            holdout = "blocks" if smoothing is None else "entries"
            layout = lay_out(replace(fitted, calls=calls), N_FOLDS, holdout, seed)
            assert layout is not None
            folds = layout.folds()
            hiding = (
                _core.LeastSquares(calls, by_genotype, (folds, fold), threads) for fold in range(N_FOLDS)
            )
            table = model.cross_validate(solve, hiding, ks, calls.n_individuals)
            chosen = model.choose_k(table)
        solution = solve(data, chosen)
        q = np.full((g.n_individuals, chosen), np.nan)
        q[called] = solution.q
        by_size = np.argsort(-solution.q.sum(axis=0), kind="stable").tolist()
        order = by_size if init is None else list(range(chosen))
        style = ClusterStyle()
        if like is not None and (matched := _matched(q, g, like, threads)):
            order, style = matched, like.style(chosen)
        elif like is not None:
            text = (
                f"The sweep has no fit of these individuals at K = {chosen}, so the clusters are numbered by"
                " size, and their colours may differ from its."
            )
            notes.append(warn(Note("numbered_by_size", text)))
        if len(subset.other_loci):
            all_calls = select(all_calls, rows, np.arange(g.n_loci), threads)
            data = _core.LeastSquares(all_calls, by_genotype, None, threads)
        p = data.frequencies(weights_of(solution.basis[:, order]))
    p = p if g.n_frequencies > g.n_loci else p[:, 1::2].copy()
    q = q[:, order]
    if newcomers := subset.newcomer_calls(g.calls, threads):
        fitted_p = p[:, frequency_columns(g.calls.n_alleles(), subset.loci)]
        q[subset.newcomers] = ancestry_of(newcomers, q, fitted_p, threads)
    notes += warn_all(_notes_on(solution, ks))
    return Tess(
        q=q[subset.originals],
        p=p,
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


def _matched(q: Floats, g: Genotypes, like: Result, threads: int) -> list[int] | None:
    """The columns of `q` as the sweep numbers them, if it has this K and any of these individuals."""
    k = q.shape[1]
    with suppress(AdmixkError):
        theirs = ancestry_in(like, like.fit(k).q, g, threads)
        if (is_shared := np.isfinite(theirs[:, 0] + q[:, 0])).any():
            return _core.best_match(theirs[is_shared], q[is_shared])
    return None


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


def _scan(q: Floats, p: Floats, loci: pl.DataFrame, keep_fixed: bool) -> Outliers:
    """That of TESS3. `q` has the individuals that were fitted, and `p` is laid out as `Fit.p` is."""
    from scipy.special import fdtrc, fdtri

    n, k = q.shape
    if not 1 < k < n:
        raise AdmixkError("A scan for outliers compares clusters, so needs K from 2 to one less than N.")
    n_alleles = loci["alleles"].list.len().to_numpy().astype(np.int64)
    shares = q.mean(axis=0)
    total = _heterozygosity((shares @ p)[None], n_alleles)[0]
    within = shares @ _heterozygosity(p, n_alleles)
    varies = total > MIN_HETEROZYGOSITY
    is_tested = varies | keep_fixed
    fst = np.where(varies, 1 - within / np.maximum(total, MIN_HETEROZYGOSITY), 0)
    fst = fst[is_tested].clip(0, 1 - 1e-12)

    # Each allele beyond the second adds as many degrees of freedom as a SNP has.
    extra_alleles, kinds = np.unique(n_alleles[is_tested] - 1, return_inverse=True)
    between_df = (k - 1) * extra_alleles
    within_df = (n - k) * extra_alleles
    statistics = fst / (1 - fst) * (n - k) / (k - 1)
    inflation = float(np.median(statistics / fdtri(between_df, within_df, 0.5)[kinds])) if len(fst) else 0.0
    if inflation == 0:
        raise AdmixkError("Most loci do not differ among the clusters, so the scan has no scale.")
    p_values = fdtrc(between_df[kinds], within_df[kinds], statistics / inflation)

    columns = np.full((3, len(loci)), np.nan)
    columns[:, is_tested] = fst, p_values, q_values(p_values)
    found = pl.DataFrame(columns.T, ["fst", "p_value", "q_value"], orient="row").fill_nan(None)
    return Outliers(loci.select("locus", "contig", "position").hstack(found), inflation)


def _heterozygosity(p: Floats, n_alleles: NDArray[np.int64]) -> Floats:
    """Rows of `p` x loci."""
    if p.shape[1] == len(n_alleles):
        return 2 * p * (1 - p)
    return 1 - np.add.reduceat(p**2, n_alleles.cumsum() - n_alleles, axis=1)
