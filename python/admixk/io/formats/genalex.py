"""GenAlEx, as CSV or a spreadsheet: codominant of any ploidy, haploid, or binary.

The first row has the numbers of loci, individuals and populations, and then each population's size. A row of
titles and a header follow. Each individual then has its id, its population and its calls. A blank column
stands between those and anything that follows them.
"""

import re
from itertools import takewhile

import polars as pl

from admixk.errors import AdmixkError
from admixk.io.columns import describes_location, standard_names
from admixk.io.dataset import Dataset, locus_table
from admixk.io.formats import Format
from admixk.io.tables.calls import find_groups
from admixk.io.text.labels import NO_CALL, NUMBER, Labels, calls_from_copies, canonical
from admixk.io.text.missing import missing_codes
from admixk.io.text.rows import MAX_TITLE_LINES, SAMPLED_COLUMNS, Row, Rows, Source, padded

# The id and the population come before the calls.
FIRST_CALL = 2


def looks_like_genalex(source: Source) -> bool:
    rows = source.rows()
    start = _find_sizes_row(rows)
    if start is None:
        return False
    sizes_row, next_row = rows[start : start + 2]
    n_loci, n_individuals, n_populations = _leading_numbers(sizes_row, 3)
    # The next row has a title, two blank cells and the populations' names, or else is left out.
    if next_row.first_cells(3)[1:] == ["", ""]:
        return n_loci > 0
    sizes = _leading_numbers(sizes_row, 3 + n_populations)[3:]
    do_sizes_fit = 0 < n_populations == len(sizes) and sum(sizes) == n_individuals
    return n_loci > 0 and do_sizes_fit and not _leading_numbers(next_row, 1)


def read_genalex(source: Source, *, ploidy: int | None = None, missing: str | None = None) -> Dataset:
    sizes_row, header, body = _split_rows(source.rows())
    (n_loci,) = _leading_numbers(sizes_row, 1)
    headings = header.trimmed()[FIRST_CALL:]
    ploidy = _find_ploidy(headings, n_loci, body[0], ploidy)
    if ploidy is None:
        raise _misfit(sizes_row)
    width = n_loci * ploidy
    labels, (ids, populations, *last_columns) = _read_body(body, FIRST_CALL + width)
    last_headings = padded(headings[width:], len(last_columns))
    if "" in last_headings:
        # A value in the blank column shows that a row's calls have slipped, or that there are more loci.
        blank = last_headings.index("")
        for at in (last_columns[blank] != "").arg_true().head(1):
            raise _misfit(sizes_row) if blank else body[at].ragged(FIRST_CALL + width + 1, FIRST_CALL + width)
    labels.refuse_cut_ending()

    # In binary data 0 is the absence of a band. Anywhere else it is a missing call.
    is_binary = ploidy == 1 and set(labels.names) - NO_CALL <= {"0", "1", "-1"}
    codes = missing_codes("genalex", missing) | (set() if is_binary else {"0"})
    labels.refuse(
        [name for name in set(labels.names) - codes - set("ACGT") if not NUMBER.fullmatch(name)],
        "An allele is a number or a base, with 0 for missing.",
    )
    copies = labels.codes.reshape(len(body), n_loci, ploidy)
    calls, alleles = calls_from_copies(copies, labels.names, codes, source.path)

    kept = {"individual": ids, "population": populations}
    names = standard_names([*kept, *last_headings])[len(kept) :]
    kept |= {name: cells for name, cells in zip(names, last_columns, strict=True) if (cells != "").any()}
    individuals = pl.DataFrame(kept).select(pl.all().replace("", None))
    loci = locus_table(n_loci, locus=pl.Series(headings[:width:ploidy]), alleles=alleles)
    kind = "binary, read as haploid" if is_binary else f"ploidy {ploidy}"
    return Dataset(calls, individuals, loci, layout=f"GenAlEx ({kind})")


def _leading_numbers(row: Row, most: int) -> list[int]:
    """The whole numbers in the first cells."""
    cells = map(canonical, row.first_cells(most))
    return [int(cell) for cell in takewhile(re.compile("[0-9]{1,15}").fullmatch, cells)]


def _find_sizes_row(rows: Rows) -> int | None:
    """The index of the row that starts with the three numbers, if at least two more rows follow it."""
    return rows[:-2].find(lambda row: len(_leading_numbers(row, 3)) == 3, MAX_TITLE_LINES + 1)


def _split_rows(rows: Rows) -> tuple[Row, Row, Rows]:
    """The row of sizes, the header, and the individuals' rows."""
    start = _find_sizes_row(rows)
    if start is None:
        raise rows[0].fault(
            "GenAlEx needs the numbers of loci, individuals and populations, then headings and data."
        )
    sizes_row, below = rows[start], rows[start + 1 :]
    _, n_individuals = _leading_numbers(sizes_row, 2)
    # A row of titles is blank where a header names the first locus.
    names_a_locus = any(below[0].first_cells(FIRST_CALL + 1)[FIRST_CALL:])
    if len(below) == n_individuals + 2 or not names_a_locus:
        below = below[1:]
    if len(below) - 1 != n_individuals or n_individuals == 0:
        raise sizes_row.fault(
            f"this row promises {n_individuals:,} individuals, but {len(below) - 1:,} follow. "
            "Correct the number, or copy the file again if it is truncated."
        )
    return sizes_row, below[0], below[1:]


def _find_ploidy(headings: list[str], n_loci: int, first: Row, given: int | None) -> int | None:
    """The number of columns of each locus, or None if the headings do not fit the number of loci."""
    headed = [at for at, heading in enumerate(headings) if heading]
    if not 0 < n_loci <= len(headed):
        return None
    if headed[:2] == [0, 1]:
        # Every column has a heading, and coordinates may follow the loci with no blank column between.
        width = [*headings, ""].index("")
        last_columns = range(max(n_loci, width - SAMPLED_COLUMNS), width)
        width = next((at for at in last_columns if describes_location(headings[at])), width)
        groups = find_groups(dict(enumerate(headings[:width][:SAMPLED_COLUMNS])))
        ploidy = given or (1 if groups is None or width == n_loci else groups.size)
        return ploidy if n_loci * ploidy == width else None
    # Only the first column of each locus has a heading, so the second locus's heading shows the ploidy.
    n_filled = [*first.cells()[FIRST_CALL:], ""].index("")
    ploidy = given or (headed[1] if n_loci > 1 else max(1, min([n_filled, *headed[1:2]])))
    width = n_loci * ploidy
    return ploidy if [at for at in headed if at < width] == list(range(0, width, ploidy)) else None


def _misfit(sizes_row: Row) -> AdmixkError:
    (n_loci,) = _leading_numbers(sizes_row, 1)
    return sizes_row.fault(
        f"this row promises {n_loci:,} loci, which does not fit the columns of calls and their headings."
        " Correct the number, leave a blank column after the last locus, or give --ploidy."
    )


def _read_body(body: Rows, end: int) -> tuple[Labels, list[pl.Series]]:
    """The calls, which stop before column `end`, and the other columns. A row may lack those after them."""
    sizes = body.sizes()
    for row in body[sizes.cells < end][:1]:
        raise row.ragged(row.sizes().cells, end)
    width = max(end, int(sizes.trimmed.max()))
    if sizes.cells.min() < width:
        rows = list(body)
        for row, n_cells in zip(rows, sizes.cells.tolist(), strict=True):
            row.text += (row.separator or ' ""') * (width - n_cells)
        body = Rows.of(rows, ends_in_mid_line=body.ends_in_mid_line)
    return Labels.read(body, width, slice(FIRST_CALL, end))


FORMAT = Format("genalex", read_genalex, recognises=looks_like_genalex)
