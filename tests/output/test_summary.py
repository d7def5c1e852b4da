"""Every number of the summary, read back from its text and compared with the result's tables."""

import csv
import json
import re

import polars as pl
import pytest

import admixk
from admixk.output import wording
from admixk.output.report import methods
from paths import DATA

CORPUS = DATA.parent / "corpus"
QUICK = {"starts": 1, "folds": 0, "tolerance": 1e-4, "threads": 1}
WORDS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
# A set with more individuals or genotypes than this is a slow test.
MAX_INDIVIDUALS = 420
MAX_GENOTYPES = 200_000
TESTED = {
    r"(\d+)% of the space that a gradient would fill": "gap",
    r"leaves (\d+)% of the divergence": "jump",
    r"falls with distance \(r = (\S+), z = (\S+)\)": "distance",
    r"clusters explain \(r = (\S+), z = (\S+)\)": "neighbours",
    r"clusters would be \(z = (\S+)\)": "curve",
}


def corpus():
    for table in sorted(CORPUS.glob("*.tsv")):
        for row in csv.DictReader(table.read_text("utf-8").splitlines(), delimiter="\t"):
            n = int(row["individuals"])
            is_large = n > MAX_INDIVIDUALS or n * int(row["loci"]) > MAX_GENOTYPES
            yield pytest.param(row, id=row["name"], marks=[pytest.mark.slow] if is_large else [])


def numbers(text):
    return [float(each.replace(",", "")) for each in re.findall(r"\d[\d,]*(?:\.\d+)?", text)]


def rounds_to(value, text):
    return abs(value - float(text)) <= 0.5001 * 10 ** -len(text.partition(".")[2])


def check_k(text, result):
    k = result.answer.k
    assert text.startswith(f"Recommended K = {k}.")
    n_clear = result.tables["weighted_axes"]["stands_clear"].sum()
    assert re.search(
        rf"these weighted axes [^:]+: {n_clear or 'none'} passed", methods.describe(result).paragraph
    )
    if found := re.search(r"(\w+) weighted ax[ie]s (holds?|is|are) ", text):
        assert found[1].lower() == (WORDS[n_clear] if n_clear < len(WORDS) else str(n_clear))
    else:
        assert "labels decided" in text or "no true K" in text
    if found := re.search(r"fold after axis (\d+)\.", text):
        assert int(found[1]) == k - 1 < n_clear
    spelled_out = text.replace("both", "all 2")
    if found := re.search(
        r"tell apart (?:all|(\d+) of the) (\d+) populations with (\d+) or more", spelled_out
    ):
        fitted = result.individuals.filter(~pl.col("individual").is_in(result.set_aside["id"].to_list()))
        sizes = fitted["population"].drop_nulls().value_counts()["count"]
        assert (int(found[1] or found[2]), int(found[2])) == (k, (sizes >= int(found[3])).sum())
    finest = result.answer.levels[-1]
    assert k <= finest <= max(n_clear + 1, k)
    if found := re.search(r"as many as (\d+) parts", text):
        assert int(found[1]) == finest
    if found := re.search(r"levels (?:at|from) K = ([^.]+)\.", text):
        assert numbers(found[1])[-1] == finest
        assert ("not fitted" in found[1]) == (numbers(found[1])[-1] not in result.criteria["k"].to_list())


def check_clusters(text, result):
    k = result.answer.k
    fst = result.fst.filter(k=k)["fst"].drop_nulls().clip(0)
    found = re.search(r"differ by Fst = (\d\.\d+)(?: to (\d\.\d+))?", text)
    assert bool(found) == (k > 1)
    if found:
        assert rounds_to(fst.min(), found[1]) and rounds_to(fst.max(), found[2] or found[1])
    members = sorted(result.clusters.filter(k=k)["members"], reverse=True)
    found = re.search(r"clusters have (.+?) members", text)
    assert bool(found) == result.answer.verdict.startswith("clusters")
    if found and len(members) > 5:
        assert set(numbers(found[1])) == {members[-1], members[0]}
    elif found:
        assert numbers(found[1]) == members


def check_verdict(text, verdict, tests):
    rows = {row["test"]: row for row in tests.iter_rows(named=True)}
    quoted = {name: found for pattern, name in TESTED.items() if (found := re.search(pattern, text))}
    for name, found in quoted.items():
        *effect, value = found.groups()
        assert rows[name]["passes"]
        assert rounds_to(rows[name]["value"] * (100 if name in ("gap", "jump") else 1), value)
        assert all(rounds_to(rows[name]["effect"], each) for each in effect)
    if found := re.search(r"falls ([\d,]+)-fold after axis \d+, where", text):
        assert rounds_to(1 / rows["fading"]["value"], found[1].replace(",", ""))

    gradient = tests.filter(question="gradient")["passes"]
    has_gradient = gradient.any() and gradient.all()
    has_boundary = tests.filter(question="boundary")["passes"].any()
    assert has_gradient == ("cline" in verdict) == bool(quoted.keys() & {"distance", "curve"})
    assert has_boundary == bool(quoted.keys() & {"gap", "jump"} or "small group stands apart" in text)
    is_either = verdict == "clusters" and not has_boundary and "would fade" not in text
    assert is_either == ("cannot tell stocks from a gradient" in text)


def check(g):
    result = admixk.sweep(g, **QUICK)
    diagnosis = admixk.diagnose(g, result, refit=False, threads=1)
    on_k, on_verdict, *_ = wording.summary(result)
    assert (on_verdict.label, on_verdict.text) == (f"Verdict: {diagnosis.verdict}.", diagnosis.explanation)
    check_k(on_k.text, result)
    check_clusters(on_verdict.text, result)
    check_verdict(on_verdict.text, diagnosis.verdict, diagnosis.evidence["tests"])
    return result.answer


@pytest.mark.skipif(not CORPUS.is_dir(), reason=f"the real data sets are not in {CORPUS}")
@pytest.mark.parametrize("row", list(corpus()))
def test_the_summary_of_a_real_set_agrees_with_its_tables(row):
    samples = CORPUS / row["samples"] if row["samples"] else None
    check(admixk.qc(admixk.read(CORPUS / row["genotypes"], samples=samples, **json.loads(row["options"]))))


@pytest.mark.parametrize("k", [1, 2, 3, 7])
def test_the_summary_of_clusters_agrees_with_its_tables(k):
    assert check(admixk.simulate.discrete(12 * max(k, 3), 400, k, fst=0.3, admixed=0)).k == k


@pytest.mark.parametrize("is_mapped", [True, False])
def test_the_summary_of_a_gradient_agrees_with_its_tables(is_mapped):
    g = admixk.simulate.cline()
    assert check(g if is_mapped else admixk.Genotypes.from_array(g.to_array())).verdict == "cline"
