"""Hierarchical analysis: the sweep again within each cluster found."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arguments import number, whole_number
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
    limits = {
        "depth": whole_number("depth", depth, 1, 100),
        "smallest": whole_number("smallest", smallest, 4, 10**9),
        "membership": number("membership", membership, 0.5, 1),
    }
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
    results = {EVERYBODY: sweep(g, k, out=out, overwrite=overwrite, **settings)}
    max_k = None if k is None else max(results[EVERYBODY].fits)
    rows: list[tuple[str, int, int | None, str]] = []
    smallest_groups = np.full(g.n_individuals, EVERYBODY, object)
    with ExitStack() as stack:
        within = None
        if out is not None:
            stack.enter_context(hold(Path(out)))
            within = Within(Path(out), limits, overwrite)
        # The groups are swept depth first. Each has its name, its members' rows and its level.
        pending = [(EVERYBODY, np.arange(g.n_individuals), 1)]
        while pending:
            name, members, level = pending.pop()
            smallest_groups[members] = name
            if name != EVERYBODY:
                if level > depth or len(members) < smallest:
                    note = "Too deep." if level > depth else "Too few to sweep."
                    rows.append((name, len(members), None, note))
                    continue
                LOGGER.info("Sweeping within group %s, of %s.", name, counted(len(members), "individual"))
                saving = within.place(name) if within else {}
                results[name] = _sweep_members(g, members.tolist(), max_k, settings | saving)
            clusters, note = _divide(results[name], membership)
            rows.append((name, len(members), results[name].recommended_k, note))
            prefix = "" if name == EVERYBODY else f"{name}."
            for cluster, belongs in reversed(list(enumerate(clusters, 1))):
                pending.append((f"{prefix}{cluster}", members[belongs], level + 1))
        groups = pl.DataFrame(rows, GROUPS, orient="row")
        assigned = g.individuals.select("individual", group=pl.Series(smallest_groups.tolist()))
        if within:
            within.finish(groups, assigned)
    return Hierarchy(groups, assigned, results)


def _sweep_members(g: Genotypes, rows: list[int], max_k: int | None, settings: dict[str, Any]) -> SweepResult:
    """Without `max_k`, the sweep chooses its own range."""
    calls = g.calls.select_individuals(rows, settings.get("threads"))
    origin = g.origin and g.origin.keeping_samples(np.isin(np.arange(g.n_individuals), rows))
    group = replace(g, calls=calls, individuals=g.individuals[rows], truth=None, origin=origin)
    ks = None if max_k is None else range(1, min(max_k, len(rows) // 2) + 1)
    return sweep(group, ks, **settings)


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
