"""Estimates of the bytes that each kind of work needs. The benchmark `estimates` checks them."""

import math
from typing import NamedTuple

from admixk import _core
from admixk.errors import AdmixkError
from admixk.work.limits import Room

# Allocators hold on to some of what was freed.
SLACK = 1.1
# The most draws, and batches of sweeps, that a chain keeps.
DRAWS = 128


class Shape(NamedTuple):
    """Individuals, loci, and the columns of P."""

    n: int
    loci: int
    columns: int

    @staticmethod
    def of(calls: _core.Calls) -> "Shape":
        return Shape(calls.n_individuals, calls.n_loci, calls.n_frequencies)


def for_view(shape: Shape, precision: str) -> int:
    """What the runs of one fold share: decoded calls if they are few, tallies and pooled frequencies."""
    tiles = min(shape.n * shape.columns * (1 if shape.columns == shape.loci else 8) // 4, 12 << 20)
    return tiles + 64 * shape.n + (8 + 3 * _width(precision)) * shape.columns


def for_run(shape: Shape, k: int, precision: str, threads: int) -> int:
    width, sums = _width(precision), k * (k + 1) // 2
    # As in the core, the loci's curvatures are kept only if they are small.
    curvatures = shape.columns * (sums + k) * width
    curvatures *= curvatures <= max(shape.columns * shape.n // 24, 48 << 20)
    by_individual = 80 * k + sums * width * (1 + _partial_sums(shape, threads))
    return shape.columns * k * (2 * width + 8) + curvatures + shape.n * (by_individual + 64 * threads)


def for_axes(shape: Shape, k: int, precision: str, threads: int) -> int:
    axes = _core.axes_for(k)
    basis = axes * min(max(300 // axes, 3), 7)
    return shape.n * (24 * basis + axes * (24 + _width(precision) * _partial_sums(shape, threads)))


def for_draws(shape: Shape, k: int) -> int:
    """A finished chain."""
    return DRAWS * shape.n * (4 * k + 8)


def for_chain(shape: Shape, k: int) -> int:
    codes = 0 if shape.columns == shape.loci else 4 * shape.n * shape.loci
    return for_draws(shape, k) + 16 * DRAWS * shape.n + (64 * k + 100) * shape.columns + codes


def _width(precision: str) -> int:
    return 8 if precision == "float64" else 4


def _partial_sums(shape: Shape, threads: int) -> int:
    """Each thread holds one for each level of the tree that adds up the chunks of loci."""
    chunks = math.ceil(shape.columns / 256)
    return min(threads * max(chunks.bit_length() - 2, 2), chunks)


def require(
    needed: float, room: Room, what: str, remedy: str, error: type[AdmixkError] = AdmixkError
) -> None:
    if needed > room.free:
        raise error(
            f"{what} needs about {size(room.held + needed)} of memory, and {room.limit} allows"
            f" {size(room.held + room.free)}. {remedy}"
        )


def size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"
