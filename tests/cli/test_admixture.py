"""`admixk admixture` in ADMIXTURE's place."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import admixk
from admixk.workflows.admixture import fst


@pytest.fixture
def counts(small, tmp_path, monkeypatch):
    """The calls in in/x.bed: one individual has none, one no heterozygotes, and two loci do not vary."""
    counts = small.to_array()
    counts[1] = np.where(counts[1] == 1, 2, counts[1])
    counts[:, :2] = 0, 2
    counts[0] = -1
    monkeypatch.chdir(tmp_path)
    admixk.write_plink(admixk.Genotypes.from_array(counts, ploidy=2), "in/x")
    return counts


@pytest.fixture
def admixture(cli):
    def run(arguments):
        status, out, err = cli("admixture", *arguments.split())
        assert status == 0, err
        return out

    return run


def likelihood(counts, name, copies=2):
    expected = (np.loadtxt(f"{name}.Q", ndmin=2) @ np.loadtxt(f"{name}.P").T).clip(1e-9, 1 - 1e-9)
    return (counts * np.log(expected) + (copies - counts) * np.log(1 - expected))[counts >= 0].sum()


def logged(out):
    return float(re.search(r"^Loglikelihood: (\S+)$", out, re.M)[1])


@pytest.mark.parametrize("suffix", ["bed", "ped", "geno"])
def test_the_files_have_every_row_and_give_the_logged_likelihood(counts, admixture, suffix):
    calls = np.array(["1 1", "1 2", "2 2", "0 0"])[counts]
    Path("in/x.ped").write_text("".join(f"f i{i} 0 0 1 -9 {' '.join(row)}\n" for i, row in enumerate(calls)))
    Path("in/x.map").write_text("".join(f"1 s{at} 0 {at + 1}\n" for at in range(counts.shape[1])))
    np.savetxt("in/x.geno", counts.T % 10, "%d", "")
    Path("x.2.Q").write_text("earlier")
    out = admixture(f"in/x.{suffix} 2")
    assert logged(out) == pytest.approx(likelihood(counts, "x.2"), abs=0.1)
    assert sorted(path.name for path in Path().iterdir()) == ["in", "x.2.P", "x.2.Q"]
    shutil.copy("x.2.P", "x.2.P.in")
    assert logged(admixture(f"-P in/x.{suffix} 2")) == pytest.approx(logged(out), abs=0.1)


@pytest.mark.parametrize(
    "arguments",
    ["--cv in/x.bed 2 -s 7 -j2", "in/x.bed --cv 2 --seed=7 -m block", "-s7 -a qn3 -c=3 in/x.bed 2 --cv=5"],
)
def test_the_log_has_admixtures_lines_for_any_form_of_the_arguments(counts, admixture, arguments):
    assert re.search(
        r"Random seed: 7\nSize of G: 45x300\nSummary: \nConverged in \d+ iterations \([\d.]+ sec\)\n"
        r"Loglikelihood: -\d+\.\d{6}\nFst divergences between estimated populations: \n"
        r"\tPop0\t\nPop0\t\nPop1\t0\.\d{3}\t\nCV error \(K=2\): 0\.\d{5}\nWriting output files.\n$",
        admixture(arguments),
    )


def test_a_loop_can_be_imported(counts, admixture):
    for k in (1, 2, 3):
        Path(f"log{k}.out").write_text(admixture(f"--cv in/x.bed {k}"))
    assert admixk.import_runs([*Path().glob("*.Q"), *Path().glob("*.out")]).recommended_k == 2


def test_seeds_by_time_differ_and_the_criterion_is_a_gain_or_a_count(counts, admixture):
    def run(options):
        return json.loads(admixture(f"in/x.bed 3 --json {options}"))

    assert run("-s time")["seed"] != run("--seed=time")["seed"]
    assert run("-C 2")["iterations"] == 2 and run("-m em -C=7")["iterations"] == 7
    assert run("-C 0.9")["iterations"] < run("-C 1e-6")["iterations"]


def test_a_supervised_run_with_a_bootstrap(counts, small, admixture):
    labels = small.individuals["population"].replace("admixed", "-").to_numpy()
    Path("in/x.pop").write_text("\n".join(labels) + "\n")
    admixture("--supervised -B5 in/x.bed 2")
    q, se, bias = (np.loadtxt(f"x.2.{ending}") for ending in ("Q", "Q_se", "Q_bias"))
    assert q[labels == labels[0]][1:, 0].min() > 0.999
    assert se.shape == bias.shape == q.shape and se[labels == "-"].max() > 0.01


def test_one_individual_is_projected_on_frequencies_of_0_and_1(counts, admixture):
    admixture("in/x.bed 2")
    own = np.loadtxt("x.2.Q")[-1]
    np.savetxt("one.2.P.in", np.loadtxt("x.2.P").round(4))
    admixk.write_plink(admixk.Genotypes.from_array(counts[-1:], ploidy=2), "one")
    out = admixture("one.bed 2 -P")
    assert np.loadtxt("one.2.Q") == pytest.approx(own, abs=0.002) and "nan" not in out
    assert logged(out) == pytest.approx(likelihood(counts[-1:], "one.2"), abs=0.01)


def test_haploid_males_count_one_copy(counts, admixture, cli):
    is_male = np.arange(len(counts)) % 2 == 1
    counts[is_male] = np.where(counts[is_male] == 1, 0, counts[is_male])
    admixk.write_plink(admixk.Genotypes.from_array(counts, ploidy=2), "X")
    Path("X.fam").write_text("".join(f"f i{i} 0 0 {2 - male} -9\n" for i, male in enumerate(is_male)))
    bim = "".join(f"23 s{at} 0 {at + 1} A C\n" for at in range(counts.shape[1]))
    Path("X.bim").write_text(bim)
    counts[is_male] //= 2
    out = admixture("--haploid=male:X X.bed 2")
    assert logged(out) == pytest.approx(likelihood(counts, "X.2", 2 - is_male[:, None]), abs=0.1)
    assert "cannot be haploid" in cli("admixture", "--haploid=*", "X.bed", 2)[2]
    Path("X.bim").write_text(bim.replace("23", "22", 1))
    assert "--haploid=male:23 must cover" in cli("admixture", "--haploid=male:23", "X.bed", 2)[2]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("-l 500", "-l"),
        ("-P --cv", "--cv"),
        ("-P -B", "-B"),
        ("-P", "x.2.P.in"),
        ("--supervised -m em", "-m em"),
        ("--supervised", "x.pop"),
        ("-s soon", "--seed"),
        ("--haploid=female:W", "--haploid"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(counts, cli, options, named):
    status, out, err = cli("admixture", "in/x.bed", 2, *options.split())
    assert status != 0 and out == "" and named in err and not Path("x.2.Q").exists()


def test_an_input_is_never_replaced_and_no_row_is_left_out(counts, admixture, cli):
    admixture("in/x.bed 2")
    Path("x.2.P.in").symlink_to("x.2.P")
    assert "is an input" in cli("admixture", "-P", "in/x.bed", 2)[2]
    Path("in/x.bim").write_text("".join(f"1 s{at} 0 {at - 1} A C\n" for at in range(counts.shape[1])))
    assert "need every row" in cli("admixture", "in/x.bed", 2)[2]


@pytest.mark.parametrize("k", [2, 3, 4, 5])
def test_fst_is_that_of_admixtures_own_log(data, k):
    p = np.loadtxt(data / f"hapmap3/admixture/hapmap3.{k}.P").T
    table = (data / f"hapmap3/admixture/log{k}.out").read_text().partition("Fst")[2]
    assert [f"{fst(p[a], p[b]):.3f}" for a in range(k) for b in range(a)] == re.findall(r"\t(0\.\d+)", table)
