"""The step that lets every figure take a result in place of its table."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from admixk import _core
from admixk.arguments import whole_number
from admixk.errors import AdmixkError
from admixk.files import long_ancestry
from admixk.models.fit import Fit
from admixk.models.pca.textbook import Spectrum
from admixk.results.result import Result

Ks = int | Iterable[int] | None
REMEDIES = {"axes": "its defaults", "pairs": "coordinates and diagnose=True", "traces": 'criteria=["dic"]'}


def table_of(source: Any, name: str, k: Ks = None) -> Any:
    """What a figure draws from: a result's table of this name, at K if it has one. A table stays as it is."""
    if isinstance(source, Spectrum) and name == "components":
        return source.individuals.hstack(source.components.drop("individual"))
    if not isinstance(source, Result):
        if name == "ancestry" and callable(getattr(source, "ancestry", None)):
            return source.ancestry()
        if isinstance(source, Fit):
            raise AdmixkError("A plain fit has only ancestry. This figure needs the result of admixk.sweep.")
        # Such as the axes of `admixk.pca`.
        own = getattr(source, name, None)
        return own if isinstance(own, pl.DataFrame) else source
    # A result that has no ancestry says why, when it is asked for any K.
    ks = k_values((shown_k(source) or 1) if k is None else k)
    if name == "ancestry":
        return pl.concat([_ancestry(source, each) for each in ks], how="diagonal")
    if name == "components":
        return _components(source, ks[-1])
    evidence = source.diagnosis.evidence if source.diagnosis else {}
    tables = source.tables | evidence | {"criteria": source.criteria, "answer": source.answer}
    if name not in tables:
        remedy = REMEDIES.get(name, "diagnose=True")
        raise AdmixkError(f"This result has no table of {name} to draw. That needs a sweep with {remedy}.")
    return tables[name]


def shown_k(result: Result) -> int | None:
    """The K that figures show: that asked for, the recommended, or the largest. None without Q."""
    if result.leading_k is not None:
        return result.leading_k
    if result.recommended_k in result.fits:
        return result.recommended_k
    return max(result.fits, default=None)


def k_values(k: int | Iterable[int]) -> list[int]:
    given = k if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    if ks := sorted({whole_number("k", each, 1, _core.MAX_K) for each in given}):
        return ks
    raise AdmixkError("k is empty. Give at least one value.")


def _ancestry(result: Result, k: int) -> pl.DataFrame:
    """With the clusters' names and colours, and a bootstrap's `se` if there was one."""
    table = long_ancestry(result.individuals, result.shown_q(k))
    errors = result.tables.get("standard_errors")
    if errors is not None and k in errors["k"]:
        table = table.with_columns(errors.filter(k=k)["se"])
    return result.style(k).added_to(table).with_columns(k=k)


def _components(result: Result, k: int) -> pl.DataFrame:
    """With each individual's main `cluster`."""
    q = result.shown_q(k)
    main_cluster = pl.Series(q.argmax(axis=1) + 1).set(pl.Series(np.isnan(q[:, 0])), None)
    return result.style(k).added_to(result.components.with_columns(cluster=main_cluster))
