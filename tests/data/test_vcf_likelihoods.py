"""Genotype likelihoods from VCF and BCF, and the default's choice between them and the calls."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars
import pytest

import admixk
import deep_vcf
from admixk import AdmixkError

FLAT = [1 / 3] * 3
FROM_PL = [0.665696, 0.333638, 0.000666]
FROM_AD = [0.072654, 0.926612, 0.000734]


@pytest.fixture(params=["vcf", "bcf"])
def write(request, tmp_path):
    def write_records(records):
        samples = [f"s{i}" for i in range(len(records[0].split()) - 9)]
        path = tmp_path / "reads.vcf"
        path.write_text(deep_vcf.text(samples, records))
        if request.param == "bcf":
            subprocess.run(["bcftools", "view", "-Ob", "-o", path.with_suffix(".bcf"), path], check=True)
        return path.with_suffix(f".{request.param}")

    if request.param == "bcf" and not shutil.which("bcftools"):
        pytest.skip("bcftools is not installed")
    return write_records


def sequenced(depths, n_records=120, keys="GT:AD:DP:PL", alt="C", least=1):
    """Records as a caller writes them, which leaves genotypes with fewer than `least` reads uncalled."""
    random = np.random.default_rng(1)
    rates = np.array([0.01, 0.5, 0.99])
    depth = random.poisson(depths, (n_records, len(depths)))
    second = random.binomial(depth, rates[random.binomial(2, 0.4, depth.shape)])
    pl = -10 * (second[..., None] * np.log10(rates) + (depth - second)[..., None] * np.log10(1 - rates))
    pl = np.rint(pl - pl.min(axis=-1, keepdims=True)).astype(int).tolist()

    def column(total, shown, phred):
        call = "./." if total < least else ["0/0", "0/1", "1/1"][phred.index(0)]
        values = {"GT": call, "AD": f"{total - shown},{shown}", "DP": total, "DS": 1}
        values["PL"] = ",".join(map(str, phred))
        return ":".join(str(values[key]) for key in keys.split(":"))

    return [
        " ".join([f"1 {j + 1} . A {alt} . . . {keys}", *map(column, depth[j], second[j], pl[j])])
        for j in range(n_records)
    ]


def test_each_field_and_kind_of_sample(write):
    cases = [
        ("C", "GT:AD:PL", "./.:9,0:0,3,30", FROM_PL),
        ("C", "GT:AD:GL", "0/0:9,0:-401,-401.3,-404", FROM_PL),
        ("C", "GT:AD:PL", "0/1:2,1:.", FROM_AD),
        ("C", "AD", "2,1", FROM_AD),
        ("C", "GT:AD:PL", "0/0:0,0:0,0,0", FLAT),
        ("C", "GT:DP:PL", "0/1:8", FLAT),
        ("C", "GT:PL", "1:10,0", np.array([0.1, 0.55, 1]) / 1.65),
        ("C", "GT:AD", "0:1,0", np.array([0.99, 0.5, 0.01]) / 1.5),
        ("C,<NON_REF>", "GT:PL", "0/0:0,3,30,900,900,900", FROM_PL),
        ("<*>,C", "PL", "0,9,9,3,9,30", FROM_PL),
        ("C,<*>", "AD", "2,1,5", FROM_AD),
        ("C", "GT:LAA:LPL", "0/0:1:0,3,30", FROM_PL),
        ("<*>,C", "GT:LAA:LAD", "0/2:2:2,1", FROM_AD),
        ("C", "GT:LAA:LAD:LPL", "0/0:.:1:0", np.array([0.99, 0.5, 0.01]) / 1.5),
        ("C", "GT:DP:LAA:LPL", "0/0:1:.:0", np.array([0.99, 0.5, 0.01]) / 1.5),
        ("C", "GT:LA:LAD:LPL", "1/1:1:1:0", np.array([0.01, 0.5, 0.99]) / 1.5),
    ]
    records = [
        f"1 {j + 1} . A {alt} . . . {keys} {values} ." for j, (alt, keys, values, _) in enumerate(cases)
    ]
    left_out = ["C,G . . . PL 0,1,2,3,4,5 .", ". . . . PL 0 .", "<*> . . . PL 0,3,30 .", "C . . . GT 0/1 0/0"]
    g = admixk.read(
        write(records + [f"2 {j} . A {rest}" for j, rest in enumerate(left_out, 1)]), likelihoods=True
    )
    np.testing.assert_allclose(g.to_likelihoods()[0], [case[3] for case in cases], atol=2e-5)
    np.testing.assert_allclose(g.to_likelihoods()[1], 1 / 3)
    assert g.loci["alleles"].to_list() == [["A", "C"]] * len(cases)
    assert g.notes == (
        "The genotype likelihoods leave out 1 record with more than two alleles, starting with 2:1.",
        "The genotype likelihoods leave out 2 records with only one allele, starting with 2:2, 2:3.",
        "The genotype likelihoods leave out 1 record with none of PL, GL and AD, starting with 2:4.",
        "Read as missing: 1 call with no value in PL, GL or AD.",
    )


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("GT:PL 0/0/1/1:9,3,0,3,9", "is polyploid"),
        ("GT:AD 0/0/1/1:5,5", "is polyploid"),
        ("GT:PL 0/1:9,0,9,9", "has 4 values in PL"),
        ("GT:PL 0/1:9,-3,9", "has a value in PL that is impossible"),
    ],
)
def test_bad_likelihoods_are_named_but_do_not_stop_the_default(write, column, message):
    path = write([*sequenced([1], 30), f"2 1 . A C . . . {column}"])
    with pytest.raises(AdmixkError, match=rf"(line|record) \d+: sample 1 {message}"):
        admixk.read(path, likelihoods=True)
    g = admixk.read(path)
    assert not g.has_likelihoods
    assert "cannot be read" in g.notes[-1]


# FORMAT, the samples, the first one's likelihoods, and the note.
MENDED = [
    (
        "GT:PL",
        "0/0:30,3,0 1/1:0,6,60 0/1:9,0,30",
        FROM_PL,
        "Swapped REF and ALT in the likelihoods of 1 record",
    ),
    ("GT:AD", "0/1:1,2 0/0:0,4 ./.:0,0", FROM_AD, "Swapped REF"),
    ("GT:GL", "0/0:-3,-0.3,0 0:-2,0", FROM_PL, "Swapped REF"),
    ("GT:GL", "0/0:0,3,30 0/1:20,0,20", FROM_PL, "GL is positive in 2 genotypes"),
    ("GL", "0.665696,0.333638,0.000666", FROM_PL, "GL is positive in 1 genotype"),
    ("GT:DP:PL", "./.:0:0,3,30 0/0:1:0,3,30", FLAT, "1 genotype with likelihoods but a depth of 0"),
    # A caller's prior overrules one read, and imputation any number. Depths that are all 0 are fillers.
    ("GT:PL", "0/0:30,3,0 0/0:0,3,30 0/0:0,9,90", FROM_PL[::-1], None),
    ("GT:DS:PL", "0/0:0:0,3,30 0/0:0:0,3,30 0/0:0:90,9,0", FROM_PL, None),
    ("GT:DP:PL", "0/0:0:0,3,30 0/1:0:9,0,9", FROM_PL, None),
]


@pytest.mark.parametrize(("keys", "samples", "expected", "note"), MENDED)
def test_likelihoods_are_mended_where_the_other_fields_show_how(write, keys, samples, expected, note):
    g = admixk.read(write([f"1 1 . A C . . . {keys} {samples}"]), likelihoods=True)
    np.testing.assert_allclose(g.to_likelihoods()[0, 0], expected, atol=2e-5)
    assert [note in text for text in g.notes] == ([True] if note else [])


def test_records_that_contradict_their_calls_either_way_round_are_named(write):
    torn = "2 7 . A C . . . GT:PL" + " 0/0:0,9,90 0/0:0,9,90 0/0:90,9,0" * 2
    g = admixk.read(write([*sequenced(SHALLOW), torn]))
    assert (
        g.n_loci == 120 and "1 record with PL, GL or AD that contradict GT, starting with 2:7" in g.notes[-1]
    )
    g = admixk.read(write(sequenced(SHALLOW) + [torn] * 40))
    assert not g.has_likelihoods and "contradict GT" in g.notes[-1]


def test_a_file_without_likelihoods_says_so(write):
    with pytest.raises(AdmixkError, match="has no genotype likelihoods"):
        admixk.read(write(["1 1 . A C . . . GT:GP 0/1:0,1,0"]), likelihoods=True)


def test_a_comma_in_ref_is_named(tmp_path):
    (tmp_path / "a.vcf").write_text(deep_vcf.text(["a"], ["1 1 . A,G C . . . GT 0/1"]))
    with pytest.raises(AdmixkError, match=r"REF.* has a comma"):
        admixk.read(tmp_path / "a.vcf")


SHALLOW = [2] * 6
CHOICES = {
    "shallow": (lambda: sequenced(SHALLOW), True, "reads in 6 samples"),
    "one batch shallow": (lambda: sequenced([20] * 8 + [3] * 2, keys="GT:AD"), True, "reads in 2 samples"),
    "no calls": (lambda: sequenced([20] * 3, keys="PL"), True, "have no calls"),
    "deep": (lambda: sequenced([12] * 6), False, "enough reads"),
    "deep but in doubt": (lambda: ["1 1 . A C . . . GT:DP:PL 0/0:40:0,5,90"] * 40, False, "enough reads"),
    "one failed sample": (lambda: sequenced([20] * 19 + [1]), False, "enough reads"),
    "filtered to be deep": (lambda: sequenced([8] * 6, 400, least=10), False, "enough reads"),
    "filtered": (lambda: sequenced(SHALLOW, least=2), False, "a filter has"),
    "imputed": (lambda: sequenced(SHALLOW, keys="GT:DS:PL"), False, "imputed"),
    "multiallelic": (lambda: sequenced(SHALLOW) + sequenced(SHALLOW, 60, alt="C,G"), False, "two alleles"),
}


@pytest.mark.parametrize("case", CHOICES)
def test_the_default_chooses_by_depth_and_says_which(write, case):
    records, has_likelihoods, reason = CHOICES[case]
    path = write(records())
    g, asked = admixk.read(path), admixk.read(path, likelihoods=has_likelihoods)
    assert g.has_likelihoods == has_likelihoods
    (choice,) = set(g.notes) - set(asked.notes)
    assert reason in choice
    assert set(asked.notes) < set(g.notes)
    values = (
        admixk.Genotypes.to_likelihoods if has_likelihoods else lambda g: g.calls.allele_counts(0, g.n_loci)
    )
    np.testing.assert_array_equal(values(g), values(asked))


@pytest.mark.parametrize(("first", "later"), [(1, 20), (20, 1)])
def test_only_the_first_records_choose(write, first, later):
    # With 5,000 samples, the trial has 200 records, besides those that do not vary.
    def repeated(depth, n_records):
        fields = [record.split(" ", 9) for record in sequenced([depth] * 5, n_records, keys="GT:AD")]
        return [" ".join(site + [calls] * 1000) for *site, calls in fields]

    invariant = ["1 1 . A . . . . GT" + " 0/0" * 5000] * 210
    path = write(invariant + repeated(first, 200) + repeated(later, 3))
    g, asked = admixk.read(path), admixk.read(path, likelihoods=first == 1)
    assert (g.has_likelihoods, g.n_loci, g.n_missing) == (
        first == 1,
        203 if first == 1 else 413,
        asked.n_missing,
    )


def test_depth_limits_apply_to_likelihoods_and_by_default_keep_the_calls(write, cli):
    records = sequenced(SHALLOW)
    path = write(["1 1 . A C,G . . . GT:DP:PL" + " 0/1:1:9,0,9,9,9,9" * 6, *records])
    depth = np.array([[int(column.split(":")[2]) for column in record.split()[9:]] for record in records]).T
    whole = admixk.read(path)
    limited = admixk.read(path, likelihoods=True, min_depth=2)
    expected = np.where(depth[..., None] < 2, 1 / 3, whole.to_likelihoods())
    np.testing.assert_allclose(limited.to_likelihoods(), expected, atol=1e-3)
    assert limited.filters[0]["removed"] == (depth == 1).sum()
    thinned = admixk.qc(whole, thin=2, remove=["s0"])
    again = admixk.qc(thinned, min_depth=2)
    np.testing.assert_allclose(again.to_likelihoods(), expected[1:, ::2], atol=1e-3)
    assert again.filters[-1]["removed"] == (depth[1:, ::2] == 1).sum()
    assert not admixk.read(path, min_depth=2).has_likelihoods
    assert "120 loci" in "".join(cli("info", path, "--likelihoods")[1:])
    assert "121 loci" in "".join(cli("info", path, "--no-likelihoods")[1:])


@pytest.mark.parametrize("limit", [{"max_depth": 4}, {"min_depth": 1}])
def test_limits_that_keep_shallow_genotypes_leave_the_choice_to_depth(write, limit):
    path = write(sequenced(SHALLOW))
    g, asked = admixk.read(path, **limit), admixk.read(path, likelihoods=True, **limit)
    assert g.has_likelihoods
    assert (g.calls.checksum(), g.filters) == (asked.calls.checksum(), asked.filters)


def test_what_needs_calls_gets_the_files_own_if_the_default_chose(write, tmp_path, caplog):
    path = write(["1 1 . A . . . . GT" + " 0/0" * 6, *sequenced(SHALLOW, least=0)])
    g, calls = admixk.read(path), admixk.read(path, likelihoods=False)
    expected = calls.to_array()[:, 1:]
    assert g.has_likelihoods
    np.testing.assert_array_equal(g.to_array(), expected)
    assert "calls were used for to_array" in caplog.text

    filtered = admixk.qc(admixk.qc(g, thin=2, remove=["s0"]), min_depth=2)
    deep = admixk.read(path, min_depth=2).to_array()[1:, 1::2]
    np.testing.assert_array_equal(filtered.to_array(), deep)
    bed, *_ = admixk.write_plink(filtered, tmp_path / "out")
    np.testing.assert_array_equal(admixk.read(bed).to_array(), deep)


def test_calls_are_refused_if_likelihoods_were_asked_for_or_the_file_cannot_be_read_again(write):
    path = write(sequenced(SHALLOW))
    chosen, asked = admixk.read(path), admixk.read(path, likelihoods=True)
    with pytest.raises(AdmixkError, match="Use to_likelihoods"):
        asked.to_array()
    write(sequenced([1] * 6))
    with pytest.raises(AdmixkError, match="has changed or gone"):
        chosen.to_array()


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="Pipes have no paths here")
def test_a_pipe_keeps_its_likelihoods(write):
    with subprocess.Popen(["cat", write(sequenced(SHALLOW))], stdout=subprocess.PIPE) as process:
        g = admixk.read(f"/dev/fd/{process.stdout.fileno()}")
    with pytest.raises(AdmixkError, match="likelihoods=False"):
        g.to_array()


def test_a_sheet_with_haploids_gets_the_calls(write):
    path = write(sequenced([0.2, *SHALLOW]))
    sheet = polars.DataFrame({"id": [f"s{i}" for i in range(7)], "ploidy": ["1"] + ["2"] * 6})
    g, calls = (admixk.read(path, samples=sheet, likelihoods=choice) for choice in (None, False))
    assert g.calls.checksum() == calls.calls.checksum()
    assert g.stated_haploids == ("s0",)
    assert not any("likelihoods were used" in note for note in g.notes)


def test_inbreeding_and_the_diagnosis_of_its_sweep_get_the_calls(tmp_path):
    path = tmp_path / "reads.vcf"
    path.write_text(deep_vcf.text([f"s{i}" for i in range(12)], sequenced(SHALLOW * 2)))
    g, calls = admixk.read(path), admixk.read(path, likelihoods=False)
    sampler = {"inbreeding": True, "sweeps": 40, "chains": 1}
    ours, theirs = (admixk.sample(data, 2, **sampler) for data in (g, calls))
    assert ours.chains.equals(theirs.chains)
    result = admixk.hierarchy(g, [1, 2], starts=1, folds=0, **sampler).results["all"]
    assert result.provenance.source.checksum == calls.calls.checksum()
    assert admixk.diagnose(g, result, refit=False).verdict == result.answer.verdict


def test_a_polyploid_beyond_the_first_records_leaves_the_default_with_the_calls(tmp_path):
    fields = [record.split(" ", 9) for record in sequenced([1] * 5, 210, keys="GT:AD")]
    records = [" ".join(site + [calls] * 1000) for *site, calls in fields]
    records.append("2 1 . A C . . . GT:AD" + " 0/0/1:2,1" * 5000)
    path = tmp_path / "reads.vcf"
    path.write_text(deep_vcf.text([f"s{i}" for i in range(5000)], records))
    g = admixk.read(path, ploidy=2)
    assert (g.has_likelihoods, g.n_loci) == (False, 211)
    assert "are of polyploids" in g.notes[-1]
    with pytest.raises(AdmixkError, match=r"line \d+: sample 1 is polyploid.* give --no-likelihoods"):
        admixk.read(path, likelihoods=True)
