"""Duplicates and families, on simulated pedigrees and on data that only look related."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from support.paths import TESTS

import admixk
from admixk import Genotypes
from admixk.judging.screen import relatives
from admixk.results.answer import DUPLICATE, RELATIVE
from admixk.simulate.genealogies import SCENARIOS


class Breeder:
    """Draws individuals x loci x copies from populations that drifted apart by `fst`."""

    def __init__(self, n_loci, fst=0.1, n_alleles=2, seed=0):
        self.random = np.random.default_rng(seed)
        ancestral = self.random.dirichlet(np.full(n_alleles, 1.5), n_loci)
        weights = self.random.gamma(ancestral * (1 - fst) / fst, size=(3, n_loci, n_alleles)) + 1e-300
        self.bounds = (weights / weights.sum(axis=2, keepdims=True)).cumsum(axis=2)[..., :-1]

    def members(self, population, n, ploidy=2):
        bounds = self.bounds[population]
        return (self.random.random((n, len(bounds), ploidy, 1)) > bounds[:, None]).sum(axis=3)

    def sample(self, n_each=20, ploidy=2):
        return np.concatenate([self.members(population, n_each, ploidy) for population in range(3)])

    def children(self, mothers, fathers, n):
        is_first = self.random.random((2, n, mothers.shape[1])) < 0.5
        eggs = np.where(is_first[0], mothers[..., 0], mothers[..., 1])
        return np.stack([eggs, np.where(is_first[1], fathers[..., 0], fathers[..., 1])], axis=2)

    def hybrids(self, n):
        return self.children(self.members(0, n), self.members(1, n), n)

    def somewhere(self, share, copies):
        return self.random.random((*copies.shape[:2], 1)) < share


def prune_relatives(calls, threads):
    """What the search found, with the reason, group and stand-in of each of its `rows`."""
    kin = relatives.prune_relatives(calls, threads)
    numbers, entries = {DUPLICATE: itertools.count(1), RELATIVE: itertools.count(1)}, {}
    for finding in kin.findings:
        group = next(numbers[finding.reason])
        for row, like in zip(finding.members, finding.like, strict=True):
            entries[row] = finding.reason, group, like
    reasons, groups, like = ([entries[row][field] for row in kin.rows] for field in range(3))
    return SimpleNamespace(
        pairs=kin.pairs, rows=kin.rows, reasons=reasons, groups=np.array(groups), like=np.array(like)
    )


def prune(*parts):
    return prune_relatives(Genotypes.from_array(np.concatenate(parts).transpose(1, 0, 2)).calls, 1)


@pytest.mark.parametrize(
    ("n_loci", "n_alleles", "size", "n_fathers"),
    [
        (500, 2, 3, 1),
        (500, 2, 40, 1),
        (500, 2, 12, 12),
        (800, 2, 6, 6),
        (1000, 2, 100, 1),
        (60, 8, 10, 1),
        (400, 8, 4, 4),
    ],
)
def test_one_of_a_family_is_kept(n_loci, n_alleles, size, n_fathers):
    breeder = Breeder(n_loci, n_alleles=n_alleles)
    family = breeder.children(breeder.members(0, 1), breeder.members(0, n_fathers), size)
    kin = prune(family, breeder.sample(50))
    (kept,) = set(range(size)) - set(kin.rows)
    assert len(kin.rows) == size - 1
    assert (set(kin.reasons), set(kin.groups), set(kin.like)) == ({RELATIVE}, {1}, {kept})


@pytest.mark.parametrize(
    ("size", "n_fathers", "n_others"), [(150, 1, 60), (500, 1, 20), (30, 1, 5), (120, 120, 60)]
)
def test_a_family_that_outnumbers_the_rest_is_found(size, n_fathers, n_others):
    breeder = Breeder(3000)
    family = breeder.children(breeder.members(0, 1), breeder.members(0, n_fathers), size)
    rows = prune(family, breeder.members(0, n_others)).rows
    assert len(rows) == size - 1 and rows.max() < size


def with_false_heterozygotes(breeder, copies, share):
    return np.where(breeder.somewhere(share, copies), [0, 1], copies)


def test_a_few_with_dropout_do_not_make_a_family_of_everybody_else():
    breeder = Breeder(3000)
    sample = with_false_heterozygotes(breeder, breeder.members(0, 70), 0.15)
    sample[:8] = np.where(breeder.somewhere(0.25, sample[:8]), sample[:8, :, :1], sample[:8])
    assert prune(sample).pairs == []


def test_sibs_are_found_despite_an_excess_of_heterozygotes():
    breeder = Breeder(3000)
    sibs = breeder.children(breeder.members(0, 1), breeder.members(0, 1), 8)
    sample = with_false_heterozygotes(breeder, np.concatenate([sibs, breeder.members(0, 60)]), 0.15)
    rows = prune(sample).rows
    assert (rows < 8).sum() == 7 and (rows >= 8).sum() <= 1


def test_populations_with_an_excess_of_heterozygotes_are_no_families():
    # An allele is never homozygous here, so kinship grows with its frequency, and drift raises it.
    random = np.random.default_rng(0)
    drift = np.array([0.1, 0.1, 0.1, 0.1, 0.3])[:, None]
    carriers = random.beta(0.2 * (1 - drift) / drift, 0.8 * (1 - drift) / drift, (5, 3000))
    counts = (random.random((60, 3000)) < np.repeat(carriers, 12, axis=0)).astype(int)
    assert prune_relatives(Genotypes.from_array(counts, ploidy=2).calls, 1).pairs == []


@pytest.mark.parametrize(("n_loci", "size"), [(10, 20), (15, 10)])
def test_full_sibs_are_mostly_found_with_few_microsatellites(n_loci, size):
    n_found = n_others = 0
    for seed in range(6):
        breeder = Breeder(n_loci, 0.05, 8, seed)
        rows = prune(
            breeder.children(breeder.members(0, 1), breeder.members(0, 1), size), breeder.sample()
        ).rows
        n_found += (rows < size).sum()
        n_others += (rows >= size).sum()
    assert n_found > 0.75 * 6 * (size - 1) and n_others < 0.05 * 6 * 60


@pytest.mark.parametrize(("n_loci", "n_alleles"), [(45, 2), (5, 8), (15, 4), (20, 8)])
def test_chance_makes_no_family_in_a_small_panel(n_loci, n_alleles):
    for seed in range(30):
        assert prune(Breeder(n_loci, 0.02, n_alleles, seed).sample(30)).pairs == []


def test_parents_stay_and_families_and_clones_are_numbered():
    breeder = Breeder(1500)
    sample = breeder.sample()
    first, second = (breeder.children(sample[[row]], sample[[row + 1]], 3) for row in (0, 20))
    kin = prune(sample, first, second, first[:1], sample[[50]])
    assert kin.rows.tolist() == list(range(60, 68))
    assert kin.reasons == [RELATIVE] * 6 + [DUPLICATE] * 2
    assert kin.groups.tolist() == [1, 1, 1, 2, 2, 2, 1, 2]
    assert (kin.like // 2).tolist() == [0, 0, 0, 10, 10, 10, 0, 25]


@pytest.mark.parametrize(
    ("n_loci", "n_alleles", "ploidy", "size"),
    [(500, 2, 2, 2), (500, 2, 2, 150), (20, 8, 2, 6), (1000, 2, 1, 5), (1000, 2, 4, 5)],
)
def test_the_best_called_of_a_clone_is_kept_despite_errors(n_loci, n_alleles, ploidy, size):
    breeder = Breeder(n_loci, n_alleles=n_alleles)
    wrong = breeder.members(0, size, ploidy)
    clone = np.where(breeder.somewhere(0.01, wrong), wrong, breeder.members(0, 1, ploidy))
    clone[:-1, 0] = -1
    kin = prune(clone, breeder.sample(ploidy=ploidy))
    assert kin.rows.tolist() == list(range(size - 1))
    assert (set(kin.reasons), set(kin.like)) == ({DUPLICATE}, {size - 1})


@pytest.mark.parametrize(
    ("n_loci", "n_alleles", "ploidy", "size"),
    [(5, 8, 2, 8), (9, 8, 2, 5), (25, 2, 2, 8), (12, 8, 1, 12), (12, 8, 3, 8)],
)
def test_a_clone_is_found_in_a_small_panel(n_loci, n_alleles, ploidy, size):
    breeder = Breeder(n_loci, n_alleles=n_alleles)
    sample = breeder.sample(40, ploidy)
    clone = np.repeat(sample[:1], size - 1, axis=0)
    clone[0, 0] = -1
    kin = prune(sample, clone)
    assert kin.rows.tolist() == list(range(120, 119 + size))
    assert (set(kin.reasons), set(kin.like)) == ({DUPLICATE}, {0})


@pytest.mark.parametrize(("n_loci", "n_alleles"), [(8, 6), (10, 4), (25, 2)])
def test_replicates_of_many_individuals_add_up(n_loci, n_alleles):
    breeder = Breeder(n_loci, n_alleles=n_alleles)
    sample = breeder.sample()
    replicates = sample[::3].copy()
    replicates[::2, 0] = -1
    assert prune(sample, replicates[1:2]).pairs == []
    kin = prune(sample, replicates)
    # A genotype with hardly any heterozygous calls founds no clone.
    assert len(kin.rows) >= 19 and kin.rows.min() >= 60 and set(kin.reasons) == {DUPLICATE}


def test_sibs_that_match_by_chance_do_not_add_up():
    for seed in range(8):
        breeder = Breeder(5, 0.01, 15, seed)
        families = [breeder.children(breeder.members(0, 1), breeder.members(0, 1), 25) for _ in range(20)]
        assert len(np.unique(np.sort(np.concatenate(families), axis=2), axis=0)) <= 490
        assert DUPLICATE not in prune(*families).reasons


def test_a_mostly_clonal_sample_keeps_one_of_each_clone_despite_mutations_and_missing_calls():
    breeder = Breeder(12, n_alleles=8)
    clone_of = np.repeat(range(12), [150, 40, 10, 5, 3, 2, 2, 1, 1, 1, 1, 1])
    ramets = breeder.sample(4)[clone_of]
    ramets[1::7, 3, 0] = 8
    ramets[breeder.somewhere(0.03, ramets)[..., 0]] = -1
    assert clone_of[np.delete(np.arange(len(ramets)), prune(ramets).rows)].tolist() == list(range(12))


def test_a_clone_does_not_take_an_individual_with_few_calls():
    breeder = Breeder(10, n_alleles=8)
    sample = breeder.sample()
    clone = np.repeat(sample[:1], 10, axis=0)
    clone[-1, 2:] = -1
    assert prune(sample, clone).rows.tolist() == list(range(60, 69))


def test_a_clone_does_not_take_its_sibs():
    breeder = Breeder(12, n_alleles=8)
    sibs = breeder.children(breeder.members(0, 1), breeder.members(0, 1), 20)
    assert prune(sibs, sibs[[0] * 10], breeder.sample()).reasons.count(DUPLICATE) == 10


@pytest.mark.parametrize("n_loci", [8, 20, 100])
def test_hybrids_at_diagnostic_loci_are_no_clone(n_loci):
    random = np.random.default_rng(0)
    chances = np.repeat([[0.01, 0.01], [0.99, 0.99], [0.01, 0.99]], 40, axis=0)
    copies = (random.random((120, n_loci, 2)) < chances[:, None]).astype(int)
    assert DUPLICATE not in prune(copies).reasons


@pytest.mark.parametrize("n_loci", [10, 40])
def test_paralogs_in_a_small_panel_make_no_clones(n_loci):
    breeder = Breeder(n_loci, 0.6, seed=3)
    assert prune(with_paralogs(breeder, breeder.sample(50))).pairs == []


def test_a_sample_of_one_lineage_keeps_one_of_each_mutant():
    random = np.random.default_rng(0)
    mutants = np.tile([0, 1], (41, 5, 1))
    mutants[np.arange(1, 41), np.arange(40) % 5, 1] = 2 + np.arange(40) // 5
    rows = np.concatenate([np.arange(41), np.zeros(100, int), random.integers(0, 41, 60)])
    assert prune(mutants[rows]).rows.tolist() == list(range(41, 201))


def test_a_clone_does_not_merge_the_members_of_a_poor_species():
    breeder = Breeder(60)
    poor = breeder.members(0, 30)
    poor[:, 6:] = poor[:1, 6:, :1]
    sample = breeder.members(1, 60)
    assert prune(poor, sample, sample[[0] * 5]).rows.tolist() == list(range(90, 95))


def test_a_haploid_clone_does_not_merge_the_members_of_distant_populations():
    breeder = Breeder(200)
    sample = breeder.sample(30, ploidy=1)
    sample[:, 20:] = np.repeat(sample[::30, 20:], 30, axis=0)
    assert prune(sample, sample[[0] * 9]).rows.tolist() == list(range(90, 99))


@pytest.mark.parametrize("fst", [0.1, 0.3, 0.6, 0.9])
def test_unrelated_hybrids_are_no_relatives(fst):
    breeder = Breeder(2000, fst)
    backcrosses = breeder.children(breeder.hybrids(10), breeder.members(0, 10), 10)
    second_generation = breeder.children(breeder.hybrids(10), breeder.hybrids(10), 10)
    assert prune(breeder.sample(), breeder.hybrids(15), backcrosses, second_generation).pairs == []


def test_hybrid_sibs_are_relatives_and_no_duplicates():
    breeder = Breeder(3000, 0.6)
    sibs = breeder.children(breeder.members(0, 1), breeder.members(1, 1), 4)
    kin = prune(sibs, breeder.hybrids(10), breeder.sample())
    assert kin.rows.tolist() == [1, 2, 3] and set(kin.reasons) == {RELATIVE}
    assert np.mean([kinship for _, _, kinship, *_ in kin.pairs]) == pytest.approx(0.25, abs=0.05)


def test_an_outcrossed_family_among_selfers_is_found():
    breeder = Breeder(2000)
    selfers = breeder.members(0, 42)
    selfers = np.where(breeder.somewhere(0.9, selfers), selfers[..., :1], selfers)
    assert prune(breeder.children(selfers[:1], selfers[1:2], 6), selfers[2:]).rows.tolist() == [1, 2, 3, 4, 5]


def with_paralogs(breeder, copies):
    copies[:, ::5] = [0, 1]
    return copies


def with_sex_linked_loci(breeder, copies):
    copies[:, ::8] = 0
    copies[::2, ::8, 1] = 1
    return copies


def with_selfing(breeder, copies):
    return np.where(breeder.somewhere(0.97, copies), copies[..., :1], copies)


def with_a_uniform_species(breeder, copies):
    species = breeder.members(0, 15)
    species = np.where(breeder.somewhere(0.003, species), species, species[:1, :, :1])
    species[:, ::50] = [0, 1]
    return np.concatenate([copies, species])


def with_linkage(breeder, copies):
    return np.repeat(copies[:, ::20], 20, axis=1)


def with_few_calls(breeder, copies):
    return np.where(breeder.somewhere(0.95, copies), -1, copies)


@pytest.mark.parametrize(
    "change",
    [with_paralogs, with_sex_linked_loci, with_selfing, with_a_uniform_species, with_linkage, with_few_calls],
)
@pytest.mark.parametrize("n_loci", [100, 2000])
def test_other_likeness_is_not_kinship(change, n_loci):
    for seed in range(3):
        breeder = Breeder(n_loci, seed=seed)
        assert prune(change(breeder, breeder.sample())).pairs == []


@pytest.mark.parametrize(("n_loci", "n_alleles", "ploidy"), [(10, 2, 2), (5, 4, 2), (15, 2, 1), (12, 2, 4)])
def test_genotypes_that_match_by_chance_are_no_duplicates(n_loci, n_alleles, ploidy):
    sample = Breeder(n_loci, 0.5, n_alleles).sample(60, ploidy)
    assert len(np.unique(np.sort(sample, axis=2), axis=0)) < len(sample)
    assert prune(sample).pairs == []


def test_the_tutorial_and_the_scenarios_are_left_whole(worlds):
    for world in worlds.values():
        assert prune_relatives(Genotypes.from_array(world["geno"]).calls, 1).pairs == []
    pytest.importorskip("msprime")
    for name in SCENARIOS:
        assert prune_relatives(admixk.simulate.scenario(name, 2).calls, 1).pairs == []


def test_the_result_does_not_depend_on_threads():
    breeder = Breeder(600)
    family = breeder.children(breeder.members(0, 1), breeder.members(0, 20), 20)
    calls = Genotypes.from_array(np.concatenate([family, breeder.sample()]).sum(axis=2)).calls
    assert calls.close_pairs(1) == calls.close_pairs(3) != []


@pytest.mark.parametrize("counts", [[[1]], [[0, 1], [2, 1]], [[-1, -1], [1, 2], [1, 2]], [[2, 2]] * 4])
def test_tiny_data_have_no_relatives(counts):
    kin = prune_relatives(Genotypes.from_array(np.array(counts), ploidy=2).calls, 1)
    assert kin.pairs == [] and len(kin.rows) == 0


def test_real_data_lose_their_known_relatives_and_no_species(data):
    def reasons(path):
        return prune_relatives(admixk.read(data / path).calls, 1).reasons

    assert reasons(TESTS / "worlds/full_sibs.vcf.gz") == [RELATIVE] * 6
    assert reasons("dartr/testset_SNPs_2Row.csv") == reasons("nancycats/nancycats.gen") == []
    # The HGDP panel is known to hold 13 pairs of duplicates.
    assert reasons("hgdp_rosenberg2002/diversitydata.str").count(DUPLICATE) == 13


@pytest.mark.parametrize(
    ("path", "ploidy", "least", "most"),
    [
        # At least the exact repeats go, and at most what the corpus allows.
        ("ssr_ramorum/ramorum.csv", None, 631, 721),
        ("ssr_eelgrass/eelgrass.csv", None, 26, 29),
        ("ssr_h3n2/h3n2.csv", 1, 1149, 1712),
        ("ssr_galba/gtrunchier.dat", None, 0, 0),
        ("ssr_chamois/chamois.csv", None, 0, 6),
        ("ssr_swallowtails/swallowtails.csv", None, 0, 15),
    ],
)
def test_real_small_panels_lose_their_clones_and_no_more(data, path, ploidy, least, most):
    g = admixk.read(data.parent / "corpus" / path, ploidy=ploidy)
    assert least <= len(prune_relatives(g.calls, 1).rows) <= most


def test_a_breed_of_distant_relatives_is_no_family(data):
    g = admixk.read(data.parent / "corpus/snp_sheep/sheep.ped.gz")
    assert 15 <= len(prune_relatives(g.calls, 1).rows) <= 40


def test_the_beds_of_a_red_alga_are_no_families(data):
    folder = data.parent / "corpus/snp_maerl"
    g = admixk.read(folder / "maerl.csv.gz", samples=folder / "samples.tsv")
    beds = g.individuals["population"].gather(prune_relatives(g.calls, 1).rows)
    assert len(beds) < 10 and "Fal" not in beds
