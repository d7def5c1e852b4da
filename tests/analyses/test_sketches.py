"""A result knows its individuals by sketches, from which their calls cannot be read."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import admixk
from admixk import AdmixkError, Genotypes, _core
from admixk.data.identity import find_by_sketches
from admixk.data.matching import NOT_FOUND, share_loci
from admixk.workflows.sweep import fit_only

N, N_LOCI = 40, 9000
ROWS = np.arange(N)


def genotypes(counts):
    return Genotypes.from_array(counts, ploidy=2)


def find(counts, result, hints=None):
    shared = share_loci(genotypes(counts), result.loci)
    hints = np.full(len(counts), NOT_FOUND) if hints is None else hints
    return find_by_sketches(shared, result.sketches, np.arange(len(result.individuals)), hints, 1)


def typed_again(counts, missing=0.5):
    draws = np.random.default_rng(2).random(counts.shape)
    return np.select([draws < missing, draws > 1 - 0.03 * (1 - missing)], [-1, (counts + 1) % 3], counts)


def drifted(random, fst):
    """The frequencies of each of N individuals, of which a quarter are of a second population."""
    p = random.uniform(0.1, 0.9, N_LOCI)
    sources = random.beta(p * (1 / fst - 1), (1 - p) * (1 / fst - 1), (2, N_LOCI))
    return sources[(ROWS >= 0.75 * N).astype(int)]


@pytest.fixture(scope="module")
def family():
    """Those who were fitted, a sib of each, a stranger from the population of each, and the result."""
    random = np.random.default_rng(1)
    parents = random.random((2, 2, N, N_LOCI)) < drifted(random, 0.3)
    old, sibs = np.where(random.random((2, 2, N, N_LOCI)) < 0.5, *parents).sum(axis=1)
    strangers = np.r_[np.roll(sibs[:30], 1, axis=0), np.roll(sibs[30:], 1, axis=0)]
    return old, sibs, strangers, fit_only(genotypes(old), 2)


def test_a_copy_is_known_and_a_sib_is_not(family):
    old, sibs, _, result = family
    assert np.array_equal(find(typed_again(old[::-1]), result), ROWS[::-1])
    assert (find(sibs, result) == NOT_FOUND).all()
    assert (find(typed_again(sibs), result) == NOT_FOUND).all()


def test_an_id_counts_only_where_the_calls_cannot_deny_it(family):
    old, sibs, strangers, result = family
    assert (find(strangers, result, ROWS) == NOT_FOUND).all()
    assert (find(sibs, result, ROWS) == NOT_FOUND).mean() > 0.8
    assert np.array_equal(find(typed_again(old, 0.99), result, ROWS), ROWS)
    assert (find(typed_again(strangers, 0.99), result) == NOT_FOUND).all()


@pytest.mark.parametrize("k", [1, 2])
def test_members_of_a_very_distinct_population_are_told_apart(k):
    random = np.random.default_rng(3)
    old, new = random.binomial(2, drifted(random, 0.75), (2, N, N_LOCI))
    result = fit_only(genotypes(old), k)
    assert np.array_equal(find(np.r_[old, new], result), np.r_[ROWS, [NOT_FOUND] * N])


def test_an_inbred_line_and_its_f1_are_told_apart():
    lines = 2 * np.random.default_rng(6).binomial(1, 0.5, (N, 4000))
    crosses = (lines + np.roll(lines, 1, axis=0)) // 2
    for old, new in ((lines, crosses), (crosses[::2], lines)):
        assert (find(new, fit_only(genotypes(old), 1)) == NOT_FOUND).all()


def test_alleles_are_matched_by_name_at_loci_that_have_many():
    g = admixk.simulate.discrete(20, 600, 2, n_alleles=5, seed=1)
    result = fit_only(g, 2)
    places = np.tile(np.arange(5, dtype=np.uintp)[::-1], g.n_loci)
    calls = _core.merge([(g.calls, places)], g.calls.n_alleles().astype(np.uintp), 1)
    turned = replace(g, calls=calls, loci=g.loci.with_columns(g.loci["alleles"].list.reverse()))
    found = find_by_sketches(
        share_loci(turned, g.loci), result.sketches, ROWS[:20], np.full(20, NOT_FOUND), 1
    )
    assert np.array_equal(found, ROWS[:20])


def sketched_sums(counts, fit, sketches):
    """The slow twin: each bit, and the residuals of its loci, as individuals x bits x loci."""
    residuals = np.where(counts < 0, 0, counts - 2 * fit.q @ fit.p)[:, sketches["loci"]]
    bits = 2.0 * np.unpackbits(sketches["bits"], axis=1, bitorder="little") - 1
    return bits, residuals.reshape(*bits.shape, -1)


@pytest.mark.parametrize("missing", [0, 0.85])
def test_a_bit_says_little_about_any_call(missing):
    random = np.random.default_rng(4)
    counts = random.binomial(2, 0.5, (2000, 256))
    counts[random.random(counts.shape) < missing] = -1
    g = genotypes(counts)
    fit = admixk.fit(g, 1)
    sketches = _core.sketch(g.calls, np.arange(256), fit.q, fit.p, 1)
    bits, residuals = sketched_sums(counts, fit, sketches)
    agreement = np.einsum("ib,ibl->bl", bits, residuals)
    # A bit explains 2 / pi of a normal variance, which eight loci share, or one and as much noise.
    explained = agreement**2 / (residuals**2).sum(axis=0) / (counts >= 0).sum(axis=0).reshape(-1, 8)
    assert explained.mean() < (1 / np.pi if missing else 0.085)
    sums = (residuals * np.sign(agreement)).sum(axis=2)
    assert_allclose(
        sketches["own_scores"], (bits * sums).sum(axis=1) / np.linalg.norm(sums, axis=1), atol=0.06
    )


def test_a_result_has_no_room_for_the_calls(tmp_path):
    counts = np.random.default_rng(5).binomial(2, 0.5, (1000, 4096))
    sizes = []
    for n in (200, 1000):
        result, folder = fit_only(genotypes(counts[:n]), 1), tmp_path / str(n)
        result.save(folder, report=False)
        saved = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
        sizes.append([saved, len(pickle.dumps(result))])
        assert result.sketches["bits"].shape == (n, 4096 // 64)
    # However it is written, such a call takes 1.5 bits. An individual adds under a quarter of that.
    assert (8 * np.diff(sizes, axis=0) / counts[200:].size).max() < 1.5 / 4


def test_few_loci_get_no_sketches_and_go_by_ids(family):
    old, _, strangers, _ = family
    result = fit_only(genotypes(old[:, :250]), 2)
    assert result.sketches is None
    assert np.array_equal(find(strangers[:, :250], result, ROWS), ROWS)


def test_sketches_do_not_depend_on_threads_and_damage_is_named(family):
    old, _, _, result = family
    fit = result.fit(2)
    for threads in (1, 3):
        again = _core.sketch(genotypes(old).calls, np.arange(N_LOCI), fit.q, fit.p, threads)
        np.testing.assert_equal(again, result.sketches)
    with pytest.raises(AdmixkError, match="not this result's"):
        find(old, replace(result, sketches=result.sketches | {"bits": result.sketches["bits"][1:]}))
