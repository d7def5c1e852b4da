"""Notes from migration surfaces."""

from typing import NamedTuple

from admixk.errors import counted, listing


class PoorlyCalled(NamedTuple):
    """Individuals at nodes that have calls at few loci."""

    ids: list[str]

    @property
    def text(self) -> str:
        return (
            f"The migration surface leaves out {counted(len(self.ids), 'individual')} with too few calls to"
            f" measure distances: {listing(self.ids)}."
        )


class NoSharedLoci(NamedTuple):
    n_pairs: int

    @property
    def text(self) -> str:
        return (
            f"{counted(self.n_pairs, 'pair')} of sampled nodes share too few loci for a distance, so the"
            " migration surface gives them the mean of their other distances."
        )


class LikeliestGenotypes(NamedTuple):
    @property
    def text(self) -> str:
        return (
            "The migration surface used the likeliest genotypes, whose frequencies are noisier than calls'."
        )


class IgnoresGeography(NamedTuple):
    @property
    def text(self) -> str:
        return (
            "The migration surface is flat because nearby sites are not clearly more alike than distant ones"
            " (Mantel's test). If you expect them to be, check the coordinates."
        )


class SurfaceUnconverged(NamedTuple):
    @property
    def text(self) -> str:
        return "The fit of the migration surface did not converge. Give more smoothing."


class NoSurface(NamedTuple):
    reason: str

    @property
    def text(self) -> str:
        return f"There is no migration surface. {self.reason}"
