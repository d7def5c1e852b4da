"""A fit to genotype likelihoods from a gzipped Beagle file, against the peer's and our fit to calls."""

import gzip
import json
from itertools import islice
from pathlib import Path

import numpy as np

from harness import ADMIXK, WORK, Lines, against, fresh_folder, our_fit, panel, run, task
from peers import Peer

K = 5
DEPTH = 2
# Rows that are scored at a time.
BATCH = 500


def likelihoods(n_individuals: int, n_loci: int, peer: Peer) -> Lines:
    bed, threads = panel(n_individuals, n_loci), peer.threads
    beagle = WORK / f"reads_{n_individuals}x{n_loci}.beagle.gz"
    if not beagle.exists():
        task("write_reads", bed, beagle, DEPTH, threads=threads)
    on_calls, _ = our_fit(bed, K, 1, threads)
    ours = run(ADMIXK, "fit", beagle, "-k", K, "--threads", threads, "-o", fresh_folder(), threads=threads)
    parts, calls_parts = (
        json.loads(task("read_and_fit", path, K, threads=threads).output) for path in (beagle, bed)
    )
    yield f"admixk: {ours.seconds:.1f} s, and {on_calls.seconds:.1f} s on the true calls in a .bed"
    yield f"in Python: {parts['read']:.1f} s to read, {parts['fit']:.1f} s to fit"
    yield f"in Python, on calls: {calls_parts['fit']:.1f} s to fit"
    yield f"the fit's time over that on calls: {against(parts['fit'] / calls_parts['fit'], most=3)}"
    yield f"peak MB: {against(ours.peak_mb, most=2 * n_individuals * n_loci / 1e6 + 300)}"
    theirs, their_q = peer.fastmixture_on_beagle(beagle, K, 1)
    yield f"peer: {theirs.seconds:.1f} s, {theirs.peak_mb:.0f} MB"
    yield f"times faster, reading included: {against(theirs.seconds / ours.seconds, least=18)}"
    our_value, their_value = scores(beagle, [next((WORK / "ours").glob(f"*.{K}.Q")), their_q])
    yield f"log-likelihoods: admixk {our_value:.1f}, peer {their_value:.1f}"
    yield f"ours less the peer's: {against(our_value - their_value, least=-1)}"


def scores(beagle: Path, q_files: list[Path]) -> list[float]:
    """As `harness.score`, on the file's own likelihoods, before any rounding of ours."""
    qs = [np.loadtxt(q_file) for q_file in q_files]
    ps = [np.clip(np.loadtxt(q_file.with_suffix(".P")), 1e-5, 1 - 1e-5) for q_file in q_files]
    totals = np.zeros((len(q_files), 2))
    with gzip.open(beagle) as file:
        next(file)
        for first in range(0, len(ps[0]), BATCH):
            # Every value is like 0.333333, with one character after it.
            text = b"".join(line.split(b"\t", 3)[3] for line in islice(file, BATCH))
            digits = np.frombuffer(text, np.uint8).reshape(-1, 9) - np.float32(ord("0"))
            millionths = digits @ np.array([1e6, 0, 1e5, 1e4, 1e3, 100, 10, 1, 0], np.float32)
            x0, x1, x2 = millionths.astype(float).reshape(-1, len(qs[0]), 3).transpose(2, 0, 1) / 1e6
            for total, q, p in zip(totals, qs, ps, strict=True):
                f = p[first : first + BATCH] @ (q / q.sum(axis=1, keepdims=True)).T
                total += [
                    np.log(a * (1 - f) ** 2 + 2 * x1 * f * (1 - f) + b * f**2).sum()
                    for a, b in ((x0, x2), (x2, x0))
                ]
    return totals.max(axis=1).tolist()
