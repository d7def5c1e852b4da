"""The cases of run.py that use real panels."""

import json
from pathlib import Path

import numpy as np
import polars as pl

import admixk
from harness import ROOT, Lines, against, our_fit, polymorphic, score, task
from peers import Peer, released

HUMAN_PANELS = {
    "thousand_genomes": "thousand_genomes/exome_sites.bed",
    "hapmap3_founders": "hapmap3_founders/founders.bed",
}
KNOWN_PANELS = HUMAN_PANELS | {"poplars": "poplars/poplar.bed"}
PANELS = KNOWN_PANELS | {"admixpipe": "admixpipe/example.vcf.gz"}
# A fit within this many units of the best known log-likelihood has reached it.
SLACK = 5


def optimum(data: Path, peer: Peer) -> Lines:
    known = pl.read_csv(ROOT / "tests/reference/best_known.tsv", separator="\t")
    sweep_gaps, fit_gaps = [], []
    for name, bed in KNOWN_PANELS.items():
        g = admixk.read(data / bed)
        best = dict(known.filter(panel=name).select("k", "log_likelihood_admixture").rows())
        fits = admixk.sweep(g, list(best), screen=False, threads=peer.threads).fits
        for k in best:
            sweep_gaps.append(fits[k].log_likelihood_admixture - best[k])
            by_seed = (admixk.fit(g, k, seed=seed, threads=peer.threads) for seed in (11, 12, 13))
            fit_gaps.append([fit.log_likelihood_admixture - best[k] for fit in by_seed])
            yield f"{name}, K = {k}: sweep {sweep_gaps[-1]:+.1f}, fits {np.round(fit_gaps[-1], 1)}"
    yield f"share of sweeps at the best: {against(float(np.mean(np.greater(sweep_gaps, -SLACK))), least=1)}"
    yield f"share of fits: {against(float(np.mean(np.greater(fit_gaps, -SLACK))), least=0.9)}"


def real_sweeps(data: Path, peer: Peer) -> Lines:
    for name, bed in PANELS.items():
        old = task("ten_k", data / bed, threads=peer.threads, python=released() / "python")
        new = task("ten_k", data / bed, threads=peer.threads)
        for side, process in {"f1fca93": old, "admixk": new}.items():
            found = json.loads(process.output.splitlines()[-1])
            yield f"{name}, {side}: {process.seconds:.1f} s, {process.peak_mb:.0f} MB, {found}"
        yield f"times faster: {against(old.seconds / new.seconds, least=4)}"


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
