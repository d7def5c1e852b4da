"""Notes on the individuals and loci that are left out, by a filter, by the screen or for want of calls."""

from typing import NamedTuple

from admixk.errors import counted, listing

# The step that leaves out the VCF records that failed FILTER.
FAILED_FILTER = "failed_filter"
# Each reason for which the screen sets something aside, with its noun in the singular and the plural.
REASONS = {
    "duplicate": ("duplicate", "duplicates"),
    "relative": ("close relative", "close relatives"),
    "outgroup": ("outgroup individual", "outgroup individuals"),
    "outlier": ("outlying individual", "outlying individuals"),
    "low_depth": ("individual of low depth", "individuals of low depth"),
    "outlier_loci": ("outlier locus", "outlier loci"),
}


class Filtered(NamedTuple):
    """What one filter removed. `unit` is a noun, singular and plural. Only individuals have `names`."""

    step: str
    setting: object
    n_removed: int
    unit: tuple[str, str]
    names: list[str]

    @property
    def text(self) -> str:
        if self.step == FAILED_FILTER:
            why = "records that failed FILTER; --keep-failed keeps them"
        else:
            why = f"{self.step}: {self.setting}"
        who = f": {listing(self.names)}" if self.names else ""
        return f"Left out {counted(self.n_removed, *self.unit)} ({why}){who}."


class CallsNotJudged(NamedTuple):
    step: str
    fields: str
    n_calls: int

    @property
    def text(self) -> str:
        return f"Kept {counted(self.n_calls, 'call')} without {self.fields}, which {self.step} cannot judge."


class UnknownIds(NamedTuple):
    origin: str
    ids: list[str]

    @property
    def text(self) -> str:
        return f"The genotypes lack {counted(len(self.ids), 'id')} in {self.origin}: {listing(self.ids)}."


class UnknownContigs(NamedTuple):
    unknown: list[str]
    known: list[str]

    @property
    def text(self) -> str:
        return f"No loci lie on {listing(self.unknown)}. The contigs are {listing(self.known)}."


class ContigsTranslated(NamedTuple):
    """`asked_for` has, for each contig of the data, the name or number by which it was chosen."""

    asked_for: dict[str, str]

    @property
    def text(self) -> str:
        pairs = listing(f"{contig} for {asked}" for contig, asked in self.asked_for.items())
        return (
            f"By PLINK's and EIGENSTRAT's numbering of human chromosomes, took contig {pairs}. For another"
            " species, name the contigs as the file does."
        )


class NoCalls(NamedTuple):
    ids: list[str]

    @property
    def text(self) -> str:
        return f"No calls, so no ancestry, for {counted(len(self.ids), 'individual')}: {listing(self.ids)}."


class FewCalls(NamedTuple):
    """Individuals with under `min_share` of the calls that the median individual has."""

    ids: list[str]
    min_share: float

    @property
    def text(self) -> str:
        who = f"{counted(len(self.ids), 'individual')} with under {self.min_share:.0%} of the median's calls"
        return f"{who} had no part in K or the verdict, and their ancestry is rough: {listing(self.ids, 5)}."


class ClosePairs(NamedTuple):
    pairs: list[tuple[str, str]]
    are_duplicates: bool

    @property
    def text(self) -> str:
        kind = "duplicates or clones" if self.are_duplicates else "close relatives"
        names = listing((f"{first} & {second}" for first, second in self.pairs), 3)
        found = counted(len(self.pairs), "pair")
        return f"Found {found} of {kind}, which can form clusters of their own: {names}."


class RelativesNotSought(NamedTuple):
    limit: int

    @property
    def text(self) -> str:
        return (
            f"With over {self.limit:,} individuals, duplicates and relatives were not looked for."
            " admixk.relatives does so at any size."
        )


class RelativesSoughtInSample(NamedTuple):
    limit: int
    n_compared: int

    @property
    def text(self) -> str:
        return (
            f"With over {self.limit:,} individuals, duplicates and relatives were looked for only among"
            f" {self.n_compared:,}, which include any small distinct group. admixk.relatives compares all."
        )


class SetAside(NamedTuple):
    reason: str
    ids: list[str]

    @property
    def text(self) -> str:
        return f"Set aside {counted(len(self.ids), *REASONS[self.reason])}: {listing(self.ids, 5)}."


class ScreenDropped(NamedTuple):
    n_left: int
    k: int

    @property
    def text(self) -> str:
        return (
            f"The screen was not applied: it would leave only {counted(self.n_left, 'individual')} for"
            f" K = {self.k}. Give a smaller K."
        )
