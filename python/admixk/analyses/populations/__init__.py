"""Diversity and Fst, by population or by a result's clusters, and the tables of them that a sweep keeps."""

import math
from dataclasses import replace
from typing import get_args

import polars as pl

from admixk import _core
from admixk.analyses import ancestry_in, without_duplicates
from admixk.analyses.populations.estimators import (
    MIN_RAREFIED,
    Counter,
    Estimator,
    diversity_table,
    overall_table,
    pairwise_table,
)
from admixk.arguments import check_seed, check_threads, one_of, whole_number
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, require_genotypes
from admixk.data.groups import By, Groups
from admixk.data.haploids import with_found_as_diploids
from admixk.errors import AdmixkError, listing
from admixk.io.formats.vcf import own_likelihoods
from admixk.models.runs import Optimiser
from admixk.notes import Note, warn_all
from admixk.results.clusters import main_clusters, populations_in
from admixk.results.result import Result

# So many have two million pairs. More are likelier to be a column of ids than meant.
MAX_POPULATIONS = 2000
# In a sweep, these bounds keep the pairs to about a second. This many populations have 45,000.
MAX_PAIRED_POPULATIONS = 300
# Pairs times loci. Even the most populations keep 22,000 loci.
MAX_PAIR_LOCI = 10**9


def diversity(
    g: Genotypes,
    by: By | Result = "population",
    *,
    k: int | None = None,
    rarefy: int | None = None,
    screen: bool = True,
    seed: int = Optimiser.seed,
    threads: int | None = None,
) -> pl.DataFrame:
    """Heterozygosity, inbreeding and allelic richness, with a row for each population.

    Args:
        g: The genotypes.
        by: The column of the sample sheet that names the populations.
            It may also be a label for each individual, or a sweep's result, for its main clusters.
        k: The K whose clusters are used. By default, the recommended one.
        rarefy: The allele copies that richness is rarefied to. By default, what all have at 90% of loci.
        screen: Count each clone, or each sample with its replicates, once in a population.
        seed: That of the bootstrap.
        threads: By default, one per available core.

    Returns:
        `population`; `n` individuals; `ho`, the chance that two copies of one individual differ; `he`, that
        for copies of two individuals (Hs of Nei & Chesser 1983); `fis`, which is 1 - Ho / He; `richness`, the
        alleles at a locus among `rarefied_to` copies; and `private_alleles`, those seen nowhere else. Then
        `private_richness` (Kalinowski 2004); `uhe` (Nei 1978), which assumes random mating; 95% intervals
        such as `he_lower` and `he_upper`; and the `loci` at which two or more individuals have calls.
    """
    threads = check_threads(threads)
    seed = check_seed(seed)
    if rarefy is not None:
        rarefy = whole_number("rarefy", rarefy, MIN_RAREFIED, 10**6)
    g = qc(require_genotypes(g), threads=threads)
    groups, notes = _groups(g, by, k, threads).without_singles("Diversity", 1)
    groups, _, of_screen = without_duplicates(g, groups, screen, threads)
    # Individuals without heterozygous calls may be the most inbred, so Ho and Fis must count them.
    g = with_found_as_diploids(g)
    reads, of_reads = own_likelihoods(g, "Ho, He and Fis", threads)
    counter = Counter(g, groups, threads, reads)
    table = diversity_table(counter, rarefy, seed)
    warn_all((*notes, *of_screen, *of_reads, *counter.notes, *_note_gaps(table, g.has_likelihoods)))
    return table


def fst(
    g: Genotypes,
    by: By | Result = "population",
    *,
    k: int | None = None,
    pairwise: bool = True,
    estimator: str | None = None,
    inbreeding: bool | None = None,
    screen: bool = True,
    seed: int = Optimiser.seed,
    threads: int | None = None,
) -> pl.DataFrame:
    """Fst, with a row for each pair of populations.

    Args:
        g: The genotypes.
        by: The column of the sample sheet that names the populations.
            It may also be a label for each individual, or a sweep's result, for its main clusters.
        k: The K whose clusters are used. By default, the recommended one.
        pairwise: Whether to compare pairs. Otherwise, Weir & Cockerham's Fst and Fis among all populations.
            There is then one row, which names no population.
        estimator: hudson, the default for pairs, which unequal samples do not bias; or weir-cockerham.
        inbreeding: Hudson: whether to allow for inbreeding. By default, in the populations that show it.
            It takes Hs in place of uHe. False gives the estimator of Bhatia et al. (2013) and scikit-allel.
        screen: Count each clone, or each sample with its replicates, once in a population.
        seed: That of the bootstrap.
        threads: By default, one per available core.

    Returns:
        `population_1`, `population_2`, `fst`, its 95% interval from `lower` to `upper`, and the `estimator`,
        which is "hudson-hs" where inbreeding was allowed for. Negative estimates are kept.
    """
    threads = check_threads(threads)
    seed = check_seed(seed)
    estimator = _check_estimator(require_genotypes(g), estimator, pairwise, inbreeding)
    g = qc(g, threads=threads)
    groups, notes = _groups(g, by, k, threads).without_singles("Fst", 2)
    n_groups = len(groups.names)
    if pairwise and n_groups > MAX_POPULATIONS:
        raise AdmixkError(
            f"By {groups.title} there are {n_groups:,} groups, and pairs are compared for up to"
            f" {MAX_POPULATIONS:,}. Pool them, or give --no-pairwise (pairwise=False in Python)."
        )
    groups, _, of_screen = without_duplicates(g, groups, screen, threads)
    g = g if estimator == "hudson" else with_found_as_diploids(g)
    reads, of_reads = (g.calls, []) if inbreeding is False else own_likelihoods(g, "Fst and Fis", threads)
    counter = Counter(g, groups, threads, reads, for_pairs=True)
    table = pairwise_table(counter, estimator, inbreeding, seed) if pairwise else overall_table(counter, seed)
    notes += of_screen + of_reads + counter.notes
    pair = pl.format("{} with {}", "population_1", "population_2").fill_null("these populations")
    undefined = table.filter(pl.col("fst").is_null()).select(pair).to_series().to_list()
    if undefined:
        notes.append(_too_few_calls("Fst", undefined))
    if isinstance(by, Result):
        text = (
            "The clusters were chosen to differ at these loci, which inflates a weak Fst between their"
            " members. The result's own fst table allows for that."
        )
        notes.append(Note("clusters_from_same_loci", text))
    warn_all(notes)
    return table


def _check_estimator(g: Genotypes, estimator: str | None, pairwise: bool, inbreeding: bool | None) -> str:
    if estimator is None:
        estimator = "hudson" if pairwise else "weir-cockerham"
    one_of("estimator", estimator, get_args(Estimator))
    if inbreeding not in (None, True, False):
        raise AdmixkError(f"inbreeding must be True, False or None, not {inbreeding!r}.")
    if estimator == "hudson" and not pairwise:
        raise AdmixkError("Hudson's Fst is for pairs of populations. Among all, leave the estimator out.")
    if estimator != "hudson" and inbreeding is False:
        raise AdmixkError("Weir & Cockerham's Fst always allows for inbreeding. Leave that option out.")
    if g.has_likelihoods and inbreeding is False:
        raise AdmixkError(
            "That Fst needs to know which individuals are heterozygous, and genotype likelihoods of a few"
            " reads do not say. The default, which allows for inbreeding, does without."
        )
    return estimator


def _groups(g: Genotypes, by: By | Result, k: int | None, threads: int) -> Groups:
    if not isinstance(by, Result):
        if k is not None:
            raise AdmixkError("K chooses among a result's clusters, so give the result too, or leave K out.")
        return Groups.of(g.individuals, by)
    k = by.recommended_k if k is None else whole_number("k", k, 1, 10**6)
    if k is None:
        raise AdmixkError("This result recommends no K. Give one, as -k 3 (k=3 in Python).")
    q = ancestry_in(by, by.shown_q(k), g, threads)
    return main_clusters(g.individuals["individual"], q, by.style(k).names)


def _note_gaps(table: pl.DataFrame, has_likelihoods: bool) -> list[Note]:
    """Why some cells are empty."""

    def lacking(column: str, *having: str) -> list[str]:
        return table.drop_nulls(having or "n").filter(pl.col(column).is_null())["population"].to_list()

    notes: list[Note] = []
    if names := lacking("he"):
        notes.append(_too_few_calls("heterozygosity", names))
    if names := lacking("ho", "he"):
        text = f"These have only haploid calls, and so no Ho or Fis: {listing(names)}."
        notes.append(Note("all_haploid", text))
    if names := lacking("fis", "ho"):
        notes.append(_too_few_calls("Fis", names))
    if names := lacking("richness", "rarefied_to"):
        notes.append(_too_few_calls(f"richness among {table['rarefied_to'][0]} copies", names))
    if has_likelihoods:
        text = (
            "Alleles are not counted from genotype likelihoods, in which an error looks like a rare allele."
        )
        notes.append(Note("diversity_from_reads", text))
    return notes


def _too_few_calls(statistic: str, names: list[str]) -> Note:
    text = f"There are too few calls at varying loci for the {statistic} of {listing(names)}."
    return Note("too_few_calls", text)


def population_tables(
    g: Genotypes, result: Result, seed: int, threads: int
) -> tuple[dict[str, pl.DataFrame], list[Note]]:
    """Tables by name, as `admixk.diversity` and `admixk.fst` give them."""
    tables = {}
    populations, k = populations_in(g.individuals), result.recommended_k or 1
    if not populations and k == 1:
        return {}, []
    as_written = with_found_as_diploids(g, is_noted=False)
    reads, notes = own_likelihoods(as_written, "the tables of diversity and Fst", threads)
    # The search for duplicates is repeated within the groups only if the sweep's own found any close pair.
    screen = result.provenance.settings.screen and not result.relatives.is_empty()
    if populations:
        populations, of_groups = populations.without_singles("Diversity", 1)
        notes += [note for note in of_groups if note.code == "groups_of_one"]
        populations, _, _ = without_duplicates(g, populations, screen, threads)
        tables["diversity"] = diversity_table(Counter(as_written, populations, threads, reads), None, seed)
        if len(populations.names) > MAX_PAIRED_POPULATIONS:
            text = (
                f"Fst between the {len(populations.names):,} populations was left out, to save time. Run"
                " admixk fst."
            )
            notes.append(Note("pairs_skipped", text))
        elif len(populations.names) > 1:
            tables["population_fst"], thinned = _pairs(g, reads, populations, seed, threads)
            notes += thinned
    if k > 1:
        clusters, _ = main_clusters(g.individuals["individual"], result.shown_q(k)).without_singles(
            "Diversity", 0
        )
        if clusters.names:
            clusters, _, _ = without_duplicates(g, clusters, screen, threads)
            counter = Counter(as_written, clusters, threads, reads)
            tables["cluster_diversity"] = diversity_table(counter, None, seed)
    return tables, notes


def _pairs(
    g: Genotypes, reads: _core.Calls, populations: Groups, seed: int, threads: int
) -> tuple[pl.DataFrame, list[Note]]:
    n_populations = len(populations.names)
    step = math.ceil(math.comb(n_populations, 2) * g.n_loci / MAX_PAIR_LOCI)
    notes: list[Note] = []
    if step > 1:
        reads = reads.select_loci(range(0, g.n_loci, step))
        g = replace(g, calls=g.calls.select_loci(range(0, g.n_loci, step)), loci=g.loci.gather_every(step))
        text = (
            f"Fst between the {n_populations:,} populations is from {g.n_loci:,} evenly spaced loci, to save"
            " time. admixk fst uses them all."
        )
        notes.append(Note("pairs_thinned", text))
    counter = Counter(g, populations, threads, reads, for_pairs=True)
    return pairwise_table(counter, "hudson", None, seed), notes
