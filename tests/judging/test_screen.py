"""The screen finds each artefact, on top of real structure too, and leaves real structure alone."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import admixk
from admixk import Genotypes, simulate
from admixk.data.markers import Markers
from admixk.judging.screen import artefacts, outlier_loci, relatives
from admixk.judging.screen.artefacts import find_strays
from admixk.models.pca import axes, covariance, subsample
from admixk.models.pca.subsample import Subsample
from judged import assess, drifted, islands, sampled, with_columns

pytestmark = pytest.mark.filterwarnings("error")


def members(found, reason):
    ids = found.set_aside.filter(reason=reason)["id"]
    return {int(name.removeprefix("ind").removeprefix("locus")) - 1 for name in ids}


def outcome(found):
    return found.answer.k, found.answer.verdict


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_an_outgroup_is_a_group_of_its_own(count, seed):
    random = np.random.default_rng(seed)
    x = islands(random, [12, 12, 12], 2000, 0.05)
    strangers = random.binomial(2, drifted(random, x.mean(axis=0).clip(0.1, 1.9) / 2, 0.5), (count, 2000))
    private = np.vstack([np.zeros((36, 600), int), random.binomial(2, 0.9, (count, 600))])
    found = assess(np.hstack([np.vstack([x, strangers]), private]))
    assert members(found, "outgroup") == set(range(36, 36 + count))
    assert found.set_aside["group"].n_unique() == 1
    assert outcome(found) == (3, "clusters")


def with_foreign_alleles(x, copies, n_loci):
    """Adds loci at which the last individuals have these copies of an allele that the others lack."""
    foreign = np.zeros((len(x), n_loci), int)
    foreign[-len(copies) :] = np.reshape(copies, (len(copies), -1))
    return np.hstack([x, foreign])


def with_strangers(random, x, count, fst):
    p = drifted(random, x.mean(axis=0).clip(0.1, 1.9) / 2, fst)
    return np.vstack([x, sampled(random, [p], [count])])


def reasons(found):
    return dict(found.set_aside.group_by("reason").len().rows())


def test_an_outgroup_that_has_only_drifted_is_found():
    random = np.random.default_rng(1)
    found = assess(with_strangers(random, islands(random, [30, 30], 2000, 0.05), 3, 0.7))
    assert members(found, "outgroup") == {60, 61, 62}


def test_an_outgroup_behind_a_more_distant_one_is_found():
    x = islands(np.random.default_rng(1), [30, 34], 1500, 0.05)
    x = with_foreign_alleles(with_foreign_alleles(x, [2, 0, 0, 0], 300), [2, 2, 2], 4000)
    assert members(assess(x), "outgroup") == {60, 61, 62, 63}


@pytest.mark.parametrize("count", [1, 2])
def test_hybrids_with_an_unsampled_species_take_no_cluster_and_keep_their_ancestry(count):
    random = np.random.default_rng(1)
    x = islands(random, [30, 30 + count], 2000, 0.02)
    is_foreign = random.random((count, 600)) < 0.6
    result = admixk.sweep(Genotypes.from_array(with_foreign_alleles(x, is_foreign, 600)), [2], folds=0)
    assert reasons(result) == {"outlier": count}
    homes = result.fit(2).q.argmax(axis=1)
    assert np.array_equal(homes == homes[0], np.arange(60 + count) < 30)
    assert not result.ancestry(2)["proportion"].has_nulls()


def test_a_hybrid_does_not_hide_its_parents_outgroup():
    x = islands(np.random.default_rng(1), [30, 33], 2000, 0.05)
    backcross = np.arange(300) % 5 < 4
    found = assess(with_foreign_alleles(x, [backcross, [2] * 300, [2] * 300], 300))
    assert members(found, "outgroup") == {61, 62}


@pytest.mark.parametrize(("fst", "expected"), [(0.3, {}), (0.02, {"outlier": 3})])
def test_a_remote_site_goes_only_if_it_would_take_a_cluster(fst, expected):
    random = np.random.default_rng(1)
    x = islands(random, [30, 30, 30], 3000, fst)
    x = np.vstack([x, with_strangers(random, x[:30], 3, 0.2)[30:]])
    assert reasons(assess(x)) == expected


@pytest.mark.parametrize(
    ("sizes", "fst"),
    [([3] * 8, 0.7), ([12, 12, 3], 0.15), ([100, 3, 3, 3], 0.15)],
    ids=["three of each species", "a small sample", "several small sites"],
)
def test_small_groups_stay_where_the_sample_was_taken_that_way(sizes, fst):
    assert not reasons(assess(islands(np.random.default_rng(1), sizes, 3000, fst)))


def test_many_outgroups_stay():
    x = islands(np.random.default_rng(1), [20], 1000, 0.01)
    for pair in range(4):
        x = with_foreign_alleles(x, [2, 2] + [0, 0] * pair, 500)
    assert "outgroup" not in reasons(assess(x))


def test_sister_lines_of_a_selfer_are_no_outgroup():
    random = np.random.default_rng(1)
    x = 2 * (random.random((62, 3000)) < random.uniform(0.1, 0.9, 3000))
    x[-1] = np.where(random.random(3000) < 0.7, x[-2], x[-1])
    judged = Subsample(Markers(Genotypes.from_array(x).calls, np.arange(62), 1))
    outgroups, outliers = find_strays(judged)
    assert not outgroups
    assert [group.tolist() for group in outliers] == [[60, 61]]


def test_a_rare_allele_among_few_loci_makes_no_outgroup():
    x = islands(np.random.default_rng(1), [300], 20, 0.01)
    x[-1] = 2 * (x[-1] > 0)
    assert not reasons(assess(with_foreign_alleles(x, [2], 2)))


def test_a_small_diverse_population_is_no_outgroup():
    random = np.random.default_rng(1)
    x = islands(random, [100, 6], 1000, 0.1)
    assert not reasons(assess(with_foreign_alleles(x, 2 * (random.random((6, 3000)) < 0.2), 3000)))


def test_a_small_distant_population_is_no_outgroup():
    found = assess(islands(np.random.default_rng(1), [60, 60, 5], 1000, [0.05, 0.05, 0.6]))
    assert found.set_aside.is_empty()
    assert sorted(np.bincount(found.groups)) == [5, 60, 60]


def test_a_few_inbred_individuals_are_no_outgroup():
    x = islands(np.random.default_rng(1), [60], 3000, 0.01)
    x[:2] = 2 * np.random.default_rng(2).binomial(1, x[:2] / 2)
    assert assess(x).set_aside.is_empty()


@pytest.mark.parametrize("sizes", [[100], [50, 50]])
@pytest.mark.parametrize("is_scattered", [False, True])
def test_an_inversion_is_named(sizes, is_scattered):
    random = np.random.default_rng(1)
    x = islands(random, sizes, 1500, 0.05)
    loci = np.sort(random.choice(1500, 50, replace=False)) if is_scattered else np.arange(700, 750)
    copies = random.binomial(2, 0.4, (100, 1))
    x[:, loci] = random.binomial(copies, 0.95, (100, 50)) + random.binomial(2 - copies, 0.05, (100, 50))
    found = assess(x)
    assert len(members(found, "outlier_loci") ^ set(loci)) <= 6
    assert found.answer.k == len(sizes)
    assert assess(x, screen=False).set_aside.is_empty()


def on_contigs(x, length):
    g = Genotypes.from_array(x)
    rows = pl.int_range(pl.len())
    return replace(g, loci=g.loci.with_columns(contig=(rows // length).cast(str), position=rows + 1))


def tag(random, x, loci, frequency=0.4, fidelity=0.95):
    """Makes these loci follow one polymorphism."""
    copies = random.binomial(2, frequency, (len(x), 1))
    shape = (len(x), len(loci))
    x[:, loci] = random.binomial(copies, fidelity, shape) + random.binomial(2 - copies, 1 - fidelity, shape)


@pytest.mark.parametrize(("length", "expected"), [(500, range(700, 799)), (2, range(700, 800, 2))])
def test_the_loci_between_outliers_go_too_within_a_contig(length, expected):
    random = np.random.default_rng(1)
    x = islands(random, [100], 1500, 0.05)
    tag(random, x, np.arange(700, 800, 2))
    assert len(members(assess(on_contigs(x, length)), "outlier_loci") ^ set(expected)) <= 3


def test_scattered_outliers_make_no_regions():
    random = np.random.default_rng(1)
    x = islands(random, [100], 1500, 0.05)
    loci = random.choice(1500, 110, replace=False)
    tag(random, x, loci)
    assert len(members(assess(on_contigs(x, 500)), "outlier_loci") ^ set(loci)) <= 8


@pytest.mark.parametrize(("n_loci", "n_tagged"), [(150, 15), (300, 3), (1000, 180)])
def test_a_split_stays_if_its_loci_are_too_few_or_too_many_for_outliers(n_loci, n_tagged):
    random = np.random.default_rng(1)
    x = islands(random, [400], n_loci, 0.05)
    tag(random, x, np.arange(n_tagged), fidelity=1)
    assert not reasons(assess(x))


def test_the_loci_of_many_blocks_are_the_rule():
    random = np.random.default_rng(1)
    x = islands(random, [200], 1000, 0.05)
    for block in np.split(np.arange(400), 4):
        tag(random, x, block)
    assert not reasons(assess(on_contigs(x, 500)))


@pytest.mark.parametrize(("n_tagged", "is_found"), [(20, False), (100, True)])
def test_among_linked_loci_only_a_block_that_stands_out_goes(n_tagged, is_found):
    random = np.random.default_rng(1)
    x = islands(random, [100], 1000, 0.05).repeat(2, axis=1)
    tag(random, x, np.arange(n_tagged))
    assert bool(reasons(assess(on_contigs(x, 500)))) == is_found


def test_an_inversion_is_told_from_ancestry_of_the_same_strength():
    random = np.random.default_rng(1)
    x = islands(random, [50, 50, 50], 1500, 0.04)
    tag(random, x, np.arange(45))
    assert len(members(assess(x), "outlier_loci") ^ set(range(45))) <= 6


def test_an_inversion_is_found_in_a_species_that_varies_at_few_of_the_loci():
    random = np.random.default_rng(1)
    x = np.zeros((160, 2000), int)
    x[:80, :800] = islands(random, [80], 800, 0.05)
    x[80:, 800:] = islands(random, [80], 1200, 0.05)
    tag(random, x[:80], np.arange(40))
    assert members(assess(x), "outlier_loci") >= set(range(40))


def test_fixed_differences_between_ecotypes_stay():
    x = islands(np.random.default_rng(1), [100], 1500, 0.05)
    x[:, :50] = np.repeat([[0], [2]], 50, axis=0)
    assert not reasons(assess(x))


def test_loci_under_selection_stay_if_the_others_show_the_same_split():
    random = np.random.default_rng(1)
    x = islands(random, [60, 60], 1500, 0.015)
    x[:, :60] = sampled(random, np.repeat([[0.15], [0.85]], 60, axis=1), [60, 60])
    assert not reasons(assess(x))


def test_an_axis_with_a_few_outliers_is_not_examined_further():
    random = np.random.default_rng(1)
    x = islands(random, [60, 60], 1500, 0.02)
    x[:, :10] = sampled(random, np.repeat([[0.15], [0.85]], 10, axis=1), [60, 60])
    judged = Subsample(Markers(Genotypes.from_array(x).calls, np.arange(120), 1))
    assert judged.axes.count == 1
    assert not outlier_loci.find_carried_axes(judged)


@pytest.mark.parametrize("sizes", [[240], [80, 80, 80]])
@pytest.mark.parametrize(("every", "n_loci", "rate"), [(10, 40, 0.8), (10, 100, 0.3), (30, 200, 0.8)])
def test_loci_that_are_heterozygous_in_one_batch_make_no_cluster(sizes, every, n_loci, rate):
    random = np.random.default_rng(1)
    x = islands(random, sizes, 2000, 0.03)
    x[:, :n_loci] = 0
    x[::every, :n_loci] = random.random((240 // every, n_loci)) < rate
    found = assess(x)
    assert reasons(found).keys() == {"outlier_loci"}
    assert len(members(found, "outlier_loci") ^ set(range(n_loci))) <= n_loci / 10
    assert found.answer.k == len(sizes)


@pytest.mark.parametrize(("n", "size", "n_private", "frequency"), [(300, 20, 60, 0.5), (150, 20, 120, 0.5)])
def test_a_small_populations_private_alleles_are_ancestry(n, size, n_private, frequency):
    random = np.random.default_rng(1)
    x = islands(random, [n], 1000, 0.01)
    found = assess(with_foreign_alleles(x, random.binomial(2, frequency, (size, n_private)), n_private))
    assert not reasons(found)


def test_sex_linked_loci_are_matched_to_the_sheet():
    random = np.random.default_rng(1)
    x, is_male = islands(random, [40, 40], 1000, 0.05), random.random(80) < 0.5
    x[:, ::25] = is_male[:, None]
    g = with_columns(Genotypes.from_array(x), sex=np.where(is_male, "M", "F"))
    result = admixk.sweep(g, [1, 2], starts=1, folds=0)
    assert set(range(0, 1000, 25)) <= members(result, "outlier_loci")
    assert result.answer.supported_k == 2
    assert "The column &#34;sex&#34; explains" in result._repr_html_()


def shallow(random, x, depths):
    """Calls from reads, of which those with the counted allele map half as often."""
    counted = random.poisson(depths[:, None] * x / 4)
    other = random.poisson(depths[:, None] * (2 - x) / 2)
    return np.where(counted + other == 0, -1, (counted > 0) * (1 + (other == 0)))


@pytest.mark.parametrize("sizes", [[120], [40, 40, 40]])
def test_shallow_reads_make_no_cluster(sizes):
    random = np.random.default_rng(1)
    is_shallow = np.arange(120) % 5 < 2
    x = shallow(random, islands(random, sizes, 2000, 0.04), np.where(is_shallow, 1.5, 25))
    found = assess(x)
    assert members(found, "low_depth") == set(np.flatnonzero(is_shallow))
    assert found.answer.k == len(sizes)
    assert assess(x, screen=False).answer.k > len(sizes)


@pytest.mark.parametrize(("lost", "missing"), [(0.9, 0.3), (0.4, 0)])
def test_a_population_that_lacks_the_counted_alleles_is_not_of_low_depth(lost, missing):
    """A distant species whose reads map badly, and a nearer one that has as many calls as the others."""
    random = np.random.default_rng(1)
    p = random.uniform(0.1, 0.9, 1500)
    x = sampled(random, [p, p * (1 - lost)], [40, 40])
    x[random.random(x.shape) < np.repeat([[0.05], [0.05 + missing]], 40, axis=0)] = -1
    assert not reasons(assess(x))


def test_a_few_very_shallow_individuals_are_no_distant_species():
    random = np.random.default_rng(1)
    x = shallow(random, islands(random, [120], 3000, 0.04), np.where(np.arange(120) < 40, 2, 25))
    x[:4] = np.where((x[:4] > 0) & (random.random((4, 3000)) < 0.6), 0, x[:4])
    assert members(assess(x), "low_depth") == set(range(40))


def test_a_quarter_stays_where_nearly_all_reads_are_shallow():
    random = np.random.default_rng(1)
    x = shallow(random, islands(random, [120], 4000, 0.04), np.where(np.arange(120) < 105, 1.5, 25))
    assert reasons(assess(x)) == {"low_depth": 90}


def test_a_population_with_more_missing_calls_stays_and_is_named():
    random = np.random.default_rng(1)
    x = islands(random, [40, 40], 1500, 0.04)
    x[:40][random.random((40, 1500)) < 0.4] = -1
    found = assess(x)
    assert found.set_aside.is_empty()
    assert found.answer.k == 2
    assert [(match.column, match.axis) for match in found.answer.grounds.matches] == [(None, 1)]


@pytest.mark.parametrize("fst", [0.05, 0.4])
def test_batches_that_miss_different_loci_make_no_cluster(fst):
    random = np.random.default_rng(1)
    x = islands(random, [80, 80, 80], 1500, fst)
    x[(random.random((2, 1500)) < 0.5)[np.arange(240) % 2]] = -1
    found = assess(x)
    assert outcome(found) == (3, "clusters")
    assert found.set_aside.is_empty()


def test_the_few_loci_that_two_batches_share_do_not_drown_the_structure():
    x = islands(np.random.default_rng(1), [30, 30], 600, 0.1)
    x[::2, :299] = x[1::2, 301:] = -1
    assert assess(x, screen=False).answer.verdict == "clusters"


def test_weak_structure_survives_seventy_percent_missing():
    random = np.random.default_rng(1)
    x = islands(random, [40, 40, 40], 3000, 0.03)
    x[random.random(x.shape) < 0.7] = -1
    found = assess(x)
    assert outcome(found) == (3, "clusters")
    assert found.answer.grounds.n_loci > 2950


def test_a_small_cluster_is_not_lost_in_a_large_sample(monkeypatch):
    monkeypatch.setattr(subsample, "MAX_INDIVIDUALS", 150)
    found = assess(islands(np.random.default_rng(1), [1000, 1000, 12], 2000, 0.1))
    assert found.answer.grounds.is_subsampled
    assert np.bincount(found.groups).min() == 12
    assert outcome(found) == (3, "clusters")


@pytest.mark.parametrize("size", [12, 100, 400])
def test_a_family_is_found_in_a_sample_too_large_to_compare(monkeypatch, size):
    monkeypatch.setattr(subsample, "MAX_INDIVIDUALS", 150)
    monkeypatch.setattr(relatives, "MAX_COMPARED", 300)
    monkeypatch.setattr(relatives, "N_OUTLYING", 100)
    monkeypatch.setattr(relatives, "N_ORDINARY", 200)
    random = np.random.default_rng(1)
    x = islands(random, [602], 2000, 0.01)
    sibs = random.binomial(1, x[:2] / 2, (size, 2, 2000)).sum(axis=1)
    found = assess(np.vstack([x[2:], sibs]))
    assert len(members(found, "relative") & set(range(600, 600 + size))) == len(found.set_aside) == size - 1
    assert "looked for only among 300" in found.notes[0].text


def test_a_batch_that_follows_the_clusters_is_named():
    g = simulate.discrete(90, 500, 3, admixed=0)
    thirds = np.arange(90) // 30
    g = with_columns(g, plate=thirds, lane=np.arange(90) % 4, site=thirds, true_q1=thirds / 2)
    assert {(match.column, match.axis) for match in assess(g).answer.grounds.matches} == {
        ("plate", 1),
        ("plate", 2),
        ("plate", None),
    }


def test_a_copy_has_its_originals_ancestry_and_an_outgroups_copy_has_none():
    random = np.random.default_rng(1)
    x = np.hstack(
        [islands(random, [20, 20, 1], 1000, 0.1), np.repeat([[0], [2]], [40, 1], axis=0).repeat(300, 1)]
    )
    result = admixk.sweep(Genotypes.from_array(x[[*range(41), 0, 40]]), [1, 2], starts=1, folds=0)
    assert result.set_aside.select("reason", pl.col("like").is_null()).sort(pl.all()).rows() == [
        ("duplicate", False),
        ("duplicate", True),
        ("outgroup", True),
    ]
    q = result.fit(2).q
    assert np.array_equal(q[0], q[41])
    assert np.allclose(q[40], q[42])
    assert set(result.ancestry(2).filter(pl.col("proportion").is_null())["individual"]) == {"ind41", "ind43"}


@pytest.mark.parametrize("n_alleles", [2, 8])
def test_clean_data_get_the_bits_of_no_screen(n_alleles):
    g = replace(simulate.discrete(60, 600 // n_alleles, 3, n_alleles=n_alleles, missing=0.05), truth=None)
    screened, plain = (admixk.sweep(g, starts=2, folds=2, screen=screen) for screen in (True, False))
    assert screened.set_aside.is_empty()
    assert screened.answer == plain.answer
    assert screened.criteria.equals(plain.criteria)
    assert all(np.array_equal(fit.q, plain.fit(k).q) for k, fit in screened.fits.items())


few_or_many = test_a_split_stays_if_its_loci_are_too_few_or_too_many_for_outliers
linked = test_among_linked_loci_only_a_block_that_stands_out_goes
not_shallow = test_a_population_that_lacks_the_counted_alleles_is_not_of_low_depth
private = test_a_small_populations_private_alleles_are_ancestry
batch = test_loci_that_are_heterozygous_in_one_batch_make_no_cluster
between = test_the_loci_between_outliers_go_too_within_a_contig
small_groups = test_small_groups_stay_where_the_sample_was_taken_that_way
hybrids = test_hybrids_with_an_unsampled_species_take_no_cluster_and_keep_their_ancestry
# A module, a threshold, the value that turns it off, and a test above that then fails, with its arguments.
NEEDS = [
    (outlier_loci, "MIN_LOCI", 0, few_or_many, 150, 15),
    (outlier_loci, "MIN_OUTLIERS", 1, few_or_many, 300, 3),
    (outlier_loci, "MAX_SHARE", 1, few_or_many, 1000, 180),
    (outlier_loci, "FEW_INDIVIDUALS", 0, private, 150, 20, 120, 0.5),
    (outlier_loci, "MIN_HETEROZYGOTE_EXCESS", np.inf, batch, [240], 10, 40, 0.8),
    (outlier_loci, "MIN_CARRIED", 0, test_an_axis_with_a_few_outliers_is_not_examined_further),
    (outlier_loci, "MAX_SHOWN", np.inf, test_loci_under_selection_stay_if_the_others_show_the_same_split),
    (outlier_loci, "MAX_VARIANCE", np.inf, test_fixed_differences_between_ecotypes_stay),
    (outlier_loci, "MAX_REGION_GAP", 0, between, 500, range(700, 799)),
    (outlier_loci, "MIN_IN_REGIONS", 0, test_scattered_outliers_make_no_regions),
    (outlier_loci, "MIN_LOCI_LEFT", 0, test_the_loci_of_many_blocks_are_the_rule),
    (outlier_loci, "MIN_UNLINKED", 0, linked, 20, False),
    (outlier_loci, "MAX_BLOCK_STRENGTH", 0, linked, 20, False),
    (outlier_loci, "MAX_BLOCK_STRENGTH", np.inf, linked, 100, True),
    (artefacts, "MIN_MISSING_EXPLAINED", -1, not_shallow, 0.4, 0),
    (artefacts, "MIN_SHIFT_SHARE", 0, test_a_population_with_more_missing_calls_stays_and_is_named),
    (artefacts, "MAX_SQUARED_DISTANCE", np.inf, not_shallow, 0.9, 0.3),
    (artefacts, "ENDS", (0, 1), test_a_few_very_shallow_individuals_are_no_distant_species),
    (artefacts, "MIN_KEPT", 0, test_a_quarter_stays_where_nearly_all_reads_are_shallow),
    (artefacts, "MAX_SHARE", 1, test_many_outgroups_stay),
    (artefacts, "MAX_OUTLIER_SHARE", 1, small_groups, [100, 3, 3, 3], 0.15),
    (artefacts, "MIN_VARIANCE_RATIO", 0, test_a_few_inbred_individuals_are_no_outgroup),
    (artefacts, "MIN_Z", 0, test_a_rare_allele_among_few_loci_makes_no_outgroup),
    (artefacts, "MIN_FST", -1, hybrids, 1),
    (axes, "MIN_FREQUENCY", 0, private, 300, 20, 60, 0.5),
    (axes, "MAX_NOISE_ROUNDS", 0, test_an_outgroup_behind_a_more_distant_one_is_found),
    (axes, "PRIOR_LOCI", 0, test_a_rare_allele_among_few_loci_makes_no_outgroup),
    (covariance, "MIN_OVERLAP", 1e-9, test_the_few_loci_that_two_batches_share_do_not_drown_the_structure),
]


@pytest.mark.parametrize("need", NEEDS, ids=[f"{need[1]}={need[2]}" for need in NEEDS])
def test_a_world_needs_the_threshold(monkeypatch, need):
    module, name, value, world, *arguments = need
    monkeypatch.setattr(module, name, value)
    with pytest.raises(AssertionError):
        world(*arguments)
