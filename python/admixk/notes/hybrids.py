"""Notes on hybrids between two parents."""

from typing import NamedTuple

from admixk.errors import counted, listing

# The confused pairs of classes that a note names, of up to 15.
MAX_PAIRS = 4


class ParentsFromClusters(NamedTuple):
    k: int
    min_purity: float

    @property
    def text(self) -> str:
        return (
            f"Each parent's members are those with {self.min_purity:.0%} or more of their ancestry in its"
            f" cluster at K = {self.k}."
        )


class ImpureMembers(NamedTuple):
    ids: list[str]

    @property
    def text(self) -> str:
        return (
            f"Left {counted(len(self.ids), 'member')} out of the parents' frequencies, for having much"
            f" ancestry of the other parent: {listing(self.ids)}. The table still scores them."
        )


class RelatedMembers(NamedTuple):
    ids: list[str]

    @property
    def text(self) -> str:
        return (
            f"Left {counted(len(self.ids), 'member')} out of the parents' frequencies, for being a duplicate"
            f" or close relative of another: {listing(self.ids)}. The table still scores them."
        )


class MixedParent(NamedTuple):
    name: str

    @property
    def text(self) -> str:
        return (
            f"Half or more of {self.name} have much ancestry of the other parent, so indices are measured"
            " from a mixture. Choose purer parents, or use fitted clusters."
        )


class Uninformed(NamedTuple):
    ids: list[str]

    @property
    def text(self) -> str:
        return (
            f"There is no hybrid index for {counted(len(self.ids), 'individual')} without a call at any locus"
            f" that varies in the parents: {listing(self.ids)}."
        )


class NotDiploid(NamedTuple):
    ids: list[str]

    @property
    def text(self) -> str:
        return (
            f"Only diploids have a hybrid class, which leaves {counted(len(self.ids), 'individual')} with an"
            " index but no class. A haploid has no pair of copies, and what a polyploid's gametes hold"
            " depends on how its chromosomes pair."
        )


class ForeignAlleles(NamedTuple):
    ids: list[str]

    @property
    def text(self) -> str:
        return (
            f"Many alleles that neither parent has point to a third source, or to poor calls, in"
            f" {counted(len(self.ids), 'individual')}: {listing(self.ids)}. Their indices may mean little."
        )


class TooHomozygous(NamedTuple):
    population: str
    heterozygosity: float
    expected: float

    @property
    def text(self) -> str:
        return (
            f"Population {self.population} looks like a third source, or an inbred or long isolated mixture,"
            f" and not like recent hybrids. Its heterozygosity between the parents is"
            f" {self.heterozygosity:.2f}, where its indices imply {self.expected:.2f} or more."
        )


class NoClassFits(NamedTuple):
    ids: list[str]

    @property
    def text(self) -> str:
        return (
            f"No class fits {counted(len(self.ids), 'individual')} (fits_class is false):"
            f" {listing(self.ids)}."
            " Later generations, a third source, inbreeding and allelic dropout all have that effect."
        )


class DependentLoci(NamedTuple):
    inflation: float

    @property
    def text(self) -> str:
        return (
            f"Within the parents, {self.inflation:,.1f} loci vary as one would, because of linkage,"
            " inbreeding, relatives or structure. Intervals and probabilities allow for that."
        )


class ClassesConfused(NamedTuple):
    """`pairs` has two classes and the share of each that would be taken for the other."""

    pairs: list[tuple[str, str, float]]

    @property
    def text(self) -> str:
        pairs = listing((f"{a} and {b} ({error:.0%})" for a, b, error in self.pairs), MAX_PAIRS)
        return (
            "These markers and parent samples cannot tell all hybrid classes apart. Expect confusion between"
            f" {pairs}. Go by the probabilities and intervals, or add loci or parents."
        )
