"""The screen's search for duplicates and relatives, in data of any size."""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from admixk.arrays import Indices, evenly_spaced
from admixk.data.markers import Markers
from admixk.data.relatives import RELATIVES, Pair, relatives_table
from admixk.judging.screen.findings import Finding
from admixk.judging.screen.relatives import prune_relatives
from admixk.models.pca import sample
from admixk.notes import Note
from admixk.notes.filters import RelativesSoughtInSample

# The search compares about 8,000 markers, which it picks from this many loci. A judgement: that leaves
# room for the loci that are too rare or too often missing.
MAX_LOCI = 20_000
# With likelihoods it compares up to 65,000, and reads heterozygosity from about this many.
MAX_UNCERTAIN_LOCI = 130_000
# All pairs of this many individuals take a few minutes of one core, which is little beside their sweep.
MAX_COMPARED = 100_000
# Above that, this many are compared: the most outlying, and ordinary ones, against whom a family stands out.
N_OUTLYING = 2000
N_ORDINARY = 1000


class Families(NamedTuple):
    """What the search found.

    Attributes:
        pairs: The close pairs, as `admixk.relatives` gives them.
        findings: For each clone or family, its members to set aside.
        notes: What was not searched.
    """

    pairs: pl.DataFrame
    findings: list[Finding]
    notes: list[Note]

    @staticmethod
    def none() -> "Families":
        return Families(pl.DataFrame(schema=RELATIVES), [], [])

    @property
    def rows(self) -> list[int]:
        return [row for finding in self.findings for row in finding.members.tolist()]


def find(whole: Markers, order: Indices, ids: pl.Series) -> Families:
    """Of equal candidates, the earlier in `order` is kept, so that the order of the file does not matter."""
    n_loci = MAX_UNCERTAIN_LOCI if whole.calls.has_likelihoods else MAX_LOCI
    markers = sample.take(sample.thinned(whole, n_loci), order)
    notes: list[Note] = []
    narrow = None
    if len(order) > MAX_COMPARED:
        narrow = partial(_suspects, markers)
        notes.append(RelativesSoughtInSample(MAX_COMPARED, N_OUTLYING + N_ORDINARY))
    kin = prune_relatives(markers.calls, markers.threads, narrow)
    rows = markers.rows
    pairs: list[Pair] = []
    for first, second, kinship, distance, is_copy in kin.pairs:
        earlier, later = sorted([int(rows[first]), int(rows[second])])
        pairs.append((earlier, later, kinship, distance, is_copy))
    pairs.sort(key=lambda pair: pair[:2])

    entries_of_family: dict[tuple[str, int], list[int]] = {}
    for entry, family in enumerate(zip(kin.reasons, kin.groups.tolist(), strict=True)):
        entries_of_family.setdefault(family, []).append(entry)
    findings = [
        Finding(reason, rows[kin.rows[entries]], like=rows[kin.like[entries]])
        for (reason, _), entries in sorted(entries_of_family.items())
    ]
    return Families(relatives_table(pairs, ids.to_list()), findings, notes)


def _suspects(markers: Markers, candidates: Indices) -> Indices:
    """Those to compare in a sample that is too large for all pairs.

    A family that could take a cluster makes an axis, on which its members lie far out. One too large for
    that is plentiful among the ordinary individuals, and the search is repeated without those it found.
    """
    scores = sample.rough_scores(sample.take(sample.thinned(markers, sample.SURVEY_LOCI), candidates))
    priorities = np.abs(scores).max(axis=1)
    priorities[evenly_spaced(len(candidates), N_ORDINARY)] = np.inf
    chosen = np.argsort(-priorities, kind="stable")[: N_ORDINARY + N_OUTLYING]
    return candidates[np.sort(chosen)]
