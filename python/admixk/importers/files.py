"""From folders, zip files and single files to runs: whose each file is, and which files are one run."""

import json
import re
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path, PurePosixPath

import numpy as np

from admixk import _core
from admixk.errors import AdmixkError, counted, file_errors, listing
from admixk.importers import programs
from admixk.importers.programs import PROGRAMS, family
from admixk.importers.run import MAX_SUM_ERROR, Run, find
from admixk.io.matrices import read_matrix
from admixk.io.text.rows import Source, read_text
from admixk.notes import Note
from admixk.output.folder.record import RECORD

# A file's name as messages give it, and where to read it.
NamedFile = tuple[str, Path]
Key = Callable[[Run], Hashable]

# A folder with more files than this was probably given by mistake, and would take long to read.
MAX_FILES = 20_000
# Each file is read whole, and this is room for the .Q of a million individuals at K = 20.
MAX_BYTES = 200_000_000
# Files that usually lie beside the runs, and are passed over without a note: hidden files, frequencies,
# standard errors, genotypes, our own tables, sNMF's index of its runs, and parameters.
COMPANIONS = re.compile(
    r"(^|/)(\.[^/]|__MACOSX)"
    r"|\.(P|G|meanP|varP|varQ|fopt|filter|Q_se|Q_bias|bed|bim|fam|vcf|geno|parquet|npz|snmfProject)(\.gz)?$"
    r"|(params|paramfile|miscfile(\.txt)?)$",
    re.IGNORECASE,
)

# The screen may show a score to fewer places than the file does. sNMF prints six decimals.
MAX_ROUNDING = 1e-6

# The name and score by which a file is a screen log's twin, from the surest: whole, damaged and renamed.
TWINS = (("same", "same"), ("same", "lost"), ("other", "same"))

# The programs that write ancestry to a file of its own, by that file's ending. Of two, the later has it.
Q_ENDINGS = {program.q_ending: name for name, program in PROGRAMS.items() if program.q_ending}
# If a file with such an ending cannot be read as text, its note says why. Others are only listed as skipped.
RUN_ENDINGS = (*Q_ENDINGS, "_f", ".log", ".out", ".snmfclass", "tr.txt", ".output", "indfile", "outfile")

# What a log and a file of ancestry may share to be one run, from the surest sign, and whether it is a guess.
PAIRINGS: list[tuple[Key, bool]] = [
    (lambda run: run.path, False),
    (lambda run: (run.path.parent, run.output), False),
    (lambda run: run.output, True),
    # The last two numbers of a name are usually K and the seed, in either order.
    (lambda run: (run.path.parent, *sorted(re.findall(r"\d+", run.path.name)[-2:])), False),
    (lambda run: run.path.name, True),
    (lambda run: run.path.parent, True),
    (lambda run: None, True),
]


def read(paths: list[Path]) -> tuple[list[Run], list[Note]]:
    """The runs in these folders and files, and notes on whatever could not be used."""
    parsed: list[Run] = []
    q_files, without_line_end, skipped, notes, dic_tables = [], set(), [], [], {}
    for name, path in _find(paths):
        plain_name = name.lower().removesuffix(".gz")
        looks_like_run = plain_name.endswith(RUN_ENDINGS)
        text = ""
        try:
            if looks_like_run or not name.lower().endswith(".gz"):
                text = _read_text(path)
            if program := Q_ENDINGS.get(PurePosixPath(plain_name).suffix):
                q_files.append(_read_q(name, path, program))
                if text[-1:].isdigit():
                    without_line_end.add(name)
            elif found := next(filter(None, (each.parse(name, text) for each in PROGRAMS.values())), None):
                parsed += found
            else:
                skipped.append(name)
                if find(r"\b(dic)\b", text):
                    dic_tables[name] = Source(path).rows()
        except AdmixkError as error:
            if looks_like_run or text:
                notes.append(Note("file_unreadable", f"{error} It was left out."))
            else:
                skipped.append(name)

    parsed = _without_repeats(parsed)
    whole_runs = [run for run in parsed if not PROGRAMS[family(run.program)].q_ending]
    logs = programs.without_collected_lines([run for run in parsed if PROGRAMS[family(run.program)].q_ending])
    used_tables = {name for name, rows in dic_tables.items() if programs.add_dic(whole_runs, rows)}
    if skipped := [name for name in skipped if name not in used_tables]:
        text = f"Skipped {counted(len(skipped), 'file')} with no run: {listing(skipped, 5)}."
        notes.append(Note("files_skipped", text))
    # A file of ancestry that lacks rows and stops in mid-line is damaged, and not of other data.
    n_individuals = max((run.n_individuals or 0 for run in q_files + logs), default=0)
    for run in list(q_files):
        if run.name in without_line_end and (run.n_individuals or 0) < n_individuals:
            notes.append(Note("file_cut_short", f"{run.name} is cut short, and was left out. Copy it again."))
            q_files.remove(run)
    programs.claim_for_snmf(q_files, logs)
    runs = []
    for run in whole_runs + _join(logs, q_files):
        if 1 <= run.k <= _core.MAX_K:
            runs.append(run)
        else:
            text = f"{run.name}: it gives no K from 1 to {_core.MAX_K}, and was left out."
            notes.append(Note("run_without_k", text))
    return runs, notes


class _ShownPath(type(Path())):  # type: ignore[misc]  # Path itself has subclasses only from Python 3.12.
    """A path that messages give by another name, since a zip file's member is read from a scratch copy."""

    shown = ""

    def __format__(self, specification: str) -> str:
        return self.shown or str(self)


def _named(name: str, path: Path) -> NamedFile:
    shown = _ShownPath(path)
    shown.shown = name
    return name, shown


def _read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise AdmixkError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB.")
    return read_text(path)


def _read_q(name: str, path: Path, program: str) -> Run:
    q = read_matrix(path)
    totals = q.sum(axis=1, keepdims=True)
    is_wrong = np.abs(totals - 1) > MAX_SUM_ERROR
    if is_wrong.any():
        raise AdmixkError(
            f"{path}: the proportions in row {is_wrong.argmax() + 1:,} do not add up to one. Copy it again."
        )
    output = PurePosixPath(name).name.lower().removesuffix(".gz")
    return Run(name, program, k=q.shape[1], q=q / totals, n_individuals=len(q), output=output)


def _find(paths: list[Path]) -> Iterator[NamedFile]:
    """Each file once, under a name that no other has."""
    given = {path.resolve(): path for path in paths}
    names_are_distinct = len({resolved.name for resolved in given}) == len(given)
    for resolved, path in given.items():
        # What lies in a folder that was also given is found there. Only zip files are not opened there.
        is_in_given_folder = any(parent in given for parent in resolved.parents)
        if is_in_given_folder and resolved.suffix.lower() != ".zip":
            continue
        prefix = "" if len(given) == 1 else resolved.name if names_are_distinct else path.as_posix()
        with file_errors(path):
            # This raises an error if there is no such file.
            path.stat()
            if path.is_dir():
                yield from _files_in_folder(path, prefix)
            elif path.suffix.lower() == ".zip":
                yield from _files_in_zip(path, prefix)
            else:
                yield _named(str(path) if prefix else path.name, path)


def _files_in_folder(folder: Path, prefix: str) -> Iterator[NamedFile]:
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    # An import that was saved among its runs holds copies of them.
    earlier_imports = tuple(
        name.removesuffix(RECORD)
        for name, path in files.items()
        if name.endswith(f"/{RECORD}") and _records_an_import(path)
    )
    names = [name for name in files if not name.startswith(earlier_imports)]
    for name in _possible_runs(names, folder):
        yield _named(str(PurePosixPath(prefix, name)), files[name])


def _records_an_import(record: Path) -> bool:
    try:
        return "imported" in json.loads(record.read_bytes())["settings"]
    except (ValueError, KeyError, TypeError):
        return False


def _files_in_zip(path: Path, prefix: str) -> Iterator[NamedFile]:
    """Each member is copied to a scratch file, which the next one overwrites.

    No name in the archive is used as a path, so an archive cannot write outside the scratch folder.
    """
    try:
        with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as scratch:
            names = [member.filename for member in archive.infolist() if not member.is_dir()]
            for name in _possible_runs(names, path):
                copy = Path(scratch) / ("run.gz" if name.lower().endswith(".gz") else "run")
                with archive.open(name) as source:
                    # One byte more is enough to show that it is too large.
                    copy.write_bytes(source.read(MAX_BYTES + 1))
                yield _named(str(PurePosixPath(prefix, name)), copy)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise AdmixkError(
            f"{path} cannot be unzipped ({error}). Copy it again, or unzip it and give the folder."
        ) from error


def _possible_runs(names: list[str], container: Path) -> list[str]:
    if len(names) > MAX_FILES:
        raise AdmixkError(f"{container} holds over {MAX_FILES:,} files. Give the folder with the runs alone.")
    return sorted(name for name in names if not COMPANIONS.search(name))


def _join(logs: list[Run], q_files: list[Run]) -> list[Run]:
    """Make one run of each log and the file of ancestry that belongs to it. The others stay apart.

    Two files of one program and one K belong together if they alone share a name, or else if the log names
    the other, or else if they alone share the numbers in their names, or a folder, or are the only ones.
    """
    # A number in a name may be a seed or a replicate, while the columns of ancestry are certainly K.
    k_by_path = {(run.program, run.path): run.k for run in q_files}
    for log in logs:
        if log.k_is_from_name:
            log.k = k_by_path.get((family(log.program), log.path), log.k)
    joined = []
    for key, is_guess in PAIRINGS:
        partners_by_key = _grouped(q_files, key)
        used = set()
        for shared, (log, *rivals) in _grouped(logs, key).items():
            partners = partners_by_key.get(shared, [])
            if rivals or len(partners) != 1:
                continue
            (q_file,) = partners
            if is_guess and _are_other_replicates(log, q_file):
                continue
            if log.n_individuals in (None, q_file.n_individuals):
                log.q = q_file.q
                log.n_individuals = q_file.n_individuals
                joined.append(log)
                used |= {log, q_file}
        logs = [run for run in logs if run not in used]
        q_files = [run for run in q_files if run not in used]
    for q_file in q_files:
        if any(log.k == q_file.k for log in logs):
            text = f"{q_file.name}: no one log is clearly its own. Give each pair one name, or a folder."
            q_file.notes.append(Note("log_ambiguous", text))
    return joined + logs + q_files


def _grouped(runs: list[Run], key: Key) -> dict[Hashable, list[Run]]:
    groups: dict[Hashable, list[Run]] = defaultdict(list)
    for run in runs:
        groups[family(run.program), run.k, key(run)].append(run)
    return dict(groups)


def _are_other_replicates(log: Run, q_file: Run) -> bool:
    """Such as "rep1.log" and "rep2.qopt", which are left over when each has lost its partner."""
    first, second = str(log.path), str(q_file.path)
    return first != second and re.sub(r"\d+", "0", first) == re.sub(r"\d+", "0", second)


def _without_repeats(runs: list[Run]) -> list[Run]:
    """The runs, less the screen logs that repeat another. Those fill in whatever a damaged file lacks."""
    results = [run for run in runs if not run.is_screen_log]
    # A job's output may hold what was also saved for each run.
    logs = list({_identity(run): run for run in runs if run.is_screen_log}.values())
    # Two runs can score the same, as they often do at K = 1, so each file stands for only one log.
    unmatched = list(results)
    for likeness in TWINS:
        for log in list(logs):
            twin = next((run for run in unmatched if _likeness(run, log) == likeness), None)
            if twin:
                _complete(twin, log)
                unmatched.remove(twin)
                logs.remove(log)
    return results + logs


def _identity(log: Run) -> Hashable:
    return log.program, log.k, log.output or log.name, log.seed, log.any_score, log.trace


def _likeness(run: Run, log: Run) -> tuple[str, str] | None:
    """How their names and scores compare, if they are of one program, K and seed."""
    if (run.program, run.k, run.seed) != (log.program, log.k, log.seed):
        return None
    if run.any_score is None or log.any_score is None:
        score = "same" if run.any_score == log.any_score else "lost"
    else:
        score = "same" if abs(run.any_score - log.any_score) <= MAX_ROUNDING else "other"
    return "same" if run.output == log.output else "other", score


def _complete(run: Run, log: Run) -> None:
    """Take from the log what the run lacks. If the log is whole, the notes on what was lacking are moot."""
    for name in ("q", "log_likelihood", "score", "n_individuals", "n_loci", "individuals", "missing"):
        if getattr(run, name) is None:
            setattr(run, name, getattr(log, name))
    if not log.notes:
        run.notes.clear()
