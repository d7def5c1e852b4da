"""`run.json`, which says what a folder holds and which files are ours."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from admixk.errors import AdmixkError
from admixk.files import replacing
from admixk.output.folder import upgrade
from admixk.output.folder.summary import Summary
from admixk.results.provenance import Provenance

FORMAT_VERSION = 3
RECORD = "run.json"
REPORT = "report.html"
PARTS = "exact/parts"
TABLES = (
    "criteria",
    "choices",
    "runs",
    "folds",
    "modes",
    "individuals",
    "loci",
    "relatives",
    "set_aside",
    "fst",
)
# The tables that are kept among the parts, without which those could not be loaded.
INPUTS = ("individuals", "loci", "set_aside", "left_out")
OWN_FILE = r"(exact/|diagnosis/)?[^/\\]+\.\w+"


class NewerFormat(AdmixkError):
    pass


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
        if version == 1:
            fields = upgrade.from_version_1(fields)
        if version <= 2:
            fields = upgrade.from_version_2(fields)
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
        fields: dict[str, Any] = {"format_version": FORMAT_VERSION}
        if self.result:
            fields |= self.result.to_json()
        fields["files"] = sorted(self.files)
        if self.joins_ranges:
            fields["joins_ranges"] = True
        if self.hierarchy:
            fields["hierarchy"] = asdict(self.hierarchy)
        if self.unfinished:
            fields["unfinished"] = self.unfinished.to_json()
        text = json.dumps(fields, indent=2, ensure_ascii=False) + "\n"
        with replacing(folder / RECORD) as stream:
            stream.write(text.encode(errors="backslashreplace"))


def file_names(provenance: Provenance) -> set[str]:
    """The files that the tables of a result will have."""
    names = {"alleles.tsv", "clusters.tsv", "exact/left_out.parquet"}
    stem = provenance.name
    for table in (*TABLES, *provenance.tables):
        names |= {f"{table}.tsv", f"exact/{table}.parquet"}
    for k in provenance.settings.k:
        names |= {f"ancestry.{k}.tsv", f"{stem}.{k}.Q", f"exact/fit.{k}.npz"}
        if not provenance.settings.imported:
            names |= {f"{stem}.{k}.P", f"log{k}.out"}
        if "standard_errors" in provenance.tables:
            names |= {f"{stem}.{k}.Q_se", f"{stem}.{k}.Q_bias"}
    return names
