"""DArT reports: SNPs in two rows or one, and SilicoDArT presence and absence.

In a whole report, stars in the rows above the header mark the columns that describe the locus, and RepAvg is
the last of them. People delete those rows, and delete, move and add columns.
"""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.io.dataset import Dataset, locus_table
from admixk.io.formats import Format
from admixk.io.formats.marker_rows import (
    MAX_DESCRIBING_COLUMNS,
    MAX_HEADER_ROW,
    MarkerRows,
    note_columns_not_samples,
    plain,
    text_or_null,
    whole_numbers,
)
from admixk.io.text.labels import NO_CALL, Labels, calls_from_matrix, canonical, look_up
from admixk.io.text.rows import Row, Source, first_index
from admixk.notes import Note

# All headings here are `plain`. The ids, from the most exact:
ID_HEADINGS = ("alleleid", "markername", "cloneid")
VARIANT_HEADINGS = ("snp", "variant")
# Headings that only reports of SNPs have, and those that only SilicoDArT's have.
SNP_HEADINGS = re.compile(
    "alleleid|snpposition|(oneratio|freqhom|pic|avgcount|rep|allelesequence|trimmedsequence)(ref|snp)"
    "|freqhets.*|avgpic|repavg|ratioavgcountrefavgcountsnp"
)
SILICO_HEADINGS = re.compile("oneratio|(avg|stdev)readdepth|qpmr|reproducibility")
# What either kind may have. The columns of an alignment end with the genome's name.
SHARED_HEADINGS = re.compile(
    "cloneid|(allele|trimmed|clusterconsensus)sequence|clustertempindex|clustersize|alleleseqdist"
    "|(chrompos|alncnt|alnevalue).*|allelecountscorrelation|aggregatetagstotal|derivedcorrminusseedcorr"
    "|(total)?picrep(ref|snp)(test)?|readcountsum"
)
# Other tables have these too, so they are no evidence of DArT.
COMMON_HEADINGS = ("markername", "callrate", "pic", "rdepth", "maf", *VARIANT_HEADINGS)

# An id such as 5200000|F|0-6:A>G-6:A>G, and a variant such as 6:A>G.
DART_ID = re.compile(r"\d+\|[FR]\|\d+-", re.IGNORECASE)
VARIANT = re.compile(r"\d+:[ACGT]>[ACGT]", re.IGNORECASE)
NO_SCORE = frozenset({*NO_CALL, "-"})
SCORES = NO_SCORE | {"0", "1", "2"}
# A judgement: in fewer rows than this, a sample may well have only one value.
MIN_ROWS_TO_DOUBT = 20


def find_header(rows: list[Row]) -> int | None:
    return first_index(_is_header(rows, index) for index in range(min(len(rows), MAX_HEADER_ROW)))


def _is_header(rows: list[Row], index: int) -> bool:
    cells = rows[index].first_cells(MAX_DESCRIBING_COLUMNS)
    keys = {plain(cell) for cell in set(cells)}
    n_own = sum(map(_is_darts_own, keys))
    if not any(key in ID_HEADINGS for key in keys):
        return n_own >= 2
    # A table of counts may have MarkerName, or CloneID for the clones of a plant, so an id is not enough.
    below = " ".join(cell for row in rows[index + 1 : index + 3] for cell in row.first_cells(len(cells)))
    return (
        n_own >= 2
        or any(_is_darts_own(key) and key not in ID_HEADINGS for key in keys)
        or bool(starred_columns(rows[:index], rows[index]) or DART_ID.search(below) or VARIANT.search(below))
    )


def _is_darts_own(key: str) -> bool:
    return any(pattern.fullmatch(key) for pattern in (SNP_HEADINGS, SILICO_HEADINGS, SHARED_HEADINGS))


def _is_known(key: str) -> bool:
    return key in COMMON_HEADINGS or _is_darts_own(key)


def starred_columns(rows_above: list[Row], header: Row) -> set[int]:
    """The columns with a star in every row that has stars: one star may be a sample's missing plate."""
    width = len(header.trimmed())
    # A row that is wider than the header was left as it was when columns were deleted.
    rows_above = [row for row in rows_above if len(row.trimmed()) <= width]
    marked = [
        {column for column, cell in enumerate(row.first_cells(MAX_DESCRIBING_COLUMNS)) if cell == "*"}
        for row in rows_above
    ]
    marked = [columns for columns in marked if columns]
    return set.intersection(*marked) if marked else set()


def sample_columns(table: MarkerRows, starred: set[int], given: int | None, notes: list[Note]) -> range:
    """The samples' columns. `given` is the user's number of columns before them."""
    stop = len(table.keys)
    # Metrics may have been moved behind the samples. A sample that has a metric's name still holds scores.
    while stop > 1 and _is_metric(table, stop - 1):
        stop -= 1
    if given is not None:
        _refuse_read_counts(table, range(given, stop))
        return range(given, stop)

    leading = range(min(stop, MAX_DESCRIBING_COLUMNS))
    described = {column for column in leading if column in starred or _is_metric(table, column)}
    # The first column has the ids, whatever its heading, unless they were moved behind the samples too.
    are_ids_last = any(key in ID_HEADINGS for key in table.keys[stop:])
    n_id_columns = 0 if are_ids_last and table.keys[0] else 1
    first = max(described) + 1 if described else n_id_columns
    _refuse_read_counts(table, range(first, stop))
    while first < stop and not _holds_scores(table, first):
        first += 1
    if first < stop and not starred and _is_doubtful(table, first, stop):
        raise table.header.fault(
            f"the column {table.headings[first][:30]!r} may be a sample, or may describe the loci. Give"
            f" --leading-columns {first} if it is the first sample, or else the number of columns before the"
            " samples (leading_columns= in Python)."
        )
    # Between DArT's own columns, only one that could be a sample is worth a note.
    unknown = [
        table.headings[column]
        for column in range(n_id_columns, first)
        if column not in starred
        and not (_is_known(table.keys[column]) or table.keys[column].startswith(("chrom", "strand")))
        and (column > max(described, default=0) or _holds_scores(table, column))
    ]
    if unknown:
        notes.append(note_columns_not_samples(unknown))
    return range(first, stop)


def _is_metric(table: MarkerRows, column: int) -> bool:
    key = table.keys[column]
    if key in ("pic", "maf", "snp", "variant"):
        return not {"0", "1", "2"} & set(table.sampled(column)) or not _holds_scores(table, column)
    return _is_known(key)


def _holds_scores(table: MarkerRows, column: int) -> bool:
    """Whether a column may be a sample's. One with a few wrong values is, so that they are refused."""
    values = [canonical(cell) for cell in table.sampled(column)]
    others = [value for value in values if value not in SCORES]
    n_fractions = sum(re.fullmatch(r"\d+\.\d+", value) is not None for value in others)
    return any(values) and n_fractions < 2 and len(others) <= max(1, len(values) / 2)


def _is_doubtful(table: MarkerRows, column: int, stop: int) -> bool:
    """Whether a column of scores is more like a flag or a rate of 1 than like the samples after it."""
    values = [canonical(cell) for cell in table.sampled(column)]
    if len(values) < MIN_ROWS_TO_DOUBT or set(values) <= NO_SCORE:
        return False
    if set(values) == {"1"}:
        return True
    has_number = (any(map(str.isdigit, key)) for key in table.keys[column:stop])
    is_named_apart = not next(has_number) and column + 1 < stop and all(has_number)
    is_equal_in_pairs = values[:-1:2] == values[1::2]
    next_has_twos = column + 1 < stop and "2" in table.sampled(column + 1)
    is_flag = set(values) <= {"0", "1"} and next_has_twos
    return is_named_apart and (is_equal_in_pairs or is_flag)


def _refuse_read_counts(table: MarkerRows, columns: range) -> None:
    """Most samples of a count report have whole numbers above 2."""
    last_columns = columns[-MAX_DESCRIBING_COLUMNS:]
    has_counts = [
        any(cell.isdigit() and canonical(cell) not in SCORES for cell in set(table.sampled(column)))
        for column in last_columns
    ]
    if sum(has_counts) > max(1, len(last_columns) / 2):
        raise table.header.fault(
            "this DArT report has read counts, which are not calls. Give the report of SNP or SilicoDArT"
            " scores from the same order, or call genotypes from the counts first."
        )


PRESENCE = {"0": 0, "1": 1}
# With one row per SNP, 1 is the homozygote of the SNP allele and 2 is the heterozygote.
ONE_ROW_DOSAGES = {"0": 0, "1": 2, "2": 1}
RECODED_DOSAGES = {"0": 0, "1": 1, "2": 2}
ADVICE = "Correct it, or give --leading-columns if the column is not a sample."

# The id of a reference row has nothing between two dashes, as in 5200000|F|0--6:A>G.
REFERENCE_ID = r"(?i)\|[FR]\|\d+--"
VARIANT_IN_ID = r"(?i)(\d+:[ACGT]>[ACGT])$"
# A judgement: half of a two-row report's rows are reference rows, and few of a one-row report's lack a SNP.
MIN_REFERENCE_SHARE = 0.25
# Judgements: FreqHets is rounded, so a share that it describes is within the first of these on average, and
# one that it does not is beyond the second.
SAME_SHARE = 0.01
OTHER_SHARE = 0.05
COMPARED_LOCI = 1000


def looks_like_dart(source: Source) -> bool:
    return find_header(source.rows()) is not None


def read_dart(source: Source, *, missing: str | None = None, leading_columns: int | None = None) -> Dataset:
    rows = source.rows()
    start = find_header(rows)
    if start is None:
        start = _bare_header(rows)
    table = MarkerRows.below(rows[start], rows[start + 1 :])
    notes: list[Note] = []
    starred = starred_columns(rows[:start], table.header)
    samples = sample_columns(table, starred, leading_columns, notes)
    labels, described = table.read(samples)
    sites = _sites(described, len(table.body))
    no_call = dict.fromkeys([*NO_SCORE, canonical(missing or "")], -1)

    ploidy = 2
    if _is_silico(sites, described, labels):
        kind = "presence and absence, read as haploid"
        ploidy = 1
        dosages = labels.translate(PRESENCE | no_call, f"A SilicoDArT call is 0, 1 or -. {ADVICE}")
    elif _has_two_rows(sites, labels, no_call):
        kind = "two rows per SNP"
        remedy = f"In two-row DArT, a call is 0, 1 or -. {ADVICE}"
        dosages = _dosages_from_two_rows(labels.codes, labels.values_of_names(PRESENCE | no_call, remedy))
        sites = sites.gather_every(2, offset=1)
    else:
        kind = "one row per SNP"
        coding = ONE_ROW_DOSAGES
        if _is_recoded(labels, described):
            coding = RECODED_DOSAGES
            text = "FreqHets shows that the calls were recoded, so 1 was read as the heterozygote, and not 2."
            notes.append(Note("dart_recoded", text))
        dosages = labels.translate(coding | no_call, f"A DArT call is 0, 1, 2 or -. {ADVICE}")
    individuals = pl.DataFrame({"individual": table.headings[samples.start : samples.stop]})
    calls = calls_from_matrix(dosages, ploidy)
    return Dataset(calls, individuals, _loci(sites), layout=f"DArT ({kind})", remarks=tuple(notes))


def _bare_header(rows: list[Row]) -> int:
    """Once the user has named the format, a heading of ids is enough."""
    for index, row in enumerate(rows[:MAX_HEADER_ROW]):
        if any(plain(cell) in ID_HEADINGS for cell in row.first_cells(2)):
            return index
    raise rows[0].fault(
        "a DArT report needs a header with AlleleID, CloneID or MarkerName, then the samples."
    )


def _sites(described: dict[str, pl.Series], n_rows: int) -> pl.DataFrame:
    """What each row says of its locus. `variant` is such as 6:A>G, and is null in a reference row."""
    blank = pl.repeat("", n_rows, eager=True)

    def first_of(*keys: str) -> pl.Series:
        return text_or_null(next((described[key] for key in keys if key in described), blank))

    sites = pl.DataFrame(
        {
            "id": first_of(*ID_HEADINGS, *filter(None, described)),
            "variant": first_of(*VARIANT_HEADINGS).replace("-", None),
            "position": whole_numbers(first_of("snpposition")),
        }
    )
    # A report that was aligned to genomes has Chrom_GENOME, and ChromPosSnp_GENOME or ChromPos_GENOME.
    chromosome = next((key for key in described if key.startswith("chrom") and "chrompos" not in key), None)
    if chromosome is None:
        return sites
    genome = chromosome.removeprefix("chrom")
    position = first_of(*(f"chrompos{part}{genome}" for part in ("snp", "", "tag")))
    return sites.with_columns(
        chromosome=first_of(chromosome),
        chromosome_position=whole_numbers(position).replace(0, None),
    )


def _is_silico(sites: pl.DataFrame, described: dict[str, pl.Series], labels: Labels) -> bool:
    if sites["variant"].is_not_null().any() or sites["id"].str.contains(VARIANT_IN_ID).any():
        return False
    if any(map(SILICO_HEADINGS.fullmatch, described)):
        return True
    # SilicoDArT may be headed AlleleID or have RepAvg too, so those alone do not show SNPs.
    metrics = set(described) - {"alleleid", "repavg"}
    return "2" not in labels.names and not any(map(SNP_HEADINGS.fullmatch, metrics))


def _has_two_rows(sites: pl.DataFrame, labels: Labels, no_call: dict[str, int]) -> bool:
    """Whether each SNP has a reference row and then a SNP row. If so, no row may lack its partner."""
    is_reference = sites["id"].str.contains(REFERENCE_ID).fill_null(False).to_numpy()
    if not is_reference.any() and sites["variant"].is_not_null().any():
        is_reference = sites["variant"].is_null().to_numpy()
    if is_reference.mean() >= MIN_REFERENCE_SHARE:
        _check_partners(sites, is_reference, labels.rows)
        return True

    # Nothing marks the reference rows, so the calls must show whether they come in pairs.
    variants = sites["variant"].fill_null(sites["id"].str.extract(VARIANT_IN_ID))
    if "2" in labels.names or len(sites) % 2 or not variants[::2].equals(variants[1::2]):
        return False
    presence = labels.translate(PRESENCE | no_call, f"A DArT call is 0, 1, 2 or -. {ADVICE}")
    # A pair is missing in both rows or in neither, and has at least one allele.
    return bool(np.isin(presence[::2] + presence[1::2], (-2, 1, 2)).all())


def _check_partners(sites: pl.DataFrame, is_reference: NDArray[np.bool_], rows: list[Row]) -> None:
    """Rows must alternate, and DArT's ids of a pair must agree in their tag and their variant."""
    is_wrong = is_reference != (np.arange(len(rows)) % 2 == 0)
    is_wrong[-1] |= is_reference[-1]
    for part in (r"^(\d+)\|", VARIANT_IN_ID):
        parts = sites["id"].str.extract(part)
        differs = (parts != parts.shift(-1)).fill_null(False).to_numpy()
        is_wrong[::2] |= differs[::2]
    if is_wrong.any():
        raise rows[is_wrong.argmax()].fault(
            "this row has no partner. Each SNP needs its reference row, then its SNP row."
        )


def _dosages_from_two_rows(codes: NDArray[np.int16], presence: NDArray[np.int16]) -> NDArray[np.int16]:
    """Each row says whether its allele is present, so both mean a heterozygote and neither a missing call.

    `presence` is what each code says. There are only a few, so the dosage of every pair is worked out first.
    """
    reference, alternative = np.meshgrid(presence, presence, indexing="ij")
    dosages: NDArray[np.int16] = 1 - reference + alternative
    # A row without a score has -1, so the sum is positive only if both are scored and one is present.
    dosages[reference + alternative <= 0] = -1
    pairs = codes[::2] * len(presence)
    pairs += codes[1::2]
    return look_up(dosages.ravel(), pairs)


def _is_recoded(labels: Labels, described: dict[str, pl.Series]) -> bool:
    """Whether the report's share of heterozygotes is that of 1, as after recoding to counts."""
    if "freqhets" not in described:
        return False
    stated = described["freqhets"].head(COMPARED_LOCI).str.replace(",", ".").cast(pl.Float64, strict=False)
    first_loci = Labels(labels.codes[:COMPARED_LOCI], labels.names, labels.rows)
    n_called = first_loci.where(ONE_ROW_DOSAGES).sum(axis=1).clip(min=1)
    ones, twos = (
        np.abs(first_loci.where({code}).sum(axis=1) / n_called - stated.to_numpy()).mean() for code in "12"
    )
    return bool(ones < SAME_SHARE and twos > OTHER_SHARE)


def _loci(sites: pl.DataFrame) -> pl.DataFrame:
    """An id starts with its sequence tag and a "|", and a variant such as 5:A>C has its place and alleles."""
    variants = sites["variant"].fill_null(sites["id"].str.extract(VARIANT_IN_ID))
    alleles = variants.str.extract(r"(\w+>\w+)").fill_null("0>1").str.to_uppercase().str.split(">")
    loci = locus_table(
        len(sites),
        locus=sites["id"],
        contig=sites["id"].str.split("|").list.first(),
        position=sites["position"].fill_null(whole_numbers(variants.str.extract(r"^(\d+):"))),
        alleles=alleles,
    )
    return loci.hstack(sites.select("^chromosome.*$"))


FORMAT = Format("dart", read_dart, recognises=looks_like_dart)
