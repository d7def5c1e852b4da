"""`run.json`, which says what a folder holds and which files are ours."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from admixk.arrays import Floats
from admixk.errors import AdmixkError
from admixk.files import replacing
from admixk.models.fit import Fit
from admixk.models.subsets import Subset
from admixk.results.answer import Answer, Grounds, Match, MergedGroups, Test
from admixk.results.provenance import Provenance
from admixk.results.result import Result

FORMAT_VERSION = 3
RECORD = "run.json"
REPORT = "report.html"
PARTS = "exact/parts"
SKETCHES = "exact/sketches.npz"
RUN_TABLES = ("criteria", "choices", "runs", "folds", "modes")
TABLES = (*RUN_TABLES, "individuals", "loci", "relatives", "set_aside", "fst")
# The tables that are kept among the parts, without which those could not be loaded.
INPUTS = ("individuals", "loci", "set_aside", "left_out")
# An imported run may lack these.
LIKELIHOODS = ("log_likelihood", "log_likelihood_admixture")
FIT_FIELDS = ("k", *LIKELIHOODS, "iterations", "converged", "labels", "labelled")
DIAGNOSIS_FIELDS = ("verdict", "explanation", "evidence", "notes")
OWN_FILE = r"(exact/|diagnosis/)?[^/\\]+\.\w+"


class NewerFormat(AdmixkError):
    pass


@dataclass(frozen=True)
class Summary:
    """All of a result but its tables and arrays.

    Attributes:
        fits: The `FIT_FIELDS` of each.
        diagnosis: Its `DIAGNOSIS_FIELDS`, with only the names of the evidence's tables.
    """

    provenance: Provenance
    recommendation: str
    answer: Answer
    merged_groups: MergedGroups | None
    fits: list[dict[str, Any]]
    diagnosis: dict[str, Any] | None

    @staticmethod
    def of(result: Result) -> "Summary":
        found = result.diagnosis
        diagnosis = vars(found) | {"evidence": list(found.evidence)} if found else None
        fits = [{name: plain(getattr(fit, name)) for name in FIT_FIELDS} for fit in result.fits.values()]
        return Summary(
            result.provenance, result.recommendation, result.answer, result.merged_groups, fits, diagnosis
        )

    def to_json(self) -> dict[str, Any]:
        record = self.provenance.to_json() | {
            "recommended_k": self.answer.k,
            "recommendation": self.recommendation,
            "answer": plain(self.answer),
            "merged_groups": plain(self.merged_groups),
            "fits": self.fits,
        }
        if self.diagnosis:
            record["diagnosis"] = plain(self.diagnosis)
        return record

    @staticmethod
    def from_json(record: Mapping[str, Any]) -> "Summary":
        merged, diagnosis = record["merged_groups"], record.get("diagnosis")
        return Summary(
            provenance=Provenance.from_json(record),
            recommendation=record["recommendation"],
            answer=read_answer(record["answer"]),
            merged_groups=merged and MergedGroups(**merged),
            fits=[{name: fit[name] for name in FIT_FIELDS} for fit in record["fits"]],
            diagnosis=diagnosis and {name: diagnosis[name] for name in DIAGNOSIS_FIELDS},
        )


@dataclass
class Unfinished:
    """A sweep that has not ended.

    Attributes:
        replaces: Whether it overwrites other work, rather than continuing it.
        tasks: The file of each run and chain, or None while that depends on earlier runs.
        steps: What is still to follow the tasks.
    """

    provenance: Provenance
    replaces: bool = False
    tasks: dict[str, str | None] = field(default_factory=dict)
    steps: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        info = self.provenance.to_json()
        return {"info": info, "replaces": self.replaces, "tasks": self.tasks, "steps": self.steps}

    @staticmethod
    def from_json(record: dict[str, Any]) -> "Unfinished":
        provenance = Provenance.from_json(record["info"])
        return Unfinished(provenance, record["replaces"], record["tasks"], record["steps"])


@dataclass
class Subfolders:
    """A hierarchy's settings, and the groups under `within/` that are ours."""

    settings: dict[str, float]
    groups: list[str]


@dataclass
class Record:
    """A folder can have both the result of one sweep, and a later one that has not ended.

    `run.schema.json` describes the file.

    Attributes:
        files: Those that are ours to replace or delete, besides the record and the parts.
        joins_ranges: Whether its K were asked for by several commands, each of which may be repeated.
    """

    result: Summary | None = None
    unfinished: Unfinished | None = None
    files: set[str] = field(default_factory=set)
    hierarchy: Subfolders | None = None
    joins_ranges: bool = False

    @staticmethod
    def read(folder: Path) -> "Record":
        if not (folder / RECORD).is_file():
            raise AdmixkError(f"{folder} is not a result folder: it has no {RECORD}.")
        fields: dict[str, Any] = json.loads((folder / RECORD).read_text("utf-8"))
        if (version := fields.pop("format_version")) > FORMAT_VERSION:
            raise NewerFormat(
                f"{folder} has format version {version}, and this admixk reads up to {FORMAT_VERSION}."
                " Upgrade admixk to open it."
            )
        if version < FORMAT_VERSION:
            _upgrade(fields, version)
        # A record may have been edited, and its files may be deleted: it must not point elsewhere.
        files = {name for name in fields.pop("files", ()) if re.fullmatch(OWN_FILE, name)}
        unfinished, hierarchy = fields.pop("unfinished", None), fields.pop("hierarchy", None)
        joins_ranges = fields.pop("joins_ranges", False)
        return Record(
            result=Summary.from_json(fields) if fields else None,
            unfinished=unfinished and Unfinished.from_json(unfinished),
            files=files,
            hierarchy=hierarchy and Subfolders(**hierarchy),
            joins_ranges=joins_ranges,
        )

    def write(self, folder: Path) -> None:
        fields = {"format_version": FORMAT_VERSION} | (self.result.to_json() if self.result else {})
        optional = {
            "joins_ranges": self.joins_ranges,
            "hierarchy": plain(self.hierarchy),
            "unfinished": self.unfinished and self.unfinished.to_json(),
        }
        fields |= {"files": sorted(self.files)} | {name: value for name, value in optional.items() if value}
        text = json.dumps(fields, indent=2, ensure_ascii=False) + "\n"
        with replacing(folder / RECORD) as stream:
            stream.write(text.encode(errors="backslashreplace"))


def _upgrade(fields: dict[str, Any], version: int) -> None:
    """Make a record of format version 1 or 2 one of the present version, with the answer that it had."""
    for info in (fields, fields.get("unfinished", {}).get("info", {})):
        # Both versions scored every fold, and the first had no screen.
        if "folds" in info.get("settings", {}):
            info["settings"]["scored_folds"] = info["settings"]["folds"]
            info["input"].setdefault("fitted_checksum", info["input"]["checksum"])
    if version == 1 and "settings" in fields:
        verdict = fields["diagnosis"]["verdict"] if fields.get("diagnosis") else None
        fields |= {"answer": asdict(Answer(fields["recommended_k"], verdict)), "merged_groups": None}
    elif old := fields.get("answer", {}).get("grounds"):
        # Version 2 had another rule for K and the verdict, whose numbers are kept as `recorded`.
        kept = {
            name: old.pop(name) for name in ("n_individuals", "n_loci", "is_subsampled", "n_axes", "matches")
        }
        fields["answer"]["grounds"] = asdict(Grounds("recorded", **kept, recorded=old))


def file_names(provenance: Provenance) -> set[str]:
    """The files that the tables of a result will have."""
    names = {"alleles.tsv", "clusters.tsv", "exact/left_out.parquet"}
    stem = provenance.name
    for table in (*TABLES, *provenance.tables):
        names |= {f"{table}.tsv", f"exact/{table}.parquet"}
    for k in provenance.settings.k:
        names |= {f"ancestry.{k}.tsv", f"{stem}.{k}.Q", f"exact/fit.{k}.npz"}
        if not provenance.settings.imported:
            names |= {f"{stem}.{k}.P", f"log{k}.out", SKETCHES}
        if "standard_errors" in provenance.tables:
            names |= {f"{stem}.{k}.Q_se", f"{stem}.{k}.Q_bias"}
    return names


def plain(value: Any) -> Any:
    """As what JSON can hold. It has no NaN or infinity, so those become null."""
    if is_dataclass(value) and not isinstance(value, type):
        return plain(asdict(value))
    if isinstance(value, pl.DataFrame):
        return plain(value.to_dicts())
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        return plain(value.item())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def read_fit(record: dict[str, Any], q: Floats, p: Floats, subset: Subset | None) -> Fit:
    record = record | {name: _number(record[name]) for name in LIKELIHOODS}
    record |= {name: tuple(value) for name, value in record.items() if isinstance(value, list)}
    return Fit(**record, q=q, p=p, subset=subset)


def read_answer(record: dict[str, Any]) -> Answer:
    if (grounds := record["grounds"]) is None:
        return Answer(**record)
    tests = [Test(**row | {"value": _number(row["value"])}) for row in grounds["tests"]]
    matches = [Match(**row | {"share": _number(row["share"])}) for row in grounds["matches"]]
    return replace(Answer(**record), grounds=replace(Grounds(**grounds), tests=tests, matches=matches))


def _number(value: float | None) -> float:
    return math.nan if value is None else value
