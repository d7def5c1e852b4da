"""Notes from reading tables of genotypes, and doubts about what any reader found."""

from typing import NamedTuple

from admixk.errors import counted, listing


class ColumnsNotCalls(NamedTuple):
    columns: list[str]

    @property
    def text(self) -> str:
        how_many = counted(len(self.columns), "column was", "columns were")
        return f"{how_many} unlike the others, and so not read as calls: {listing(self.columns)}."


class RowsNotCalls(NamedTuple):
    lines: list[int]
    starts: list[str]

    @property
    def text(self) -> str:
        how_many = counted(len(self.lines), "row was", "rows were")
        rows = [f"line {line} ({start})" for line, start in zip(self.lines, self.starts, strict=True)]
        return f"{how_many} left out as a heading, a remark or a total: {listing(rows)}."


class HomozygotesWrittenOnce(NamedTuple):
    n_calls: int

    @property
    def text(self) -> str:
        return (
            f"{self.n_calls:,} calls have only their first allele, and none has the same allele twice. They"
            " were read as homozygotes."
        )


class FewerAlleles(NamedTuple):
    n_calls: int
    ploidy: int

    @property
    def text(self) -> str:
        how_many = counted(self.n_calls, "call has", "calls have")
        return f"{how_many} fewer than {self.ploidy} alleles. Only the alleles that are written were counted."


class AllelePerIndividual(NamedTuple):
    locus: str
    n_alleles: int
    n_individuals: int

    @property
    def text(self) -> str:
        return (
            f"The locus {self.locus!r} has {self.n_alleles:,} alleles in {self.n_individuals:,} individuals,"
            " who share almost none. It looks like a column of ids, positions or measurements."
        )


class PloidyUnsupported(NamedTuple):
    ploidy: int

    @property
    def text(self) -> str:
        return f"The calls were read with a ploidy of {self.ploidy}, but all of them look diploid."


class NoHomozygotes(NamedTuple):
    n_expected: int

    @property
    def text(self) -> str:
        return (
            f"No call is homozygous, where about {self.n_expected:,} should be. Alleles of different loci"
            " seem to have been paired."
        )
