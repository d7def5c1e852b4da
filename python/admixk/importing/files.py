"""The runs in folders, zip files and single files."""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np

from admixk import _core
from admixk.errors import AdmixkError, counted, file_errors, listing
from admixk.importing import admixture, structure
from admixk.importing.run import Run
from admixk.readers.matrices import read_matrix
from admixk.readers.text import read_text

MOST_FILES = 20_000
MOST_BYTES = 200_000_000
# What lies beside the runs and is no run, so needs no remark.
COMPANIONS = re.compile(
    r"(^|/)(\.|__MACOSX)|\.(P|Q_se|Q_bias|bed|bim|fam|vcf|gz|parquet|npz)$|params$", re.IGNORECASE
)


def read(paths: list[Path]) -> tuple[list[Run], list[str]]:
    runs, logs, ancestries, notes, skipped = list[Run](), list[Run](), list[Run](), [], []
    for name, path in (found for root in paths for found in _walk(root, root.name if len(paths) > 1 else "")):
        is_ancestry = name.upper().endswith(".Q")
        try:
            if path is None:
                raise AdmixkError(f"{name} is over the limit of {MOST_BYTES // 10**6} MB.")
            if is_ancestry:
                ancestries.append(_read_q(name, path))
            elif structure.recognises(text := read_text(path)):
                runs.append(structure.parse(name, text))
            elif found := admixture.parse(name, text):
                logs += found
            else:
                skipped.append(name)
        except AdmixkError as error:
            if is_ancestry or name.lower().endswith(("_f", ".log", ".out")):
                notes.append(f"{str(error).replace(str(path), name)} It was left out.")
            else:
                skipped.append(name)
    if skipped:
        notes.append(f"Skipped {counted(len(skipped), 'file')} with no run: {listing(skipped, 5)}.")
    runs += admixture.join(logs, ancestries)
    notes += [
        f"{run.name}: it gives no K from 1 to {_core.MAX_K}, and was left out."
        for run in runs
        if not 1 <= run.k <= _core.MAX_K
    ]
    return [run for run in runs if 1 <= run.k <= _core.MAX_K], notes


def _read_q(name: str, path: Path) -> Run:
    q = read_matrix(path)
    if (np.abs(q.sum(axis=1) - 1) > 0.05).any():
        raise AdmixkError(f"{path}: a row's proportions do not add up to one.")
    return Run(name, "ADMIXTURE", q.shape[1], q / q.sum(axis=1, keepdims=True), n_individuals=len(q))


def _walk(root: Path, prefix: str) -> Iterator[tuple[str, Path | None]]:
    """Each file's name below the root, and where to read it, or None if it is too large."""
    with file_errors(root):
        if root.is_dir():
            files = {path.relative_to(root).as_posix(): path for path in root.rglob("*") if path.is_file()}
            for name in _wanted(list(files), root):
                yield (
                    str(PurePosixPath(prefix, name)),
                    (files[name] if files[name].stat().st_size <= MOST_BYTES else None),
                )
        elif root.stat() and root.suffix.lower() == ".zip":
            yield from _unzip(root, prefix)
        else:
            yield str(root) if prefix else root.name, root


def _unzip(root: Path, prefix: str) -> Iterator[tuple[str, Path | None]]:
    try:
        with zipfile.ZipFile(root) as archive, tempfile.TemporaryDirectory() as scratch:
            # One scratch file serves all, so no name in the archive becomes a path.
            copy = Path(scratch) / "run"
            for name in _wanted(
                [member.filename for member in archive.infolist() if not member.is_dir()], root
            ):
                if fits := archive.getinfo(name).file_size <= MOST_BYTES:
                    with archive.open(name) as source, copy.open("wb") as target:
                        shutil.copyfileobj(source, target)
                yield str(PurePosixPath(prefix, name)), copy if fits else None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise AdmixkError(
            f"{root} cannot be unzipped ({error}). Copy it again, or unzip it and give the folder."
        ) from error


def _wanted(names: list[str], root: Path) -> list[str]:
    if len(names) > MOST_FILES:
        raise AdmixkError(f"{root} holds over {MOST_FILES:,} files. Give the folder with the runs alone.")
    return sorted(name for name in names if not COMPANIONS.search(name))
