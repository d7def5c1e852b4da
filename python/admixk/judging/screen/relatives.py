"""Which duplicates and relatives to set aside, so that no clone or family forms a cluster."""

import heapq
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from admixk import _core
from admixk.arrays import Indices, evenly_spaced
from admixk.data.info import MAX_PARTNERS, Pair
from admixk.data.markers import Markers
from admixk.judging.screen import Finding
from admixk.models.pca import subsample
from admixk.notes import Note
from admixk.results.answer import DUPLICATE, RELATIVE

# Where only some are compared, a family with this many among them may have more elsewhere, so the search is
# repeated. With fewer, the small families of a biobank would keep it going. With more, a family that is
# just too large to be outlying would be left in.
MIN_LARGE_FAMILY = 10

# The search compares about 8,000 markers, which it picks from this many loci: some are too rare to use.
MAX_LOCI = 20_000
# With likelihoods it compares up to 65,000, and reads heterozygosity from about this many.
MAX_UNCERTAIN_LOCI = 130_000
# All pairs of this many individuals take a few minutes of one core, which is little beside their sweep.
MAX_COMPARED = 100_000
# Above that, this many are compared: the most outlying, and ordinary ones, against whom a family stands out.
N_OUTLYING = 2000
N_ORDINARY = 1000
# An analysis of populations compares each individual with at least this many on either side, in the order of
# their populations. Its time is then linear. Copies that lie further apart move Fst by under 0.0005.
NEIGHBOURS_COMPARED = 1000


class Kin(NamedTuple):
    """The close pairs of a sample, and the individuals without whom there are none.

    Attributes:
        pairs: Those that were found, for `data.info.relatives_table`.
        findings: For each clone and then each family, its members to set aside.
        notes: What was not searched.
    """

    pairs: list[Pair]
    findings: list[Finding]
    notes: list[Note]

    @property
    def rows(self) -> Indices:
        """All that are set aside, ascending."""
        return np.array(sorted(row for finding in self.findings for row in finding.members), np.intp)


def find(whole: Markers, order: Indices) -> Kin:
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
    findings = [Finding(each.reason, rows[each.members], like=rows[each.like]) for each in kin.findings]
    return Kin(pairs, findings, notes)


def find_originals(calls: _core.Calls, labels: Indices, threads: int, *, across: bool) -> Indices:
    """For each individual, the best-called one of its clone: in its own group or, if `across`, in any."""
    n_loci = MAX_UNCERTAIN_LOCI if calls.has_likelihoods else MAX_LOCI
    calls = calls.select_loci(evenly_spaced(calls.n_loci, n_loci).tolist())
    order = np.argsort(labels, kind="stable").tolist()
    pairs: list[Pair] = []
    for start in range(0, max(len(order) - NEIGHBOURS_COMPARED, 1), NEIGHBOURS_COMPARED):
        pairs += _close_pairs(calls, sorted(order[start : start + 2 * NEIGHBOURS_COMPARED]), threads)
    pairs = [pair for pair in pairs if across or labels[pair[0]] == labels[pair[1]]]
    copies = _drop_copies(pairs, calls.individual_totals(threads)[:, 0].tolist())
    return np.array([copies.get(row, row) for row in range(len(labels))])


def _close_pairs(calls: _core.Calls, rows: list[int], threads: int | None) -> list[Pair]:
    among = calls.select_individuals(rows, threads) if len(rows) < calls.n_individuals else calls
    pairs = among.close_pairs(threads)
    return [(rows[i], rows[j], kinship, distance, is_copy) for i, j, kinship, distance, is_copy in pairs]


def _suspects(markers: Markers, candidates: Indices) -> Indices:
    """Those to compare in a sample that is too large for all pairs.

    A family that could take a cluster makes an axis, on which its members lie far out. One too large for
    that is plentiful among the ordinary individuals, and the search is repeated without those it found.
    """
    survey = subsample.take(subsample.thinned(markers, subsample.SURVEY_LOCI), candidates)
    priorities = np.abs(subsample.rough_scores(survey)).max(axis=1)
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
        return _close_pairs(calls, (narrow(rows) if narrow else rows).tolist(), threads)

    pairs = search(set())
    if not pairs:
        return Kin([], [], [])
    n_called = calls.individual_totals(threads)[:, 0].tolist()
    copies: dict[int, int] = {}
    relatives: dict[int, int] = {}
    all_pairs = list(pairs)
    found = pairs
    while found:
        copies |= _drop_copies(found, n_called)
        distinct = [pair for pair in found if pair[0] not in copies and pair[1] not in copies]
        relatives |= _drop_relatives(distinct, n_called)
        # The search lists only so many partners for each individual. If a list was full, some pairs may have
        # been left out, so those who are kept are searched again.
        n_partners = np.bincount([pair[0] for pair in found])
        if n_partners.max() < (MIN_LARGE_FAMILY if narrow else MAX_PARTNERS):
            break
        found = search(copies.keys() | relatives.keys())
        all_pairs += found

    stand_ins = copies | relatives
    families = _components(all_pairs, calls.n_individuals)
    groups = defaultdict(list)
    for row in sorted(copies):
        groups[DUPLICATE, _follow(copies, row)].append(row)
    for row in sorted(relatives):
        groups[RELATIVE, families[row]].append(row)
    findings = [
        Finding(reason, np.array(rows), like=np.array([_follow(stand_ins, row) for row in rows]))
        for (reason, _), rows in groups.items()
    ]
    return Kin(pairs, findings, [])


def _components(pairs: list[Pair], n: int) -> list[int]:
    """A number for each of `n` individuals, which those share whom the pairs connect."""
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(pairs)), np.transpose([pair[:2] for pair in pairs])), (n, n))
    return list(csgraph.connected_components(links)[1])


def _drop_copies(pairs: list[Pair], n_called: list[int]) -> dict[int, int]:
    """Each copy that goes, and the one of its clone that stays."""
    copies = [pair for pair in pairs if pair[-1]]
    clones = _components(copies, len(n_called)) if copies else []
    # The best of a clone comes last, so it is the one that the dictionary keeps.
    best = {clones[row]: row for row in sorted(range(len(clones)), key=lambda row: (n_called[row], -row))}
    return {row: best[clone] for row, clone in enumerate(clones) if best[clone] != row}


def _drop_relatives(pairs: list[Pair], n_called: list[int]) -> dict[int, int]:
    """Each relative that goes, and its closest relative that stays."""
    # Each individual's partners, and its distance to each.
    graph: dict[int, dict[int, float]] = defaultdict(dict)
    for first, second, _, distance, _ in pairs:
        graph[first][second] = graph[second][first] = distance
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
    return {
        row: min(graph[row].keys() & kept, key=lambda partner: (graph[row][partner], partner))
        for row in set(dropped) - kept
    }


def _follow(stand_ins: dict[int, int], row: int) -> int:
    """The end of a chain of stand-ins: a clone's kept copy may itself have gone as a relative."""
    while row in stand_ins:
        row = stand_ins[row]
    return row
