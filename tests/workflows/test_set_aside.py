"""What a sweep does with the screen's findings and with the answer, both of which these tests dictate."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import admixk
import twins
from admixk import AdmixkError, Answer, Genotypes, simulate
from admixk.judging import assessment
from admixk.judging.assessment import assess
from admixk.models.subsets import Subset
from admixk.results.answer import SET_ASIDE, MergedGroups
from admixk.workflows import diagnosis
from admixk.workflows.sweep import fit_only
from comparing import assert_kept, assert_same, plain_files, stored

QUICK = {"starts": 2, "folds": 2, "report": False}
CHAINS = {"chains": 2, "sweeps": 60}
# Row 3 is a duplicate of row 40, and the others are projected.
OTHER_ROWS = {3: "duplicate", 7: "relative", 30: "outgroup"}
OTHER_LOCI = [0, 11, 12, 13, 299]
ROWS = np.delete(np.arange(45), list(OTHER_ROWS))
LOCI = np.delete(np.arange(300), OTHER_LOCI)


def part(g, rows=ROWS, loci=LOCI):
    calls = g.calls.select_loci(list(loci)).select_individuals(list(rows), None)
    return replace(g, calls=calls, individuals=g.individuals[rows], loci=g.loci[loci], truth=None)


@pytest.fixture
def screened(monkeypatch):
    """From now on the screen sets aside `OTHER_ROWS` and `OTHER_LOCI`, and nothing else."""

    def dictated(g, called, *, screen, **settings):
        if not screen:
            return assess(g, called, screen=False, **settings)
        found = assess(part(g), called[ROWS], screen=False, **settings)
        ids = g.individuals["individual"]
        rows = [
            ("individual", ids[row], reason, 1, None if reason == "outgroup" else ids[40])
            for row, reason in OTHER_ROWS.items()
        ]
        rows += [("locus", name, "outlier_loci", 1, None) for name in g.loci["locus"][OTHER_LOCI]]
        components = ids.to_frame().join(
            found.spectrum.components, "individual", "left", maintain_order="left"
        )
        return replace(
            found,
            subset=Subset(ROWS, LOCI, np.r_[0:3, 40, 4:45], g.n_loci),
            set_aside=pl.DataFrame(rows, SET_ASIDE, orient="row"),
            spectrum=replace(found.spectrum, components=components),
            sample_rows=ROWS[found.sample_rows],
            sample_loci=LOCI[found.sample_loci],
        )

    for module in (assessment, diagnosis):
        monkeypatch.setattr(module, "assess", dictated)


def dictate_answer(monkeypatch, groups=None, basis="axes", **fields):
    def dictated(*arguments, **settings):
        found = assess(*arguments, **settings)
        answer = replace(found.answer, grounds=replace(found.answer.grounds, basis=basis), **fields)
        return replace(
            found, answer=answer, groups=found.groups if groups is None else groups[found.sample_rows]
        )

    monkeypatch.setattr("admixk.judging.assessment.assess", dictated)


def test_a_screen_that_finds_nothing_changes_no_bit(small):
    result = admixk.sweep(small, [1, 2, 3], **QUICK)
    assert result.set_aside.schema == pl.Schema(SET_ASIDE) and result.set_aside.is_empty()
    assert_same(result, admixk.sweep(small, [1, 2, 3], screen=False, **QUICK))


def test_the_fits_are_those_of_the_data_without_what_was_set_aside(small, screened):
    result = admixk.sweep(small, [1, 2, 3], **QUICK)
    alone = admixk.sweep(part(small), [1, 2, 3], screen=False, **QUICK)
    for name in ("criteria", "choices", "runs", "folds", "modes", "clusters", "fst"):
        assert getattr(result, name).equals(getattr(alone, name)), name
    assert result.individuals.equals(small.individuals) and result.loci.equals(small.loci)
    for k, fit in result.fits.items():
        assert np.array_equal(fit.q[ROWS], alone.fit(k).q) and np.array_equal(fit.p[:, LOCI], alone.fit(k).p)
        for q in (fit.q, *result.mode_ancestries[k]):
            assert np.array_equal(q[3], q[40]) and q.sum(axis=1) == pytest.approx(np.ones(45))
    assert result.info["set_aside"] == {"duplicate": 1, "relative": 1, "outgroup": 1, "outlier_loci": 5}
    assert "Set aside 1 close relative: ind8." in result.notes


def test_what_was_set_aside_gets_about_what_a_fit_would_give_it(small, screened):
    ours, theirs = (admixk.sweep(small, 2, screen=screen, **QUICK).fit(2) for screen in (True, False))
    order = [0, 1] if abs(ours.q - theirs.q).mean() < 0.3 else [1, 0]
    np.testing.assert_allclose(ours.q[[7, 30]], theirs.q[[7, 30]][:, order], atol=0.15)
    counts = small.to_array()[ROWS][:, OTHER_LOCI]
    p = ours.p[:, OTHER_LOCI]
    best = twins.log_likelihood(counts, ours.q[ROWS], p)
    for step in np.random.default_rng(0).normal(0, 0.02, (20, *p.shape)):
        assert twins.log_likelihood(counts, ours.q[ROWS], (p + step).clip(1e-6, 1 - 1e-6)) < best + 1e-3


@pytest.mark.parametrize("triallelic", [[11], [5], [5, 11]], ids=["set aside", "fitted", "both"])
def test_p_keeps_a_column_for_each_allele(small, screened, triallelic):
    counts = small.to_array()
    copies = np.where(counts[..., None] < 0, -1, counts[..., None] > [0, 1]).transpose(1, 0, 2)
    copies[triallelic, :9, 0] = 2
    g = Genotypes.from_array(copies)
    result = admixk.sweep(g, [1, 2], bootstrap=2, **QUICK)
    tallies = g.calls.allele_counts(0, 300)[:, ROWS].sum(axis=1)
    shares = g.alleles.with_columns(n=tallies).select(pl.col("n") / pl.col("n").sum().over("locus"))
    np.testing.assert_allclose(result.fit(1).p[0], shares["n"], atol=1e-4)
    assert result.tables["standard_errors"]["se"].null_count() == 0


def test_given_arrays_cover_everything_and_fold_numbers_describe_the_sweep(small, screened):
    q, p = twins.random_start(45, 300, 2)
    numbers = admixk.fold_numbers(small, 2)
    settings = {"starts": 1, "method": "em", "iterations": 5}
    result = admixk.sweep(small, 2, init=lambda *_: (q, p), folds=numbers, **settings)
    alone = {"init": lambda *_: (q[ROWS], p[:, LOCI]), "folds": numbers[ROWS][:, LOCI], "screen": False}
    assert result.folds.equals(admixk.sweep(part(small), 2, **alone, **settings).folds)
    assert result.folds.equals(admixk.sweep(small, 2, init=lambda *_: (q, p), folds=2, **settings).folds)
    assert not np.array_equal(numbers, admixk.fold_numbers(small, 2, screen=False))


def test_errors_and_posteriors_have_everybody(small, screened):
    settings = QUICK | CHAINS | {"criteria": "dic", "bootstrap": 10}
    result, alone = admixk.sweep(small, 2, **settings), admixk.sweep(part(small), 2, screen=False, **settings)
    se, fitted_se = (
        found.tables["standard_errors"]["se"].to_numpy().reshape(-1, 2) for found in (result, alone)
    )
    assert np.array_equal(se[ROWS], fitted_se) and np.array_equal(se[3], se[40])
    assert 0.01 < se[[7, 30]].max() < 3 * fitted_se.max()
    assert np.array_equal(admixk.bootstrap(small, result.fit(2), 10).se, se)

    posterior = result.posterior(2)
    is_other = pl.col("individual").is_in(["ind4", "ind8", "ind31"]).fill_null(False)
    assert posterior.filter(~is_other).equals(alone.posterior(2))
    ancestry = posterior.filter(parameter="ancestry")
    assert ancestry["individual", "cluster"].equals(result.ancestry(2)["individual", "cluster"])
    assert ancestry.filter(individual="ind4")[:, 2:].equals(ancestry.filter(individual="ind41")[:, 2:])
    assert ancestry.filter(individual="ind8")["mean", "lower"].rows() == [
        (x, None) for x in result.fit(2).q[7]
    ]


def test_the_diagnosis_leaves_out_what_was_set_aside(small, screened):
    result = admixk.sweep(small, [1, 2], diagnose=True, **QUICK)
    again = admixk.diagnose(small, result)
    assert again.verdict == result.answer.verdict
    assert all(table.equals(result.diagnosis.evidence[name]) for name, table in again.evidence.items())
    alone = admixk.sweep(part(small), [1, 2], screen=False, diagnose=True, **QUICK).diagnosis
    for name in ("residuals", "stability", "boundaries", "ordination"):
        assert again.evidence[name].equals(alone.evidence[name]), name


def test_workers_fit_the_same_calls(bed, screened):
    g, settings = admixk.read(bed), QUICK | {"bootstrap": 2}
    with ThreadPoolExecutor(2) as pool:
        assert_same(admixk.sweep(g, [1, 2], executor=pool, **settings), admixk.sweep(g, [1, 2], **settings))


def test_a_screened_folder_loads_resumes_and_widens(small, screened, tmp_path):
    def stop(finished, total):
        if finished == total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        admixk.sweep(small, [1, 2], out=tmp_path / "a", progress=stop, **QUICK)
    so_far, before = admixk.load(tmp_path / "a"), stored(tmp_path / "a")
    result = admixk.sweep(small, [1, 2, 3], out=tmp_path / "a", **QUICK)
    assert before.keys() < stored(tmp_path / "a").keys()
    assert_kept(before, tmp_path / "a")
    assert so_far.set_aside.equals(result.set_aside)
    assert np.flatnonzero(so_far.fit(2).q[:, 0] != result.fit(2).q[:, 0]).tolist() == [7, 30]
    assert np.flatnonzero(np.isnan(so_far.fit(2).p[0])).tolist() == OTHER_LOCI

    loaded = admixk.load(tmp_path / "a")
    assert_same(loaded, result)
    assert loaded.clusters.equals(result.clusters)
    assert np.array_equal(*(admixk.bootstrap(small, found.fit(2), 2).se for found in (loaded, result)))
    assert pl.read_csv(tmp_path / "a/set_aside.tsv", separator="\t").equals(result.set_aside)
    assert np.loadtxt(tmp_path / "a/discrete.2.Q").shape == (45, 2)
    assert np.loadtxt(tmp_path / "a/discrete.2.P").shape == (300, 2)
    loaded.save(tmp_path / "b", report=False)
    assert plain_files(tmp_path / "b") == plain_files(tmp_path / "a")


def test_a_folder_with_other_fitted_data_is_refused(small, screened, tmp_path):
    admixk.sweep(small, 2, screen=False, out=tmp_path, **QUICK)
    before = plain_files(tmp_path)
    with pytest.raises(AdmixkError, match=r"other individuals or loci set aside.*--no-screen"):
        admixk.sweep(small, 2, out=tmp_path, **QUICK)
    assert plain_files(tmp_path) == before


def test_refusals_do_not_wait_for_the_screen(small, tmp_path, monkeypatch):
    admixk.sweep(small, 2, out=tmp_path / "a", **QUICK)
    (tmp_path / "discrete.2.Q").write_text("mine")
    monkeypatch.setattr(
        "admixk.judging.assessment.assess", lambda *_, **__: pytest.fail("The genotypes were judged.")
    )
    refused = {
        "seed 1": {"seed": 2, "out": tmp_path / "a"},
        r"discrete\.2\.Q": {"out": tmp_path},
        "memory": {"memory": 0.01},
        "criterion": {"criteria": "best"},
        "True or False": {"screen": "no"},
    }
    for message, settings in refused.items():
        with pytest.raises(AdmixkError, match=message):
            admixk.sweep(small, **QUICK | settings)


def test_labels_plain_fits_and_a_k_that_needs_everybody_are_not_screened(small, screened, bed, cli, tmp_path):
    supervised = admixk.sweep(small, supervised=["a", *"-" * 43, "b"], folds=0)
    crowded = admixk.sweep(small, 44, starts=1, folds=0, iterations=1)
    plain = fit_only(small, 2)
    assert cli("sweep", bed, "-k", 2, "--no-screen", "--no-diagnose", "-o", tmp_path / "out")[0] == 0
    for result in (supervised, crowded, plain, admixk.load(tmp_path / "out")):
        assert result.set_aside.is_empty() and not result.info["settings"]["screen"]
    assert "would leave only 42 individuals" in crowded.notes[0]
    assert (plain.answer, plain.tables) == (Answer(2), {})
    assert np.array_equal(plain.fit(2).q, admixk.fit(small, 2).q)
    assert supervised.answer.verdict
    assert supervised.tables.keys() == {
        "weighted_axes",
        "axes",
        "components",
        "diversity",
        "population_fst",
        "cluster_diversity",
        "misfit",
        "residuals",
        "residual_rows",
    }


def test_an_outgroup_goes_no_deeper_and_a_duplicate_follows_its_original(small, screened):
    homes = admixk.hierarchy(small, [1, 2], depth=1, membership=0.5, **QUICK).membership["group"]
    assert homes[3] == homes[40]
    assert (homes == "all").arg_true().to_list() == [30]


def test_loci_with_one_name_are_told_apart_in_a_saved_subset():
    subset = Subset(np.array([0, 2]), np.array([1, 3]), np.array([0, 2, 2, 3]), 4)
    back = Subset.from_table(subset.to_table(), 4, 4)
    assert all(
        np.array_equal(getattr(back, name), getattr(subset, name)) for name in ("rows", "loci", "originals")
    )
    assert back.newcomers.tolist() == [3]


@pytest.mark.parametrize(
    ("supported", "levels", "largest", "top"),
    [
        (1, [], 99, 5),
        (4, [2, 4], 99, 6),
        (3, [3, 6], 99, 8),
        (3, [3, 12], 99, 10),
        (14, [14, 30], 99, 16),
        (9, [9], 10, 10),
        (1, [], 3, 3),
    ],
)
def test_the_default_range_holds_the_answer(supported, levels, largest, top):
    answer = Answer(supported, levels=levels, supported_k=supported)
    assert answer.default_range(largest) == list(range(1, top + 1))


@pytest.mark.parametrize(
    ("fitted", "k"), [(range(1, 9), 6), (range(1, 6), 3), ([4, 5], 5), ([8, 9], 8), ([5, 7], 5), ([2, 7], 2)]
)
def test_a_range_that_misses_the_answer_gets_its_best_k(fitted, k):
    answer = Answer(6, levels=[2, 3, 6, 9], supported_k=6).among(fitted)
    assert (answer.k, answer.supported_k) == (k, 6)


def test_a_sweep_takes_its_range_and_its_k_from_the_answer(small, monkeypatch, tmp_path):
    dictate_answer(monkeypatch, k=4, supported_k=4, levels=[2, 4])
    narrow = admixk.sweep(small, [1, 2, 3], out=tmp_path, **QUICK)
    assert (narrow.recommended_k, narrow.answer.k, narrow.answer.supported_k) == (2, 2, 4)
    for _ in range(2):
        result = admixk.sweep(small, out=tmp_path, **QUICK)
    assert (list(result.fits), result.recommended_k) == ([1, 2, 3, 4, 5, 6], 4)


def test_small_groups_that_the_likeliest_fit_merges_are_recorded(monkeypatch, tmp_path):
    random, groups = np.random.default_rng(0), np.repeat(range(3), [120, 5, 4])
    ancestor = random.uniform(0.2, 0.8, 1000)
    close, distant = (ancestor + random.normal(0, sd, (2, 1000)) for sd in (0.1, 0.2))
    p = np.vstack([close, distant + random.normal(0, 0.2, 1000)]).clip(0.01, 0.99)
    g = Genotypes.from_array(random.binomial(2, np.repeat(p, [60, 60, 5, 4], axis=0)))
    dictate_answer(monkeypatch, groups, k=3, supported_k=3, levels=[3])
    result = admixk.sweep(g, [2, 3, 4], screen=False, folds=0, out=tmp_path, report=False)
    assert result.merged_groups == admixk.load(tmp_path).merged_groups == MergedGroups([[5, 4]], 4)
    assert admixk.sweep(g, 3, screen=False, folds=0).merged_groups == MergedGroups([[5, 4]], None)
    dictate_answer(monkeypatch, np.repeat(range(3), [60, 60, 9]), k=3, supported_k=3, levels=[3])
    assert admixk.sweep(g, 3, screen=False, folds=0).merged_groups is None


def test_a_hierarchy_does_not_cut_a_gradient(monkeypatch):
    dictate_answer(monkeypatch, basis="gradient", verdict="cline", k=2, supported_k=2, levels=[2])
    found = admixk.hierarchy(simulate.cline(), starts=1, folds=0)
    assert found.groups.rows() == [("all", 120, 2, "A gradient, which is not divided.")]


@pytest.mark.parametrize("model", [{"admixture": False}, {"frequencies": "correlated"}, {"inbreeding": True}])
def test_the_model_that_was_asked_for_is_shown(small, model, tmp_path):
    usual = admixk.sweep(small, [1, 2, 3], **QUICK)
    admixk.sweep(small, [1, 2, 3], out=tmp_path, **QUICK | CHAINS | model)
    result = admixk.load(tmp_path)
    assert (usual.shown_model, result.shown_model) == ("maximum_likelihood", "posterior")
    assert result.runs.equals(usual.runs)
    for k, fit in result.fits.items():
        assert result.ancestry(k)["proportion"].equals(
            result.posterior(k).filter(parameter="ancestry")["mean"]
        )
        assert fit.log_likelihood == pytest.approx(
            twins.log_likelihood(small.to_array(), fit.q, fit.p), abs=0.1
        )
    q = result.fit(2).q
    np.testing.assert_allclose(np.loadtxt(tmp_path / "discrete.2.Q"), q, atol=1e-6)
    assert 0.001 < abs(q - usual.fit(2).q).mean() < 0.25
    assert (np.median(q.max(axis=1)) > 0.999) == ("admixture" in model)


def test_without_admixture_those_set_aside_have_one_source_too(small, screened):
    q = admixk.sweep(small, 2, admixture=False, **QUICK | CHAINS).fit(2).q
    assert np.sort(q[[7, 30]]).tolist() == [[0, 1], [0, 1]]


def test_a_model_that_cannot_be_sampled_is_not_claimed():
    counts = np.random.default_rng(0).binomial(4, 0.5, (20, 50))
    result = admixk.sweep(Genotypes.from_array(counts, ploidy=4), 2, inbreeding=True, **QUICK | CHAINS)
    assert result.shown_model == "maximum_likelihood"
    assert "not of the sampler's model" in result.notes[-1]


def test_the_log_gives_the_size_of_the_data_that_its_likelihood_is_of(tmp_path):
    x = admixk.simulate.discrete(40, 500, 2, fst=0.2).to_array()
    for name, counts in (("clean", x), ("copied", np.vstack([x, x[:3]]))):
        admixk.sweep(Genotypes.from_array(counts), 2, starts=1, folds=0, out=tmp_path / name, report=False)
    clean, copied = ((tmp_path / name / "log2.out").read_text().splitlines() for name in ("clean", "copied"))
    assert "Size of G: 40x500" in clean
    assert copied[: len(clean)] == clean
    assert copied[-1] == "Size of Q and P: 43x500"
    # The log still pairs with its .Q file, which has a row for everybody.
    imported = admixk.import_runs([*(tmp_path / "copied").glob("*.Q"), tmp_path / "copied/log2.out"])
    assert imported.runs.height == 1
    assert imported.fit(2).q.shape == (43, 2)
    assert imported.runs["log_likelihood"].is_not_null().all()
