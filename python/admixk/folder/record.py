"""`run.json`, which says what a folder holds and which files are ours."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from admixk.errors import AdmixkError
from admixk.writing import replacing

FORMAT_VERSION = 1
RECORD = "run.json"
REPORT = "report.html"
PARTS = "exact/parts"
TABLES = ("criteria", "choices", "runs", "folds", "modes", "individuals", "loci", "relatives")


class NewerFormat(AdmixkError):
    pass


@dataclass
class Record:
    """A folder can have both: the result of one sweep, and a later one that has not ended.

    Attributes:
        result: The result's `info`, with its recommendation, fits and diagnosis.
        unfinished: That sweep's `info`, its `tasks` with the files that are known in advance, the `steps`
            that follow them, and any `files` at the top that it had begun to move into place.
    """

    result: dict[str, Any] | None = None
    unfinished: dict[str, Any] | None = None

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
        unfinished = fields.pop("unfinished", None)
        return Record(fields or None, unfinished)

    def write(self, folder: Path) -> None:
        fields = {"format_version": FORMAT_VERSION, **(self.result or {})}
        fields |= {"unfinished": self.unfinished} if self.unfinished else {}
        with replacing(folder / RECORD) as stream:
            stream.write(
                (json.dumps(fields, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")
            )

    def files(self) -> set[str]:
        names = file_names(self.result) if self.result else set()
        names |= set(self.unfinished["files"] if self.unfinished else ())
        # A record may have been edited, and its files may be deleted: it must not point elsewhere.
        return {name for name in names if re.fullmatch(r"(exact/|diagnosis/)?[^/\\]+\.\w+", name)}


def file_names(info: dict[str, Any]) -> set[str]:
    """Every file that a result with this record has, but for the record."""
    names, stem = {REPORT, "alleles.tsv", "clusters.tsv", "fst.tsv"}, info["name"]
    for table in (*TABLES, *info["tables"]):
        names |= {f"{table}.tsv", f"exact/{table}.parquet"}
    for table in info.get("diagnosis", {}).get("evidence", ()):
        names |= {f"diagnosis/{table}.tsv", f"exact/diagnosis.{table}.parquet"}
    for k in map(int, info["settings"]["k"]):
        names |= {f"ancestry.{k}.tsv", f"{stem}.{k}.Q", f"{stem}.{k}.P", f"exact/fit.{k}.npz", f"log{k}.out"}
        if "standard_errors" in info["tables"]:
            names |= {f"{stem}.{k}.Q_se", f"{stem}.{k}.Q_bias"}
    return names
