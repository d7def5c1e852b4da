"""The order of a file's rows, contigs and unmapped loci never changes what is judged."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import admixk
from admixk import Genotypes, simulate
from admixk.data import markers
from admixk.data.markers import in_canonical_order
from admixk.models.pca import subsample
from judged import assess, islands
from paths import DATA


def reordered(g, rows, loci):
    calls = g.calls.select_individuals(rows.tolist(), 1).select_loci(loci.tolist())
    return replace(g, calls=calls, individuals=g.individuals[rows], loci=g.loci[loci], truth=None)


def reorderings(g):
    random = np.random.default_rng(0)
    yield reordered(g, np.arange(g.n_individuals)[::-1], np.arange(g.n_loci)[::-1])
    yield reordered(g, random.permutation(g.n_individuals), random.permutation(g.n_loci))


def outcome(g):
    found = assess(g)
    ids = g.individuals["individual"].gather(found.sample_rows).to_list()
    loci = g.loci["locus"].gather(found.sample_loci).to_list()
    return ids, loci, found.answer, found.set_aside.sort("kind", "id").rows()


def linked_snps_with_copies():
    x = islands(np.random.default_rng(0), [40, 30, 20], 400, 0.06).repeat([1, 3] * 200, axis=1)
    x[np.random.default_rng(1).random(x.shape) < 0.03] = -1
    return Genotypes.from_array(np.vstack([x, x[:3]]))


def on_contigs(length):
    g = linked_snps_with_copies()
    row = pl.int_range(pl.len())
    return replace(g, loci=g.loci.with_columns(contig=(row // length).cast(pl.String), position=row + 1))


WORLDS = {
    "microsatellites": lambda: simulate.discrete(90, 12, 3, fst=0.04, n_alleles=8, missing=0.03),
    "ten SNPs": lambda: simulate.discrete(120, 10, 2, fst=0.2),
    "unmapped SNPs": linked_snps_with_copies,
    "RAD tags": lambda: on_contigs(4),
    "chromosomes": lambda: on_contigs(200),
    "likelihoods": lambda: simulate.reads(simulate.discrete(60, 600, 2, fst=0.1), depth=3),
}


@pytest.mark.parametrize("name", WORLDS)
def test_reordering_changes_nothing(name):
    g = WORLDS[name]()
    expected = outcome(g)
    for other in reorderings(g):
        assert outcome(other) == expected


def test_reordering_changes_no_subsample(monkeypatch):
    monkeypatch.setattr(subsample, "MAX_INDIVIDUALS", 150)
    monkeypatch.setattr(subsample, "MAX_LOCI", 300)
    monkeypatch.setattr(subsample, "SURVEY_LOCI", 200)
    monkeypatch.setattr(markers, "HASHED_LOCI", 100)
    g = Genotypes.from_array(islands(np.random.default_rng(0), [200, 200, 6], 500, 0.1))
    expected = outcome(g)
    assert (len(expected[0]), len(expected[1])) == (150, 300)
    for other in reorderings(g):
        assert outcome(other) == expected


@pytest.mark.parametrize(
    "name", ["ssr_jaguars/jaguars.csv", "ssr_eelgrass/eelgrass.csv", "ssr_white_pine/white_pine.csv"]
)
def test_reordering_changes_nothing_in_real_files(name):
    path = DATA.parent / "corpus" / name
    if not path.exists():
        pytest.skip(f"the real file is not at {path}")
    g = admixk.read(path)
    expected = outcome(g)
    for other in reorderings(g):
        assert outcome(other) == expected


@pytest.mark.parametrize("n_alleles", [2, 9])
def test_the_order_comes_from_the_calls_and_not_from_names_or_the_numbers_of_alleles(n_alleles):
    random = np.random.default_rng(0)
    calls = random.integers(0, n_alleles, (30, 50, 2))
    relabelled = np.array([random.permutation(n_alleles)[locus] for locus in calls])
    everybody = np.ones(50, bool)
    whole, order = in_canonical_order(Genotypes.from_array(calls), everybody, 1)
    other, other_order = in_canonical_order(Genotypes.from_array(relabelled[::-1, ::-1]), everybody, 2)
    assert np.array_equal(whole.loci, 29 - other.loci)
    assert np.array_equal(order, 49 - other_order)


@pytest.mark.parametrize(
    ("columns", "contigs"),
    [
        ({"contig": ["b", "a", "b", "a"], "position": [9, 7, 2, 8]}, {(2, 0), (1, 3)}),
        ({"contig": ["0", "0", "1", "1"], "position": [0, 0, 5, 3]}, {(0,), (1,), (3, 2)}),
        ({"locus": ["7_40", "12_3", "7_9", "8_1"]}, {(2, 0), (1,), (3,)}),
        ({}, {(0,), (1,), (2,), (3,)}),
    ],
)
def test_a_contig_stays_together_in_order_of_position(columns, contigs):
    g = Genotypes.from_array(np.random.default_rng(0).integers(0, 3, (20, 4)))
    g = replace(g, loci=g.loci.with_columns(pl.Series(*column) for column in columns.items()))
    whole, _ = in_canonical_order(g, np.ones(20, bool), 1)
    runs = np.split(whole.loci, np.flatnonzero(np.diff(whole.contigs)) + 1)
    assert {tuple(run) for run in runs} == contigs
