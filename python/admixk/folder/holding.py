"""Changing a folder, under its lock, so that it can be loaded and resumed whenever the process dies."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from admixk.errors import AdmixkError, counted, file_errors, listing, warn
from admixk.folder import tables
from admixk.folder.differences import differences
from admixk.folder.record import PARTS, RECORD, REPORT, NewerFormat, Record, file_names
from admixk.work.progress import UNCOUNTED
from admixk.work.store import Store
from admixk.writing import SCRATCH, files_under, replacing, staged, write_parquet

if TYPE_CHECKING:
    from admixk.result import SweepResult

LOCK = ".admixk.lock"


@contextmanager
def hold(path: Path, overwrite: bool = False) -> Iterator["Folder"]:
    """The operating system releases the lock if the process is killed."""
    from filelock import FileLock, Timeout

    with ExitStack() as stack:
        with file_errors(path):
            if path.exists() and not path.is_dir():
                raise AdmixkError(f"{path} is a file. Give a folder for the results.")
            path.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(path / LOCK, blocking=False))
            except Timeout:
                raise AdmixkError(
                    f"{path} is in use: another admixk is writing to it. Wait for that to end, or choose"
                    " another folder."
                ) from None
            stack.callback(_remove, path / LOCK)
            for place in (path, path / PARTS):
                for left in place.glob(f"{SCRATCH}*"):
                    _remove(left)
        yield Folder(path, overwrite)


def _remove(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


class Folder:
    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path, self.store, self._overwrite = path, Store(path / PARTS), overwrite
        self._record, self._is_other = Record(), False

    def claim(self, info: dict[str, Any]) -> None:
        """Refuse if a result with this `info` would replace anything that it does not continue."""
        has_parts, of_result, of_unfinished = bool(self.store.files()), [], []
        try:
            record = Record.read(self.path)
            if record.result:
                of_result = differences(record.result, info, True, has_parts)
            if record.unfinished and (has_parts or record.unfinished["files"]):
                of_unfinished = differences(record.unfinished["info"], info, False, has_parts)
            record.files()
        except NewerFormat:
            if not self._overwrite:
                raise
            record = Record()
        except (AdmixkError, OSError, KeyError, TypeError, ValueError, AttributeError):
            record = Record()
        for what, found in (("a result", of_result), ("an unfinished sweep", of_unfinished)):
            if found:
                self._refuse(f"{what} with {'; '.join(found)}", "Use the same data and settings, choose")
        self._record, self._is_other = record, bool(of_unfinished if record.unfinished else of_result)
        self._check_free(file_names(info) | (set() if record.result or record.unfinished else {RECORD}))
        self._info = info

    def _check_free(self, names: set[str]) -> None:
        with file_errors(self.path):
            taken = sorted(name for name in names - self._record.files() if (self.path / name).exists())
        if taken:
            self._refuse(listing(taken, 3), "Choose")

    def _refuse(self, what: str, choose: str) -> None:
        if not self._overwrite:
            raise AdmixkError(
                f"{self.path} already holds {what}. {choose} another folder, or give --overwrite"
                " (overwrite=True in Python), which replaces that."
            )

    @contextmanager
    def making(
        self, tasks: dict[str, str | None], steps: list[str], inputs: dict[str, pl.DataFrame]
    ) -> Iterator[None]:
        """Marks the folder as unfinished, until all `steps` are done.

        Args:
            tasks: The file of each run and chain, or None where that depends on earlier runs.
            inputs: The tables without which stored runs could not be loaded.
        """
        if self._is_other:
            self.store.keep_only([file for file in tasks.values() if file])
        files = sorted(self._record.files())
        self._record.unfinished = {"info": self._info, "tasks": tasks, "steps": steps, "files": files}
        self._record.write(self.path)
        for name, table in inputs.items():
            with replacing(self.store.path / f"{name}.parquet") as stream:
                write_parquet(table, stream)
        try:
            yield
        except BaseException:
            if stored := sum(not name.startswith(UNCOUNTED) for name in self.store.files().values()):
                warn(
                    f"{self.path} keeps {counted(stored, 'finished run')}. The same command resumes from"
                    " there."
                )
            raise

    def write(self, result: "SweepResult") -> None:
        """The step "tables": the result in place of any earlier one."""
        self._move_in(result, "tables", lambda stage: tables.write(result, stage), replaces=True)

    def add_diagnosis(self, result: "SweepResult") -> None:
        self._move_in(
            result, "diagnosis", lambda stage: tables.write_diagnosis(result, stage), replaces=False
        )

    def add_report(self, page: str) -> None:
        with replacing(self.path / REPORT) as stream:
            stream.write(page.encode())
        self._end("report")

    def _move_in(
        self, result: "SweepResult", step: str, write: Callable[[Path], None], replaces: bool
    ) -> None:
        record, earlier = self._record, self._record.files()
        assert record.unfinished
        with staged(self.path, SCRATCH) as stage:
            write(stage)
            written = set(files_under(stage))
            self._check_free(written)
            # If the moves are cut short, the files are known to be ours, and no record vouches for a mixture.
            record.unfinished["files"] = sorted(earlier | written)
            record.result = None if replaces else record.result
            record.write(self.path)
        with file_errors(self.path):
            for name in earlier - written if replaces else ():
                (self.path / name).unlink(missing_ok=True)
        record.result, record.unfinished["files"] = tables.record_of(result), []
        self._end(step)

    def _end(self, step: str) -> None:
        if unfinished := self._record.unfinished:
            unfinished["steps"] = [other for other in unfinished["steps"] if other != step]
            self._record.unfinished = unfinished if unfinished["steps"] else None
            self._record.write(self.path)
