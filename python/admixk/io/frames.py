"""Data frames of Polars or pandas, as Polars frames."""

from typing import Any

import numpy as np
import polars as pl

from admixk.io.columns import meaning, unique

# NumPy's codes for booleans, signed and unsigned integers, and floats.
NUMERIC_KINDS = "biuf"


def is_frame(value: object) -> bool:
    """Whether this is a Polars frame, or a pandas frame or series. pandas is never imported to find out."""
    return isinstance(value, pl.DataFrame) or hasattr(value, "iloc")


def to_polars(frame: Any) -> pl.DataFrame:
    """A Polars or pandas frame as a Polars frame. A pandas index that holds ids becomes a column."""
    if isinstance(frame, pl.DataFrame):
        return frame
    frame, names = named_columns(frame)
    # Polars' own conversion needs pyarrow, so the columns are converted one by one.
    columns = (values for _, values in frame.items())
    return pl.DataFrame([to_series(name, values) for name, values in zip(names, columns, strict=True)])


def named_columns(frame: Any) -> tuple[Any, list[str]]:
    """A pandas frame with any ids of its index as a column, and a unique name for each column."""
    if frame.ndim == 1:
        frame = frame.to_frame(frame.name or "population")
    if _index_holds_data(frame):
        index_names = [name or "individual" for name in frame.index.names]
        frame = frame.reset_index(names=index_names, allow_duplicates=True)
    return frame, unique([str(name) for name in frame.columns.tolist()])


def _index_holds_data(frame: Any) -> bool:
    if any(frame.index.names):
        return True
    if frame.index.nlevels == 1 and frame.index.tolist() == list(range(len(frame))):
        return False
    # Beside a column of ids, an unnamed index is only old row numbers, left by sorting or filtering.
    return not any(meaning(str(name)) == "individual" for name in frame.columns.tolist())


def to_series(name: str, values: Any) -> pl.Series:
    if values.dtype.kind in NUMERIC_KINDS and not values.isna().any():
        return pl.Series(name, np.array(values.tolist()))
    with_nulls = values.astype(object).where(values.notna(), None)
    return pl.Series(name, with_nulls.tolist(), strict=False)
