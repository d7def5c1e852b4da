"""Notes from reading HapMap, DArT, Arlequin and Zarr files."""

from typing import NamedTuple

from admixk.errors import counted, listing


class CodesReadAsMissing(NamedTuple):
    codes: list[str]
    n_calls: int

    @property
    def text(self) -> str:
        return (
            f"No one allele of the locus is named by {listing(self.codes)}, which was read as missing in"
            f" {counted(self.n_calls, 'call')}."
        )


class ColumnsNotSamples(NamedTuple):
    headings: list[str]

    @property
    def text(self) -> str:
        return (
            f"Columns taken to describe the loci, and not to be samples: {listing(self.headings)}. If that is"
            " wrong, give --leading-columns."
        )


class DartRecoded(NamedTuple):
    @property
    def text(self) -> str:
        return "FreqHets shows that the calls were recoded, so 1 was read as the heterozygote, and not 2."


class FrequenciesExpanded(NamedTuple):
    n_entries: int
    n_individuals: int

    @property
    def text(self) -> str:
        return (
            f"{counted(self.n_entries, 'entry', 'entries')} with a frequency above 1 became"
            f" {self.n_individuals:,} individuals."
        )


class SampleSizesDiffer(NamedTuple):
    populations: list[str]

    @property
    def text(self) -> str:
        return (
            f"SampleSize is not the number of individuals listed for {listing(self.populations)}. All that"
            " are listed were read."
        )


class RecessiveDataUnused(NamedTuple):
    allele: str

    @property
    def text(self) -> str:
        return f"RecessiveData=1 was not used: {self.allele!r} is read as a codominant allele."


class ChunksAbsent(NamedTuple):
    array: str
    n_chunks: int

    @property
    def text(self) -> str:
        return (
            f"{self.array} has no file for {counted(self.n_chunks, 'chunk')}, read as zeros. Zarr stores"
            " zeros so, but a copy that was cut short looks the same."
        )
