"""Two parent populations and crosses between them, for the tests and for benches/hybrid_study.py."""

from dataclasses import dataclass

import numpy as np
import polars as pl

import admixk

# The ancestry from parent A of the individuals that made each of the two gametes. A half is an F1.
PEDIGREES = {
    "parent_1": (1, 1),
    "parent_2": (0, 0),
    "f1": (1, 0),
    "f2": (0.5, 0.5),
    "backcross_1": (1, 0.5),
    "backcross_2": (0, 0.5),
}
ODD_ONES = {"second_backcross": (1, 0.75), "third_source": (0, 0)}
N_CHROMOSOMES = 20


@dataclass(frozen=True)
class World:
    """Balding-Nichols parents.

    Attributes:
        sizes: The individuals sampled from A and from B.
        skew: B's share of the drift. The two parents' Fst is `fst` at any value.
        shape: That of the ancestral frequencies' Dirichlet distribution. A small one makes rare alleles.
        repeats: Each locus is there so many times, as if in perfect linkage disequilibrium.
        linked: Ancestry comes in tracts, on 20 chromosomes of one Morgan.
        inbreeding: That of the parents' samples and of the other pure individuals.
        miscalls, dropout: The shares of copies that show another allele, and of calls that show one copy.
        clean_parents: Whether the parents' samples are spared both.
    """

    n_loci: int = 400
    fst: float = 0.3
    sizes: tuple[int, int] = (30, 30)
    skew: float = 0.5
    shape: float = 2.0
    n_alleles: int = 2
    ploidy: int = 2
    missing: float = 0.0
    repeats: int = 1
    linked: bool = False
    depth: float | None = None
    inbreeding: float = 0.0
    miscalls: float = 0.0
    dropout: float = 0.0
    clean_parents: bool = False

    def draw(self, n_each: int, seed: int, pedigrees=PEDIGREES) -> tuple[admixk.Genotypes, pl.DataFrame]:
        """The genotypes, and each individual's `kind` and true `index`. The parents' samples come first."""
        rng = np.random.default_rng(seed)
        n_distinct = self.n_loci // self.repeats
        ancestral = rng.dirichlet([self.shape] * self.n_alleles, n_distinct)
        drifts = [2 * self.fst * (1 - self.skew), 2 * self.fst * self.skew, self.fst]
        bounds = np.array([_drifted(ancestral, drift, rng) for drift in drifts]).cumsum(axis=2)[..., :-1]
        kinds = ["A"] * self.sizes[0] + ["B"] * self.sizes[1] + np.repeat(list(pedigrees), n_each).tolist()
        gametes = pedigrees | {"A": (1, 1), "B": (0, 0)}
        alleles = np.empty((n_distinct, len(kinds), self.ploidy), np.int8)
        indices = []
        for row, kind in enumerate(kinds):
            from_a = np.array([self._origins(gametes[kind][copy % 2], rng) for copy in range(self.ploidy)])
            sources = np.where(from_a, 0, 2 if kind == "third_source" else 1)
            own_bounds = bounds[sources, np.arange(n_distinct)]
            alleles[:, row] = (rng.random((*sources.shape, 1)) > own_bounds).sum(axis=2).T
            indices.append(from_a.mean() if self.linked or self.ploidy == 1 else np.mean(gametes[kind]))
        if self.inbreeding or self.miscalls or self.dropout:
            alleles = self._as_called(alleles, np.array(kinds), rng)
        alleles = alleles.repeat(self.repeats, axis=0)
        alleles[rng.random(alleles.shape[:2]) < self.missing] = -1
        sheet = pl.DataFrame({"population": kinds})
        g = admixk.Genotypes.from_array(alleles, samples=sheet)
        if self.depth:
            g = admixk.simulate.reads(g, depth=self.depth, seed=seed)
        return g, pl.DataFrame({"kind": kinds, "index": np.array(indices, float)})

    def _as_called(self, alleles: np.ndarray, kinds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        def with_homozygotes(alleles, rates):
            kept = rng.permuted(alleles, axis=2)[..., :1]
            return np.where((rng.random(alleles.shape[:2]) < rates)[..., None], kept, alleles)

        alleles = with_homozygotes(
            alleles, self.inbreeding * np.isin(kinds, ["A", "B", "parent_1", "parent_2"])
        )
        has_errors = ~(self.clean_parents & np.isin(kinds, ["A", "B"]))
        others = (alleles + rng.integers(1, self.n_alleles, alleles.shape)) % self.n_alleles
        alleles = np.where(rng.random(alleles.shape) < self.miscalls * has_errors[:, None], others, alleles)
        return with_homozygotes(alleles, self.dropout * has_errors)

    def _origins(self, share: float, rng: np.random.Generator) -> np.ndarray:
        """Whether each of a gamete's loci is from A."""
        n = self.n_loci // self.repeats
        draws = rng.random(n) < share
        if not self.linked:
            return draws
        # Haldane's crossovers: ancestry is drawn afresh twice a Morgan, and at each chromosome's start.
        is_fresh = (rng.random(n) < 2 * N_CHROMOSOMES / n) | (np.arange(n) % (n // N_CHROMOSOMES) == 0)
        return draws[is_fresh.cumsum() - 1]


def _drifted(ancestral: np.ndarray, drift: float, rng: np.random.Generator) -> np.ndarray:
    shapes = ancestral * (1 - drift) / drift + 1e-9
    # In logarithms, since a gamma variate of a tiny shape is often zero.
    logarithms = np.log(rng.gamma(shapes + 1)) + np.log(rng.random(shapes.shape)) / shapes
    weights = np.exp(logarithms - logarithms.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)
