"""EIGENSOFT's formats: EIGENSTRAT and ANCESTRYMAP text, and packed. Also LEA's and ANGSD's `.geno`."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from admixk import _core
from admixk.errors import AdmixkError, counted, file_errors, listing
from admixk.io.dataset import UNNAMED_ALLELE, Dataset, locus_table, numbered_individuals
from admixk.io.formats import Format
from admixk.io.formats.counts import MISSING_DIGIT, require_ploidy
from admixk.io.formats.plink import bytes_for, unpack_by_individual
from admixk.io.text.labels import NO_CALL, Labels, calls_from_matrix, calls_from_spellings
from admixk.io.text.rows import MAX_TITLE_LINES, SAMPLED_ROWS, Source, commonest, fault
from admixk.io.text.table import WIDTH, as_positions, column, read_columns, read_sites
from admixk.notes import Note

# The header and GENO's records are each padded to at least this length, by the format's rule.
MIN_RECORD_BYTES = 48
# GENO has a record for each locus, and TGENO, its transpose, one for each individual.
PACKED_HEADER = re.compile(
    rb"(?P<transposed>T?)GENO +(?P<individuals>\d{1,18}) +(?P<loci>\d{1,18})[ \0]"
    rb"( *(?P<ind_hash>[0-9a-fA-F]{1,8}) +(?P<snp_hash>[0-9a-fA-F]{1,8})\b)?"
)
# A comment, or a line that starts with a word.
TITLE = re.compile(rb"#|[^0-9]{3}|.*[A-Za-z]{3}")
SEPARATORS = b' \t,;"'
# Stands for a byte that is not a call.
NOT_A_CALL = -2
# The start of a file that has nothing but lines of calls.
LINES_OF_DIGITS = re.compile(rb"[0129\r\n]+")
# ANGSD starts a line with a contig and a position. In a spaced file of LEA's, both would be one digit.
ANGSD_LINE = re.compile(r'"?[^\s,;"]+[\s,;"]+\d[\d.eE+]+([\s,;"]+[-.\dACGTN]+){2}')


def looks_like_eigenstrat(source: Source) -> bool:
    if PACKED_HEADER.match(source.start):
        return True
    has_companions = all(path.is_file() for path in _companions(source))
    return has_companions and (bool(LINES_OF_DIGITS.fullmatch(source.start)) or _has_line_per_call(source))


def read_geno(source: Source, *, ploidy: int | None = None, threads: int | None = None) -> Dataset:
    ind_path, snp_path = _companions(source)
    header = PACKED_HEADER.match(source.start)
    if not header and (source.suffix == ".ancestrymapgeno" or _has_line_per_call(source)):
        return _without_ignored(_read_line_per_call(source, ploidy or 2), ind_path, threads)
    if not (header or ind_path.exists() or snp_path.exists()):
        if ANGSD_LINE.match(source.all_rows[-1].text):
            return _read_angsd(source, ploidy or 2)
        calls = _read_digits(source, ploidy)
        individuals = numbered_individuals(calls.n_individuals)
        return Dataset(calls, individuals, locus_table(calls.n_loci), layout="LEA geno", has_ids=False)

    calls = _read_packed(source, header) if header else _read_digits(source, ploidy or 2)
    individuals, loci = _read_ind(ind_path), _read_snp(snp_path)
    for path, ids, n_entries, group in (
        (ind_path, individuals["individual"], calls.n_individuals, "ind_hash"),
        (snp_path, loci["locus"], calls.n_loci, "snp_hash"),
    ):
        if len(ids) != n_entries:
            raise AdmixkError(
                f"{path} has {len(ids):,} lines, but {source.path.name} has {n_entries:,} entries to match"
                " them. One of the two is truncated, or belongs to other data."
            )
        # Programs that do not compute the hashes write 0.
        stated = int(header[group], 16) if header and header[group] else 0
        # Whether a byte above 127 counts as negative depends on the processor that packed the file.
        if stated and all(_hash(ids, byte_type) != stated for byte_type in (np.int8, np.uint8)):
            raise AdmixkError(
                f"{path} is not the file that {source.path.name} was packed with: its ids were sorted or"
                " changed since, so calls would go to the wrong ones. Use the original or, if ids were only"
                " renamed, pack the data again with convertf and `hashcheck: NO`."
            )
    g = Dataset(calls, individuals, loci, layout=f"EIGENSTRAT ({'packed' if header else 'text'})")
    return _without_ignored(g, ind_path, threads)


def _companions(source: Source) -> tuple[Path, Path]:
    return source.companion(".ind", ".pedind"), source.companion(".snp")


def _read_ind(path: Path) -> pl.DataFrame:
    ind = read_columns(path, range(3, 4), "id, sex, population")
    has_header = len(ind) > 1 and ind["fields"][0][1].lower() in ("sex", "gender")
    return ind.slice(int(has_header)).select(individual=column(0), population=column(2))


def _read_snp(path: Path) -> pl.DataFrame:
    # The genotypes count the file's first allele, and the table of loci lists the counted allele second.
    named = pl.concat_list(column(5).fill_null(UNNAMED_ALLELE), column(4))
    snp = read_sites(
        path,
        range(4, 7),
        "id, contig, morgans, position, and both alleles or neither",
        position=column(3),
        complete=(4, 6),
        locus=column(0),
        contig=column(1),
        alleles=pl.when(WIDTH > 4).then(named).otherwise(pl.lit(["0", "1"])),
    )
    # A .bim or .map that was only renamed has the contig first, which shows by its repeating.
    if snp["contig"].is_unique().all() and snp["locus"].n_unique() < len(snp) / 2 and "." not in snp["locus"]:
        snp = snp.rename({"locus": "contig", "contig": "locus"})
    return locus_table(len(snp), **snp.drop("line").to_dict())


def _without_ignored(g: Dataset, ind_path: Path, threads: int | None) -> Dataset:
    """The label Ignore removes an individual in EIGENSOFT. A longer one, such as Ignore_Han, does not."""
    is_ignored = g.individuals["population"].str.to_lowercase() == "ignore"
    if not is_ignored.any():
        return g
    if is_ignored.all():
        raise AdmixkError(f"{ind_path} labels every individual Ignore, so none is left to read.")
    calls = g.calls.select_individuals((~is_ignored).arg_true().to_list(), threads)
    ids = g.individuals["individual"].filter(is_ignored).to_list()
    how_many = counted(len(ids), "individual was", "individuals were")
    text = f"{how_many} left out, as the label Ignore tells EIGENSOFT to: {listing(ids)}."
    note = Note("individuals_ignored", text)
    return replace(g, calls=calls, individuals=g.individuals.filter(~is_ignored)).noting(note)


def _read_packed(source: Source, header: re.Match[bytes]) -> _core.Calls:
    path = source.path
    if source.pipe or path.suffix.lower() == ".gz":
        raise AdmixkError(f"{path} has packed genotypes, which are read only from a plain file. Unpack it.")
    n_individuals, n_loci = int(header["individuals"]), int(header["loci"])
    is_transposed = bool(header["transposed"])
    n_records, calls_per_record = (n_individuals, n_loci) if is_transposed else (n_loci, n_individuals)
    record_bytes = max(MIN_RECORD_BYTES, bytes_for(calls_per_record))
    header_bytes = MIN_RECORD_BYTES if is_transposed else record_bytes
    with file_errors(path):
        size = path.stat().st_size
        # AdmixTools does not pad the records of TGENO, though other writers may.
        if is_transposed and size != header_bytes + n_records * record_bytes:
            record_bytes = bytes_for(n_loci)
        if size != header_bytes + n_records * record_bytes or n_individuals == 0 or n_loci == 0:
            raise AdmixkError(
                f"{path} has {size:,} bytes, which does not fit its header's {n_individuals:,} individuals "
                f"and {n_loci:,} loci. It is truncated or damaged: copy it again."
            )
        if not is_transposed:
            return _core.Calls.read_eigenstrat(path, n_individuals, n_loci, record_bytes)
        records = np.memmap(path, np.uint8, "r", header_bytes, (n_records, record_bytes))
    # The highest bits come first, and the value 3 means missing.
    return unpack_by_individual(records, n_loci, (6, 4, 2, 0), (0, 1, 2, -1))


def _hash(ids: pl.Series, byte_type: type[np.integer]) -> int:
    """EIGENSOFT's hash of a list of ids, in 32 bits. It is made from a hash of each id's bytes."""
    lengths = ids.str.len_bytes().to_numpy().astype(np.intp)
    starts = np.cumsum(lengths) - lengths
    values = np.frombuffer(ids.str.join("").item().encode(), byte_type)
    hashes = np.zeros(len(ids), np.uint32)
    rows = np.arange(len(ids))
    for offset in range(lengths.max()):
        rows = rows[lengths[rows] > offset]
        hashes[rows] = 23 * hashes[rows] + values[starts[rows] + offset].astype(np.uint32)
    total = 0
    for of_id in hashes.tolist():
        total = (17 * total & 0xFFFF_FFFF) ^ of_id
    return total


def _read_digits(source: Source, ploidy: int | None) -> _core.Calls:
    """A line for each locus, with a digit for each individual. Separators are ignored."""
    lines = source.lines
    while len(lines) > 1 and TITLE.match(lines[0][1].encode().translate(None, SEPARATORS)):
        lines = lines[1:]
    max_count = min(ploidy or 2, MISSING_DIGIT - 1)
    digits = "\n".join([line for _, line in lines]).encode().translate(None, SEPARATORS) + b"\n"
    ends = np.flatnonzero(np.frombuffer(digits, np.uint8) == ord("\n"))
    lengths = np.diff(ends, prepend=-1) - 1

    dosage_of_byte = np.full(256, NOT_A_CALL, np.int8)
    dosage_of_byte[ord("0") + np.arange(max_count + 1)] = np.arange(max_count + 1)
    dosage_of_byte[ord("0") + MISSING_DIGIT] = -1
    dosages = np.frombuffer(digits.translate(dosage_of_byte.tobytes(), b"\n"), np.int8)
    if dosages.min() == NOT_A_CALL:
        number, _ = lines[np.searchsorted(np.cumsum(lengths), dosages.argmin(), side="right")]
        raise fault(
            source.path,
            number,
            f"a call must be one digit from 0 to {max_count}, or 9 for missing. For polyploids, give"
            " --ploidy.",
        )
    n_individuals = commonest(lengths.tolist())
    for index in np.flatnonzero(lengths != n_individuals)[:1]:
        raise fault(
            source.path,
            lines[index][0],
            f"found {lengths[index]} calls where {n_individuals} were expected. The line is cut short or"
            " damaged.",
        )
    ploidy = require_ploidy(source.path, ploidy, int(dosages.max()))
    return calls_from_matrix(dosages.reshape(-1, n_individuals), ploidy)


def _read_angsd(source: Source, ploidy: int) -> Dataset:
    """A contig, a position, the major and minor allele with -doGeno 1, and counts with 2 or bases with 4."""
    rows = source.rows()
    cells = rows[-1].trimmed()
    start = 4 if re.fullmatch("[ACGTN]", "".join(cells[2:3])) and len(cells) > 4 else 2
    width = rows.usual_sizes().trimmed
    labels, (contigs, places, *named) = Labels.read(rows, width, slice(start, None), verbatim=True)
    remedy = (
        "Of ANGSD's layouts, only -doGeno 2 to 5 are read, with one call an individual and no probabilities."
        " At low depth, use its likelihoods from -doGlf 2. For another kind of table, give --format."
    )
    if cells[-1].isalpha():
        labels.refuse([name for name in labels.names if not re.fullmatch("[ACGTN]{2}", name)], remedy)
        calls, alleles = calls_from_spellings(labels.codes.T, [*map(list, labels.names)], {"N"}, source.path)
    else:
        counts = labels.translate({str(count): count for count in range(-1, ploidy + 1)}, remedy)
        calls = calls_from_matrix(counts, ploidy)
        alleles = pl.select(pl.concat_list(named or [pl.repeat("0", len(rows)), pl.lit("1")])).to_series()
    names = contigs + ":" + places
    loci = locus_table(len(rows), locus=names, contig=contigs, position=as_positions(places), alleles=alleles)
    return Dataset(calls, numbered_individuals(calls.n_individuals), loci, layout="ANGSD geno", has_ids=False)


def _has_line_per_call(source: Source) -> bool:
    """Whether the first lines are two names and a count. Three lone digits are three individuals' calls."""
    lines = [re.findall(rb'[^\s,;"]+', line) for line in source.start.splitlines()[:SAMPLED_ROWS]]
    lines = [cells for cells in lines if cells]
    sample = lines[MAX_TITLE_LINES:-1] or lines[-1:]
    has_counts = all(len(cells) == 3 and re.fullmatch(rb"-?\d|NA", cells[2]) for cells in sample)
    return has_counts and any(re.search(rb"\D|..", cell) for cells in sample for cell in cells[:2])


def _read_line_per_call(source: Source, ploidy: int) -> Dataset:
    """Lines of a SNP, an individual and a count, in any order. A missing call has no line."""
    path = source.path
    ind_path, snp_path = _companions(source)
    individuals, loci = _read_ind(ind_path), _read_snp(snp_path)
    counts = dict.fromkeys([*NO_CALL, "-1", "-9", str(MISSING_DIGIT)], -1)
    counts |= {str(count): count for count in range(ploidy + 1)}
    table = read_columns(
        path,
        range(3, 4),
        "SNP, individual, count",
        locus=_row_in(column(0), loci["locus"], snp_path),
        individual=_row_in(column(1), individuals["individual"], ind_path),
        count=column(2).str.to_uppercase().replace_strict(counts, default=None, return_dtype=pl.Int16),
    )
    has_header = table.row(0)[1:] == (None, None, None)
    table = table.slice(int(has_header))
    for name, problem in (
        ("locus", f"this SNP is not in {snp_path.name}. Use the file that goes with these calls"),
        ("individual", f"this id is not in {ind_path.name}. Use the file that goes with them"),
        ("count", f"a count must be 0 to {ploidy}. For polyploids, give --ploidy"),
    ):
        for line in table["line"].filter(table[name].is_null()).head(1):
            raise fault(path, line, f"{problem}.")
    if table.is_empty():
        raise AdmixkError(
            f"{path} has no calls. It should have a line of SNP, individual and count for each."
        )

    cells = table["locus"].to_numpy(), table["individual"].to_numpy()
    dosages = np.full((len(loci), len(individuals)), -1, np.int16)
    dosages[cells] = table["count"].to_numpy()
    for line in table["line"].filter(dosages[cells] != table["count"].to_numpy()).head(1):
        raise fault(path, line, "a later line gives this call another count. Remove one of the two.")
    g = Dataset(calls_from_matrix(dosages, ploidy), individuals, loci, layout="ANCESTRYMAP")
    # Nothing else would show that the file was cut short.
    if unlisted := loci["locus"].slice(int(cells[0].max()) + 1).to_list():
        text = (
            f"The genotypes have no line for the last {counted(len(unlisted), 'locus', 'loci')} of the .snp"
            f" ({listing(unlisted)}), whose calls are therefore missing. Check that the file is whole."
        )
        return g.noting(Note("last_loci_unlisted", text))
    return g


def _row_in(name: pl.Expr, names: pl.Series, path: Path) -> pl.Expr:
    """A name's row in a companion file, or null."""
    for repeated in names.filter(names.is_duplicated()).head(1):
        raise AdmixkError(
            f"{path} lists {repeated} twice, but calls are found by name. Make the names unique."
        )
    return name.cast(pl.Enum(names), strict=False).to_physical()


FORMAT = Format(
    "eigenstrat",
    read_geno,
    suffixes=(".geno", ".eigenstratgeno", ".ancestrymapgeno", ".packedancestrymapgeno", ".tgeno"),
    recognises=looks_like_eigenstrat,
    companions=(".snp", ".ind"),
    numbers_sex_chromosomes=True,
)
