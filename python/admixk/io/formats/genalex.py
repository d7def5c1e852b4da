"""GenAlEx, as CSV or a spreadsheet: codominant of any ploidy, haploid, or binary.

The first row has the numbers of loci, individuals and populations, and then each population's size. A row of
titles and a header follow. Each individual then has its id, its population and its calls.
"""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.io.columns import describes_location, looks_like_coordinates, names_come_in_pairs, standard_names
from admixk.io.dataset import Dataset, locus_table
from admixk.io.formats import Format
from admixk.io.text.labels import NO_CALL, NUMBER, Labels, canonical
from admixk.io.text.rows import MAX_TITLE_LINES, Row, Source, first_index, padded, row_sizes

# The first row starts with the numbers of loci, individuals and populations.
N_COUNTS = 3
# The id and the population come before the calls.
FIRST_CALL = 2
BASES = ("A", "C", "G", "T")
# A judgement: a column that is empty in this many rows is a blank one.
SAMPLED_ROWS = 200
# A judgement: coordinates that no blank column sets apart are looked for among this many last columns.
MAX_EXTRA_COLUMNS = 100


def looks_like_genalex(source: Source) -> bool:
    rows = source.rows()
    start = _find_sizes_row(rows)
    if start is None:
        return False
    n_loci, n_individuals, n_populations = _leading_numbers(rows[start], N_COUNTS)
    if n_loci == 0:
        return False
    # The next row has a title, two blank cells and the populations' names, or else is left out.
    next_row = rows[start + 1]
    if next_row.first_cells(3)[1:] == ["", ""]:
        return True
    if _leading_numbers(next_row, 1):
        return False
    sizes = _leading_numbers(rows[start], N_COUNTS + n_populations)[N_COUNTS:]
    return 0 < n_populations == len(sizes) and sum(sizes) == n_individuals


def read_genalex(source: Source, *, ploidy: int | None = None, missing: str | None = None) -> Dataset:
    sizes_row, header, body = _split_rows(source.rows())
    (n_loci,) = _leading_numbers(sizes_row, 1)
    headings = header.cells()[FIRST_CALL:]
    sizes = row_sizes(body)
    ploidy = _find_ploidy(sizes_row, headings, _count_columns_before_blank(headings, body, sizes), ploidy)
    width = n_loci * ploidy
    headings = padded(headings, max(len(headings), width + 1))
    labels, others = _read_body(body, sizes, width, ends_at_blank=not headings[width])
    if source.ends_in_mid_line:
        labels.refuse_cut_ending()

    used = set(labels.names)
    missing_labels = {*NO_CALL, "-", "N", "-1", "-9", canonical(missing or "")}
    # In binary data 0 is the absence of a band. Anywhere else it is a missing call.
    is_binary = ploidy == 1 and used - NO_CALL <= {"0", "1", "-1"}
    if not is_binary:
        missing_labels.add("0")
    labels.refuse(
        {name for name in used - missing_labels if not NUMBER.fullmatch(name) and name not in BASES},
        "An allele is a number or a base, with 0 for missing.",
    )
    calls, alleles = labels.calls(labels.codes.reshape(len(body), n_loci, ploidy), missing_labels)

    names = [heading or None for heading in headings[:width:ploidy]]
    loci = locus_table(n_loci, locus=pl.Series(names, dtype=pl.String), alleles=alleles)
    kind = "binary, read as haploid" if is_binary else f"ploidy {ploidy}"
    return Dataset(calls, _individuals(others, headings[width:]), loci, layout=f"GenAlEx ({kind})")


def _leading_numbers(row: Row, max_count: int) -> list[int]:
    """The whole numbers that a row starts with."""
    numbers = []
    for cell in map(canonical, row.first_cells(max_count)):
        if not re.fullmatch("[0-9]{1,15}", cell):
            break
        numbers.append(int(cell))
    return numbers


def _find_sizes_row(rows: list[Row]) -> int | None:
    """The index of the row that starts with the three numbers, if at least two more rows follow it."""
    start = first_index(
        len(_leading_numbers(row, N_COUNTS)) == N_COUNTS for row in rows[: MAX_TITLE_LINES + 1]
    )
    if start is None or len(rows) < start + 3:
        return None
    return start


def _split_rows(rows: list[Row]) -> tuple[Row, Row, list[Row]]:
    """The row of sizes, the header, and the individuals' rows."""
    start = _find_sizes_row(rows)
    if start is None:
        raise rows[0].fault(
            "GenAlEx needs the numbers of loci, individuals and populations, then headings and data."
        )
    sizes_row, *below = rows[start:]
    _, n_individuals = _leading_numbers(sizes_row, 2)
    # A row of titles is blank where a header names the first locus.
    names_a_locus = any(below[0].first_cells(FIRST_CALL + 1)[FIRST_CALL:])
    has_row_to_spare = len(below) == n_individuals + 2
    if has_row_to_spare or not names_a_locus:
        del below[0]
    header, *body = below
    if len(body) != n_individuals or n_individuals == 0:
        raise sizes_row.fault(
            f"this row promises {n_individuals:,} individuals, but {len(body):,} follow. "
            "Correct the number, or copy the file again if it is truncated."
        )
    return sizes_row, header, body


def _find_ploidy(sizes_row: Row, headings: list[str], width: int, given: int | None) -> int:
    """The number of columns of each locus, checked against the headings of the first `width` columns."""
    (n_loci,) = _leading_numbers(sizes_row, 1)
    headings = padded(headings, width)
    headed = [index for index, heading in enumerate(headings) if heading]
    if len(headed) < width:
        # Only the first column of each locus has a heading, so the second heading shows the ploidy.
        second_locus = headed[1] if len(headed) > 1 else width
        ploidy = given or second_locus
        fits = 0 < n_loci * ploidy <= width and headed == _headed_columns(n_loci, ploidy, width)
    else:
        # Every column has a heading, and coordinates may follow the loci with no blank column between.
        last_columns = range(max(n_loci, width - MAX_EXTRA_COLUMNS), width)
        width = next((index for index in last_columns if describes_location(headings[index])), width)
        ploidy = given or (2 if names_come_in_pairs(headings[:width]) else 1)
        fits = 0 < n_loci * ploidy == width
    if not fits:
        raise sizes_row.fault(
            f"this row promises {n_loci:,} loci, which does not fit the {width:,} columns of calls and their"
            " headings. Correct the number, leave a blank column after the last locus, or give --ploidy."
        )
    return ploidy


def _count_columns_before_blank(headings: list[str], body: list[Row], sizes: NDArray[np.int64]) -> int:
    """GenAlEx has a blank column between the calls and anything that follows them."""
    n_columns = max(FIRST_CALL, int(sizes[:SAMPLED_ROWS, 1].max()))
    is_filled = np.zeros(max(len(headings), n_columns - FIRST_CALL) + 1, bool)
    is_filled[: len(headings)] = list(map(bool, headings))
    # One row settles it for most files, and the rows may be very long.
    for n_rows in (1, SAMPLED_ROWS):
        rows = _with_cells(body[:n_rows], sizes[:n_rows], n_columns)
        labels, _ = Labels.read(rows, n_columns, slice(FIRST_CALL, None), verbatim=True)
        is_filled[: n_columns - FIRST_CALL] |= ~labels.where({""}).all(axis=0)
        if is_filled.argmin() >= n_columns - FIRST_CALL:
            break
    return int(is_filled.argmin())


def _with_cells(rows: list[Row], sizes: NDArray[np.int64], count: int) -> list[Row]:
    """The rows, with empty cells added to any that has fewer than `count`."""
    rows = rows.copy()
    for index in np.flatnonzero(sizes[:, 0] < count):
        row = rows[index]
        empty_cell = row.separator or ' ""'
        rows[index] = Row(
            row.path, row.line, row.text + empty_cell * int(count - sizes[index, 0]), row.separator
        )
    return rows


def _read_body(
    body: list[Row], sizes: NDArray[np.int64], width: int, ends_at_blank: bool
) -> tuple[Labels, list[pl.Series]]:
    """The `width` columns of calls, and the other columns. Those after the calls may be left out of a row."""
    end = FIRST_CALL + width
    n_cells, n_trimmed, _ = sizes.T
    if n_cells.min() < end:
        short = int((n_cells < end).argmax())
        raise body[short].ragged(int(n_cells[short]), end)
    n_columns = max(end, int(n_trimmed.max()))
    labels, others = Labels.read_long(_with_cells(body, sizes, n_columns), n_columns, slice(FIRST_CALL, end))
    # A value in the blank column shows that a row's calls have slipped out of their columns.
    if ends_at_blank and n_columns > end:
        for slipped in (others[FIRST_CALL] != "").arg_true().head(1):
            raise body[slipped].ragged(end + 1, end)
    return labels, others


def _headed_columns(n_loci: int, ploidy: int, width: int) -> list[int]:
    """The columns that should have a heading: the first of each locus, and all that follow the loci."""
    n_calls = n_loci * ploidy
    return [*range(0, n_calls, ploidy), *range(n_calls, width)]


def _individuals(columns: list[pl.Series], last_headings: list[str]) -> pl.DataFrame:
    """The id, the population and any coordinates, from the columns before the calls and then those after."""
    individual, population, *last_columns = columns
    kept = {"individual": individual, "population": population}
    # Hemispheres and minutes may be in columns of their own, so those beside coordinates are kept too.
    if any(map(looks_like_coordinates, last_headings)):
        headings = padded(last_headings, max(len(last_headings), len(last_columns)))
        names = standard_names([*kept, *headings])[len(kept) :]
        for name, column in zip(names, last_columns, strict=False):
            if (column != "").any():
                kept[name] = column
    return pl.DataFrame(kept).select(pl.all().replace("", None))


FORMAT = Format("genalex", read_genalex, recognises=looks_like_genalex)
