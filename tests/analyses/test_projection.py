"""Projection, supervised fits, the bootstrap, and the files that look like ADMIXTURE's."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import admixk
import twins
from admixk import AdmixkError, Genotypes, _core, project
from admixk.io.dataset import locus_table
from paths import ROOT

PONG = ROOT / ".venv/pong/bin/pong"
COUNTS = admixk.simulate.discrete(45, 300, 3, fst=0.25, missing=0.05, seed=5).to_array()
IDS = [f"rs{number}" for number in range(300)]


def named(counts=COUNTS, ids=IDS, alleles=None, positions=None):
    n_loci = counts.shape[1]
    loci = locus_table(
        n_loci,
        locus=pl.Series(ids),
        contig=pl.lit("1"),
        position=pl.Series(range(1, n_loci + 1) if positions is None else positions),
        alleles=pl.Series([list(pair) for pair in alleles or ["AG"] * n_loci]),
    )
    return replace(Genotypes.from_array(counts), loci=loci)


def swapped(counts, loci=slice(None)):
    counts = counts.copy()
    counts[:, loci] = np.where(counts[:, loci] < 0, -1, 2 - counts[:, loci])
    return counts


def fitted(g, k=3):
    return admixk.sweep(g, k, starts=1, folds=0, find_relatives=False, precision="float64", tolerance=1e-12)


def tally(found):
    return dict(found.loci["matched"].value_counts().rows())


def slow_projection(reference, loci):
    counts, p, q = COUNTS[:, loci], reference.fit(3).p[:, loci], np.full((45, 3), 1 / 3)
    for _ in range(1500):
        q, _ = twins.em(counts, q, p, 1)
    return q


@pytest.fixture(scope="module")
def reference():
    return fitted(named())


@pytest.fixture(scope="module")
def hapmap(data):
    return admixk.read(data / "hapmap3/hapmap3.bed")


@pytest.mark.parametrize("bim", [None, "hapmap3/hapmap3.bim"])
def test_hapmap_on_admixtures_frequencies(data, hapmap, bim):
    found = project(hapmap, data / "hapmap3/admixture/hapmap3.3.P", loci=bim and data / bim)
    assert_allclose(found.q, np.loadtxt(data / "hapmap3/admixture/hapmap3.3.Q"), atol=1e-3)
    assert len(found.notes) == (bim is None)


def test_own_data_give_own_ancestry(reference):
    found = project(named(), reference)
    assert_allclose(found.q, reference.fit(3).q, atol=1e-4)
    assert found.notes == []


def test_shuffled_missing_and_new_loci(reference):
    loci = np.random.default_rng(1).permutation(300)[:200]
    found = project(named(COUNTS[:, [*loci, 0]], [*(IDS[i] for i in loci), "new"]), reference)
    assert_allclose(found.q, slow_projection(reference, loci), atol=2e-3)
    assert tally(found) == {"same": 200, "not in the reference": 1}


def test_swapped_flipped_and_other_alleles(reference):
    alleles = ["GA"] * 50 + ["CT"] * 50 + ["tc"] * 50 + ["AG"] * 100 + ["AC"] * 50
    found = project(named(swapped(COUNTS, slice(100)), alleles=alleles), reference)
    assert_allclose(found.q, slow_projection(reference, slice(250)), atol=2e-3)
    assert tally(found) == {"swapped": 50, "other strand": 100, "same": 100, "other alleles": 50}


def test_loci_that_cannot_show_their_strand():
    alleles = ["AG"] * 200 + ["AT"] * 100
    reference = fitted(named(alleles=alleles))
    assert tally(project(named(alleles=alleles), reference)) == {"same": 300}
    found = project(named(alleles=["TC"] * 200 + ["TA"] * 100), reference)
    assert_allclose(found.q, slow_projection(reference, slice(200)), atol=2e-3)
    assert tally(found) == {"other strand": 200, "strand unknown": 100}


def test_repeated_ids(reference):
    ids = ["rs1", *IDS[1:]]
    found = project(named(ids=ids, positions=[0] * 300), reference)
    assert_allclose(found.q, slow_projection(reference, slice(2, None)), atol=2e-3)
    assert tally(found) == {"same": 298, "id is repeated": 2}
    assert tally(project(named(ids=ids), fitted(named(ids=ids)))) == {"same": 300}


def test_dots_for_ids_are_matched_by_position():
    reference = fitted(named(ids=["."] * 300))
    found = project(named(COUNTS[:, ::-1], ["."] * 300, positions=range(300, 0, -1)), reference)
    assert_allclose(found.q, reference.fit(3).q, atol=1e-4)


def test_one_individual_and_one_without_calls(reference):
    assert_allclose(project(named(COUNTS[-1:]), reference).q, reference.fit(3).q[-1:], atol=1e-4)
    found = project(named(np.stack([COUNTS[0], np.full(300, -1)])), reference)
    assert np.isnan(found.q).sum(axis=1).tolist() == [0, 3] and "ind2" in found.notes[0]


@pytest.mark.parametrize("rows", [slice(None), slice(-1, None), slice(-3, None)])
def test_multi_allelic_loci_of_which_few_alleles_are_seen(rows):
    random = np.random.default_rng(2)
    p, q = random.dirichlet(np.ones(6), (60, 2)), np.r_[[0] * 15, [1] * 15, np.linspace(0.2, 0.8, 10)]
    calls = np.array([[random.choice(6, 2, p=x * a + (1 - x) * b) for x in q] for a, b in p]) + 100
    reference = fitted(Genotypes.from_array(calls), 2)
    found = project(Genotypes.from_array(calls[:, rows]), reference)
    assert_allclose(found.q, reference.fit(2).q[rows], atol=1e-3)


def test_counts_without_names(reference):
    g = Genotypes.from_array(COUNTS)
    unnamed = fitted(g)
    found = project(g, unnamed)
    assert_allclose(found.q, unnamed.fit(3).q, atol=1e-4)
    assert "in order" in found.notes[0] and "count the same" in found.notes[1]
    with pytest.raises(AdmixkError, match="look swapped"):
        project(Genotypes.from_array(swapped(COUNTS)), unnamed)
    with pytest.raises(AdmixkError, match=r"no ids.* 299 where the reference had 300"):
        project(Genotypes.from_array(COUNTS[:, 1:]), unnamed)
    for known in (reference, fitted(named(alleles=["12", "21"] * 150))):
        with pytest.raises(AdmixkError, match="only counted in the new data"):
            project(named(alleles=["01"] * 300), known)


def test_numbered_loci_survive_the_references_filters():
    g = Genotypes.from_array(COUNTS)
    reference = fitted(admixk.qc(g, min_maf=0.25))
    assert len(reference.loci) < 300
    assert_allclose(project(g, reference).q, reference.fit(3).q, atol=1e-4)


def test_projection_errors(reference, tmp_path):
    short, holed = tmp_path / "short.P", tmp_path / "holed.P"
    short.write_text("0.1 0.2\n" * 299)
    holed.write_text("0.1 0.2\n" * 299 + "NA NA\n")
    for known, options, message in [
        (reference, {"k": 2}, "K = 2 was not fitted"),
        (reference, {"k": 0}, "whole number"),
        (reference, {"loci": "a.bim"}, r"only with a \.P"),
        (reference.fit(3), {}, "must be a result"),
        (short, {}, r"short\.P has 299 rows"),
        (holed, {}, r"holed\.P: row 300"),
        (tmp_path / "absent.P", {}, r"absent\.P"),
    ]:
        with pytest.raises(AdmixkError, match=message):
            project(named(), known, **options)
    with pytest.raises(AdmixkError, match=r"No locus matches.*x0.*rs0"):
        project(named(ids=[f"x{i}" for i in range(300)], positions=[0] * 300), reference)


def test_project_command(cli, reference, tmp_path):
    reference.save(tmp_path / "ref", report=False)
    old = admixk.write_plink(named(), tmp_path / "old")[0]
    new = admixk.write_plink(named(swapped(COUNTS)[:, ::-1], IDS[::-1], ["GA"] * 300), tmp_path / "new")[0]
    by_file = next((tmp_path / "ref").glob("*.3.P")), "--loci", old.with_suffix(".bim"), "--overwrite"
    for known in ((tmp_path / "ref",), by_file):
        assert cli("project", new, *known, "-o", tmp_path / "out")[0] == 0
        assert_allclose(np.loadtxt(tmp_path / "out/new.projected.3.Q"), reference.fit(3).q, atol=1e-3)
    assert "already there" in cli("project", new, tmp_path / "ref", "-o", tmp_path / "out")[2]


@pytest.fixture(scope="module")
def labels(small):
    """Half of the pure individuals, and one that is admixed, which only a constraint can hold."""
    shares = small.truth.q[:, 0]
    pure = [{1: "west", 0: "east"}.get(x, "-") if i % 2 == 0 else "-" for i, x in enumerate(shares)]
    return [*pure[:-1], "east"]


def test_supervised_optimum_matches_slow_em(small, labels):
    fit = admixk.fit(small, supervised=labels)
    assert fit.labels == tuple(dict.fromkeys(label for label in labels if label != "-"))
    rows = [i for i, label in enumerate(labels) if label != "-"]
    held = np.eye(2)[[fit.labels.index(labels[i]) for i in rows]]
    assert fit.labelled == tuple(rows)
    assert_allclose(fit.q[rows], held, atol=1e-5)
    counts, q, p = small.to_array(), np.full((45, 2), 0.5), np.full((2, 300), 0.5)
    for _ in range(1500):
        q[rows] = held
        q, p = twins.em(counts, q, p, 1)
    assert_allclose(fit.q, q, atol=2e-3)
    assert fit.log_likelihood == pytest.approx(twins.log_likelihood(counts, q, p), abs=0.05)


def test_supervised_sweep_from_a_column(small, labels, tmp_path):
    column = pl.Series([None if label == "-" else label for label in labels])
    g = replace(small, individuals=small.individuals.with_columns(known=column))
    admixk.sweep(g, supervised="known", folds=2, bootstrap=3, out=tmp_path, report=False)
    result, fit = admixk.load(tmp_path), admixk.fit(small, supervised=labels)
    assert (result.fit(2).labels, result.fit(2).labelled) == (fit.labels, fit.labelled)
    assert_allclose(result.fit(2).q, fit.q, atol=1e-6)
    se = result.tables["standard_errors"]["se"].to_numpy().reshape(-1, 2)
    assert se[list(fit.labelled)].max() < 1e-6 < se[-2].min()


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip(),
        lambda text: text.replace("-", ""),
        lambda text: text.replace("-", "") + "\n\n",
        lambda text: text.replace("\n", "\n\n"),
        lambda text: re.sub(r"(.+)", r'"\1",,', text),
    ],
    ids=["Windows", "blank for unknown", "blanks at the end too", "double spaced", "quoted"],
)
def test_pop_files(small, labels, tmp_path, change):
    (tmp_path / "a.pop").write_bytes(change("\n".join(labels) + "\n").encode())
    fit, expected = (admixk.fit(small, supervised=given) for given in (tmp_path / "a.pop", labels))
    assert fit.labels == expected.labels and np.array_equal(fit.q, expected.q)


def test_supervised_errors(small, labels, tmp_path):
    files = {
        r"a\.pop has 46 lines for 45 .*header": ["pop", *labels],
        r"a\.pop, line 45: 'East'": [*labels[:-1], "East"],
        "line 1: .* several columns": [f"{label},checked" for label in labels],
        "as if these were ids": [f"ind{i} {label}" for i, label in enumerate(labels)],
    }
    for message, lines in files.items():
        (tmp_path / "a.pop").write_text("\n".join(lines))
        with pytest.raises(AdmixkError, match=message):
            admixk.fit(small, supervised=tmp_path / "a.pop")
    for options, message in [
        ({"supervised": labels[1:]}, "44 labels for 45"),
        ({"supervised": ["a"] * 45}, "two or more"),
        ({"supervised": "typo"}, "neither a file nor a column"),
        ({"supervised": True}, "must be a column"),
        ({"supervised": labels, "k": 3}, "K must be 2"),
        ({"supervised": labels, "method": "em"}, "newton"),
    ]:
        for function in (admixk.fit, admixk.sweep):
            with pytest.raises(AdmixkError, match=message):
                function(small, **options)


def test_fit_command_with_labels_and_bootstrap(cli, bed, labels, tmp_path):
    pop = bed.with_suffix(".pop")
    pop.write_text("\n".join(labels))
    status, out, _ = cli("fit", bed, "--supervised", pop, "--bootstrap", 5, "-o", tmp_path / "out")
    g = admixk.read(bed)
    fit = admixk.fit(g, supervised=labels)
    assert status == 0 and f"1 {fit.labels[0]}, 2 {fit.labels[1]}" in out
    expected = admixk.bootstrap(g, fit, 5)
    assert_allclose(np.loadtxt(tmp_path / "out/small.2.Q_se"), expected.se, atol=1e-6)
    assert_allclose(np.loadtxt(tmp_path / "out/small.2.Q_bias"), expected.bias, atol=1e-6)


def test_hapmap_standard_errors_are_admixtures(data, hapmap):
    q, theirs = (np.loadtxt(data / f"hapmap3/admixture/hapmap3.3.{end}") for end in ("Q", "Q_se"))
    fit = admixk.fit(hapmap, 3)
    ours = admixk.bootstrap(hapmap, fit, 30).se[:, _core.best_match(q, fit.q)]
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.15)
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.9


def simulated(seed):
    """The same 60 individuals, of which the last 20 are admixed, at new loci."""
    random, shares = np.random.default_rng(seed), np.r_[[1] * 20, [0] * 20, np.linspace(0.3, 0.7, 20)]
    return random.binomial(2, np.c_[shares, 1 - shares] @ random.beta(2, 2, (2, 500)))


def admixed_se(counts):
    g = Genotypes.from_array(counts)
    return admixk.bootstrap(g, admixk.fit(g, 2), 40).se[40:].mean()


def test_standard_errors_match_the_spread_over_simulations():
    fits = [admixk.fit(Genotypes.from_array(simulated(seed)), 2).q for seed in range(30)]
    spread = np.std([q[40:, q[0].argmax()] for q in fits], axis=0, ddof=1).mean()
    assert admixed_se(simulated(0)) == pytest.approx(spread, rel=0.2)


def test_repeated_loci_do_not_shrink_standard_errors():
    # Resampling single loci would halve them.
    assert admixed_se(np.repeat(simulated(0), 4, axis=1)) == pytest.approx(admixed_se(simulated(0)), rel=0.2)


def test_bootstrap_of_multi_allelic_loci():
    g = admixk.simulate.discrete(150, 60, 2, n_alleles=4, fst=0.3)
    fit = admixk.fit(g, 2)
    first, again, other = (
        admixk.bootstrap(g, fit, 10, seed=s, threads=t) for s, t in ((1, 1), (1, 2), (2, 1))
    )
    assert np.array_equal(first.se, again.se) and not np.array_equal(first.se, other.se)
    error = fit.q[:, _core.best_match(g.truth.q, fit.q)] - g.truth.q
    assert first.se[100:].mean() == pytest.approx(error[100:].std(), rel=0.3)


def test_bootstrap_errors(small, reference):
    for arguments, message in [
        ((small, reference.fit(3), 1), "replicates"),
        ((small, reference), "needs a fit"),
        ((COUNTS, reference.fit(3)), "Genotypes are needed"),
        ((named(COUNTS[1:]), reference.fit(3)), "not made from"),
    ]:
        with pytest.raises(AdmixkError, match=message):
            admixk.bootstrap(*arguments)


def test_log_has_the_cv_error_on_admixtures_scale(hapmap, tmp_path):
    options = {"starts": 1, "holdout": "entries", "find_relatives": False, "screen": False}
    admixk.sweep(hapmap, 3, out=tmp_path, report=False, **options)
    log = (tmp_path / "log3.out").read_text()
    assert float(re.search(r"(?m)^CV error \(K=3\): (0\.\d{5})$", log)[1]) == pytest.approx(0.47835, abs=0.01)
    assert float(re.search(r"(?m)^Loglikelihood: (\S+)$", log)[1]) == pytest.approx(-3799887.17, abs=20)


@pytest.mark.skipif(not PONG.exists(), reason="pong is not installed in .venv/pong")
def test_pong_reads_our_q_files(tmp_path):
    g = Genotypes.from_array(np.vstack([COUNTS, np.full(300, -1)]))
    admixk.sweep(g, [2, 3], starts=1, folds=0, out=tmp_path, report=False)
    (tmp_path / "map").write_text("".join(f"run_k{k}\t{k}\t{g.name}.{k}.Q\n" for k in (2, 3)))
    command = [PONG, "-m", "map", "-o", "pong", "--disable_server"]
    subprocess.run(command, cwd=tmp_path, check=True, stdin=subprocess.DEVNULL, timeout=120)
    summary = (tmp_path / "pong/result_summary.txt").read_text()
    assert "run_k2" in summary and "run_k3" in summary


def test_loci_with_the_same_alleles_each_get_their_own_frequencies(tmp_path, monkeypatch):
    monkeypatch.setattr("admixk.io.text.table.BATCH_LINES", 50)
    p = np.random.default_rng(1).uniform(0.1, 0.9, (300, 2))
    p = (p + COUNTS.clip(0).mean(axis=0)[:, None]) / 3
    np.savetxt(tmp_path / "a.P", p)
    lines = [f"1 {name} 0 {row + 1} A G" for row, name in enumerate(IDS)]
    (tmp_path / "a.bim").write_text("\n".join(["Title", *lines]))
    expected = project(named(), tmp_path / "a.P", loci=tmp_path / "a.bim")

    is_swapped = np.arange(300) % 3 == 1
    counts = np.where(is_swapped & (COUNTS >= 0), 2 - COUNTS, COUNTS)
    new = named(counts[:, ::-1], IDS[::-1], (["AG", "GA", "TC"] * 100)[::-1])
    found = project(new, tmp_path / "a.P", loci=tmp_path / "a.bim")
    assert found.loci["matched"].to_list()[::-1] == ["same", "swapped", "other strand"] * 100
    assert_allclose(found.q, expected.q, atol=1e-4)

    lines[200] = "1 rs200 0"
    (tmp_path / "a.bim").write_text("\n".join(lines))
    with pytest.raises(AdmixkError, match="line 201: found 3 columns"):
        project(new, tmp_path / "a.P", loci=tmp_path / "a.bim")


def test_reused_ids_mean_nothing_where_few_loci_can_deny_only_some(reference):
    strangers = np.random.default_rng(0).permuted(COUNTS[:, :120], axis=0)
    g = named(strangers, IDS[:120])
    renamed = replace(g, individuals=g.individuals.with_columns(individual="new" + pl.col("individual")))
    assert_allclose(project(g, reference).q, project(renamed, reference).q)
