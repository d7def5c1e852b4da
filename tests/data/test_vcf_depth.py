"""VCF and BCF: calls without reads, the filters on depth and quality, and alleles without a name."""

import json
import pickle
import shutil
import subprocess

import numpy as np
import pytest

import admixk
import deep_vcf
from admixk import AdmixkError
from paths import CASES

LIMITS = {"min_depth": 5, "max_depth": 30, "min_gq": 20}
DRAWN = deep_vcf.draw(1)


def bcftools(*arguments):
    if shutil.which("bcftools") is None:
        pytest.skip("bcftools is not installed")
    return subprocess.run(["bcftools", *map(str, arguments)], check=True, capture_output=True).stdout


@pytest.fixture(params=["vcf", "bcf"])
def save(request, tmp_path):
    def saved(text):
        path = tmp_path / "x.vcf"
        path.write_text(text, "utf-8")
        if request.param == "bcf":
            bcftools("view", "-Ob", "-o", tmp_path / "x.bcf", path)
        return path.with_suffix(f".{request.param}")

    return saved


def within_limits(drawn):
    is_beyond = np.isin(drawn.depth, range(5)) | (drawn.depth > 30) | np.isin(drawn.quality, range(20))
    return np.where(is_beyond, -1, drawn.dosage)


def test_gatks_uncalled_genotypes_are_missing_and_make_no_cluster():
    g = admixk.read(CASES / "vcf/gatk_depth_zero.vcf.gz")
    assert np.array_equal(g.to_array(), admixk.read(CASES / "twins/one_population.vcf.gz").to_array())
    assert g.n_missing == 2031 and "2,031 calls as missing" in g.notes[0]
    assert admixk.sweep(g, diagnose=False).recommended_k == 1


# FORMAT, a sample's field, and whether that is a call.
FIELDS = [
    ("GT:DP", "0/0:0", False),
    ("GT:DP", "0|0:0", False),
    ("GT:DP", "0:0", False),
    ("GT:DP", "0/0/0/0:0", False),
    ("GT:DP", "0/.:0", False),
    ("GT:GQ:PL:DP", "0/0:3:0,3,9:0", False),
    ("GT:AD:DP:GQ", "0/0:0,0", False),
    ("GT:AD:DP", "0/0:0,0:.", False),
    ("GT:AD", "0/0:0,0", False),
    ("GT:DP:GQ:PL", "0/0:.:0:0,0,0", False),
    ("GT:AD:DP:GQ:PL", "0/0:2,0:2:0:0,0,0", False),
    ("GT:PL", "0/0:0,0,0", False),
    ("GT:DP:PL:GP", "0/0:0:0,0,0:0.8,0.2,0", False),
    ("GT:DP:PL", "1/1:0:0,0,0", False),
    ("GT:DP:PL", "0/1:0:.", False),
    ("GT:AD", "1/1:0,0", False),
    ("GT:PL", "1/1:0,0,0", False),
    ("GT:DP:GL", "1/1:0:-0,-0,-0", False),
    ("GT:GL", "0/0:-0.48,-0.48,-0.48", False),
    ("GT:LAA:LAD", "0/0:.:0", False),
    ("GT:DP:PL", "1/1:0:45,3,0", True),
    ("GT:DP:DS:PL", "1/1:0:1.9:0,0,0", True),
    ("GT:GL", "0/0:0,-0.48,-0.48", True),
    ("GT", "0/0", True),
    ("GT:DP", "0/0", True),
    ("GT:DP", "0/0:.", True),
    ("GT:DP", "0/0:10", True),
    ("GT:AD:DP", "0/0:.:.", True),
    ("GT:AD:DP", "0/0:0,0:3", True),
    ("GT:AD", "0/0:7,0", True),
    ("GT:AD", "0/0:0", True),
    ("GT:DP:GQ:PL", "0/0:9:0:0,0,250", True),
    ("GT:GQ", "0/0:0", True),
    ("GT:PL", "0/0:0", True),
    ("GT:DP", "0/1:0", True),
    ("GT:DP:DS", "0/0:0:0.02", True),
    ("GT:GP:DP", "0/0:0.9,0.1,0:0", True),
]


@pytest.mark.parametrize("alt", ["C", "C,G"])
@pytest.mark.parametrize("place", [0, 1])
def test_a_call_is_missing_only_if_the_file_shows_that_it_has_no_reads(save, alt, place):
    records = [
        f"1 {j + 1} . A {alt} . . . {keys} {f'0/1 {field}' if place else f'{field} 0/1'}"
        for j, (keys, field, _) in enumerate(FIELDS)
    ]
    g = admixk.read(save(deep_vcf.text("ab", records)))
    is_called = [bool(g.calls.allele_counts(j, j + 1)[:, place].any()) for j in range(g.n_loci)]
    assert is_called == [is_call for *_, is_call in FIELDS]
    assert f"Read {is_called.count(False)} calls as missing" in g.notes[0]
    assert "Kept 5 calls with a depth of 0" in g.notes[1]


def test_depths_that_are_all_zero_do_not_take_away_every_reference_call(save):
    records = ["1 1 . A C . . . GT:DP 0/0:0 0/1:0", "1 2 . A C . . . GT:DP 1/1:0 ./.:0"]
    with pytest.raises(AdmixkError, match="every call has a depth of 0"):
        admixk.read(save(deep_vcf.text("ab", records)))


def test_depth_may_come_before_the_call_or_from_ad_and_quality_may_have_decimals(tmp_path):
    records = ["1 1 . A C . . . DP:GT 0:0/0 9:0/0", "1 2 . A C . . . GT:AD:GQ 0/1:2,2:30.5 0/1:3,2:20.5"]
    path = tmp_path / "x.vcf"
    path.write_text(deep_vcf.text("ab", records), "utf-8")
    assert admixk.read(path, min_depth=5).to_array().tolist() == [[-1, -1], [0, 1]]
    assert admixk.read(path, min_gq=20.6).to_array().tolist() == [[-1, 1], [0, -1]]


@pytest.mark.parametrize("seed", range(3))
def test_random_calls_come_back_with_and_without_limits(save, seed):
    drawn = deep_vcf.draw(seed)
    path = save(drawn.text)
    g = admixk.read(path)
    assert np.array_equal(g.to_array(), drawn.dosage)
    assert f"Read {drawn.n_uncalled} calls as missing" in g.notes[0]
    at_once, later = admixk.read(path, **LIMITS), admixk.qc(g, keep_failed=True, **LIMITS)
    assert np.array_equal(at_once.to_array(), within_limits(drawn))
    assert np.array_equal(later.to_array(), within_limits(drawn))
    assert at_once.filters == later.filters
    assert sum(step["removed"] for step in later.filters) == later.n_missing - g.n_missing
    assert later.filters[-1]["left"] == np.sum(later.to_array() >= 0)
    assert any("without GQ, which min_gq cannot judge" in note for note in later.notes)


@pytest.mark.parametrize(
    ("limits", "beyond"),
    [({}, ""), ({"min_depth": 5}, "FMT/DP<5"), (LIMITS, "FMT/DP<5 | FMT/DP>30 | FMT/GQ<20")],
)
def test_calls_agree_with_bcftools(save, tmp_path, limits, beyond):
    path = theirs = save(DRAWN.text)
    for number, rule in enumerate(filter(None, ['GT="ref" & FMT/DP=0', beyond])):
        masked = bcftools("filter", "--set-GTs", ".", "--exclude", rule, theirs)
        theirs = tmp_path / f"masked{number}.vcf"
        theirs.write_bytes(masked)
    rows = bcftools("query", "--format", r"[%GT ]\n", theirs).decode().splitlines()
    expected = [[-1 if "." in call else call.count("1") for call in row.split()] for row in rows]
    assert admixk.read(path, **limits).to_array().T.tolist() == expected


def test_limits_apply_to_data_that_were_filtered_before(save, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    g = admixk.read(save(DRAWN.text).name, min_depth=5)
    g = admixk.qc(g, remove=["s0", "s5"], chromosomes="2")
    g = admixk.qc(g, max_depth=30, remove=["s7"], thin=2)
    monkeypatch.chdir(tmp_path.parent)
    filtered = admixk.qc(pickle.loads(pickle.dumps(g)), min_gq=20)
    rows = [int(name[1:]) for name in g.individuals["individual"]]
    expected = within_limits(DRAWN)[np.ix_(rows, g.loci["position"] - 1)]
    assert np.array_equal(filtered.to_array(), expected)
    step = filtered.filters[-1]
    assert (step["removed"], step["left"]) == (filtered.n_missing - g.n_missing, np.sum(expected >= 0))


def test_counts_follow_the_chosen_records_through_batches_and_comments(tmp_path):
    header, _, body = deep_vcf.draw(2, 40).text.partition("s39\n")
    path = tmp_path / "x.vcf"
    path.write_text(f"{header}s39\n" + f"{body}\n# a comment\n" * 150, "utf-8")
    g = admixk.qc(admixk.read(path), chromosomes="1")
    filtered = admixk.qc(g, min_depth=5)
    assert filtered.filters[-1]["removed"] == filtered.n_missing - g.n_missing > 0


@pytest.mark.parametrize(("old", "new"), [(":12", ":13"), ("s3", "t3"), ("snp9", "snpX")])
def test_a_file_that_has_changed_or_gone_is_refused(save, old, new):
    g = admixk.read(save(DRAWN.text))
    path = save(DRAWN.text.replace(old, new, 1))
    with pytest.raises(AdmixkError, match="has changed"):
        admixk.qc(g, min_depth=5)
    path.unlink()
    with pytest.raises(AdmixkError, match="or gone"):
        admixk.qc(g, min_depth=5)


@pytest.mark.parametrize("step", LIMITS)
def test_data_without_depths_or_qualities_are_refused(save, bed, small, step):
    plain = save(deep_vcf.text("ab", ["1 1 . A C . . . GT 0/1 0/0", "1 2 . A C . . . GT:DP:GQ 0/1:.:. 1"]))
    for g in (small, admixk.read(bed), admixk.read(plain)):
        with pytest.raises(AdmixkError, match=f"no call has .*, which {step} needs"):
            admixk.qc(g, **{step: 5})
    for path in (bed, plain):
        with pytest.raises(AdmixkError, match=f"no call has .*, which {step} needs"):
            admixk.read(path, **{step: 5})


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"min_depth": -1}, "whole number"),
        ({"min_gq": "high"}, "a number"),
        ({"min_depth": 9, "max_depth": 8}, "is above max_depth"),
        ({"min_depth": 9}, "would remove all 2 genotypes"),
    ],
)
def test_impossible_limits_are_refused(tmp_path, limits, message):
    path = tmp_path / "x.vcf"
    path.write_text(deep_vcf.text("ab", ["1 1 . A C . . . GT:DP 0/1:3 0/0:4"]), "utf-8")
    with pytest.raises(AdmixkError, match=message):
        admixk.qc(admixk.read(path), **limits)


def test_the_command_line_counts_and_records_the_limits(cli, tmp_path):
    path, out = tmp_path / "x.vcf", tmp_path / "out"
    path.write_text(DRAWN.text, "utf-8")
    status, _, err = cli("fit", path, "-k", 2, "-o", out, "--min-depth", 5, "--max-depth", 30, "--min-gq", 20)
    steps = list(admixk.qc(admixk.read(path), **LIMITS).filters)
    assert status == 0 and err.count(f"Left out {steps[0]['removed']} genotypes (min_depth: 5).") == 1
    assert admixk.load(out).provenance.filters == steps
    assert json.dumps(steps[2]) in json.dumps(json.loads((out / "run.json").read_text("utf-8")))


def test_an_allele_without_a_name_is_read_and_projected(save):
    named = admixk.read(CASES / "twins/snps.vcf")
    unnamed = admixk.read(save((CASES / "vcf/alt_unnamed.vcf").read_text("utf-8")))
    assert np.array_equal(unnamed.to_array(), named.to_array())
    assert "10 records without ALT" in unnamed.notes[0]
    for reference, new in [(named, unnamed), (unnamed, named)]:
        result = admixk.sweep(reference, k=2, folds=0, screen=False, diagnose=False)
        projected = admixk.project(new, result)
        assert set(projected.loci["matched"]) == {"same"}
        assert np.array_equal(projected.q, admixk.project(reference, result).q)


def test_a_record_without_alt_has_no_allele_2(save):
    with pytest.raises(AdmixkError, match="sample 2 has allele 2"):
        admixk.read(save(deep_vcf.text("ab", ["1 1 . A . . . . GT 0/1 0/2"])))
