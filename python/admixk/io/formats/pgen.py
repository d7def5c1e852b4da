"""PLINK 2's `.pgen`, with its `.pvar` and `.psam`. Its hard calls are read through pgenlib."""

from pathlib import Path

import numpy as np
import polars as pl

from admixk import _core
from admixk.arrays import locus_batches
from admixk.errors import AdmixkError, need_extra
from admixk.io.dataset import Dataset, locus_table
from admixk.io.formats import Format
from admixk.io.formats.plink import read_bim, read_fam, without_negative_positions
from admixk.io.formats.vcf import site_table
from admixk.io.text.long_files import column, read_columns
from admixk.io.text.rows import Source, fault


def read_pgen(source: Source) -> Dataset:
    with need_extra(f"{source.path}: reading .pgen", "pgen"):
        import pgenlib
    pvar_path = source.companion(".pvar", ".bim")
    if not pvar_path.exists() and source.companion(".pvar.zst").exists():
        raise AdmixkError(f"{pvar_path}.zst is compressed. Unpack it with `plink2 --zst-decompress`.")
    individuals = _read_psam(source.companion(".psam", ".fam"))
    loci = _read_pvar(pvar_path)

    n_individuals = len(individuals)
    n_alleles = loci["alleles"].list.len().to_numpy()
    offsets = np.concatenate([[0], np.cumsum(n_alleles)]).astype(np.uintp)
    builder = _core.Builder(n_individuals)
    try:
        with pgenlib.PgenReader(
            bytes(source.path), n_individuals, len(loci), allele_idx_offsets=offsets
        ) as reader:
            for batch in locus_batches(len(loci), n_individuals):
                copies = np.empty((batch.stop - batch.start, 2 * n_individuals), np.int32)
                reader.read_alleles_range(batch.start, batch.stop, copies)
                alleles = [range(count) for count in n_alleles[batch]]
                builder.push_copies(copies.reshape(-1, n_individuals, 2), alleles)
    except RuntimeError as error:
        raise AdmixkError(
            f"{source.path} is damaged, or its .psam or .pvar belongs to other data. pgenlib says: {error}"
        ) from error
    g = Dataset(builder.finish(), individuals, loci, layout="PLINK pgen")
    return without_negative_positions(g, pvar_path)


def _read_psam(path: Path) -> pl.DataFrame:
    """The table of individuals. A file without a header is laid out as a .fam."""
    psam = _read_named_columns(path, ["IID"])
    if psam is None:
        return read_fam(path)
    if "FID" in psam:
        return psam.select(individual="IID", family="FID")
    return psam.select(individual="IID")


def _read_pvar(path: Path) -> pl.DataFrame:
    """The table of loci. A file without a header is laid out as a .bim."""
    pvar = _read_named_columns(path, ["CHROM", "POS", "ID", "REF", "ALT"])
    if pvar is None:
        # In a .bim, ALT comes before REF.
        bim = read_bim(path).with_columns(pl.col("alleles").list.reverse())
        return locus_table(len(bim), **bim.drop("counted_allele").to_dict())
    filters = pl.col("FILTER") if "FILTER" in pvar else pl.lit(".")
    alleles = pl.format("{},{}", "REF", "ALT").str.split(",")
    return site_table(pvar.select(contig="CHROM", position="POS", id="ID", filter=filters, alleles=alleles))


def _read_named_columns(path: Path, needed: list[str]) -> pl.DataFrame | None:
    """The columns of a file under the names in its header, or None if it has none."""
    # No heading holds a space, so one that seems to shows that spaces separate columns too.
    is_split = ~pl.col("fields").first().list.join("").str.contains(" ")
    table = read_columns(path, range(1, 10_000), ", ".join(needed), is_split)
    line, header = table.row(0)
    headings = [heading.lstrip("#").upper() for heading in header]
    # R and spreadsheets lose the "#".
    if set(needed) <= set(headings):
        return table.slice(1).select(**{name: column(index) for index, name in enumerate(headings)})
    if header[0].startswith("#"):
        raise fault(path, line, f"the header needs {', '.join(needed)}.")
    return None


FORMAT = Format(
    "pgen", read_pgen, suffixes=(".pgen",), companions=(".pvar", ".psam"), numbers_sex_chromosomes=True
)
