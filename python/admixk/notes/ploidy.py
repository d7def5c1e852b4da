"""Notes on individuals that were read as haploid, though the file writes two copies."""

from typing import NamedTuple

from admixk.errors import counted, listing


class HaploidsFound(NamedTuple):
    ids: list[str]

    @property
    def text(self) -> str:
        return (
            f"Read {counted(len(self.ids), 'individual')} as haploid, because none of their calls is"
            f" heterozygous, which chance cannot explain: {listing(self.ids)}. Pseudo-haploid calls and"
            " inbred lines hold one independent copy. To read them as diploid: --ploidy 2"
        )


class HaploidsStated(NamedTuple):
    n_individuals: int
    n_heterozygous: int

    @property
    def text(self) -> str:
        said = f"Read each call of {counted(self.n_individuals, 'individual')} of ploidy 1 as one copy."
        if not self.n_heterozygous:
            return said
        calls = counted(self.n_heterozygous, "heterozygous call was", "heterozygous calls were")
        return f"{said} Their {calls} read as missing."


class HaploidsRestored(NamedTuple):
    n_individuals: int

    @property
    def text(self) -> str:
        return (
            f"To estimate inbreeding, {counted(self.n_individuals, 'individual')} without heterozygous calls"
            " counted as diploid after all. Give ploidy 1 to any that are pseudo-haploid."
        )


class PloidiesUnread(NamedTuple):
    values: list[str]

    @property
    def text(self) -> str:
        return (
            f"The column of ploidies has {listing(map(repr, self.values))}, which went unused. Write a whole"
            " number, or a word such as pseudo-haploid or diploid."
        )


class PloidiesAboveCalls(NamedTuple):
    ids: list[str]

    @property
    def text(self) -> str:
        return (
            f"The column of ploidies gives {counted(len(self.ids), 'individual')} more copies than their"
            f" calls have: {listing(self.ids)}. The calls were used as they are."
        )
