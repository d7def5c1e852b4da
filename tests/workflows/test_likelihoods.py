"""Genotype likelihoods through everything that follows reading: the right result, or the reason for none."""

import gzip
import json
import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import admixk
from admixk import AdmixkError, _core, simulate
from admixk.data.export import write_beagle
from admixk.models.costs import copy_bytes
from admixk.output.report.methods import describe
from comparing import assert_same

QUICK = {"k": [1, 2, 3], "starts": 2, "folds": 2, "report": False}
ONE_COPY = "one random allele copy"


@pytest.fixture(scope="module")
def calls():
    return simulate.discrete(48, 600, 2, fst=0.2, admixed=0, seed=4)


@pytest.fixture(scope="module")
def g(calls):
    """Every other individual has 1x, and the rest 6x."""
    return simulate.reads(calls, depth=np.resize([1, 6], 48))


@pytest.fixture(scope="module")
def result(g):
    return admixk.sweep(g, **QUICK)


def with_triples(g, triples):
    builder = _core.LikelihoodsBuilder(g.n_individuals)
    assert builder.push(triples.transpose(1, 0, 2).astype(np.float32)) is None
    return replace(g, calls=builder.finish())


def at_rows(g, rows):
    calls = g.calls.select_individuals(list(rows), 1)
    return replace(g, calls=calls, individuals=g.individuals[list(rows)], truth=None)


def log_terms(g, q, p):
    """Each genotype's log-likelihood as NGSadmix counts it, by Skotte et al. (2013)."""
    f = q @ p
    prior = np.stack([(1 - f) ** 2, 2 * f * (1 - f), f**2], axis=-1)
    return np.log((g.to_likelihoods() * prior).sum(axis=-1))


def is_missing(g):
    return np.ptp(g.to_likelihoods(), axis=-1) == 0


def error(q, truth):
    return np.abs(q[:, _core.best_match(truth, q)] - truth).mean()


def test_log_likelihoods_are_on_our_scale_and_ngsadmixs(g, result):
    assert g.n_missing == is_missing(g).sum() > 0
    for fit in (admixk.fit(g, 2), result.fit(3)):
        terms = log_terms(g, fit.q, fit.p)
        assert fit.log_likelihood == pytest.approx(terms[~is_missing(g)].sum(), abs=0.01)
        assert fit.log_likelihood_admixture == pytest.approx(terms.sum(), abs=0.01)
    for table in (result.runs, result.criteria):
        gaps = table["log_likelihood"] - table["log_likelihood_admixture"]
        np.testing.assert_allclose(gaps, g.n_missing * np.log(3))


def test_a_mask_is_as_if_there_were_no_reads(g):
    mask = np.random.default_rng(1).random((48, 600)) < 0.7
    blanked = with_triples(g, np.where(mask[..., None], g.to_likelihoods(), 1))
    masked, expected = admixk.fit(g, 2, mask=mask), admixk.fit(blanked, 2)
    assert masked.log_likelihood_admixture == pytest.approx(expected.log_likelihood_admixture, abs=0.05)


@pytest.mark.parametrize("holdout", ["blocks", "entries", "chromosomes", "individuals"])
def test_each_kind_of_fold_finds_k(g, holdout):
    g = replace(g, loci=g.loci.with_columns(contig=(pl.int_range(600) // 100).cast(pl.String)))
    found = admixk.sweep(g, [1, 2, 3], starts=1, folds=3, holdout=holdout, screen=False)
    errors = found.criteria["cv_error"]
    assert errors[1] < errors[0] - 0.01 and errors[1] < errors[2] + 0.002
    if holdout != "individuals":
        assert found.folds.filter(k=2)["hidden_genotypes"].sum() == 48 * 600 - g.n_missing


def test_models_of_calls_do_not_take_depth_for_structure():
    one = simulate.reads(simulate.discrete(40, 300, 1, seed=2), depth=np.resize([1, 10], 40))
    found = admixk.sweep(one, **QUICK, criteria="all", chains=2, sweeps=200, screen=False)
    choices = {name: (k, note) for name, k, note in found.choices.iter_rows()}
    for name in ("dic", "ln_pd", "dirichlet_process", "baps", "regularisation"):
        assert choices[name][0] == 1 and ONE_COPY in choices[name][1], name
    assert choices["aic"][0] == choices["bic"][0] == choices["cv"][0] == 1


def test_the_sampler_says_what_it_used_and_refuses_inbreeding(g, calls):
    found = admixk.sample(g, 2, chains=1, sweeps=60)
    q = found.posterior.filter(parameter="ancestry")["mean"].to_numpy().reshape(-1, 2)
    assert error(q, calls.truth.q) < 0.1 and ONE_COPY in found.notes[0]
    with pytest.raises(AdmixkError, match="cannot estimate inbreeding"):
        admixk.sample(g, 2, inbreeding=True)
    swept = admixk.sweep(g, 2, starts=1, folds=0, inbreeding=True)
    assert swept.shown_model == "maximum_likelihood"
    assert "cannot estimate inbreeding" in swept.choices.filter(criterion="dic")["note"].item()
    swept = admixk.sweep(g, 2, starts=1, folds=0, admixture=False, chains=1, sweeps=40)
    assert swept.shown_model == "posterior" and any(ONE_COPY in note for note in swept.notes)


def test_fst_between_clusters_is_that_of_the_calls(calls, result):
    expected = admixk.sweep(calls, 2, starts=1, folds=0).fst["fst"].item()
    assert result.fst.filter(k=2)["fst"].item() == pytest.approx(expected, rel=0.12)


def test_what_would_pass_for_calls_is_refused(g, calls, tmp_path):
    with pytest.raises(AdmixkError, match="to_likelihoods"):
        g.to_array()
    with pytest.raises(AdmixkError, match="to_array"):
        calls.to_likelihoods()
    with pytest.raises(AdmixkError, match="cannot hold genotype likelihoods"):
        admixk.write_plink(g, tmp_path / "x")
    assert not list(tmp_path.iterdir())


def test_info_and_filters_use_the_likelihoods(g):
    found = admixk.info(g)
    np.testing.assert_allclose(found.individuals["missing"], is_missing(g).mean(axis=1))
    reliability = found.individuals["reliability"].to_numpy()
    assert reliability[0::2].max() < 0.65 and reliability[1::2].min() > 0.85
    frequencies = admixk.fit(g, 1).p[0]
    np.testing.assert_allclose(found.loci["maf"], np.minimum(frequencies, 1 - frequencies), atol=0.01)
    kept = admixk.qc(g, max_individual_missing=0.1)
    np.testing.assert_array_equal(kept.to_likelihoods(), g.to_likelihoods()[1::2])
    is_common = (found.loci["maf"] >= 0.2).to_numpy()
    np.testing.assert_array_equal(
        admixk.qc(g, min_maf=0.2).to_likelihoods(), g.to_likelihoods()[:, is_common]
    )


@pytest.mark.parametrize(("true_r2", "n_kept"), [(0.8, 40), (0.2, 80)])
def test_pruning_allows_for_low_depth(true_r2, n_kept):
    random = np.random.default_rng(1)
    first, other = random.random((2, 1500, 40, 2)) < 0.4
    second = np.where(random.random(first.shape) < np.sqrt(true_r2), first, other)
    counts = np.stack([first, second], axis=2).sum(axis=3).reshape(1500, 80)
    g = simulate.reads(admixk.Genotypes.from_array(counts), depth=1)
    assert admixk.qc(g, ld_r2=0.5).n_loci == n_kept


def test_supervised_fits_the_bootstrap_and_the_estimator(g, calls, result):
    truth = calls.truth.q
    labels = [str(source) if row % 4 > 1 else "-" for row, source in enumerate(truth.argmax(axis=1))]
    assert error(admixk.fit(g, supervised=labels).q, truth) < 0.04
    model = admixk.Admixture(2).fit(g)
    assert error(model.transform(g), truth) < 0.04
    assert model.score(g) > admixk.Admixture(1).fit(g).score(g)
    mixed = simulate.reads(simulate.discrete(40, 400, 2, fst=0.3, admixed=0.5), depth=np.resize([0.5, 8], 40))
    se = admixk.bootstrap(mixed, admixk.fit(mixed, 2), 20).se[20:, 0]
    assert se[0::2].mean() > 1.5 * se[1::2].mean() > 0


@pytest.mark.parametrize(("reference_depth", "new_depth"), [(None, 1), (1, None), (1, 1)])
def test_projection_is_unbiased_both_ways_with_swapped_alleles(reference_depth, new_depth):
    both = simulate.discrete(60, 3000, 2, fst=0.15, admixed=0, seed=5)
    both = replace(both, loci=both.loci.with_columns(alleles=pl.lit(["A", "G"])))
    reference, new = at_rows(both, range(0, 60, 2)), at_rows(both, range(1, 60, 2))
    swapped = admixk.Genotypes.from_array(2 - new.to_array()).calls
    new = replace(new, calls=swapped, loci=new.loci.with_columns(alleles=pl.lit(["G", "A"])))
    if reference_depth:
        reference = simulate.reads(reference, depth=reference_depth)
    if new_depth:
        new = simulate.reads(new, depth=new_depth, seed=2)
    found = admixk.project(new, admixk.Admixture(2).fit(reference).result_)
    assert set(found.loci["matched"]) == {"swapped"}
    assert error(found.q, both.truth.q[1::2]) < 0.025


def test_projection_is_not_drawn_to_the_cluster_of_higher_depth(tmp_path):
    both = simulate.discrete(80, 4000, 2, fst=0.15, admixed=0, seed=6)
    depths = np.where(both.truth.q[0::2, 0] == 1, 0.5, 8)
    reference = simulate.reads(at_rows(both, range(0, 80, 2)), depth=depths)
    admixk.sweep(reference, 2, starts=1, folds=0, out=tmp_path, report=False)
    found = admixk.project(at_rows(both, range(1, 80, 2)), tmp_path)
    assert error(found.q, both.truth.q[1::2]) < 0.025


def test_loci_that_angsd_named_are_matched_by_position(g, calls):
    place = {"position": pl.int_range(1, 601), "alleles": pl.lit(["A", "G"])}
    known = calls.loci.with_columns(contig=pl.lit("7"), locus=pl.format("rs{}", pl.int_range(600)), **place)
    reference = admixk.Admixture(2).fit(replace(calls, loci=known)).result_
    loci = known.with_columns(contig=pl.lit("chr7"), locus=pl.format("chr7_{}", "position"))
    found = admixk.project(replace(g, loci=loci), reference)
    assert set(found.loci["matched"]) == {"same"} and error(found.q, calls.truth.q) < 0.04


def test_likelihoods_skip_loci_where_the_reference_has_a_third_allele(g, calls):
    copies = np.stack([calls.to_array().T > 0, calls.to_array().T > 1], axis=-1).astype(np.int8)
    copies[:5, :3] = 2
    reference = admixk.Genotypes.from_array(copies)
    new = replace(
        g, loci=g.loci.with_columns(reference.loci["locus"], reference.loci["alleles"].list.head(2))
    )
    found = admixk.project(new, admixk.Admixture(2).fit(reference).result_)
    assert (found.loci["matched"] == "over two alleles in the reference").sum() == 5
    assert error(found.q, calls.truth.q) < 0.04


def test_projection_on_ngsadmixs_frequencies(g, tmp_path):
    fit = admixk.fit(g, 2)
    with gzip.open(tmp_path / "run.fopt.gz", "wt") as file:
        np.savetxt(file, fit.p.T, "%.20f", newline=" \n")
    np.testing.assert_allclose(admixk.project(g, tmp_path / "run.fopt.gz").q, fit.q, atol=0.002)


def test_genetic_distance_and_spatial_models_do_not_follow_depth():
    calls = simulate.discrete(40, 1500, 1)
    x = np.arange(40) // 4
    sites = calls.individuals.with_columns(x=x.astype(float), y=(x % 2).astype(float))
    g = simulate.reads(replace(calls, individuals=sites), depth=np.where(x < 5, 1, 10))
    found = admixk.isolation_by_distance(g)
    is_shallow = pl.col("first", "second").is_in(sites["individual"][:20].to_list())
    shallow = found.pairs.filter(pl.all_horizontal(is_shallow))["genetic"].mean()
    deep = found.pairs.filter(~pl.any_horizontal(is_shallow))["genetic"].mean()
    assert shallow == pytest.approx(deep, abs=0.01)
    assert found.by_distance["fst"].abs().max() < 0.01
    assert any(ONE_COPY in note for note in admixk.spacemix(g, positions=False).notes)


def test_a_folder_resumes_and_says_what_the_data_were(g, result, tmp_path):
    admixk.sweep(g, **QUICK | {"k": [1, 2]}, out=tmp_path)
    assert_same(admixk.sweep(g, **QUICK, out=tmp_path), result)
    assert json.loads((tmp_path / "run.json").read_text("utf-8"))["input"]["has_likelihoods"]
    assert "NGSadmix's scale" in (tmp_path / "log2.out").read_text("utf-8")
    methods = describe(admixk.load(tmp_path))
    assert "genotype likelihoods" in methods.paragraph and "(Skotte et al. 2013)" in methods.paragraph
    assert "corrected for the heterozygotes that few reads hide" in methods.paragraph
    assert any(reference.startswith("Skotte") for reference in methods.references)
    with pytest.raises(AdmixkError, match="other"):
        admixk.sweep(replace(g, calls=g.calls.as_calls()), **QUICK, out=tmp_path)


def test_the_commands_name_ngsadmixs_scale(g, cli, tmp_path):
    path = write_beagle(g, tmp_path / "reads")[0]
    expected = admixk.fit(admixk.read(path), 2).log_likelihood_admixture
    assert f"({expected:.2f} on NGSadmix's scale)" in cli("fit", path, "-k", 2)[1]
    _, out, err = cli("sweep", path, "-k", 2, "--starts", 1, "--folds", 0)
    assert "As NGSadmix" in out and f"{expected:.1f}" in out and ONE_COPY in " ".join(err.split())


def test_threads_workers_and_pickles_give_the_same_bits(g, result):
    assert_same(admixk.sweep(pickle.loads(pickle.dumps(g)), **QUICK, threads=3), result)
    with ThreadPoolExecutor(2) as pool:
        assert_same(admixk.sweep(g, **QUICK, executor=pool), result)


@pytest.mark.skipif(sys.platform == "win32", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_gets_the_likelihoods(g):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.apply_async(admixk.fit, (g, 2)).get(120)
    assert found.log_likelihood_admixture == admixk.fit(g, 2).log_likelihood_admixture


def test_the_estimate_of_memory_counts_a_copy_at_two_bytes(g):
    assert copy_bytes(g.calls) == 2 * g.n_individuals * g.n_loci
