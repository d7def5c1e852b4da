"""Haploids that are written as homozygous diploids: stated, recognised, and carried through."""

import numpy as np
import polars as pl
import pytest

import admixk
import deep_vcf
import plink_writers
import writers
from admixk import AdmixkError, Genotypes


def one_read(counts, rows, seed=0):
    """These rows get one of each call's two copies, written twice."""
    calls = counts.copy()
    drawn = 2 * (np.random.default_rng(seed).random(counts.shape) < counts / 2)
    calls[rows] = np.where(counts < 0, -1, drawn)[rows]
    return calls


def halved(counts):
    return np.where(counts < 0, -1, counts // 2)


def ploidies(g):
    n_called, copies = g.calls.individual_totals(1).T
    return (copies / n_called).tolist()


def sheet(values):
    return pl.DataFrame({"id": writers.ids(DIPLOID), "Ploidy": values})


DIPLOID = admixk.simulate.discrete(12, 300, 2, ancestral=(0.3, 0.7), fst=0.1, missing=0.05).to_array()
# Formats with labels count the second allele only where both occur.
DIPLOID[4, :75] = DIPLOID[5, 75:150] = DIPLOID[6, 150:225] = DIPLOID[7, 225:] = 0
DIPLOID[7, :75] = DIPLOID[6, 75:150] = DIPLOID[5, 150:225] = DIPLOID[4, 225:] = 2
DOUBLED = one_read(DIPLOID, slice(None))
MIXED = one_read(DIPLOID, slice(4))
MIXED_PLOIDIES = [1] * 4 + [2] * 8


@pytest.mark.parametrize("writer", [*writers.ALL, plink_writers.bed], ids=lambda writer: writer.__name__)
def test_every_format_can_hold_pseudo_haploids(tmp_path, writer):
    # Without heterozygotes, nothing shows that this file's 0 is no allele.
    options = {"missing": 0} if writer is writers.structure_one_row else {}
    stated = admixk.read(writer(tmp_path, DOUBLED), ploidy=1, **options)
    assert np.array_equal(stated.to_array(), halved(DOUBLED))
    path = writer(tmp_path, MIXED)
    found = admixk.read(path)
    assert ploidies(found) == found.individuals["ploidy"].cast(int).to_list() == MIXED_PLOIDIES
    assert np.array_equal(found.to_array(), MIXED)
    assert sum("4 individuals as haploid" in note for note in found.notes) == 1
    assert ploidies(admixk.read(path, ploidy=2)) == [2] * 12


@pytest.mark.parametrize("writer", [writers.lea, writers.table, writers.eigenstrat])
def test_counts_of_one_copy_are_still_read_as_such(tmp_path, writer):
    g = admixk.read(writer(tmp_path, halved(DOUBLED)), ploidy=1)
    assert np.array_equal(g.to_array(), halved(DOUBLED))
    assert {note.code for note in g.remarks} <= {"orientation_inferred"}


@pytest.mark.parametrize("writer", [writers.vcf, writers.eigenstrat, writers.genepop])
def test_outbred_individuals_cannot_be_stated_haploid(tmp_path, writer):
    with pytest.raises(AdmixkError, match="heterozygous"):
        admixk.read(writer(tmp_path, MIXED), ploidy=1)


def test_the_sheet_outranks_the_option_and_the_calls(tmp_path):
    counts = MIXED.copy()
    counts[0, :3] = 1
    path = writers.vcf(tmp_path, counts)
    values = ["Pseudo-haploid", "1.0", "diploid", None, "2x", "4", "banana", *["2"] * 5]
    g = admixk.read(path, samples=sheet(values))
    assert ploidies(g) == [1, 1, 2, 1] + [2] * 8
    assert g.to_array()[0, :3].tolist() == [-1] * 3
    for words in ("3 heterozygous calls were read as missing", "'banana'", "calls have: sämple5."):
        assert words in " ".join(g.notes)
    assert ploidies(admixk.read(path, samples=sheet(values), ploidy=2)) == [1, 1] + [2] * 10
    assert ploidies(admixk.read(path, samples=sheet([None] * 4 + [2] * 8), ploidy=1)) == MIXED_PLOIDIES
    with pytest.raises(AdmixkError, match="cannot be haploid: sämple4"):
        admixk.read(path, samples=sheet([1] * 5 + [2] * 7))


def test_a_sheet_that_agrees_with_mixed_ploidies_changes_nothing():
    ploidy = np.array([1, 2, 4] * 4)
    counts = np.random.default_rng(1).binomial(ploidy[:, None], 0.4, (12, 200))
    g = Genotypes.from_array(counts, ploidy=ploidy, samples=pl.DataFrame({"ploidy": ploidy}))
    assert np.array_equal(g.to_array(), counts)
    assert not any("ploid" in note for note in g.notes)


@pytest.mark.parametrize("seed", range(5))
def test_the_passes_agree_with_numpy(seed):
    random = np.random.default_rng(seed)
    calls = random.integers(-1, random.integers(2, 5, (600, 1, 1)), (600, 9, 2 + seed % 2))
    calls[:, :4] = calls[:, :4, :1]
    calls[:, :2, 2:] = calls[:, 2, 1:] = calls[:, 3] = -1
    packed = admixk.io.formats.arrays.from_memory(calls, None).calls
    counts = (calls[..., None] == np.arange(4)).sum(axis=2)
    copies, totals = counts.sum(axis=2), counts.sum(axis=1)
    is_heterozygous = counts.max(axis=2) < copies
    chance = 1 - (totals * (totals - 1)).sum(axis=1) / np.maximum(totals.sum(1) * (totals.sum(1) - 1), 1)
    expected = np.column_stack([(copies > 1).sum(0), is_heterozygous.sum(0), chance @ (copies > 1)])
    assert np.allclose(packed.heterozygous_calls(2), expected)
    assert np.array_equal(packed.heterozygous_calls(1), packed.heterozygous_calls(2))
    assert packed.homozygous_diploids() == [0, 1]
    n_kept = ((copies > 0) & ~is_heterozygous).sum(axis=0)[8]
    assert packed.with_copies([8], 1, 1).individual_totals(1)[8].tolist() == [n_kept, n_kept]


def test_chance_and_structure_make_nobody_haploid():
    random = np.random.default_rng(2)
    few_loci = random.binomial(2, 0.2, (2000, 12))
    diagnostic = random.binomial(2, np.repeat([0.002, 0.5, 0.998], 20)[:, None], (60, 200))
    fixed = np.repeat([0, 2], 20)[:, None] * np.ones(200, int)
    sparse = DIPLOID.copy()
    sparse[0] = np.where(np.arange(300) < 8, 0, -1)
    for counts in (few_loci, diagnostic, fixed, sparse, DOUBLED[:1]):
        assert (counts != 1).all(axis=1).any()
        g = Genotypes.from_array(counts)
        assert (g.notes, g.individuals.columns) == ((), ["individual"])


def test_where_nobody_is_heterozygous_few_loci_are_enough():
    lines = np.repeat(np.random.default_rng(3).integers(0, 6, (12, 60, 1)), 2, axis=2)
    assert ploidies(Genotypes.from_array(lines)) == [1] * 60


def test_an_ordinary_bed_stays_mapped_and_haploids_are_written_back(tmp_path):
    assert admixk.read(plink_writers.bed(tmp_path, DIPLOID)).calls.bed_file()
    g = admixk.read(writers.vcf(tmp_path, MIXED), samples=sheet([1, 1] + [None] * 10))
    bed, *_, samples = admixk.write_plink(admixk.qc(g, remove=["sämple0"]), tmp_path / "out")
    assert np.array_equal(admixk.read(bed, ploidy=2).to_array(), MIXED[1:])
    assert ploidies(admixk.read(bed, samples=samples)) == MIXED_PLOIDIES[1:]


def test_the_second_reading_for_depths_keeps_one_copy(tmp_path):
    records = [
        f"1 {j + 1} . A C . . . GT:DP "
        + " ".join(f"{['0/0', '0/1', '1/1', './.'][count]}:{1 + j % 5}" for count in locus)
        for j, locus in enumerate(MIXED.T)
    ]
    (tmp_path / "x.vcf").write_text(deep_vcf.text(writers.ids(MIXED), records), "utf-8")
    g = admixk.qc(admixk.qc(admixk.read(tmp_path / "x.vcf"), remove=["sämple1"]), min_depth=2)
    assert ploidies(g) == MIXED_PLOIDIES[1:]
    assert np.array_equal(g.to_array(), np.delete(np.where(np.arange(300) % 5, MIXED, -1), 1, axis=0))


def test_estimates_of_inbreeding_include_the_most_inbred():
    def posterior(**options):
        g = Genotypes.from_array(MIXED, **options)
        return admixk.sample(g, 1, inbreeding="cluster", chains=1, sweeps=100).posterior

    assert posterior().equals(posterior(ploidy=2))


def half_ancient(n_loci, fst):
    """Three pure populations, in which every other individual is pseudo-haploid."""
    panel = admixk.simulate.discrete(90, n_loci, 3, fst=fst, admixed=0, seed=7)
    counts = one_read(panel.to_array(), slice(None, None, 2))
    return panel, Genotypes.from_array(counts), Genotypes.from_array(counts, ploidy=2)


def test_pure_diploids_look_pure_beside_pseudo_haploids():
    ideal, found, doubled = (1 - admixk.fit(g, 3).q[1::2].max(axis=1).mean() for g in half_ancient(5000, 0.1))
    assert found < ideal + 0.01 < 0.05
    assert doubled > 0.1


def test_faint_structure_is_found_among_pseudo_haploids():
    panel, *readings = half_ancient(4000, 0.008)
    same = panel.truth.q @ panel.truth.q.T
    labels = [admixk.fit(g, 3).q.argmax(axis=1) for g in readings]
    found, doubled = (((label[:, None] == label) == same).mean() for label in labels)
    assert found > 0.85 > 0.75 > doubled
