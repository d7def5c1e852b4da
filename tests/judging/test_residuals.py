"""The correlation of residuals: its values, whom it names, and what is stored and drawn."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import admixk
from admixk import AdmixkError, Genotypes, _core, plot, simulate
from admixk.judging import residuals
from admixk.judging.residuals import heatmap, worst_fitted
from admixk.output import wording
from admixk.workflows.sweep import fit_only

pytestmark = pytest.mark.filterwarnings("error")

QUICK = {"starts": 1, "folds": 0}


def correlation_of(covariance):
    return covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))


def van_waaij(counts, q):
    """The paper's corrected correlation, for complete diploid SNPs. Its noise is the heterozygosity."""
    rest = np.eye(len(q)) - q @ np.linalg.pinv(q)
    heterozygosity = (counts * (2 - counts)).mean(axis=1)
    return np.corrcoef(rest @ counts) - correlation_of(rest @ np.diag(heterozygosity) @ rest)


def slow_twin(shares, q):
    """Each pair's excess of products and its shared loci. `shares` is loci x individuals x alleles."""
    called = np.isfinite(shares[:, :, 0])
    rests = [np.diag(at) - (q * at[:, None]) @ np.linalg.pinv(q * at[:, None]) for at in called * 1.0]
    left = [rest @ np.nan_to_num(locus) for rest, locus in zip(rests, shares, strict=True)]
    observed = sum(locus @ locus.T for locus in left)
    noise = observed.diagonal() / sum(rests).diagonal()
    expected = sum(rest @ np.diag(noise) @ rest for rest in rests)
    sd = np.sqrt(observed.diagonal() / called.sum(axis=0))
    is_pair = 1 - np.eye(len(q))
    return is_pair * (observed - expected) / np.outer(sd, sd), is_pair * (called.T * 1.0 @ called)


def measured(g, q, cells=None, groups=None):
    cells = cells or [1] * len(q)
    return _core.residual_correlations(g.calls, [q], cells, groups or [len(cells)], 2)[0]


def labelled(g, names):
    return replace(g, individuals=g.individuals.select("individual", population=pl.Series(names)))


def merged(q):
    """The ancestry of a fit that takes the last two sources for one."""
    return np.column_stack([q[:, :-2], q[:, -2:].sum(axis=1)])


def test_complete_calls_match_the_paper():
    g = simulate.discrete(45, 4000, 3, fst=0.05)
    pairs = np.triu_indices(45, 1)
    for q in (g.truth.q, merged(g.truth.q)):
        assert_allclose(measured(g, q)[0][pairs], van_waaij(g.to_array(), q)[pairs], atol=0.005)


@pytest.mark.parametrize("most_alleles", [2, 5])
@pytest.mark.parametrize("ploidies", [[2], [1, 2, 4]])
def test_pairs_cells_and_groups_match_a_slow_twin(most_alleles, ploidies):
    random = np.random.default_rng(1)
    q, ploidy = random.dirichlet([0.3] * 3, 36), np.resize(ploidies, 36)
    n_alleles = random.integers(2, most_alleles + 1, 150)
    counts = np.zeros((150, 36, most_alleles), np.uint8)
    for locus, n in enumerate(n_alleles):
        counts[locus, :, :n] = random.multinomial(ploidy, q @ random.dirichlet(np.ones(n), 3))
    counts[random.random((150, 36)) < np.linspace(0, 0.5, 36)] = 0
    builder = _core.Builder(36)
    rows = np.vstack([locus.T[:n] for locus, n in zip(counts, n_alleles, strict=True)])
    builder.push_counts(np.ascontiguousarray(rows), n_alleles.tolist())
    calls = builder.finish()
    with np.errstate(invalid="ignore"):
        twin = slow_twin(counts / counts.sum(axis=2, keepdims=True), merged(q))

    def means(sizes):
        member = np.eye(len(sizes)).repeat(sizes, axis=0)
        excess, shared = (member.T @ sums @ member for sums in twin)
        return excess / np.where(shared > 0, shared, np.nan)

    for cells, groups in (([1] * 36, [1, 10, 25]), ([1, 4, 6, 20, 5], [1, 2, 2])):
        ((by_cell, by_group, _),) = _core.residual_correlations(calls, [merged(q)], cells, groups, 1)
        assert_allclose(by_cell, means(cells), atol=2e-4)
        assert_allclose(by_group, means([1, 10, 25]), atol=2e-4)


def test_batches_that_miss_different_loci_are_no_misfit():
    g = simulate.discrete(40, 6000, 2, admixed=0)
    counts = g.to_array()
    lacking = np.random.default_rng(0).random((4, 6000)) < 0.4
    counts[lacking.repeat(10, axis=0)] = -1
    _, means, _ = measured(Genotypes.from_array(counts), g.truth.q, groups=[10] * 4)
    assert np.abs(means).max() < 0.008


def test_reads_at_any_depth_show_the_misfit_of_their_genotypes():
    g = simulate.discrete(60, 4000, 3, fst=0.05, admixed=0)
    reads = simulate.reads(g, depth=np.resize([1, 2, 8], 60))
    for q in (g.truth.q, merged(g.truth.q)):
        assert_allclose(
            measured(reads, q, groups=[20] * 3)[1], measured(g, q, groups=[20] * 3)[1], atol=0.012
        )


def test_a_cluster_of_one_or_of_identical_haploids_has_no_residuals():
    counts = np.random.default_rng(0).integers(0, 2, (20, 400))
    counts[1:5] = counts[1]
    q = np.eye(3).repeat([1, 4, 15], axis=0).clip(1e-5, 1)
    q[0] = [0.9, 0, 0.1]
    q[5, :] = [0.02, 0, 0.98]
    cells, _, _ = measured(Genotypes.from_array(counts, ploidy=1), q)
    assert_array_equal(cells[:5, 5:], 0)
    assert cells[1, 2] == 0


WORLDS = {
    "snps": {"n_loci": 1500},
    "missing": {"n_loci": 1500, "missing": 0.4},
    "microsatellites": {"n_loci": 15, "n_alleles": 8, "missing": 0.05},
}


@pytest.mark.parametrize("world", WORLDS)
def test_merged_sources_are_named_and_at_the_true_k_nobody_is(world):
    g = simulate.discrete(120, k=3, admixed=0.25, **WORLDS[world])
    result = admixk.sweep(labelled(g, np.repeat(list("abcx"), 30)), [1, 3], **QUICK)
    assert set(worst_fitted(result, 1)) == set("abc")
    assert worst_fitted(result, 3) == {}
    assert "Fit:" not in [paragraph.label for paragraph in wording.summary(result)]


def test_a_misfit_must_be_beyond_chance_and_matter(monkeypatch):
    few_loci = labelled(simulate.discrete(90, 12, 1), np.arange(90) // 3)
    slight = simulate.discrete(90, 5000, 2, fst=0.008, admixed=0)
    for g, threshold in ((few_loci, "MIN_DEVIATE"), (slight, "MIN_CORRELATION")):
        result = admixk.sweep(g, 1, screen=False, **QUICK)
        assert not worst_fitted(result, 1)
        with monkeypatch.context() as patch:
            patch.setattr(residuals, threshold, 0)
            assert worst_fitted(result, 1)


def test_the_rough_ancestry_of_five_loci_is_no_misfit():
    g = simulate.discrete(1200, 5, 3, n_alleles=6, admixed=0, seed=3)
    result = admixk.sweep(g, 3, screen=False, find_relatives=False, **QUICK)
    assert result.misfit(3)["correlation"].max() > residuals.MIN_CORRELATION
    assert not worst_fitted(result, 3)


@pytest.fixture(scope="module")
def three():
    g = labelled(simulate.discrete(45, 1500, 3, admixed=0), np.repeat(["c", "a", "$b$"], 15))
    return g, admixk.sweep(g, [1, 2, 3], **QUICK)


def test_the_summary_names_the_worst(three):
    result = admixk.sweep(three[0], 2, **QUICK)
    within = result.misfit(2).filter(pl.col("population_1") == pl.col("population_2"))
    (name, _, mean), (other, _, _), _ = within.sort("correlation", descending=True).rows()
    (text,) = (paragraph.text for paragraph in wording.summary(result) if paragraph.label == "Fit:")
    assert f"within {name} ({mean:.2f}) and {other} (" in text


def test_the_heatmap_has_individuals_above_and_means_below(three):
    g, result = three
    matrix, names, sizes, limit = heatmap(result, 2)
    assert (names, sizes) == (["c", "a", "$b$"], [15, 15, 15])
    order = [
        g.individuals["individual"].index_of(each) for each in result.tables["residual_rows"]["individual"]
    ]
    pairs = np.triu_indices(45, 1)
    assert_allclose(matrix[pairs], van_waaij(g.to_array()[order], result.fit(2).q[order])[pairs], atol=0.015)
    assert (
        matrix[40, 3] == result.misfit(2).filter(population_1="c", population_2="$b$")["correlation"].item()
    )
    assert matrix[40, 3] == pytest.approx(matrix[:15, 30:].mean(), abs=1e-4)
    assert limit == heatmap(result, 1).limit
    assert 3 < limit / heatmap(result, 3).matrix[pairs].std() < 5


def test_bins_and_thinned_loci_bound_the_cost_and_keep_the_means(three, monkeypatch):
    g, whole = three
    monkeypatch.setattr(residuals, "MAX_ROWS", 12)
    binned = admixk.sweep(g, [1, 2, 3], **QUICK)
    assert heatmap(binned, 2).sizes == [4, 4, 4]
    assert_allclose(binned.misfit(2)["correlation"], whole.misfit(2)["correlation"], atol=1e-4)
    monkeypatch.setattr(residuals, "LOCUS_RANGE", (700, 700))
    thinned = admixk.sweep(g, [1, 2, 3], **QUICK)
    assert any("700 evenly spaced loci" in note for note in thinned.notes)
    assert_allclose(thinned.misfit(2)["correlation"], whole.misfit(2)["correlation"], atol=0.02)


def test_duplicates_and_individuals_without_calls_are_left_out(three):
    g, whole = three
    counts = g.to_array()
    counts = np.vstack([counts, counts[[0, 0, 0]], np.full(1500, -1)])
    names = [*g.individuals["population"], "c", "c", "copies", "a"]
    result = admixk.sweep(labelled(Genotypes.from_array(counts), names), [2, 3], **QUICK)
    assert result.tables["residual_rows"].height == 45
    assert_allclose(result.misfit(3)["correlation"], whole.misfit(3)["correlation"], atol=1e-3)


@pytest.mark.parametrize(
    ("names", "groups"),
    [
        ([None] * 45, ["cluster_1", "cluster_2", "cluster_3"]),
        ([f"family{row * 2 // 3}" for row in range(45)], ["cluster_1", "cluster_2", "cluster_3"]),
        ([None] * 4 + ["lone"] + ["rest"] * 40, ["lone", "rest", "unknown"]),
    ],
)
def test_the_groups(three, names, groups):
    result = admixk.sweep(labelled(three[0], names), [2, 3], **QUICK)
    assert heatmap(result, 2).names == groups
    assert result.misfit(2)["correlation"].null_count() == groups.count("lone")


def test_a_folder_draws_any_k_without_the_genotypes(three, tmp_path):
    _, result = three
    result.save(tmp_path, report=False)
    loaded = admixk.load(tmp_path)
    assert loaded.misfit(2).columns == ["population_1", "population_2", "correlation"]
    assert loaded.misfit(2).equals(result.misfit(2))
    axis = plot.residuals(loaded, 2).axes[0]
    assert_array_equal(axis.images[0].get_array(), heatmap(result, 2).matrix)
    assert [text.get_text() for text in axis.get_yticklabels()] == ["c", "a", "$b$"]
    assert "at K = 2" in admixk.write_figure(tmp_path, "residuals", k=2, format="svg").read_text()
    with pytest.raises(AdmixkError, match="K = 7 was not fitted"):
        loaded.misfit(7)
    with pytest.raises(AdmixkError, match="order only with a table"):
        plot.residuals(loaded, order=["ind1"])


def test_a_plain_fit_does_not_measure_it(three):
    with pytest.raises(AdmixkError, match=r"no misfit.*Run admixk sweep"):
        fit_only(three[0], 2).misfit(2)


def test_hapmap_at_three_clusters_fits_gih_and_mex_worst(data):
    folder = data / "hapmap3_founders"
    g = admixk.read(folder / "founders.bed", samples=folder / "founders.samples.tsv")
    result = admixk.sweep(g, 3, screen=False, find_relatives=False, **QUICK)
    assert set(list(worst_fitted(result, 3))[:2]) == {"GIH", "MEX"}
