"""Putting files in place: whole or not at all, and never over another's unasked."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from admixk.errors import AdmixkError, file_errors, listing

# Begins the names of what is half written under a folder's lock, which the next holder may delete.
SCRATCH = ".admixk.partial."


@contextmanager
def staged(target: Path, prefix: str = ".admixk-") -> Iterator[Path]:
    """A scratch folder whose files move into `target` once all are written."""
    with file_errors(target):
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=target) as name:
            yield Path(name)
            move(files_under(Path(name)), Path(name), target)


def move(files: Iterable[str], source: Path, target: Path, durably: bool = False) -> None:
    for file in files:
        if durably:
            with (source / file).open("r+b") as stream:
                os.fsync(stream.fileno())
        (target / file).parent.mkdir(exist_ok=True)
        (source / file).replace(target / file)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """One file, which is whole or absent even after a power cut. The caller holds its folder's lock."""
    partial = path.with_name(f"{SCRATCH}{path.name}")
    with file_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def refuse_existing(paths: list[Path], overwrite: bool) -> None:
    with file_errors(paths[0]):
        taken = [path for path in paths if path.exists()]
    if taken and not overwrite:
        raise AdmixkError(
            f"{listing(taken)}: already there. Choose another name, "
            "or replace with --overwrite (overwrite=True in Python)."
        )


def files_under(root: Path) -> list[str]:
    return sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())
