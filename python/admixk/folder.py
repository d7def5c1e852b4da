"""The result folder. `docs/results.md` describes it.

The files at the top are for people and other programs. `admixk.load` reads only `run.json` and the
exact copies under `exact/`, so a table that was edited in a spreadsheet does no harm.
"""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import compatible
from admixk.errors import AdmixkError, file_errors, listing
from admixk.fitting import Fit
from admixk.genotypes import allele_table
from admixk.verdicts import Diagnosis
from admixk.writing import files_under, refuse_existing, staged, wide_ancestry, write_table

if TYPE_CHECKING:
    from admixk.result import SweepResult

FORMAT_VERSION = 1
RECORD = "run.json"
TABLES = ("criteria", "choices", "runs", "folds", "modes", "individuals", "loci", "relatives")
FIT_FIELDS = (
    "k",
    "log_likelihood",
    "log_likelihood_admixture",
    "iterations",
    "converged",
    "labels",
    "labelled",
)
REPORT = "report.html"


def _file_names(info: dict[str, Any]) -> set[str]:
    """Every file that a result with this record has."""
    names = {RECORD, REPORT, "alleles.tsv", "clusters.tsv", "fst.tsv"}
    # A record may have been edited, and its files may be deleted: it must not point elsewhere.
    stem = Path(info["name"]).name
    for table in (Path(table).name for table in (*TABLES, *info["tables"])):
        names |= {f"{table}.tsv", f"exact/{table}.parquet"}
    for table in (Path(table).name for table in info.get("diagnosis", {}).get("evidence", ())):
        names |= {f"diagnosis/{table}.tsv", f"exact/diagnosis.{table}.parquet"}
    for k in map(int, info["settings"]["k"]):
        names |= {f"ancestry.{k}.tsv", f"{stem}.{k}.Q", f"{stem}.{k}.P", f"exact/fit.{k}.npz", f"log{k}.out"}
        if "standard_errors" in info["tables"]:
            names |= {f"{stem}.{k}.Q_se", f"{stem}.{k}.Q_bias"}
    return names


def claim(path: Path, info: dict[str, Any], overwrite: bool) -> set[str]:
    """Check that a result can go in a folder, and return the files of any that it replaces."""
    with file_errors(path):
        if path.exists() and not path.is_dir():
            raise AdmixkError(f"{path} is a file. Give a folder for the results.")
        with staged(path):
            present = {name for name in _file_names(info) if (path / name).exists()}
    try:
        earlier = _read_record(path)
        replaced, changes = _file_names(earlier), _differences(earlier, info)
    except (AdmixkError, KeyError, TypeError, ValueError):
        replaced, changes = set(), []
    if not overwrite and (changes or present - replaced):
        what = (
            f"a result with other {listing(changes)}" if changes else listing(sorted(present - replaced), 3)
        )
        raise AdmixkError(
            f"{path} already holds {what}. Choose another folder, "
            "or give --overwrite (overwrite=True in Python), which deletes that result."
        )
    return replaced


def _differences(earlier: dict[str, Any], info: dict[str, Any]) -> list[str]:
    data = ["genotypes"] if earlier["input"]["checksum"] != info["input"]["checksum"] else []
    data += (
        ["individuals"] if earlier["input"]["samples_checksum"] != info["input"]["samples_checksum"] else []
    )
    # Explicit folds and starts are not recorded, so they cannot be shown to be the same.
    return data + [
        f"{name} ({earlier['settings'].get(name)})"
        for name, value in info["settings"].items()
        if earlier["settings"].get(name) != value or value == "explicit"
    ]


def write(path: Path, result: "SweepResult", overwrite: bool) -> None:
    replaced = claim(path, _record(result), overwrite)
    with staged(path, last=RECORD) as stage:
        (stage / "exact").mkdir()
        for name, table in ({name: getattr(result, name) for name in TABLES} | result.tables).items():
            write_table(table, stage / f"{name}.tsv")
            table.write_parquet(stage / f"exact/{name}.parquet")
        write_table(allele_table(result.loci), stage / "alleles.tsv")
        write_table(result.clusters, stage / "clusters.tsv")
        write_table(result.fst, stage / "fst.tsv")
        for k, fit in result.fits.items():
            write_table(wide_ancestry(result.individuals, fit.q), stage / f"ancestry.{k}.tsv")
            np.savez(stage / f"exact/fit.{k}.npz", q=fit.q, p=fit.p, modes=result.mode_ancestries[k])
        compatible.write(result, stage)
        _write_diagnosis_and_record(stage, result)
        stale = replaced - set(files_under(stage))
    with file_errors(path):
        for name in stale:
            (path / name).unlink(missing_ok=True)


def add_diagnosis(path: Path, result: "SweepResult", overwrite: bool) -> None:
    """Complete a folder that was written just before its result was diagnosed."""
    taken = [
        name for name in _file_names(_record(result)) - _file_names(result.info) if (path / name).exists()
    ]
    if taken:
        refuse_existing([path / name for name in sorted(taken)], overwrite)
    with staged(path, last=RECORD) as stage:
        (stage / "exact").mkdir()
        _write_diagnosis_and_record(stage, result)


def _record(result: "SweepResult") -> dict[str, Any]:
    record = {
        "format_version": FORMAT_VERSION,
        **result.info,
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


def add_report(path: Path, page: str) -> Path:
    with staged(path) as stage:
        (stage / REPORT).write_text(page, "utf-8")
    return path / REPORT


def _write_diagnosis_and_record(stage: Path, result: "SweepResult") -> None:
    for name, table in result.diagnosis.evidence.items() if result.diagnosis else ():
        (stage / "diagnosis").mkdir(exist_ok=True)
        write_table(table, stage / f"diagnosis/{name}.tsv")
        table.write_parquet(stage / f"exact/diagnosis.{name}.parquet")
    (stage / RECORD).write_text(json.dumps(_record(result), indent=2, ensure_ascii=False) + "\n", "utf-8")


def _read_record(path: Path) -> dict[str, Any]:
    if not (path / RECORD).is_file():
        raise AdmixkError(f"{path} is not a result folder: it has no {RECORD}.")
    record: dict[str, Any] = json.loads((path / RECORD).read_text("utf-8"))
    if record["format_version"] > FORMAT_VERSION:
        raise AdmixkError(
            f"{path} has format version {record['format_version']}, and this admixk reads up to "
            f"{FORMAT_VERSION}. Upgrade admixk to open it."
        )
    return record


def _fit(q: NDArray[np.float64], p: NDArray[np.float64], summary: dict[str, Any]) -> Fit:
    for name, value in summary.items():
        if isinstance(value, list):
            summary[name] = tuple(value)
        elif value is None and name.startswith("log_likelihood"):
            summary[name] = math.nan
    return Fit(q=q, p=p, **summary)


def read(path: Path) -> dict[str, Any]:
    """The fields of the `SweepResult` in a folder."""
    file = path / RECORD
    try:
        info = _read_record(path)
        del info["format_version"]
        fields = {name: info.pop(name) for name in ("recommended_k", "recommendation")}
        fields |= {"fits": {}, "mode_ancestries": {}}
        for summary in info.pop("fits"):
            file = path / f"exact/fit.{int(summary['k'])}.npz"
            with file.open("rb") as stream, np.load(stream) as arrays:
                fields["fits"][summary["k"]] = _fit(arrays["q"], arrays["p"], summary)
                fields["mode_ancestries"][summary["k"]] = list(arrays["modes"])
        fields["tables"] = {}
        for name in (*TABLES, *info["tables"]):
            file = path / f"exact/{Path(name).name}.parquet"
            (fields if name in TABLES else fields["tables"])[name] = pl.read_parquet(file.read_bytes())
        if found := info.pop("diagnosis", None):
            evidence = {}
            for name in found["evidence"]:
                file = path / f"exact/diagnosis.{Path(name).name}.parquet"
                evidence[name] = pl.read_parquet(file.read_bytes())
            fields["diagnosis"] = Diagnosis(**found | {"evidence": evidence})
    except AdmixkError:
        raise
    except Exception as error:  # JSON, zip, NumPy and Parquet each have their own for damage.
        raise AdmixkError(f"{file} is missing or damaged ({error}). Run the sweep again.") from error
    return {**fields, "info": info}
