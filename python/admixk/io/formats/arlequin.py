"""Arlequin projects with microsatellites, standard loci, DNA or RFLP, haploid or diploid.

An entry has an id, the number of individuals that share it, and an allele for each locus. A diploid's other
alleles are on a second line. Loci have no names.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, compress, repeat
from typing import NamedTuple

import numpy as np
import polars as pl

from admixk import _core
from admixk.errors import AdmixkError, counted, listing
from admixk.io.dataset import Dataset, locus_table
from admixk.io.formats import Format
from admixk.io.text.labels import NO_CALL, Labels, canonical, note_codes_read_as_missing
from admixk.io.text.rows import Row, Source, commonest, usual_width
from admixk.io.text.sections import COUNT, PADDING, all_as_words
from admixk.notes import Note

# A name, and a value that is quoted, or else ends at a brace, the next setting or the end of the line.
SETTING = re.compile(r"""\b(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^={]*?)(?=\s+\w+\s*=|\s*[={]|$))""")
# A comment starts at a # outside quotes.
BEFORE_COMMENT = re.compile(r"""(?:[^#"']+|"[^"]*"|'[^']*'|["'])*""")
# A spreadsheet puts quotes around a whole setting or comment, and doubles those within it.
QUOTED_LINE = re.compile(r'"((?:[^"]|"")*)"(?:[\s,;](?:"")?)*')
# A judgement: no line of settings is longer, and searching a line of data for them would be slow.
MAX_SETTINGS_LENGTH = 2000


class Setting(NamedTuple):
    value: str
    row: Row

    def number(self) -> int:
        if not COUNT.fullmatch(self.value):
            raise self.row.fault(f"found {self.value[:30]!r} where a whole number is needed. Correct it.")
        return int(self.value)


class Sample(NamedTuple):
    """A population. `rows` are the lines of its SampleData."""

    name: str
    size: Setting | None
    rows: list[Row]


@dataclass
class Project:
    """`settings` has names in lower case, and `haplotypes` the lines of any HaplList."""

    settings: dict[str, Setting] = field(default_factory=dict)
    samples: list[Sample] = field(default_factory=list)
    haplotypes: list[Row] = field(default_factory=list)

    def get(self, name: str, default: str = "") -> str:
        """A setting's value, in upper case."""
        return self.settings[name].value.upper() if name in self.settings else default


def read_project(source: Source) -> Project:
    project = Project()
    rows = _without_comments(source)
    last_name = ""
    for row in rows:
        before, brace, after = _partition_at_brace(row.text)
        settings = _settings(Row(row.path, row.line, before, None))
        if not settings and before.strip(PADDING + "}")[:1] not in ("", "[") and last_name == "sampledata":
            raise row.fault("this line is outside the braces of SampleData. Move it, or the brace.")
        for last_name, setting in settings:
            if setting.value.upper().startswith("EXTERN") and last_name in ("sampledata", "hapllist"):
                raise row.fault("the data are in another file. Paste them here, between { and }.")
            project.settings[last_name] = setting
        if not brace:
            continue
        block = _read_block(Row(row.path, row.line, after, None), rows)
        if last_name == "hapllist":
            project.haplotypes += block
        elif last_name == "sampledata":
            name = project.settings.pop("samplename", None)
            size = project.settings.pop("samplesize", None)
            default = f"pop{len(project.samples) + 1}"
            project.samples.append(Sample((name and name.value) or default, size, block))
        elif last_name in ("samplename", "samplesize"):
            raise row.fault("this brace needs SampleData= before it.")
    if "samplename" in project.settings:
        raise project.settings["samplename"].row.fault(
            "this sample has no SampleData={...}, so the file is truncated. Copy it again."
        )
    return project


def _without_comments(source: Source) -> Iterator[Row]:
    numbers, texts = source.numbers_and_texts
    rows = list(map(Row, repeat(source.path), numbers, texts, repeat(None)))
    # Of the padding, only the mark from MS-DOS can fill a line that was not found blank.
    for index in _core.lines_with(texts, '#"\x1a'):
        rows[index].text = _uncommented(texts[index])
    return iter([row for row in rows if row.text])


def _uncommented(text: str) -> str:
    """A line without its comment, or a spreadsheet's quotes. It is empty if only padding is left."""
    quoted = QUOTED_LINE.fullmatch(text)
    if quoted:
        text = quoted[1].replace('""', '"')
    kept = "#" in text and BEFORE_COMMENT.match(text)
    if kept:
        text = kept[0]
    return text if text.strip(PADDING) else ""


def _partition_at_brace(text: str) -> tuple[str, str, str]:
    """A brace in a quoted title opens nothing."""
    masked = re.sub(r'=\s*"[^"]*"', lambda found: " " * len(found[0]), text[:MAX_SETTINGS_LENGTH])
    index = masked.find("{")
    return (text, "", "") if index < 0 else (text[:index], "{", text[index + 1 :])


def _settings(row: Row) -> list[tuple[str, Setting]]:
    text = row.text[:MAX_SETTINGS_LENGTH].strip()
    settings = []
    for name, double_quoted, single_quoted, bare in SETTING.findall(text):
        # A lone comma or semicolon is the value of LocusSeparator, and more are left by a spreadsheet.
        value = double_quoted or single_quoted or bare.strip(PADDING) or bare.strip()[:1]
        settings.append((name.lower(), Setting(value, row)))
    return settings


def _read_block(opening: Row, rows: Iterator[Row]) -> list[Row]:
    """The lines up to the closing brace. `opening` is what follows the opening brace on its line."""
    block = []
    for row in chain([opening] if opening.text.strip(PADDING) else [], rows):
        if "{" in row.text:
            break
        if "}" not in row.text:
            block.append(row)
            continue
        text, _, after = row.text.partition("}")
        if after.strip(PADDING + "}"):
            raise row.fault("there is more after this closing brace. Move it to a line of its own.")
        return [*block, Row(row.path, row.line, text, None)] if text.strip(PADDING) else block
    raise opening.fault("this brace is never closed. Add the }, or copy the file again if it is truncated.")


PROFILE = re.compile(r'[\s"]*\[\s*profile\s*\]', re.IGNORECASE)
# A judgement: [Profile] is among this many lines that are not comments.
MAX_PROFILE_ROW = 20
# SNP is not one of Arlequin's own types, but converters write it.
DATA_TYPES = ("MICROSAT", "STANDARD", "DNA", "RFLP", "SNP")
FIRST_WORD = re.compile(r'[\s,;]*(?:"([^"]*)"|([^\s,;]+))')
# An id and a frequency, either of which may be absent.
ENTRY_START = re.compile(f"(?:{FIRST_WORD.pattern})?" * 2)
ANY_WORD = re.compile(r"[^\s,;]")
WITHOUT_SPACES = str.maketrans("", "", " \t\xa0")
AMBIGUOUS_BASES = frozenset("RYSWKMBDHV")
# A judgement: where no allele is below this, 0 is too far from them to be a size or a number of repeats.
MIN_SIZE_APART_FROM_ZERO = 5
# Judgements: limits on what frequencies may expand to, far above any real project's.
MAX_INDIVIDUALS = 10**6
MAX_EXPANDED_CALLS = 10**8


class _Entries(NamedTuple):
    """`rows` hold alleles alone: one row for each haploid, and two for each diploid."""

    names: list[str]
    populations: list[str]
    frequencies: list[int]
    rows: list[Row]


def looks_like_arlequin(source: Source) -> bool:
    return any(PROFILE.match(row.text) for row in source.rows()[:MAX_PROFILE_ROW])


def read_arlequin(source: Source, *, missing: str | None = None) -> Dataset:
    project = read_project(source)
    data_type = _check_profile(project, source)
    ploidy = 2 if project.get("genotypicdata") in ("1", "TRUE") else 1
    notes: list[Note] = []
    entries = _read_entries(project, ploidy, notes)
    if not entries.names:
        raise AdmixkError(f"{source.path} has no individuals. An Arlequin project lists them in SampleData.")
    labels = _read_alleles(entries.rows, project, data_type)
    absent = _missing_labels(labels, project, data_type, missing, notes)

    n_loci = labels.codes.shape[1]
    copies = labels.codes.reshape(-1, ploidy, n_loci)
    frequencies = np.array(entries.frequencies)
    individuals = pl.DataFrame({"individual": entries.names, "population": entries.populations})
    shared = frequencies[frequencies > 1]
    if shared.size:
        if shared.sum() > MAX_INDIVIDUALS or shared.sum() * n_loci > MAX_EXPANDED_CALLS:
            row = entries.rows[frequencies.argmax() * ploidy]
            raise row.fault(f"a frequency of {frequencies.max():,} is too many. Correct it.")
        order = np.repeat(np.arange(len(frequencies)), frequencies)
        copies = copies[order]
        individuals = individuals[order]
        how_many = counted(shared.size, "entry", "entries")
        text = f"{how_many} with a frequency above 1 became {int(shared.sum()):,} individuals."
        notes.append(Note("frequencies_expanded", text))
    if project.get("recessivedata") == "1":
        recessive = project.get("recessiveallele", "NULL")
        text = f"RecessiveData=1 was not used: {recessive!r} is read as a codominant allele."
        notes.append(Note("recessive_data_unused", text))
    calls, alleles = labels.calls(copies.swapaxes(1, 2), absent)
    layout = f"Arlequin ({data_type}, {'diploid' if ploidy == 2 else 'haploid'})"
    return Dataset(
        calls, individuals, locus_table(n_loci, alleles=alleles), layout=layout, remarks=tuple(notes)
    )


def _check_profile(project: Project, source: Source) -> str:
    """The type of the data, if they are individuals' genotypes and all there."""
    if "datatype" not in project.settings:
        raise source.rows()[0].fault("an Arlequin project needs a [Profile] with DataType=. Add it.")
    data_type = project.get("datatype")
    row = project.settings["datatype"].row
    if data_type == "FREQUENCY":
        raise row.fault(
            "FREQUENCY data are counts for whole populations, and ancestry needs each individual's genotypes."
            " Export those instead."
        )
    if data_type not in DATA_TYPES:
        raise row.fault(f"the DataType {data_type[:30]!r} is none of {', '.join(DATA_TYPES)}. Correct it.")
    if project.get("frequency") == "REL":
        raise project.settings["frequency"].row.fault(
            "relative frequencies do not list the individuals. Give counts, with Frequency=ABS."
        )
    promised = project.settings.get("nbsamples")
    if promised and promised.number() > len(project.samples):
        raise promised.row.fault(
            f"this line promises {promised.number():,} samples, and the file has {len(project.samples):,}."
            " Copy it again, or correct the number."
        )
    return data_type


def _take_word(row: Row) -> tuple[str, Row]:
    """A row's first word, and the rest of it."""
    found = FIRST_WORD.match(row.text)
    if not found:
        return "", row
    return found[1] or found[2] or "", Row(row.path, row.line, row.text[found.end() :], None)


def _read_entries(project: Project, ploidy: int, notes: list[Note]) -> _Entries:
    haplotypes = dict(map(_take_word, project.haplotypes))
    entries = _Entries([], [], [], [])
    miscounted = []
    for sample in project.samples:
        names, frequencies, rows = _read_sample(sample, ploidy, haplotypes)
        entries.names.extend(names)
        entries.populations.extend([sample.name] * len(names))
        entries.frequencies.extend(frequencies)
        entries.rows.extend(rows)
        n_individuals = sum(frequencies)
        if sample.size is None or sample.size.number() == n_individuals:
            continue
        # If the frequencies were left out, the first locus has been taken for them.
        if n_individuals != len(names):
            raise sample.size.row.fault(
                f"the frequencies of this sample add up to {n_individuals:,}. Correct its size, or see that"
                " each id is followed by a frequency, which is 1 for one individual."
            )
        miscounted.append(sample.name)
    if miscounted:
        text = (
            f"SampleSize is not the number of individuals listed for {listing(miscounted)}. All that are"
            " listed were read."
        )
        notes.append(Note("sample_sizes_differ", text))
    return entries


def _read_sample(
    sample: Sample, ploidy: int, haplotypes: dict[str, Row]
) -> tuple[list[str], list[int], list[Row]]:
    """The entries' names, frequencies and rows. The first two are cut out of the sample's own rows."""
    names = []
    frequencies = []
    rows = sample.rows
    for first in range(0, len(rows), ploidy):
        row = rows[first]
        start = ENTRY_START.match(row.text)
        assert start is not None
        name = start[1] or start[2] or ""
        frequency = start[3] or start[4] or ""
        if frequency != "1" and not COUNT.fullmatch(frequency):
            raise row.fault(
                f"found {frequency[:30]!r} where the frequency should be, after the id. Ids have no spaces,"
                " and an individual has two lines if GenotypicData=1, and otherwise one."
            )
        if first + ploidy > len(rows):
            raise row.fault(
                "an individual of this sample lacks its second line. Add it or, for haploids, write"
                " GenotypicData=0."
            )
        row.text = row.text[start.end() :]
        if not ANY_WORD.search(row.text):
            if name not in haplotypes:
                raise row.fault(f"{name[:30]!r} has no alleles, here or in a HaplList. Add them.")
            rows[first] = haplotypes[name]
        names.append(name)
        frequencies.append(int(frequency))
    # A haplotype that a population lacks may be listed with a frequency of 0.
    present_rows = compress(rows, np.repeat(frequencies, ploidy).tolist())
    return list(compress(names, frequencies)), list(filter(None, frequencies)), list(present_rows)


def _read_alleles(rows: list[Row], project: Project, data_type: str) -> Labels:
    separator = project.get("locusseparator", "WHITESPACE")
    if len(separator) == 1:
        rows = [Row(row.path, row.line, row.text.upper().replace(separator, " "), None) for row in rows]
    rows = all_as_words(rows)
    # Each site of a sequence is a locus, however it is spaced. Sizes cannot be written without a separator.
    if data_type in ("DNA", "RFLP") or (separator == "NONE" and data_type != "MICROSAT"):
        return _read_characters(rows)
    return Labels.read_long(rows, max(usual_width(rows), 1), slice(None))[0]


def _read_characters(rows: list[Row]) -> Labels:
    """A table in which every character is a label."""
    sequences = [row.text.upper().translate(WITHOUT_SPACES) for row in rows]
    n_loci = max(1, commonest([len(sequence) for sequence in sequences]))
    for row, sequence in zip(rows, sequences, strict=True):
        if len(sequence) != n_loci:
            raise row.ragged(len(sequence), n_loci)
        if not sequence.isascii():
            raise row.fault("this line has a character that is not an allele. Correct it.")
    codes = np.frombuffer("".join(sequences).encode(), np.uint8).astype(np.int16)
    return Labels(codes.reshape(len(rows), n_loci), [chr(code) for code in range(128)], rows)


def _missing_labels(
    labels: Labels, project: Project, data_type: str, missing: str | None, notes: list[Note]
) -> set[str]:
    """The labels that are no allele. Those that the file does not declare get a note."""
    used = labels.used()
    code = canonical(project.get("missingdata") or "?")
    declared = {code, canonical(missing or "")} | NO_CALL
    # Some converters fill the width of an allele with the code.
    declared |= {name for name in used if not code.isalnum() and set(name) == {code}}
    if project.get("recessivedata") == "1":
        declared.discard(project.get("recessiveallele", "NULL"))

    assumed = used & {"-9"}
    alleles = used - declared - assumed
    if data_type == "DNA" or (alleles & set("ACGT") and alleles <= set("ACGTN-") and data_type == "SNP"):
        declared.add("N")
        assumed |= alleles & AMBIGUOUS_BASES
        labels.refuse(
            alleles - assumed - set("ACGTUN-0123456789"),
            "A DNA site is a base, - or the code of MissingData.",
        )
    elif data_type == "MICROSAT":
        sizes = {name: float(name) for name in alleles if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", name)}
        labels.refuse(alleles - set(sizes), "A MICROSAT allele is a number. Correct it, or give --missing.")
        if min((size for size in sizes.values() if size > 0), default=0) >= MIN_SIZE_APART_FROM_ZERO:
            assumed |= {name for name, size in sizes.items() if size <= 0}
    assumed -= declared
    if assumed:
        is_assumed = labels.where(assumed)
        if project.get("genotypicdata") in ("1", "TRUE"):
            is_assumed = is_assumed[::2] | is_assumed[1::2]
        notes.append(note_codes_read_as_missing(sorted(assumed), int(is_assumed.sum())))
    return declared | assumed


FORMAT = Format("arlequin", read_arlequin, suffixes=(".arp",), recognises=looks_like_arlequin)
