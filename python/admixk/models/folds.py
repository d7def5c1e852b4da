"""Which calls each cross-validation fold hides."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from admixk import _core, work
from admixk.arguments import one_of, whole_number
from admixk.data.genotypes import Genotypes
from admixk.errors import AdmixkError

MAX_FOLDS = _core.MAX_FOLDS
# With two folds and only two blocks, half the individuals would share no training locus with the rest, and
# cross-validation chose K = 1 on clear structure.
BLOCKS_FOR_TWO_FOLDS = 8
# Two chromosomes would be two such blocks.
MIN_CHROMOSOMES = 3
# As in ADMIXTURE. Each fold's fit then sees four fifths of the calls.
DEFAULT_FOLDS = 5
DEFAULT_HOLDOUT = "blocks"
# From this many genotypes one fold picks the K that five pick, but for ties. From a million on, 1.5% of
# simulated folds picked another.
MIN_GENOTYPES_FOR_ONE_FOLD = 8_000_000
# Its standard error is from 16 parts of the loci, each of which needs a few runs of 256.
MIN_LOCI_FOR_ONE_FOLD = 10_000

Holdout = Literal["blocks", "entries", "chromosomes", "individuals"]


@dataclass(frozen=True, eq=False)
class Layout:
    """How calls are divided among folds, in a form that can be sent to a worker.

    Attributes:
        cells: Each locus's block, if blocks are to be dealt to folds at random. Otherwise individuals x loci,
            with each call's fold, from 0.
        whole_individuals: Whether a fold hides whole individuals, and scores each on one of two blocks.
    """

    n_folds: int
    n_individuals: int
    cells: NDArray[Any]
    seed: int = 0
    whole_individuals: bool = False

    def folds(self) -> _core.Folds:
        if self.cells.ndim == 2:
            return _core.Folds.explicit(self.cells, self.n_folds)
        return _core.Folds.deal(
            self.n_individuals, self.cells, self.n_folds, self.seed, self.whole_individuals
        )

    @cached_property
    def digest(self) -> str:
        return work.digest(self.n_folds, self.cells, self.seed, self.whole_individuals)


def is_one_fold_enough(g: Genotypes, holdout: str) -> bool:
    """Whether the first default fold can stand for all. Folds of whole individuals differ too much."""
    is_large = g.n_loci >= MIN_LOCI_FOR_ONE_FOLD and g.n_individuals * g.n_loci >= MIN_GENOTYPES_FOR_ONE_FOLD
    return is_large and holdout == "blocks"


def lay_out(g: Genotypes, folds: int | ArrayLike | None, holdout: str, seed: int) -> Layout | None:
    """The folds for a count or for an array of fold numbers. A count of 0 gives none."""
    one_of("holdout", holdout, get_args(Holdout))
    if folds is None:
        folds = DEFAULT_FOLDS
    if np.ndim(folds) > 0:
        return _explicit(g, np.asarray(folds))
    n_folds = whole_number("folds", folds, 0, MAX_FOLDS)
    if n_folds == 0:
        return None
    if n_folds == 1:
        raise AdmixkError("One fold would hide every call. Use 2 or more folds, or 0 for none.")

    if holdout == "entries":
        blocks = np.arange(g.n_loci, dtype=np.uintp)
    elif holdout == "chromosomes":
        blocks = _chromosomes(g, n_folds)
    elif holdout == "individuals":
        if n_folds > g.n_individuals or g.n_loci < 2:
            raise AdmixkError(
                f'holdout="individuals" with {n_folds} folds needs {n_folds} individuals and two loci.'
            )
        blocks = _linkage_blocks(g, 2)
    else:
        blocks = _linkage_blocks(g, BLOCKS_FOR_TWO_FOLDS if n_folds == 2 else n_folds)
    return Layout(n_folds, g.n_individuals, blocks, seed, whole_individuals=holdout == "individuals")


def _linkage_blocks(g: Genotypes, n_folds: int) -> NDArray[np.uintp]:
    """Each locus's block of adjacent loci, for dealing to that many folds."""
    loci = g.loci.with_row_index("row").select(
        # Contigs are numbered in order of appearance, so that those adjacent in the file stay adjacent.
        contig=pl.col("row").min().over("contig").cast(pl.UInt32),
        position=pl.col("position").fill_null(0),
    )
    return _core.linkage_blocks(loci["contig"].to_numpy(), loci["position"].to_numpy(), n_folds)


def _chromosomes(g: Genotypes, n_folds: int) -> NDArray[np.uintp]:
    """Each locus's chromosome, numbered from the longest, so that the folds get about equally many loci."""
    names = g.loci["contig"]
    _, contig_of_locus, sizes = np.unique(
        names.fill_null("").to_numpy(), return_inverse=True, return_counts=True
    )
    if len(sizes) < max(n_folds, MIN_CHROMOSOMES):
        n_named = names.drop_nulls().n_unique()
        fewer_folds = f"{len(sizes)} folds, or " if len(sizes) >= MIN_CHROMOSOMES else ""
        raise AdmixkError(
            f'holdout="chromosomes" needs a chromosome for each of the {n_folds} folds, and three in all. The'
            f' data name {n_named or "none"}. Use {fewer_folds}holdout="blocks".'
        )
    longest_first = np.argsort(-sizes, kind="stable")
    rank_of_contig = np.argsort(longest_first)
    return rank_of_contig[contig_of_locus].astype(np.uintp)


def _explicit(g: Genotypes, numbers: NDArray[np.generic]) -> Layout:
    """From the user's own fold for each call, numbered from 1."""
    shape = (g.n_individuals, g.n_loci)
    if numbers.shape != shape:
        raise AdmixkError(f"An array of folds must be individuals x loci, {shape}, not {numbers.shape}.")
    used = np.unique(numbers)
    if not 2 <= len(used) <= MAX_FOLDS or used.tolist() != list(range(1, len(used) + 1)):
        raise AdmixkError(
            f"Folds must be numbered 1, 2, 3 and so on without gaps, 2 to {MAX_FOLDS} of them. "
            f"The array has {len(used)} different values, from {used[0]} to {used[-1]}."
        )
    return Layout(len(used), g.n_individuals, numbers.astype(np.uint8) - np.uint8(1))
