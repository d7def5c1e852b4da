"""PLINK's binary `.bed`, with its `.fam` and `.bim`."""

from os import PathLike
from pathlib import Path

import polars as pl

from admixk import _core
from admixk.errors import AdmixkError, listing
from admixk.genotypes import Genotypes, locus_table
from admixk.readers.text import fault, read_columns
from admixk.writing import staged, write_table


def column(index: int) -> pl.Expr:
    return pl.col("fields").list.get(index)


def read_bed(path: Path) -> Genotypes:
    fam = read_columns(
        path.with_suffix(".fam"), range(5, 100), "family, id, father, mother, sex, phenotype"
    )
    individuals = fam.select(individual=column(1), family=column(0))
    loci = read_bim(path.with_suffix(".bim"))
    calls = _core.Calls.read_bed(path, len(individuals), len(loci))
    return Genotypes(calls, individuals, loci, layout="PLINK bed")


def read_bim(path: Path) -> pl.DataFrame:
    bim = read_columns(path, range(5, 7), "contig, id, centimorgans, position, allele 1, allele 2")
    table = bim.select(
        locus=column(1), contig=column(0), alleles=pl.concat_list(column(-2), column(-1))
    )
    return locus_table(len(bim), position=positions(path, bim, -3), **table.to_dict())


def positions(path: Path, table: pl.DataFrame, index: int) -> pl.Series:
    """A column of base-pair positions. R writes round ones as 1e+05."""
    values = table.select(
        "line", text=column(index), value=column(index).cast(pl.Float64, strict=False)
    )
    whole = values["value"].cast(pl.Int64, strict=False)
    if whole.has_nulls():
        line, text, _ = values.filter(whole.is_null()).row(0)
        raise fault(
            path, line, f"the position {text!r} is not a number. Check the order of the columns."
        )
    return whole


def write_plink(
    g: Genotypes, prefix: str | PathLike[str], *, overwrite: bool = False
) -> list[Path]:
    """Write diploid SNPs as PREFIX.bed, .bim and .fam, and return the paths.

    PREFIX.samples.tsv gets the table of individuals and, for simulated data, their true ancestry.
    Spaces in names become underscores.
    """
    stem = Path(str(prefix).removesuffix(".bed"))
    paths = [Path(f"{stem}.{suffix}") for suffix in ("bed", "bim", "fam", "samples.tsv")]
    if not overwrite and (taken := [path for path in paths if path.exists()]):
        raise AdmixkError(
            f"{listing(taken)}: already there. Choose another name, "
            "or replace with --overwrite (overwrite=True in Python)."
        )
    family = next(name for name in ("family", "population", "individual") if name in g.individuals)
    fam = g.individuals.select(family=family, id="individual", father=0, mother=0, sex=0, trait=-9)
    alleles = pl.col("alleles").list
    bim = g.loci.select(
        "contig", "locus", pl.lit(0), "position", first=alleles.first(), second=alleles.last()
    )
    sheet = g.individuals
    if g.truth is not None:
        names = [f"true_q{source + 1}" for source in range(g.truth.q.shape[1])]
        sheet = sheet.hstack(pl.DataFrame(g.truth.q, schema=names, orient="row"))
    with staged(paths[0].parent) as stage:
        bed_path, bim_path, fam_path, sheet_path = (stage / path.name for path in paths)
        g.calls.write_bed(bed_path)
        for table, path in ((bim, bim_path), (fam, fam_path)):
            table.with_columns(pl.col(pl.String).str.replace_all(r"\s", "_")).write_csv(
                path, separator="\t", include_header=False, null_value="0", quote_style="never"
            )
        write_table(sheet, sheet_path)
    return paths
