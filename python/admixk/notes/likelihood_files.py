"""Notes from reading genotype likelihoods, and on the choice between a VCF's calls and its likelihoods."""

from typing import NamedTuple

from admixk.errors import counted, listing

TO_CHOOSE_CALLS = "--no-likelihoods (likelihoods=False in Python)"
TO_CHOOSE_LIKELIHOODS = "--likelihoods (likelihoods=True in Python)"
# Why biased calls were kept, by the core's name for the reason.
OBSTACLES = {
    "imputed": "they are imputed",
    "incomplete": "many have more than two alleles or no likelihoods",
    "filtered": "a filter has already made many of them missing",
}
# Why records have no likelihoods, by the core's name for the reason.
RECORD_FAULTS = {
    "multiallelic": "more than two alleles",
    "invariant": "only one allele",
    "without_likelihoods": "none of PL, GL and AD",
}


def _bias(n_shallow: int) -> str:
    return f"so few reads in {counted(n_shallow, 'sample')} that calls miss over a tenth of the heterozygotes"


class LikelihoodsChosen(NamedTuple):
    n_shallow: int

    @property
    def text(self) -> str:
        return (
            f"Genotype likelihoods were used, not the calls: the first records have {_bias(self.n_shallow)}."
            f" To use the calls, give {TO_CHOOSE_CALLS}."
        )


class CallsUsedInstead(NamedTuple):
    purpose: str
    n_shallow: int

    @property
    def text(self) -> str:
        return (
            f"The file's calls were used for {self.purpose}, as genotype likelihoods cannot serve. But the"
            f" first records have {_bias(self.n_shallow)}, and low depth can then look like inbreeding or"
            " structure."
        )


class OnlyLikelihoods(NamedTuple):
    @property
    def text(self) -> str:
        return "Genotype likelihoods were used, since the first records have no calls."


class CallsDeepEnough(NamedTuple):
    @property
    def text(self) -> str:
        return (
            "The calls were used, since the first records have enough reads for them. To use genotype"
            f" likelihoods, give {TO_CHOOSE_LIKELIHOODS}."
        )


class LikelihoodsUnusable(NamedTuple):
    @property
    def text(self) -> str:
        return (
            "The calls were used, since the file's genotype likelihoods are of polyploids or cannot be read."
            f" To see where, give {TO_CHOOSE_LIKELIHOODS}."
        )


class ShallowCallsKept(NamedTuple):
    n_shallow: int
    obstacle: str

    @property
    def text(self) -> str:
        return (
            f"The calls were used, since {OBSTACLES[self.obstacle]}. But the first records have"
            f" {_bias(self.n_shallow)}, and depth can then look like structure. To use genotype likelihoods,"
            f" give {TO_CHOOSE_LIKELIHOODS}."
        )


class RecordsLeftOut(NamedTuple):
    fault: str
    n_records: int
    examples: list[str]

    @property
    def text(self) -> str:
        return (
            f"The genotype likelihoods leave out {counted(self.n_records, 'record')} with"
            f" {RECORD_FAULTS[self.fault]}, starting with {listing(self.examples)}."
        )


class CallsWithoutLikelihoods(NamedTuple):
    n_calls: int

    @property
    def text(self) -> str:
        return f"Read as missing: {counted(self.n_calls, 'call')} with no value in PL, GL or AD."


class PosteriorsAsLikelihoods(NamedTuple):
    @property
    def text(self) -> str:
        return (
            "By its name, this file holds genotype probabilities, which were read as likelihoods. Their prior"
            " then counts twice, and hides structure. Use the likelihoods if you have them: ANGSD's -doGlf 2."
        )
