"""Notes on diversity and Fst."""

from typing import NamedTuple

from admixk.errors import counted, listing


class FewBlocks(NamedTuple):
    n_blocks: int
    has_intervals: bool

    @property
    def text(self) -> str:
        how_many = counted(self.n_blocks, "independent locus or block", "independent loci or blocks")
        consequence = "the intervals are rough" if self.has_intervals else "there are no intervals"
        return f"With only {how_many}, {consequence}."


class ShortBlocks(NamedTuple):
    n_blocks: int

    @property
    def text(self) -> str:
        return (
            f"The loci span too little for blocks of 5 Mb, so the intervals come from {self.n_blocks} shorter"
            " ones. They are too narrow if linkage reaches across those."
        )


class TooFewCalls(NamedTuple):
    statistic: str
    names: list[str]

    @property
    def text(self) -> str:
        return f"There are too few calls at varying loci for the {self.statistic} of {listing(self.names)}."


class AllHaploid(NamedTuple):
    names: list[str]

    @property
    def text(self) -> str:
        return f"These have only haploid calls, and so no Ho or Fis: {listing(self.names)}."


class DiversityFromReads(NamedTuple):
    @property
    def text(self) -> str:
        return (
            "From genotype likelihoods, Ho and Fis have no intervals, and alleles are not counted: in a few"
            " reads, an error looks like a rare allele."
        )


class ClustersFromSameLoci(NamedTuple):
    @property
    def text(self) -> str:
        return (
            "The clusters were chosen to differ at these loci, which inflates a weak Fst between their"
            " members. The result's own fst table allows for that."
        )


class PairsThinned(NamedTuple):
    n_populations: int
    n_loci: int

    @property
    def text(self) -> str:
        return (
            f"Fst between the {self.n_populations:,} populations is from {self.n_loci:,} evenly spaced loci,"
            " to save time. admixk fst uses them all."
        )


class PairsSkipped(NamedTuple):
    n_populations: int

    @property
    def text(self) -> str:
        return (
            f"Fst between the {self.n_populations:,} populations was left out, to save time. Run admixk fst."
        )
