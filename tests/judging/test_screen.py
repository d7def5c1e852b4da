"""The screen finds each artefact, on top of real structure too, and leaves real structure alone."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import admixk
from admixk import Genotypes, simulate
from admixk.judging.screen import families
from admixk.models.pca import sample
from judged import assess, drifted, islands, with_columns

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


def test_a_small_distant_population_is_no_outgroup():
    found = assess(islands(np.random.default_rng(1), [60, 60, 5], 1000, [0.05, 0.05, 0.6]))
    assert found.set_aside.is_empty()
    assert found.answer.grounds.group_sizes == [60, 60, 5]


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


def test_weak_structure_survives_seventy_percent_missing():
    random = np.random.default_rng(1)
    x = islands(random, [40, 40, 40], 3000, 0.03)
    x[random.random(x.shape) < 0.7] = -1
    found = assess(x)
    assert outcome(found) == (3, "clusters")
    assert found.answer.grounds.n_loci > 2950


def test_a_small_cluster_is_not_lost_in_a_large_sample(monkeypatch):
    monkeypatch.setattr(sample, "MAX_INDIVIDUALS", 150)
    found = assess(islands(np.random.default_rng(1), [1000, 1000, 12], 2000, 0.1))
    assert found.answer.grounds.is_subsampled
    assert found.answer.grounds.group_sizes[2] == 12
    assert outcome(found) == (3, "clusters")


@pytest.mark.parametrize("size", [12, 100, 400])
def test_a_family_is_found_in_a_sample_too_large_to_compare(monkeypatch, size):
    monkeypatch.setattr(sample, "MAX_INDIVIDUALS", 150)
    monkeypatch.setattr(families, "MAX_COMPARED", 300)
    monkeypatch.setattr(families, "N_OUTLYING", 100)
    monkeypatch.setattr(families, "N_ORDINARY", 200)
    random = np.random.default_rng(1)
    x = islands(random, [602], 2000, 0.01)
    sibs = random.binomial(1, x[:2] / 2, (size, 2, 2000)).sum(axis=1)
    found = assess(np.vstack([x[2:], sibs]))
    assert len(members(found, "relative") & set(range(600, 600 + size))) == len(found.set_aside) == size - 1
    assert "looked for only among 300" in found.notes[0].sentence()


def test_a_batch_that_follows_the_clusters_is_named():
    g = simulate.discrete(90, 500, 3, admixed=0)
    thirds = np.arange(90) // 30
    g = with_columns(g, plate=thirds, lane=np.arange(90) % 4, site=thirds, true_q1=thirds / 2)
    assert {(match.column, match.axis) for match in assess(g).answer.grounds.matches} == {
        ("plate", 1),
        ("plate", 2),
        ("plate", None),
    }


def test_a_copy_has_its_originals_ancestry_and_an_outgroups_copy_its_own():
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


@pytest.mark.parametrize("n_alleles", [2, 8])
def test_clean_data_get_the_bits_of_no_screen(n_alleles):
    g = replace(simulate.discrete(60, 600 // n_alleles, 3, n_alleles=n_alleles, missing=0.05), truth=None)
    screened, plain = (admixk.sweep(g, starts=2, folds=2, screen=screen) for screen in (True, False))
    assert screened.set_aside.is_empty()
    assert screened.answer == plain.answer
    assert screened.criteria.equals(plain.criteria)
    assert all(np.array_equal(fit.q, plain.fit(k).q) for k, fit in screened.fits.items())
