"""Diversity and Fst, against slow twins, scikit-allel and simulated truth."""

from dataclasses import replace
from itertools import combinations, permutations
from math import comb

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import admixk
from admixk import AdmixkError
from admixk.analyses import populations
from admixk.data.markers import find_blocks
from admixk.io.dataset import locus_table

ABSENT = -2


def genotypes(copies, populations):
    """From loci x individuals x ploidy alleles."""
    sheet = pl.DataFrame({"population": [str(name) for name in populations]})
    return admixk.Genotypes.from_array(copies.astype(np.int8), samples=sheet, ploidy=None)


def drifted(sizes, n_loci, drifts, selfing=0.0, ploidies=2, missing=0.0, seed=1):
    """SNPs by the model of Balding and Nichols, with the true frequencies."""
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    ancestral = random.uniform(0.1, 0.9, (n_loci, 1))
    weights = 1 / np.broadcast_to(drifts, len(sizes)) - 1
    p = random.beta(ancestral * weights, (1 - ancestral) * weights)
    ploidies = np.broadcast_to(ploidies, len(sizes))[labels]
    copies = (random.random((n_loci, len(labels), ploidies.max())) < p[:, labels, None]).astype(int)
    is_selfed = random.random((n_loci, len(labels), 1)) < np.broadcast_to(selfing, len(sizes))[labels, None]
    copies = np.where(is_selfed, copies[:, :, :1], copies)
    copies = np.where(np.arange(ploidies.max()) < ploidies[:, None], copies, ABSENT)
    copies[random.random(copies.shape[:2]) < missing] = -1
    return copies, labels, p


def true_fst(p):
    first, second = p.T[:2]
    return np.square(first - second).sum() / (first * (1 - second) + second * (1 - first)).sum()


def test_diversity_and_fst_are_those_of_enumerated_pairs_of_copies():
    random = np.random.default_rng(3)
    labels = random.permutation(np.repeat(np.arange(3), [5, 6, 7]))
    copies = random.integers(0, random.integers(2, 9, (8, 1, 1)), (8, 18, 4))
    copies[:, ::3, 2:] = ABSENT
    copies[:, 1::6, 1:] = ABSENT
    copies[random.random((8, 18)) < 0.1] = -1
    g = genotypes(copies, labels)
    table = admixk.diversity(g, rarefy=4).sort("population")
    pools = [[copies[locus, labels == group] for locus in range(8)] for group in range(3)]
    flat = [[calls[calls >= 0] for calls in pool] for pool in pools]
    hs = np.zeros((3, 8))
    for group, row in enumerate(table.iter_rows(named=True)):
        ho, uhe, richness, private_richness, private = [], [], [], [], 0
        for locus, calls in enumerate(pools[group]):
            held = [(owner, allele) for owner, call in enumerate(calls) for allele in call if allele >= 0]
            pairs = np.array([(a[0] == b[0], a[1] != b[1]) for a, b in permutations(held, 2)])
            is_own, differs = pairs.T
            ho.append(differs[is_own].mean())
            uhe.append(differs.mean())
            hs[group, locus] = differs[~is_own].mean()
            samples = [each[locus] for each in flat]
            absent = np.array(
                [[comb((x != a).sum(), 4) / comb(len(x), 4) for a in range(8)] for x in samples]
            )
            richness.append((1 - absent[group]).sum())
            private_richness.append(((1 - absent[group]) * np.delete(absent, group, 0).prod(axis=0)).sum())
            private += len(set(samples.pop(group)) - set(np.concatenate(samples)))
        expected = {"ho": ho, "he": hs[group], "uhe": uhe, "richness": richness, "private_alleles": private}
        expected |= {"fis": 1 - np.sum(ho) / hs[group].sum(), "private_richness": private_richness}
        assert {name: row[name] for name in expected} == pytest.approx(
            {name: np.mean(values) for name, values in expected.items()}
        )
    for first, second, fst in admixk.fst(g, inbreeding=True)[:, :3].rows():
        a, b = int(first), int(second)
        between = sum((x[:, None] != y).mean() for x, y in zip(flat[a], flat[b], strict=True))
        assert fst == pytest.approx(1 - (hs[a].sum() + hs[b].sum()) / 2 / between)


@pytest.mark.parametrize("n_alleles", [2, 3])
def test_fst_is_that_of_scikit_allel(n_alleles):
    allel = pytest.importorskip("allel")
    copies, labels, _ = drifted([70, 25, 40], 400, [0.02, 0.1, 0.2], missing=0.1)
    order = np.random.default_rng(1).permutation(len(labels))
    copies, labels = copies[:, order], labels[order]
    if n_alleles == 3:
        copies[(copies == 1) & (np.random.default_rng(2).random(copies.shape) < 0.3)] = 2
    g = genotypes(copies, labels)
    calls = allel.GenotypeArray(copies)
    members = {str(group): np.flatnonzero(labels == group) for group in range(3)}
    counts = {name: calls.count_alleles(subpop=rows) for name, rows in members.items()}
    for first, second, fst in admixk.fst(g)[:, :3].rows():
        numerators, denominators = allel.hudson_fst(counts[first], counts[second])
        assert fst == pytest.approx(numerators.sum() / denominators.sum())
    for first, second, fst in admixk.fst(g, estimator="weir-cockerham")[:, :3].rows():
        a, b, c = allel.weir_cockerham_fst(calls, [members[first], members[second]])
        assert fst == pytest.approx(a.sum() / (a + b + c).sum())
    a, b, c = allel.weir_cockerham_fst(calls, list(members.values()))
    overall = admixk.fst(g, pairwise=False).select("fst", "fis").row(0)
    assert overall == pytest.approx((a.sum() / (a + b + c).sum(), b.sum() / (b + c).sum()))
    for name, ho, uhe in admixk.diversity(g).select("population", "ho", "uhe").rows():
        assert ho == pytest.approx(allel.heterozygosity_observed(calls[:, members[name]]).mean())
        assert uhe == pytest.approx(allel.mean_pairwise_difference(counts[name]).mean())


@pytest.mark.parametrize(
    "design",
    [
        {"sizes": [60, 4], "drifts": [0.01, 0.3]},
        {"sizes": [40, 4], "drifts": 0.05, "selfing": [0, 0.9]},
        {"sizes": [6, 6], "drifts": 0.05, "selfing": 1.0},
        {"sizes": [8, 8], "drifts": 0.05, "selfing": 0.15},
        {"sizes": [6, 9], "drifts": 0.05, "ploidies": [4, 1]},
        {"sizes": [10, 10], "drifts": 0.05, "missing": 0.7},
    ],
)
def test_the_defaults_are_unbiased(design):
    copies, labels, p = drifted(n_loci=12_000, **design)
    g = genotypes(copies, labels)
    assert admixk.fst(g)["fst"].item() == pytest.approx(true_fst(p), abs=0.006)
    table = admixk.diversity(g)
    assert table["he"].to_list() == pytest.approx((2 * p * (1 - p)).mean(axis=0), abs=0.006)
    assert table["fis"][0] == pytest.approx(np.ravel(design.get("selfing", 0))[0], abs=0.02)


def test_reads_give_the_diversity_and_fst_of_the_calls():
    g = genotypes(*drifted([15, 15], 8000, 0.1)[:2])
    reads = admixk.simulate.reads(g, depth=np.repeat([1.5, 6], 15), error=0.02)
    assert admixk.fst(reads)["fst"].item() == pytest.approx(admixk.fst(g)["fst"].item(), abs=0.004)
    found, expected = (admixk.diversity(each) for each in (reads, g))
    assert found["he"].to_list() == pytest.approx(expected["he"].to_list(), abs=0.004)
    assert found["ho"].to_list() == pytest.approx(expected["ho"].to_list(), abs=0.015)
    assert found["richness"].count() == 0
    overall, of_calls = (admixk.fst(each, pairwise=False) for each in (reads, g))
    assert overall["fst"].item() == pytest.approx(of_calls["fst"].item(), abs=0.004)
    assert overall["fis"].item() == pytest.approx(of_calls["fis"].item(), abs=0.02)
    with pytest.raises(AdmixkError, match="heterozygous"):
        admixk.fst(reads, inbreeding=False)


def test_linked_copies_of_loci_do_not_narrow_the_intervals():
    copies, labels, _ = drifted([10, 10], 60, 0.1)
    plain = admixk.fst(genotypes(copies, labels))
    g = genotypes(np.repeat(copies, 10, axis=0), labels)
    rad = locus_table(600, locus=pl.Series([f"{100 + snp // 10}_{snp % 10}" for snp in range(600)]))
    mapped = locus_table(600, contig=pl.lit("1"), position=pl.Series(np.arange(600) * 500_000 + 1))
    for loci in (rad, mapped):
        assert_frame_equal(admixk.fst(replace(g, loci=loci)), plain)


def test_a_short_contig_is_still_cut_into_blocks():
    blocks = find_blocks(locus_table(1000, contig=pl.lit("1"), position=pl.Series(np.arange(1000, 0, -1))))
    assert blocks.are_short
    assert [rows.tolist() for rows in blocks.rows] == np.arange(1000)[::-1].reshape(20, 50).tolist()


def test_richness_does_not_reward_a_population_for_lacking_poor_loci():
    random = np.random.default_rng(1)
    half = random.integers(0, np.repeat([2, 12], 5)[:, None, None], (10, 10, 2))
    copies = np.hstack([half, half])
    copies[:5, 10:] = -1
    table = admixk.diversity(genotypes(copies, np.repeat(["whole", "patchy"], 10)))
    assert table["richness"][0] == pytest.approx(table["richness"][1])
    assert table.select("private_alleles", "loci", "rarefied_to").rows() == [(0, 10, 20), (0, 5, 20)]


def test_threads_change_no_bit(small):
    for function in (admixk.diversity, admixk.fst):
        assert_frame_equal(function(small, threads=1), function(small, threads=3), check_exact=True)


def test_what_cannot_be_compared_is_named(caplog):
    copies, _, _ = drifted([10], 40, 0.1)
    copies[:20, :2] = copies[20:, 2:4] = -1
    g = genotypes(copies, [*"AABBCCCC", "lone", "-"])
    table = admixk.fst(g, by="Pop")
    assert table.select("population_1", "population_2").rows() == list(combinations("ABC", 2))
    assert table["fst"].is_null().to_list() == [True, False, False]
    for phrase in ("Fst of A with B", "members vary: lone", "no population: ind10"):
        assert phrase in caplog.text
    with pytest.raises(AdmixkError, match=r"Did you mean population\?"):
        admixk.diversity(g, by="populaton")
    with pytest.raises(AdmixkError, match=r"only A has that many\. These have one individual: B"):
        admixk.fst(g, by=["A"] * 9 + ["B"])
    with pytest.raises(AdmixkError, match="3 labels for 10 individuals"):
        admixk.fst(g, by=[1, 2, 3])


def test_a_sweep_keeps_the_tables_and_the_commands_add_to_its_folder(small, bed, tmp_path, cli, monkeypatch):
    out = tmp_path / "result"
    admixk.sweep(small, [1, 2], starts=1, folds=0, out=out, report=False)
    result = admixk.load(out)
    assert_frame_equal(result.diversity, admixk.diversity(small))
    assert_frame_equal(result.population_fst, admixk.fst(small))
    assert_frame_equal(result.cluster_diversity, admixk.diversity(small, by=result))
    means = result.ancestry().group_by("k", "population", "cluster").agg(pl.col("proportion").mean())
    saved = pl.read_csv(out / "mean_ancestry.tsv", separator="\t")
    assert_frame_equal(saved.select(means.columns), means, check_row_order=False)

    monkeypatch.setattr(populations, "MAX_PAIR_LOCI", 300)
    _, notes = populations.population_tables(small, result, 1, 1)
    assert "from 100 evenly spaced loci" in notes[0].text

    status, printed, _ = cli("fst", bed, "--clusters", out, "-o", out)
    assert (status, "cluster_1   cluster_2" in printed) == (0, True)
    assert "already there" in cli("fst", bed, "--clusters", out, "-o", out)[2]
    assert cli("diversity", bed, "--samples", bed.with_suffix(".samples.tsv"), "-o", out)[0] == 0
    written = pl.read_csv(out / "diversity.by_population.tsv", separator="\t")
    assert written["he"].to_list() == pytest.approx(result.diversity["he"].to_list())
