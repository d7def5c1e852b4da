"""Kinds of marker, and gene copies drawn at them.

What drifts is a block with several haplotypes. An unlinked SNP is a block with two, a microsatellite one
with many, and linked SNPs are read off the haplotypes of their block.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from worlds.chance import Array, integer, log_uniform, pick, uniforms
from worlds.detection import degrees_of_freedom, informativeness

MAX_SNPS = 4000
MAX_BLOCK = 60


@dataclass(frozen=True)
class Markers:
    """A panel of loci.

    Attributes:
        ancestral: Haplotypes x blocks, the frequencies in the common ancestor.
        blocks: Each locus's block.
        independent_loci: How many unlinked, common SNPs would say as much.
        layout: What the table of loci shows: "unmapped", "contigs" (one a block) or "chromosomes".
        patterns: Haplotypes x loci, the allele of each linked SNP.
        crossover: The chance that a gene copy changes haplotype within a block.
    """

    kind: str
    ancestral: Array
    blocks: Array
    independent_loci: float
    layout: str
    design: str
    patterns: Array | None = None
    crossover: float = 0

    def copies(self, p: Array, pools: Array, inbreeding: Array, random: Generator) -> Array:
        """Alleles as ploidy x individuals x loci. `pools` is the row of `p` that each copy comes from."""
        cumulative = p[:, :-1].cumsum(1) if p.shape[1] > 2 else p[:, :1]
        haplotypes = draw_haplotypes(cumulative, pools, random)
        if self.patterns is None:
            return inbred(haplotypes, self.blocks, inbreeding, random)
        haplotypes = haplotypes.take(self.blocks, 2)
        if self.crossover:
            lengths = np.bincount(self.blocks)
            along = np.arange(len(self.blocks)) - (lengths.cumsum() - lengths)[self.blocks] + 0.5
            along = (self.crossover * along / lengths[self.blocks]).astype(np.float32)
            is_past = uniforms(random, *pools.shape, len(lengths)).take(self.blocks, 2) < along
            others = draw_haplotypes(cumulative, pools, random).take(self.blocks, 2)
            haplotypes += is_past * (others - haplotypes)
        # A SNP's alleles on all haplotypes fit in the bits of one byte.
        bits = np.packbits(self.patterns, axis=0, bitorder="little")[0]
        alleles = ((bits >> haplotypes.view(np.uint8)) & 1).view(np.int8)
        return inbred(alleles, self.blocks, inbreeding, random)


def draw_haplotypes(cumulative: Array, pools: Array, random: Generator) -> Array:
    draws = uniforms(random, *pools.shape, cumulative.shape[2])
    haplotypes = np.zeros(draws.shape, np.int8)
    for haplotype in range(cumulative.shape[1]):
        haplotypes += (draws >= cumulative[:, haplotype][pools]).view(np.int8)
    return haplotypes


def inbred(copies: Array, blocks: Array, inbreeding: Array, random: Generator) -> Array:
    if not inbreeding.any():
        return copies
    identical = uniforms(random, len(inbreeding), blocks[-1] + 1) < inbreeding[:, None]
    return copies + identical.take(blocks, 1) * (copies[0] - copies)


def snps(random: Generator, n: int, n_loci: int) -> Markers:
    design = pick(random, {"uniform": 0.5, "neutral": 0.5})
    if design == "uniform":
        p = random.uniform(0.05, 0.95, n_loci)
    else:
        rarest = max(1 / (2 * n), pick(random, {0.002: 0.5, 0.02: 0.3, 0.05: 0.2}))
        p = np.exp(random.uniform(np.log(rarest), np.log(1 - rarest), n_loci))
    ancestral = np.array([1 - p, p], np.float32)
    independent = degrees_of_freedom(informativeness(ancestral, n))
    layout = pick(random, {"contigs": 0.5, "unmapped": 0.5})
    return Markers("snps", ancestral, np.arange(n_loci), independent, layout, design)


def linked(random: Generator, n: int, n_loci: int) -> Markers:
    design = pick(random, {"blocks": 0.55, "rad": 0.45})
    if design == "rad":
        lengths = random.geometric(random.uniform(0.3, 0.6), n_loci).clip(max=5)
        layout = pick(random, {"contigs": 0.5, "chromosomes": 0.2, "unmapped": 0.3})
    else:
        typical = log_uniform(random, 3, np.clip(n_loci / 60, 4, 20))
        lengths = random.geometric(1 / typical, n_loci).clip(max=MAX_BLOCK)
        layout = pick(random, {"chromosomes": 0.65, "unmapped": 0.35})
    blocks = np.arange(n_loci).repeat(lengths)[:n_loci]
    n_haplotypes = integer(random, 4, 8)
    alpha = np.full(n_haplotypes, random.uniform(0.7, 3))
    ancestral = random.dirichlet(alpha, blocks[-1] + 1).T.astype(np.float32, order="C")
    # A mutation marks a clade, which is a run of haplotypes. Small clades are the commonest.
    sizes = np.arange(1, n_haplotypes)
    size = random.choice(sizes, n_loci, p=1 / sizes / (1 / sizes).sum())
    first = random.integers(n_haplotypes - size + 1)
    haplotypes = np.arange(n_haplotypes)[:, None]
    patterns = (haplotypes >= first) & (haplotypes < first + size)
    # Neighbouring SNPs often lie on the same branch.
    is_new = (random.random(n_loci) > random.uniform(0.1, 0.6)) | (np.diff(blocks, prepend=-1) > 0)
    patterns = patterns[:, np.maximum.accumulate(np.arange(n_loci) * is_new)]
    independent = independent_snps(ancestral[:, blocks], patterns, blocks, n)
    crossover = 0 if design == "rad" else random.uniform(0.3, 1)
    return Markers("linked", ancestral, blocks, independent, layout, design, patterns, crossover)


def independent_snps(haplotypes: Array, patterns: Array, blocks: Array, n: int) -> float:
    """The number of SNPs over their mean LD score. Crossovers are ignored, which errs on the safe side."""
    p = (haplotypes * patterns).sum(0).clip(1e-6, 1 - 1e-6)
    vectors = ((patterns - p) * np.sqrt(haplotypes / (p * (1 - p)))).T
    starts = np.flatnonzero(np.diff(blocks, prepend=-1))
    total_r2 = np.square(np.add.reduceat(vectors[:, :, None] * vectors[:, None], starts)).sum()
    return float(informativeness(p, n).sum() * len(p) / total_r2)


def microsatellites(random: Generator, n: int, n_loci: int) -> Markers:
    most = integer(random, 6, 20)
    n_alleles = random.integers(max(4, most // 3), most + 1, n_loci)
    weights = random.standard_gamma(random.uniform(0.6, 2), (most, n_loci))
    weights *= np.arange(most)[:, None] < n_alleles
    ancestral = (weights / weights.sum(0)).astype(np.float32)
    independent = degrees_of_freedom(informativeness(ancestral, n))
    return Markers("microsatellites", ancestral, np.arange(n_loci), independent, "unmapped", "repeats")


def any_markers(random: Generator, n: int, kind: str, min_snps: int, max_snps: int) -> Markers:
    if kind == "microsatellites":
        return microsatellites(
            random, n, 200 if random.random() < 0.06 else round(log_uniform(random, 9, 60))
        )
    n_loci = round(log_uniform(random, min_snps, max_snps))
    return snps(random, n, n_loci) if kind == "snps" else linked(random, n, n_loci)
