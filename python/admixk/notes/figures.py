"""Notes on figures, and on the names and colours of clusters."""

from pathlib import Path
from typing import NamedTuple

from admixk.errors import listing


class StylesOutdated(NamedTuple):
    folder: Path
    ks: list[int]

    @property
    def text(self) -> str:
        return (
            f"The names and colours for K = {listing(self.ks)} were given to a fit that {self.folder} no"
            " longer holds, so they are not used. Give them again, or drop them: admixk plot with --clear -k"
            f" {','.join(map(str, self.ks))}."
        )


class StylesUnreadable(NamedTuple):
    error: str

    @property
    def text(self) -> str:
        return f"The clusters' names and colours are not used: {self.error}"


class StylesNotKept(NamedTuple):
    error: str

    @property
    def text(self) -> str:
        return f"The figure has the names and colours, but the folder could not keep them: {self.error}"


class GlyphsMissing(NamedTuple):
    @property
    def text(self) -> str:
        return (
            "The figure's font lacks some characters of your names, which show as boxes. Save it as SVG,"
            " whose text is drawn in the reader's fonts."
        )


class NamesCrowded(NamedTuple):
    n_names: int

    @property
    def text(self) -> str:
        return f"The {self.n_names} names under the bars are too small to print. Make the figure wider."


class StylesKept(NamedTuple):
    folder: Path
    ks: list[int]
    has_report: bool

    @property
    def text(self) -> str:
        kept = f"{self.folder} keeps the names and colours for K = {listing(self.ks)}."
        return f"{kept} Run admixk report to put them in its report." if self.has_report else kept


class ClusterKey(NamedTuple):
    """`highest` has the groups or individuals with most of the cluster's ancestry, and their shares."""

    cluster: int
    name: str | None
    colour: str
    highest: list[tuple[str, float]]

    @property
    def text(self) -> str:
        described = ", ".join(filter(None, [self.name, self.colour]))
        holders = listing(f"{holder} ({share:.0%})" for holder, share in self.highest)
        return f"Cluster {self.cluster} ({described}) is highest in {holders}."
