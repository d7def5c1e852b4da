"""Notes from STRUCTURE's USEPOPINFO and LOCPRIOR. `title` is the name of the sample sheet's column."""

from typing import NamedTuple

from admixk.errors import counted, listing


class Unlabelled(NamedTuple):
    title: str
    ids: list[str]
    has_flags: bool

    @property
    def text(self) -> str:
        who = f"{counted(len(self.ids), 'individual')} with no {self.title}"
        flagged = " or a popflag of 0" if self.has_flags else ""
        return f"usepopinfo gives ancestry, but no test for migrants, to {who}{flagged}: {listing(self.ids)}."


class SinglesUnlabelled(NamedTuple):
    title: str
    names: list[str]

    @property
    def text(self) -> str:
        return (
            f"A {self.title} of one individual cannot be a cluster, so usepopinfo took its member to have no"
            f" label: {listing(self.names)}."
        )


class ManyMigrants(NamedTuple):
    populations: list[str]

    @property
    def text(self) -> str:
        return (
            f"Very many members of {listing(self.populations)} pass for migrants. That also happens without"
            " any, if a population is far closer to one neighbour than to the rest: test those two alone, or"
            " pool them."
        )


class WithoutLocation(NamedTuple):
    title: str
    ids: list[str]

    @property
    def text(self) -> str:
        who = f"{counted(len(self.ids), 'individual')} with no {self.title}"
        return f"locprior took each of {who} to come from a location of its own: {listing(self.ids)}."


class LocationsSayNothing(NamedTuple):
    title: str
    is_shared: bool

    @property
    def text(self) -> str:
        who = "All individuals have" if self.is_shared else "No two individuals have"
        return f"{who} the same {self.title}, so locprior has nothing to go by, and its r means nothing."
