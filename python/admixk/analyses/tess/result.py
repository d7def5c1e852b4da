"""The result of `tess`, its scan for outlier loci, and its files."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from admixk import plot
from admixk.analyses.tess.surface import Kriging, Surface, draw_surface
from admixk.arguments import number, whole_number
from admixk.arrays import Floats
from admixk.errors import AdmixkError
from admixk.files import wide_ancestry
from admixk.geo import geojson
from admixk.geo.coordinates import Coordinates
from admixk.io.dataset import allele_table
from admixk.models.numerics import q_values
from admixk.output.analysis import Analysis, Contents, Files
from admixk.plot.style import cluster_colour
from admixk.results.clusters import ClusterStyle
from admixk.results.result import long_ancestry
from admixk.work.forking import protecting

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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

    def draw_map(self, k: int | None, by: str | None, borders: bool, ax: Any) -> "Figure":
        if k not in (None, self.k) or by is not None:
            raise AdmixkError(
                f"This result is a surface at K = {self.k}. For another K, run tess again. For pies,"
                " map its ancestry()."
            )
        return draw_surface(self.surface(), self.coordinates, self.q, self.style, borders, ax)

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
        figure = draw_surface(surface, self.coordinates, self.q, self.style, borders=False, ax=None)
        on_sphere = surface.projection.on_sphere
        outliers = None
        # One cluster has no outliers.
        with suppress(AdmixkError):
            outliers = self.outliers().loci
        return {
            "surface.tsv": surface.cells.with_columns(pl.col("^cluster_.*$").round(4)),
            "surface.geojson": partial(self._write_zones, surface) if on_sphere else None,
            "individuals.geojson": self._write_individuals if on_sphere else None,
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

    def _write_individuals(self, path: Path) -> None:
        coordinates = self.coordinates
        known = coordinates.known
        points = [geojson.point(each) for each in coordinates.points[known]]
        rows = wide_ancestry(self.individuals.select("individual"), self.q).filter(known)
        geojson.write(zip(points, rows.to_dicts(), strict=True), path)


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
