"""HapMap, as TASSEL, GAPIT and the HapMap project write it.

A row for each SNP has eleven columns that describe it, and then each sample's call: two letters, or one with
IUPAC codes for the heterozygotes.
"""

import re
from collections.abc import Collection

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.io.dataset import Dataset, locus_table
from admixk.io.formats import Format
from admixk.io.text.labels import IUPAC, NO_CALL, Labels, calls_from_spellings, canonical, look_up
from admixk.io.text.missing import missing_codes, note_codes_read_as_missing
from admixk.io.text.rows import MAX_HEADER_ROW, Row, Source, first_index
from admixk.io.text.table import (
    Table,
    as_positions,
    first_keys,
    notes_on_columns_not_samples,
    notes_on_stray_rows,
    plain,
    text_or_null,
)
from admixk.notes import Note

# The format's columns before the samples. The first has the SNP's name, and these follow it.
N_DESCRIBING = 11
# Their headings, as `plain` gives them.
ALLELES = re.compile("(snp)?alleles?")
CHROMOSOME = re.compile("chr(om(o|osome)?)?")
POSITION = re.compile("pos(ition)?")
OTHER_HEADINGS = re.compile("strand|assembly|genomebuild|cent(er|re)|(prot|assay|panel)(lsid)?|qc(code)?")
# Some tables add these, whose letters would pass for a sample's.
ONE_ALLELE = re.compile("(ref|alt|reference|alternate|major|minor)(allele)?|allele[12ab]")
ID_HEADINGS = ("rs", "xrs", "rsid")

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
    start = rows.find(_is_header)
    if start is None:
        # Claimed so that it is refused. As a table, its describing columns could pass for calls.
        return rows.find(_ends_with_header) is not None
    # A table of counts may have the first four columns too, but it has neither the others nor letters.
    if sum(bool(OTHER_HEADINGS.fullmatch(key)) for key in first_keys(rows[start], N_DESCRIBING + 1)) > 1:
        return True
    return any(
        _has_letters(cell) for row in rows[start + 1 :][:MAX_HEADER_ROW] for cell in row.trimmed()[-1:]
    )


def read_hapmap(source: Source, *, missing: str | None = None, leading_columns: int | None = None) -> Dataset:
    rows = source.rows()
    start = rows.find(_is_header)
    if start is None:
        raise rows[0].fault("a HapMap file needs a header that starts with rs#, alleles, chrom and pos.")
    table = Table.below(rows, start)
    keys = [plain(heading) for heading in table.headings[: N_DESCRIBING + 2]]
    first_known = first_index(map(_is_known, keys)) or 0
    notes = notes_on_stray_rows(table.stray)
    if leading_columns is None:
        leading_columns = _first_sample(table, keys, first_known)
        unknown = [at for at in range(first_known, leading_columns) if not _is_known(keys[at])]
        notes += notes_on_columns_not_samples([table.headings[at] for at in unknown])
    labels, described = table.read(range(leading_columns, table.width), verbatim=True)
    absent = missing_codes("hapmap", missing)
    labels.names = ["" if canonical(name) in absent else name.upper() for name in labels.names]
    kind = _check_calls(labels)

    blank = pl.repeat("", len(table.body), eager=True)
    listed, contigs, positions = (
        next((column for key, column in described.items() if pattern.fullmatch(key)), blank)
        for pattern in (ALLELES, CHROMOSOME, POSITION)
    )
    calls, alleles, code_notes = _read_calls(labels, listed)
    # The ids are headed rs#, or else are the last of the unknown columns with which the header starts.
    id_key = next((key for key in keys if key in ID_HEADINGS), keys[first_known - 1] if first_known else "rs")
    loci = locus_table(
        len(table.body),
        locus=text_or_null(described.get(id_key, blank)),
        contig=text_or_null(contigs),
        position=as_positions(positions),
        alleles=alleles,
    )
    individuals = pl.DataFrame({"individual": table.headings[leading_columns:]})
    return Dataset(calls, individuals, loci, layout=f"HapMap ({kind})", remarks=notes + code_notes)


def _is_header(row: Row) -> bool:
    keys = first_keys(row, N_DESCRIBING + 1)
    found = [any(map(pattern.fullmatch, keys)) for pattern in (ALLELES, CHROMOSOME, POSITION)]
    return all(found) or (any(key in ID_HEADINGS for key in keys[:2]) and sum(found) == 2)


def _ends_with_header(row: Row) -> bool:
    """Whether the format's own columns stand behind the samples."""
    cells = row.text.rsplit(row.separator, N_DESCRIBING + 1)[1:]
    keys = [plain(cell) for cell in cells]
    return any(map(ALLELES.fullmatch, keys)) and sum(map(_is_known, keys)) >= N_DESCRIBING - 1


def _is_known(key: str) -> bool:
    patterns = (ALLELES, CHROMOSOME, POSITION, OTHER_HEADINGS)
    return key in ID_HEADINGS or any(pattern.fullmatch(key) for pattern in patterns)


def _is_call(label: str) -> bool:
    parts = SLASH.split(label)
    return all(map(ALLELE.fullmatch, parts)) if len(parts) > 1 else LETTERS.fullmatch(label) is not None


def _has_letters(cell: str) -> bool:
    return cell.upper() not in NO_CALL and _is_call(cell.upper()) and any(map(str.isalpha, cell))


def _first_sample(table: Table, keys: list[str], first_known: int) -> int:
    """The column after the last known heading, or after the usual eleven."""
    # R's row names add a column.
    n_usual = N_DESCRIBING + (keys[0] == "" and keys[1:2] != ["alleles"])
    last_known = first_known
    for column in range(first_known + 1, min(len(keys), n_usual + 1)):
        has_letters = any(map(_has_letters, table.sampled(column)))
        is_described = _is_known(keys[column]) or ONE_ALLELE.fullmatch(keys[column])
        if is_described and not (has_letters and column == n_usual):
            last_known = column
        elif has_letters and column < n_usual:
            return last_known + 1
    # Unknown columns without letters are the format's own, renamed, only if they end where those do.
    return max(last_known + 1, n_usual) if n_usual < len(keys) else last_known + 1


def _check_calls(labels: Labels) -> str:
    """Refuse what is not a call, and say how the calls are written."""
    written = set(labels.names) - {""}
    wrong = {name for name in written if not _is_call(name)}
    if not any(map(_has_letters, written)):
        labels.refuse(
            [name for name in wrong if re.fullmatch(r"-?[\d.,]+", name)],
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
    if [name for name in called if len(name) <= len(last)] == [last]:
        labels.refuse_cut_ending()
    return "one letter a call" if all(len(name) == 1 for name in called) else "a letter an allele"


def _read_calls(labels: Labels, listed: pl.Series) -> tuple[_core.Calls, pl.Series, tuple[Note, ...]]:
    """Calls, each locus's alleles, and a note on any codes that name no allele.

    What a call means may depend on its locus's `listed` alleles. Loci are of few kinds in that respect, so
    each label is decoded once for each kind.
    """
    kinds, kind_of_locus = _kinds_of_loci(labels, listed)
    spellings = [_decode(name, alleles) for alleles in kinds for name in labels.names]
    codes = labels.by_kind(kind_of_locus[:, None])
    calls, alleles = calls_from_spellings(codes.T, spellings, {UNCLEAR}, labels.rows.path)
    is_unclear = np.array([UNCLEAR in call for call in spellings])
    unclear = labels.codes[look_up(is_unclear, codes)] if is_unclear.any() else labels.codes[:0]
    names = sorted({labels.names[code] for code in np.unique(unclear)})
    return calls, alleles, (note_codes_read_as_missing(names, len(unclear)),) if names else ()


def _kinds_of_loci(labels: Labels, listed: pl.Series) -> tuple[list[frozenset[str]], NDArray[np.intp]]:
    """The distinct sets of alleles that loci are known to have, and the index of each locus's set."""
    plain_symbols = {*"ACGT/|", *IUPAC, *UNKNOWN}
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
    if call in IUPAC:
        return list(IUPAC[call])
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
