"""Writing files safely: each is complete or absent, and none is overwritten without permission."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from admixk.errors import OWN_PREFIX, AdmixkError, file_errors, listing

# The prefix of unfinished files in a locked result folder. Whoever next takes the lock may delete them.
SCRATCH = f"{OWN_PREFIX}.partial."
# Files that are written at a time. Much of that is waiting for the disk, or is in Polars and outside the GIL.
FILES_AT_ONCE = 4


def together(steps: Iterable[Callable[[], object]]) -> None:
    """Take steps that each write their own files, several at a time. The first to fail raises its error."""
    pool = ThreadPoolExecutor(FILES_AT_ONCE)
    try:
        for future in [pool.submit(step) for step in steps]:
            future.result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def staged(target: Path, prefix: str = f"{OWN_PREFIX}-") -> Iterator[Path]:
    """A scratch folder whose files move into `target` once all are written."""
    with file_errors(target):
        target.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=target) as name:
            stage = Path(name)
            yield stage
            move(files_under(stage), stage, target)


def move(files: list[str], source: Path, target: Path, durably: bool = False) -> None:
    """Move files, named relative to `source`, into `target`. `durably` first flushes them to the disk."""
    if durably:
        together(partial(_flush, source / file) for file in files)
    for file in files:
        (target / file).parent.mkdir(exist_ok=True)
        (source / file).replace(target / file)


def _flush(path: Path) -> None:
    with path.open("r+b") as stream:
        os.fsync(stream.fileno())


@contextmanager
def replacing(path: Path, durably: bool = True) -> Iterator[BinaryIO]:
    """Write a file that is whole or absent: `durably`, even after a power cut. The folder is to be locked."""
    unfinished = path.with_name(f"{SCRATCH}{path.name}")
    with file_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with unfinished.open("wb") as stream:
                yield stream
            if durably:
                _flush(unfinished)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)


def refuse_existing(paths: list[Path], overwrite: bool) -> None:
    with file_errors(paths[0]):
        taken = [path for path in paths if path.exists()]
    if taken and not overwrite:
        raise AdmixkError(
            f"{listing(taken)}: already there. Choose another name, "
            "or replace with --overwrite (overwrite=True in Python)."
        )


def files_under(root: Path) -> list[str]:
    """The relative paths of the files in a folder and its subfolders."""
    return sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())
