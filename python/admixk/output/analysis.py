"""The results of the analyses beside the sweep: how any is saved, and how one is opened and drawn again.

A sweep changes only the files that its `run.json` names, so these may share its folder.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import polars as pl

from admixk import _core
from admixk.arrays import Floats
from admixk.errors import AdmixkError, file_errors
from admixk.files import move, refuse_earlier, staged, write_exact, write_table
from admixk.inputs import FromFiles, declare
from admixk.output.folder import hold, styles, tables
from admixk.output.folder.record import OWN_FILE, NewerFormat
from admixk.plot.saving import drawing_lock
from admixk.results.clusters import ClusterStyle
from admixk.work.forking import protect

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RECORD = "result.json"
FORMAT_VERSION = 1

# By file name: a table for TSV, a text, or a function that writes to a path, such as a figure's `savefig`.
# None stands for a file that this result lacks, and that an earlier one of its kind may have left.
Files = Mapping[str, pl.DataFrame | str | Callable[[Path], object] | None]


def save_files(files: Files, folder: Path, overwrite: bool) -> None:
    """Write a result's files in place of an earlier result's. If one cannot be written, those stay."""
    refuse_earlier(files, folder, overwrite)
    with staged(folder) as stage:
        for name, content in files.items():
            path = stage / name
            path.parent.mkdir(exist_ok=True)
            if isinstance(content, pl.DataFrame):
                write_table(content, path)
            elif isinstance(content, str):
                path.write_text(content, "utf-8", errors="replace")
            elif content is not None:
                content(path)
        # A kill leaves no mixture of two results, and the last file is there only if all the others are.
        for name in reversed(list(files)):
            (folder / name).unlink(missing_ok=True)
        move([name for name, content in files.items() if content is not None], stage, folder)


class Contents(NamedTuple):
    """What the folder of an `Analysis` holds.

    Attributes:
        tables: By name. Each is written as TSV for people, and under `exact/` to be opened again.
        facts: Whatever else is needed to open it, as JSON's types.
        files: Those that can be made again from the rest, such as figures.
    """

    tables: dict[str, pl.DataFrame]
    facts: dict[str, Any]
    files: Files


class Analysis(FromFiles, ABC):
    """A result with a folder of its own, which `admixk.load` opens and `admixk plot` draws.

    Attributes:
        KIND: The function that makes it, which is also the name of its folder.
        individuals: Only one that has clusters needs them.
    """

    KIND: ClassVar[str]
    individuals: pl.DataFrame

    def __init_subclass__(cls) -> None:
        protect(cls, [name for name in vars(Analysis) if not name.startswith("_")])

    @abstractmethod
    def contents(self) -> Contents: ...

    @staticmethod
    @abstractmethod
    def from_contents(tables: dict[str, pl.DataFrame], facts: dict[str, Any]) -> "Analysis": ...

    @abstractmethod
    def draw_map(self, k: int | None, by: str | None, **view: Any) -> "Figure":
        """What `plot.map` draws. `view` has the options of `Basemap.around`."""

    def other_figures(self) -> dict[str, Callable[[], "Figure"]]:
        """By name, any besides the map, and the bars and pies of its clusters."""
        return {}

    @property
    def q_by_k(self) -> dict[int, Floats]:
        """The ancestry by its K, as a sweep's result gives it. It is empty if there are no clusters."""
        return {}

    @property
    def styles(self) -> dict[int, ClusterStyle]:
        """The clusters' names and colours, by K."""
        return {}

    def with_styles(self, styles: dict[int, ClusterStyle]) -> Self:
        """A copy whose clusters have these names and colours."""
        return self

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the tables, GeoJSON and figures to a subfolder that `admixk.load` opens, and return it."""
        target = Path(path) / self.KIND
        refuse_analysis(target, overwrite)
        with drawing_lock():
            contents = self.contents()
        files = dict(contents.files)
        for name, table in contents.tables.items():
            files[f"{name}.tsv"] = table
            files[f"exact/{name}.parquet"] = partial(write_exact, table)
        record = {
            "format_version": FORMAT_VERSION,
            "package_version": _core.__version__,
            "kind": self.KIND,
            "tables": list(contents.tables),
            "files": sorted(name for name, content in files.items() if content is not None),
            "facts": contents.facts,
        }
        files[RECORD] = json.dumps(record, indent=2) + "\n"
        with hold(target):
            save_files(dict.fromkeys(_recorded_files(target)) | files, target, overwrite)
        return target


def refuse_analysis(path: Path | None, overwrite: bool) -> None:
    """Refuse to replace the result in this subfolder without leave, or if it has an input."""
    refuse_earlier([RECORD], path, overwrite)
    declare(replaced=[path / name for name in _recorded_files(path)] if path else [])


def _recorded_files(path: Path) -> list[str]:
    with suppress(OSError, KeyError, TypeError, ValueError):
        listed = json.loads((path / RECORD).read_text("utf-8"))["files"]
        # A record may have been edited, and must not point elsewhere.
        return [name for name in listed if re.fullmatch(OWN_FILE, name)]
    return []


def holds_analysis(path: Path) -> bool:
    with file_errors(path):
        return (path / RECORD).is_file()


def open_analysis(path: Path, classes: Iterable[type[Analysis]]) -> Analysis:
    """`path` is the result's own folder, such as `results/tess`."""
    with tables.reading(path / RECORD, "Compute it again."):
        record = json.loads((path / RECORD).read_text("utf-8"))
        if record["format_version"] > FORMAT_VERSION:
            raise NewerFormat(f"{path} was written by a later admixk. Upgrade admixk to open it.")
        try:
            exact = {name: tables.read_table(path, name) for name in record["tables"]}
        except AdmixkError as error:
            raise AdmixkError(f"{path / 'exact'} is missing or damaged. Compute it again.") from error
        kind = {each.KIND: each for each in classes}[record["kind"]]
        result = kind.from_contents(exact, record["facts"])
    if not result.q_by_k:
        return result
    return result.with_styles(styles.read(path, result.individuals, result.q_by_k))
