"""Notes on where individuals come from."""

from typing import NamedTuple

from admixk.errors import counted, listing


class AssignedWithoutLabel(NamedTuple):
    title: str
    ids: list[str]

    @property
    def text(self) -> str:
        how_many = counted(len(self.ids), "individual")
        return f"Took {how_many} with no {self.title} as unknown, and not as reference: {listing(self.ids)}."


class AlsoInReference(NamedTuple):
    ids: list[str]

    @property
    def text(self) -> str:
        return (
            f"The reference has the ids of {counted(len(self.ids), 'unknown')} too: {listing(self.ids)}. If"
            " they are the same individuals, they are assigned too surely. To leave each out in turn, give"
            " the reference alone."
        )


class Unexplained(NamedTuple):
    ids: list[str]
    n_tested: int
    alpha: float

    @property
    def text(self) -> str:
        return (
            f"No cluster, nor any mixture of them, explains {len(self.ids):,} of"
            f" {counted(self.n_tested, 'individual')} (p <= {self.alpha:g}): {listing(self.ids)}. The"
            " ancestry of such an individual is only the nearest that the reference has."
        )


class ReferenceSizeAssumed(NamedTuple):
    path: str
    cluster_size: int

    @property
    def text(self) -> str:
        return (
            f"No .Q file lies beside {self.path}, so the test of fit takes each cluster to come from"
            f" {self.cluster_size} individuals. It flags too many if they were fewer, and too few if more."
        )
