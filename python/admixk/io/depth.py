"""The filters on read depth and genotype quality: their settings, and the record of what they did.

Depths are never kept in memory, where they would take many times the room of the calls. The limits are
applied as a VCF is read, and `admixk.qc` reads it again for them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from admixk.arguments import number, whole_number
from admixk.errors import AdmixkError, counted
from admixk.io.dataset import Dataset, FilterStep, note_filtered
from admixk.notes import Note

Data = TypeVar("Data", bound=Dataset)

GENOTYPES = ("genotype", "genotypes")
# Each filter, in the order in which they apply, and the fields that it needs.
FIELDS = {"min_depth": "DP or AD", "max_depth": "DP or AD", "min_gq": "GQ"}
# VCF's integers have 32 bits.
MAX_VALUE = 2**31 - 1


class Limit(NamedTuple):
    step: str
    setting: float


def check_limits(min_depth: object, max_depth: object, min_gq: object) -> tuple[Limit, ...]:
    """The limits that were given, in order."""
    depths = {"min_depth": min_depth, "max_depth": max_depth}
    limits = [
        Limit(step, whole_number(step, depth, 0, MAX_VALUE))
        for step, depth in depths.items()
        if depth is not None
    ]
    if len(limits) == 2 and limits[0].setting > limits[1].setting:
        raise AdmixkError(f"min_depth ({min_depth}) is above max_depth ({max_depth}), so no call could pass.")
    if min_gq is not None:
        quality = number("min_gq", min_gq, 0, MAX_VALUE)
        limits.append(Limit("min_gq", int(quality) if quality.is_integer() else quality))
    return tuple(limits)


def keep_shallow(limits: Sequence[Limit]) -> bool:
    """Whether genotypes of a single read pass the limits, so that the bias of low depth remains."""
    return all(step == "max_depth" or (step == "min_depth" and setting <= 1) for step, setting in limits)


def lacks_values(origin: object, limit: Limit) -> AdmixkError:
    """The error for data to which a limit cannot be applied."""
    return AdmixkError(
        f"{origin}: no call has {FIELDS[limit.step]}, which {limit.step} needs. Leave the filter out, or use"
        " the VCF or BCF that the variant caller wrote."
    )


def record_limits(g: Data, limits: Sequence[Limit], effects: Sequence[tuple[int, int, int]]) -> Data:
    """Add each limit to `filters` and to the notes, or refuse one that judged no call or would leave none.

    Args:
        effects: For each limit, the calls that passed it, that it removed, and that lack its value.
    """
    for limit, (n_passed, n_removed, n_unknown) in zip(limits, effects, strict=True):
        step, setting = limit
        n_left = n_passed + n_unknown
        if n_passed + n_removed == 0:
            raise lacks_values(g.source, limit)
        if n_left == 0:
            everything = counted(n_removed, *GENOTYPES)
            raise AdmixkError(f"The filter {step} ({setting}) would remove all {everything}. Loosen it.")
        entry = FilterStep(step=step, setting=setting, unit="genotypes", removed=n_removed, left=n_left)
        notes = [note_filtered(entry, GENOTYPES)]
        if n_unknown:
            text = f"Kept {counted(n_unknown, 'call')} without {FIELDS[step]}, which {step} cannot judge."
            notes.append(Note("calls_not_judged", text))
        g = replace(g, filters=(*g.filters, entry)).noting(*notes)
    return g
