"""Haploid calls take two bits, and a packed file that holds them is read where it lies."""

import pickle
import struct

import numpy as np
import pytest

import admixk
import plink_writers
import writers
from admixk import AdmixkError, Genotypes, _core
from admixk.work.worker import MappedCalls

N, N_LOCI = 37, 300
ROW_BYTES = 10
WRITERS = pytest.mark.parametrize("writer", [plink_writers.bed, writers.eigenstrat_packed])


def panel(n_haploids):
    """Dosages as a file has them, and each individual's ploidy. Haploids lack most calls."""
    random = np.random.default_rng(n_haploids)
    ploidy = random.permutation(np.where(np.arange(N) < n_haploids, 1, 2))[:, None]
    dosages = random.binomial(ploidy, random.uniform(0.3, 0.7, N_LOCI)) * (2 // ploidy)
    dosages[random.random(dosages.shape) < np.where(ploidy == 1, 0.6, 0.05)] = -1
    return dosages, ploidy


def counts_of(dosages, ploidy):
    """Loci x alleles x individuals."""
    second = dosages * ploidy // 2
    return (np.stack([ploidy - second, second]) * (dosages >= 0)).transpose(2, 0, 1).astype(np.uint8)


def stored(calls):
    return calls.allele_counts(0, calls.n_loci).reshape(calls.n_loci, -1, calls.n_individuals)


def as_count_rows(counts):
    """The calls as the first version of the .admixk file holds them: with any haploid, a byte an allele."""
    marks, rows = [], []
    for locus in counts:
        is_diploid = not (locus.sum(axis=0) == 1).any()
        codes = np.where(locus.any(axis=0), np.array([0, 2, 3])[locus[1]], 1)
        marks.append(0 if is_diploid else 2)
        rows.append(np.packbits((codes[:, None] >> [0, 1]) & 1, bitorder="little") if is_diploid else locus)
    numbers = struct.pack(f"<{2 + len(marks)}Q", counts.shape[2], len(marks), *marks)
    return _core.Calls(numbers + b"".join(row.tobytes() for row in rows))


@WRITERS
@pytest.mark.parametrize("n_haploids", [1, N // 2, N])
def test_a_packed_panel_is_not_copied(tmp_path, writer, n_haploids):
    dosages, ploidy = panel(n_haploids)
    g = admixk.read(writer(tmp_path, dosages))
    assert np.array_equal(stored(g.calls), counts_of(dosages, ploidy))
    for calls in (g.calls, admixk.qc(g, min_maf=0.4).calls):
        assert (calls.is_mapped, calls.own_bytes) == (True, ROW_BYTES)
    bed, *_ = admixk.write_plink(g, tmp_path / "out")
    assert np.array_equal(admixk.read(bed, ploidy=2).to_array(), dosages)


@WRITERS
@pytest.mark.parametrize("n_haploids", [1, N // 2, N])
def test_results_and_checksums_are_those_of_count_rows(tmp_path, writer, n_haploids):
    dosages, ploidy = panel(n_haploids)
    g = admixk.read(writer(tmp_path, dosages))
    twin = Genotypes(as_count_rows(counts_of(dosages, ploidy)), g.individuals, g.loci)
    assert g.calls.checksum() == twin.calls.checksum()
    ours, theirs = (admixk.fit(each, 2, iterations=3) for each in (g, twin))
    assert np.array_equal(ours.q, theirs.q)
    for name in ("gram", "locus_totals", "individual_totals", "heterozygous_calls"):
        assert np.array_equal(getattr(g.calls, name)(1), getattr(twin.calls, name)(1))


def test_copies_take_two_bits_a_call(tmp_path):
    dosages, ploidy = panel(N // 2)
    g, counts = admixk.read(plink_writers.bed(tmp_path, dosages)), counts_of(dosages, ploidy)
    rows, observed = list(range(N))[::-1], np.random.default_rng(0).random(dosages.shape) < 0.8
    for calls, expected in [
        (g.calls.select_individuals(rows, 1), counts[..., rows]),
        (g.calls.masked(observed, 1), counts * observed.T[:, None]),
        (pickle.loads(pickle.dumps(g.calls)), counts),
        (admixk.read(admixk.write_genotypes(g, tmp_path / "saved")).calls, counts),
    ]:
        assert np.array_equal(stored(calls), expected)
        # Packed calls also hold eight bytes for each locus.
        assert calls.own_bytes < (ROW_BYTES + 9) * N_LOCI


def test_another_process_maps_the_bed_with_its_haploids(tmp_path):
    calls = admixk.read(plink_writers.bed(tmp_path, panel(5)[0])).calls.select_loci(range(3, 200, 2))
    arrived = pickle.loads(pickle.dumps(MappedCalls.of_bed(calls))).calls
    assert arrived.is_mapped
    assert np.array_equal(stored(arrived), stored(calls))


def test_ploidy_may_change_from_locus_to_locus():
    """Autosomes, X, Y, X again, and then calls that lack a copy at random."""
    random = np.random.default_rng(1)
    is_male = np.arange(N) % 3 == 0
    ploidy = np.repeat([np.full(N, 2), 2 - is_male, 1 * is_male, 2 - is_male, np.full(N, 2)], 60, axis=0)
    ploidy[240:] -= random.random((60, N)) < 0.2
    ploidy *= random.random(ploidy.shape) < 0.7
    alleles = np.where(np.arange(2) < ploidy[..., None], random.integers(0, 2, (N_LOCI, N, 2)), -1)
    counts = np.stack([(alleles == allele).sum(axis=2) for allele in (0, 1)], axis=1)
    calls = admixk.io.formats.arrays.from_memory(alleles, None).calls
    for each in (calls, pickle.loads(pickle.dumps(calls))):
        assert np.array_equal(stored(each), counts)
    assert calls.select_loci(range(240)).select_individuals(range(N), 1).own_bytes == ROW_BYTES * 241


def test_a_changed_eigenstrat_file_is_refused(tmp_path):
    path = writers.eigenstrat_packed(tmp_path, panel(5)[0])
    g = admixk.read(path)
    path.write_bytes(path.read_bytes()[:-48])
    with pytest.raises(AdmixkError, match="changed or cut short"):
        admixk.fit(g, 2)
