"""Notes on coordinates that could not be used."""

from typing import NamedTuple, Protocol

from admixk.errors import counted, listing


class Fault(Protocol):
    """What is wrong with a pair of coordinates."""

    def cause(self) -> str: ...


class CoordinatesUnused(NamedTuple):
    """With `used_x_and_y`, only longitude and latitude were at fault, and x and y were used instead."""

    fault: Fault
    used_x_and_y: bool = False

    @property
    def text(self) -> str:
        if self.used_x_and_y:
            return f"Longitude and latitude gave way to x and y: {self.fault.cause()}"
        if self._allows_map():
            return f"Coordinates can be mapped, but not used in spatial tests or models: {self.fault.cause()}"
        return f"Coordinates were not used: {self.fault.cause()}"

    def _allows_map(self) -> bool:
        """A map of pies needs only some individuals, in two places."""
        if isinstance(self.fault, MostlyMissing):
            return self.fault.n_individuals - self.fault.n_missing > 1
        if isinstance(self.fault, OneSpot):
            return self.fault.only_among_judged
        return isinstance(self.fault, TooFewPlaced)


class OneColumn(NamedTuple):
    present: str
    absent: str

    def cause(self) -> str:
        return f"the sample sheet has {self.present} but no {self.absent}. Add that column."


class NotOnEarth(NamedTuple):
    """`example` is the id of the first such individual, whose coordinates follow."""

    n_points: int
    example: str
    longitude: float
    latitude: float
    look_swapped: bool

    def cause(self) -> str:
        if self.look_swapped:
            remedy = "The two columns look swapped."
        else:
            remedy = "Use degrees, or name the columns x and y."
        return (
            f"{counted(self.n_points, 'place')} cannot be on Earth, such as that of {self.example} (longitude"
            f" {self.longitude:g}, latitude {self.latitude:g}). {remedy}"
        )


class MostlyMissing(NamedTuple):
    n_missing: int
    n_individuals: int

    def cause(self) -> str:
        return f"{self.n_missing:,} of {self.n_individuals:,} individuals have none. Fill them in."


class TooFewPlaced(NamedTuple):
    n_placed: int

    def cause(self) -> str:
        return f"only {self.n_placed} individuals have both them and calls."


class OneSpot(NamedTuple):
    """All individuals, or all of those that shape the verdict, have the same coordinates."""

    only_among_judged: bool = False

    def cause(self) -> str:
        if self.only_among_judged:
            return "they are the same for every individual that was judged."
        return "they are the same for every individual. Give each its own place."


class NoCoordinates(NamedTuple):
    ids: list[str]

    @property
    def text(self) -> str:
        who = counted(len(self.ids), "individual")
        return f"No coordinates, so no part in the spatial tests, for {who}: {listing(self.ids)}."
