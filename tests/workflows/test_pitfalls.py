"""Ordinary situations that are easy to get wrong, each made from a seed, with its right result."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import admixk


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def drifted(rng, p, fst):
    return rng.beta(p * (1 - fst) / fst, (1 - p) * (1 - fst) / fst).clip(1e-6, 1 - 1e-6)


def draw(rng, n, p, other=None):
    """Diploids with one copy from the frequencies `p`, and one from `other` if it is given."""
    return sum((rng.random((n, len(p))) < q).astype(np.int8) for q in (p, p if other is None else other))


def world(seed, sizes, n_loci, fst):
    """A generator, the counts of populations of these sizes, and their frequencies."""
    rng = np.random.default_rng(seed)
    p = rng.uniform(0.1, 0.9, n_loci)
    sources = [drifted(rng, p, each) for each in np.broadcast_to(fst, len(sizes))]
    return rng, np.vstack([draw(rng, n, q) for n, q in zip(sizes, sources, strict=True)]), sources


def sibs(rng, n, p):
    copies = (rng.random((4, len(p))) < p).astype(np.int8)
    return sum(np.where(rng.random((n, len(p))) < 0.5, *parent) for parent in (copies[:2], copies[2:]))


def sheet(sizes, prefix="i"):
    labels = [f"p{at}" for at in np.repeat(range(len(sizes)), sizes)]
    return pl.DataFrame({"id": [f"{prefix}{row}" for row in range(len(labels))], "population": labels})


def genotypes(counts, sizes=None, prefix="i"):
    return admixk.Genotypes.from_array(counts, samples=sheet(sizes or [len(counts)], prefix), ploidy=2)


def table(path, corner, rows, columns, cells):
    lines = [[corner, *columns], *([name, *row] for name, row in zip(rows, cells, strict=True))]
    Path(path).write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return path


def bases(path, ids, counts):
    loci = [f"rs{at}" for at in range(counts.shape[1])]
    return admixk.read(table(path, "id", ids, loci, np.array(["A/A", "A/G", "G/G"])[counts]))


def vcf(rng, counts, depths, error=0.002):
    """Reads at these depths, with the calls and PL that a caller would give them."""
    shares = np.array([error, 0.5, 1 - error])
    alt = rng.binomial(depths, shares[counts])[..., None]
    phred = -10 * (alt * np.log10(shares) + (depths[..., None] - alt) * np.log10(1 - shares))
    phred = np.rint(phred - phred.min(-1, keepdims=True)).astype(int)
    calls = np.array(["0/0", "0/1", "1/1", "./."])[np.where(depths > 0, phred.argmin(-1), 3)]
    lines = ["##fileformat=VCFv4.2", "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT"]
    lines[1] += "".join(f" i{row}" for row in range(len(counts)))
    for at, locus in enumerate(
        zip(calls.T.tolist(), depths.T.tolist(), phred.swapaxes(0, 1).tolist(), strict=True)
    ):
        cells = (f"{call}:{depth}:{a},{b},{c}" for call, depth, (a, b, c) in zip(*locus, strict=True))
        lines.append(f"tag{at} 10 . A G . PASS . GT:DP:PL " + " ".join(cells))
    Path("reads.vcf").write_text("\n".join(lines).replace(" ", "\t") + "\n")
    return "reads.vcf"


def sweep(g, k=2):
    return admixk.sweep(g, [k], starts=1, folds=0)


def command(line):
    arguments = [sys.executable, "-m", "admixk", *line.split()]
    return subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def test_f1_in_a_vcf_at_8x():
    """F1s in a VCF with PL and a mean depth of 8 are F1s by default, as they are with likelihoods=True."""
    rng, parents, sources = world(1, [20, 20], 5000, 0.1)
    counts = np.vstack([parents, draw(rng, 20, *sources)])
    g = admixk.read(vcf(rng, counts, rng.negative_binomial(6, 6 / 14, counts.shape)), samples=sheet([20] * 3))
    classes = admixk.hybrids(g, ("p0", "p1"))["class"][40:].to_list()
    assert classes.count("f1") >= 17, f"{classes.count('f2')} of 20 F1s are called F2"


def test_f1_with_dropout():
    """Where everybody, parents too, lost a tenth of the heterozygous calls, F1s are not sure, fitting F2s."""
    rng, parents, sources = world(2, [20, 20], 10_000, 0.1)
    counts = np.vstack([parents, draw(rng, 20, *sources)])
    is_lost = (counts == 1) & (rng.random(counts.shape) < 0.1)
    counts[is_lost] = 2 * rng.integers(0, 2, is_lost.sum())
    found = admixk.hybrids(genotypes(counts, [20] * 3), ("p0", "p1"))[40:]
    n_sure = found.filter("fits_class", pl.col("p_f2") > 0.95).height
    assert n_sure <= 2, f"{n_sure} of 20 F1s fit the class F2 at a probability over 0.95"


def test_family_among_10100():
    """A family of 100 is no cluster among 10,100 individuals, as it is none among 9,800."""
    rng, counts, sources = world(3, [5050, 5050], 1000, 0.05)
    result = sweep(genotypes(np.vstack([counts, sibs(rng, 100, sources[0])])))
    assert result.answer.supported_k == 2, (
        f"K = {result.answer.supported_k}, {result.set_aside.height} set aside"
    )


def test_small_population_among_5000():
    """40 individuals that the fit at K = 3 parts from 5,000 others count towards K, as they do beside 800."""
    answer = sweep(genotypes(world(1, [2500, 2500, 40], 3000, [0.02, 0.02, 0.015])[1])).answer
    assert answer.supported_k == 3, f"K = {answer.supported_k}, {answer.verdict} at {answer.probability:.2f}"


def test_family_that_outnumbers_the_rest():
    """150 full sibs beside 60 unrelated members of their population are set aside, as 100 are."""
    rng, counts, sources = world(1, [60], 2000, 0.05)
    result = sweep(genotypes(np.vstack([counts, sibs(rng, 150, sources[0])])))
    assert result.answer.supported_k == 1, (
        f"K = {result.answer.supported_k}, {result.set_aside.height} set aside"
    )


def test_overall_fis_of_selfers():
    """Weir & Cockerham's Fis counts fully homozygous selfers as diploid, as diversity does."""
    rng, counts, _ = world(4, [50, 50], 200, 0.1)
    is_selfed = (counts == 1) & (rng.random(counts.shape) > 0.5 ** (rng.geometric(0.03, (100, 1)) - 1))
    counts[is_selfed] = 2 * rng.integers(0, 2, is_selfed.sum())
    by = sheet([50, 50])["population"]
    found = admixk.fst(bases("selfers.csv", range(100), counts), by=by, pairwise=False)["fis"][0]
    right = admixk.fst(genotypes(counts, [50, 50]), pairwise=False)["fis"][0]
    assert abs(found - right) < 0.02, f"Fis is {found:.2f}, and {right:.2f} with ploidy=2"


def test_counts_with_loci_in_rows():
    """A 0/1/2 table with a row for each of TASSEL's or Stacks' loci is read that way round, or is refused."""
    counts = world(5, [20] * 3, 800, 0.15)[1]
    for loci in ([f"S1_{731 * at + 9}" for at in range(800)], [f"{at + 1}:{at % 90}:+" for at in range(800)]):
        try:
            g = admixk.read(table("counts.csv", "", loci, [f"A{row:02}" for row in range(60)], counts.T))
        except admixk.AdmixkError:
            continue
        assert g.n_individuals == 60, f"{g.n_individuals} individuals, such as {loci[0]}"


def test_projection_of_reused_ids():
    """New individuals get the same ancestry whether or not the reference numbered its own from 1 too."""
    rng, counts, sources = world(6, [20] * 3, 3000, 0.03)
    reference, new = sweep(bases("old.csv", range(1, 61), counts), 3), draw(rng, 20, sources[2])[:, :2900]
    q = [
        admixk.project(bases("new.csv", range(at, at + 20), new), reference, 3).q.mean(0).max()
        for at in (1, 101)
    ]
    assert abs(q[0] - q[1]) < 0.05, (
        f"ancestry is {q[0]:.2f} with ids from 1, and {q[1]:.2f} with ids from 101"
    )


def test_min_depth_at_low_depth():
    """min_depth=2 on a VCF at 2.5x gives a randomly mating population an Fis near 0."""
    rng, counts, _ = world(7, [30], 3000, 0.05)
    g = admixk.read(vcf(rng, counts, rng.poisson(2.5, counts.shape)), samples=sheet([30]), min_depth=2)
    fis = admixk.diversity(g)["fis"][0]
    assert abs(fis) < 0.05, f"Fis is {fis:.2f}"


def test_replicates_in_fst():
    """Technical replicates make no significant Fst within one population."""
    counts = world(8, [48], 3000, 0.01)[1]
    found = admixk.fst(genotypes(counts[[*range(24), *range(6), *range(24, 48), *range(24, 30)]], [30, 30]))
    assert found["lower"][0] < 0.001, f"Fst is at least {found['lower'][0]:.4f}"


def test_cluster_fst_of_microsatellites():
    """With 15 microsatellites and the right K, result.fst is near the true 0.05, as the summary's Fst is."""
    found = sweep(admixk.simulate.discrete(150, 15, 3, fst=0.05, admixed=0, n_alleles=8, seed=0), 3).fst[
        "fst"
    ]
    assert found.mean() < 0.08, f"Fst between clusters is {found.mean():.3f}"


def test_migrants_between_sisters():
    """USEPOPINFO finds hardly any migrants in two pairs of sister populations that have none."""
    rng, _, stems = world(9, [1, 1], 3000, 0.05)
    g = genotypes(np.vstack([draw(rng, 20, drifted(rng, stems[at // 2], 0.02)) for at in range(4)]), [20] * 4)
    residents = admixk.sample(g, usepopinfo="population", chains=1).migrants.filter(
        pl.col("generation").is_null()
    )
    assert (n_false := (residents["probability"] < 0.5).sum()) <= 4, f"{n_false} of 80 pass for migrants"


def test_exclusion_with_read_errors():
    """Members sequenced at 4x, with 1% of reads wrong, are seldom excluded from their population."""
    rng = np.random.default_rng(10)
    p = np.exp(rng.uniform(np.log(0.01), np.log(0.5), 10_000))
    sources = [drifted(rng, p, 0.05) for _ in range(3)]
    reference, new = (np.vstack([draw(rng, n, q) for q in sources]) for n in (30, 20))
    unknowns = admixk.simulate.reads(genotypes(new, prefix="u"), depth=4, error=0.01)
    share = admixk.assign(unknowns, genotypes(reference, [30] * 3))["excluded"].mean()
    assert share <= 0.1, f"{share:.0%} of true members are excluded at alpha = 0.01"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak of memory from /proc")
def test_one_haploid_in_a_panel():
    """One pseudo-haploid among 2,000 diploids adds under half to the memory that a fit takes."""
    counts = np.tile(world(11, [1000, 1000], 2000, 0.05)[1], 20)
    script = "import admixk; admixk.fit(admixk.read('panel.bed'), 2, threads=1, iterations=1)"
    script += "; print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    peaks = []
    for first in (counts[0].copy(), counts[0] // 2 * 2):
        counts[0] = first
        admixk.write_plink(genotypes(counts), "panel", overwrite=True)
        peaks.append(int(subprocess.run([sys.executable, "-c", script], capture_output=True).stdout) // 1024)
    assert peaks[1] < 1.5 * peaks[0], f"{peaks[1]} MB with the haploid, and {peaks[0]} MB without"


def test_overwrite_of_an_input():
    """--overwrite never replaces the sample sheet that the same command reads."""
    admixk.write_plink(genotypes(world(12, [10, 10], 100, 0.1)[1]), "panel")
    sheet([10, 10, 5]).write_csv("individuals.tsv", separator="\t")
    command("fit panel.bed --samples individuals.tsv -k 2 -o . --overwrite").wait()
    assert (n_rows := Path("individuals.tsv").read_text().count("\n") - 1) == 25, (
        f"{n_rows} of 25 rows are left"
    )


def test_leftovers_of_a_killed_command():
    """A command that is repeated after kill -9 removes the hidden files that the killed one left."""
    admixk.write_plink(genotypes(world(13, [10, 10], 300, 0.2)[1], [10, 10]), "panel")
    line = "hybrids panel.bed --samples panel.samples.tsv --parents p0 p1 -o out --overwrite"
    first = command(line)
    while first.poll() is None and not list(Path("out").glob(".*/*")):
        time.sleep(0.002)
    first.kill()
    first.wait()
    assert command(line).wait() == 0, "the second command failed"
    assert not (left := list(Path("out").glob(".*"))), f"{left[0]} is left"


def test_saved_data_without_ids():
    """Data without ids still take a sample sheet by order once they are saved as an .admixk file."""
    calls = np.array(["0101", "0102", "0202"])[world(14, [12], 30, 0.1)[1]]
    lines = ["1 30 2 2", *(f"L{at}" for at in range(30)), *("1 " + " ".join(row) for row in calls)]
    Path("study.dat").write_text("\n".join(lines) + "\n")
    saved = admixk.write_genotypes(admixk.read("study.dat"), "study")
    for path in ("study.dat", saved):
        assert admixk.read(path, samples=sheet([6, 6])).individuals["individual"][0] == "i0"
