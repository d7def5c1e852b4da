"""The cases of run.py that use real panels."""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl

import admixk
from harness import (
    ADMIXK,
    ROOT,
    WORK,
    Lines,
    Process,
    against,
    fresh_folder,
    our_fit,
    polymorphic,
    run,
    score,
    task,
)
from peers import Peer, released

HUMAN_PANELS = {
    "thousand_genomes": "thousand_genomes/exome_sites.bed",
    "hapmap3_founders": "hapmap3_founders/founders.bed",
}
KNOWN_PANELS = HUMAN_PANELS | {"poplars": "poplars/poplar.bed"}
PANELS = KNOWN_PANELS | {"admixpipe": "admixpipe/example.vcf.gz"}
ANOLES = "anolis/punctatus_t70_s10_n46_filtered.recode.vcf.gz"
# A fit within this many units of the best known log-likelihood has reached it.
SLACK = 5
SEEDS = range(21, 31)


def optimum(data: Path, peer: Peer) -> Lines:
    known = pl.read_csv(ROOT / "tests/reference/best_known.tsv", separator="\t")
    sweep_gaps, fit_gaps = [], []
    for name, bed in KNOWN_PANELS.items():
        g = admixk.read(data / bed)
        best = dict(known.filter(panel=name).select("k", "log_likelihood_admixture").rows())
        fits = admixk.sweep(g, list(best), screen=False, threads=peer.threads).fits
        for k in best:
            sweep_gaps.append(fits[k].log_likelihood_admixture - best[k])
            by_seed = (admixk.fit(g, k, seed=seed, threads=peer.threads) for seed in SEEDS)
            fit_gaps.append([fit.log_likelihood_admixture - best[k] for fit in by_seed])
            yield f"{name}, K = {k}: sweep {sweep_gaps[-1]:+.1f}, fits {np.round(fit_gaps[-1], 1)}"
    yield f"share of sweeps at the best: {against(float(np.mean(np.greater(sweep_gaps, -SLACK))), least=1)}"
    yield f"share of fits: {against(float(np.mean(np.greater(fit_gaps, -SLACK))), least=0.98)}"


def command_sweep(program: Path, path: Path, threads: int, *options: object) -> tuple[Process, str]:
    """`admixk sweep` as a process, with its diagnosis and report. Also returns what it found."""
    out = fresh_folder()
    process = run(program, "sweep", path, *options, "--threads", threads, "-o", out, threads=threads)
    criteria = pl.read_csv(out / "criteria.tsv", separator="\t")
    lowest = criteria.sort("cv_error")["k"][0]
    found = f"K = {criteria['k'].min()} to {criteria['k'].max()}, CV error lowest at {lowest}"
    return process, f"{process.seconds:.2f} s, {process.peak_mb:.0f} MB, {found}"


def real_sweeps(data: Path, peer: Peer) -> Lines:
    """Each build chooses its own range of K, so ours is also timed on the release's."""
    for name, source in (PANELS | {"anolis": ANOLES}).items():
        old, summary = command_sweep(released() / "admixk", data / source, peer.threads)
        yield f"{name}, f1fca93: {summary}"
        top = pl.read_csv(WORK / "ours/criteria.tsv", separator="\t")["k"].max()
        for options in ((), ("-k", f"1-{top}"), ("-k", f"1-{top}", "--folds", 5)):
            new, summary = command_sweep(ADMIXK, data / source, peer.threads, *options)
            least = 2 if name == "anolis" or "--folds" in options else 3
            ratio = against(old.seconds / new.seconds, least=least)
            yield f"{name} {options}: {summary}; times faster: {ratio}"


def real_threads(data: Path, peer: Peer) -> Lines:
    path = data / PANELS["thousand_genomes"]
    one, many = (command_sweep(ADMIXK, path, count)[0].seconds for count in (1, peer.threads))
    yield f"{one:.1f} s on one thread, {many:.1f} s on {peer.threads}: {against(one / many, least=1.9)}"
    serial = (peer.threads * many / one - 1) / (peer.threads - 1)
    yield f"percent that is serial, by Amdahl's law: {against(100 * serial, most=4)}"


def corpus(peer: Peer) -> Lines:
    old, new = (
        json.loads(task("corpus", threads=peer.threads, python=python).output.splitlines()[-1])
        for python in (released() / "python", sys.executable)
    )
    for name in new:
        yield f"{name}: {new[name]:.2f} s, against {old[name]:.2f} s for f1fca93"
    ratios = [old[name] / new[name] for name in new]
    yield f"times faster: {np.exp(np.log(ratios).mean()):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}"


def real_fits(data: Path, peer: Peer) -> Lines:
    for name, source in HUMAN_PANELS.items():
        bed, ratios = polymorphic((data / source).resolve()), []
        for k in (3, 5, 7, 9):
            runs = {
                "admixk": our_fit(bed, k, 1, peer.threads),
                "fastmixture2": peer.fastmixture(bed, k, 1),
                "ADAMIXTURE": peer.adamixture(bed, k, 1),
            }
            for side, (process, q_file) in runs.items():
                yield f"{name}, K = {k}, {side}: {process.seconds:.2f} s, {score(bed, q_file):.1f}"
            ours, *theirs = (process.seconds for process, _ in runs.values())
            ratios.append(min(theirs) / ours)
        yield f"{name}, times faster than the faster peer: {against(np.exp(np.log(ratios).mean()), least=15)}"
