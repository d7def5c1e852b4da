"""Arlequin projects with microsatellites, standard loci, DNA or RFLP, haploid or diploid.

An entry has an id, the number of individuals that share it, and an allele for each locus. A diploid's other
alleles are on a second line. Loci have no names.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from admixk.errors import AdmixkError, counted, listing
from admixk.io.dataset import Dataset, locus_table
from admixk.io.formats import Format
from admixk.io.text.labels import IUPAC, Labels, calls_from_copies, canonical
from admixk.io.text.missing import missing_codes, note_codes_read_as_missing
from admixk.io.text.rows import COUNT, PADDING, SAMPLED_CHARACTERS, WORD, Row, Rows, Source, commonest
from admixk.notes import Note

# A name, and a value that is quoted, or else ends at a brace, the next setting or the end of the line.
SETTING = re.compile(r"""\b(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^={]*?)(?=\s+\w+\s*=|\s*[={]|$))""")
# A comment starts at a # outside quotes.
BEFORE_COMMENT = re.compile(r"""(?:[^#"']+|"[^"]*"|'[^']*'|["'])*""")
# A spreadsheet puts quotes around a whole setting or comment, and doubles those within it.
QUOTED_LINE = re.compile(r'"((?:[^"]|"")*)"(?:[\s,;](?:"")?)*')
PROFILE = re.compile(r'[\s"]*\[\s*profile\s*\]', re.IGNORECASE)
# An id and a frequency, quoted or not, either of which may be absent.
FIRST_WORD = re.compile(r'(?:[\s,;]*(?:"([^"]*)"|([^\s,;]+)))?')
ENTRY_START = re.compile(2 * FIRST_WORD.pattern)
# SNP is not one of Arlequin's own types, but converters write it.
DATA_TYPES = ("MICROSAT", "STANDARD", "DNA", "RFLP", "SNP")
AMBIGUOUS_BASES = {*IUPAC, *"BDHV"}
# Where no allele is below this, 0 is too far from them to be a size or a number of repeats.
MIN_SIZE_APART_FROM_ZERO = 5
# Limits on what frequencies may expand to, far above any real project's.
MAX_INDIVIDUALS = 10**6
MAX_EXPANDED_CALLS = 10**8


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

    @property
    def ploidy(self) -> int:
        return 2 if self.get("genotypicdata") in ("1", "TRUE") else 1


def looks_like_arlequin(source: Source) -> bool:
    return source.rows().find(lambda row: PROFILE.match(row.text)) is not None


def read_arlequin(source: Source, *, missing: str | None = None) -> Dataset:
    project = _read_project(source.all_rows)
    data_type = _check_profile(project, source)
    notes: list[Note] = []
    entries, rows = _read_entries(project, notes)
    if not rows:
        raise AdmixkError(f"{source.path} has no individuals. An Arlequin project lists them in SampleData.")
    labels = _read_alleles(rows, project, data_type)
    absent = _missing_labels(labels, project, data_type, missing, notes)

    n_loci = labels.codes.shape[1]
    copies = labels.codes.reshape(-1, project.ploidy, n_loci)
    frequencies = entries.drop_in_place("frequency").to_numpy()
    shared = frequencies[frequencies > 1]
    if shared.size:
        if shared.sum() > MAX_INDIVIDUALS or shared.sum() * n_loci > MAX_EXPANDED_CALLS:
            row = rows[frequencies.argmax() * project.ploidy]
            raise row.fault(f"a frequency of {frequencies.max():,} is too many. Correct it.")
        order = np.repeat(np.arange(len(frequencies)), frequencies)
        copies, entries = copies[order], entries[order]
        how_many = counted(shared.size, "entry", "entries")
        text = f"{how_many} with a frequency above 1 became {int(shared.sum()):,} individuals."
        notes.append(Note("frequencies_expanded", text))
    if project.get("recessivedata") == "1":
        recessive = project.get("recessiveallele", "NULL")
        text = f"RecessiveData=1 was not used: {recessive!r} is read as a codominant allele."
        notes.append(Note("recessive_data_unused", text))
    calls, alleles = calls_from_copies(copies.swapaxes(1, 2), labels.names, absent, source.path)
    layout = f"Arlequin ({data_type}, {'diploid' if project.ploidy == 2 else 'haploid'})"
    return Dataset(calls, entries, locus_table(n_loci, alleles=alleles), layout=layout, remarks=tuple(notes))


def _read_project(lines: Rows) -> Project:
    project = Project()
    rows = _without_comments(lines)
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


def _without_comments(rows: Rows) -> Iterator[Row]:
    """The rows without their comments, or a spreadsheet's quotes, if more than padding is then left."""
    for row in rows:
        if '"' in row.text and (quoted := QUOTED_LINE.fullmatch(row.text)):
            row.text = quoted[1].replace('""', '"')
        if "#" in row.text and (kept := BEFORE_COMMENT.match(row.text)):
            row.text = kept[0]
        if WORD.search(row.text):
            yield row


def _partition_at_brace(text: str) -> tuple[str, str, str]:
    """A brace in a quoted title opens nothing."""
    masked = re.sub(r'=\s*"[^"]*"', lambda found: " " * len(found[0]), text[:SAMPLED_CHARACTERS])
    index = masked.find("{")
    return (text, "", "") if index < 0 else (text[:index], "{", text[index + 1 :])


def _settings(row: Row) -> list[tuple[str, Setting]]:
    text = row.text[:SAMPLED_CHARACTERS].strip()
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


def _check_profile(project: Project, source: Source) -> str:
    """The type of the data, if they are individuals' genotypes and all there."""
    if "datatype" not in project.settings:
        raise source.rows()[0].fault("an Arlequin project needs a [Profile] with DataType=. Add it.")
    data_type = project.get("datatype")
    if data_type not in DATA_TYPES:
        raise project.settings["datatype"].row.fault(
            f"{data_type[:30]} data do not list each individual's genotypes, which ancestry needs. Export"
            f" those, as one of {', '.join(DATA_TYPES)}."
        )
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


def _take_words(row: Row, pattern: re.Pattern[str]) -> tuple[str, ...]:
    """Cut a row's first words off it. Each has two groups: for when it is quoted, and for when it is not."""
    found = pattern.match(row.text)
    assert found is not None
    row.text = row.text[found.end() :]
    return found.groups("")


def _read_entries(project: Project, notes: list[Note]) -> tuple[pl.DataFrame, list[Row]]:
    """Each entry's id, population and frequency, and its alleles, in a row for each copy."""
    haplotypes = {"".join(_take_words(row, FIRST_WORD)): row for row in project.haplotypes}
    entries = []
    rows: list[Row] = []
    miscounted = []
    for sample in project.samples:
        frequencies = []
        for first in range(0, len(sample.rows), project.ploidy):
            lines = sample.rows[first : first + project.ploidy]
            name, frequency = _read_entry(lines, project.ploidy, haplotypes)
            # A haplotype that a population lacks may be listed with a frequency of 0.
            if frequency:
                entries.append((name, sample.name, frequency))
                rows += lines
                frequencies.append(frequency)
        n_individuals = sum(frequencies)
        if sample.size is None or sample.size.number() == n_individuals:
            continue
        # If the frequencies were left out, the first locus has been taken for them.
        if n_individuals != len(frequencies):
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
    return pl.DataFrame(entries, ["individual", "population", "frequency"], orient="row"), rows


def _read_entry(lines: list[Row], ploidy: int, haplotypes: dict[str, Row]) -> tuple[str, int]:
    """An entry's id and frequency. Its `lines` are left with their alleles alone."""
    row = lines[0]
    words = _take_words(row, ENTRY_START)
    name, frequency = words[0] or words[1], words[2] or words[3]
    if not COUNT.fullmatch(frequency):
        raise row.fault(
            f"found {frequency[:30]!r} where the frequency should be, after the id. Ids have no spaces, and"
            " an individual has two lines if GenotypicData=1, and otherwise one."
        )
    if len(lines) < ploidy:
        raise row.fault(
            "an individual of this sample lacks its second line. Add it or, for haploids, write"
            " GenotypicData=0."
        )
    if not WORD.search(row.text):
        if name not in haplotypes:
            raise row.fault(f"{name[:30]!r} has no alleles, here or in a HaplList. Add them.")
        lines[0] = haplotypes[name]
    return name, int(frequency)


def _read_alleles(lines: list[Row], project: Project, data_type: str) -> Labels:
    separator = project.get("locusseparator", "WHITESPACE")
    if len(separator) == 1:
        lines = [Row(row.path, row.line, row.text.upper().replace(separator, " "), None) for row in lines]
    rows = Rows.of(lines).as_words()
    # Each site of a sequence is a locus, however it is spaced. Sizes cannot be written without a separator.
    if data_type not in ("DNA", "RFLP") and (separator != "NONE" or data_type == "MICROSAT"):
        return Labels.read(rows, max(rows.usual_sizes().cells, 1), slice(None))[0]
    sequences = ["".join(text.upper().split()) for text in rows.texts()]
    n_loci = max(1, commonest(map(len, sequences)))
    for row, sequence in zip(lines, sequences, strict=True):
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
    declared = missing_codes("arlequin", missing) | {code}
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
        is_assumed = labels.where(assumed).reshape(-1, project.ploidy, labels.codes.shape[1]).any(axis=1)
        notes.append(note_codes_read_as_missing(sorted(assumed), int(is_assumed.sum())))
    return declared | assumed


FORMAT = Format("arlequin", read_arlequin, suffixes=(".arp",), recognises=looks_like_arlequin)
