"""Notes from reading genotype files and sample sheets.

A field named `sheet` is what the sentence calls the sample sheet: its path, or "The sample table".
"""

from pathlib import Path
from typing import NamedTuple

from admixk.errors import counted, listing


class RecordsWithoutCalls(NamedTuple):
    n_records: int

    @property
    def text(self) -> str:
        return f"{counted(self.n_records, 'record')} without GT read as missing calls."


class UncalledAsReference(NamedTuple):
    n_calls: int

    @property
    def text(self) -> str:
        return (
            f"Read {counted(self.n_calls, 'call')} of 0/0 as missing, because no read supports them (DP=0,"
            " AD=0,0 or PL=0,0,0). GATK writes uncalled genotypes so."
        )


class CallsWithoutReads(NamedTuple):
    n_calls: int

    @property
    def text(self) -> str:
        return (
            f"Kept {counted(self.n_calls, 'call')} with a depth of 0, in imputed records or with an ALT"
            " allele. To make such calls missing: --min-depth 1"
        )


class UnnamedAlt(NamedTuple):
    n_records: int

    @property
    def text(self) -> str:
        return (
            f"In {counted(self.n_records, 'record')} without ALT, calls use allele 1 all the same. It was"
            ' read as an allele named ".".'
        )


class SexChromosomes(NamedTuple):
    n_loci: int
    contigs: list[str]

    @property
    def text(self) -> str:
        return (
            f"{counted(self.n_loci, 'locus lies', 'loci lie')} on {listing(self.contigs)}, which PLINK's"
            " human coding takes for sex chromosomes or mitochondria. Such loci can cluster individuals by"
            f" sex or maternal line. To leave them out: --exclude-chromosomes {','.join(self.contigs)}"
        )


class MainparamsUnused(NamedTuple):
    path: Path

    @property
    def text(self) -> str:
        return f"{self.path} does not describe this file's columns, and was not used."


class MainparamsMiscounts(NamedTuple):
    path: Path
    promised: int
    found: float

    @property
    def text(self) -> str:
        return f"{self.path} promises {self.promised:,} individuals, and the file has {self.found:g}."


class FirstLocusGuessed(NamedTuple):
    column: int

    @property
    def text(self) -> str:
        return (
            f"With no header to go by, the loci were taken to start in column {self.column}. If they do not,"
            " give --leading-columns."
        )


class RecessiveAllelesUnused(NamedTuple):
    @property
    def text(self) -> str:
        return "The row of recessive alleles was not used: calls are read as codominant."


class RepeatedIds(NamedTuple):
    n_repeats: int
    has_families: bool

    @property
    def text(self) -> str:
        repeats = counted(self.n_repeats, "id is a repeat", "ids are repeats")
        how = "the family in front" if self.has_families else "a number after each repeat"
        return f"{repeats}, so ids were made unique with {how}. The column `name` has them as typed."


class JoinedByOrder(NamedTuple):
    sheet: str
    genotypes_have_ids: bool

    @property
    def text(self) -> str:
        where = "in it" if self.genotypes_have_ids else "in the genotypes"
        return f"{self.sheet} was joined by row order, as there are no ids {where} to match."


class CoordinatesGuessed(NamedTuple):
    sheet: str
    axes: list[str]

    @property
    def text(self) -> str:
        return f"{self.sheet} has no header, so its coordinates were read as {' and '.join(self.axes)}."


class PopulationGuessed(NamedTuple):
    sheet: str
    column: int

    @property
    def text(self) -> str:
        return f"{self.sheet} has no header, so its column {self.column} was read as the population."


class IdsOnlyInGenotypes(NamedTuple):
    sheet: str
    ids: list[str]

    @property
    def text(self) -> str:
        return f"{self.sheet} has no row for {counted(len(self.ids), 'id')}: {listing(self.ids)}."


class IdsOnlyInSheet(NamedTuple):
    sheet: str
    ids: list[str]

    @property
    def text(self) -> str:
        how_many = counted(len(self.ids), "id")
        return f"{self.sheet} has {how_many} that the genotypes lack: {listing(self.ids)}."


class RowsWithoutId(NamedTuple):
    sheet: str
    n_rows: int

    @property
    def text(self) -> str:
        return f"{self.sheet} has {counted(self.n_rows, 'row')} with no id, which went unused."
