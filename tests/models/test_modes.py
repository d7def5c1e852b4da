"""Starts from groups of individuals: they find the best mode, and later starts stop when they have joined."""

import numpy as np
import polars as pl
import pytest

import admixk
from admixk import Genotypes
from admixk.models.runs import Job, Leader, Optimiser, run_jobs
from comparing import assert_same, stored
from paths import TESTS

UNSCREENED = {"screen": False, "find_relatives": False}


def uneven(seed, sizes=(150, 150, 40, 12, 8), drifts=(0.01, 0.01, 0.1, 0.12, 0.25), n_loci=1200):
    """A close pair of large populations, and small ones that have drifted far."""
    random = np.random.default_rng(seed)
    ancestral = random.beta(0.5, 1.5, n_loci).clip(0.01, 0.99)
    p = np.array([random.beta(ancestral * (1 / f - 1), (1 - ancestral) * (1 / f - 1)) for f in drifts])
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return Genotypes.from_array(random.binomial(2, p[labels])), labels, p


def partitions(items, count):
    if len(items) == count or count == 1:
        yield [[item] for item in items] if count > 1 else [items]
        return
    first, *rest = items
    yield from ([[first], *parts] for parts in partitions(rest, count - 1))
    for parts in partitions(rest, count):
        yield from ([*parts[:at], [first, *parts[at]], *parts[at + 1 :]] for at in range(count))


def best_of_every_way_to_join(g, labels, p, k):
    best = -np.inf
    for parts in partitions(list(range(len(p))), k):
        q = np.column_stack([np.isin(labels, part) for part in parts]) + 0.01
        frequencies = np.array([p[part].mean(axis=0) for part in parts]).clip(0.01, 0.99)
        start = q / q.sum(axis=1, keepdims=True), frequencies
        best = max(best, admixk.fit(g, k, init=start, tolerance=1e-7).log_likelihood)
    return best


def test_nine_fits_in_ten_are_as_good_as_the_best_from_every_way_to_join_the_populations():
    gaps = [
        best_of_every_way_to_join(*world, k) - admixk.fit(world[0], k).log_likelihood
        for world in map(uneven, (1, 2, 3, 4))
        for k in (2, 3, 4)
    ]
    assert np.mean(np.less(gaps, 5)) >= 0.9, gaps


def test_only_a_sweeps_starts_at_a_plainly_surplus_k_are_rough():
    g = admixk.simulate.discrete(400, 40_000, 2, fst=0.05, seed=2)
    settings = {"starts": 1, "folds": 0, **UNSCREENED}
    rough = admixk.sweep(g, [2, 4], **settings).fits
    fits = {k: admixk.fit(g, k) for k in (2, 4)}
    assert rough[2].log_likelihood == fits[2].log_likelihood
    assert 2 * rough[4].iterations < fits[4].iterations
    # What is left is a small part of what the surplus sources gain by fitting noise.
    gained = fits[4].log_likelihood - fits[2].log_likelihood
    assert 0 < fits[4].log_likelihood - rough[4].log_likelihood < 0.03 * gained
    strict = admixk.sweep(g, 4, fold_tolerance=0, iterations=40, **settings).fits[4]
    assert strict.log_likelihood == admixk.fit(g, 4, iterations=40).log_likelihood


@pytest.fixture(scope="module")
def g():
    return uneven(3)[0]


@pytest.mark.parametrize("sizes", [(150, 150, 40, 12, 8), (40, 40, 20, 12, 8)], ids=["groups", "too few"])
def test_a_start_that_is_said_to_have_joined_would_have_ended_there(sizes):
    g = uneven(3, sizes)[0]
    n_joined = 0
    for k in (2, 3, 4, 5):
        first, *alone = run_jobs(
            g.calls, [Job(k, "start", number) for number in range(1, 7)], Optimiser(), None
        )
        leader = Leader(first.q.reshape(-1, k), first.fitted.without_constant)
        jobs = [Job(k, "start", number, leader=leader) for number in range(2, 7)]
        for led, free in zip(run_jobs(g.calls, jobs, Optimiser(), None), alone, strict=True):
            lag = first.fitted.log_likelihood - free.fitted.log_likelihood
            if led.joined:
                n_joined += 1
                assert abs(lag) < 1 and led.iterations < free.iterations
            else:
                assert led.fitted.log_likelihood == pytest.approx(
                    free.fitted.log_likelihood, abs=0.1 + 0.05 * abs(lag)
                )
    assert 0 < n_joined < 20


@pytest.mark.parametrize(
    ("n", "n_loci", "has_groups"),
    [(400, 1000, True), (128, 1000, False), (128, 10_000, True), (120, 10_000, False)],
)
def test_a_start_that_joins_on_the_coarse_copy_makes_no_pass_over_all_calls(n, n_loci, has_groups):
    g = admixk.simulate.discrete(n, n_loci, 3, fst=0.2, seed=1)
    (first,) = run_jobs(g.calls, [Job(3, "start", 1)], Optimiser(), None)
    leader = Leader(first.q.reshape(-1, 3), first.fitted.without_constant)
    (later,) = run_jobs(g.calls, [Job(3, "start", 2, leader=leader)], Optimiser(), None)
    assert later.joined and (later.iterations == 0) == has_groups


def test_a_faint_source_is_not_joined_by_another_faint_one():
    g = admixk.simulate.discrete(400, 1000, 2, fst=0.2, seed=1)
    (first,) = run_jobs(g.calls, [Job(3, "start", 1)], Optimiser(), None)
    q = first.q.reshape(-1, 3).copy()
    # The surplus source is shared out anew, which moves no group's mean by much.
    surplus = q.sum(axis=0).argmin()
    q[:, surplus] = np.random.default_rng(1).permutation(q[:, surplus])
    leader = Leader(q / q.sum(axis=1, keepdims=True), first.fitted.without_constant)
    jobs = [Job(3, "start", number, leader=leader) for number in range(2, 6)]
    assert not any(run.joined for run in run_jobs(g.calls, jobs, Optimiser(), None))


def test_joined_starts_count_as_at_the_best_and_are_stored_without_a_fit(g, tmp_path):
    result = admixk.sweep(g, 5, folds=0, out=tmp_path, report=False, **UNSCREENED)
    assert result.criteria["starts_at_best"].item() == 5 and result.modes["runs"].to_list() == [5]
    sizes = sorted(path.stat().st_size for path in tmp_path.glob("exact/parts/k5.start*"))
    assert 10 * sizes[-2] < sizes[-1]


def test_the_bits_do_not_depend_on_threads_other_k_or_resuming(g, tmp_path):
    settings = {"starts": 3, "folds": 2, "report": False, **UNSCREENED}
    whole = admixk.sweep(g, [3, 4], threads=1, **settings)

    def stop(finished, total):
        if finished == total - 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        admixk.sweep(g, [3, 4], threads=1, out=tmp_path, progress=stop, **settings)
    assert set(admixk.load(tmp_path).fits) == {3, 4} and stored(tmp_path)
    assert_same(admixk.sweep(g, [3, 4], threads=3, out=tmp_path, **settings), whole)
    alone = admixk.sweep(g, 4, threads=2, **settings)
    assert alone.runs.equals(whole.runs.filter(k=4)) and alone.folds.equals(whole.folds.filter(k=4))


def test_hidden_calls_do_not_reach_their_folds_groups(g):
    counts, numbers = g.to_array(), admixk.fold_numbers(g, 3, screen=False)
    changed = Genotypes.from_array(np.where(numbers == 2, 2 - counts, counts))
    ours, theirs = (
        admixk.sweep(each, 3, starts=1, folds=numbers, **UNSCREENED).folds for each in (g, changed)
    )
    is_same = ours["training_log_likelihood"] == theirs["training_log_likelihood"]
    assert is_same.to_list() == [False, True, False]


@pytest.mark.parametrize(("ploidy", "n_alleles"), [(1, 2), (4, 2), (2, 5)])
def test_other_kinds_of_data_reach_the_optimum_of_their_true_start(ploidy, n_alleles, instruction_set):
    random = np.random.default_rng(4)
    p = random.dirichlet(np.ones(n_alleles), (3, 300))
    q = random.dirichlet([0.3] * 3, 200)
    thresholds = np.einsum("ik,kla->lia", q, p).cumsum(axis=2)[:, :, None, :-1]
    g = Genotypes.from_array((random.random((300, 200, ploidy, 1)) > thresholds).sum(axis=3))
    (first,) = run_jobs(g.calls, [Job(3, "start", 1)], Optimiser(), None)
    leader = Leader(first.q.reshape(-1, 3), first.fitted.without_constant)
    assert run_jobs(g.calls, [Job(3, "start", 2, leader=leader)], Optimiser(), None)[0].joined
    start = q, np.full((3, g.n_frequencies), 1 / n_alleles)
    assert admixk.fit(g, 3).log_likelihood == pytest.approx(
        admixk.fit(g, 3, init=start).log_likelihood, abs=0.5
    )


def test_a_move_that_gains_little_among_groups_is_not_made(data):
    """At this seed it would give a source to another family, and lose 283."""
    fit = admixk.fit(admixk.read(data / "hapmap3_founders/founders.bed"), 8, seed=1002)
    assert fit.log_likelihood_admixture > -17346467 - 20


# At this seed, the search's first two moves fail.
@pytest.mark.parametrize("seed", [1, 13])
def test_the_thousand_genomes_reach_their_best_known_mode_at_six(data, seed):
    known = pl.read_csv(TESTS / "reference/best_known.tsv", separator="\t").filter(
        panel="thousand_genomes", k=6
    )
    fit = admixk.fit(admixk.read(data / "thousand_genomes/exome_sites.bed"), 6, seed=seed)
    assert fit.log_likelihood_admixture > known["log_likelihood_admixture"].item() - 5
