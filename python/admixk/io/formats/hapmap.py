"""HapMap, as TASSEL, GAPIT and the HapMap project write it.

A row for each SNP has eleven columns that describe it, and then each sample's call: two letters, or one with
IUPAC codes for the heterozygotes.
"""

import re
from collections.abc import Collection

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arrays import locus_batches
from admixk.io.dataset import Dataset, locus_table
from admixk.io.formats import Format
from admixk.io.formats.marker_rows import (
    MAX_HEADER_ROW,
    MarkerRows,
    note_columns_not_samples,
    plain,
    text_or_null,
    whole_numbers,
)
from admixk.io.text.labels import NO_CALL, Labels, calls_from_copies, note_codes_read_as_missing
from admixk.io.text.rows import Row, Source, first_index
from admixk.notes import Note

# The format's columns before the samples. The first has the SNP's name, and these follow it.
N_DESCRIBING = 11
# A judgement: about twice the length of their usual headings.
MAX_DESCRIBING_CHARACTERS = 200
ALLELES = re.compile("(snp)?alleles?")
CHROMOSOME = re.compile("chr(om(o|osome)?)?")
POSITION = re.compile("pos(ition)?")
OTHER_HEADINGS = re.compile("strand|assembly|genomebuild|cent(er|re)|(prot|assay|panel)(lsid)?|qc(code)?")
# Some tables add these, whose letters would pass for a sample's.
ONE_ALLELE = re.compile("(ref|alt|reference|alternate|major|minor)(allele)?|allele[12ab]")
ID_HEADINGS = ("rs", "xrs", "rsid")

HETEROZYGOTES = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}
# In TASSEL, + is an insertion, - a deletion, and 0 a heterozygote that has one of them.
INDELS = frozenset("+-")
UNKNOWN = frozenset("NX.?")
# A call without slashes. Beside the bases, files have I and D for indels, and A, B and H in crosses.
LETTERS = re.compile(r"[ACGTRYSWKMBDHVI0NX.?+-]|[ACGTBDI0NX.?+-]{2}|[ACGTN+-]{3,12}")
ALLELE = re.compile(r"[ACGT]+|[BDI0NX.?+-]")
SLASH = re.compile("[/|]")
# Stands for a copy that is missing though the file did not say so, which gets a note.
UNCLEAR = "!"


def looks_like_hapmap(source: Source) -> bool:
    rows = source.rows()
    start = _find_header(rows)
    if start is None:
        # Claimed so that it is refused. As a table, its describing columns could pass for calls.
        return any(map(_ends_with_header, rows[:MAX_HEADER_ROW]))
    # A table of counts may have the first four columns too, but it has neither the others nor letters.
    keys = [plain(cell) for cell in rows[start].first_cells(N_DESCRIBING + 1)]
    last_cells = [cell.upper() for row in rows[start + 1 :][:MAX_HEADER_ROW] for cell in row.trimmed()[-1:]]
    return sum(bool(OTHER_HEADINGS.fullmatch(key)) for key in keys) > 1 or any(map(_has_letters, last_cells))


def read_hapmap(source: Source, *, missing: str | None = None, leading_columns: int | None = None) -> Dataset:
    rows = source.rows()
    start = _find_header(rows)
    if start is None:
        raise rows[0].fault("a HapMap file needs a header that starts with rs#, alleles, chrom and pos.")
    table = MarkerRows.below(rows[start], rows[start + 1 :])
    notes: list[Note] = []
    if leading_columns is None:
        leading_columns = _first_sample(table, notes)
    labels, described = table.read(range(leading_columns, len(table.headings)), verbatim=True)
    absent = NO_CALL | {(missing or "").upper()}
    labels.names = ["" if name.upper() in absent else name.upper() for name in labels.names]
    kind = _check_calls(labels, source)

    n_loci = len(table.body)
    blank = pl.repeat("", n_loci, eager=True)
    listed, contigs, positions = (
        next((column for key, column in described.items() if pattern.fullmatch(key)), blank)
        for pattern in (ALLELES, CHROMOSOME, POSITION)
    )
    copies, names = _copies(labels, listed, notes)
    calls, alleles = calls_from_copies(copies.swapaxes(0, 1), names, {"", UNCLEAR}, source.path)
    ids = described.get(_id_key(table.keys), blank)
    loci = locus_table(
        n_loci,
        locus=text_or_null(ids),
        contig=text_or_null(contigs),
        position=whole_numbers(positions),
        alleles=alleles,
    )
    individuals = pl.DataFrame({"individual": table.headings[leading_columns:]})
    return Dataset(calls, individuals, loci, layout=f"HapMap ({kind})", remarks=tuple(notes))


def _find_header(rows: list[Row]) -> int | None:
    return first_index(_is_header(row) for row in rows[:MAX_HEADER_ROW])


def _is_header(row: Row) -> bool:
    keys = [plain(cell) for cell in row.first_cells(N_DESCRIBING + 1)]
    found = [any(map(pattern.fullmatch, keys)) for pattern in (ALLELES, CHROMOSOME, POSITION)]
    return all(found) or (any(key in ID_HEADINGS for key in keys[:2]) and sum(found) == 2)


def _ends_with_header(row: Row) -> bool:
    """Whether the format's own columns stand behind the samples."""
    keys = {plain(word) for word in re.split(r"[\s,;]+", row.text[-MAX_DESCRIBING_CHARACTERS:])}
    return sum(map(_is_known, keys)) >= N_DESCRIBING - 1 and any(map(ALLELES.fullmatch, keys))


def _is_known(key: str) -> bool:
    patterns = (ALLELES, CHROMOSOME, POSITION, OTHER_HEADINGS)
    return key in ID_HEADINGS or any(pattern.fullmatch(key) for pattern in patterns)


def _id_key(keys: list[str]) -> str:
    """The column headed rs#, or else the last of the unknown columns with which the header starts."""
    named = next((key for key in keys[:N_DESCRIBING] if key in ID_HEADINGS), None)
    first_known = first_index(map(_is_known, keys))
    return named or (keys[first_known - 1] if first_known else "rs")


def _is_call(label: str) -> bool:
    parts = SLASH.split(label)
    return all(map(ALLELE.fullmatch, parts)) if len(parts) > 1 else LETTERS.fullmatch(label) is not None


def _has_letters(cell: str) -> bool:
    return cell not in NO_CALL and _is_call(cell) and any(map(str.isalpha, cell))


def _first_sample(table: MarkerRows, notes: list[Note]) -> int:
    """The column after the last known heading, or after the usual eleven."""
    keys = table.keys
    # R's row names add a column.
    n_usual = N_DESCRIBING + (keys[0] == "" and keys[1:2] != ["alleles"])
    first_known = first_index(map(_is_known, keys)) or 0
    last_known = first_known
    for column in range(first_known + 1, min(len(keys), n_usual + 1)):
        has_letters = any(map(_has_letters, table.sampled(column)))
        is_described = _is_known(keys[column]) or ONE_ALLELE.fullmatch(keys[column])
        if is_described and not (has_letters and column == n_usual):
            last_known = column
        elif has_letters:
            break
    else:
        column = min(len(keys), n_usual)
    # Unknown columns without letters are the format's own, renamed, only if they end where those do.
    first = max(last_known + 1, n_usual) if column == n_usual < len(keys) else last_known + 1
    unknown = [table.headings[each] for each in range(first_known, first) if not _is_known(keys[each])]
    if unknown:
        notes.append(note_columns_not_samples(unknown))
    return first


def _check_calls(labels: Labels, source: Source) -> str:
    """Refuse what is not a call, and say how the calls are written."""
    written = set(labels.names) - {""}
    wrong = {name for name in written if not _is_call(name)}
    if (
        wrong
        and all(re.fullmatch(r"-?[\d.,]+", name) for name in wrong)
        and not any(map(_has_letters, written))
    ):
        labels.refuse(
            wrong,
            "The calls are numbers, whose coding HapMap does not define. If they count an allele, keep only"
            " the first column and the samples, and give --format counts --loci-in-rows.",
        )
    labels.refuse(
        wrong,
        "A HapMap call is one letter or two, such as R, AG or A/G, and N if it is missing. Correct it, or"
        " give --missing for another missing code, or --leading-columns if the column is not a sample.",
    )
    called = {name for name in written if not set(name) <= UNKNOWN | set("/|")}
    lengths = {len(name) for name in called if not SLASH.search(name)}
    if max(lengths, default=0) > 2 and 2 in lengths:
        rows_and_labels = [
            labels.first_with({name for name in called if len(name) == n}) for n in lengths - {1}
        ]
        row, label = max(rows_and_labels, key=lambda found: found[0].line)
        raise row.fault(f"found the call {label!r}, while others have another number of letters. Correct it.")
    last = labels.names[labels.codes[-1, -1]]
    if source.ends_in_mid_line and [name for name in called if len(name) <= len(last)] == [last]:
        labels.refuse_cut_ending()
    return "one letter a call" if all(len(name) == 1 for name in called) else "a letter an allele"


def _copies(labels: Labels, listed: pl.Series, notes: list[Note]) -> tuple[NDArray[np.int16], list[str]]:
    """Loci x individuals x ploidy indices into a list of alleles, and that list.

    What a call means may depend on its locus's alleles. Loci are of few kinds in that respect, so each label
    is decoded once for each kind.
    """
    kinds, kind_of_locus = _kinds_of_loci(labels, listed)
    decoded = [[_decode(name, alleles) for name in labels.names] for alleles in kinds]
    ploidy = max(len(call) for calls in decoded for call in calls)
    numbering = {"": 0, UNCLEAR: 1}
    table = np.zeros((len(kinds) * len(labels.names), ploidy), np.int16)
    for entry, call in zip(table, (call for calls in decoded for call in calls), strict=True):
        entry[: len(call)] = [numbering.setdefault(allele, len(numbering)) for allele in call]
    is_unclear = (table == numbering[UNCLEAR]).any(axis=1)

    n_loci, n_individuals = labels.codes.shape
    copies = np.empty((n_loci, n_individuals, ploidy), np.int16)
    n_uses = np.zeros(len(table), np.int64)
    for loci in locus_batches(n_loci, n_individuals):
        entries = labels.codes[loci] + kind_of_locus[loci, None] * len(labels.names)
        copies[loci] = table.take(entries, axis=0)
        if is_unclear.any():
            n_uses += np.bincount(entries.ravel(), minlength=len(table))
    n_unclear = (n_uses * is_unclear).reshape(len(kinds), -1).sum(axis=0)
    if n_unclear.any():
        codes = sorted({labels.names[code] for code in np.flatnonzero(n_unclear)})
        notes.append(note_codes_read_as_missing(codes, int(n_unclear.sum())))
    return copies, list(numbering)


def _kinds_of_loci(labels: Labels, listed: pl.Series) -> tuple[list[frozenset[str]], NDArray[np.intp]]:
    """The distinct sets of alleles that loci are known to have, and the index of each locus's set."""
    plain_symbols = {*"ACGT/|", *HETEROZYGOTES, *UNKNOWN}
    if all(set(name) <= plain_symbols for name in labels.names):
        return [frozenset()], np.zeros(len(listed), np.intp)
    # A + shows an indel whatever the list says, and so does a - beside a base.
    with_insertion = {name for name in labels.names if "+" in name}
    with_deletion = {name for name in labels.names if "-" in name and re.search("[ACGT]", name)}
    # Only alleles of one character matter here, and other lists would be of countless kinds.
    listings = text_or_null(listed).fill_null("").str.to_uppercase().str.replace_all(r"[A-Z]{2,}", "*")
    for alleles, names in (("/+/-", with_insertion), ("/-", with_deletion)):
        if names:
            shows = pl.Series(np.asarray(labels.where(names).any(axis=1)))
            listings = (listings + alleles).zip_with(shows, listings)
    distinct = listings.unique(maintain_order=True)
    sets = [frozenset(re.findall(r"[ACGTBDI*+-]", text)) for text in distinct]
    kinds = list(dict.fromkeys(sets))
    index_of = {alleles: index for index, alleles in enumerate(kinds)}
    indices = listings.replace_strict(distinct, [index_of[alleles] for alleles in sets])
    return kinds, indices.to_numpy().astype(np.intp)


def _decode(call: str, alleles: Collection[str]) -> list[str]:
    """A call's alleles, at a locus that is known to have `alleles`."""
    if call in HETEROZYGOTES:
        return list(HETEROZYGOTES[call])
    is_pair = len(alleles) == 2 and "*" not in alleles
    if is_pair and (call == "H" or (call == "0" and not INDELS.isdisjoint(alleles))):
        return sorted(alleles)
    if call == "0" and INDELS.issubset(alleles):
        return sorted(INDELS)
    if len(call) <= 1:
        # Alone, B and D are IUPAC's codes for three possible bases, unless the locus has them as alleles.
        is_ambiguous = call in ("B", "D", "H", "V") and call not in alleles
        return [UNCLEAR if is_ambiguous else _allele(call, alleles)] * 2
    return [_allele(part, alleles) for part in (SLASH.split(call) if SLASH.search(call) else call)]


def _allele(symbol: str, alleles: Collection[str]) -> str:
    if symbol in UNKNOWN:
        return ""
    # Many programs write a failed call as -- or 00.
    if symbol == "0" or (symbol == "-" and "-" not in alleles):
        return UNCLEAR
    return symbol


FORMAT = Format("hapmap", read_hapmap, suffixes=(".hmp", ".hapmap"), recognises=looks_like_hapmap)
