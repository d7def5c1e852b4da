"""Notes from `tess`."""

from typing import NamedTuple

from admixk.errors import counted, listing


class Unsmoothed(NamedTuple):
    ids: list[str]

    @property
    def text(self) -> str:
        who = counted(len(self.ids), "individual")
        return f"No coordinates, so ancestry from the genotypes alone, for {who}: {listing(self.ids)}."


class SharesOfLikeliest(NamedTuple):
    @property
    def text(self) -> str:
        return (
            "Least squares needs calls, so tess used each likeliest genotype's shares of the alleles. Those"
            " are right on average, though noisier than calls."
        )


class SitesPooled(NamedTuple):
    n_sites: int
    n_kept: int

    @property
    def text(self) -> str:
        return f"The graph of neighbours pooled {self.n_sites:,} sites into {self.n_kept:,}."


class UnclearClusters(NamedTuple):
    k: int
    n_clear: int

    @property
    def text(self) -> str:
        shown = f"only {self.n_clear} clusters" if self.n_clear > 1 else "no structure"
        return (
            f"At K = {self.k}, the genotypes clearly show {shown}. Clusters that they do not tell"
            " apart share their ancestry about evenly. Use a smaller K."
        )


class ErrorStillFalling(NamedTuple):
    k: int

    @property
    def text(self) -> str:
        return (
            f"The cross-validation error is still falling at K = {self.k}, the largest tried. On a gradient"
            " it often has no minimum, and K then sets only the map's detail."
        )


class RoundsCapped(NamedTuple):
    k: int
    rounds: int

    @property
    def text(self) -> str:
        return f"The fit of tess at K = {self.k} had not settled after {self.rounds} rounds. Try a smaller K."


class NumberedBySize(NamedTuple):
    k: int

    @property
    def text(self) -> str:
        return (
            f"The sweep has no fit of these individuals at K = {self.k}, so the clusters are numbered by"
            " size, and their colours may differ from its."
        )
