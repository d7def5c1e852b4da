"""Which duplicates and relatives to set aside, so that no clone or family forms a cluster."""

import heapq
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from admixk import _core
from admixk.arrays import Indices, evenly_spaced
from admixk.data.info import MAX_PARTNERS, RELATIVES, Pair, relatives_table
from admixk.data.markers import Markers
from admixk.judging.screen.findings import Finding
from admixk.models.pca import subsample
from admixk.notes import Note
from admixk.results.answer import DUPLICATE, RELATIVE

# Each individual's partners, and its distance to each.
Graph = dict[int, dict[int, float]]
# A `Pair` has its two rows, their kinship, their distance and, at this index, whether they are copies.
IS_COPY = 4
# Where only some are compared, a family with this many among them may have more elsewhere, so the search is
# repeated. With fewer, the small families of a biobank would keep it going. With more, a family that is
# just too large to be outlying would be left in.
MIN_LARGE_FAMILY = 10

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


@dataclass(frozen=True, eq=False)
class Kin:
    """The close pairs of a sample, and the individuals without whom there are none.

    Attributes:
        pairs: All that were found, for `data.info.relatives_table`.
        rows: The individuals to set aside, ascending. The other fields have an entry for each.
        reasons: `DUPLICATE` or `RELATIVE`.
        groups: The number of each one's clone or family, from 1 within each reason.
        like: The row of the closest kept copy or relative.
    """

    pairs: list[Pair]
    rows: Indices
    reasons: list[str]
    groups: Indices
    like: Indices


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
    markers = subsample.take(subsample.thinned(whole, n_loci), order)
    notes: list[Note] = []
    narrow = None
    if len(order) > MAX_COMPARED:
        narrow = partial(_suspects, markers)
        text = (
            f"With over {MAX_COMPARED:,} individuals, duplicates and relatives were looked for only among"
            f" {N_OUTLYING + N_ORDINARY:,}, which include any small distinct group. admixk.relatives"
            " compares all."
        )
        notes.append(Note("relatives_sought_in_sample", text))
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
    scores = subsample.rough_scores(
        subsample.take(subsample.thinned(markers, subsample.SURVEY_LOCI), candidates)
    )
    priorities = np.abs(scores).max(axis=1)
    priorities[evenly_spaced(len(candidates), N_ORDINARY)] = np.inf
    chosen = np.argsort(-priorities, kind="stable")[: N_ORDINARY + N_OUTLYING]
    return candidates[np.sort(chosen)]


def prune_relatives(
    calls: _core.Calls, threads: int | None, narrow: Callable[[Indices], Indices] | None = None
) -> Kin:
    """Keep one of each clone, and then drop the most connected relatives until none are left.

    A tie keeps the individual with more calls, and then the earlier row. `narrow` picks, from
    the rows that are left, those that are compared. Without it, all are.
    """

    def search(dropped: set[int]) -> list[Pair]:
        rows = np.delete(np.arange(calls.n_individuals), sorted(dropped))
        return _pairs_among(calls, (narrow(rows) if narrow else rows).tolist(), threads)

    pairs = search(set())
    if not pairs:
        return Kin(pairs, np.empty(0, np.intp), [], np.empty(0, np.intp), np.empty(0, np.intp))
    n_called = calls.individual_totals(threads)[:, 0].tolist()
    copies: dict[int, int] = {}
    relatives: dict[int, int] = {}
    all_pairs = list(pairs)
    found = pairs
    while found:
        copies |= _drop_copies(_graph([pair for pair in found if pair[IS_COPY]]), n_called)
        distinct = [pair for pair in found if pair[0] not in copies and pair[1] not in copies]
        relatives |= _drop_relatives(_graph(distinct), n_called)
        # The search lists only so many partners for each individual. If a list was full, some pairs may have
        # been left out, so those who are kept are searched again.
        n_partners = np.bincount([pair[0] for pair in found])
        if n_partners.max() < (MIN_LARGE_FAMILY if narrow else MAX_PARTNERS):
            break
        found = search(copies.keys() | relatives.keys())
        all_pairs += found

    stand_ins = copies | relatives
    rows = sorted(stand_ins)
    reasons = [DUPLICATE if row in copies else RELATIVE for row in rows]
    groups = _number_groups(rows, copies, all_pairs)
    like = [_follow(stand_ins, row) for row in rows]
    return Kin(pairs, np.array(rows, np.intp), reasons, np.array(groups, np.intp), np.array(like, np.intp))


def _number_groups(rows: list[int], copies: dict[int, int], pairs: list[Pair]) -> list[int]:
    """Each row's clone, or else its family. Clones and families are each numbered from 1, as they appear."""
    first_of_family = {row: min(family) for family in _components(_graph(pairs)) for row in family}
    clones: dict[int, int] = {}
    families: dict[int, int] = {}
    numbers = []
    for row in rows:
        if row in copies:
            numbers.append(clones.setdefault(_follow(copies, row), len(clones) + 1))
        else:
            numbers.append(families.setdefault(first_of_family[row], len(families) + 1))
    return numbers


def _graph(pairs: list[Pair]) -> Graph:
    graph: Graph = defaultdict(dict)
    for first, second, _, distance, _ in pairs:
        graph[first][second] = graph[second][first] = distance
    return graph


def _components(graph: Graph) -> list[set[int]]:
    """The sets of individuals that are connected."""
    components: list[set[int]] = []
    seen: set[int] = set()
    for start in graph:
        if start in seen:
            continue
        members = {start}
        frontier = [start]
        while frontier:
            reached = graph[frontier.pop()].keys() - members
            members |= reached
            frontier += reached
        seen |= members
        components.append(members)
    return components


def _drop_copies(graph: Graph, n_called: list[int]) -> dict[int, int]:
    """Each copy that goes, and the one of its clone that stays."""
    dropped: dict[int, int] = {}
    for clone in _components(graph):
        best = max(clone, key=lambda row: (n_called[row], -row))
        dropped |= dict.fromkeys(clone - {best}, best)
    return dropped


def _drop_relatives(graph: Graph, n_called: list[int]) -> dict[int, int]:
    """Each relative that goes, and its closest relative that stays."""
    degrees = {row: len(partners) for row, partners in graph.items()}
    # The first to go has the most relatives left, then the fewest calls, then the latest row.
    queue = [(-degree, n_called[row], -row) for row, degree in degrees.items()]
    heapq.heapify(queue)
    kept = set(graph)
    dropped = []
    while queue:
        queued_degree, _, negative_row = heapq.heappop(queue)
        row = -negative_row
        if degrees[row] == 0:
            continue
        # If some of its relatives have gone since it was queued, it goes back in its new place.
        if degrees[row] < -queued_degree:
            heapq.heappush(queue, (-degrees[row], n_called[row], -row))
            continue
        kept.remove(row)
        dropped.append(row)
        for partner in graph[row]:
            degrees[partner] -= 1
    # One whose relatives all went after it can come back.
    for row in reversed(dropped):
        if kept.isdisjoint(graph[row]):
            kept.add(row)
    return {row: _closest(graph[row], kept) for row in dropped if row not in kept}


def _closest(distances: dict[int, float], kept: set[int]) -> int:
    return min(distances.keys() & kept, key=lambda partner: (distances[partner], partner))


def _pairs_among(calls: _core.Calls, rows: list[int], threads: int | None) -> list[Pair]:
    if len(rows) < calls.n_individuals:
        calls = calls.select_individuals(rows, threads)
    pairs = calls.close_pairs(threads)
    return [(rows[i], rows[j], kinship, distance, is_copy) for i, j, kinship, distance, is_copy in pairs]


def _follow(stand_ins: dict[int, int], row: int) -> int:
    """The end of a chain of stand-ins: a clone's kept copy may itself have gone as a relative."""
    while row in stand_ins:
        row = stand_ins[row]
    return row
