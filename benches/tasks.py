"""The work that run.py times, each task a process: `tasks.py NAME THREADS ARGUMENTS...`.

A task prints its result as JSON, and imports only what it needs.
"""

import io
import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

REFERENCE = Path(__file__).resolve().parent.parent / "tests/reference"


def seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def write_panel(threads: int, bed: str, n: str, n_loci: str, seed: str) -> None:
    import admixk

    g = admixk.simulate.discrete(
        int(n),
        int(n_loci),
        5,
        fst=0.05,
        admixed=0.5,
        alpha=0.3,
        ancestral=(0.05, 0.95),
        missing=0.01,
        seed=int(seed),
    )
    admixk.write_plink(g, bed, overwrite=True)


def write_reads(threads: int, bed: str, beagle: str, depth: str) -> None:
    import admixk
    from admixk.data.export import write_beagle

    write_beagle(admixk.simulate.reads(admixk.read(bed), depth=float(depth)), beagle, overwrite=True)


def read_and_fit(threads: int, path: str, k: str) -> dict[str, float]:
    import admixk

    started = time.perf_counter()
    g = admixk.read(path, threads=threads)
    reading = time.perf_counter() - started
    return {"read": reading, "fit": seconds(lambda: admixk.fit(g, int(k), threads=threads), 1)}


def sweep(threads: int, bed: str, lowest: str, highest: str, folds: str) -> int | None:
    import admixk

    ks = range(int(lowest), int(highest) + 1)
    return admixk.sweep(admixk.read(bed), ks, starts=1, folds=int(folds), threads=threads).recommended_k


def corpus(threads: int) -> dict[str, float]:
    """The seconds of a sweep of K = 1 to 6 on each set of the corpus. The last release runs this too."""
    import admixk
    from real_sets import corpus as read_corpus

    sets = {name: real.read() for name, real in read_corpus().items()}
    return {
        name: seconds(partial(admixk.sweep, g, range(1, 7), threads=threads), 1) for name, g in sets.items()
    }


def fit(threads: int, bed: str, k: str) -> float:
    import admixk

    g = admixk.read(bed)
    return seconds(lambda: admixk.fit(g, int(k), threads=threads), 2)


def cluster(threads: int, bed: str) -> list[float]:
    """The sweep of the case `sweep`, here and on workers that have started but never seen admixk."""
    from distributed import Client, LocalCluster

    import admixk

    def work(**where: object) -> None:
        results.append(admixk.sweep(admixk.read(bed), range(3, 8), starts=1, **where))

    results: list[admixk.SweepResult] = []
    local = seconds(partial(work, threads=threads), 1)
    options = {"n_workers": threads, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as workers, Client(workers) as client:
        # With a core for each worker, one thread a run is the default.
        remote = seconds(partial(work, threads=None if threads == os.cpu_count() else 1, executor=client), 1)
    assert results[0].criteria.equals(results[1].criteria)
    return [local, remote]


def estimate(threads: int, bed: str, options: str, out: str) -> list[float]:
    """The megabytes that a sweep says it needs, and the most that it then holds, sampled every 2 ms."""
    import logging
    import re
    import threading

    import admixk
    from admixk.work.memory import find_room

    def watch() -> None:
        while True:
            used.append(find_room(0).held)
            time.sleep(0.002)

    used: list[int] = []
    logging.basicConfig(stream=(log := io.StringIO()), level=logging.INFO)
    threading.Thread(target=watch, daemon=True).start()
    admixk.sweep(
        admixk.read(bed), starts=2, folds=2, diagnose=True, threads=threads, out=out, **json.loads(options)
    )
    figure, unit = re.findall(r"needs about ([\d.]+) (.B)", log.getvalue())[0]
    return [float(figure) * (1000 if unit == "GB" else 1), max(used) / 1e6]


def read(threads: int, path: str) -> list[int]:
    import admixk

    g = admixk.read(path, threads=threads)
    return [g.n_loci, g.n_missing]


def read_cyvcf2(threads: int, path: str) -> list[int]:
    import numpy as np
    from cyvcf2 import VCF

    calls = np.array([record.gt_types.astype(np.int8) for record in VCF(path, gts012=True, threads=threads)])
    return [len(calls), int(np.count_nonzero(calls == 3))]


def multiallelic(threads: int, bed: str) -> dict[str, list[float]]:
    """The panel, and the same with a third allele split from the second at every twentieth site."""
    import numpy as np

    import admixk

    plain = admixk.read(bed)
    counts = plain.to_array().T.astype(np.int8)
    calls = np.where(counts[:, :, None] < 0, np.int8(-1), counts[:, :, None] > np.arange(2))
    sites = calls[::20]
    sites += (sites == 1) & (np.random.default_rng(1).random(sites.shape) < 0.2)
    both = plain, admixk.Genotypes.from_array(calls)
    work = {
        "one fit at K = 5": lambda g: admixk.fit(g, 5, threads=threads),
        "a sweep of K = 4 and 5": lambda g: admixk.sweep(g, [4, 5], starts=1, folds=3, threads=threads),
    }
    return {name: [seconds(partial(step, g), 1) for g in both] for name, step in work.items()}


def ploidy(threads: int) -> dict[str, dict[str, list[float]]]:
    """CPU seconds and iterations, for calls of several ploidies that are drawn from the same Q and P."""
    import numpy as np

    import admixk
    from admixk import _core
    from admixk.models.runs import Job, Optimiser

    n, n_loci, random = 2500, 24_000, np.random.default_rng(1)
    # Five sources at an Fst of 0.1, by the model of Balding and Nichols.
    ancestral = random.uniform(0.05, 0.95, n_loci)
    p = random.beta(9 * ancestral, 9 * (1 - ancestral), (5, n_loci))
    chances = (random.dirichlet(np.full(5, 0.3), n) @ p).T.astype(np.float32)
    copies = np.stack([random.random(chances.shape, np.float32) < chances for _ in range(4)], axis=2)
    ploidies = {
        "diploid": [2],
        "haploid": [1],
        "tetraploid": [4],
        "ploidies 1, 2 and 4": [1, 2, 4],
        "one haploid among diploids": [1] + [2] * (n - 1),
    }
    panels = {
        name: admixk.Genotypes.from_array(
            np.where(np.arange(4) < np.resize(pattern, n)[:, None], copies, np.int8(-2))
        )
        for name, pattern in ploidies.items()
    }

    def one_fit(g: admixk.Genotypes) -> int:
        return admixk.fit(g, 5, threads=threads).iterations

    def folds_alone(g: admixk.Genotypes) -> int:
        # `admixk.sweep` would add the judging of K, which takes longer than these runs.
        folds = _core.Folds.deal(n, np.arange(n_loci, dtype=np.uintp) // 2000, 3, 1, False)
        jobs, runs = [Job(5, "fold", number) for number in (1, 2, 3)], {}
        _core.Sweep(g.calls, folds, Optimiser(), threads, None).run(jobs, [None] * 3, runs.__setitem__)
        return sum(run["iterations"] for run in runs.values())

    found: dict[str, dict[str, list[float]]] = {}
    for work, step in {"one fit at K = 5": one_fit, "three folds": folds_alone}.items():
        best = found[work] = {name: [np.inf] for name in panels}
        for _ in range(3):
            for name, g in panels.items():
                # A selection has no packed calls yet, so their packing is timed too.
                fresh = replace(g, calls=g.calls.select_loci(range(n_loci)))
                started = time.process_time()
                iterations = step(fresh)
                best[name] = min(best[name], [time.process_time() - started, iterations])
    return found


def em_step(threads: int, bed: str, side: str, precision: str) -> float:
    """Seconds per step at K = 5, from the same start."""
    import numpy as np

    import admixk
    from numpy_em import Problem

    g, random = admixk.read(bed), np.random.default_rng(1)
    q, p = random.dirichlet(np.ones(5), g.n_individuals), random.uniform(0.1, 0.9, (5, g.n_loci))
    if side == "numpy":
        counts = np.ascontiguousarray(g.to_array())
        problem = Problem(counts, counts >= 0, precision)
        return seconds(lambda: problem.fit(q, p, 2), 3) / 2
    # Our figure includes the call's set-up and its final scoring.
    options = {"method": "em", "iterations": 50, "precision": precision, "threads": threads}
    return seconds(lambda: admixk.fit(g, 5, init=(q, p), **options), 2) / 50


def worlds(threads: int, side: str, precision: str) -> dict[str, object]:
    """Both reference worlds: K = 1 to 6, five starts, four folds, 100 EM steps."""
    import numpy as np

    data = [dict(np.load(REFERENCE / f"tutorial_{name}.npz")) for name in ("discrete", "cline")]
    if side == "numpy":
        from numpy_em import Problem
    else:
        import admixk
        from admixk.workflows.sweep import fit_only

    def replay(world: dict[str, np.ndarray]) -> list[float]:
        def init(k: int, role: str, number: int) -> tuple[np.ndarray, np.ndarray]:
            return world[f"q0_k{k}_{role}{number}"], world[f"p0_k{k}_{role}{number}"]

        g, fold = world["geno"], world["fold"]
        if side != "numpy":
            options = {"method": "em", "iterations": 100, "shrink": 0, "precision": precision}
            # NumPy's side only fits, so ours neither screens nor judges.
            table = fit_only(
                admixk.Genotypes.from_array(g),
                range(1, 7),
                starts=5,
                folds=fold,
                init=init,
                threads=threads,
                **options,
            ).criteria
            return [*table["log_likelihood"], *table["cv_error"]]
        whole = Problem(g, g >= 0, precision)
        splits = {f: (Problem(g, fold != f, precision), Problem(g, fold == f)) for f in range(1, 5)}
        best, errors = [], []
        for k in range(1, 7):
            best.append(max(whole.log_likelihood(*whole.fit(*init(k, "start", s), 100)) for s in range(1, 6)))
            losses = [
                -hidden.log_likelihood(*training.fit(*init(k, "fold", f), 100)) / np.sum(fold == f)
                for f, (training, hidden) in splits.items()
            ]
            errors.append(float(np.mean(losses)))
        return best + errors

    values: list[list[float]] = []
    return {
        "seconds": seconds(lambda: values.append([x for world in data for x in replay(world)]), 3),
        "values": values[0],
    }


def gibbs(threads: int, path: str) -> dict[str, list[float]]:
    """Seconds per sweep at K = 5 from the same fit, and the mean log-likelihood reached."""
    import numpy as np

    import admixk
    from admixk.models.sampler import run_chains
    from admixk.work import Runner
    from numpy_gibbs import Chain

    g = admixk.read(path)
    q, runner, called = admixk.fit(g, 5).q, Runner(g.calls, threads, 1), np.ones(g.n_individuals, bool)
    chain, values, found = Chain(g.calls.allele_counts(0, g.n_loci), g.calls.n_alleles(), q), [], []
    theirs = seconds(lambda: values.extend(chain.sweep().sum() for _ in range(50)), 3) / 50
    options = admixk.Options(chains=1, sweeps=1500)
    ours = seconds(lambda: found.append(run_chains(runner, g, called, {5: [q]}, options, 1)), 3) / 1500
    return {
        "admixk": [ours, found[0].chains["mean_log_likelihood"][0]],
        "numpy": [theirs, float(np.mean(values[50:]))],
    }


def judging(threads: int, bed: str) -> dict[str, object]:
    """The screen and the answer alone, with coordinates that say nothing."""
    import numpy as np
    import polars as pl

    import admixk
    from admixk.data.genotypes import find_called
    from admixk.judging.assessment import assess

    g, found = admixk.read(bed), []
    x, y = np.random.default_rng(1).random((2, g.n_individuals))
    g = replace(g, individuals=g.individuals.with_columns(x=pl.Series(x), y=pl.Series(y)))
    options = {"screen": True, "find_relatives": True, "threads": threads}
    taken = seconds(lambda: found.append(assess(g, find_called(g, threads), **options)), 1)
    return {"seconds": taken, "answer": f"K = {found[0].answer.k}, {found[0].answer.verdict}"}


def default_sweep(threads: int, bed: str) -> dict[str, float]:
    import admixk

    g, results = admixk.read(bed), []
    times = {"sweep": seconds(lambda: results.append(admixk.sweep(g, threads=threads)), 1)}
    times["diagnosis"] = seconds(lambda: admixk.diagnose(g, results[0], threads=threads), 1)
    return times | {"top": max(results[0].fits)}


def report(threads: int) -> dict[str, float]:
    """The report of 10,000 individuals, beside the first starts of a sweep of only 1,000 loci."""
    import admixk

    g, results, pages = admixk.simulate.islands(10_000, 1000, 5, admixed=0.5, alpha=0.3), [], []
    options = {"starts": 1, "folds": 0, "diagnose": True, "threads": threads}
    sweep = seconds(lambda: results.append(admixk.sweep(g, range(1, 13), **options)), 1)
    page = seconds(lambda: pages.append(results[0].report()), 1)
    return {"sweep": sweep, "report": page, "mb": len(pages[0].encode()) / 1e6}


def report_map(threads: int) -> dict[str, float]:
    """The report's map of pies at its worst: 400 sites among the Arctic's ragged coasts."""
    import numpy as np

    import admixk
    from admixk.output.report.figures import blank_map, image

    g = admixk.simulate.islands(400, 1000, 5, admixed=0.5, alpha=0.3)
    result = admixk.sweep(g, range(1, 7), starts=1, folds=0, diagnose=True, threads=threads)
    longitude, latitude = np.random.default_rng(1).uniform([-180, 55], [180, 80], (400, 2)).T
    individuals = result.individuals.with_columns(longitude=longitude, latitude=latitude)
    result = replace(result, individuals=individuals)
    times = {"report": seconds(result.report, 3), "map": seconds(lambda: image(blank_map, result), 3)}
    return times | {"mb": len(image(blank_map, result).address) / 1e6}


if __name__ == "__main__":
    name, threads, *arguments = sys.argv[1:]
    print(json.dumps(globals()[name](int(threads), *arguments)))
