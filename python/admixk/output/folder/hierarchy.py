"""A hierarchy's part of a folder: under `within/`, two tables and a result folder for each group."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from admixk.errors import AdmixkError, file_errors
from admixk.files import SCRATCH, refuse_existing, staged, write_table
from admixk.output.folder.record import INPUTS, PARTS, RECORD, Record, Subfolders, Unfinished
from admixk.output.folder.tables import reading
from admixk.work.tasks import Store

WITHIN = "within"
TABLES = ("groups.tsv", "membership.tsv")


class Within:
    """For a folder that has a result, and whose lock is held."""

    def __init__(self, path: Path, settings: dict[str, float], overwrite: bool) -> None:
        with reading(path / RECORD):
            self._record = record = Record.read(path)
        self._path = path
        self._overwrite = overwrite
        self._visited: set[str] = set()
        if not record.hierarchy:
            refuse_existing([path / WITHIN / name for name in TABLES], overwrite)
        elif not overwrite:
            for name, was in record.hierarchy.settings.items():
                if was != settings[name] and not (name == "depth" and was < settings[name]):
                    raise AdmixkError(
                        f"A hierarchy with {name} {was} (not {settings[name]}) is already there, in {path}."
                        " Choose another folder, or replace it with --overwrite (overwrite=True in Python)."
                    )
        self._groups: list[str] = record.hierarchy.groups if record.hierarchy else []
        record.hierarchy = Subfolders(settings, self._groups)
        assert record.result is not None
        record.unfinished = Unfinished(record.result.provenance, steps=["hierarchy"])
        record.write(path)

    def place(self, group: str) -> dict[str, Any]:
        """Where to sweep a group. A wider sweep above may have changed its members, so ours are replaced."""
        folder = self._path / WITHIN / group
        if group not in self._groups and (self._overwrite or not (folder / RECORD).exists()):
            self._groups.append(group)
            self._record.write(self._path)
        self._visited.add(group)
        return {
            "out": folder,
            "overwrite": self._overwrite or (group in self._groups and (folder / RECORD).exists()),
        }

    def finish(self, *tables: pl.DataFrame) -> None:
        remove(self._path, {*self._groups} - self._visited)
        with staged(self._path / WITHIN, SCRATCH) as stage:
            for name, table in zip(TABLES, tables, strict=True):
                write_table(table, stage / name)
        self._groups[:] = sorted(self._visited)
        self._record.unfinished = None
        self._record.write(self._path)


def remove(path: Path, groups: Iterable[str]) -> None:
    """The two tables, and whatever admixk wrote for these groups."""
    with file_errors(path):
        for name in TABLES:
            (path / WITHIN / name).unlink(missing_ok=True)
        for folder in (path / WITHIN / name for name in groups if re.fullmatch(r"\d[\d.]*", name)):
            if (folder / RECORD).is_file():
                with reading(folder / RECORD):
                    files = Record.read(folder).files
                Store(folder / PARTS).keep_only([])
                for name in (*files, *(f"{PARTS}/{table}.parquet" for table in INPUTS), RECORD):
                    (folder / name).unlink(missing_ok=True)
            for empty in (folder / PARTS, folder / "exact", folder / "diagnosis", folder, folder.parent):
                with suppress(OSError):
                    empty.rmdir()
