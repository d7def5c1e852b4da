"""Whether work fits in memory. The core estimates its bytes, which the benchmark `estimates` checks."""

from typing import NamedTuple

from admixk import _core
from admixk.errors import AdmixkError
from admixk.work.limits import Room

# Estimates are multiplied by this. A judgement: allocators hold on to some of what was freed.
SLACK = 1.1


class Shape(NamedTuple):
    """The size of the data: `n` individuals, their `loci`, and the `columns` of P.

    `other_snps` counts the biallelic loci that are not wholly diploid, and `polyploid_snps` those of
    them with a call of over two copies.
    """

    n: int
    loci: int
    columns: int
    other_snps: int = 0
    has_likelihoods: bool = False
    polyploid_snps: int = 0

    @staticmethod
    def of(calls: _core.Calls) -> "Shape":
        return Shape(
            calls.n_individuals,
            calls.n_loci,
            calls.n_frequencies,
            calls.n_other_snps,
            calls.has_likelihoods,
            calls.n_polyploid_snps,
        )


def require(
    needed: float, room: Room, what: str, remedy: str, error: type[AdmixkError] = AdmixkError
) -> None:
    """Refuse `what` if it needs more bytes than are free, and tell the user the `remedy`."""
    if needed > room.free:
        raise error(
            f"{what} needs about {size(room.held + needed)} of memory, and {room.limit} allows"
            f" {size(room.held + room.free)}. {remedy}"
        )


def size(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.3g} MB"
