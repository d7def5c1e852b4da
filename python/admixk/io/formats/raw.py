"""PLINK's tables of allele counts.

A `.raw`, from `--recode A` or `--recode AD`, has a row for each individual. A `.traw`, from
`--recode A-transpose`, has one for each locus.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.io.dataset import UNNAMED_ALLELE, Dataset, locus_table
from admixk.io.formats import Format
from admixk.io.text.labels import calls_from_matrix
from admixk.io.text.missing import missing_codes
from admixk.io.text.rows import Row, Rows, Source
from admixk.io.text.table import Table, as_positions, first_keys, notes_on_stray_rows

# The `plain` headings of the columns before the calls. R turns (C)M into X.C.M.
PEDIGREE_HEADINGS = {"fid", "iid", "sid", "pat", "mat", "sex", "phenotype", "pheno", "pheno1"}
SITE_HEADINGS = {"chr", "chrom", "snp", "cm", "xcm", "pos", "counted", "alt"}
# Those are among this many. A later heading such as "Sex" is the name of a locus or an individual.
N_FIRST_HEADINGS = 16
# A heading is LOCUS_A, where A is the counted allele, or LOCUS_A(/C) with `include-alt`.
HEADING = r"^(?P<locus>.*?)_(?P<counted>[^_(]+)(?:\(/(?P<other>.*)\))?$"
# The same with `include-alt`, after R has replaced the brackets and the slash.
HEADING_FROM_R = r"_([A-Za-z0-9]+)\.\.([A-Za-z0-9]+)\.$"
# PLINK's numeric alleles are 0 to 4. More numbers than that are the ends of names, such as contig7_1200.
MAX_NUMERIC_ALLELES = 5


def looks_like_raw(source: Source) -> bool:
    return _find_header(source.rows(), {"iid", "pat", "mat"}) is not None


def looks_like_traw(source: Source) -> bool:
    return _find_header(source.rows(), {"snp", "counted"}) is not None


def read_raw(source: Source, *, missing: str | None = None) -> Dataset:
    needs = "a .raw file needs the header FID IID PAT MAT SEX PHENOTYPE, then loci, and rows below it."
    table = _find_table(source, "iid", needs)
    dosages, described = _read_counts(table, PEDIGREE_HEADINGS, 2, missing)

    # --recode AD adds a dominance column after each locus.
    headings = pl.Series(table.headings[-dosages.shape[1] :])
    is_additive = ~headings.str.to_uppercase().str.ends_with("_HET")
    if not is_additive.any():
        raise table.header.fault("there are no additive columns. Export with --recode A.")
    if not is_additive.all():
        dosages = dosages[:, is_additive.to_numpy()]
    individuals = pl.DataFrame({"individual": described["iid"]})
    if "fid" in described:
        individuals = individuals.with_columns(family=described["fid"])
    loci = _loci_from_headings(headings.filter(is_additive), table.header)
    notes = notes_on_stray_rows(table.stray)
    return Dataset(calls_from_matrix(dosages.T), individuals, loci, layout="PLINK raw", remarks=notes)


def read_traw(
    source: Source, *, ploidy: int | None = None, missing: str | None = None, loci_in_rows: bool | None = None
) -> Dataset:
    needs = (
        "a .traw file needs the header CHR SNP (C)M POS COUNTED ALT, then the individuals. For another table"
        " of counts, give --format counts."
    )
    table = _find_table(source, "counted", needs)
    if loci_in_rows is False:
        raise table.header.fault("the rows of a .traw file are loci. Leave out --individuals-in-rows.")
    dosages, described = _read_counts(table, SITE_HEADINGS, ploidy or 2, missing)

    def first_of(*keys: str) -> pl.Series:
        blank = pl.repeat("", len(dosages), eager=True)
        return next((described[key] for key in keys if key in described), blank).replace("", None)

    loci = locus_table(
        len(dosages),
        locus=first_of("snp"),
        contig=first_of("chr", "chrom"),
        position=as_positions(first_of("pos")),
        alleles=pl.concat_list(pl.lit(first_of(key).fill_null(UNNAMED_ALLELE)) for key in ("alt", "counted")),
    )
    # PLINK joins family and id with an underscore, which either may hold too, so a heading is not split.
    individuals = pl.DataFrame({"individual": table.headings[-dosages.shape[1] :]})
    calls = calls_from_matrix(dosages, ploidy or 2)
    return Dataset(calls, individuals, loci, layout="PLINK traw", remarks=notes_on_stray_rows(table.stray))


def _find_header(rows: Rows, needed: set[str]) -> int | None:
    return rows.find(lambda row: needed <= set(first_keys(row, N_FIRST_HEADINGS)))


def _find_table(source: Source, key: str, needs: str) -> Table:
    rows = source.rows(spaced=True)
    at = _find_header(rows, {key})
    if at is None:
        raise rows[0].fault(needs)
    # Only R's row names lack a heading. Any other gap between tabs lines the columns up.
    is_aligned = rows.separator == "\t" and "\t\t" in rows[at].text.strip()
    return Table.below(rows.split_at(None) if is_aligned else rows, at)


def _read_counts(
    table: Table, describing: set[str], ploidy: int, missing: str | None
) -> tuple[NDArray[np.int16], dict[str, pl.Series]]:
    """The counts, with -1 where missing, and the columns up to the last of the `describing` headings."""
    first_columns = range(min(table.width, N_FIRST_HEADINGS + 1))
    n_leading = 1 + max(column for column in first_columns if table.key(column) in describing)
    labels, described = table.read(range(n_leading, table.width))
    values = dict.fromkeys(missing_codes("raw", missing), -1)
    values |= {str(count): count for count in range(ploidy + 1) if str(count) != missing}
    # One such column may be a population, or R's row numbers.
    if sum(key not in describing and cells.is_in([*values]).all() for key, cells in described.items()) > 1:
        raise table.header.fault("some calls stand in front of PLINK's own columns. Move them to the end.")
    remedy = f"A call is 0 to {ploidy}, or NA. Export hard calls, not dosages, or give the code as --missing."
    return labels.translate(values, remedy), described


def _loci_from_headings(headings: pl.Series, header: Row) -> pl.DataFrame:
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
    alleles = pl.concat_list(pl.col("other").fill_null(UNNAMED_ALLELE), "counted")
    return locus_table(len(parts), **parts.select("locus", alleles=alleles).to_dict())


RAW = Format("raw", read_raw, suffixes=(".raw",), recognises=looks_like_raw)
TRAW = Format(
    "traw", read_traw, suffixes=(".traw",), recognises=looks_like_traw, numbers_sex_chromosomes=True
)
