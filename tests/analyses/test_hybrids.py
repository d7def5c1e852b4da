"""The hybrid index and classes: published values, a NumPy twin, simulated crosses, and bad input."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy.optimize import brentq, minimize, minimize_scalar

import admixk
from admixk import AdmixkError, _core
from admixk.analyses.hybrids.model import CLASSES
from crosses import ODD_ONES, PEDIGREES, World

INTERVAL_DROP = 1.920729
PARENTS = ("A", "B")
PROBABILITIES = [f"p_{name}" for name in CLASSES]


def scored(world, n_each=20, seeds=(1,), pedigrees=PEDIGREES):
    """The rows of the crosses, beside their truth."""
    tables = []
    for seed in seeds:
        g, truth = world.draw(n_each, seed, pedigrees)
        tables.append(admixk.hybrids(g, PARENTS, threads=1).hstack(truth))
    table = pl.concat(tables).filter(~pl.col("kind").is_in(PARENTS))
    return table.with_columns(covers=pl.col("index").is_between("lower", "upper"))


def with_exact_parents(p_a, p_b, queries, n=10_000):
    """The queries' rows, given parents' samples so large that their frequencies are as good as known."""
    rng = np.random.default_rng(0)
    copies = [np.arange(2 * n)[:, None] < np.round(2 * n * np.array(p)) for p in (p_a, p_b)]
    samples = [rng.permuted(each, axis=0).reshape(n, 2, -1).sum(axis=1) for each in copies]
    g = admixk.Genotypes.from_array(np.vstack([queries, *samples]), ploidy=2)
    labels = [None] * len(queries) + ["A"] * n + ["B"] * n
    return admixk.hybrids(g, PARENTS, by=labels).head(len(queries))


def test_the_worked_example():
    p_a, p_b = [0.9, 0.8, 0.95, 0.7, 0.9, 0.85], [0.1, 0.2, 0.05, 0.1, 0.3, 0.1]
    table = with_exact_parents(p_a, p_b, [[1, 1, 2, 1, 1, 2]])
    assert table.columns[:7] == [
        "individual", "hybrid_index", "lower", "upper", "heterozygosity", "class", "probability"
    ]  # fmt: skip
    assert_allclose(table.row(0)[1:5], [0.771134, 0.382160, 1, 0.521865], atol=3e-4)
    expected = [0.157653, 0.000006, 0.054450, 0.180395, 0.603758, 0.003738]
    assert_allclose(table.select(PROBABILITIES).row(0), expected, atol=3e-4)
    assert table["class"][0] == "backcross_1"


def test_binned_calls_give_the_peaks_of_the_exact_likelihood():
    rng = np.random.default_rng(2)
    p_a, p_b = rng.integers(1, 50, (2, 300)) / 50
    shares = rng.random((6, 2, 1)).round(1)
    queries = (rng.random((6, 2, 300)) < shares * p_a + (1 - shares) * p_b).sum(axis=1)
    table = with_exact_parents(p_a, p_b, queries, n=2000)
    for calls, row in zip(queries, table.iter_rows(named=True), strict=True):
        pairs = [(p_a, p_a), (p_a, p_b), (p_b, p_b)]
        t = np.array([np.choose(calls, [(1 - p) * (1 - q), p + q - 2 * p * q, p * q]) for p, q in pairs])

        def cost(index, t=t):
            return -np.log([index**2, 2 * index * (1 - index), (1 - index) ** 2] @ t).sum()

        peak = minimize_scalar(cost, bounds=(0, 1), method="bounded")
        assert row["hybrid_index"] == pytest.approx(peak.x, abs=2e-3)
        if row["lower"] > 0:
            lower = brentq(lambda x, floor=peak.fun + INTERVAL_DROP: cost(x) - floor, 0, peak.x)
            assert row["lower"] == pytest.approx(lower, abs=2e-3)
        free = minimize(
            lambda states, t=t: 300 * states.sum() - np.log(states @ t).sum(),
            [0.3] * 3,
            bounds=[(1e-9, 1)] * 3,
        )
        assert row["heterozygosity"] == pytest.approx(free.x[1], abs=0.01)


@pytest.mark.parametrize("n_alleles", [2, 4])
def test_the_model_of_wrong_calls_matches_an_enumeration(n_alleles):
    """An F1 with dropout and miscalls, between parents whose frequencies are as good as known."""
    rng = np.random.default_rng(3)
    n, n_loci, miscalls = 1000, 400, 0.02
    p = rng.dirichlet([0.2] * n_alleles, (2, n_loci)) * 0.9 + 0.1 / n_alleles
    quantiles = (np.arange(2 * n)[:, None] + 0.5) / (2 * n)
    parents = rng.permuted((quantiles > p.cumsum(axis=2)[:, :, None, :-1]).sum(axis=3), axis=2)
    f1 = parents[:, :, 0].T.copy()
    is_lost = rng.random(n_loci) < 0.2
    f1[is_lost] = rng.permuted(f1[is_lost], axis=1)[:, :1]
    g = admixk.Genotypes.from_array(np.hstack([f1[:, None], *parents.reshape(2, n_loci, n, 2)]))
    labels = [-1] + [0] * n + [1] * n
    widenings, rates = [1] * len(labels), [miscalls] + [0] * (2 * n)
    found = _core.hybrids(g.calls, labels, [1, 1], list(CLASSES.values()), widenings, rates, 2)

    shown = p @ np.where(np.eye(n_alleles), 1 - miscalls, miscalls / (n_alleles - 1))

    def log_likelihood(states, dropout):
        pairs = np.einsum("s,sla,slb->lab", states, shown[[0, 0, 1]], shown[[0, 1, 1]])
        pairs = (pairs + pairs.transpose(0, 2, 1)) / 2
        calls = (1 - dropout) * pairs + dropout * pairs.sum(axis=2)[..., None] * np.eye(n_alleles)
        return np.log(calls[np.arange(n_loci), *f1.T]).sum()

    assert found.deficits[0] == pytest.approx(0.2, abs=0.07)
    expected = np.array([log_likelihood(states, found.deficits[0]) for states in CLASSES.values()])
    assert_allclose(found.shortfalls[0] - found.shortfalls[0, 2], expected[2] - expected, rtol=0.02, atol=0.2)


@pytest.mark.parametrize(
    "world",
    [
        World(dropout=0.1, miscalls=0.01),
        World(dropout=0.1, miscalls=0.01, clean_parents=True),
        World(inbreeding=0.8),
        World(3000, 0.1, inbreeding=0.15),
        World(120, 0.3, n_alleles=8, shape=0.7, dropout=0.15, miscalls=0.01),
    ],
    ids=["errors", "errors in the hybrids", "selfers", "inbred", "microsatellites"],
)
def test_wrong_calls_and_inbred_parents_leave_the_classes_right(world, caplog):
    table = scored(world, seeds=(1, 2))
    assert (table["class"] == table["kind"]).mean() >= 0.95
    assert table["fits_class"].mean() >= 0.95
    assert table.filter(kind="f1")["dropout"].mean() == pytest.approx(world.dropout, abs=0.04)
    assert ("Allowed for a lack" in caplog.text) == (world.dropout > 0)


def test_f1s_in_calls_from_eight_reads_are_f1s():
    g, truth = World(5000, 0.1, (20, 20)).draw(10, 1)
    depths = np.random.default_rng(1).uniform(5, 11, len(truth))
    table = admixk.hybrids(admixk.simulate.reads(g, depth=depths, called=True), PARENTS)
    assert (table["class"] == truth["kind"])[40:].mean() >= 0.95


def test_fixed_differences_tell_f1s_with_dropout_from_f2s():
    heterozygosities = np.array([0.8, 0.85, 0.92, 0.58, 0.5, 0.4])[:, None]
    loci = np.arange(200)
    crosses = np.where(loci < 200 * heterozygosities, 1, 2 * (loci % 2))
    g = admixk.Genotypes.from_array(np.vstack([crosses, np.zeros((20, 200), int), np.full((20, 200), 2)]))
    table = admixk.hybrids(g, PARENTS, by=[None] * 6 + ["A"] * 20 + ["B"] * 20).head(6)
    assert table["class"].to_list() == ["f1"] * 3 + ["f2"] * 3
    assert table["fits_class"].all()


def test_the_offspring_of_a_selfed_f1_are_no_f1s():
    g, truth = World(2000).draw(5, 1, {"f1": (1, 0)})
    calls = g.to_array()
    selfed = np.random.default_rng(1).binomial(2, calls[60:] / 2)
    table = admixk.hybrids(g.from_array(np.vstack([calls[:60], selfed])), PARENTS, by=truth["kind"])
    assert table["class"][60:].to_list() == ["f2"] * 5


def test_400_snps_find_the_class_and_the_intervals_cover(caplog):
    table = scored(World(), seeds=range(8))
    assert (table["class"] == table["kind"]).mean() >= 0.98
    assert 0.94 < table["covers"].mean() < 0.985
    assert table["fits_class"].mean() > 0.97
    assert_allclose(table.select(PROBABILITIES).sum_horizontal(), 1)
    assert "cannot tell" not in caplog.text


@pytest.mark.parametrize(
    "world",
    [
        World(10_000, 0.02, (10, 10)),
        World(10_000, 0.03, (5, 20), shape=0.3),
        World(10_000, 0.2, (8, 25), shape=0.3, skew=0.9),
        World(3000, 0.1, (10, 10), missing=0.4),
        World(60, 0.15, n_alleles=10, shape=0.7),
        World(3000, 0.2, (20, 20), repeats=5, linked=True),
        World(4000, 0.1, (15, 15), depth=2),
    ],
    ids=["weak", "unequal", "bottleneck", "missing", "microsatellites", "linked", "reads"],
)
def test_noisy_frequencies_draw_nobody_to_the_middle(world):
    table = scored(world)
    pure = table.filter(pl.col("kind").str.starts_with("parent"))
    assert (pure["class"] == pure["kind"]).mean() >= 0.95
    assert table["covers"].mean() >= 0.9
    assert (table["class"] == table["kind"]).mean() == pytest.approx(table["probability"].mean(), abs=0.08)


@pytest.mark.parametrize("ploidy", [1, 4])
def test_other_ploidies_have_an_index_but_no_class(ploidy, caplog):
    table = scored(World(1000, 0.2, (10, 10), ploidy=ploidy))
    assert table["covers"].mean() >= 0.9
    assert table["class"].count() == 0
    assert "Only diploids have a hybrid class" in caplog.text
    of_f1 = table.filter(kind="f1")["heterozygosity"].mean()
    # Four of the six pairs of copies in AABB are from different parents.
    assert of_f1 is None if ploidy == 1 else of_f1 == pytest.approx(2 / 3, abs=0.05)


def test_later_backcrosses_and_a_third_source_fit_no_class(caplog):
    assert not scored(World(4000), 10, pedigrees=ODD_ONES)["fits_class"].any()
    assert "No class fits" in caplog.text


def test_alleles_that_neither_parent_has_are_flagged(caplog):
    g, truth = World().draw(1, 1)
    private = np.zeros((len(truth), 40), int)
    private[-1] = 2
    g = admixk.Genotypes.from_array(np.hstack([g.to_array(), private]))
    table = admixk.hybrids(g, PARENTS, by=truth["kind"])
    assert not table["fits_class"][-1]
    assert "a third source, or to poor calls, in 1 individual" in caplog.text


def test_parents_that_do_not_differ_give_no_confidence(caplog):
    table = scored(World(5000, 1e-6, (10, 10)))
    assert table["probability"].mean() < 0.4
    assert (table["upper"] - table["lower"]).mean() > 0.7
    assert "cannot tell all hybrid classes apart" in caplog.text


def test_a_hybrid_among_the_parents_is_found_and_left_out(caplog):
    g, truth = World(2000).draw(3, 1)
    clean = admixk.hybrids(g, PARENTS)
    mislabelled = admixk.hybrids(g, PARENTS, by=truth["kind"].replace({"f1": "A", "parent_1": "B"}))
    assert_frame_equal(mislabelled, clean)
    assert "Left 6 members out of the parents' frequencies" in caplog.text


def test_a_duplicate_among_the_parents_hardly_widens_the_intervals(caplog):
    g, truth = World(10_000, 0.1, (10, 10)).draw(2, 1)
    calls = g.to_array()
    calls[1] = calls[0]
    tables = [admixk.hybrids(each, PARENTS, by=truth["kind"]) for each in (g, g.from_array(calls))]
    plain, duplicated = ((table["upper"] - table["lower"]).mean() for table in tables)
    assert duplicated < 1.2 * plain
    assert "duplicate or close relative of another: ind2" in caplog.text


def test_the_answer_does_not_depend_on_threads_or_the_order_of_parents():
    g, _ = World(2500, missing=0.1).draw(15, 1)
    table = admixk.hybrids(g, PARENTS, threads=1)
    assert_frame_equal(admixk.hybrids(g, PARENTS, threads=3), table, check_exact=True)
    swapped = admixk.hybrids(g, ("b", "a"))
    assert_allclose(swapped["lower"], 1 - table["upper"], atol=1e-4)
    assert_allclose(swapped["p_backcross_2"], table["p_backcross_1"], atol=1e-3)


def test_fitted_clusters_serve_as_parents():
    g, truth = World(1000).draw(5, 1)
    fit = admixk.fit(g, 2, threads=1)
    first = int(fit.q[0].argmax()) + 1
    table = admixk.hybrids(g, (first, f"cluster_{3 - first}"), result=fit)
    assert table["class"].equals(truth["kind"].replace({"A": "parent_1", "B": "parent_2"}))
    assert table["reference"][0] == f"cluster {first}"
    with pytest.raises(AdmixkError, match="no cluster 3 at K = 2"):
        admixk.hybrids(g, (1, 3), result=fit)


def test_an_individual_without_calls_has_an_empty_row(caplog):
    g, truth = World().draw(1, 1)
    calls = g.to_array()
    calls[0] = -1
    table = admixk.hybrids(g.from_array(calls), PARENTS, by=truth["kind"])
    assert set(table.row(0)[1:]) == {None, 0}
    assert "no hybrid index for 1 individual" in caplog.text


@pytest.mark.parametrize(
    ("parents", "options", "message"),
    [
        (("A", "parent_3"), {}, "Did you mean parent_"),
        (("A", "f1"), {}, "f1 has 1 individual with calls"),
        (("A", "a"), {}, "Both parents are A"),
        ("AB", {}, "two names in order"),
        ({"A", "B"}, {}, "two names in order"),
        (PARENTS, {"k": 2}, "Give that too"),
        (PARENTS, {"by": "site"}, "no column 'site'"),
        ((1, 2), {"result": 5}, "result must be"),
    ],
)
def test_bad_parents_are_refused(parents, options, message):
    with pytest.raises(AdmixkError, match=message):
        admixk.hybrids(World(20).draw(1, 1)[0], parents, **options)


def test_parents_without_a_shared_locus_are_refused():
    g = admixk.Genotypes.from_array(np.array([[0, -1], [1, -1], [-1, 1], [-1, 2]]))
    with pytest.raises(AdmixkError, match="No locus has calls in both A and B"):
        admixk.hybrids(g, PARENTS, by=list("AABB"))


def test_the_triangle_names_the_parents_as_typed_and_crosses_misfits():
    g, truth = World(4000).draw(2, 1, PEDIGREES | ODD_ONES)
    table = admixk.hybrids(g, ("$x^{0}$", "B"), by=truth["kind"].replace("A", "$x^{0}$"))
    (axis,) = admixk.plot.triangle(table).axes
    assert axis.get_xlabel() == "Hybrid index (ancestry from $x^{0}$)"
    _, dots, crosses = axis.collections
    for drawn, fits in ((dots, True), (crosses, False)):
        assert_allclose(drawn.get_offsets(), table.filter(fits_class=fits)["hybrid_index", "heterozygosity"])


def test_the_command_saves_the_table_and_the_figure(cli, tmp_path):
    g, _ = World().draw(2, 1)
    admixk.write_plink(replace(g, name="zone"), tmp_path / "zone")
    sheet = tmp_path / "sheet.tsv"
    g.individuals.write_csv(sheet, separator="\t")
    command = [
        "hybrids",
        tmp_path / "zone.bed",
        "--samples",
        sheet,
        "--parents",
        "A",
        "B",
        "-o",
        tmp_path / "out",
    ]
    status, out, _ = cli(*command)
    assert status == 0
    assert "An index of 1 is A" in out
    saved = pl.read_csv(tmp_path / "out/hybrids.tsv", separator="\t")
    assert_allclose(saved["hybrid_index"], admixk.hybrids(g, PARENTS)["hybrid_index"], atol=1e-4)
    assert (tmp_path / "out/hybrids.triangle.pdf").read_bytes().startswith(b"%PDF")
    assert cli(*command)[0] != 0


def weak_parents(ploidy):
    """Two parents, a third source, F2s, and pure ones of both parents at one site; Fst is 0.05."""
    rng = np.random.default_rng(5)
    ancestor = rng.uniform(0.1, 0.9, 1000)
    a, b, c = rng.beta(19 * ancestor, 19 * (1 - ancestor), (3, 1000))
    counts = rng.binomial(ploidy, np.repeat([a, b, c, (a + b) / 2, a, b], 25, axis=0))
    sheet = pl.DataFrame({"population": np.repeat(["A", "B", "third", "f2", "both", "both"], 25)})
    return admixk.Genotypes.from_array(counts, ploidy=ploidy, samples=sheet)


def test_a_third_population_does_not_pass_for_f2s(caplog):
    table = admixk.hybrids(weak_parents(2), PARENTS)
    fitting = dict(table.group_by("population").agg(pl.col("fits_class").mean()).rows())
    assert fitting.pop("third") <= 0.1
    assert min(fitting.values()) >= 0.9
    assert caplog.text.count("looks like a third source") == 1


def test_the_triangle_of_polyploids_lacks_the_places_of_diploid_crosses():
    figure = admixk.plot.triangle(admixk.hybrids(weak_parents(4), PARENTS))
    assert {text.get_text() for text in figure.axes[0].texts} <= {"A", "B", ""}
