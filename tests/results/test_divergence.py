"""The clusters' tree and informative loci, against published examples and known truths."""

import math
from dataclasses import replace
from itertools import combinations

import newick
import numpy as np
import polars as pl
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import admixk
from admixk import AdmixkError, _core, plot
from admixk.output.report import panels
from paths import TESTS
from population_trees import supports, world


def swept(g, k, **settings):
    return admixk.sweep(g, k, starts=1, folds=0, threads=1, **settings)


@pytest.fixture(scope="module")
def known():
    g, q, splits = world(1, (10,) * 5, 1000, 0.15)
    return swept(g, [1, 2, 5]), q, splits


def path_lengths(text):
    """The distance between each pair of tips, as another program reads the tree."""
    (root,) = newick.loads(text)
    branches = [(set(node.get_leaf_names()), node.length) for node in root.walk()]
    pairs = combinations(sorted(root.get_leaf_names()), 2)
    return {(a, b): sum(length for tips, length in branches if (a in tips) != (b in tips)) for a, b in pairs}


def test_neighbour_joining_recovers_any_tree_whose_distances_add_up():
    # The nearest two, a and c, are not neighbours, and the root is not on a branch between forks.
    truth = path_lengths("((a:0.01,b:0.3):0.02,(c:0.02,d:0.2):0.01,((e:0.05,f:0.5):0.03,g:0.1):0.04);")
    names = list("abcdefg")
    distances = np.array([[truth.get((min(a, b), max(a, b)), 0) for a in names] for b in names])
    # Each cluster is fixed for its own allele, so that the distances are just these Fst.
    text, nodes = _core.cluster_tree(list(np.eye(7)), np.array([7], np.uint32), distances, [[0]], names, 1)
    assert path_lengths(text) == pytest.approx(truth, abs=1e-5)
    depths = sorted(depth for _, tip, depth, _, _ in nodes if tip is not None)
    assert depths[-2:] == pytest.approx([distances.max() / 2] * 2)


def test_the_tree_is_the_true_one_and_a_star_has_little_support(known):
    result, q, splits = known
    found = supports(result, q)
    assert set(found) == splits and min(found.values()) >= 95
    g, q, _ = world(1, (10,) * 5, 1000, 0.15, is_star=True)
    assert max(supports(swept(g, 5), q).values()) < 90


def test_sampling_noise_does_not_lengthen_the_branches(known):
    result, _, _ = known
    # Fitted frequencies of ten individuals would add 0.05.
    assert np.mean(list(path_lengths(result.tree(5)).values())) == pytest.approx(0.15, abs=0.02)
    assert path_lengths(result.tree(2))["1", "2"] == pytest.approx(result.fst["fst"][0], abs=1e-5)


def test_names_are_quoted_and_tips_have_their_colours(known):
    names = ["it's", "a_b", "x:(1,2);", "$y^2$ [z]", "Якуты"]
    result = known[0].with_style(5, names=names, colours=["teal", "gold", "red", "navy", "pink"])
    (root,) = newick.loads(result.tree(5))
    assert sorted(tip.unquoted_name for tip in root.get_leaves()) == sorted(names)
    (axis,) = plot.tree(result, 5).axes
    dots = {tuple(line.get_xydata()[0]): to_hex(line.get_color()).upper() for line in axis.lines[:-1]}
    drawn = {text.get_text(): dots[text.xy] for text in axis.texts if text.get_text() in names}
    assert drawn == dict(zip(names, result.style(5).colours.values(), strict=True))


def test_an_empty_cluster_is_left_out_with_a_warning(known, caplog):
    result = known[0]
    fit = result.fit(5)
    q = fit.q.copy()
    q[:, 0] += 0.9 * q[:, 4]
    q[:, 4] *= 0.1
    result = replace(result, fits={5: replace(fit, q=q)})
    assert sorted(newick.loads(result.tree(5))[0].get_leaf_names()) == list("1234")
    assert "left out: 5" in caplog.text
    assert result.informative_loci(5)["informativeness"].max() <= math.log(4)


def test_informativeness_and_fst_match_an_enumeration():
    p = np.random.default_rng(1).dirichlet(np.ones(4), 3)
    # Mutual information, from the chance of each cluster and allele together.
    joint = p / 3
    expected = (joint * np.log(joint / joint.sum(axis=0) * 3)).sum()
    within = np.mean([1 - each @ each for each in p])
    between = np.mean([1 - a @ b for a, b in combinations(p, 2)])
    rows = np.hstack([p, np.eye(3), np.full((3, 2), 0.5)])
    informativeness, fst = _core.locus_contrasts(list(rows), np.array([4, 3, 2], np.uint32))
    assert informativeness == pytest.approx([expected, math.log(3), 0])
    assert fst == pytest.approx([1 - within / between, 1, 0])
    # A SNP at 0.9 and 0.1 has ln 2 + 0.9 ln 0.9 + 0.1 ln 0.1, and an Fst of 0.64 / 0.82.
    snp = _core.locus_contrasts([np.array([0.9]), np.array([0.1])], np.array([2], np.uint32))
    assert np.ravel(snp) == pytest.approx([0.368064, 0.780488], abs=1e-6)


def test_planted_loci_head_the_table_and_one_that_a_cluster_lacks_is_last(tmp_path):
    g, q, _ = world(2, (15,) * 3, 600)
    calls = g.to_array()
    planted = [10, 200, 450]
    calls[:, planted] = 2 * q
    calls[:, 300] = q @ [-1, 0, 2]
    swept(admixk.Genotypes.from_array(calls), 3, out=tmp_path, report=False)
    result = admixk.load(tmp_path)
    table = result.informative_loci(3)
    assert set(table["locus"][:3]) == {"locus11", "locus201", "locus451"}
    assert table.filter(pl.col("informativeness").is_null())["locus"].to_list() == ["locus301"]
    assert table["locus"][-1] == "locus301"
    assert pl.read_csv(tmp_path / "informative_loci.3.tsv", separator="\t")["locus"].equals(table["locus"])
    assert (tmp_path / "tree.3.nwk").read_text("utf-8") == f"{result.tree(3)}\n"


def test_loci_that_were_set_aside_are_listed_and_crossed():
    result = swept(admixk.read(TESTS / "worlds/inversion.vcf.gz"), 2)
    set_aside = set(result.set_aside.filter(kind="locus")["id"])
    table = result.informative_loci(2)
    assert set_aside and set(table.filter("is_set_aside")["locus"]) == set_aside
    assert "x" in [line.get_marker() for line in plot.informative_loci(result, 2).axes[0].lines]


def test_the_figures_show_the_tables_on_a_given_axis(known):
    result = known[0]
    left, right = Figure().subplots(1, 2)
    plot.fst(result, 5, ax=left)
    cells = {text.get_position(): text.get_text() for text in left.texts}
    assert cells == {(a - 1, b - 2): f"{fst:.3f}" for _, a, b, fst in result.fst.filter(k=5).rows()}
    plot.informative_loci(result, 5, ax=right)
    assert right.dataLim.y1 == pytest.approx(result.informative_loci(5)["informativeness"][0], rel=0.01)


def test_the_report_has_a_tree_from_three_clusters(known):
    report = known[0].report(5)
    assert all(f'download="{name}.svg"' in report for name in ("tree", "fst", "loci"))
    assert "Saitou N, Nei M" in report and "Rosenberg NA" in report
    by_k = panels.divergence(known[0])
    assert "nodes" not in by_k[2]
    assert sorted(node["tip"] for node in by_k[5]["nodes"] if node["tip"] is not None) == list(range(5))


@pytest.mark.parametrize("version", ["1", "2"])
def test_earlier_folders_have_all_three(version, cli, tmp_path):
    folder = TESTS / "saved" / version / "finished"
    for name in ("tree", "fst", "loci"):
        assert cli("plot", folder, name, "-k", 2, "-o", tmp_path / f"{name}.svg")[0] == 0
    assert path_lengths(admixk.load(folder).tree(2))["1", "2"] > 0


def test_what_cannot_be_compared_says_why(known):
    imported = admixk.import_runs(TESTS / "cases/runs/structure_one_population")
    with pytest.raises(AdmixkError, match="no allele frequencies"):
        imported.tree(3)
    with pytest.raises(AdmixkError, match="no two clusters"):
        known[0].informative_loci(1)
    with pytest.raises(AdmixkError, match="not fitted"):
        known[0].tree(3)
    with pytest.raises(AdmixkError, match="result of a sweep"):
        plot.fst(known[0].fst)
