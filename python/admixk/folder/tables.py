"""A result as files, and back."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.errors import AdmixkError
from admixk.fitting import Fit
from admixk.folder import compatible
from admixk.folder.record import TABLES
from admixk.genotypes import allele_table
from admixk.verdicts import Diagnosis
from admixk.writing import wide_ancestry, write_parquet, write_table

if TYPE_CHECKING:
    from admixk.result import SweepResult

FIT_FIELDS = (
    "k",
    "log_likelihood",
    "log_likelihood_admixture",
    "iterations",
    "converged",
    "labels",
    "labelled",
)


def write(result: "SweepResult", folder: Path) -> None:
    for name, table in ({name: getattr(result, name) for name in TABLES} | result.tables).items():
        _write_both(table, folder / f"{name}.tsv", folder / f"exact/{name}.parquet")
    write_table(allele_table(result.loci), folder / "alleles.tsv")
    write_table(result.clusters, folder / "clusters.tsv")
    write_table(result.fst, folder / "fst.tsv")
    for k, fit in result.fits.items():
        write_table(wide_ancestry(result.individuals, fit.q), folder / f"ancestry.{k}.tsv")
        np.savez(folder / f"exact/fit.{k}.npz", q=fit.q, p=fit.p, modes=result.mode_ancestries[k])
    compatible.write(result, folder)
    write_diagnosis(result, folder)


def write_diagnosis(result: "SweepResult", folder: Path) -> None:
    for name, table in result.diagnosis.evidence.items() if result.diagnosis else ():
        _write_both(table, folder / f"diagnosis/{name}.tsv", folder / f"exact/diagnosis.{name}.parquet")


def _write_both(table: pl.DataFrame, plain: Path, exact: Path) -> None:
    for path in (plain, exact):
        path.parent.mkdir(exist_ok=True)
    write_table(table, plain)
    with exact.open("wb") as stream:
        write_parquet(table, stream)


def record_of(result: "SweepResult") -> dict[str, Any]:
    record = result.info | {
        "recommended_k": result.recommended_k,
        "recommendation": result.recommendation,
        "fits": [{name: _plain(getattr(fit, name)) for name in FIT_FIELDS} for fit in result.fits.values()],
    }
    if result.diagnosis:
        record["diagnosis"] = vars(result.diagnosis) | {"evidence": list(result.diagnosis.evidence)}
    return record


def _plain(value: object) -> object:
    """JSON has no NaN, which an imported fit has for an unknown likelihood."""
    return None if isinstance(value, float) and math.isnan(value) else value


@contextmanager
def reading(file: Path) -> Iterator[None]:
    try:
        yield
    except (AdmixkError, MemoryError):
        raise
    except Exception as error:  # JSON, zip, NumPy and Parquet each have their own for damage.
        raise AdmixkError(f"{file} is missing or damaged ({error}). Run the sweep again.") from error


def read_parquet(file: Path) -> pl.DataFrame:
    with reading(file):
        return pl.read_parquet(file.read_bytes()).rechunk()


def _read_table(folder: Path, name: str) -> pl.DataFrame:
    return read_parquet(folder / "exact" / Path(f"{name}.parquet").name)


def read_diagnosis(folder: Path, record: dict[str, Any]) -> Diagnosis | None:
    if not (found := record.get("diagnosis")):
        return None
    evidence = {name: _read_table(folder, f"diagnosis.{name}") for name in found["evidence"]}
    return Diagnosis(**found | {"evidence": evidence})


def read(folder: Path, record: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `SweepResult`."""
    info = {name: value for name, value in record.items() if name != "diagnosis"}
    fields = {name: info.pop(name) for name in ("recommended_k", "recommendation")}
    fields |= {"fits": {}, "mode_ancestries": {}, "diagnosis": read_diagnosis(folder, record)}
    for summary in info.pop("fits"):
        file = folder / f"exact/fit.{int(summary['k'])}.npz"
        with reading(file), file.open("rb") as stream, np.load(stream) as arrays:
            fields["fits"][summary["k"]] = _fit(arrays["q"], arrays["p"], dict(summary))
            fields["mode_ancestries"][summary["k"]] = list(arrays["modes"])
    fields |= {name: _read_table(folder, name) for name in TABLES}
    return {**fields, "tables": {name: _read_table(folder, name) for name in info["tables"]}, "info": info}


def _fit(q: NDArray[np.float64], p: NDArray[np.float64], summary: dict[str, Any]) -> Fit:
    for name, value in summary.items():
        if isinstance(value, list):
            summary[name] = tuple(value)
        elif value is None and name.startswith("log_likelihood"):
            summary[name] = math.nan
    return Fit(q=q, p=p, **summary)
