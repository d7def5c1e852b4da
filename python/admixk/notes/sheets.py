"""Notes on sheets of sites, and on how typed coordinates were read.

A field named `sheet` is what the sentence calls the table: a path, or a phrase such as "The sample table".
"""

from typing import NamedTuple

from admixk.errors import counted, listing
from admixk.notes.coordinates import NotOnEarth


class JoinedBySite(NamedTuple):
    sheet: str
    column: str
    n_rows_without_site: int

    @property
    def text(self) -> str:
        joined = f"{self.sheet} has a row for each site, and was joined by the genotypes' {self.column}."
        if self.n_rows_without_site:
            return f"{joined} {counted(self.n_rows_without_site, 'row')} with no site went unused."
        return joined


class SitesOnlyInGenotypes(NamedTuple):
    sheet: str
    sites: list[str]
    n_individuals: int

    @property
    def text(self) -> str:
        return (
            f"{self.sheet} has no row for {counted(len(self.sites), 'site')}, with"
            f" {counted(self.n_individuals, 'individual')}: {listing(self.sites)}."
        )


class SitesOnlyInSheet(NamedTuple):
    sheet: str
    sites: list[str]

    @property
    def text(self) -> str:
        how_many = counted(len(self.sites), "site")
        return f"{self.sheet} has {how_many} that the genotypes lack: {listing(self.sites)}."


class CoordinateUnread(NamedTuple):
    column: str
    ids: list[str]
    example: str

    @property
    def text(self) -> str:
        return (
            f"The {self.column} of {listing(self.ids)} is not a valid {self.column} (such as"
            f" {self.example!r}), and was left empty."
        )


class Placeholders(NamedTuple):
    sheet: str
    ids: list[str]
    values: list[str]

    @property
    def text(self) -> str:
        return (
            f"{self.sheet} has placeholders ({listing(self.values, 3)}) among the coordinates of"
            f" {counted(len(self.ids), 'individual')}, which were left empty: {listing(self.ids)}."
        )


class OutOfRange(NamedTuple):
    sheet: str
    fault: NotOnEarth

    @property
    def text(self) -> str:
        return f"{self.sheet} has coordinates out of range: {self.fault.cause()}"


class LookSwapped(NamedTuple):
    sheet: str
    ids: list[str]

    @property
    def text(self) -> str:
        return (
            f"{self.sheet} may have latitude and longitude swapped for {listing(self.ids)}: as given, and as"
            " read, they are far from the others."
        )


class AxesSwapped(NamedTuple):
    sheet: str
    ids: list[str]

    @property
    def text(self) -> str:
        return (
            f"{self.sheet} has latitude and longitude swapped for {listing(self.ids)}. They were read as"
            " their hemispheres say."
        )


class LetterORead(NamedTuple):
    title: str
    heading: str
    direction: str

    @property
    def text(self) -> str:
        return (
            f"In {self.title}, the O under {self.heading} was read as {self.direction}. It is west in Spanish"
            " and French, and east in German. If that mirrors the map, write E or W."
        )


class HemisphereInHeading(NamedTuple):
    sheet: str
    heading: str

    @property
    def text(self) -> str:
        return f"{self.sheet} has the heading {self.heading}, so the values under it were made negative."


class HemisphereAssumed(NamedTuple):
    sheet: str
    heading: str
    ids: list[str]
    example: str
    hemisphere: str

    @property
    def text(self) -> str:
        return (
            f"{self.sheet} gives a hemisphere for only some values under {self.heading}. Those without,"
            f" such as {self.example}, were read as {self.hemisphere}: {listing(self.ids)}."
        )


class HemispheresUnused(NamedTuple):
    sheet: str
    heading: str

    @property
    def text(self) -> str:
        return (
            f"{self.sheet} has compass points under {self.heading}, which were not applied to the"
            " coordinates. If they are hemispheres, head the column N/S or E/W."
        )


class SeparatorAssumed(NamedTuple):
    sheet: str
    heading: str
    example: str
    value: float

    @property
    def text(self) -> str:
        return (
            f"{self.sheet} has {self.example} under {self.heading}, which was read as {self.value:g}. If"
            " that is wrong, write the numbers with decimal points and without thousands separators."
        )


class OrderAssumed(NamedTuple):
    sheet: str
    heading: str

    @property
    def text(self) -> str:
        return (
            f"{self.sheet} has two coordinates in each cell under {self.heading}, which were read as latitude"
            " and then longitude. If they are the other way round, head the column lon_lat."
        )


class ColumnsUnused(NamedTuple):
    sheet: str
    unused: list[str]
    used: list[str]

    @property
    def text(self) -> str:
        if self.used:
            remedy = f"Coordinates were read from {listing(self.used)}."
        else:
            remedy = "To use two columns, head them latitude and longitude, or x and y."
        return f"{self.sheet} has what look like coordinates, unused, under {listing(self.unused)}. {remedy}"


class SeveralZones(NamedTuple):
    sheet: str
    zones: list[str]

    @property
    def text(self) -> str:
        return (
            f"{self.sheet} has the zones {listing(self.zones)}. If they are UTM zones, x and y give wrong"
            " distances between them: give longitude and latitude instead."
        )
