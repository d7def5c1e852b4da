"""The members of the two parents: those of two populations, or the purest of two fitted clusters."""

import math
from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from dataclasses import replace
from os import PathLike

import numpy as np

from admixk import _core
from admixk.analyses import ancestry_in, open_sweep
from admixk.analyses.hybrids.model import Mask, estimate
from admixk.arguments import whole_number
from admixk.arrays import Floats
from admixk.data.genotypes import Genotypes, find_called
from admixk.data.groups import NO_GROUP, By, Groups
from admixk.errors import AdmixkError, counted, listing
from admixk.judging.screen.relatives import prune_relatives
from admixk.models.fit import Fit
from admixk.notes import Note, warn
from admixk.results.clusters import ClusterStyle
from admixk.results.result import Result

Clusters = Result | Fit | str | PathLike[str]

# An individual stands for a cluster if it has this much of its ancestry. It leaves out second
# backcrosses, at 0.875, and keeps most pure individuals when loci are few.
MIN_PURITY = 0.9
# A member is no pure parent if its whole interval is further than this from its own parent.
# First backcrosses are at 0.25, and structure within a parent seldom reaches a half of that.
MAX_IMPURITY = 0.15
# Members are checked for that at no more calls than this. That keeps the check to a second.
MAX_CHECKED_CALLS = 50_000_000
# Relatives are sought in a parent of at most this many members, at this many loci or more. In a
# larger sample a few hardly matter, and with fewer loci they move an index by less than its error.
MAX_SEARCHED = 200
MIN_SEARCHED_LOCI = 1000


def find_parents(
    g: Genotypes, parents: object, by: By, result: Clusters | None, k: int | None, threads: int
) -> Groups:
    """The two groups, in the order of `parents`."""
    is_ordered = isinstance(parents, Iterable) and not isinstance(parents, str | Mapping | AbstractSet)
    names = list(parents) if is_ordered else []  # type: ignore[call-overload]
    if len(names) != 2:
        raise AdmixkError(f'parents must be two names in order, such as ("A", "B"), not {parents!r}.')
    if result is not None:
        return _of_clusters(g, names, *_ancestry(g, result, k, threads))
    if k is not None:
        raise AdmixkError(
            "K chooses among the fits of a result. Give that too: --result (result= in Python)."
        )
    groups = Groups.of(g.individuals, by)
    indices = [groups.index(name) for name in names]
    _require_different(indices, groups.names[indices[0]])
    return groups.keeping(indices)


def _require_different(indices: list[int], name: str) -> None:
    if indices[0] == indices[1]:
        raise AdmixkError(f"Both parents are {name}. Name two different ones.")


def _ancestry(g: Genotypes, result: Clusters, k: int | None, threads: int) -> tuple[Floats, ClusterStyle]:
    """A row for each individual of `g`, with NaN for those that the result lacks; and the clusters' names."""
    if isinstance(result, Fit):
        if len(result.q) != g.n_individuals or k not in (None, result.k):
            raise AdmixkError(
                f"The fit is of {len(result.q):,} individuals at K = {result.k}, and the data have"
                f" {g.n_individuals:,}. Give the genotypes that were fitted, and no other K."
            )
        return result.q, ClusterStyle(dict(enumerate(result.labels or (), 1)))
    if isinstance(result, str | PathLike):
        result = open_sweep(result)
    if not isinstance(result, Result):
        raise AdmixkError(
            f"result must be a sweep's result, its folder or a fit, not {type(result).__name__}."
        )
    if k is None:
        k = result.recommended_k
    if k is None or k == 1:
        raise AdmixkError(
            "Two parents need a fit with two or more clusters. Choose one with -k (k= in Python)."
        )
    q = result.fit(whole_number("K", k, 2, _core.MAX_K)).q
    return ancestry_in(result, q, g, threads), result.style(k)


def _of_clusters(g: Genotypes, parents: list[object], q: Floats, style: ClusterStyle) -> Groups:
    k = q.shape[1]
    numbers = []
    for parent in parents:
        # Tables of ancestry call their columns cluster_1 and so on.
        number = style.number(parent, k) or style.number(str(parent).removeprefix("cluster_"), k)
        if number is None:
            known = listing(style.name(cluster) for cluster in range(1, k + 1))
            raise AdmixkError(f"The result has no cluster {parent!r} at K = {k}. Choose from {known}.")
        numbers.append(number)
    names = tuple(style.names.get(number, f"cluster {number}") for number in numbers)
    _require_different(numbers, names[0])
    labels = np.full(g.n_individuals, NO_GROUP, np.int64)
    for parent, number in enumerate(numbers):
        is_pure = q[:, number - 1] >= MIN_PURITY
        if is_pure.sum() < 2:
            raise AdmixkError(
                f"Fewer than two individuals have {MIN_PURITY:.0%} of their ancestry in cluster {number},"
                " so it cannot stand for a parent. Choose another K, or name two populations."
            )
        labels[is_pure] = parent
    text = (
        f"Each parent's members are those with {MIN_PURITY:.0%} or more of their ancestry in its cluster at"
        f" K = {k}."
    )
    warn(Note("parents_from_clusters", text))
    return Groups("cluster", names, labels, g.individuals["individual"])


def _without(groups: Groups, is_left_out: Mask) -> Groups:
    return replace(groups, labels=np.where(is_left_out, NO_GROUP, groups.labels))


def usable_members(g: Genotypes, groups: Groups, threads: int) -> Groups:
    """Without those that have no calls, are relatives of others, or are hybrids themselves."""
    groups = _without(groups, ~find_called(g, threads))
    for name, size in zip(groups.names, groups.sizes, strict=True):
        if size < 2:
            raise AdmixkError(
                f"{name} has {counted(int(size), 'individual')} with calls. A parent needs two or more, since"
                " each is scored on the others. Pool it with a related population, or choose another."
            )
    for code, find, reason in (
        ("related_members", _related_members, "being a duplicate or close relative of another"),
        ("impure_members", _impure_members, "having much ancestry of the other parent"),
    ):
        is_left_out = find(g, groups, threads)
        if ids := groups.ids.filter(is_left_out).to_list():
            text = (
                f"Left {counted(len(ids), 'member')} out of the parents' frequencies, for {reason}:"
                f" {listing(ids)}. The table still scores them."
            )
            warn(Note(code, text))
        groups = _without(groups, is_left_out)
    return groups


def _related_members(g: Genotypes, groups: Groups, threads: int) -> Mask:
    """Those without whom no two members are close. A relative would predict one who was left out too well."""
    is_related = np.zeros(g.n_individuals, bool)
    for parent, size in enumerate(groups.sizes):
        if size > MAX_SEARCHED or g.n_loci < MIN_SEARCHED_LOCI:
            continue
        members = np.flatnonzero(groups.labels == parent)
        kin = prune_relatives(g.calls.select_individuals(members.tolist(), threads), threads)
        # If most look related, that is what the parent is like at these markers, as at fixed differences.
        if 2 * len(kin.rows) <= size and size - len(kin.rows) >= 2:
            is_related[members[kin.rows]] = True
    return is_related


def _impure_members(g: Genotypes, groups: Groups, threads: int) -> Mask:
    """Those far from their own parent. If half of a sample are, it has no pure core, and all are kept."""
    members = np.flatnonzero(groups.labels != NO_GROUP)
    labels = groups.labels[members]
    step = math.ceil(len(members) * g.n_loci / MAX_CHECKED_CALLS)
    calls = g.calls.select_loci(range(0, g.n_loci, step)).select_individuals(members.tolist(), threads)
    is_impure = np.zeros(g.n_individuals, bool)
    if not all(calls.individual_totals(threads)[labels == parent, 0].any() for parent in (0, 1)):
        return is_impure
    _, lower, upper = estimate(calls, labels, np.zeros(len(labels)), threads).index.T
    # Leaving members out by chance would make the parents look further apart, so the interval is doubled.
    margin = np.maximum(MAX_IMPURITY, (upper - lower) / 2)
    for parent, distance in enumerate([1 - upper, lower]):
        far = members[(labels == parent) & (distance > margin)]
        if 2 * len(far) < groups.sizes[parent]:
            is_impure[far] = True
        else:
            text = (
                f"Half or more of {groups.names[parent]} have much ancestry of the other parent, so indices"
                " are measured from a mixture. Choose purer parents, or use fitted clusters."
            )
            warn(Note("mixed_parent", text))
    return is_impure
