"""Stores that bio2zarr wrote give what their VCFs give. `cases/README.md` says how they were made."""

import shutil
import sys

import numpy as np
import pytest
import zarr

import admixk
from admixk import AdmixkError
from admixk.io.formats import zarr as fields
from paths import TESTS

CASES = TESTS / "cases/zarr"


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(CASES / "two.vcz.zip", tmp_path)
    return tmp_path / "two.vcz"


def assert_same(ours, theirs):
    assert ours.calls.checksum() == theirs.calls.checksum()
    assert ours.individuals.equals(theirs.individuals)
    assert ours.loci.drop("filter").equals(theirs.loci.drop("filter"))
    assert ours.filters == theirs.filters


@pytest.mark.parametrize("name", ["two.vcz.zip", "three.vcz.zip", None])
def test_a_store_is_its_vcf(folder, name):
    ours, theirs = admixk.read(CASES / name if name else folder), admixk.read(CASES / "calls.vcf")
    assert_same(ours, theirs)
    assert ours.loci["filter"].to_list() == [None, "low", None, None, "bad;low", None, None]
    assert ours.name in ("two", "three")
    assert set(ours.notes) == {note for note in theirs.notes if "without GT" not in note}


def test_depths_are_filtered_alike_in_parts_of_chunks(folder, monkeypatch):
    monkeypatch.setattr(fields, "MIN_VALUES", 1)
    monkeypatch.setattr(fields, "MAX_VALUES", 1)
    paths = (folder, CASES / "calls.vcf")
    assert_same(*(admixk.read(path, min_depth=3, min_gq=30) for path in paths))
    subsets = [
        admixk.qc(admixk.read(path), remove=["c"], keep_failed=True, chromosomes="1") for path in paths
    ]
    assert_same(*(admixk.qc(g, max_depth=6) for g in subsets))


@pytest.mark.parametrize("likelihoods", [None, True, False])
def test_likelihoods_are_chosen_and_read_alike(likelihoods):
    names = ("shallow.vcz.zip", "shallow.vcf")
    ours, theirs = (admixk.read(CASES / name, likelihoods=likelihoods) for name in names)
    assert_same(ours, theirs)
    assert ours.has_likelihoods == (likelihoods is not False)
    assert ours.notes == theirs.notes
    if likelihoods is None:
        np.testing.assert_array_equal(ours.to_array(), theirs.to_array())


@pytest.mark.parametrize("listed", ["LA", "LAA"])
def test_local_alleles_give_likelihoods(tmp_path, listed):
    shutil.unpack_archive(CASES / "shallow.vcz.zip", tmp_path)
    path = next(tmp_path.glob("*.vcz"), tmp_path)
    whole, group = admixk.read(path), zarr.open_group(path, use_consolidated=False)
    alleles = np.broadcast_to(
        [0, 1] if listed == "LA" else [1], (*group["call_PL"].shape[:2], 1 + (listed == "LA"))
    )
    group.create_array(f"call_{listed}", data=alleles.astype(np.int8))
    for key in ("AD", "PL"):
        if f"call_{key}" in group:
            group.create_array(f"call_L{key}", data=group[f"call_{key}"][:])
            del group[f"call_{key}"]
    assert whole.has_likelihoods
    assert_same(admixk.read(path), whole)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("call_genotype/0.0.0", b"cut", "call_genotype cannot be read"),
        ("call_genotype/0.0.0", None, "lacks its chunk from record 1 and sample 1"),
        ("call_genotype/.zarray", b"{", "call_genotype cannot be read"),
        ("sample_id/1", None, "sample_id lacks some of its chunks"),
        ("variant_position/.zarray", None, "has no array variant_position"),
        (".zgroup", None, "the store cannot be read"),
    ],
)
def test_damage_is_named(folder, file, content, message):
    (folder / file).unlink()
    if content:
        (folder / file).write_bytes(content)
    with pytest.raises(AdmixkError, match=message):
        admixk.read(folder)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("call_genotype", np.full((7, 4, 2), 2, np.int32), "record 1: sample 1 has allele 2"),
        ("call_DP", np.ones((7, 3), np.int8), "call_DP has the shape"),
        ("variant_contig", np.full(7, 5), "a number that contig_id lacks"),
    ],
)
def test_arrays_that_disagree_are_refused(folder, name, values, message):
    zarr.open_group(folder).create_array(name, data=values, overwrite=True)
    with pytest.raises(AdmixkError, match=message):
        admixk.read(folder)


def test_a_chunk_that_may_be_zeros_or_lost_gets_a_note(folder):
    (folder / "call_genotype/2.1.0").unlink()
    shutil.rmtree(folder / "call_genotype_mask")
    assert "call_genotype has no file for 1 chunk" in " ".join(admixk.read(folder).notes)


def test_ids_and_filters_may_be_left_out(folder):
    for name in ("variant_id", "variant_filter"):
        shutil.rmtree(folder / name)
    assert admixk.read(folder).loci.select("locus", "filter").rows()[:2] == [("1:10", None), ("1:20", None)]


def test_the_extra_is_named(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "zarr", None)
    with pytest.raises(AdmixkError, match=r"admixk\[zarr\]"):
        admixk.read(folder)
