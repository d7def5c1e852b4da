"""Notes on merging data sets. `source` is the name of one, and `first` that of the first."""

from typing import NamedTuple

from admixk.errors import counted, listing
from admixk.notes import Note


class InSource(NamedTuple):
    source: str
    note: Note

    @property
    def text(self) -> str:
        return f"{self.source}: {self.note.text}"


class LociDropped(NamedTuple):
    source: str
    n_loci: int
    tally: list[tuple[str, int]]

    @property
    def text(self) -> str:
        n_dropped = sum(count for _, count in self.tally)
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in self.tally)
        loci = counted(self.n_loci, "locus", "loci")
        return f"Merging dropped {n_dropped:,} of the {loci} of {self.source}: {reasons}."


class LociJoined(NamedTuple):
    source: str
    first: str
    tally: list[tuple[str, int]]

    @property
    def text(self) -> str:
        ways = ", ".join(f"{count:,} {way}" for way, count in self.tally)
        return f"At the merged loci, the alleles of {self.source} matched those of {self.first} so: {ways}."


class StrandTrusted(NamedTuple):
    source: str
    first: str
    n_loci: int

    @property
    def text(self) -> str:
        return (
            f"At {counted(self.n_loci, 'SNP')} such as A/T and C/G, whose alleles cannot show it,"
            f" {self.source} was taken to be on the strand of {self.first}. --ambiguous drop leaves"
            " them out."
        )


class CallsAsLikelihoods(NamedTuple):
    sources: list[str]

    @property
    def text(self) -> str:
        return (
            f"The calls of {listing(self.sources)} became genotype likelihoods: certain ones for diploids,"
            " and those of a single read for haploids."
        )


class IdsInSeveral(NamedTuple):
    ids: list[str]
    example: str

    @property
    def text(self) -> str:
        return (
            f"{counted(len(self.ids), 'id')} came again in a later data set: {listing(self.ids, 5)}. Both"
            f" were kept, the later under an id such as {self.example}. admixk info shows whether they are"
            " duplicates."
        )


class ColumnsNotInAll(NamedTuple):
    columns: list[str]

    @property
    def text(self) -> str:
        return f"These columns are empty for the data sets that lack them: {listing(self.columns)}."


class SourceColumnRenamed(NamedTuple):
    renamed: str

    @property
    def text(self) -> str:
        return f"The column source now names the data sets, and the earlier one is called {self.renamed}."
