"""The members of the two parents: those of two populations, or the purest of two fitted clusters."""

from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from os import PathLike

import numpy as np

from admixk import _core
from admixk.arguments import whole_number
from admixk.arrays import Floats
from admixk.data.genotypes import Genotypes
from admixk.data.groups import NO_GROUP, By, Groups
from admixk.errors import AdmixkError, listing
from admixk.models.fit import Fit
from admixk.notes import Note, warn
from admixk.results.clusters import ClusterStyle
from admixk.workflows.load import load_sweep
from admixk.workflows.result import SweepResult

Clusters = SweepResult | Fit | str | PathLike[str]

# An individual stands for a cluster if it has this much of its ancestry. A judgement: it leaves out second
# backcrosses, at 0.875, and keeps most pure individuals when loci are few.
MIN_PURITY = 0.9


def find_parents(g: Genotypes, parents: object, by: By, result: Clusters | None, k: int | None) -> Groups:
    """The two groups, in the order of `parents`."""
    is_ordered = isinstance(parents, Iterable) and not isinstance(parents, str | Mapping | AbstractSet)
    names = list(parents) if is_ordered else []  # type: ignore[call-overload]
    if len(names) != 2:
        raise AdmixkError(f'parents must be two names in order, such as ("A", "B"), not {parents!r}.')
    if result is not None:
        return _of_clusters(g, names, *_ancestry(g, result, k))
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


def _ancestry(g: Genotypes, result: Clusters, k: int | None) -> tuple[Floats, ClusterStyle]:
    """A row for each individual of `g`, with NaN for those that the result lacks; and the clusters' names."""
    if isinstance(result, Fit):
        if len(result.q) != g.n_individuals or k not in (None, result.k):
            raise AdmixkError(
                f"The fit is of {len(result.q):,} individuals at K = {result.k}, and the data have"
                f" {g.n_individuals:,}. Give the genotypes that were fitted, and no other K."
            )
        return result.q, ClusterStyle(dict(enumerate(result.labels or (), 1)))
    if isinstance(result, str | PathLike):
        result = load_sweep(result)
    if not isinstance(result, SweepResult):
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
    row_of_id = {name: row for row, name in enumerate(result.individuals["individual"])}
    rows = np.array([row_of_id.get(name, -1) for name in g.individuals["individual"]])
    if (rows < 0).all():
        raise AdmixkError(
            "The data have none of the result's individuals, so no cluster has members here. Give genotypes"
            " that hold both the fitted individuals and the new ones."
        )
    return np.where(rows[:, None] < 0, np.nan, q[rows]), result.style(k)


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
