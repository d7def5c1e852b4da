"""The .Q and .P files of ADMIXTURE and fastmixture: proportions, with no ids."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.readers.text import fault, read_columns


def read_matrix(path: Path) -> NDArray[np.float64]:
    """A row of NaN is an individual without calls."""
    table = read_columns(path, range(1, _core.MAX_K + 1), "a proportion for each cluster")
    text = table["fields"].explode().str.replace(",", ".", literal=True)
    values = text.cast(pl.Float64, strict=False).fill_null(-1).to_numpy().reshape(len(table), -1)
    is_wrong = ((values < 0) | (values > 1 + 1e-4)).sum(axis=1) > 0
    # Headings, which a spreadsheet or R may have added, hold no number.
    headings = int(np.cumprod((values == -1).all(axis=1))[:3].sum())
    headings *= headings < len(values)
    if is_wrong[headings:].any():
        line, fields = table.row(headings + int(is_wrong[headings:].argmax()))
        raise fault(path, line, f"expected proportions from 0 to 1, and found {' '.join(fields)[:60]}.")
    return values[headings:].clip(0, 1)
