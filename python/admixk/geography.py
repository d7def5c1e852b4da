"""Where the individuals were sampled."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.errors import counted, listing

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

EARTH_RADIUS_KM = 6371.0
UNUSED = "Coordinates were not used"


@dataclass(frozen=True)
class Places:
    """Points x 2, with NaN where unknown: longitude and latitude in degrees, or else x and y."""

    points: Floats
    on_sphere: bool

    @staticmethod
    def find(individuals: pl.DataFrame) -> tuple["Places | None", list[str]]:
        """The places, if the table has usable ones, and whatever was wrong. An `x` alone is a transect."""
        notes: list[str] = []
        for names in (("longitude", "latitude"), ("x", "y")):
            present = [name for name in names if name in individuals]
            if len(present) == 2 or present == ["x"]:
                columns = [individuals[name].cast(pl.Float64, strict=False).to_numpy() for name in present]
                points = np.column_stack([*columns, np.zeros(len(individuals))][:2])
                places, found = Places(points, names[0] == "longitude")._checked(individuals["individual"])
                notes += found
                if places:
                    return places, notes
            elif present:
                (absent,) = set(names) - set(present)
                notes.append(f"{UNUSED}: the sample sheet has {present[0]} but no {absent}. Add that column.")
        return None, notes

    def _checked(self, ids: pl.Series) -> tuple["Places | None", list[str]]:
        first, second = self.points.T
        if self.on_sphere and (is_wild := (np.abs(second) > 90) | (first < -180) | (first > 360)).any():
            row = int(is_wild.argmax())
            fits_swapped = np.nanmax(np.abs(first)) <= 90 and np.nanmax(np.abs(second)) <= 360
            remedy = (
                "The two columns look swapped."
                if fits_swapped
                else "Use degrees, or name the columns x and y."
            )
            return None, [
                f"{UNUSED}: {counted(int(is_wild.sum()), 'place')} cannot be on Earth, such as that of "
                f"{ids[row]} (longitude {first[row]:g}, latitude {second[row]:g}). {remedy}"
            ]
        unknown = ids.filter(~self.known)
        if 2 * len(unknown) > len(ids):
            return None, [f"{UNUSED}: {len(unknown):,} of {len(ids):,} individuals have none. Fill them in."]
        if not np.ptp(self.points[self.known], axis=0).any():
            return None, [f"{UNUSED}: they are the same for every individual. Give each its own place."]
        missing = (
            f"No coordinates, so no part in the spatial tests, for {counted(len(unknown), 'individual')}"
        )
        return self, [f"{missing}: {listing(unknown)}."] if len(unknown) else []

    @property
    def names(self) -> tuple[str, str]:
        return ("longitude", "latitude") if self.on_sphere else ("x", "y")

    @property
    def known(self) -> NDArray[np.bool_]:
        return np.isfinite(self.points.sum(axis=1))

    def take(self, rows: Indices) -> "Places":
        return replace(self, points=self.points[rows])

    def cartesian(self) -> Floats:
        """On the sphere, unit vectors."""
        if not self.on_sphere:
            return self.points
        east, north = np.radians(self.points).T
        return np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])

    def distances(self) -> Floats:
        """Between all pairs: great-circle kilometres, or the units of x and y."""
        from scipy.spatial.distance import cdist

        straight: Floats = cdist(self.cartesian(), self.cartesian())
        return 2 * EARTH_RADIUS_KM * np.arcsin((straight / 2).clip(max=1)) if self.on_sphere else straight

    def unwrapped(self) -> Floats:
        """The points, with longitudes that do not jump at the date line."""
        if not self.on_sphere:
            return self.points
        x, y, _ = np.nanmean(self.cartesian(), axis=0)
        turns = np.round((self.points[:, 0] - np.degrees(np.arctan2(y, x))) / 360)
        return np.column_stack([self.points[:, 0] - 360 * turns, self.points[:, 1]])

    def centres(self, labels: Indices) -> "Places":
        sums = np.column_stack([np.bincount(labels, column) for column in self.unwrapped().T])
        return replace(self, points=sums / np.bincount(labels)[:, None])

    def flat(self) -> Floats:
        """The points on a plane. A stereographic map about their centre keeps neighbours as they are."""
        if not self.on_sphere:
            return self.points
        centre = np.nanmean(self.cartesian(), axis=0)
        frame = np.linalg.svd(centre[None])[2]
        turned = self.cartesian() @ frame.T
        flat: Floats = turned[:, 1:] / np.maximum(1 + turned[:, :1] * np.sign(frame[0] @ centre), 1e-6)
        return flat


def group_points(points: Floats, most: int, method: Literal["ward", "complete"] = "ward") -> Indices:
    """Labels from 0 for at most this many compact groups. Equal points stay together."""
    from scipy.cluster.hierarchy import fcluster, linkage

    distinct, labels = np.unique(points, axis=0, return_inverse=True)
    if len(distinct) <= most:
        return labels
    return np.unique(fcluster(linkage(points, method), most, "maxclust"), return_inverse=True)[1]
