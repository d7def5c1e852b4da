"""Writing genotypes for other programs, or to read them again."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import locus_batches
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, require_genotypes
from admixk.data.haploids import with_haploid_copies
from admixk.errors import AdmixkError
from admixk.files import refuse_existing, staged, write_table, write_text
from admixk.io.formats.archive import SUFFIX, write_archive
from admixk.io.formats.plink import plink_individuals, plink_loci
from admixk.io.formats.vcf import own_calls


def write_plink(g: Genotypes, prefix: str | PathLike[str], *, overwrite: bool = False) -> list[Path]:
    """Write diploid SNPs as PREFIX.bed, .bim and .fam, and return the paths.

    PREFIX.samples.tsv gets the table of individuals and, for simulated data, their true ancestry.
    VCF records that failed FILTER are left out, unless `qc` kept them. What PLINK would refuse or misread is
    written otherwise: spaces become underscores, and an allele that has carriers but no name, or is named 0,
    becomes X. Haploids that were read from diploid calls are written as homozygotes again. A VCF whose
    likelihoods were chosen by default is read again for its calls.
    """
    g = own_calls(qc(g), "write_plink")
    if g.has_likelihoods:
        raise AdmixkError(
            f"{g.source or g.name}: PLINK's files cannot hold genotype likelihoods, and calls made from them"
            " would lack heterozygotes at low depth. Analyse the likelihoods as they are, or read a VCF's"
            " own calls with likelihoods=False."
        )
    stem = Path(str(prefix).removesuffix(".bed"))
    paths = [Path(f"{stem}.{suffix}") for suffix in ("bed", "bim", "fam", "samples.tsv")]
    refuse_existing(paths, overwrite)
    with staged(paths[0].parent) as stage:
        bed_path, bim_path, fam_path, sheet_path = (stage / path.name for path in paths)
        with_haploid_copies(g, 2, None).write_bed(bed_path)
        individuals = plink_individuals(g.individuals)
        centimorgans = pl.lit(0)
        bim = plink_loci(g).select("contig", "locus", centimorgans, "position", "first", "second")
        # PLINK writes 0 for an unknown parent or sex, and -9 for an unknown phenotype.
        fam = individuals.select("family", "individual", father=0, mother=0, sex=0, phenotype=-9)
        for table, path in ((bim, bim_path), (fam, fam_path)):
            write_text(table, path, separator="\t", include_header=False, quote_style="never")
        write_table(sample_sheet(g, individuals["individual"]), sheet_path)
    return paths


def write_genotypes(g: Genotypes, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
    """Write any genotypes as one `.admixk` file, and return its path. `read` gives them back whole.

    It holds the calls or likelihoods, the tables of individuals and loci, the notes and the filters applied.
    """
    target = Path(f"{str(path).removesuffix(SUFFIX)}{SUFFIX}")
    refuse_existing([target], overwrite)
    require_genotypes(g)
    with staged(target.parent) as stage:
        write_archive(g, stage / target.name)
    return target


def sample_sheet(g: Genotypes, ids: pl.Series) -> pl.DataFrame:
    """The sheet has the ids of the .fam, so that it joins. `name` keeps any that were changed."""
    sheet = g.individuals.with_columns(individual=ids)
    if "name" not in sheet and not ids.equals(g.individuals["individual"]):
        sheet = sheet.with_columns(name=g.individuals["individual"])
    if g.truth is None:
        return sheet
    names = [f"true_q{source + 1}" for source in range(g.truth.q.shape[1])]
    return sheet.hstack(pl.DataFrame(g.truth.q, schema=names, orient="row"))


# ANGSD writes six decimals. With the units, the point and a tab, a likelihood takes nine characters.
MILLION = 10**6
FIELD = "S9"
BASE_NUMBERS = {"A": "0", "C": "1", "G": "2", "T": "3"}
# A judgement, which bounds memory: each thread holds about 40 MB.
MAX_THREADS = 4


def write_beagle(g: Genotypes, prefix: str | PathLike[str], *, overwrite: bool = False) -> list[Path]:
    """Write PREFIX.beagle.gz, and PREFIX.samples.tsv as `write_plink` does. Returns the paths."""
    if not g.calls.has_likelihoods:
        raise AdmixkError("A Beagle file holds genotype likelihoods, and these are calls.")
    stem = str(prefix).removesuffix(".beagle.gz")
    paths = [Path(f"{stem}.beagle.gz"), Path(f"{stem}.samples.tsv")]
    refuse_existing(paths, overwrite)
    ids = plink_individuals(g.individuals)["individual"]
    header = "\t".join(["marker", "allele1", "allele2", *(name for name in ids for _ in range(3))]) + "\n"
    row_starts = _row_starts(g)
    fields = _fields()

    def compressed_rows(loci: slice) -> bytes:
        triples = _core.triples(g.calls.select_loci(range(loci.start, loci.stop)))
        rows = fields[np.rint(triples * MILLION).astype(np.int32)]
        lines = (start + row.tobytes() for start, row in zip(row_starts[loci], rows, strict=True))
        return _compress(b"\n".join(lines) + b"\n")

    batches = locus_batches(g.n_loci, 3 * g.n_individuals)
    n_threads = min(_core.available_cores(), MAX_THREADS)
    with staged(paths[0].parent) as stage:
        with (stage / paths[0].name).open("wb") as stream, ThreadPoolExecutor(n_threads) as pool:
            stream.write(_compress(header.encode()))
            for first in range(0, len(batches), n_threads):
                stream.writelines(pool.map(compressed_rows, batches[first : first + n_threads]))
        write_table(sample_sheet(g, ids), stage / paths[1].name)
    return paths


def _compress(text: bytes) -> bytes:
    """One member of a gzip file, at the quickest level. Without a date, the same data give the same bytes."""
    return gzip.compress(text, compresslevel=1, mtime=0)


def _row_starts(g: Genotypes) -> pl.Series:
    """Each locus's marker and alleles, as bytes. A locus without a position keeps its name."""
    marker = pl.when(pl.col("position") > 0).then(pl.format("{}_{}", "contig", "position")).otherwise("locus")
    columns = pl.concat_str(marker, pl.col("first", "second").replace(BASE_NUMBERS), separator="\t")
    return plink_loci(g).select(columns.cast(pl.Binary)).to_series()


@cache
def _fields() -> NDArray[np.bytes_]:
    """For each number of millionths up to one, a tab and its text."""
    millionths = np.arange(MILLION + 1, dtype=np.int32)
    characters = np.tile(np.frombuffer(b"\t0.000000", np.uint8), (MILLION + 1, 1))
    for power, column in enumerate([8, 7, 6, 5, 4, 3, 1]):
        characters[:, column] += (millionths // 10**power % 10).astype(np.uint8)
    return characters.view(FIELD)[:, 0]
