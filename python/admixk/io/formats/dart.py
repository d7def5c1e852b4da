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
from admixk.io.text.labels import SAMPLED_LOCI, Labels, calls_from_matrix, canonical
from admixk.io.text.missing import missing_codes
from admixk.io.text.rows import MAX_HEADER_ROW, SAMPLED_ROWS, Rows, Source, first_index
from admixk.io.text.table import (
    Table,
    as_positions,
    first_keys,
    notes_on_columns_not_samples,
    notes_on_stray_rows,
    text_or_null,
)
from admixk.notes import Note

# All headings here are `plain`. The ids, from the most exact:
ID_HEADINGS = ("alleleid", "markername", "cloneid")
VARIANT_HEADINGS = ("snp", "variant")
# Headings that only reports of SNPs have, and those that only SilicoDArT's have.
SNP_HEADINGS = (
    "alleleid|snpposition|(oneratio|freqhom|pic|avgcount|rep|allelesequence|trimmedsequence)(ref|snp)"
    "|freqhets.*|avgpic|repavg|ratioavgcountrefavgcountsnp"
)
SILICO_HEADINGS = "oneratio|(avg|stdev)readdepth|qpmr|reproducibility"
# With what either kind may have. The columns of an alignment end with the genome's name.
OWN_HEADING = re.compile(
    f"{SNP_HEADINGS}|{SILICO_HEADINGS}"
    "|cloneid|(allele|trimmed|clusterconsensus)sequence|clustertempindex|clustersize|alleleseqdist"
    "|(chrompos|alncnt|alnevalue).*|allelecountscorrelation|aggregatetagstotal|derivedcorrminusseedcorr"
    "|(total)?picrep(ref|snp)(test)?|readcountsum"
)
# Other tables have these too, so they are no evidence of DArT.
COMMON_HEADINGS = ("markername", "callrate", "rdepth")
# The columns that describe a marker are among this many. DArT's fullest reports have about 40.
MAX_DESCRIBING_COLUMNS = 100

# An id such as 5200000|F|0-6:A>G-6:A>G, or a variant such as 6:A>G.
ID_OR_VARIANT = re.compile(r"\d+\|[FR]\|\d+-|\d+:[ACGT]>[ACGT]", re.IGNORECASE)
# The id of a reference row has nothing between two dashes, as in 5200000|F|0--6:A>G.
REFERENCE_ID = r"(?i)\|[FR]\|\d+--"
VARIANT_IN_ID = r"(?i)(\d+:[ACGT]>[ACGT])$"

NO_SCORE = missing_codes("dart")
SCORES = NO_SCORE | {"0", "1", "2"}
PRESENCE = {"0": 0, "1": 1}
# With one row per SNP, 1 is the homozygote of the SNP allele and 2 is the heterozygote.
ONE_ROW_DOSAGES = {"0": 0, "1": 2, "2": 1}
RECODED_DOSAGES = {"0": 0, "1": 1, "2": 2}
ADVICE = "A report of read counts cannot be used. If the column is not a sample, give --leading-columns."

# Half of a two-row report's rows are reference rows, and few of a one-row report's lack a SNP.
MIN_REFERENCE_SHARE = 0.25
# After recoding, FreqHets is this many times nearer to the share of 1 than to that of 2. It is rounded, so
# it is never equal. With a lower ratio, a few samples from a larger report could pass by chance.
MIN_TIMES_NEARER = 5


def looks_like_dart(source: Source) -> bool:
    return _find_header(source.rows()) is not None


def read_dart(source: Source, *, missing: str | None = None, leading_columns: int | None = None) -> Dataset:
    rows = source.rows()
    start = _find_header(rows)
    if start is None:
        # Once the user has named the format, a heading of ids is enough.
        start = rows.find(lambda row: set(first_keys(row, 2)) & set(ID_HEADINGS))
    if start is None:
        raise rows[0].fault(
            "a DArT report needs a header with AlleleID, CloneID or MarkerName, then the samples."
        )
    table = Table.below(rows, start)
    samples, unknown = _sample_columns(table, _starred_columns(rows, start), leading_columns)
    notes = notes_on_stray_rows(table.stray) + notes_on_columns_not_samples(unknown)
    labels, described = table.read(samples)
    sites = _sites(described, len(table.body))
    no_call = dict.fromkeys(missing_codes("dart", missing), -1)

    ploidy = 2
    if _is_silico(sites, described, labels):
        kind = "presence and absence, read as haploid"
        ploidy = 1
        dosages = labels.translate(PRESENCE | no_call, f"A SilicoDArT call is 0, 1 or -. {ADVICE}")
    elif _has_two_rows(sites, labels, no_call):
        kind = "two rows per SNP"
        presence = labels.translate(PRESENCE | no_call, f"In two-row DArT, a call is 0, 1 or -. {ADVICE}")
        # Each row says whether its allele is present, so both mean a heterozygote. A row without a score has
        # -1, so the sum is positive only if both are scored and one is present.
        reference, alternative = presence[::2], presence[1::2]
        dosages = (2 - reference + alternative) * (reference + alternative > 0) - np.int16(1)
        sites = sites.gather_every(2, offset=1)
    else:
        kind = "one row per SNP"
        coding = ONE_ROW_DOSAGES
        if _is_recoded(labels, described):
            coding = RECODED_DOSAGES
            text = "FreqHets shows that the calls were recoded, so 1 was read as the heterozygote, and not 2."
            notes += (Note("dart_recoded", text),)
        dosages = labels.translate(coding | no_call, f"A DArT call is 0, 1, 2 or -. {ADVICE}")
    individuals = pl.DataFrame({"individual": table.headings[samples.start : samples.stop]})
    calls = calls_from_matrix(dosages, ploidy)
    return Dataset(calls, individuals, _loci(sites), layout=f"DArT ({kind})", remarks=notes)


def _find_header(rows: Rows) -> int | None:
    def is_header(at: int) -> bool:
        keys = set(first_keys(rows[at], MAX_DESCRIBING_COLUMNS))
        own = set(filter(OWN_HEADING.fullmatch, keys))
        if len(own) >= 2 or keys.isdisjoint(ID_HEADINGS):
            return len(own) >= 2
        # A table of counts may have MarkerName, or CloneID for the clones of a plant, so an id is not enough.
        below = (cell for row in rows[at + 1 : at + 3] for cell in row.first_cells(MAX_DESCRIBING_COLUMNS))
        return bool(
            own - set(ID_HEADINGS) or _starred_columns(rows, at) or ID_OR_VARIANT.search(" ".join(below))
        )

    return first_index(map(is_header, range(min(len(rows), MAX_HEADER_ROW))))


def _starred_columns(rows: Rows, header: int) -> set[int]:
    """The columns with a star in every row that has stars: one star may be a sample's missing plate."""
    # A row that is wider than the header was left as it was when columns were deleted.
    above = [row for row in rows[:header] if row.sizes().trimmed <= rows[header].sizes().trimmed]
    marked = [
        {column for column, cell in enumerate(row.first_cells(MAX_DESCRIBING_COLUMNS)) if cell == "*"}
        for row in above
    ]
    return set.intersection(*filter(None, marked)) if any(marked) else set()


def _sample_columns(table: Table, starred: set[int], given: int | None) -> tuple[range, list[str]]:
    """The samples' columns, and the unknown headings before them. `given` is the user's number of those."""
    stop = table.width
    # Metrics may have been moved behind the samples.
    while stop > 1 and _is_metric(table, stop - 1):
        stop -= 1
    if given is not None:
        return range(given, stop), []

    # The first column has the ids, whatever its heading, unless they were moved behind the samples too.
    are_ids_last = any(table.key(column) in ID_HEADINGS for column in range(stop, table.width))
    n_id_columns = 0 if are_ids_last and table.key(0) else 1
    leading = range(min(stop, MAX_DESCRIBING_COLUMNS))
    described = [column for column in leading if column in starred or _is_metric(table, column)]
    after_described = first = described[-1] + 1 if described else n_id_columns
    while first < stop and not _holds_scores(table, first):
        first += 1
    if first - after_described > max(stop - first, len(described)):
        raise table.header.fault(f"most of the columns do not have the scores 0, 1 and 2. {ADVICE}")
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
        if column not in described
        and not table.key(column).startswith(("chrom", "strand"))
        and (column >= after_described or _holds_scores(table, column))
    ]
    return range(first, stop), unknown


def _is_metric(table: Table, column: int) -> bool:
    key = table.key(column)
    # A sample that has a metric's short name still holds scores.
    if key in ("pic", "maf", *VARIANT_HEADINGS):
        return not {"0", "1", "2"} & set(table.sampled(column)) or not _holds_scores(table, column)
    return key in COMMON_HEADINGS or OWN_HEADING.fullmatch(key) is not None


def _holds_scores(table: Table, column: int) -> bool:
    """Whether a column may be a sample's. One with a few wrong values is, so that they are refused."""
    values = [canonical(cell) for cell in table.sampled(column)]
    others = [value for value in values if value not in SCORES]
    n_fractions = sum(re.fullmatch(r"\d+\.\d+", value) is not None for value in others)
    return any(values) and n_fractions < 2 and len(others) <= max(1, len(values) / 2)


def _is_doubtful(table: Table, column: int, stop: int) -> bool:
    """Whether a column may be a rate or a flag: it has only 1, or alone has no number in its name."""
    has_number = [any(map(str.isdigit, heading)) for heading in table.headings[column:stop]]
    is_named_apart = has_number.count(False) == 1 < len(has_number) and not has_number[0]
    return is_named_apart or list(map(canonical, table.sampled(column))) == ["1"] * SAMPLED_ROWS


def _sites(described: dict[str, pl.Series], n_rows: int) -> pl.DataFrame:
    """What each row says of its locus. `variant` is such as 6:A>G, and is null in a reference row."""
    blank = pl.repeat("", n_rows, eager=True)

    def first_of(*keys: str) -> pl.Series:
        return text_or_null(next((described[key] for key in keys if key in described), blank))

    sites = pl.DataFrame(
        {
            "id": first_of(*ID_HEADINGS, *filter(None, described)),
            "variant": first_of(*VARIANT_HEADINGS).replace("-", None),
            "position": as_positions(first_of("snpposition")),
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
        chromosome_position=as_positions(position).replace(0, None),
    )


def _variants(sites: pl.DataFrame) -> pl.Series:
    """Each row's variant, from its own column or else from the end of its id."""
    variants = sites["variant"]
    return variants.fill_null(sites["id"].str.extract(VARIANT_IN_ID)) if variants.has_nulls() else variants


def _is_silico(sites: pl.DataFrame, described: dict[str, pl.Series], labels: Labels) -> bool:
    if sites["variant"].is_not_null().any() or sites["id"].str.contains(VARIANT_IN_ID).any():
        return False
    if any(re.fullmatch(SILICO_HEADINGS, key) for key in described):
        return True
    # SilicoDArT may be headed AlleleID or have RepAvg too, so those alone do not show SNPs.
    metrics = set(described) - {"alleleid", "repavg"}
    return "2" not in labels.names and not any(re.fullmatch(SNP_HEADINGS, key) for key in metrics)


def _has_two_rows(sites: pl.DataFrame, labels: Labels, no_call: dict[str, int]) -> bool:
    """Whether each SNP has a reference row and then a SNP row. If so, no row may lack its partner."""
    is_reference = sites["id"].str.contains(REFERENCE_ID).fill_null(False).to_numpy()
    if not is_reference.any() and sites["variant"].is_not_null().any():
        is_reference = sites["variant"].is_null().to_numpy()
    if is_reference.mean() >= MIN_REFERENCE_SHARE:
        _check_partners(sites, is_reference, labels.rows)
        return True

    # Nothing marks the reference rows, so the calls must show whether they come in pairs.
    variants = _variants(sites)
    if "2" in labels.names or len(sites) % 2 or not variants[::2].equals(variants[1::2]):
        return False
    presence = labels.translate(PRESENCE | no_call, f"A DArT call is 0, 1, 2 or -. {ADVICE}")
    # A pair is missing in both rows or in neither, and has at least one allele.
    return bool(np.isin(presence[::2] + presence[1::2], (-2, 1, 2)).all())


def _check_partners(sites: pl.DataFrame, is_reference: NDArray[np.bool_], rows: Rows) -> None:
    """Rows must alternate, and DArT's ids of a pair must agree in their tag and their variant."""
    is_wrong = is_reference != (np.arange(len(rows)) % 2 == 0)
    is_wrong[-1] |= is_reference[-1]
    for part in (r"^(\d+)\|", VARIANT_IN_ID):
        parts = sites["id"].str.extract(part)
        differs = (parts != parts.shift(-1)).fill_null(False).to_numpy()
        is_wrong[::2] |= differs[::2]
    if is_wrong.any():
        raise rows[int(is_wrong.argmax())].fault(
            "this row has no partner. Each SNP needs its reference row, then its SNP row."
        )


def _is_recoded(labels: Labels, described: dict[str, pl.Series]) -> bool:
    """Whether the report's share of heterozygotes is that of 1, as after recoding to counts."""
    if "freqhets" not in described:
        return False
    stated = described["freqhets"].head(SAMPLED_LOCI).str.replace(",", ".").cast(pl.Float64, strict=False)
    first_loci = Labels(labels.codes[:SAMPLED_LOCI], labels.names, labels.rows)
    n_called = first_loci.where(ONE_ROW_DOSAGES).sum(axis=1).clip(min=1)
    ones, twos = (
        np.abs(first_loci.where({code}).sum(axis=1) / n_called - stated.to_numpy()).mean() for code in "12"
    )
    return bool(MIN_TIMES_NEARER * ones < twos)


def _loci(sites: pl.DataFrame) -> pl.DataFrame:
    """An id starts with its sequence tag and a "|", and a variant such as 5:A>C has its place and alleles."""
    variants = _variants(sites)
    alleles = variants.str.extract(r"(\w+>\w+)").fill_null("0>1").str.to_uppercase().str.split(">")
    loci = locus_table(
        len(sites),
        locus=sites["id"],
        contig=sites["id"].str.split("|").list.first(),
        position=sites["position"].fill_null(as_positions(variants.str.extract(r"^(\d+):"))),
        alleles=alleles,
    )
    return loci.hstack(sites.select("^chromosome.*$"))


FORMAT = Format("dart", read_dart, recognises=looks_like_dart)
