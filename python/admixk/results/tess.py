"""The result of `tess`."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from admixk.arguments import number, whole_number
from admixk.arrays import Floats
from admixk.errors import AdmixkError
from admixk.geo.coordinates import Coordinates
from admixk.models.tess.kriging import Kriging
from admixk.models.tess.outliers import Outliers, scan
from admixk.models.tess.surface import Surface
from admixk.results.clusters import ClusterStyle
from admixk.results.result import long_ancestry

# The cells along a surface's longer side, as in TESS3.
CELLS = 300


@dataclass(frozen=True, eq=False)
class TessResult:
    """The fields and tables of a `Tess`, which documents them and adds saving."""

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

    @property
    def q_by_k(self) -> dict[int, Floats]:
        """`q` by its one K, as a sweep's result gives it."""
        return {self.k: self.q}

    def ancestry(self) -> pl.DataFrame:
        """A row per individual and cluster, as `SweepResult.ancestry` gives, and `plot.ancestry` takes."""
        table = long_ancestry(self.individuals, self.q)
        return self.style.added_to(table) if self.style else table

    def outliers(self, *, keep_fixed: bool = False) -> Outliers:
        """Test each locus for a larger Fst among the clusters than the median locus has.

        Args:
            keep_fixed: Count the loci that do not vary, as TESS3 does. They lower the median.
        """
        return scan(self.q[np.isfinite(self.q[:, 0])], self.p, self.loci, keep_fixed)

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
        return Kriging.fit(coordinates, q, range, nugget)
