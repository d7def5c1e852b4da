"""Sampled gene copies, and the Genotypes that a user would have of them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator

from admixk import Genotypes, _core
from admixk.io.dataset import locus_table
from admixk.simulate.sources import assemble
from worlds.chance import Array, integer, log_uniform, uniforms


def no_indices() -> Array:
    return np.zeros(0, int)


@dataclass(frozen=True)
class Sample:
    """What artefacts act on.

    Attributes:
        copies: Ploidy x individuals x loci.
        loci: Each locus's number among the markers, of which those that do not vary are left out.
        lost: Individuals x loci, the calls that an artefact makes missing.
    """

    copies: Array
    places: Array
    regions: Array
    loci: Array
    blocks: Array
    layout: str
    lost: Array | None = None
    artefact_rows: Array = field(default_factory=no_indices)
    artefact_loci: Array = field(default_factory=no_indices)
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def n(self) -> int:
        return int(self.copies.shape[1])

    @property
    def n_loci(self) -> int:
        return int(self.copies.shape[2])

    def joined_by(self, copies: Array, places: Array) -> "Sample":
        """With further individuals, which belong to an artefact."""
        return replace(
            self,
            copies=np.concatenate([self.copies, copies], axis=1),
            places=np.vstack([self.places, places]),
            regions=np.r_[self.regions, np.full(len(places), -1)],
            artefact_rows=np.r_[self.artefact_rows, self.n + np.arange(len(places))],
        )


def missing_calls(random: Generator, n: int, n_loci: int, rate: float) -> Array:
    """Some individuals and some loci fail more often than others."""
    by_individual = random.gamma(3, rate / 3, (n, 1)).astype(np.float32)
    by_locus = random.gamma(2, 1 / 2, n_loci).astype(np.float32)
    return uniforms(random, n, n_loci) < np.minimum(by_individual * by_locus, 0.8)


def coordinates(random: Generator, places: Array) -> pl.DataFrame:
    """In arbitrary units, or in degrees."""
    centred = places - places.mean(0)
    x, y = (centred / max(np.abs(centred).max(), 1e-9)).T
    if random.random() < 0.6:
        extent = log_uniform(random, 1, 1000)
        return pl.DataFrame({"x": extent * (1 + x), "y": extent * (1 + y)})
    degrees = log_uniform(random, 0.1, 15)
    latitude = random.uniform(-50, 50)
    longitude = random.uniform(-140, 140) + degrees * x / np.cos(np.radians(latitude))
    return pl.DataFrame({"longitude": longitude, "latitude": latitude + degrees * y})


def genetic_map(random: Generator, blocks: Array, layout: str) -> dict[str, pl.Series]:
    """The columns `contig` and `position`, if the layout has them."""
    if layout == "unmapped":
        return {}
    starts_block = np.diff(blocks, prepend=-1) != 0
    contigs = starts_block.cumsum() - 1
    if layout == "contigs":
        gaps = random.integers(1, 30, len(blocks))
    else:
        contigs = contigs * integer(random, 3, 24) // (contigs[-1] + 1)
        gaps = random.integers(100, 5000, len(blocks)) * np.where(starts_block, 100, 1)
    along = gaps.cumsum()
    positions = along - (along - gaps)[np.searchsorted(contigs, contigs)]
    return {"contig": pl.Series(contigs + 1), "position": pl.Series(positions)}


def pack(copies: Array, missing: Array, is_snp: bool) -> tuple[_core.Calls, list[list[str]] | None]:
    """The calls, and for microsatellites each locus's alleles."""
    builder = _core.Builder(copies.shape[1])
    if is_snp and len(copies) == 2:
        dosages = (copies[0] + copies[1]) | -missing.view(np.int8)
        builder.push_dosages(np.ascontiguousarray(dosages.T))
        return builder.finish(), None
    called = np.where(missing, -1, copies).T.astype(np.int32, order="C")
    if is_snp:
        builder.push_copies(called, [[0, 1]] * len(called))
        return builder.finish(), None
    alleles = [np.flatnonzero(np.bincount(locus.ravel() + 1)[1:]).tolist() for locus in called]
    alleles = [seen if len(seen) > 1 else sorted({*seen, 0, 1}) for seen in alleles]
    builder.push_copies(called, alleles)
    return builder.finish(), [[str(100 + 2 * allele) for allele in seen] for seen in alleles]


def genotypes(
    copies: Array, missing: Array, is_snp: bool, columns: pl.DataFrame | None, mapped: dict[str, pl.Series]
) -> Genotypes:
    calls, names = pack(copies, missing, is_snp)
    g = assemble(calls, pl.DataFrame({"x": np.zeros(calls.n_individuals)}) if columns is None else columns)
    alleles = pl.lit(["A", "C"]) if names is None else pl.Series(names)
    individuals = g.individuals.select("individual") if columns is None else g.individuals
    return replace(g, individuals=individuals, loci=locus_table(calls.n_loci, alleles=alleles, **mapped))
