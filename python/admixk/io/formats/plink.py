"""PLINK's `.bed` and `.pgen` with their companions, what its formats share, and the names that it reads."""

import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import locus_batches
from admixk.errors import AdmixkError, counted, file_errors, listing, need_extra
from admixk.io.columns import standard_names, unique
from admixk.io.dataset import UNNAMED_ALLELE, Dataset, locus_table
from admixk.io.formats import Format
from admixk.io.formats.vcf import site_table
from admixk.io.text.labels import calls_from_dosages
from admixk.io.text.rows import Source, fault
from admixk.io.text.table import WIDTH, column, read_columns, read_sites, text_or_null
from admixk.notes import Note, warn

# The first columns of a .fam or .ped file.
PEDIGREE = "family, id, father, mother, sex, phenotype"
N_PEDIGREE_COLUMNS = 6
SEX_COLUMN = 4
# PLINK writes 0, 1 or 2. It reads the others too, which other programs write.
SEX_CODES = ("0", "1", "2", "-9", "M", "F", "U", "NA")
FIRST_HEADING = re.compile(r"#?(fid|iid|fam(ily)?[ _.]?(id)?)", re.I)
# The start of a .bed that has a record for each individual, as early versions of PLINK wrote.
INDIVIDUAL_MAJOR = b"\x6c\x1b\x00"
CALLS_PER_BYTE = 4
# Oxford's .gen has names, a position, two alleles and probabilities. Its .sample has headings, then types.
OXFORD_GEN = re.compile(rb"(\S+ ){2,3}\d+ \S+ \S+( [01](\.\d+)?){3}\s")
OXFORD_SAMPLE = re.compile(rb"ID(_1)?\b.*\s+0([ \t]+[0DBCP])*[ \t\r]*\n")
# The start of a .pgen whose records have types of four bits, which leave no room for dosages.
ONLY_CALLS = re.compile(rb"\x6c\x1b\x10.{8}[\x00-\x03\x40-\x43\x80-\x83\xc0-\xc3]", re.DOTALL)

# PLINK's code for an unknown family, contig or allele. It is refused as an id.
UNKNOWN = "0"
# Alleles that PLINK would export as missing calls, or that we would read so in its exports.
NO_ALLELE = (UNKNOWN, ".", "", UNNAMED_ALLELE)
# What is written for one of those if it has carriers. It is EIGENSOFT's name for an unknown allele.
STAND_IN = "X"
# PLINK's limits, for a position and for the autosomes of `--chr-set`.
MAX_POSITION = 2**31 - 2
MAX_AUTOSOMES = 95


def read_bed(source: Source) -> Dataset:
    # EIGENSOFT has its own names for the companions.
    individuals = read_fam(source.companion(".fam", ".pedind"))
    bim_path = source.companion(".bim", ".pedsnp")
    loci = read_bim(bim_path)
    read = _read_individual_major if source.start.startswith(INDIVIDUAL_MAJOR) else _core.Calls.read_bed
    calls = read(source.path, len(individuals), len(loci))
    return without_negative_positions(Dataset(calls, individuals, loci, layout="PLINK bed"), bim_path)


def _read_individual_major(path: Path, n_individuals: int, n_loci: int) -> _core.Calls:
    with file_errors(path):
        records = np.fromfile(path, np.uint8, offset=len(INDIVIDUAL_MAJOR))
    if len(records) != n_individuals * bytes_for(n_loci) or n_individuals == 0:
        raise AdmixkError(
            f"{path} is marked as individual-major, but its size does not fit {n_individuals:,} individuals"
            f" and {n_loci:,} loci. It is damaged, or its .fam or .bim belongs to other data."
        )
    # The lowest bits come first, and the value 1 means missing.
    return unpack_by_individual(records.reshape(n_individuals, -1), n_loci, (0, 2, 4, 6), (0, -1, 1, 2))


def read_fam(path: Path) -> pl.DataFrame:
    """The `individual` and `family` of each line. The phenotype may be absent, or followed by others."""
    is_pedigree = (
        WIDTH.ge(N_PEDIGREE_COLUMNS)
        & (column(1) != "0")
        & column(SEX_COLUMN).str.to_uppercase().is_in(SEX_CODES)
        & pl.concat_str(column(0), column(1), separator=" ").is_unique()
    )
    # Whatever its codes, a line with just the six columns is better split than one with five or seven.
    is_complete = WIDTH.eq(N_PEDIGREE_COLUMNS) & (column(1) != "0")
    fam = read_columns(path, range(5, 1000), PEDIGREE, is_pedigree | is_complete)
    if is_pedigree_header(fam["fields"][0].to_list()):
        fam = fam.slice(1)
    return fam.select(individual=column(1), family=column(0))


def is_pedigree_header(cells: Sequence[str]) -> bool:
    """Whether a line starts with headings. A family may be called Family, but its row then has numbers."""
    has_numbers = any(cell.lstrip("-").isdigit() for cell in cells[:N_PEDIGREE_COLUMNS])
    return bool(FIRST_HEADING.fullmatch(cells[0])) and not has_numbers


def read_bim(path: Path) -> pl.DataFrame:
    """The table of loci. The centimorgans may be absent, so the later columns are counted from the end."""
    bim = read_sites(
        path,
        range(5, 7),
        "contig, id, centimorgans, position, allele 1, allele 2",
        position=column(-3),
        complete=(6,),
        locus=column(1),
        contig=column(0),
        alleles=pl.concat_list(column(-2), column(-1)),
    )
    # Each column's batches are joined and let go in turn, so that the whole table is never held twice.
    columns = {name: bim.drop_in_place(name).rechunk() for name in ("alleles", "locus", "contig", "position")}
    return locus_table(len(columns["locus"]), **columns)


def read_pgen(source: Source) -> Dataset:
    """PLINK 2's hard calls, through pgenlib."""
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
    n_only_dosages = 0
    try:
        with pgenlib.PgenReader(
            bytes(source.path), n_individuals, len(loci), allele_idx_offsets=offsets
        ) as reader:
            for batch in locus_batches(len(loci), n_individuals):
                copies = np.empty((batch.stop - batch.start, 2 * n_individuals), np.int32)
                reader.read_alleles_range(batch.start, batch.stop, copies)
                alleles = [range(count) for count in n_alleles[batch]]
                builder.push_copies(copies.reshape(-1, n_individuals, 2), alleles)
                if not ONLY_CALLS.match(source.start):
                    dosages = np.empty((len(copies), n_individuals), np.float32)
                    reader.read_dosages_range(batch.start, batch.stop, dosages)
                    n_only_dosages += int(np.count_nonzero((dosages >= 0) & (copies[:, ::2] < 0)))
    except RuntimeError as error:
        raise AdmixkError(
            f"{source.path} is damaged, or its .psam or .pvar belongs to other data. pgenlib says: {error}"
        ) from error
    g = Dataset(builder.finish(), individuals, loci, layout="PLINK pgen")
    if n_only_dosages:
        text = (
            f"{counted(n_only_dosages, 'genotype')} with a dosage but no hard call went unread, as missing."
            f" For the nearest calls, run: plink2 --pfile {shlex.quote(str(source.path.with_suffix('')))}"
            " --allow-extra-chr --hard-call-threshold 0.499 --make-pgen --out nearest"
        )
        g = g.noting(Note("dosages_not_read", text))
    return without_negative_positions(g, pvar_path)


def _read_psam(path: Path) -> pl.DataFrame:
    """The table of individuals, with each column that says anything. Without a header, it is as a .fam."""
    psam = _read_named_columns(path, ["IID"])
    if psam is None:
        return read_fam(path)
    ids = psam.select("IID", "^FID$").rename({"IID": "individual", "FID": "family"}, strict=False)
    others = [text_or_null(each) for each in psam.drop("IID", "FID", strict=False)]
    columns = [*ids, *(each for each in others if not each.drop_nulls().is_in((UNKNOWN, "-9")).all())]
    table = pl.DataFrame(dict(zip(standard_names([each.name for each in columns]), columns, strict=True)))
    return table.rename({"name": "name_in_sheet"}, strict=False)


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
    # R and spreadsheets lose the "#".
    typed = [heading.lstrip("#") for heading in header]
    headings = [each.upper() if each.upper() in (*needed, "FID", "FILTER") else each for each in typed]
    if set(needed) <= set(headings):
        return table.slice(1).select(**{name: column(index) for index, name in enumerate(headings)})
    if header[0].startswith("#"):
        raise fault(path, line, f"the header needs {', '.join(needed)}.")
    return None


def refuse_oxford(source: Source) -> None:
    """Oxford's formats are not read, but named, with the command of PLINK's that converts them."""
    is_sample = OXFORD_SAMPLE.match(source.start)
    is_bgen = source.start[16:20] == b"bgen" or source.suffix == ".bgen"
    if not (is_sample or is_bgen or OXFORD_GEN.match(source.start)):
        return
    data = Source(source.companion(".bgen", ".gen")) if is_sample else source
    sample = source.companion(".sample")
    is_gen = (
        (data.suffix == ".gen" or sample.exists()) and data.path.exists() and OXFORD_GEN.match(data.start)
    )
    if is_sample or is_gen or is_bgen:
        name = ".sample" if is_sample else ".gen" if is_gen else "BGEN"
        # A BGEN may have the ids itself.
        ids = ["--sample", str(sample)] if is_gen or sample.exists() else []
        inputs = shlex.join(["--gen" if is_gen else "--bgen", str(data.path), "ref-unknown", *ids])
        raise AdmixkError(
            f"{source.path} is in Oxford's {name} format, which admixk does not read. Convert the data:"
            f" plink2 {inputs} --allow-extra-chr --make-pgen --out converted"
        )


def without_negative_positions(g: Dataset, path: Path) -> Dataset:
    """A minus sign before a position tells PLINK to leave the locus out. `path` has the positions."""
    is_excluded = (g.loci["position"] < 0).fill_null(False)
    if not is_excluded.any():
        return g
    if is_excluded.all():
        raise AdmixkError(
            f"{path}: every position is negative, which tells PLINK to leave a locus out. If the positions"
            " are unknown, write 0."
        )
    calls = g.calls.select_loci((~is_excluded).arg_true().to_list())
    excluded = g.loci["locus"].filter(is_excluded).to_list()
    how_many = counted(len(excluded), "locus was", "loci were")
    text = f"{how_many} left out, as a negative position tells PLINK to: {listing(excluded)}."
    return replace(g, calls=calls, loci=g.loci.filter(~is_excluded)).noting(Note("negative_positions", text))


def bytes_for(n_calls: int) -> int:
    return math.ceil(n_calls / CALLS_PER_BYTE)


def unpack_by_individual(
    records: NDArray[np.uint8], n_loci: int, shifts: Sequence[int], dosages: Sequence[int]
) -> _core.Calls:
    """`shifts` say where each call's two bits lie in a byte, and `dosages` what each value means."""
    codes = (np.arange(256)[:, None] >> np.array(shifts)) & 0b11
    calls_of_byte = np.array(dosages, np.int8)[codes]
    n_individuals = len(records)

    def unpack(columns: slice) -> NDArray[np.int8]:
        calls: NDArray[np.int8] = calls_of_byte[records[:, columns]].reshape(n_individuals, -1)
        return calls.T[: n_loci - CALLS_PER_BYTE * columns.start]

    batches = locus_batches(bytes_for(n_loci), CALLS_PER_BYTE * n_individuals)
    return calls_from_dosages(map(unpack, batches), n_individuals)


def plink_individuals(individuals: pl.DataFrame) -> pl.DataFrame:
    """The `family` and `individual` of each row."""
    ids = individuals["individual"]
    written = _as_word(ids).replace(UNKNOWN, "ind0")
    if not written.equals(ids):
        written = pl.Series(unique(written.to_list()))
    _note_changes("ids", ids, written)
    family = next(name for name in ("family", "population", "individual") if name in individuals)
    families = written if family == "individual" else _as_word(individuals[family])
    return pl.DataFrame({"family": families, "individual": written})


def plink_loci(g: Dataset) -> pl.DataFrame:
    """The `contig`, `locus`, `position` and the `first` and `second` allele of each row."""
    names = _as_word(g.loci["locus"])
    _note_changes("names of loci", g.loci["locus"], names)
    positions = g.loci["position"].fill_null(0)
    written = positions.set(~positions.is_between(0, MAX_POSITION), 0)
    _note_changes("positions", positions, written)
    first, second = _alleles(g)
    contigs = _contigs(g.loci["contig"])
    return pl.DataFrame(
        {"contig": contigs, "locus": names, "position": written, "first": first, "second": second}
    )


def _as_word(names: pl.Series) -> pl.Series:
    """PLINK splits at white space, and skips a line that starts with #."""
    words = names.cast(pl.String).str.replace_all(r"\s|^#", "_")
    return words.fill_null(UNKNOWN).replace("", UNKNOWN)


def _contigs(contigs: pl.Series) -> pl.Series:
    """Numbers beyond any species' chromosomes are RAD tags or scaffolds, which PLINK takes only by name."""
    written = _as_word(contigs)
    numbers = written.cast(pl.UInt64, strict=False)
    if (numbers > MAX_AUTOSOMES).any():
        written = ("contig" + written).zip_with((numbers > 0).fill_null(False), written)
    _note_changes("contigs", contigs, written)
    runs = written.rle().struct.field("value")
    if runs.is_duplicated().any():
        split = runs.filter(runs.is_duplicated()).unique(maintain_order=True).to_list()
        text = (
            f"The loci of {listing(split, 3)} are not together. They were written in their order, so sort"
            " them with `plink --make-bed` before any other PLINK command."
        )
        warn(Note("contigs_split", text))
    return written


def _alleles(g: Dataset) -> list[pl.Series]:
    names = [g.loci["alleles"].list.get(index) for index in (0, 1)]
    is_unnamed = np.array([alleles.is_in(NO_ALLELE).to_numpy() for alleles in names])
    needs_name = is_unnamed & _are_carried(g, is_unnamed[0] | is_unnamed[1])
    first, second = (
        _as_word(alleles).set(pl.Series(needs), STAND_IN)
        for alleles, needs in zip(names, needs_name, strict=True)
    )
    # Where neither has a name, they are written as those of a table of counts are.
    second = second.set(pl.Series(needs_name.all(axis=0)), "1")
    # A table of counts has no names to lose, so its 0 and 1 need no note.
    if not ((names[0] == "0") & (names[1] == "1")).all():
        _note_changes("alleles", pl.concat(names), pl.concat([first, second]))
    return [first, second]


def _are_carried(g: Dataset, is_wanted: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """2 x loci: whether anybody carries each allele. It is worked out only for the wanted loci."""
    is_carried = np.ones((2, g.n_loci), bool)
    if is_wanted.any():
        _, copies, commonest_copies = g.calls.locus_totals(None).T
        fixed = np.flatnonzero(is_wanted & (copies == commonest_copies))
        for batch in locus_batches(len(fixed), g.n_individuals):
            loci = fixed[batch]
            counts = g.calls.select_loci(loci.tolist()).allele_counts(0, len(loci))
            is_carried[:, loci] = counts.any(axis=1).reshape(-1, 2).T
    return is_carried


def _note_changes(what: str, old: pl.Series, new: pl.Series) -> None:
    changes = pl.DataFrame({"old": old, "new": new}).filter(pl.col("old") != pl.col("new")).cast(pl.String)
    if not changes.is_empty():
        pairs = changes.unique(maintain_order=True).rows()
        examples = listing((f"{before} as {after}" for before, after in pairs), 3)
        text = f"PLINK would refuse or misread some {what}, so they were written otherwise: {examples}."
        warn(Note("rewritten_for_plink", text))


BED = Format("bed", read_bed, (".bed",), companions=(".bim", ".fam"), numbers_sex_chromosomes=True)
PGEN = Format("pgen", read_pgen, (".pgen",), companions=(".pvar", ".psam"), numbers_sex_chromosomes=True)
