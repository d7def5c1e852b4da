"""Speed and memory, as ratios measured in one run: `python benches/run.py [CASE ...]`.

Nothing else should be running. Data, the peer and all outputs go in benches/work.
"""

import argparse
import compileall
import json
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from after_k import after_k
from beagle_fit import likelihoods
from harness import (
    ADMIXK,
    ROOT,
    WORK,
    Lines,
    against,
    fresh_folder,
    our_fit,
    panel,
    polymorphic,
    run,
    score,
    task,
)
from migration_case import migration, migration_accuracy
from peers import Peer, released
from readers import readers
from real_panels import corpus, optimum, real_fits, real_sweeps, real_threads
from tess_case import tess

USE_REAL_DATA = ("optimum", "real_sweeps", "real_threads", "real_fits", "corpus", "hapmap", "gibbs")


def fits(
    k: int, seeds: list[int], peer: Peer, shape: tuple[int, int] = (2000, 50_000), least: int = 15
) -> Lines:
    bed, sides = panel(*shape), {"admixk": partial(our_fit, threads=peer.threads), "peer": peer.fastmixture}
    seconds, best = dict.fromkeys(sides, 0.0), dict.fromkeys(sides, -np.inf)
    for seed in seeds:
        for side, fit in sides.items():
            process, q_file = fit(bed, k, seed)
            value = score(bed, q_file)
            seconds[side], best[side] = seconds[side] + process.seconds, max(best[side], value)
            yield f"{side}, seed {seed}: {process.seconds:.2f} s, {value:.1f}"
    yield f"times faster: {against(seconds['peer'] / seconds['admixk'], least=least)}"
    slack = 1 if k == 5 else -1e-6 * best["peer"]
    yield f"best log-likelihood less the peer's: {against(best['admixk'] - best['peer'], least=-slack)}"


def sweeps(bed: Path, ks: range, peer: Peer) -> Lines:
    ours = task("sweep", bed, ks[0], ks[-1], 5, threads=peer.threads)
    yield f"admixk: {ours.seconds:.1f} s, K = {json.loads(ours.output)}"
    seconds, k = peer.sweep(bed, ks)
    yield f"peer: {seconds:.1f} s, K = {k}"
    yield f"times faster: {against(seconds / ours.seconds, least=10)}"


def em_step(peer: Peer) -> Lines:
    for threads in sorted({1, peer.threads}):
        times = {
            (side, precision): json.loads(task("em_step", panel(), side, precision, threads=threads).output)
            for side in ("admixk", "numpy")
            for precision in ("float32", "float64")
        }
        yield f"{threads} threads: " + ", ".join(
            f"{' '.join(key)} {1000 * t:.0f} ms" for key, t in times.items()
        )
        ratio = times["numpy", "float64"] / times["admixk", "float32"]
        yield f"each side's default precision, times faster: {against(ratio, least=12)}"


def worlds(peer: Peer) -> Lines:
    baseline = json.loads(task("worlds", "numpy", "float64", threads=peer.threads).output)
    yield f"numpy float64: {baseline['seconds']:.3f} s"
    for precision in ("float32", "float64"):
        ours = json.loads(task("worlds", "admixk", precision, threads=peer.threads).output)
        np.testing.assert_allclose(ours["values"], baseline["values"], rtol=1e-4)
        ratio = baseline["seconds"] / ours["seconds"]
        yield f"admixk {precision}: {ours['seconds']:.3f} s, times faster: {against(ratio, least=10)}"


def kernels(peer: Peer) -> Lines:
    command = ("cargo", "bench", "--quiet", "--manifest-path", ROOT / "Cargo.toml", "--bench", "kernels")
    yield from run(*command, threads=1).output.splitlines()


def threads(peer: Peer) -> Lines:
    one, many = (task("sweep", panel(), 4, 5, 5, threads=count).seconds for count in (1, peer.threads))
    yield (
        f"sweep: {one:.1f} s on one thread, {many:.1f} s on {peer.threads}: {against(one / many, least=1.85)}"
    )
    one, many = (json.loads(task("fit", panel(), 6, threads=count).output) for count in (1, peer.threads))
    yield f"one fit at K = 6, in Python: {one:.1f} s and {many:.1f} s: {against(one / many, least=1.9)}"
    one, many = (our_fit(panel(), 6, 1, count)[0].seconds for count in (1, peer.threads))
    yield f"the same as a process: {one:.1f} s and {many:.1f} s: {against(one / many, least=1.9)}"


def scaling(peer: Peer) -> Lines:
    base = our_fit(panel(), 5, 1, peer.threads)[0].seconds
    for n, n_loci in ((2000, 500_000), (20_000, 50_000)):
        seconds = our_fit(panel(n, n_loci), 5, 1, peer.threads)[0].seconds
        yield f"{n:,} x {n_loci:,}: {seconds:.1f} s against {base:.1f} s: {against(seconds / base, most=12)}"


def memory(peer: Peer) -> Lines:
    # At this size runs take turns, and each holds all its memory by its fifth iteration.
    bed = panel(10_000, 200_000)
    options = "-k", "5,8", "--starts", 1, "--folds", 2, "--iterations", 5, "--threads", peer.threads
    process = run(ADMIXK, "sweep", bed, *options, "-o", fresh_folder(), threads=peer.threads)
    yield f"peak MB: {against(process.peak_mb, most=memory_bound(bed))}"


def memory_bound(bed: Path) -> float:
    return 1.25 * bed.stat().st_size / 1e6 + 300


def biobank(n_individuals: int, n_loci: int, peer: Peer) -> Lines:
    bed, sides = panel(n_individuals, n_loci), {}
    options = "-k", "4-6", "--starts", 1, "--folds", 2, "--threads", peer.threads
    for side, program in {"admixk": ADMIXK, "f1fca93": released() / "admixk"}.items():
        process = sides[side] = run(
            program, "sweep", bed, *options, "-o", fresh_folder(), threads=peer.threads
        )
        yield f"{side}: {process.seconds:.0f} s, {process.peak_mb:.0f} MB"
        yield from (line for line in process.output.splitlines() if re.match(r"\d+/\d+ |Recommended", line))
    ours, old = sides.values()
    yield f"times faster: {against(old.seconds / ours.seconds, least=3)}"
    yield f"peak MB: {against(ours.peak_mb, most=memory_bound(bed))}"


def estimates(peer: Peer) -> Lines:
    for shape, options in (
        ((300, 2000), {"k": [2, 3, 4, 5, 6]}),
        ((300, 400_000), {"k": [8, 9], "iterations": 5}),
        ((2000, 50_000), {"k": [3, 30], "iterations": 2}),
        ((100_000, 2000), {"k": [5, 8], "iterations": 5}),
        ((10_000, 200), {"k": [4, 8], "criteria": "dic", "sweeps": 630}),
    ):
        found = task("estimate", panel(*shape), json.dumps(options), fresh_folder(), threads=peer.threads)
        said, used = json.loads(found.output)
        yield f"{shape}, {options}: {said:.0f} MB for a peak of {used:.0f}: {against(said / used, least=1)}"


def cluster(peer: Peer) -> Lines:
    local, remote = json.loads(task("cluster", panel(), threads=peer.threads).output.splitlines()[-1])
    yield f"{peer.threads} threads: {local:.1f} s; as many one-thread Dask workers: {remote:.1f} s"
    yield f"ratio: {against(remote / local, most=1.2)}"


def multiallelic(peer: Peer) -> Lines:
    times = json.loads(task("multiallelic", panel(), threads=peer.threads).output)
    for work, (plain, mixed) in times.items():
        yield f"{work}: {plain:.1f} s, and {mixed:.1f} s with 5% of sites triallelic"
        yield f"ratio: {against(mixed / plain, most=1.3)}"


def ploidy(peer: Peer) -> Lines:
    for work, panels in json.loads(task("ploidy", threads=peer.threads).output).items():
        base, iterations = panels.pop("diploid")
        yield f"{work}, diploid: {base:.2f} CPU-s in {iterations} iterations"
        for name, (seconds, iterations) in panels.items():
            yield f"{name}: {seconds:.2f} in {iterations}, ratio {against(seconds / base, most=1.3)}"


def vcf(peer: Peer) -> Lines:
    bed, threads = panel(2000, 100_000), peer.threads
    path = bed.with_suffix(".vcf.gz")
    if not path.exists():
        prefix = bed.with_suffix("")
        run("plink2", "--bfile", prefix, "--export", "vcf", "bgz", "--out", prefix, threads=threads)
    convert = "plink2", "--vcf", path, "--threads", threads, "--make-bed", "--out", "converted"
    ours, plink = (
        min((work() for _ in range(3)), key=lambda process: process.seconds)
        for work in (lambda: task("read", path, threads=threads), lambda: run(*convert, threads=threads))
    )
    cyvcf2 = task("read_cyvcf2", path, threads=threads)
    assert ours.output == cyvcf2.output
    yield f"admixk {ours.seconds:.2f} s, plink2 {plink.seconds:.2f} s, cyvcf2 {cyvcf2.seconds:.1f} s"
    yield f"times faster than cyvcf2: {against(cyvcf2.seconds / ours.seconds, least=5)}"
    yield f"time over plink2's: {against(ours.seconds / plink.seconds, most=1.5)}"
    yield f"peak MB: {against(ours.peak_mb, most=2 * bed.stat().st_size / 1e6 + 200)}"


def pca(peer: Peer) -> Lines:
    bed, threads = panel(10_000, 100_000), peer.threads
    out = fresh_folder()
    ours = run(ADMIXK, "pca", bed, "--threads", threads, "-o", out, threads=threads)
    options = "--bfile", bed.with_suffix(""), "--threads", threads, "--out", "plink"
    plink = run("plink2", "--pca", "approx", 10, *options, threads=threads)
    for side, process in {"admixk": ours, "plink2": plink}.items():
        yield f"{side}: {process.seconds:.1f} s, {process.peak_mb:.0f} MB"
    # Five sources make four axes, and the rest are noise.
    files = out / "pca.components.tsv", WORK / "plink.eigenvec"
    sides = [np.loadtxt(file, skiprows=1, usecols=range(-10, -6)).T for file in files]
    correlations = np.abs(np.diag(np.corrcoef(*sides), 4))
    yield f"least correlation of PC1 to PC4: {against(correlations.min(), least=0.999)}"
    yield f"time over plink2's: {against(ours.seconds / plink.seconds, most=0.5)}"


def startup(peer: Peer) -> Lines:
    def fastest(*command: object) -> float:
        return min(run(*command, threads=peer.threads).seconds for _ in range(10))

    base = fastest(sys.executable, "-c", "import numpy, polars")
    yield f"import numpy, polars: {base:.2f} s"
    yield f"import admixk: {against(fastest(sys.executable, '-c', 'import admixk') / base, most=2)}"
    yield f"admixk --help: {against(fastest(ADMIXK, '--help') / base, most=2)}"


def gibbs(path: Path) -> Lines:
    sides = json.loads(task("gibbs", path, threads=1).output)
    for side, (seconds, value) in sides.items():
        yield f"{side}: {1000 * seconds:.2f} ms a sweep, at a mean log-likelihood of {value:.0f}"
    yield f"times faster: {against(sides['numpy'][0] / sides['admixk'][0], least=10)}"


def judging(peer: Peer) -> Lines:
    times = {}
    for n in (2000, 8000, 32_000):
        found = json.loads(task("judging", panel(n), threads=peer.threads).output)
        times[n] = found["seconds"]
        yield f"{n:,} individuals: {times[n]:.1f} s, {found['answer']}"
        yield f"for each, over that at 2,000: {against(times[n] / times[2000] * 2000 / n, most=1)}"
    whole = json.loads(task("default_sweep", panel(), threads=peer.threads).output)
    yield f"a default sweep, of K = 1 to {whole['top']}: {whole['sweep']:.1f} s"
    yield f"admixk.diagnose afterwards: {whole['diagnosis']:.1f} s"
    yield f"share added: {against(times[2000] / (whole['sweep'] - times[2000]), most=0.2)}"


def report(peer: Peer) -> Lines:
    found = json.loads(task("report", threads=peer.threads).output)
    sweep, page = found["sweep"], found["report"]
    yield f"sweep {sweep:.1f} s, report {page:.1f} s: {against(page / sweep, most=0.1)}"
    yield f"MB: {against(found['mb'], most=10)}"


def report_map(peer: Peer) -> Lines:
    found = json.loads(task("report_map", threads=peer.threads).output)
    pies, rest = found["map"], found["report"] - found["map"]
    yield f"map {pies:.2f} s, the rest of the report {rest:.2f} s: {against(pies / rest, most=0.2)}"
    yield f"MB: {against(found['mb'], most=1)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    cases: dict[str, Callable[[Peer], Lines]] = {
        "optimum": lambda peer: optimum(options.data, peer),
        "real_sweeps": lambda peer: real_sweeps(options.data, peer),
        "real_threads": lambda peer: real_threads(options.data, peer),
        "real_fits": lambda peer: real_fits(options.data, peer),
        "migration": lambda peer: migration(options.data),
        "migration_accuracy": lambda peer: migration_accuracy(),
        "biobank": partial(biobank, 20_000, 500_000),
        "small_biobank": partial(biobank, 10_000, 100_000),
        "likelihoods": partial(likelihoods, 500, 30_000),
        "large_likelihoods": partial(likelihoods, 1000, 100_000),
        "large_fit": partial(fits, 5, [1], shape=(10_000, 100_000), least=40),
        "fit5": partial(fits, 5, [1]),
        "fit3": partial(fits, 3, [1, 2, 3]),
        "fit8": partial(fits, 8, [1, 2, 3]),
        "hapmap": lambda peer: sweeps(polymorphic(options.data / "hapmap3/hapmap3.bed"), range(2, 6), peer),
        "sweep": lambda peer: sweeps(panel(), range(3, 8), peer),
        "gibbs": lambda peer: gibbs(options.data / "hgdp_rosenberg2002/diversitydata.str"),
        **{
            case.__name__: case
            for case in (
                em_step,
                worlds,
                kernels,
                threads,
                scaling,
                memory,
                estimates,
                cluster,
                startup,
                multiallelic,
                ploidy,
                vcf,
                pca,
                readers,
                corpus,
                judging,
                report,
                tess,
                report_map,
                after_k,
            )
        },
    }
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(cases)}; by default all")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--data", type=Path, default=ROOT / "../shared/data", help="the folder of real data")
    parser.add_argument("--reuse-peer", action="store_true", help="keep the peer's finished runs")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(cases):
        parser.error(f"no such case: {', '.join(unknown)}")
    options.data = options.data.resolve()
    WORK.mkdir(exist_ok=True)
    # pip compiles what it installs, the peers included, but not an editable source tree.
    compileall.compile_dir(ROOT / "python", quiet=1)
    for name in options.cases or cases:
        print(name, flush=True)
        if name in USE_REAL_DATA and not options.data.exists():
            print("  skipped: give the folder of real data with --data")
            continue
        for line in cases[name](Peer(options.threads, options.reuse_peer)):
            print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
