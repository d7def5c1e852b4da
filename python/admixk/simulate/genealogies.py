"""Coalescent populations, on msprime, and the scenarios of Gao, Bryc & Bustamante (2011)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arguments import check_seed, number, one_of, whole_number
from admixk.arrays import Floats
from admixk.data.genotypes import Genotypes
from admixk.errors import AdmixkError, need_extra
from admixk.io.dataset import Truth
from admixk.simulate.sources import MAX_COUNT, assemble, check_size, source_names

if TYPE_CHECKING:
    import msprime

SCENARIOS: dict[str, dict[str, Any]] = {
    "split": {},
    "tree": {"topology": "ladder"},
    "m0.5": {"migration": 0.5},
    "m2": {"migration": 2},
    "m10": {"migration": 10},
    "inbred": {"selfing": "random"},
    "n10": {"per_population": 10},
    "loci10": {"n_loci": 10},
    "t0.05": {"split_time": 0.05},
}
"""The nine scenarios of Gao, Bryc & Bustamante (2011), each as its arguments to `coalescent`.

The values are reconstructed from the Fst that the paper reports, and are not quoted from it.
"""

# Time is in units of 4N generations, in which two lineages of a population coalesce at rate 2. For msprime,
# that is a haploid population of this size.
POPULATION_SIZE = 0.5


def scenario(name: str, k: int, *, seed: int = 1) -> Genotypes:
    """One of the nine `SCENARIOS`, with `k` populations."""
    return coalescent(k, seed=seed, **SCENARIOS[one_of("The scenario", name, list(SCENARIOS))])


def coalescent(
    k: int = 2,
    per_population: int = 50,
    n_loci: int = 100,
    *,
    split_time: float = 0.5,
    topology: Literal["star", "ladder"] = "star",
    migration: float = 0.0,
    selfing: Sequence[float] | Literal["random"] | None = None,
    seed: int = 1,
) -> Genotypes:
    """Unlinked SNPs, each one mutation on its own genealogy. Needs `pip install 'admixk[coalescent]'`.

    The result's `truth.p` is the derived allele's frequency in each population's sample. With
    `selfing`, its individuals have their `selfing_rate` and their `inbreeding` coefficient.

    Args:
        split_time: In units of 4N generations.
        topology: In a "star" all populations split at once. In a "ladder" each split is
            `split_time` older than the last.
        migration: 4Nm, each lineage's total rate of moving to another population.
        selfing: Each population's selfing rate, or "random" for U(0, 1).
    """
    with need_extra("This simulator", "coalescent"):
        import msprime
    k = whole_number("k", k, 1, _core.MAX_K)
    per_population = whole_number("per_population", per_population, 1, MAX_COUNT)
    n_individuals = k * per_population
    check_size(n_individuals, n_loci)
    demography = _demography(
        k,
        number("split_time", split_time, 1e-9, 1e3),
        one_of("topology", topology, ["star", "ladder"]),
        number("migration", migration, 0, 1e4),
    )
    random = np.random.default_rng(check_seed(seed))
    sources = np.repeat(np.arange(k), per_population)
    columns = pl.DataFrame({"population": source_names(sources)})
    inbreeding = np.zeros(n_individuals)
    if selfing is not None:
        rates = _selfing_rates(selfing, k, random)[sources]
        inbreeding = _draw_inbreeding(rates, random)
        columns = columns.with_columns(selfing_rate=rates, inbreeding=inbreeding)

    genealogies = msprime.sim_ancestry(
        dict.fromkeys(range(k), 2 * per_population),
        demography=demography,
        ploidy=1,
        num_replicates=n_loci,
        random_seed=int(random.integers(1, 2**32 - 1)),
        record_provenance=False,
    )
    builder = _core.Builder(n_individuals)
    p = np.empty((k, n_loci))
    for locus, genealogy in enumerate(genealogies):
        copies = _draw_mutation(genealogy, n_individuals, random)
        is_identical_by_descent = random.random(n_individuals) < inbreeding
        copies[is_identical_by_descent, 1] = copies[is_identical_by_descent, 0]
        builder.push_dosages(copies.sum(axis=1, dtype=np.int8)[None])
        p[:, locus] = copies.reshape(k, -1).mean(axis=1)
    g = assemble(builder.finish(), columns)
    return replace(g, name="coalescent", truth=Truth(q=np.eye(k)[sources], p=p))


def _demography(k: int, split_time: float, topology: str, migration: float) -> "msprime.Demography":
    """Backwards in time, each population merges into the first, and from then on has no migrants."""
    import msprime

    demography = msprime.Demography.isolated_model([POPULATION_SIZE] * k)
    for source, target in permutations(range(k), 2):
        demography.set_migration_rate(source, target, migration / (k - 1))
    for merging in range(1, k):
        time = split_time * merging if topology == "ladder" else split_time
        demography.add_mass_migration(time, source=merging, dest=0, proportion=1)
        if migration:
            for other in range(k):
                if other != merging:
                    demography.add_symmetric_migration_rate_change(time, [merging, other], 0)
    return demography


def _draw_mutation(genealogy: Any, n_individuals: int, random: "np.random.Generator") -> NDArray[np.int8]:
    """Individuals x 2 copies, with 1 for the derived allele. A branch mutates in proportion to its length."""
    children = genealogy.edges_child
    times = genealogy.nodes_time
    branch_lengths = times[genealogy.edges_parent] - times[children]
    mutated = random.choice(children, p=branch_lengths / branch_lengths.sum())
    descendants = genealogy.first().preorder(mutated)
    # msprime numbers the sampled copies first, and then their ancestors.
    carriers = descendants[descendants < 2 * n_individuals]
    copies = np.zeros((n_individuals, 2), np.int8)
    copies.flat[carriers] = 1
    return copies


def _selfing_rates(selfing: Sequence[float] | str, k: int, random: "np.random.Generator") -> Floats:
    if isinstance(selfing, str) and selfing == "random":
        return random.random(k)
    if np.shape(selfing) != (k,):
        raise AdmixkError(f'selfing must be "random", or have one rate for each of the {k} populations.')
    return np.array([number("A selfing rate", rate, 0, 1) for rate in selfing])


def _draw_inbreeding(selfing_rates: Floats, random: "np.random.Generator") -> Floats:
    """Each individual's inbreeding coefficient. Each generation of selfing halves its heterozygosity."""
    # The geometric distribution needs a chance above 0.
    outcrossing_rates = np.maximum(1 - selfing_rates, 1e-12)
    since_outcrossing = random.geometric(outcrossing_rates)
    return np.asarray(1 - 2.0 ** (1 - since_outcrossing))
