"""The content of a file or a pipe, decompressed if it is gzipped, up to a limit."""

import io
import os
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from admixk import _core
from admixk.errors import AdmixkError, file_errors
from admixk.inputs import declare

STANDARD_INPUT = (Path("-"), Path("/dev/stdin"))
# Where the names of open files are only numbers.
DESCRIPTOR_FOLDERS = (Path("/dev/fd"), Path("/proc/self/fd"))
# How much is kept for recognising a format. It is the size of the largest block that bgzip writes.
START_BYTES = 2**16
GZIP_MAGIC = b"\x1f\x8b"
# The text is held in memory whole, and larger data are better kept as VCF or PLINK .bed.
MAX_BYTES = 2 * 10**9


def is_nameless(path: Path) -> bool:
    """Whether a path stands for something that the shell opened, so that it says nothing of the content."""
    return path in STANDARD_INPUT or path.parent in DESCRIPTOR_FOLDERS


def is_pipe(path: Path) -> bool:
    return is_nameless(path) or path.is_fifo() or path.is_char_device()


class Pipe:
    """An open pipe. Its first bytes are kept as `start`, so that looking at them takes nothing away."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.start = b""
        self._is_taken = False
        with file_errors(path):
            # Standard input may be a socket, as under ssh, and that cannot be opened by name.
            self._rest = io.FileIO(os.dup(0) if path in STANDARD_INPUT else path)
            while piece := self._rest.read(START_BYTES - len(self.start)):
                self.start += piece

    def __del__(self) -> None:
        # A pipe whose format was refused is never taken.
        if hasattr(self, "_rest") and not self._is_taken:
            self._rest.close()

    def take_rest(self) -> io.FileIO:
        """What follows `start`, for the caller to close. It can be had only once."""
        if self._is_taken:
            raise AdmixkError(f"{self.path} is a pipe, which can be read only once. Save it as a file first.")
        self._is_taken = True
        return self._rest


@contextmanager
def lent(pipe: Pipe | None) -> Iterator[tuple[bytes, int] | None]:
    """A pipe as the core takes one: its first bytes, and the descriptor that has the rest."""
    if pipe is None:
        yield None
        return
    with pipe.take_rest() as rest:
        descriptor = rest.fileno()
        if sys.platform == "win32":
            import msvcrt

            descriptor = msvcrt.get_osfhandle(descriptor)
        yield pipe.start, descriptor


def expanded(start: bytes) -> bytes:
    """The first bytes of a file, decompressed if they are gzip's. Damaged ones give nothing."""
    if not start.startswith(GZIP_MAGIC):
        return start
    try:
        return zlib.decompressobj(wbits=zlib.MAX_WBITS | 16).decompress(start, START_BYTES)
    except zlib.error:
        return b""


def read_bytes(path: Path, pipe: Pipe | None = None) -> bytes:
    """Gzip is known by its first bytes, whatever the name. `pipe` is for a pipe that is already open."""
    declare(read=[path])
    with file_errors(path):
        if pipe or is_pipe(path):
            return _read_pipe(pipe or Pipe(path))
        if path.stat().st_size > MAX_BYTES:
            raise _too_large(path)
        with path.open("rb") as file:
            start = file.read(len(GZIP_MAGIC))
        return _gunzip(path, path) if start == GZIP_MAGIC else path.read_bytes()


def _read_pipe(pipe: Pipe) -> bytes:
    data = io.BytesIO()
    with pipe.take_rest() as rest:
        piece = pipe.start
        while piece:
            data.write(piece)
            if data.tell() > MAX_BYTES:
                raise _too_large(pipe.path)
            piece = rest.read(START_BYTES)
    if not pipe.start.startswith(GZIP_MAGIC):
        return data.getvalue()
    # The core measures a large gzip before it keeps any, so it must be able to read it twice.
    with tempfile.TemporaryDirectory(prefix="admixk-") as folder:
        copy = Path(folder, "piped.gz")
        with file_errors(copy):
            copy.write_bytes(data.getvalue())
        return _gunzip(copy, pipe.path)


def _gunzip(stored: Path, path: Path) -> bytes:
    """The content of the gzip at `stored`, which errors call `path`."""
    try:
        data = _core.gunzip(stored, MAX_BYTES)
    except AdmixkError as error:
        # A subclass reports a failure of the machine, and not of the file.
        if type(error) is not AdmixkError:
            raise
        raise AdmixkError(f"{path} is truncated or damaged. Copy it again.") from error
    if data is None:
        raise _too_large(path)
    return data


def _too_large(path: Path) -> AdmixkError:
    return AdmixkError(
        f"{path} is over the limit of {MAX_BYTES // 10**9} GB for this format. "
        "Convert it to VCF or PLINK .bed, which have no limit."
    )
