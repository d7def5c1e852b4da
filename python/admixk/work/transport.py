"""The forms in which genotype calls and other values travel to another process."""

import hashlib
import pickle
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.errors import AdmixkError

Value = TypeVar("Value")


class Unreachable(Exception):
    """A worker has no such file, or has other content under its name."""


@dataclass(frozen=True)
class Boxed(Generic[Value]):
    """A value that travels as plain bytes.

    Dask would otherwise hand over its arrays as views of a network message, where they may be misaligned.
    """

    value: Value

    def __reduce__(self) -> tuple[object, ...]:
        return _unbox, (pickle.dumps(self.value),)


def _unbox(content: bytes) -> Boxed[Any]:
    return Boxed(pickle.loads(content))


@dataclass(frozen=True, eq=False)
class MappedCalls:
    """Calls that the other process maps from a file.

    Attributes:
        checksum: What the calls must have, if it is to be checked.
        shape: The individuals and loci of a `.bed`. None for a file of packed calls, which records its own.
        rows: The loci of the file that are used. None for all.
        haploids: The individuals whose homozygous calls in a `.bed` are one copy.
    """

    path: Path
    checksum: str | None = None
    shape: tuple[int, int] | None = None
    rows: NDArray[np.uintp] | None = None
    haploids: tuple[int, ...] = ()

    @staticmethod
    def of_bed(calls: _core.Calls, checksum: str | None = None) -> "MappedCalls | None":
        """None if the calls are not mapped from a `.bed`."""
        bed = calls.bed_file()
        if not bed:
            return None
        path, n_loci, rows, haploids = bed
        has_all_loci = np.array_equal(rows, np.arange(n_loci))
        shape = (calls.n_individuals, n_loci)
        return MappedCalls(path, checksum, shape, None if has_all_loci else rows, tuple(haploids))

    @cached_property
    def calls(self) -> _core.Calls:
        try:
            if self.shape:
                calls = _core.Calls.read_bed(self.path, *self.shape)
            else:
                calls = _core.Calls.open_packed(self.path)
        except AdmixkError as error:
            raise Unreachable(str(error)) from error
        if self.rows is not None:
            calls = calls.select_loci(self.rows.tolist())
        if self.haploids:
            calls = calls.with_copies(self.haploids, 1, 1)
        if self.checksum and calls.checksum() != self.checksum:
            raise Unreachable(f"{self.path} holds other genotypes")
        return calls

    def holds(self, calls: _core.Calls) -> bool:
        try:
            return self.calls.checksum() == calls.checksum()
        except Unreachable:
            return False

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached calls, which Dask would otherwise copy from worker to worker."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True)
class Spooled:
    """A value pickled to a file. Its hash is checked first, so nobody else's pickle is ever loaded."""

    path: Path
    sha256: str

    @staticmethod
    def write(value: object, path: Path) -> "Spooled":
        content = pickle.dumps(value)
        path.write_bytes(content)
        return Spooled(path, hashlib.sha256(content).hexdigest())

    def load(self) -> Any:
        try:
            content = self.path.read_bytes()
        except OSError as error:
            raise Unreachable(str(error)) from error
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise Unreachable(f"{self.path} has changed")
        return pickle.loads(content)
