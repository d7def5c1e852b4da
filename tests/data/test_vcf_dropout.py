"""Steps that count heterozygotes use the likelihoods of a VCF that was read as calls."""

import re

import numpy as np
import polars as pl
import pytest

import admixk
import deep_vcf

N, N_LOCI = 20, 1500
IDS = [f"s{row}" for row in range(2 * N)]
SHEET = pl.DataFrame({"id": IDS, "population": np.repeat(["outbred", "inbred"], N)})


def draw_counts(rng):
    """The second population has an Fis of 0.3."""
    p = rng.beta(3, 3, (2, 1, N_LOCI))
    first, second = (rng.random((2, 2, N, N_LOCI)) < p).astype(int)
    second[1] = np.where(rng.random((N, N_LOCI)) < 0.3, first[1], second[1])
    return np.vstack(first + second)


COUNTS = draw_counts(np.random.default_rng(1))
TRUE = admixk.Genotypes.from_array(COUNTS, samples=SHEET)


def sequence(path, depth, more=()):
    rng = np.random.default_rng(2)
    depths = rng.poisson(depth, COUNTS.shape)
    shares = np.array([0.005, 0.5, 0.995])
    alt = rng.binomial(depths, shares[COUNTS])[..., None]
    phred = -10 * (alt * np.log10(shares) + (depths[..., None] - alt) * np.log10(1 - shares))
    phred = np.rint(phred - phred.min(-1, keepdims=True)).astype(int)
    calls = np.array(["0/0", "0/1", "1/1"])[phred.argmin(-1)]
    records = list(more)
    for at, locus in enumerate(
        zip(calls.T.tolist(), depths.T.tolist(), phred.swapaxes(0, 1).tolist(), strict=True)
    ):
        cells = (
            f"{call}:{n}:{sorted(own)[1]}:{own[0]},{own[1]},{own[2]}"
            for call, n, own in zip(*locus, strict=True)
        )
        records.append(f"1 {(at + 1) * 100_000} . A G . . . GT:DP:GQ:PL " + " ".join(cells))
    path.write_text(deep_vcf.text(IDS, records))
    return path


@pytest.fixture(scope="module")
def at_7x(tmp_path_factory):
    return sequence(tmp_path_factory.mktemp("dropout") / "reads.vcf", 7)


@pytest.mark.parametrize(("depth", "limits"), [(7, {}), (3, {"min_depth": 2}), (7, {"min_gq": 20})])
def test_ho_and_fis_are_those_of_the_true_genotypes(tmp_path, depth, limits):
    path = sequence(tmp_path / "reads.vcf", depth)
    g, calls = (admixk.read(path, samples=SHEET, likelihoods=choice, **limits) for choice in (None, False))
    found, biased, true = map(admixk.diversity, (g, calls, TRUE))
    assert not g.has_likelihoods and abs(biased["fis"][0] - true["fis"][0]) > 0.04
    for column, tolerance in {"ho": 0.008, "he": 0.004, "uhe": 0.004, "fis": 0.02}.items():
        np.testing.assert_allclose(found[column], true[column], atol=tolerance)
    assert (found["fis_lower"] < true["fis"]).all() and (true["fis"] < found["fis_upper"]).all()
    assert (found["fis_upper"] - found["fis_lower"]).max() < 0.06
    assert found.select("richness", "private_alleles").equals(biased.select("richness", "private_alleles"))
    overall, of_truth = (admixk.fst(each, pairwise=False).select("fst", "fis") for each in (g, TRUE))
    np.testing.assert_allclose(overall, of_truth, atol=0.012)


def with_only_depths(path, depth=r"\1"):
    cells = re.sub(r":(\d+):\d+:\d+,\d+,\d+", f":{depth}", path.read_text())
    path.write_text(cells.replace("GT:DP:GQ:PL", "GT:DP"))
    return path


@pytest.mark.parametrize(("depth", "limits"), [(5, {}), (3, {"min_depth": 2})])
def test_calls_and_depths_are_enough(tmp_path, caplog, depth, limits):
    path = with_only_depths(sequence(tmp_path / "reads.vcf", depth))
    g, calls = (admixk.read(path, samples=SHEET, likelihoods=choice, **limits) for choice in (None, False))
    np.testing.assert_array_equal(g.to_array(), calls.to_array())
    assert g.notes == calls.notes
    found, biased, true = (admixk.diversity(each)["fis"] for each in (g, calls, TRUE))
    # Errors in reads make some false heterozygotes, which a depth cannot show.
    assert (biased - true).min() > 0.07 and (found - true).abs().max() < 0.05
    assert "come from GT and DP alone" in caplog.text


@pytest.mark.parametrize("depth", [1, 15])
def test_filler_and_ample_depths_leave_the_calls_alone(tmp_path, depth):
    assert not admixk.read(with_only_depths(sequence(tmp_path / "reads.vcf", 5), depth)).has_dropout


def test_filters_hold_and_loci_without_likelihoods_keep_their_calls(tmp_path, caplog):
    more = ["2 1 . A . . . . GT" + " 0/0" * 2 * N] * 300 + ["2 2 . A C,G . . . GT" + " 1/2 0/0" * N] * 50
    more += ["2 3 . A C . . . GT" + " 0/1 0/0" * N] * 50
    path = sequence(tmp_path / "reads.vcf", 7, more)
    whole = admixk.qc(admixk.read(path, samples=SHEET), remove=IDS[:4])
    parts = [admixk.diversity(admixk.qc(whole, chromosomes=contig)) for contig in "12"]
    true = admixk.diversity(admixk.qc(TRUE, remove=IDS[:4]))
    np.testing.assert_allclose(parts[0]["ho"], true["ho"], atol=0.005)
    np.testing.assert_allclose(parts[1]["ho"], 50 / 400, atol=0.002)
    np.testing.assert_allclose(admixk.diversity(whole)["ho"], (1500 * true["ho"] + 50) / 1900, atol=0.005)
    assert "They lack 50 records with more than two alleles" in caplog.text


def test_a_sweep_has_the_same_tables(at_7x):
    g = admixk.read(at_7x, samples=SHEET)
    result = admixk.sweep(g, [2], starts=1, folds=0, diagnose=False)
    assert result.tables["diversity"]["fis"].to_list() == admixk.diversity(g)["fis"].to_list()
    assert any("likelihoods were used for the tables" in note for note in result.notes)


def test_deep_calls_are_used_as_they_are(tmp_path, caplog):
    path = sequence(tmp_path / "reads.vcf", 20)
    found, of_calls = (
        admixk.diversity(admixk.read(path, samples=SHEET, likelihoods=each)) for each in (None, False)
    )
    assert found.equals(of_calls) and "likelihoods were used" not in caplog.text


def test_a_note_says_where_the_likelihoods_cannot_be_had(at_7x, tmp_path, caplog):
    copy = tmp_path / "copy.vcf"
    copy.write_bytes(at_7x.read_bytes())
    g = admixk.read(copy, samples=SHEET)
    saved = admixk.read(admixk.write_genotypes(g, tmp_path / "saved"))
    copy.unlink()
    for data, reason in ((saved, "saved calls lack them"), (g, "has changed or gone")):
        caplog.clear()
        assert admixk.diversity(data)["fis"][0] > 0.04
        assert "miss heterozygotes" in caplog.text and reason in caplog.text
