"""The Gibbs sampler, against exact posteriors, simulated truths and STRUCTURE."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import admixk
from admixk import AdmixkError, Genotypes, _core
from admixk.judging.criteria import gibbs
from admixk.judging.criteria.gibbs import choose_by_dic
from enumeration import Exact

MATINGS = (False, "individual", "cluster", "individual_selfing", "cluster_selfing")
TABLES = ("chains", "posterior", "traces")
# A SNP, and a marker with a haploid call.
TINY = [[(0, 0), (1, 1), ()], [(0, 0), (1, 2), (2,)]]
# Two individuals, AA and aa.
OPPOSITES = [[(0, 0), (1, 1)]]


def genotypes(loci):
    return Genotypes.from_array(np.array([[(*call, -1, -1)[:2] for call in locus] for locus in loci]))


def d_hat(found):
    """Each chain's deviance of the individuals' averaged likelihoods."""
    return found.chains["dic"] - 2 * found.chains["dic_parameters"]


def means(found, parameter):
    return found.posterior.filter(parameter=parameter)["mean"].to_numpy()


def gibbs_sweep(g, k, **settings):
    return admixk.sweep(g, k, **{"starts": 2, "folds": 0, "criteria": "dic", "chains": 2} | settings)


def choice(result, criterion):
    return result.choices.filter(criterion=criterion).select("k", "note").row(0)


def test_the_environment_chooses_the_instruction_set(instruction_set):
    assert _core.best_instruction_set() == instruction_set


def test_an_instruction_set_that_the_cpu_lacks_is_refused(small, monkeypatch):
    monkeypatch.setenv("ADMIXK_INSTRUCTION_SET", "mmx")
    for run in (admixk.fit, admixk.sample, admixk.sweep):
        with pytest.raises(
            AdmixkError, match='ADMIXK_INSTRUCTION_SET is "mmx", but this CPU has only scalar'
        ):
            run(small, 2)


def test_the_enumeration_has_the_worked_values():
    # 1/30 in one cluster and 1/9 apart, so they share a cluster with probability 3/13.
    assert Exact(OPPOSITES, admixture=False).evidence == pytest.approx(13 / 180)
    # A lone heterozygote has p (1 - p) (1 - F), and selfing gives a mean F of s / (2 - s).
    lone = Exact([[(0, 1)]], admixture=False, inbreeding="individual_selfing")
    assert lone.evidence == pytest.approx((2 - 2 * math.log(2)) / 6)


@pytest.mark.parametrize(
    ("admixture", "frequencies", "inbreeding"),
    list(product([True, False], ["independent", "correlated"], MATINGS)),
)
def test_long_chains_match_the_exact_posterior(admixture, frequencies, inbreeding):
    model = {"admixture": admixture, "frequencies": frequencies, "inbreeding": inbreeding}
    exact = Exact(TINY, **model)
    found = admixk.sample(genotypes(TINY), 2, chains=24, sweeps=2500, seed=2, **model)
    evidence, log_likelihood = exact.weighted_prior_draws(50_000)
    assert evidence == pytest.approx(exact.evidence, rel=0.06)
    # The chains are independent, so their spread gives the error. The prior's draws have their own.
    for values, expected, own_error in [
        (d_hat(found), exact.d_hat(), 0),
        (found.chains["mean_log_likelihood"], log_likelihood, 0.025),
    ]:
        error = math.hypot(values.std() / math.sqrt(len(values)), own_error)
        assert error < 0.07 and values.mean() == pytest.approx(expected, abs=4 * error)
    # Posterior means rest on about 2,200 kept draws. Each limit is about four standard errors.
    if admixture:
        assert means(found, "alpha") == pytest.approx([exact.mean_alpha()], abs=0.3)
    if frequencies == "correlated":
        assert means(found, "drift").mean() == pytest.approx(exact.mean_drift(), abs=0.005)
    if inbreeding:
        rates = means(found, "selfing_rate" if inbreeding.endswith("selfing") else "inbreeding")
        assert ([rates.mean()] if exact.by_cluster else rates) == pytest.approx(exact.mean_rates(), abs=0.025)


@pytest.mark.usefixtures("instruction_set")
def test_one_cluster_has_its_closed_form():
    # p is Beta(3, 3), so each homozygote's mean likelihood is 2/7, and lnL = 2 ln p + 2 ln (1 - p).
    found = admixk.sample(genotypes(OPPOSITES), 1, sweeps=20_000)
    mean = -4 * (1 / 3 + 1 / 4 + 1 / 5)
    variance = 8 * (math.pi**2 / 6 - 5 / 4) - 16 * (math.pi**2 / 6 - sum(j**-2 for j in range(1, 6)))
    assert found.chains["mean_log_likelihood"].mean() == pytest.approx(mean, abs=0.01)
    assert found.chains["ln_pd"].mean() == pytest.approx(mean - variance / 2, abs=0.02)
    assert found.chains["dic"].mean() == pytest.approx(-4 * mean + 4 * math.log(2 / 7), abs=0.04)


@pytest.mark.usefixtures("instruction_set")
def test_opposite_homozygotes_share_a_cluster_three_times_in_thirteen():
    # After relabelling, a draw that has them together puts just one of them in the other's cluster.
    found = admixk.sample(genotypes(OPPOSITES), 2, admixture=False, chains=100, sweeps=600)
    assert 2 - means(found, "ancestry").reshape(2, 2).max(axis=1).sum() == pytest.approx(3 / 13, abs=0.02)


@pytest.mark.usefixtures("instruction_set")
def test_reported_errors_match_the_spread_of_chains_that_mix_well():
    g = admixk.simulate.discrete(30, 40, 2, seed=1)
    chains = admixk.sample(g, 1, chains=100, sweeps=600).chains
    for name in ("dic", "ln_pd"):
        assert 0.7 < chains[name].std() / chains[f"{name}_se"].mean() < 1.4


def test_selfing_rates_of_clusters_are_recovered():
    pytest.importorskip("msprime")
    rates = [0.1, 0.5, 0.9]
    g = admixk.simulate.coalescent(3, 200, 100, selfing=rates)
    found = admixk.sample(g, 3, inbreeding="cluster_selfing", chains=2)
    clusters = means(found, "ancestry").reshape(3, 200, 3).mean(axis=1).argmax(axis=1)
    assert means(found, "selfing_rate")[clusters] == pytest.approx(rates, abs=0.1)


@pytest.mark.parametrize("model", ["individual", "individual_selfing"])
def test_intervals_cover_rates_drawn_from_the_prior(model):
    random, (n, n_loci) = np.random.default_rng(1), (600, 100)
    truth = f = random.random(n)
    if model == "individual_selfing":
        f = 1 - 2.0 ** (1 - random.geometric(1 - truth).clip(max=50))
    p, q = random.random((2, n_loci)), random.beta(0.2, 0.2, n)
    origins = (random.random((2, n, n_loci)) < q[:, None]).astype(int)
    first, second = random.random(origins.shape) < p[origins, np.arange(n_loci)]
    is_identical = (origins[0] == origins[1]) & (random.random((n, n_loci)) < f[:, None])
    g = Genotypes.from_array(first.astype(int) + np.where(is_identical, first, second))
    rows = admixk.sample(g, 2, inbreeding=model).posterior.filter(
        pl.col("parameter").is_in(["inbreeding", "selfing_rate"])
    )
    lower, upper = rows["lower"].to_numpy(), rows["upper"].to_numpy()
    assert np.mean((lower <= truth) & (truth <= upper)) == pytest.approx(0.95, abs=0.03)
    # The prior's own interval would cover as well, and is 0.95 wide.
    assert np.mean(upper - lower) < (0.5 if model == "individual" else 0.8)


@pytest.mark.usefixtures("instruction_set")
def test_clusters_keep_the_numbers_of_the_fit():
    g = admixk.simulate.discrete(60, 300, 3, seed=2)
    result = gibbs_sweep(g, 3, sweeps=200)
    q = result.posterior(3).filter(parameter="ancestry")["mean"].to_numpy().reshape(-1, 3)
    assert np.abs(q - result.fit(3).q).mean() < 0.05
    q = means(admixk.sample(g, 3, sweeps=200), "ancestry").reshape(-1, 3)
    assert np.abs(q - admixk.fit(g, 3).q).mean() < 0.05


def test_an_individual_without_calls_is_left_out():
    g = genotypes([[(0, 0), (), (1, 1), (0, 1)]] * 3)
    rows = admixk.sample(g, 2, inbreeding=True, sweeps=40).posterior.filter(parameter="inbreeding")
    assert rows["individual"].to_list() == g.individuals["individual"].gather([0, 2, 3]).to_list()


@pytest.mark.usefixtures("instruction_set")
def test_a_chain_stops_at_its_precision_or_its_length(small):
    chains = admixk.sample(small, 2, chains=2, effective_size=100).chains
    assert chains["converged"].all() and chains["ess"].min() >= 100 and chains["sweeps"].max() < 10_000
    chains = admixk.sample(small, 2, chains=2, sweeps=400).chains
    assert chains.select("sweeps", "burn_in").rows() == [(400, 100)] * 2


@pytest.mark.parametrize(
    "model", [{}, {"frequencies": "correlated", "inbreeding": "cluster_selfing"}, {"admixture": False}]
)
def test_the_bits_depend_on_the_seed_and_not_on_threads_or_other_ks(model):
    # Markers of many sizes, and over four clusters, would show anything left over from another chain.
    random = np.random.default_rng(1)
    g = Genotypes.from_array(np.array([random.integers(-1, 2 + locus, (21, 2)) for locus in range(8)]))
    one, two, alone, other = (
        gibbs_sweep(g, k, threads=threads, seed=seed, sweeps=60, **model).tables
        for k, threads, seed in [([1, 3, 6], 1, 1), ([1, 3, 6], 2, 1), (3, 1, 1), (3, 1, 2)]
    )
    for name in TABLES:
        assert_frame_equal(one[name], two[name], check_exact=True)
        # Clusters are numbered to match the K below, which reorders the posterior's rows.
        among, apart = (table.drop("cluster", strict=False) for table in (one[name].filter(k=3), alone[name]))
        assert_frame_equal(among, apart, check_exact=True, check_row_order=name != "posterior")
        assert not alone[name].equals(other[name])
    assert one["chains"]["dic"].n_unique() == 6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"inbreeding": "selfing"}, "inbreeding must be one of individual, cluster,"),
        ({"admixture": "no"}, "admixture must be True or False"),
        ({"frequencies": "F"}, "frequencies must be one of independent, correlated"),
        ({"chains": 0}, "chains must be a whole number from 1"),
        ({"sweeps": 39}, "sweeps must be a whole number from 40"),
        ({"effective_size": math.nan}, "effective_size must be a number"),
        ({"burn_in": 100}, "There is no setting burn_in"),
    ],
)
def test_bad_options_are_named(small, settings, message):
    with pytest.raises(AdmixkError, match=message):
        admixk.sample(small, 2, **settings)


@pytest.mark.parametrize(
    ("calls", "message"),
    [
        (np.arange(24).reshape(2, 3, 4) % 3, "inbreeding is modelled only in diploids"),
        (np.zeros((4, 5), int), "no locus varies"),
        (np.array([[0, 2, 2]]), "no locus varies"),
        (np.arange(402).reshape(1, 201, 2), "at most 400 alleles"),
    ],
)
def test_unusable_data_are_refused_and_cost_a_sweep_only_these_criteria(calls, message):
    g = Genotypes.from_array(calls)
    with pytest.raises(AdmixkError, match=message):
        admixk.sample(g, 1, inbreeding=True)
    result = gibbs_sweep(g, 1, inbreeding=True)
    k, note = choice(result, "dic")
    assert k is None and message in note and result.recommended_k == 1


@pytest.mark.usefixtures("instruction_set")
def test_one_individual_allows_only_one_cluster():
    g = Genotypes.from_array(np.array([[1, 1, 0]]))
    # Each heterozygous locus has p (1 - p), with p from Beta(2, 2).
    assert d_hat(admixk.sample(g, 1, sweeps=4000)).mean() == pytest.approx(-4 * math.log(1 / 5), abs=0.03)
    with pytest.raises(AdmixkError, match="only 1 individual"):
        admixk.sample(g, 2)


@pytest.mark.usefixtures("instruction_set")
def test_dic_passes_over_chains_that_stopped_far_sooner(small, monkeypatch):
    run_chains = gibbs.run_chains

    def with_the_lowest_at_two_cut_short(*arguments):
        """Whether a chain really stops so soon is a matter of chance."""
        found = run_chains(*arguments)
        is_lowest = (pl.col("k") == 2) & (pl.col("dic") == pl.col("dic").min().over("k"))
        sweeps = pl.when(is_lowest).then(40).otherwise("sweeps").alias("sweeps")
        return replace(found, chains=found.chains.with_columns(sweeps))

    monkeypatch.setattr(gibbs, "run_chains", with_the_lowest_at_two_cut_short)
    result = gibbs_sweep(small, range(1, 4), inbreeding="cluster")
    assert result.criteria["dic"][1] > result.tables["chains"].filter(k=2)["dic"].min()
    # DIC is the least over the chains, but for any that stopped in a third of another's sweeps.
    for k, dic in result.criteria.select("k", "dic").iter_rows():
        chains = result.tables["chains"].filter(k=k).select("sweeps", "dic").rows()
        longest = max(sweeps for sweeps, _ in chains)
        assert dic == min(value for sweeps, value in chains if sweeps >= longest / 3)


@pytest.mark.usefixtures("instruction_set")
def test_dic_finds_k_and_the_tables_survive_saving(small, tmp_path):
    # Left to stop by themselves, all chains at K = 3 may do so before they leave their overfitted start.
    result = gibbs_sweep(small, range(1, 4), inbreeding="cluster", sweeps=2000)
    assert [choice(result, name)[0] for name in ("dic", "delta_k_ln_pd")] == [2, 2]
    # Chains of one length are never passed over.
    lowest = result.tables["chains"].group_by("k").agg(pl.col("dic").min()).sort("k")
    assert result.criteria["dic"].equals(lowest["dic"])
    result.save(tmp_path / "out")
    loaded = admixk.load(tmp_path / "out")
    for name in TABLES:
        assert_frame_equal(loaded.tables[name], result.tables[name], check_exact=True)
    counts = dict(loaded.posterior(2)["parameter"].value_counts().iter_rows())
    assert counts == {"log_likelihood": 1, "alpha": 1, "inbreeding": 2, "ancestry": 90}


def test_the_command_line_gives_inbreeding_coefficients(cli, bed, tmp_path):
    status, out, _ = cli(
        "sweep", bed, "-k", "1-2", "--criteria", "dic", "--inbreeding", "-o", tmp_path / "out"
    )
    assert status == 0 and "DIC" in out
    result = admixk.load(tmp_path / "out")
    assert choice(result, "dic")[0] == 2
    coefficients = result.posterior(2).filter(parameter="inbreeding")["mean"]
    assert len(coefficients) == 45 and coefficients.mean() < 0.15


@pytest.mark.parametrize(
    ("dic", "error", "occupied", "k", "note"),
    [
        ([900, 500, 494.9], 0, 3, 3, "The lowest DIC."),
        ([900, 500, 495.1], 0, 3, 2, "lowest at K = 3, but only by 4.9, where up to 5.0 is a tie"),
        ([500, 499, 498], 0, 3, 1, "only by 2.0"),
        # An error of 3 widens the margin to 8.
        ([900, 500, 492.1], 3, 3, 2, "only by 7.9"),
        ([900, 500, 491.9], 3, 3, 3, "The lowest DIC."),
        ([900, 500, 400], 0, 2, 2, "lowest at K = 3, by 100.0, but with only 2 clusters occupied"),
        ([900, 500, 600], 0, 2, 2, "The lowest DIC."),
    ],
)
def test_dic_prefers_the_smallest_k_in_a_near_tie(dic, error, occupied, k, note):
    table = pl.DataFrame(
        {"k": [1, 2, 3], "dic": map(float, dic), "dic_se": error, "occupied_clusters": [1, 2, occupied]}
    )
    found = choose_by_dic(table.with_columns(emptied=False))
    assert found.k == k and note in found.note
    assert choose_by_dic(table.with_columns(emptied=True)).k == min(k, 2)


@pytest.mark.parametrize(
    ("ln_pd", "errors", "occupied", "k", "note"),
    [
        ([-900, -500, -489.9], [0, 0, 0], 3, 3, "The highest value"),
        ([-900, -500, -490.1], [0, 0, 0], 3, 2, "highest at K = 3, but only by 9.9, where up to 10.0 is"),
        ([-500, -499, -498], [0, 0, 0], 3, 1, "only by 2.0"),
        # The difference has an error of 5, which widens the margin to 25.
        ([-900, -500, -475.1], [0, 3, 4], 3, 2, "only by 24.9, where up to 25.0"),
        ([-900, -500, -474.9], [0, 3, 4], 3, 3, "The highest value"),
        ([-900, -500, -400], [0, 0, 0], 2, 2, "by 100.0, but with only 2 clusters occupied"),
        ([-900, -500, -600], [0, 0, 0], 3, 2, "The highest value"),
    ],
)
def test_ln_pd_of_the_f_model_picks_the_start_of_its_plateau(ln_pd, errors, occupied, k, note):
    found = gibbs.choose_on_plateau([1, 2, 3], np.array(ln_pd), np.array(errors), [1, 2, occupied])
    assert found.k == k and note in found.note


@pytest.mark.usefixtures("instruction_set")
def test_the_f_model_does_not_keep_a_population_cut_in_two():
    g = admixk.simulate.discrete(100, 100, 2, fst=0.5, admixed=0, ancestral=(0.02, 0.98))
    result = gibbs_sweep(g, range(1, 5), frequencies="correlated", sweeps=1000, screen=False)
    # A cut that stays gains 35 to 50 units here, and chains without one differed by up to 16.
    fits = result.tables["chains"].filter(pl.col("k") >= 2)["mean_log_likelihood"].to_numpy()
    assert np.ptp(fits) < 25
    assert choice(result, "ln_pd")[0] == 2


def test_a_chain_that_stopped_far_sooner_than_the_rest_does_not_set_dic():
    chains = pl.DataFrame({"sweeps": [320, 1500, 1200], "dic": [80.0, 100.0, 109.0], "dic_se": 2.0})
    chains = chains.with_columns(k=2, occupied_clusters=pl.Series([2, 2, 1]))
    found = [gibbs._lowest_dic(table) for table in (chains, chains.with_columns(sweeps=1000).head(2))]
    assert [(row["dic"], row["dic_se"], row["emptied"]) for row in found] == [(100, 2, True), (80, 20, False)]


def test_ln_pd_matches_structure_on_the_hgdp_microsatellites(data):
    folder, ks = data / "hgdp_rosenberg2002", [1, 2, 4, 5]
    theirs = np.loadtxt(folder / "evanno.harvester.txt", usecols=2)[np.subtract(ks, 1)]
    # The published runs include the panel's duplicates and relatives.
    g = admixk.read(folder / "diversitydata.str")
    result = gibbs_sweep(g, ks, frequencies="correlated", screen=False)
    assert result.criteria["ln_pd"].to_numpy() == pytest.approx(theirs, rel=1e-3)


def test_drift_is_found_by_a_short_chain_at_many_loci():
    g = admixk.simulate.discrete(60, 2000, 2, fst=0.02, admixed=0)
    found = admixk.sample(g, 2, frequencies="correlated", admixture=False, chains=1, sweeps=60)
    assert means(found, "drift").mean() == pytest.approx(0.02, abs=0.004)
