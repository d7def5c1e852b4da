"""Calls with their tables of individuals and loci."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NotRequired, Self, TypedDict, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import whole
from admixk.errors import counted, listing
from admixk.inputs import FromFiles
from admixk.notes import Note, sentences

if TYPE_CHECKING:
    from polars._typing import IntoExpr

# In `alleles`, the allele that individuals carry but that the file does not name, as in PLINK's .raw.
UNNAMED_ALLELE = "?"


@dataclass(frozen=True, eq=False)
class Truth:
    """What a simulation drew its genotypes from: individuals x sources, and sources x loci."""

    q: NDArray[np.float64]
    p: NDArray[np.float64]


# The step that leaves out the VCF records that failed FILTER.
FAILED_FILTER = "failed_filter"


class FilterStep(TypedDict):
    """One step of `admixk.qc`. `unit` is "individuals", "loci" or "genotypes". Only the first has `names`."""

    step: str
    setting: object
    unit: str
    removed: int
    left: int
    names: NotRequired[list[str]]


def note_filtered(entry: FilterStep, unit: tuple[str, str]) -> list[Note]:
    """What one filter removed, if anything. `unit` is its noun, in the singular and the plural."""
    if not entry["removed"]:
        return []
    if entry["step"] == FAILED_FILTER:
        why = "records that failed FILTER; --keep-failed keeps them"
    else:
        why = f"{entry['step']}: {entry['setting']}"
    who = f": {listing(entry['names'])}" if "names" in entry else ""
    return [Note("filtered", f"Left out {counted(entry['removed'], *unit)} ({why}){who}.")]


@dataclass(frozen=True, eq=False)
class VcfOrigin:
    """How to find the same calls in a VCF again, to filter on depth, or for what was not kept of it.

    Attributes:
        path: None for a pipe.
        scan: `_core.read_variants`, or what reads the file in its place, with the same arguments.
        fingerprint: Shows whether the file has changed.
        samples, records: Which of the file's are left, or None for all.
    """

    path: Path | None
    scan: Callable[..., "_core.Variants"]
    fingerprint: tuple[int, ...]
    samples: NDArray[np.bool_] | None = None
    records: NDArray[np.bool_] | None = None

    def keeping_samples(self, kept: NDArray[np.bool_]) -> Self:
        return replace(self, samples=_narrowed(self.samples, kept))

    def keeping_records(self, kept: NDArray[np.bool_]) -> Self:
        return replace(self, records=_narrowed(self.records, kept))


def _narrowed(left: NDArray[np.bool_] | None, kept: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
    """A mask over the whole file, from one and a mask over what that left."""
    if left is None:
        return kept
    # Data that were subset by other means no longer fit the mask. That is refused only if it matters.
    if left.sum() != len(kept):
        return None
    narrowed = left.copy()
    narrowed[left] = kept
    return narrowed


@dataclass(frozen=True, eq=False)
class Dataset(FromFiles):
    """The fields of `Genotypes`, which documents them. A reader makes one, and `read` completes it."""

    calls: _core.Calls = field(repr=False)
    individuals: pl.DataFrame = field(repr=False)
    loci: pl.DataFrame = field(repr=False)
    name: str = "genotypes"
    source: str | None = None
    layout: str = "array"
    remarks: tuple[Note, ...] = ()
    filters: tuple[FilterStep, ...] = ()
    keeps_failed: bool = False
    has_ids: bool = True
    truth: Truth | None = None
    origin: VcfOrigin | None = field(default=None, repr=False)
    has_dropout: bool = field(default=False, repr=False)
    stated_haploids: tuple[str, ...] = field(default=(), repr=False)
    found_haploids: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        # The class is frozen, so its fields cannot be assigned in the usual way.
        vars(self).update(individuals=whole(self.individuals), loci=whole(self.loci))

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed or left out in reading and filtering."""
        return tuple(sentences(self.remarks))

    def noting(self, *notes: Note) -> Self:
        return replace(self, remarks=(*self.remarks, *notes))

    def rows_of(self, ids: tuple[str, ...]) -> list[int]:
        """The rows of those of these individuals that the data have."""
        if not ids:
            return []
        # In plain Python, since `to_array` calls this in forked processes, where Polars' threads would hang.
        wanted = set(ids)
        return [row for row, name in enumerate(self.individuals["individual"].to_list()) if name in wanted]

    @property
    def n_individuals(self) -> int:
        """The number of individuals, including any without calls."""
        return self.calls.n_individuals

    @property
    def n_loci(self) -> int:
        """The number of loci, including any that do not vary."""
        return self.calls.n_loci

    @property
    def has_likelihoods(self) -> bool:
        """Whether these are genotype likelihoods rather than calls."""
        return self.calls.has_likelihoods

    @cached_property
    def n_missing(self) -> int:
        """The number of genotypes with no allele called, or with three equal likelihoods."""
        n_called, _ = self.calls.individual_totals(None).T
        return self.n_individuals * self.n_loci - int(n_called.sum())

    @property
    def n_frequencies(self) -> int:
        """The number of columns of a fit's `p`."""
        return self.calls.n_frequencies

    @property
    def alleles(self) -> pl.DataFrame:
        """A row per column of a fit's `p`: `locus` and `allele`."""
        return allele_table(self.loci)


# A `Dataset`, or the `Genotypes` that extends it.
Data = TypeVar("Data", bound=Dataset)


def even_frequencies(calls: _core.Calls) -> NDArray[np.float64]:
    """A row of P in which each locus's alleles are equally common."""
    n_alleles = calls.n_alleles()
    if n_alleles.max() > 2:
        return np.repeat(1 / n_alleles, n_alleles)
    return np.full(calls.n_loci, 0.5)


def numbered_individuals(count: int) -> pl.DataFrame:
    """A table of individuals for data without ids: ind1, ind2 and so on."""
    return pl.select(individual=pl.format("ind{}", pl.int_range(1, count + 1)))


def locus_table(
    n_loci: int,
    *,
    locus: "IntoExpr" = None,
    contig: "IntoExpr" = None,
    position: "IntoExpr" = None,
    alleles: "IntoExpr" = None,
) -> pl.DataFrame:
    """The table of loci.

    A locus without a name is named by its number. The alleles are 0 and 1 by default, and where a locus
    has two, the second is counted.
    """
    labels = pl.col("alleles")
    table = pl.select(row=pl.int_range(1, n_loci + 1)).with_columns(
        locus=locus,
        contig=contig,
        position=position,
        alleles=pl.lit(["0", "1"]) if alleles is None else alleles,
    )
    return table.select(
        locus=pl.col("locus").cast(pl.String).fill_null(pl.format("locus{}", "row")),
        contig=pl.col("contig").cast(pl.String),
        position=pl.col("position").cast(pl.Int64),
        counted_allele=pl.when(labels.list.len() == 2).then(labels.list.last()),
        alleles=labels,
    )


def site_columns(sites: "_core.Sites") -> pl.DataFrame:
    """The core's sites, which come as a text for each column, with a line for each site."""
    texts = pl.DataFrame({name: [text] for name, text in sites.items() if name != "position"})
    lines = {name: pl.col(name).str.split("\n").explode() for name in texts.columns}
    lines["alleles"] = lines["alleles"].str.split("\t")
    return texts.select(**lines).head(-1).with_columns(position=sites["position"])


def allele_labels(observed: list[str]) -> list[str]:
    """A locus's entry in `alleles`. Each locus has at least two, so "." stands for any that was not seen."""
    return observed + ["."] * (2 - len(observed))


def allele_table(loci: pl.DataFrame) -> pl.DataFrame:
    """A row per column of P: each counted allele or, if any locus has more than two, every allele."""
    if (loci["alleles"].list.len() > 2).any():
        return loci.select("locus", allele="alleles").explode("allele")
    return loci.select("locus", allele="counted_allele")


def samples_checksum(individuals: pl.DataFrame) -> str:
    return hashlib.sha256(repr(individuals.rows()).encode()).hexdigest()
