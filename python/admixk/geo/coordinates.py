"""Where the individuals were sampled."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arrays import Floats, Indices
from admixk.errors import AdmixkError, counted, listing
from admixk.notes import Note, sentences, warn_all

# The Earth's mean radius.
EARTH_RADIUS_KM = 6371.0
# GIS programs write the largest 32-bit float, about 3e38, for "no data". This lies between that and any
# real coordinate.
MAX_COORDINATE = 1e30
MAX_LATITUDE = 90
# Longitudes may run from -180 to 180, or from 0 to 360.
MIN_LONGITUDE = -180
MAX_LONGITUDE = 360


class Fault(NamedTuple):
    """Why a pair of coordinates is unusable. A map of pies needs only some individuals, in two places."""

    cause: str
    allows_map: bool = False

    def note(self) -> Note:
        use = "can be mapped, but not used in spatial tests or models" if self.allows_map else "were not used"
        return Note("coordinates_unused", f"Coordinates {use}: {self.cause}")


@dataclass(frozen=True)
class Coordinates:
    """Points x 2, with NaN where unknown: longitude and latitude in degrees, or else x and y."""

    points: Floats
    on_sphere: bool

    @staticmethod
    def find(individuals: pl.DataFrame, max_missing: float = 0.5) -> tuple["Coordinates | None", list[Note]]:
        """The table's coordinates, if they are usable, and notes on whatever was wrong.

        Longitude and latitude are preferred to x and y. An `x` alone is a position along a transect.
        At most the share `max_missing` of the individuals may have none.
        """
        ids = individuals["individual"]
        faults: list[Fault] = []
        for names in (("longitude", "latitude"), ("x", "y")):
            present = [name for name in names if name in individuals]
            absent = [name for name in names if name not in individuals]
            if not present:
                continue
            if absent and present != ["x"]:
                faults.append(
                    Fault(f"the sample sheet has {present[0]} but no {absent[0]}. Add that column.")
                )
                continue
            coordinates = Coordinates(_points(individuals, present), on_sphere="longitude" in names)
            fault = coordinates._fault(ids, max_missing)
            if fault is not None:
                faults.append(fault)
                continue
            notes = [
                Note("coordinates_unused", f"Longitude and latitude gave way to x and y: {earlier.cause}")
                for earlier in faults
            ]
            if unplaced := ids.filter(~coordinates.known).to_list():
                who = counted(len(unplaced), "individual")
                text = f"No coordinates, so no part in the spatial tests, for {who}: {listing(unplaced)}."
                notes.append(Note("no_coordinates", text, unplaced))
            return coordinates, notes
        return None, [fault.note() for fault in faults]

    @staticmethod
    def require(individuals: pl.DataFrame, purpose: str) -> "Coordinates":
        """As `find`, but the notes are logged, and it is an error to have no usable coordinates."""
        coordinates, notes = Coordinates.find(individuals)
        if coordinates is None and notes:
            raise AdmixkError(" ".join(sentences(notes)))
        if coordinates is None:
            raise AdmixkError(f"{purpose} needs longitude and latitude, or x and y, in the sample sheet.")
        warn_all(notes)
        return coordinates

    def _fault(self, ids: pl.Series, max_missing: float) -> Fault | None:
        if self.on_sphere:
            not_on_earth = find_points_off_earth(self.points, ids)
            if not_on_earth is not None:
                return not_on_earth
        n_missing = int((~self.known).sum())
        if n_missing > max_missing * len(ids) or n_missing == len(ids):
            cause = f"{n_missing:,} of {len(ids):,} individuals have none. Fill them in."
            return Fault(cause, allows_map=len(ids) - n_missing > 1)
        if self.is_one_spot:
            return Fault("they are the same for every individual. Give each its own place.")
        return None

    @property
    def names(self) -> tuple[str, str]:
        return ("longitude", "latitude") if self.on_sphere else ("x", "y")

    @property
    def known(self) -> NDArray[np.bool_]:
        """Which individuals have coordinates."""
        known: NDArray[np.bool_] = np.isfinite(self.points.sum(axis=1))
        return known

    @property
    def is_one_spot(self) -> bool:
        distinct = np.unique(self.cartesian()[self.known], axis=0)
        return len(distinct) < 2

    def take(self, rows: Indices) -> "Coordinates":
        return replace(self, points=self.points[rows])

    def cartesian(self) -> Floats:
        """The points in a space where straight lines measure distance: unit vectors, or x and y."""
        if not self.on_sphere:
            return self.points
        longitude, latitude = np.radians(self.points).T
        x = np.cos(latitude) * np.cos(longitude)
        y = np.cos(latitude) * np.sin(longitude)
        z = np.sin(latitude)
        # Rounding off the last bits makes longitudes -180 and 180 the same point.
        return np.column_stack([x, y, z]).round(14)

    def distances(self) -> Floats:
        """The distances between all pairs, in great-circle kilometres or in the units of x and y."""
        cartesian = self.cartesian()
        return distances_between(cartesian, cartesian, self.on_sphere)

    def unwrapped(self) -> Floats:
        """The points, with longitudes within 180 degrees of their centre, so none jumps at the date line."""
        if not self.on_sphere:
            return self.points
        longitude, latitude = self.points.T
        x, y, _ = np.nanmean(self.cartesian(), axis=0)
        central_longitude = np.degrees(np.arctan2(y, x))
        turns = np.round((longitude - central_longitude) / 360)
        return np.column_stack([longitude - 360 * turns, latitude])

    def centres(self, labels: Indices) -> "Coordinates":
        """The centre of each group. `labels` number the groups from 0."""
        sums = np.column_stack([np.bincount(labels, column) for column in self.cartesian().T])
        if not self.on_sphere:
            return replace(self, points=sums / np.bincount(labels)[:, None])
        # Vectors are averaged, because the mean longitude of a group that spans the date line is far from it.
        x, y, z = sums.T
        longitude = np.arctan2(y, x)
        latitude = np.arctan2(z, np.hypot(x, y))
        centres = replace(self, points=np.degrees(np.column_stack([longitude, latitude])))
        return replace(self, points=centres.unwrapped())

    def flat(self) -> Floats:
        """The points on a plane, by a stereographic projection about their centre, which keeps neighbours."""
        if not self.on_sphere:
            return self.points
        vectors = self.cartesian()
        centre = np.nanmean(vectors, axis=0)
        # Three axes at right angles. The first lies along the centre, pointing either way.
        _, _, axes = np.linalg.svd(centre[None])
        rotated = vectors @ axes.T
        towards_centre = rotated[:, :1] * np.sign(axes[0] @ centre)
        # The floor keeps a point that is opposite the centre from going to infinity.
        flat: Floats = rotated[:, 1:] / np.maximum(1 + towards_centre, 1e-6)
        return flat


def distances_between(first: Floats, second: Floats, on_sphere: bool) -> Floats:
    """Between two sets of `Coordinates.cartesian`, in great-circle kilometres or in the units of x and y."""
    from scipy.spatial.distance import cdist

    straight: Floats = cdist(first, second)
    if not on_sphere:
        return straight
    half_angles: Floats = np.arcsin((straight / 2).clip(max=1))
    return 2 * EARTH_RADIUS_KM * half_angles


def _points(individuals: pl.DataFrame, columns: list[str]) -> Floats:
    """The columns as points. A transect has one column, and gets zero for its second coordinate."""
    points = np.zeros((len(individuals), 2))
    for axis, name in enumerate(columns):
        points[:, axis] = individuals[name].cast(pl.Float64, strict=False).to_numpy()
    is_known = (np.abs(points) < MAX_COORDINATE).all(axis=1)
    points[~is_known] = np.nan
    return points


def find_points_off_earth(points: Floats, ids: pl.Series) -> Fault | None:
    """What is wrong, if any longitude or latitude is out of range."""
    longitude, latitude = points.T
    is_off = (np.abs(latitude) > MAX_LATITUDE) | (longitude < MIN_LONGITUDE) | (longitude > MAX_LONGITUDE)
    if not is_off.any():
        return None
    first = int(is_off.argmax())
    look_swapped = not ((np.abs(longitude) > MAX_LATITUDE) | (np.abs(latitude) > MAX_LONGITUDE)).any()
    remedy = "The two columns look swapped." if look_swapped else "Use degrees, or name the columns x and y."
    return Fault(
        f"{counted(int(is_off.sum()), 'place')} cannot be on Earth, such as that of {ids[first]} (longitude"
        f" {longitude[first]:g}, latitude {latitude[first]:g}). {remedy}"
    )
