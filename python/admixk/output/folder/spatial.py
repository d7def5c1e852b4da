"""The results of `tess` and `migration`, each in a folder of its own within a result folder.

A sweep changes only the files that its `run.json` names, so neither disturbs the other.
"""

import json
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from admixk import _core
from admixk.errors import AdmixkError, file_errors
from admixk.files import SCRATCH, files_under, move, refuse_existing
from admixk.output.folder.record import OWN_FILE, NewerFormat
from admixk.output.folder.tables import read_table, reading, write_both
from admixk.output.folder.writer import hold

RECORD = "result.json"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Saved:
    """What is needed to rebuild a result.

    Attributes:
        kind: The function that made it, which is also the name of its folder.
        tables: By name. Each is written as TSV for people, and under `exact/` for `read`.
        facts: Whatever else it holds, as JSON's types.
    """

    kind: str
    tables: dict[str, pl.DataFrame]
    facts: dict[str, Any]


def write(saved: Saved, folder: Path, write_extras: Callable[[Path], None], overwrite: bool) -> Path:
    """Write `folder/kind`, and return that path. `write_extras` adds figures and such to a given folder."""
    target = folder / saved.kind
    refuse_saved(folder, saved.kind, overwrite)
    with hold(folder), file_errors(target), tempfile.TemporaryDirectory(prefix=SCRATCH, dir=folder) as name:
        stage = Path(name) / saved.kind
        stage.mkdir()
        for table_name, table in saved.tables.items():
            write_both(table, stage / f"{table_name}.tsv", stage / f"exact/{table_name}.parquet")
        write_extras(stage)
        files = files_under(stage)
        record = {
            "format_version": FORMAT_VERSION,
            "package_version": _core.__version__,
            "kind": saved.kind,
            "tables": list(saved.tables),
            "files": files,
            "facts": saved.facts,
        }
        (stage / RECORD).write_text(json.dumps(record, indent=2) + "\n", "utf-8")
        if target.exists():
            refuse_existing([target / file for file in (RECORD, *files)], overwrite)
            _replace(files, stage, target)
        else:
            stage.rename(target)
    return target


def refuse_saved(folder: Path, kind: str, overwrite: bool) -> None:
    """The refusal of `write` that need not wait for the result."""
    refuse_existing([folder / kind / RECORD], overwrite)


def _replace(files: list[str], stage: Path, target: Path) -> None:
    """Files that are not ours stay. No record vouches for a mixture of two results, if this is cut short."""
    earlier: list[str] = []
    with suppress(OSError, KeyError, TypeError, ValueError):
        listed = json.loads((target / RECORD).read_text("utf-8"))["files"]
        # A record may have been edited, and must not point elsewhere.
        earlier = [file for file in listed if re.fullmatch(OWN_FILE, file)]
    for file in (RECORD, *earlier):
        (target / file).unlink(missing_ok=True)
    move([*files, RECORD], stage, target)


def holds_one(path: Path) -> bool:
    with file_errors(path):
        return (path / RECORD).is_file()


def read(path: Path) -> Saved:
    """`path` is the result's own folder, such as `results/tess`."""
    with reading(path / RECORD, "Compute it again."):
        record = json.loads((path / RECORD).read_text("utf-8"))
        if record["format_version"] > FORMAT_VERSION:
            raise NewerFormat(f"{path} was written by a later admixk. Upgrade admixk to open it.")
        try:
            tables = {name: read_table(path, name) for name in record["tables"]}
        except AdmixkError as error:
            raise AdmixkError(f"{path / 'exact'} is missing or damaged. Compute it again.") from error
        return Saved(record["kind"], tables, record["facts"])
