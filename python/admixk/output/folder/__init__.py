"""The result folder. `docs/results.md` describes it.

The files at the top are for people and other programs. `admixk.load` reads only `run.json` and the
exact copies under `exact/`, so a table that was edited in a spreadsheet does no harm.
"""

from dataclasses import replace
from pathlib import Path

from admixk.errors import AdmixkError
from admixk.output.folder import styles, tables
from admixk.output.folder.record import RECORD, Record, Unfinished
from admixk.output.folder.writer import hold

__all__ = ["hold", "read_result"]


def read_result(path: Path, kind: type[tables.R]) -> tuple[tables.R | None, Unfinished | None]:
    """A folder's finished result, and its sweep that has not ended. It has one or both."""
    with tables.reading(path / RECORD):
        record = Record.read(path)
        if record.result is None:
            if record.unfinished is None:
                raise ValueError("it records no sweep")
            return None, record.unfinished
        result = tables.read(path, record.result, record.files, kind)
        result = replace(result, styles=styles.read(path, result.individuals, result.q_by_k))
        now = Record.read(path).result
        if now is None or now.to_json() != record.result.to_json():
            raise AdmixkError(f"{path} was written to while it was read. Load it again.")
    return result, record.unfinished
