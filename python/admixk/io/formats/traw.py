"""PLINK's `.traw`, from `--recode A-transpose`: a row for each locus, with its alleles and their counts."""

import polars as pl

from admixk.io.dataset import UNNAMED_ALLELE, Dataset, locus_table
from admixk.io.formats import Format
from admixk.io.formats.raw import Additive, find_header, read_additive
from admixk.io.text.labels import calls_from_matrix
from admixk.io.text.long_files import as_position
from admixk.io.text.rows import Source

# R turns (C)M into X.C.M, and other programs into CM.
SITE_HEADINGS = {"CHR", "CHROM", "SNP", "(C)M", "X.C.M", "CM", "POS", "COUNTED", "ALT"}


def looks_like_traw(source: Source) -> bool:
    return find_header(source.rows(), {"SNP", "COUNTED"}) is not None


def read_traw(
    source: Source, *, ploidy: int | None = None, missing: str | None = None, loci_in_rows: bool | None = None
) -> Dataset:
    rows = source.rows(spaced=True)
    start = find_header(rows, {"COUNTED"})
    if start is None:
        raise rows[0].fault(
            "a .traw file needs the header CHR SNP (C)M POS COUNTED ALT, then the individuals. For another"
            " table of counts, give --format counts."
        )
    if loci_in_rows is False:
        raise rows[start].fault("the rows of a .traw file are loci. Leave out --individuals-in-rows.")
    table = read_additive(rows[start:], SITE_HEADINGS, ploidy or 2, missing)
    # PLINK joins family and id with an underscore, which either may hold too, so a heading is not split.
    individuals = pl.DataFrame({"individual": table.headings})
    calls = calls_from_matrix(table.dosages, ploidy or 2)
    return Dataset(calls, individuals, _loci(table), layout="PLINK traw", remarks=table.notes)


def _loci(table: Additive) -> pl.DataFrame:
    def first_of(*headings: str) -> pl.Expr:
        found = [pl.col(heading).replace("", None) for heading in headings if heading in table.described]
        return found[0] if found else pl.lit(None, pl.String)

    sites = pl.DataFrame(table.described).select(
        locus=first_of("SNP"),
        contig=first_of("CHR", "CHROM"),
        position=as_position(first_of("POS")),
        alleles=pl.concat_list(first_of("ALT"), first_of("COUNTED")),
    )
    sites = sites.with_columns(pl.col("alleles").list.eval(pl.element().fill_null(UNNAMED_ALLELE)))
    return locus_table(len(sites), **sites.to_dict())


FORMAT = Format(
    "traw", read_traw, suffixes=(".traw",), recognises=looks_like_traw, numbers_sex_chromosomes=True
)
