"""Merging data sets, and the file that holds the result."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import admixk
import writers
from admixk import AdmixkError
from admixk.io.dataset import locus_table
from admixk.output import wording
from paths import CASES

OTHER_STRAND = str.maketrans("ACGT", "TGCA")


def data(calls, alleles, name, loci=None, **columns):
    """From loci x individuals x ploidy indices into each locus's alleles."""
    calls = np.array(calls, np.int8)
    builder = admixk._core.Builder(calls.shape[1])
    builder.push_copies(calls.astype(np.int32), [list(range(len(each))) for each in alleles])
    ids = columns.pop("ids", [f"{name}{row}" for row in range(calls.shape[1])])
    names = pl.Series(loci or [f"rs{row}" for row in range(len(calls))])
    table = locus_table(len(calls), locus=names, alleles=pl.Series([list(each) for each in alleles]))
    return admixk.Genotypes(builder.finish(), pl.DataFrame({"individual": ids, **columns}), table, name)


def spelled(g):
    """For each locus, every individual's alleles by name."""
    rows = iter(g.calls.allele_counts(0, g.n_loci))
    found = {}
    for locus, alleles in g.loci.select("locus", "alleles").rows():
        counts = np.array([next(rows) for _ in alleles])
        found[locus] = [sorted(np.repeat(alleles, call).tolist()) for call in counts.T]
    return found


def snps(n_individuals, n_loci=120, seed=1):
    random = np.random.default_rng(seed)
    calls = (random.random((n_loci, n_individuals, 2)) < random.beta(0.6, 0.6, (n_loci, 1, 1))).astype(int)
    calls[random.random(calls.shape[:2]) < 0.05] = -1
    return calls, ["".join(random.permutation(list("ACGT"))[:2]) for _ in range(n_loci)]


def rewritten(calls, alleles, name, is_swapped, is_flipped):
    """The same genotypes as another laboratory might write them, with the loci in reverse."""
    calls = np.where(is_swapped[:, None, None] & (calls >= 0), 1 - calls, calls)
    alleles = [pair[::-1] if swap else pair for pair, swap in zip(alleles, is_swapped, strict=True)]
    alleles = [
        pair.translate(OTHER_STRAND) if flip else pair for pair, flip in zip(alleles, is_flipped, strict=True)
    ]
    return data(calls[::-1], alleles[::-1], name, [f"rs{row}" for row in reversed(range(len(calls)))])


def is_palindromic(alleles):
    return np.array([set(pair) == set(pair.translate(OTHER_STRAND)) for pair in alleles])


@pytest.mark.parametrize("cuts", [(1, 3), (6, 19), (15, 32), (16, 17)])
@pytest.mark.parametrize("flipped_share", [0, 0.05, 0.5])
def test_parts_merge_into_the_whole(cuts, flipped_share):
    calls, alleles = snps(37)
    first, *others = np.split(calls, cuts, axis=1)
    random = np.random.default_rng(2)
    parts = [
        rewritten(part, alleles, name, random.random(120) < 0.5, random.random(120) < flipped_share)
        for part, name in zip(others, "bc", strict=True)
    ]
    merged = admixk.merge(data(first, alleles, "a"), *parts, ambiguous="auto" if flipped_share else "keep")
    is_kept = ~is_palindromic(alleles) | (flipped_share == 0)
    whole = spelled(data(calls, alleles, "whole"))
    assert spelled(merged) == {f"rs{row}": whole[f"rs{row}"] for row in np.flatnonzero(is_kept)}
    assert merged.individuals["source"].to_list() == list(np.repeat(list("abc"), np.diff([0, *cuts, 37])))
    assert (f"{(~is_kept).sum()} strand unknown" in " ".join(merged.notes)) == bool(flipped_share)


def test_frequencies_show_flips_that_no_other_snp_shows():
    calls, alleles = snps(60)
    first = data(calls[:, :30], alleles, "a")
    never = np.zeros(120, bool)
    on_one_strand = admixk.merge(first, rewritten(calls[:, 30:], alleles, "b", ~never, never))
    assert on_one_strand.n_loci == 120
    assert any("taken to be on the strand of a" in note for note in on_one_strand.notes)
    flipped = rewritten(calls[:, 30:], alleles, "b", never, is_palindromic(alleles))
    assert admixk.merge(first, flipped).n_loci == (~is_palindromic(alleles)).sum()


def test_alleles_that_only_one_data_set_has_are_kept():
    lengths = [["120", "124"], ["98", "."], ["0", "5"]], [["120", "128"], ["100", "102", "104"], ["5", "7"]]
    bases = ["A0", "C0", "AG", "AC"], ["GA", "T0", "ACG", "0C"]
    for first_alleles, second_alleles in (lengths, bases):
        first = data([[[0, int(pair[1] not in "0.")]] for pair in first_alleles], first_alleles, "a")
        seen = [[at for at, name in enumerate(each) if name != "0"] for each in second_alleles]
        second = data([[[each[0], *[each[-1]] * 3]] for each in seen], second_alleles, "b")
        expected = {locus: calls + spelled(second)[locus] for locus, calls in spelled(first).items()}
        assert spelled(admixk.merge(first, second, ambiguous="keep")) == expected


def test_every_dropped_locus_is_counted_with_its_reason():
    calls = np.zeros((5, 2, 2))
    first = data(calls, ["AG"] * 5, "a", ["ok", "twice", "twice", "other", "only_a"])
    second = data(calls[:4], ["AG", "AG", "AC", "AG"], "b", ["ok", "twice", "other", "only_b"])
    assert admixk.merge(first, second).notes[:2] == (
        "Merging dropped 4 of the 5 loci of a: 2 id is repeated; 1 not in every data set; 1 other alleles.",
        "Merging dropped 3 of the 4 loci of b: 1 id is repeated; 1 not in every data set; 1 other alleles.",
    )


def test_data_that_cannot_be_merged_are_refused():
    calls, alleles = snps(20)
    first = data(calls, alleles, "a")
    with pytest.raises(AdmixkError, match=r"a and b share no locus.*rs0.*snp0"):
        admixk.merge(first, data(calls, alleles, "b", [f"snp{row}" for row in range(120)]))
    with pytest.raises(AdmixkError, match="same locus in both"):
        admixk.merge(first, data(calls, snps(20, seed=2)[1], "b"))
    with pytest.raises(AdmixkError, match="other way round"):
        admixk.merge(data(calls, ["12"] * 120, "a"), data(calls, ["21"] * 120, "b"))
    with pytest.raises(AdmixkError, match="share no usable locus"):
        admixk.merge(data(calls[:1], ["AT"], "a"), data(calls[:1], ["TA"], "b"))
    with pytest.raises(AdmixkError, match="two or more"):
        admixk.merge(first)


def test_frequencies_near_a_half_do_not_look_swapped():
    counts = np.random.default_rng(1).binomial(2, 0.5, (12, 5000))
    assert admixk.merge(*map(admixk.Genotypes.from_array, np.split(counts, 2))).n_loci == 5000


def test_loci_without_ids_are_matched_by_position():
    calls, alleles = snps(4, n_loci=3)
    g = data(calls, alleles, "a")
    named = g.loci.with_columns(contig=pl.lit("1"), position=pl.Series([10, 20, 30]))
    unnamed = named.with_columns(contig=pl.lit("chr1"), locus=pl.format("chr1:{}", "position"))
    merged = admixk.merge(replace(g, loci=named), replace(g, loci=unnamed))
    assert merged.loci["locus"].to_list() == ["rs0", "rs1", "rs2"]


@pytest.mark.parametrize("name", ["position_ids.vcf", "some_ids.vcf"])
def test_loci_with_places_match_whatever_their_ids(name):
    first = admixk.read(CASES / "merging/rs_ids.vcf")
    merged = admixk.merge(first, admixk.read(CASES / "merging" / name))
    assert merged.n_individuals == 48
    assert merged.loci["locus"].equals(first.loci["locus"])


def test_ids_that_each_file_numbered_for_itself_join_no_different_sites():
    merged = admixk.merge(*(admixk.read(CASES / f"merging/numbered_{half}.vcf.gz") for half in "ab"))
    assert merged.n_loci == 399
    assert any("matched by place" in note for note in merged.notes)


def placed(g, positions):
    return replace(g, loci=g.loci.with_columns(contig=pl.lit("1"), position=pl.Series(positions)))


def test_another_build_is_matched_by_id_if_the_alleles_bear_that_out():
    calls, alleles = snps(20)
    g = data(calls, alleles, "a")
    positions = 100 * np.arange(1, 121)
    # Nearly every place of the second build has another SNP in the first.
    merged = admixk.merge(placed(g, positions), placed(g, positions + 100))
    assert spelled(merged) == {locus: 2 * each for locus, each in spelled(g).items()}
    assert any("two builds" in note for note in merged.notes)
    numbered = data(calls, ["12"] * 120, "a")
    with pytest.raises(AdmixkError, match="genome builds"):
        admixk.merge(placed(numbered, positions), placed(numbered, positions + 11_000))


def test_positions_that_count_the_rows_pair_no_loci_of_numbered_alleles():
    calls, _ = snps(20)
    first, second = (
        placed(data(calls, ["12"] * 120, name, [f"{name}{row}" for row in range(120)]), np.arange(1, 121))
        for name in "ab"
    )
    with pytest.raises(AdmixkError, match="share no locus"):
        admixk.merge(first, second)


def test_records_at_one_place_are_told_apart_by_their_alleles():
    first = placed(data(np.zeros((3, 2, 2)), ["AG", "AC", "CT"], "a"), [5, 5, 9])
    second = placed(data(np.zeros((3, 2, 2)), ["CA", "AG", "CT"], "b", list("xyz")), [5, 5, 9])
    assert admixk.merge(first, second).loci["alleles"].equals(first.loci["alleles"])


def test_sheets_are_joined_and_repeated_ids_told_apart():
    calls = np.zeros((1, 2, 2))
    first = data(calls, ["AG"], "a", ids=["x", "x_b"], Site=[1, 2], source=["zoo", "wild"])
    second = data(calls, ["AG"], "b", ids=["y", "x"], site=["north", None], age=[3, 4])
    assert admixk.merge(first, second).individuals.to_dict(as_series=False) == {
        "individual": ["x", "x_b", "y", "x_b_2"],
        "Site": ["1", "2", "north", None],
        "source_2": ["zoo", "wild", None, None],
        "age": [None, None, 3, 4],
        "source": ["a", "a", "b", "b"],
        "name": ["x", "x_b", "y", "x"],
    }


def test_likelihoods_merge_with_calls_and_read_back(tmp_path):
    calls, alleles = snps(20)
    swaps, never = np.arange(120) % 2 == 0, np.zeros(120, bool)
    first = data(calls, alleles, "a")
    reads = admixk.simulate.reads(rewritten(calls, alleles, "b", swaps, never))
    merged = admixk.merge(first, reads)
    triples = merged.to_likelihoods()
    expected = reads.to_likelihoods()[:, ::-1]
    np.testing.assert_allclose(
        triples[20:], np.where(swaps[:, None], expected[:, :, ::-1], expected), atol=0.01
    )
    is_called = first.to_array() >= 0
    np.testing.assert_allclose((triples[:20] @ [0, 1, 2])[is_called], first.to_array()[is_called], atol=1e-6)
    again = admixk.read(admixk.write_genotypes(merged, tmp_path / "merged"))
    np.testing.assert_array_equal(again.to_likelihoods(), triples)
    with pytest.raises(AdmixkError, match=r"polyploid calls .* --no-likelihoods"):
        admixk.merge(data(np.dstack([calls, calls]), alleles, "a"), reads)


def test_a_sweep_names_a_batch_effect():
    calls, alleles = snps(60, n_loci=600)
    calls[:60, 30:] = np.where(calls[:60, 30:].sum(axis=2, keepdims=True) > 0, 1, [0, 1])
    parts = data(calls[:, :30], alleles, "a"), data(calls[:, 30:], alleles, "b")
    result = admixk.sweep(admixk.merge(*parts), [1, 2], starts=1, folds=0)
    assert "source" in [match.column for match in result.answer.grounds.matches]
    assert any('The column "source" explains' in part.text for part in wording.summary(result))


def test_the_command_writes_a_file_that_reads_back_whole(small, tmp_path, cli):
    vcf = writers.vcf(tmp_path, small.to_array()[:20])
    g = admixk.read(vcf)
    sheet = g.individuals.with_columns(population=pl.lit("P"), latitude=51.5, longitude=-0.1)
    bed, *_, sheet_path = admixk.write_plink(replace(g, individuals=sheet), tmp_path / "other")
    command = "merge", vcf, bed, "--samples", sheet_path, "--names", "old,new", "-o", tmp_path / "out"
    assert cli(*command, "--plink")[0] == 0
    expected = admixk.merge(
        *(admixk.read(file, samples=sheet_path) for file in (vcf, bed)), names=["old", "new"]
    )
    path = tmp_path / "out/merged.admixk"
    found = admixk.read(path)
    assert found.calls.checksum() == expected.calls.checksum()
    assert found.notes == expected.notes
    assert_frame_equal(found.individuals, expected.individuals)
    assert_frame_equal(found.loci, expected.loci)
    assert admixk.read(tmp_path / "out/merged.bed").calls.checksum() == expected.calls.checksum()
    assert "already there" in cli(*command)[2]
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(AdmixkError, match="damaged"):
        admixk.read(path)
