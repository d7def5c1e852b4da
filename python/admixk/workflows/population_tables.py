"""The tables of diversity and Fst that a sweep adds to its result, at a bounded cost."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from admixk.data.genotypes import Genotypes
from admixk.data.groups import Groups, note_groups_of_one
from admixk.data.haploids import with_found_as_diploids
from admixk.models.populations import between
from admixk.models.populations.counting import Counter
from admixk.models.populations.within import diversity_table
from admixk.notes import Note
from admixk.results.clusters import main_clusters, populations_in
from admixk.results.result import Result

# Both bounds keep the pairs to about a second. This many populations have 45,000.
MAX_PAIRED_POPULATIONS = 300
# Pairs times loci. Even the most populations keep 22,000 loci.
MAX_PAIR_LOCI = 10**9


def population_tables(
    g: Genotypes, result: Result, seed: int, threads: int
) -> tuple[dict[str, pl.DataFrame], list[Note]]:
    """Tables by name, of all individuals and loci, as `admixk.diversity` and `admixk.fst` give them."""
    tables = {}
    notes: list[Note] = []
    as_written = with_found_as_diploids(g)
    if populations := populations_in(g.individuals):
        singles = [name for name, n in zip(populations.names, populations.sizes, strict=True) if n == 1]
        if singles:
            notes.append(note_groups_of_one("population", singles))
        populations = _of_several(populations)
        tables["diversity"] = diversity_table(Counter.of(as_written, populations, threads), None, seed)
        if len(populations.names) > MAX_PAIRED_POPULATIONS:
            text = (
                f"Fst between the {len(populations.names):,} populations was left out, to save time. Run"
                " admixk fst."
            )
            notes.append(Note("pairs_skipped", text))
        elif len(populations.names) > 1:
            tables["population_fst"], thinned = _pairs(g, populations, seed, threads)
            notes += thinned
    k = result.recommended_k
    if k is not None and k > 1:
        clusters = _of_several(main_clusters(g.individuals["individual"], result.shown_q(k)))
        if clusters.names:
            tables["cluster_diversity"] = diversity_table(
                Counter.of(as_written, clusters, threads), None, seed
            )
    return tables, notes


def _of_several(groups: Groups) -> Groups:
    return groups.keeping(np.flatnonzero(groups.sizes > 1).tolist())


def _pairs(g: Genotypes, populations: Groups, seed: int, threads: int) -> tuple[pl.DataFrame, list[Note]]:
    n_populations = len(populations.names)
    step = math.ceil(math.comb(n_populations, 2) * g.n_loci / MAX_PAIR_LOCI)
    notes: list[Note] = []
    if step > 1:
        g = replace(g, calls=g.calls.select_loci(range(0, g.n_loci, step)), loci=g.loci.gather_every(step))
        text = (
            f"Fst between the {n_populations:,} populations is from {g.n_loci:,} evenly spaced loci, to save"
            " time. admixk fst uses them all."
        )
        notes.append(Note("pairs_thinned", text))
    counter = Counter.of(g, populations, threads, between.max_blocks(n_populations))
    return between.pairwise_table(counter, "hudson", None, seed), notes
