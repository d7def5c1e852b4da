"""Changing a folder, under its lock, so that it can be loaded and resumed whenever the process ends."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from admixk.errors import AdmixkError, counted, file_errors, listing
from admixk.files import (
    SCRATCH,
    files_under,
    locking,
    move,
    refuse_existing,
    remove,
    replacing,
    staged,
    together,
    write_parquet,
    write_table,
)
from admixk.inputs import declare
from admixk.judging.criteria import options_of
from admixk.models.options import Options
from admixk.notes import Note, warn
from admixk.output.folder import styles, tables
from admixk.output.folder.record import (
    INPUTS,
    PARTS,
    RECORD,
    REPORT,
    NewerFormat,
    Record,
    Subfolders,
    Summary,
    Unfinished,
    file_names,
    plain,
)
from admixk.results.answer import Answer, Diagnosis
from admixk.results.provenance import Provenance, Settings
from admixk.results.result import Result
from admixk.work.tasks import Store

DATA = {"checksum": "genotypes", "samples_checksum": "individuals or sample sheet", "loci_checksum": "loci"}
# More of these settings only adds runs.
COUNTS = ("starts", "scored_folds", "chains", "bootstrap")

LOCK = ".admixk.lock"

WITHIN = "within"
WITHIN_TABLES = ("groups.tsv", "membership.tsv")


@contextmanager
def hold(path: Path, overwrite: bool = False) -> Iterator["Folder"]:
    """Lock a folder, and clear what a killed process left half written."""
    with ExitStack() as stack:
        with file_errors(path):
            path.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(locking(path / LOCK))
            except TimeoutError:
                raise AdmixkError(
                    f"{path} is in use: another admixk is writing to it. Wait for that to end, or choose"
                    f" another folder. If none is running, delete {path / LOCK}."
                ) from None
            for place in (path, path / PARTS):
                for left in place.glob(f"{SCRATCH}*"):
                    remove(left)
        yield Folder(path, overwrite)


class Folder:
    """A result folder whose lock is held. `claim` it, and then write the steps within `making`."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path = path
        self.store = Store(path / PARTS)
        self._overwrite = overwrite
        self._record = Record()
        # The stored tasks that this sweep uses.
        self._used: set[str] = set()
        self._joins_ranges = False
        self._plan: Unfinished

    def scored_folds(self) -> int:
        """Those of the result that a sweep would add to, if there is one."""
        result = self._read_record().result
        return result.provenance.settings.scored_folds if result and not self._overwrite else 0

    def joined_range(self, provenance: Provenance) -> list[int]:
        """The values of K to fit: those that are asked for, and the folder's own if these add to them.

        They do if the two have none in common, as in a loop over K. Once a folder was added to in that way,
        any range does, so that each of its commands can be repeated.
        """
        record = self._read_record()
        settings = provenance.settings
        # Labels allow one K only.
        if record.result is None or settings.supervised:
            return settings.k
        earlier = record.result.provenance
        adds = settings.is_plain_fit or record.joins_ranges or set(earlier.settings.k).isdisjoint(settings.k)
        ks = sorted({*earlier.settings.k, *settings.k})
        if adds and self._overwrite:
            # A sweep is then to have just its range. A fit replaces only what it could not stand beside.
            joined = replace(provenance, settings=replace(settings, k=ks))
            adds = settings.is_plain_fit and not differences(earlier, joined, True, True, False)
        self._joins_ranges = adds and ks != settings.k
        return ks if adds else settings.k

    def check(self, provenance: Provenance, steps: list[str], may_widen: bool) -> None:
        """The refusals of `claim` and `making` that need not wait for the screen and the range of K."""
        self.claim(provenance, may_widen)
        self._check_names(steps)

    def _check_names(self, steps: list[str]) -> None:
        self._check_free(file_names(self._plan.provenance) | ({REPORT} if "report" in steps else set()))

    def claim(self, provenance: Provenance, may_widen: bool = False) -> None:
        """Refuse if such a result would replace anything that it does not continue."""
        record = self._record = self._read_record()
        if record.hierarchy:
            patterns = [*WITHIN_TABLES, "[0-9]*/*"]
            declare(replaced=[path for each in patterns for path in (self.path / WITHIN).glob(each)])
        parts = self.store.files()
        changes = {}
        replaces = False
        if record.result:
            earlier = record.result.provenance
            changes["a result"] = differences(earlier, provenance, True, bool(parts), may_widen)
        # An unfinished sweep that has nothing to show for itself is forgotten.
        plan = record.unfinished
        if plan and (parts & {*plan.tasks.values()} or (not record.result and record.files)):
            earlier = plan.provenance
            changes["an unfinished sweep"] = differences(earlier, provenance, False, bool(parts), may_widen)
            replaces = plan.replaces
        for what, found in changes.items():
            if found:
                self._refuse(f"{what} with {'; '.join(found)}", "Use the same data and settings, choose")
        self._plan = Unfinished(provenance, replaces or any(changes.values()))
        if not (record.result or record.unfinished):
            self._check_free({RECORD})

    def _read_record(self) -> Record:
        """One that is absent, damaged or someone else's vouches for no file."""
        try:
            return Record.read(self.path)
        except NewerFormat:
            if not self._overwrite:
                raise
        except (OSError, KeyError, TypeError, ValueError, AttributeError):
            pass
        return Record()

    def _check_free(self, names: set[str]) -> None:
        declare(replaced=[self.path / name for name in names | self._record.files])
        with file_errors(self.path):
            taken = sorted(name for name in names - self._record.files if (self.path / name).exists())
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
        self, tasks: dict[str, str | None], steps: list[str], inputs: dict[str, pl.DataFrame] | None = None
    ) -> Iterator[None]:
        """Marks a claimed folder as unfinished, until all `steps` are done.

        Args:
            tasks: The file of each run and chain, or None where that depends on earlier runs.
            inputs: If there are tasks, the tables without which they could not be loaded.
        """
        self._check_names(steps)
        self._plan.tasks = tasks
        self._plan.steps = steps
        self._record.unfinished = self._plan
        self._record.joins_ranges |= self._joins_ranges
        self._record.write(self.path)
        together(partial(self._keep_input, name, table) for name, table in (inputs or {}).items())
        try:
            yield
        except BaseException:
            if stored := len(self.store.files() & {*tasks.values()}):
                kept = counted(stored, "finished run")
                warn(Note("runs_kept", f"{self.path} keeps {kept}. The same command resumes from there."))
            raise

    def _keep_input(self, name: str, table: pl.DataFrame) -> None:
        with replacing(self.store.path / f"{name}.parquet") as stream:
            write_parquet(table, stream)

    @property
    def has_result(self) -> bool:
        return self._record.result is not None

    def _repeats(self) -> bool:
        if self._record.result is None:
            return False
        earlier, later = self._record.result.provenance, self._plan.provenance
        return earlier.package_version == later.package_version and earlier.has_same_work(later)

    def known_diagnosis(self, answer: Answer) -> Diagnosis | None:
        """That of the same sweep and answer, if the folder has it undamaged."""
        if self._record.result and self._repeats() and plain(self._record.result.answer) == plain(answer):
            with suppress(AdmixkError):
                return tables.read_diagnosis(self.path, self._record.result)
        return None

    def expect(self, files: dict[str, str]) -> None:
        """Notes the files of tasks that are about to be used."""
        self._used |= {*files.values()}
        tasks = self._plan.tasks
        newly_known = {name: file for name, file in files.items() if tasks.get(name, file) != file}
        if newly_known:
            tasks |= newly_known
            self._record.write(self.path)

    def styled(self, result: tables.R) -> tables.R:
        """With the folder's names and colours, for any K that has the same fit and none of its own."""
        kept = styles.read(self.path, result.individuals, result.q_by_k)
        return replace(result, styles=kept | result.styles)

    def write(self, result: Result) -> None:
        """The step "tables": the result in place of any earlier one."""
        if (earlier := self._record.hierarchy) and not self._repeats():
            _remove_hierarchy(self.path, earlier.groups if self._plan.replaces else ())
            self._record.hierarchy = None if self._plan.replaces else earlier
        if self._plan.replaces:
            self._record.joins_ranges = self._joins_ranges
        self._move_in(result, lambda stage: tables.write(result, stage), self._record.files)
        # Only now, so that a mistaken overwrite that is cancelled in time costs nothing.
        if self._plan.replaces:
            self.store.keep_only(self._used)
        self._end("tables", *(["diagnosis"] if result.diagnosis else []))

    def add_diagnosis(self, result: Result) -> None:
        self._move_in(result, lambda stage: tables.write_diagnosis(result, stage), set())
        self._end("diagnosis")

    def add_report(self, page: str, ends_step: bool = True) -> None:
        self._check_free({REPORT})
        self._record.files |= {REPORT}
        self._record.write(self.path)
        with replacing(self.path / REPORT) as stream:
            stream.write(page.encode(errors="backslashreplace"))
        if ends_step:
            self._end("report")

    def rewrite_report(self, page: str) -> None:
        """For a folder that is not claimed."""
        self._record = Record.read(self.path)
        # A later sweep that has not written its tables still has its own report to make.
        plan = self._record.unfinished
        self.add_report(page, ends_step=bool(plan and "tables" not in plan.steps))

    def _move_in(self, result: Result, write: Callable[[Path], None], earlier: set[str]) -> None:
        record = self._record
        with staged(self.path) as stage:
            write(stage)
            written = set(files_under(stage))
            self._check_free(written)
            obsolete = earlier - written
            # If the moves are cut short, the files are known to be ours, and no record vouches for a mixture.
            if earlier:
                record.result = None
            record.files = record.files | written
            record.write(self.path)
            # The exact copies go first. A plain table can be held up, by a spreadsheet that has it open.
            move([name for name in written if name.startswith("exact/")], stage, self.path, durably=True)
            record.result = Summary.of(result)
            record.write(self.path)
            # Before the rest arrive, as a file system may take a name in another case for the same.
            for name in obsolete:
                (self.path / name).unlink(missing_ok=True)
            record.files -= obsolete

    def _end(self, *steps: str) -> None:
        if plan := self._record.unfinished:
            plan.steps = [other for other in plan.steps if other not in steps]
            self._record.unfinished = plan if plan.steps else None
            self._record.write(self.path)


def differences(
    earlier: Provenance, later: Provenance, is_result: bool, has_parts: bool, may_widen: bool
) -> list[str]:
    """What keeps one sweep from following another in a folder.

    An unfinished sweep may be narrowed, but a result only widened: its tables would otherwise be lost. It
    may change criteria if it `has_parts`, from which the earlier ones can be had again. The later range
    of K is not compared while it `may_widen`, nor its fitted data until they are known.
    """
    old, new = earlier.source, later.source
    found = [
        f"other {what}"
        for name, what in DATA.items()
        if getattr(old, name) is not None and getattr(old, name) != getattr(new, name)
    ]
    if found and (was := _filters(earlier)) != (now := _filters(later)):
        found.append(f"filters {listing(was) or 'none'} (not {listing(now) or 'none'})")
    if earlier.package_version != later.package_version:
        found.append(f"admixk {earlier.package_version} (not {later.package_version})")
    changed = [name for name, digest in old.given.items() if new.given.get(name, digest) != digest]
    if changed:
        found.append(f"other arrays given for {listing(changed, 3)}")
    fitted = {old.fitted_checksum, new.fitted_checksum} - {None}
    if len(fitted) > 1 and old.checksum == new.checksum:
        cause = ""
        if later.settings.screen:
            cause = " (by an earlier release)" if earlier.settings.screen else " (none, as with --no-screen)"
        found.append(f"other individuals or loci set aside{cause}")
    return found + _in_settings(earlier.settings, later.settings, is_result, has_parts, may_widen)


def _filters(provenance: Provenance) -> list[str]:
    return [f"{step['step']} {step['setting']}" for step in provenance.filters]


def _in_settings(
    earlier: Settings, later: Settings, is_result: bool, has_parts: bool, may_widen: bool
) -> list[str]:
    shared_criteria = set(earlier.criteria) & set(later.criteria)
    ignored = {field.name for field in fields(Options)} - options_of(shared_criteria)
    # The screen and the populations matter to the runs only through what was set aside.
    ignored |= {"instruction_set", "screen", "by"}
    if may_widen:
        ignored.add("k")
    if earlier.folds == 0 and not earlier.imported:
        ignored |= {"folds", "holdout"}
    old = earlier.to_json()
    found = []
    # Only a plain fit has no criteria, and it would put a sweep's verdict and report out of the folder.
    if is_result and earlier.criteria and not later.criteria:
        return ["a sweep's answer (which a plain fit lacks)"]
    for name, now in later.to_json().items():
        was = old.get(name)
        if name in ignored or was == now:
            continue
        if name in ("k", "criteria"):
            may_shrink = not is_result or (name == "criteria" and has_parts)
            dropped = [value for value in was or () if value not in now]
            if dropped and not may_shrink:
                found.append(f"{'K =' if name == 'k' else 'the criteria'} {listing(dropped)} (left out now)")
        elif not (name in COUNTS and was is not None and (now > was or not is_result)):
            found.append(f"{name} {was} (not {now})")
    return found


class Within:
    """A hierarchy's part of a held folder that has a result: two tables, and a folder for each group."""

    def __init__(self, path: Path, settings: dict[str, float], overwrite: bool) -> None:
        with tables.reading(path / RECORD):
            self._record = record = Record.read(path)
        self._path = path
        self._overwrite = overwrite
        self._visited: set[str] = set()
        if not record.hierarchy:
            refuse_existing([path / WITHIN / name for name in WITHIN_TABLES], overwrite)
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
        is_ours = group in self._groups and (folder / RECORD).exists()
        return {"out": folder, "overwrite": self._overwrite or is_ours}

    def finish(self, *frames: pl.DataFrame) -> None:
        _remove_hierarchy(self._path, {*self._groups} - self._visited)
        with staged(self._path / WITHIN) as stage:
            for name, table in zip(WITHIN_TABLES, frames, strict=True):
                write_table(table, stage / name)
        self._groups[:] = sorted(self._visited)
        self._record.unfinished = None
        self._record.write(self._path)


def _remove_hierarchy(path: Path, groups: Iterable[str]) -> None:
    """The two tables, and whatever admixk wrote for these groups."""
    with file_errors(path):
        for name in WITHIN_TABLES:
            (path / WITHIN / name).unlink(missing_ok=True)
        for folder in (path / WITHIN / name for name in groups if re.fullmatch(r"\d[\d.]*", name)):
            if (folder / RECORD).is_file():
                with tables.reading(folder / RECORD):
                    files = Record.read(folder).files
                Store(folder / PARTS).keep_only([])
                for name in (*files, *(f"{PARTS}/{table}.parquet" for table in INPUTS), RECORD):
                    (folder / name).unlink(missing_ok=True)
            for empty in (folder / PARTS, folder / "exact", folder / "diagnosis", folder, folder.parent):
                with suppress(OSError):
                    empty.rmdir()
