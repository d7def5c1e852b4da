"""Notes from reading and writing the files of PLINK, EIGENSOFT and ADMIXTURE."""

from typing import NamedTuple

from admixk.errors import counted, listing


class NegativePositions(NamedTuple):
    loci: list[str]

    @property
    def text(self) -> str:
        how_many = counted(len(self.loci), "locus was", "loci were")
        return f"{how_many} left out, as a negative position tells PLINK to: {listing(self.loci)}."


class MissingCodeInferred(NamedTuple):
    code: str

    @property
    def text(self) -> str:
        return (
            f"{self.code} was read as the missing code, as it never pairs with an allele. If it is one, give"
            " --missing=0."
        )


class ZeroIsAllele(NamedTuple):
    @property
    def text(self) -> str:
        return "The alleles are 0 and 1, so 0 was not read as missing. If it is missing, give --missing=0."


class ShortPedigree(NamedTuple):
    n_columns: int
    id_column: int

    @property
    def text(self) -> str:
        return (
            f"The .ped has {counted(self.n_columns, 'column')} before the alleles, and not the usual 6."
            f" Column {self.id_column} was read as the id."
        )


class CommentedOut(NamedTuple):
    ids: list[str]

    @property
    def text(self) -> str:
        how_many = counted(len(self.ids), "individual was", "individuals were")
        return f"{how_many} left out, as a # before the line tells PLINK to: {listing(self.ids)}."


class IndividualsIgnored(NamedTuple):
    ids: list[str]

    @property
    def text(self) -> str:
        how_many = counted(len(self.ids), "individual was", "individuals were")
        return f"{how_many} left out, as the label Ignore tells EIGENSOFT to: {listing(self.ids)}."


class LastLociUnlisted(NamedTuple):
    loci: list[str]

    @property
    def text(self) -> str:
        return (
            f"The genotypes have no line for the last {counted(len(self.loci), 'locus', 'loci')} of the .snp"
            f" ({listing(self.loci)}), whose calls are therefore missing. Check that the file is whole."
        )


class RewrittenForPlink(NamedTuple):
    what: str
    examples: list[tuple[str, str]]

    @property
    def text(self) -> str:
        changes = listing((f"{old} as {new}" for old, new in self.examples), 3)
        return f"PLINK would refuse or misread some {self.what}, so they were written otherwise: {changes}."


class ContigsSplit(NamedTuple):
    contigs: list[str]

    @property
    def text(self) -> str:
        return (
            f"The loci of {listing(self.contigs, 3)} are not together. They were written in their order, so"
            " sort them with `plink --make-bed` before any other PLINK command."
        )


class DoubtfulLabel(NamedTuple):
    label: str
    is_cluster: bool

    @property
    def text(self) -> str:
        if self.is_cluster:
            return f"The label {self.label} was taken for a cluster, as - marks those who are unknown."
        return f"The label {self.label} was taken to mean unknown. If it names a cluster, rename it."


class CountedAlleleFound(NamedTuple):
    """`allele` is A1 or A2. It is known from the program that wrote the file, or else from the new data."""

    reference: str
    allele: str
    program: str | None

    @property
    def text(self) -> str:
        column = "fifth" if self.allele == "A1" else "sixth"
        reason = f"{self.program} writes them" if self.program else "the new genotypes fit far better so"
        return (
            f"{self.reference} was read as frequencies of {self.allele}, the .bim's {column} column, as"
            f" {reason}. --counted-allele overrides that."
        )
