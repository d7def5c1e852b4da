"""Finished tasks on disk, a file each."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from admixk.errors import file_errors
from admixk.files import replacing
from admixk.work.stages import Part

# A task's name, and a digest of all that its result depends on. So no file ever needs replacing, and none
# can be taken for another's.
FILE = re.compile(r"[\w.]+\.[0-9a-f]{16}\.npz")


@dataclass(frozen=True)
class Store:
    path: Path

    def put(self, file: str, part: Part) -> None:
        arrays = {name: value for name, value in part.items() if isinstance(value, np.ndarray)}
        values = {name: value for name, value in part.items() if name not in arrays}
        with replacing(self.path / file) as stream:
            np.savez(stream, allow_pickle=False, values=json.dumps(values).encode(), **arrays)

    def get(self, file: str) -> Part | None:
        """None if it is absent or damaged, which the archive's checksums show."""
        try:
            with (self.path / file).open("rb") as stream, np.load(stream) as archive:
                part = dict(archive)
            values: Part = json.loads(part.pop("values").item())
        except MemoryError:
            raise
        except Exception:  # Zip, NumPy and JSON each have their own for damage.
            return None
        return values | part

    def files(self) -> set[str]:
        return {path.name for path in self.path.glob("*") if FILE.fullmatch(path.name)}

    def keep_only(self, files: Collection[str]) -> None:
        with file_errors(self.path):
            for file in self.files() - set(files):
                (self.path / file).unlink()
