"""Hierarchical analysis: the sweep again within each cluster found."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arguments import number, whole_number
from admixk.arrays import Indices
from admixk.data.genotypes import Genotypes, require_genotypes
from admixk.data.haploids import for_inbreeding
from admixk.errors import LOGGER, AdmixkError, counted
from admixk.output.folder import hold
from admixk.output.folder.writer import Within
from admixk.workflows.result import SweepResult
from admixk.workflows.sweep import sweep

EVERYBODY = "all"
GROUPS = {"group": pl.String, "individuals": pl.Int64, "recommended_k": pl.Int64, "note": pl.String}


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """What `hierarchy` found.

    Groups are named "all", then "1", "2" and so on for its clusters, then "1.1", "1.2" for theirs.

    Attributes:
        groups: A row per group: its size, its recommended K (null if it was not swept) and a note.
        membership: A row per individual: its id, and the smallest group that it belongs to.
        results: The sweep of each group that had one.
    """

    groups: pl.DataFrame
    membership: pl.DataFrame = field(repr=False)
    results: dict[str, SweepResult] = field(repr=False)


def hierarchy(
    g: Genotypes,
    k: int | Iterable[int] | None = None,
    *,
    depth: int = 3,
    smallest: int = 10,
    membership: float = 0.6,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Hierarchy:
    """Sweep, then sweep each cluster's members, until every group is one population or a gradient.

    Each sweep screens its own group. An outgroup goes no deeper, and whoever else is set aside goes with its
    cluster.

    Args:
        k: The first sweep's values of K. Later sweeps go from 1 to the largest of them. Without it,
            each chooses its own range.
        depth: The most levels of sweeps, the first included.
        smallest: A group with fewer individuals is not swept.
        membership: The ancestry that puts an individual in a cluster. The others go no deeper.
        out: The first sweep's folder. Each later one goes in `within/GROUP`, beside `within/groups.tsv`
            and `within/membership.tsv`.
        settings: As for `sweep`.
    """
    limits = _Limits(
        depth=whole_number("depth", depth, 1, 100),
        smallest=whole_number("smallest", smallest, 4, 10**9),
        membership=number("membership", membership, 0.5, 1),
    )
    has_own_folds = np.ndim(settings.get("folds", 0)) > 0
    if has_own_folds or settings.get("init") is not None or settings.get("supervised") is not None:
        raise AdmixkError(
            "init, supervised and an array of folds fit only the whole data, so a hierarchy cannot use them."
        )
    if settings.get("inbreeding"):
        # A group is no longer the file's, so any second reading must come before the split.
        g = for_inbreeding(require_genotypes(g))
    if settings.get("usepopinfo"):
        raise AdmixkError(
            "usepopinfo makes each population a cluster, which leaves a hierarchy nothing to find."
        )
    first = sweep(g, k, out=out, overwrite=overwrite, **settings)
    with ExitStack() as stack:
        within = None
        if out is not None:
            stack.enter_context(hold(Path(out)))
            within = Within(Path(out), limits._asdict(), overwrite)
        descent = _Descent(g, limits, None if k is None else max(first.fits), settings, within)
        descent.divide(EVERYBODY, np.arange(g.n_individuals), first, level=1)
        groups = pl.DataFrame(descent.rows, GROUPS, orient="row")
        members = g.individuals.select("individual", group=pl.Series(descent.smallest_groups.tolist()))
        if within:
            within.finish(groups, members)
    return Hierarchy(groups, members, descent.results)


class _Limits(NamedTuple):
    depth: int
    smallest: int
    membership: float


class _Descent:
    """Sweeps groups depth first, and gathers what they gave. Without `max_k`, each chooses its own range."""

    def __init__(
        self,
        g: Genotypes,
        limits: _Limits,
        max_k: int | None,
        settings: dict[str, Any],
        within: Within | None,
    ) -> None:
        self._g = g
        self._limits = limits
        self._max_k = max_k
        self._settings = settings
        self._within = within
        self.rows: list[tuple[str, int, int | None, str]] = []
        self.results: dict[str, SweepResult] = {}
        self.smallest_groups = np.full(g.n_individuals, EVERYBODY, object)

    def divide(self, name: str, members: Indices, result: SweepResult, level: int) -> None:
        clusters, note = _divide(result, self._limits.membership)
        self.results[name] = result
        self.rows.append((name, len(members), result.recommended_k, note))
        prefix = "" if name == EVERYBODY else f"{name}."
        for cluster, belongs in enumerate(clusters, 1):
            self._visit(f"{prefix}{cluster}", members[belongs], level + 1)

    def _visit(self, name: str, members: Indices, level: int) -> None:
        self.smallest_groups[members] = name
        if level > self._limits.depth:
            self.rows.append((name, len(members), None, "Too deep."))
        elif len(members) < self._limits.smallest:
            self.rows.append((name, len(members), None, "Too few to sweep."))
        else:
            self.divide(name, members, self._sweep(name, members), level)

    def _sweep(self, name: str, members: Indices) -> SweepResult:
        calls = self._g.calls.select_individuals(members.tolist(), self._settings.get("threads"))
        group = replace(self._g, calls=calls, individuals=self._g.individuals[members], truth=None)
        LOGGER.info("Sweeping within group %s, of %s.", name, counted(len(members), "individual"))
        ks = None if self._max_k is None else range(1, min(self._max_k, len(members) // 2) + 1)
        saving = self._within.place(name) if self._within else {}
        return sweep(group, ks, **saving, **self._settings)


def _divide(result: SweepResult, membership: float) -> tuple[list[NDArray[np.bool_]], str]:
    """The members of each cluster that is to be swept, and a note."""
    answer = result.answer
    # Any stretch of a gradient is a gradient again, so its cuts would go on to the last level.
    if answer.verdict == "cline":
        return [], "A gradient, which is not divided."
    if answer.k is None or 1 in (answer.k, answer.supported_k):
        return [], ""
    # The slack lets a proportion that is exactly the limit count, whatever its rounding.
    belongs = result.shown_q(answer.k) > membership - 1e-9
    n_left = int((~belongs.any(axis=1)).sum())
    return list(belongs.T), f"{n_left} in no cluster." if n_left else ""
