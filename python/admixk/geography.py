"""Where the individuals were sampled."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.errors import AdmixkError

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Places:
    """Individuals x 2, with NaN where unknown: longitude and latitude in degrees, or else x and y."""

    points: Floats
    on_sphere: bool

    @staticmethod
    def of(individuals: pl.DataFrame) -> "Places | None":
        """None if the table has no coordinates."""
        for pair in (("longitude", "latitude"), ("x", "y")):
            if all(name in individuals for name in pair):
                points = individuals.select(
                    pl.col(name).cast(pl.Float64, strict=False) for name in pair
                ).to_numpy()
                known = points[np.isfinite(points).all(axis=1)]
                if len(known) == 0 or not np.ptp(known, axis=0).any():
                    return None
                if pair[1] == "latitude" and np.abs(known[:, 1]).max() > 90:
                    raise AdmixkError(
                        "a latitude is beyond 90 degrees. Check that the two columns are not swapped"
                    )
                return Places(points, pair[0] == "longitude")
        return None

    def flat(self) -> Floats:
        """The points on a plane. A stereographic map about their centre keeps neighbours as they are."""
        if not self.on_sphere:
            return self.points
        longitude, latitude = np.radians(self.points).T
        unit = np.column_stack(
            [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
        )
        centre = np.nanmean(unit, axis=0)
        frame = np.linalg.svd(centre[None])[2]
        turned = unit @ frame.T
        flat: Floats = turned[:, 1:] / np.maximum(1 + turned[:, :1] * np.sign(frame[0] @ centre), 1e-6)
        return flat
