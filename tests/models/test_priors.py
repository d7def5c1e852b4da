"""STRUCTURE's USEPOPINFO and LOCPRIOR, against a worked value and planted truths."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import admixk
from admixk import AdmixkError, Genotypes
from planted import at_locations, error, on_a_tree, with_migrants

QUICK = {"chains": 1, "sweeps": 60}
QUICK_SWEEP = {"starts": 1, "folds": 0, **QUICK}
KINDS = {
    "snps": {"n_loci": 400},
    "microsatellites": {"n_loci": 120, "n_alleles": 8},
    "tetraploids": {"n_loci": 300, "ploidy": 4},
    "haploids": {"n_loci": 800, "ploidy": 1},
}


def likeliest(migrants):
    """The source and generation of each individual that is most likely no resident."""
    best = migrants.filter(pl.col("probability") == pl.col("probability").max().over("individual"))
    return {row[0]: row[1:] for row in best.drop_nulls().select("individual", "source", "generation").rows()}


def with_column(g, **columns):
    series = [pl.Series(name, values) for name, values in columns.items()]
    return replace(g, individuals=g.individuals.with_columns(series))


@pytest.fixture(scope="module")
def planted():
    return with_migrants(12, 200, 0.4, seed=3)


@pytest.mark.parametrize("kind", KINDS)
def test_planted_migrants_are_found_with_their_generations(kind):
    found = admixk.sample(with_migrants(15, fst=0.3, seed=1, **KINDS[kind]), usepopinfo="population", **QUICK)
    assert likeliest(found.migrants) == {"i0": ("B", 0), "i1": ("B", 1), "i2": ("B", 2)}
    assert np.allclose(found.migrants.group_by("individual").agg(pl.sum("probability"))["probability"], 1)
    from_b = found.posterior.filter(parameter="ancestry", cluster=2)["mean"][:4]
    assert np.allclose(from_b, [1, 0.5, 0.25, 0], atol=0.05)


def test_a_backcross_has_its_worked_probabilities():
    """Panels of 1,000 have the example's frequencies. The priors move those a little."""
    p = [[0.9, 0.8, 0.95, 0.7, 0.9, 0.85], [0.1, 0.2, 0.05, 0.1, 0.3, 0.1]]
    copies = np.arange(2000)[:, None] < np.round(2000 * np.array(p))[:, None]
    panels = np.random.default_rng(1).permuted(copies, axis=1).reshape(2000, 2, 6).sum(axis=1)
    sheet = pl.DataFrame({"population": ["A"] * 1001 + ["B"] * 1000})
    g = Genotypes.from_array(np.vstack([[1, 1, 2, 1, 1, 2], panels]), samples=sheet)
    found = admixk.sample(g, usepopinfo="population", frequencies="independent", **QUICK).migrants
    assert found[:4]["generation"].to_list() == [None, 0, 1, 2]
    assert np.allclose(found[:4]["probability"], [0.977420, 5.4e-8, 0.000974, 0.021606], rtol=0.1)


def test_close_populations_at_many_loci_have_no_false_migrants():
    found = admixk.sample(with_migrants(20, 2000, 0.02, seed=2), usepopinfo="population", **QUICK)
    assert "i0" in likeliest(found.migrants)
    assert likeliest(found.migrants).keys() <= {"i0", "i1", "i2"}


TREES = {
    "uneven_pairs": [(0.1, [(0.03, 12), (0.03, 25)]), (0.1, [(0.02, 6), (0.02, 15)])],
    "nested": [(0.05, [(0.05, [(0.01, 12), (0.06, 10)]), (0.02, 10)]), (0.1, [(0.01, 10), (0.01, 10)])],
}


@pytest.mark.parametrize("name", TREES)
def test_sister_populations_have_only_their_true_migrants(name):
    g = on_a_tree((0.01, TREES[name]), 2000, seed=1)
    found = admixk.sample(g, usepopinfo="population", **QUICK)
    assert likeliest(found.migrants) == {"i0": ("p1", 0), "i1": (g.individuals["population"][-1], 2)}


def test_a_population_full_of_migrants_gets_a_caution(planted):
    labels = planted.individuals["population"].to_list()
    labels[12:16] = "AAAA"
    found = admixk.sample(with_column(planted, population=labels), usepopinfo="population", **QUICK)
    assert "many members of A" in found.notes[0]


@pytest.mark.parametrize("settings", [{}, {"pfrompopflagonly": True}, {"admixture": False}])
def test_the_unlabelled_get_ancestry_and_no_pedigree(planted, settings):
    labels = [*planted.individuals["population"][:-2], None, "alone"]
    g = with_column(planted, population=labels, popflag=[1] * 33 + [0, 1, 1])
    found = admixk.sample(g, 3, usepopinfo="Population", gensback=1, **settings, **QUICK)
    assert found.migrants["individual"].unique(maintain_order=True).to_list() == [f"i{i}" for i in range(33)]
    assert found.migrants["generation"].max() == 1
    assert (found.posterior.filter(parameter="ancestry", cluster=3)["mean"][-3:] > 0.9).all()
    assert "i33, i34" in found.notes[0]
    assert "alone" in found.notes[1]


def test_pfrompopflagonly_keeps_the_unlabelled_out_of_the_frequencies():
    """Many members of an unsampled population would otherwise take over a cluster, and fit far better."""
    g = with_migrants(20, 100, 0.4, seed=1)
    g = with_column(g, popflag=([0] * 16 + [1] * 4) * 2 + [0] * 20)
    fits = [
        admixk.sample(g, usepopinfo="population", pfrompopflagonly=only, **QUICK).chains[
            "mean_log_likelihood"
        ][0]
        for only in (False, True)
    ]
    assert fits[0] > fits[1] + 300


@pytest.mark.parametrize("admixture", [True, False])
def test_locprior_recovers_weak_structure_and_invents_none(admixture):
    g = at_locations(20, 20, 0.01, seed=2, n_alleles=8)
    settings = {"admixture": admixture, "frequencies": "correlated", "chains": 1, "sweeps": 2000}
    plain, located, shuffled = (
        admixk.sample(g, 2, locprior=column, **settings) for column in (None, "location", "shuffled")
    )
    assert error(located) < 0.1
    assert min(error(plain), error(shuffled)) > 0.25
    assert located.locprior["r"][0] < 1
    assert shuffled.locprior["r"][0] > 5


@pytest.mark.parametrize("kind", KINDS)
def test_random_locations_leave_strong_structure_as_it_is(kind):
    g = at_locations(8, fst=0.2, seed=1, **KINDS[kind])
    g = with_column(g, shuffled=[None, *g.individuals["shuffled"][1:]])
    found = admixk.sample(g, 2, locprior="shuffled", chains=1, sweeps=100)
    assert error(found) < 0.03
    assert "a location of its own: i0" in found.notes[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"usepopinfo": "populaton"}, "Did you mean population"),
        ({"usepopinfo": "population", "k": 2}, "K must be 3"),
        ({"usepopinfo": "individual"}, "two or more individuals"),
        ({"usepopinfo": True}, "must name a column"),
        ({"usepopinfo": "population", "locprior": "population"}, "only one"),
        ({"usepopinfo": "population", "inbreeding": True}, "Leave out inbreeding"),
        ({"usepopinfo": "population", "migrprior": 2}, "from 0 to 1"),
        ({"gensback": 3, "k": 2}, "a setting of usepopinfo"),
        ({"locprior": "site", "k": 2}, "no column 'site'"),
    ],
)
def test_mistakes_are_refused(planted, settings, message):
    for run in (admixk.sample, admixk.sweep):
        with pytest.raises(AdmixkError, match=message):
            run(planted, **settings)


def test_a_sweep_saves_and_reports_migrants(planted, tmp_path):
    result = admixk.sweep(planted, usepopinfo="population", out=tmp_path, **QUICK_SWEEP)
    assert result.fit(3).labels == ("A", "B", "C")
    assert np.allclose(result.fit(3).q[:2, 1], [1, 0.5], atol=0.05)
    assert_frame_equal(admixk.load(tmp_path).tables["migrants"], result.tables["migrants"])
    assert "migrants.tsv" in json.loads((tmp_path / "run.json").read_text())["files"]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(
        words in page for words in ("a grandparent", "For USEPOPINFO (Pritchard", "3 of the 36 labelled")
    )


@pytest.mark.parametrize("prior", ["usepopinfo", "locprior"])
def test_stored_chains_serve_only_their_own_labels_and_workers_agree(planted, prior, tmp_path):
    g = with_column(planted, other=["B", *planted.individuals["population"][1:]])
    settings = {"k": 3, "report": False, **QUICK_SWEEP}
    first = admixk.sweep(g, out=tmp_path, **{prior: "population"}, **settings)
    with pytest.raises(AdmixkError, match=f"{prior} population"):
        admixk.sweep(g, out=tmp_path, **{prior: "other"}, **settings)
    second = admixk.sweep(g, out=tmp_path, overwrite=True, **{prior: "other"}, **settings)
    with ThreadPoolExecutor(1) as executor:
        fresh = admixk.sweep(g, executor=executor, threads=1, **{prior: "other"}, **settings)
    assert_frame_equal(second.tables["posterior"], fresh.tables["posterior"], check_exact=True)
    assert not first.tables["posterior"].equals(second.tables["posterior"])


def test_the_command_prints_both(planted, cli, tmp_path):
    sheet = planted.individuals.select("individual", "population")
    calls = pl.DataFrame(planted.to_array(), [f"snp{locus}" for locus in range(planted.n_loci)], orient="row")
    sheet.hstack(calls).write_csv(tmp_path / "calls.csv")
    quick = ("sweep", tmp_path / "calls.csv", "--no-diagnose", "--folds", 0, "--chains", 1, "--sweeps", 200)
    _, out, _ = cli(*quick, "--usepopinfo", "population", "--migrprior", 0.05)
    assert "a parent" in out
    assert "Migrants: 3 of the 36" in out
    _, out, _ = cli(*quick, "--locprior", "population", "-k", "1,3")
    assert "95% interval" in out
    assert "Locations: they are informative at K = 3" in out
