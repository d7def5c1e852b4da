"""PLINK's `.raw`, from `--recode A` or `--recode AD`: a header, then each individual's allele counts."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.io.dataset import UNNAMED_ALLELE, Dataset, locus_table
from admixk.io.formats import Format
from admixk.io.text.labels import NO_CALL, Labels, calls_from_matrix, canonical
from admixk.io.text.non_data_rows import notes_on_stray_rows, part_outer_rows
from admixk.io.text.rows import Row, Source, first_index
from admixk.notes import Note

# A judgement: PLINK writes the header first, but somebody may have added a few titles.
MAX_HEADER_ROW = 5
# Enough cells to hold the headings of the columns that come before the calls.
N_FIRST_HEADINGS = 16
# PLINK writes NA. These are what other programs put in its place.
OTHER_MISSING_CODES = ("-", "--", "-1", "-9", "9")


class Additive(NamedTuple):
    """A table of counts, split into the columns that describe each row and those of the calls.

    Attributes:
        described: For each describing column, by its `plain_heading`, the cell of every row.
        headings: Of the columns of calls.
        dosages: Rows x columns of calls, with -1 where missing.
    """

    described: dict[str, pl.Series]
    headings: list[str]
    dosages: NDArray[np.int16]
    notes: tuple[Note, ...]


def plain_heading(cell: str) -> str:
    return cell.upper().lstrip("#")


def find_header(rows: list[Row], needed: set[str]) -> int | None:
    """The index of the first row that has all these headings near its start."""
    starts = (row.first_cells(N_FIRST_HEADINGS) for row in rows[:MAX_HEADER_ROW])
    return first_index(needed <= set(map(plain_heading, cells)) for cells in starts)


def read_additive(rows: list[Row], describing: set[str], ploidy: int, missing: str | None) -> Additive:
    """Read rows that start with the header. The calls follow the last of the `describing` headings."""
    header = rows[0]
    body, stray = part_outer_rows(rows[1:])
    headings = header.trimmed()
    # Only R's row names lack a heading. Any other gap is padding, which the rows below have too.
    is_padded = "" in headings[1:]
    if is_padded:
        headings = header.tokens()
    first_headings = [plain_heading(heading) for heading in headings[:N_FIRST_HEADINGS]]
    n_leading = 1 + max(index for index, heading in enumerate(first_headings) if heading in describing)
    if not body or n_leading == len(headings):
        raise header.fault("the header has no calls below it. Check the step that wrote the file.")

    labels, leading = Labels.read_long(body, len(headings), slice(n_leading, None), skip_empty=is_padded)
    values = dict.fromkeys([*NO_CALL, *OTHER_MISSING_CODES], -1)
    values |= {str(count): count for count in range(ploidy + 1)}
    values[canonical(missing or "")] = -1
    remedy = f"A call is 0 to {ploidy}, or NA. Export hard calls, not dosages, or give the code as --missing."
    described = dict(zip(first_headings[:n_leading], leading, strict=True))
    return Additive(
        described, headings[n_leading:], labels.translate(values, remedy), notes_on_stray_rows(stray)
    )


PEDIGREE_HEADINGS = {"FID", "IID", "SID", "PAT", "MAT", "SEX", "PHENOTYPE", "PHENO", "PHENO1"}
# A heading is LOCUS_A, where A is the counted allele, or LOCUS_A(/C) with `include-alt`.
HEADING = r"^(?P<locus>.*?)_(?P<counted>[^_(]+)(?:\(/(?P<other>.*)\))?$"
# The same with `include-alt`, after R has replaced the brackets and the slash.
HEADING_FROM_R = r"_([A-Za-z0-9]+)\.\.([A-Za-z0-9]+)\.$"
# PLINK's numeric alleles are 0 to 4. More numbers than that are the ends of names, such as contig7_1200.
MAX_NUMERIC_ALLELES = 5


def looks_like_raw(source: Source) -> bool:
    return find_header(source.rows(), {"IID", "PAT", "MAT"}) is not None


def read_raw(source: Source, *, missing: str | None = None) -> Dataset:
    rows = source.rows(spaced=True)
    start = find_header(rows, {"IID"})
    if start is None:
        raise rows[0].fault(
            "a .raw file needs the header FID IID PAT MAT SEX PHENOTYPE, then loci, and rows below it."
        )
    table = read_additive(rows[start:], PEDIGREE_HEADINGS, 2, missing)

    # --recode AD adds a dominance column after each locus.
    headings = pl.Series(table.headings)
    is_additive = ~headings.str.to_uppercase().str.ends_with("_HET")
    if not is_additive.any():
        raise rows[start].fault("there are no additive columns. Export with --recode A.")
    dosages = table.dosages if is_additive.all() else table.dosages[:, is_additive.to_numpy()]
    individuals = pl.DataFrame({"individual": table.described["IID"]})
    if "FID" in table.described:
        individuals = individuals.with_columns(family=table.described["FID"])
    loci = _loci(headings.filter(is_additive), rows[start])
    return Dataset(calls_from_matrix(dosages.T), individuals, loci, layout="PLINK raw", remarks=table.notes)


def _loci(headings: pl.Series, header: Row) -> pl.DataFrame:
    parts = headings.str.replace(HEADING_FROM_R, "_${1}(/${2})").str.extract_groups(HEADING).struct.unnest()
    numbers = parts["counted"].cast(pl.Int64, strict=False).drop_nulls()
    if parts["counted"].null_count() > len(parts) / 2 or numbers.n_unique() > MAX_NUMERIC_ALLELES:
        # Somebody has removed the alleles from the headings.
        return locus_table(len(headings), locus=headings)
    for heading in headings.filter(parts["counted"].is_null()).head(1):
        raise header.fault(
            f"the heading {heading!r} names no allele, as those of loci do (rs1_A). If the column is not a"
            " locus, move it to a sample sheet."
        )
    sites = parts.select(
        "locus", alleles=pl.concat_list(pl.col("other").fill_null(UNNAMED_ALLELE), "counted")
    )
    return locus_table(len(sites), **sites.to_dict())


FORMAT = Format("raw", read_raw, suffixes=(".raw",), recognises=looks_like_raw)
