"""The stricter cross-validation schemes: whole chromosomes, and whole individuals."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.sparse.csgraph import connected_components

import admixk
import twins
from admixk import AdmixkError, Genotypes, simulate
from paths import TESTS


def on_contigs(counts, contigs):
    g = Genotypes.from_array(counts)
    return replace(g, loci=g.loci.with_columns(contig=pl.Series(contigs).cast(pl.String)))


def test_each_fold_hides_whole_chromosomes_of_every_individual(small):
    contigs = np.random.default_rng(0).permutation(np.repeat(range(6), [90, 10, 90, 10, 10, 90]))
    numbers = admixk.fold_numbers(on_contigs(small.to_array(), contigs), 3, holdout="chromosomes")
    assert not any(np.ptp(numbers[:, contigs == c], axis=1).any() for c in range(6))
    for fold in (1, 2, 3):
        # One long chromosome and one short, and a third of the individuals at each locus.
        assert set((numbers == fold).sum(axis=1)) == {100}
        assert set((numbers == fold).sum(axis=0)) == {15}


def test_each_individual_is_in_one_fold_that_the_seed_picks(small):
    numbers, other = (admixk.fold_numbers(small, 4, holdout="individuals", seed=seed) for seed in (1, 2))
    assert not np.ptp(numbers, axis=1).any()
    assert np.bincount(numbers[:, 0]).tolist() == [0, 12, 11, 11, 11]
    assert not np.array_equal(numbers, other)


@pytest.mark.parametrize("holdout", ["chromosomes", "individuals"])
def test_hidden_calls_do_not_touch_their_fold(small, holdout):
    counts, contigs = small.to_array(), np.arange(small.n_loci) // 30
    noise = np.random.default_rng(0).integers(-1, 3, counts.shape)
    changed = np.where(admixk.fold_numbers(on_contigs(counts, contigs), holdout=holdout) == 2, noise, counts)
    a, b = (
        admixk.sweep(on_contigs(x, contigs), 3, starts=1, holdout=holdout).folds for x in (counts, changed)
    )
    same = a["training_log_likelihood"] == b["training_log_likelihood"]
    assert same.to_list() == [False, True, False, False, False]
    assert a["cv_error"][1] != b["cv_error"][1]


def ancestry(counts, p):
    q = np.full((len(counts), len(p)), 1 / len(p))
    for _ in range(1500):
        f = q @ p
        q *= (counts >= 0) * counts / f @ p.T + (counts >= 0) * (2 - counts) / (1 - f) @ (1 - p).T
        q /= q.sum(axis=1, keepdims=True)
    return q


def test_the_error_of_held_out_individuals_matches_the_twin():
    g = simulate.discrete(30, 100, 2, missing=0.05, seed=3)
    counts, numbers = g.to_array(), admixk.fold_numbers(g, 3, holdout="individuals")[:, 0]
    q0, p0 = 0.8 * g.truth.q + 0.1, np.clip(g.truth.p, 0.1, 0.9)
    options = {"starts": 1, "folds": 3, "holdout": "individuals", "find_relatives": False}
    # The two blocks meet at the widest gap.
    is_first = np.arange(100) < 45
    loci = g.loci.with_columns(pl.col("position") + pl.Series(1000 * ~is_first))

    def hidden_calls(individual):
        blanked = counts.copy()
        blanked[individual, is_first] = -1
        data = replace(Genotypes.from_array(blanked), loci=loci)
        return admixk.sweep(data, 1, **options).folds["hidden_genotypes"].sum()

    exact = {"init": lambda *_: (q0, p0), "fold_tolerance": 0, "tolerance": 1e-13, "precision": "float64"}
    folds = admixk.sweep(replace(g, loci=loci), 2, **options, **exact).folds
    # An individual is scored on the first block if blanking that block lowers the count of scored calls.
    on_first = np.array([hidden_calls(i) < folds["hidden_genotypes"].sum() for i in range(30)])
    for row in folds.iter_rows(named=True):
        held = numbers == row["fold"]
        assert on_first[held].sum() == 5
        is_scored = on_first[held, None] == is_first
        p = twins.em(counts[~held], q0[~held], p0, 8000, shrink=0.5)[1]
        q, scored = ancestry(np.where(is_scored, -1, counts[held]), p), np.where(is_scored, counts[held], -1)
        assert row["hidden_genotypes"] == (scored >= 0).sum()
        error = -twins.log_likelihood(scored, q, p) / row["hidden_genotypes"]
        assert row["cv_error"] == pytest.approx(error, abs=1e-4)


@pytest.mark.parametrize("holdout", ["chromosomes", "individuals"])
@pytest.mark.parametrize("k", [1, 3])
def test_linked_loci_get_the_right_k(holdout, k):
    counts = np.repeat(simulate.discrete(90, 200, k, seed=2).to_array(), 4, axis=1)
    result = admixk.sweep(on_contigs(counts, np.arange(800) // 80), range(1, 5), starts=1, holdout=holdout)
    assert result.choices.filter(criterion="cv")["k"].item() == k
    assert result.info["settings"]["holdout"] == holdout


@pytest.mark.parametrize(
    ("shape", "contigs", "holdout", "message"),
    [
        ((9, 3), [None] * 3, "chromosomes", 'name none. Use holdout="blocks"'),
        ((9, 3), [1, 2, 3], "chromosomes", "name 3. Use 3 folds"),
        ((4, 3), [1, 2, 3], "individuals", "needs 5 individuals"),
        ((9, 1), [1], "individuals", "two loci"),
        ((9, 1), [1], "individual", "holdout must be one of"),
    ],
)
def test_impossible_layouts_are_refused(shape, contigs, holdout, message):
    with pytest.raises(AdmixkError, match=message):
        admixk.sweep(on_contigs(np.ones(shape, int), contigs), 1, holdout=holdout)


def test_with_two_folds_shared_training_loci_connect_all_individuals():
    g = admixk.simulate.discrete(90, 300, 3, admixed=0, fst=0.2)
    for fold in (1, 2):
        is_training = admixk.fold_numbers(g, 2) != fold
        n_components, _ = connected_components(is_training @ is_training.T)
        assert n_components == 1
    errors = admixk.sweep(g, [1, 3], starts=1, folds=2).criteria["cv_error"]
    assert errors[1] < 0.95 * errors[0]


def test_rare_alleles_do_not_empty_the_small_clusters():
    g = admixk.read(TESTS / "worlds/rare_alleles.vcf.gz")
    errors = admixk.sweep(g, range(4, 9), starts=1).criteria["cv_error"].to_numpy()
    assert np.sign(np.diff(errors)).tolist() == [-1, -1, 1, 1]
