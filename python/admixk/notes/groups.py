"""Notes on the populations or other groups that individuals are put in."""

from typing import NamedTuple

from admixk.errors import counted, listing


class WithoutLabel(NamedTuple):
    title: str
    ids: list[str]

    @property
    def text(self) -> str:
        how_many = counted(len(self.ids), "individual")
        return f"Left out {how_many} with no {self.title}: {listing(self.ids)}."


class GroupsOfOne(NamedTuple):
    title: str
    names: list[str]

    @property
    def text(self) -> str:
        return (
            f"Left out each {self.title} that has only one individual, since that shows nothing of how its"
            f" members vary: {listing(self.names)}."
        )


class SpelledAlike(NamedTuple):
    title: str
    names: list[str]

    @property
    def text(self) -> str:
        return (
            f"Some names of a {self.title} differ only in case, and were kept apart: {listing(self.names)}."
            " If they are the same, spell them alike."
        )
