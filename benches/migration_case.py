"""The migration surface: against FEEMS's fits and a SciPy baseline, at scale, and on simulated worlds.

Each part runs as a process of its own, `python benches/migration_case.py PART [ARGUMENT]`, on one thread.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import admixk
from harness import Lines, against, run
from migration_worlds import study
from scipy_feems import Feems

SMOOTHINGS = [2000.0, 200.0, 20.0, 2.0, 0.2]


def migration(data: Path) -> Lines:
    if data.exists():
        yield from run(sys.executable, __file__, "poplars", data, threads=1).output.splitlines()
    process = run(sys.executable, __file__, "large", threads=1)
    yield f"{process.output.strip()}; peak MB: {against(process.peak_mb, most=1000)}"


def migration_accuracy() -> Lines:
    yield from run(sys.executable, __file__, "worlds", threads=1).output.splitlines()


def poplars(data: str) -> Lines:
    reference = Path(data).parent / "reference/feems_poplars"
    nodes, edges = (pl.read_csv(reference / f"{name}.tsv", separator="\t") for name in ("nodes", "edges"))
    homes = np.loadtxt(reference / "sample_nodes.txt", dtype=int)
    graph = nodes.select("longitude", "latitude").to_numpy(), edges.select("u", "v").to_numpy(), homes
    g = admixk.read(Path(data) / "poplars/poplar.bed")
    longitude, latitude = np.loadtxt(Path(data) / "poplars/poplar.coord").T
    g = replace(g, individuals=g.individuals.with_columns(longitude=longitude, latitude=latitude))
    for column, smoothing, node_variances, objective in (
        ("w_lambda_20", 20, False, -723343.171),
        ("w_lambda_2", 2, False, -774703.211),
        ("w_lambda_0.2", 0.2, False, -793940.195),
        ("w_node_variances", 2, True, -830874.349),
    ):
        found = admixk.migration(
            g, graph=graph, screen=False, smoothing=smoothing, node_variances=node_variances, threads=1
        )
        r = np.corrcoef(np.log(found.edges["weight"]), np.log(edges[column]))[0, 1]
        yield f"{column}: objective {found.objective:.2f} (FEEMS {objective:.2f}), r of log weights {r:.4f}"

    started = time.process_time()
    ours = admixk.migration(g, graph=graph, screen=False, smoothing=SMOOTHINGS, threads=1)
    seconds = time.process_time() - started
    yield f"admixk, with and without node variances: {seconds:.2f} CPU-s, smoothing {ours.smoothing:g}"
    dosages = g.to_array()
    started = time.process_time()
    baseline = Feems(dosages, homes, graph[1])
    smoothing = baseline.cross_validate(SMOOTHINGS)
    objective = baseline.fit(baseline.start, smoothing, np.arange(len(baseline.nodes))).fun
    theirs = time.process_time() - started
    yield f"SciPy, without them: {theirs:.2f} CPU-s, smoothing {smoothing:g}, objective {objective:.1f}"
    yield f"times faster: {against(theirs / seconds, least=5)}"


def large() -> Lines:
    """Five individuals at each of 1,000 sites, with smooth random frequencies and a step down the middle."""
    random = np.random.default_rng(1)
    sites = random.random((1000, 2))
    waves = np.cos(sites @ (6 * random.standard_t(2, (2, 200))) + random.uniform(0, 7, 200))
    patterns = np.column_stack([waves / 100, (sites[:, 0] > 0.5) / 10])
    dosages = np.empty((5000, 20_000), np.int8)
    for block in np.split(dosages, 20, axis=1):
        frequencies = (0.5 + patterns @ random.standard_normal((201, 1000))).clip(0, 1).repeat(5, axis=0)
        block[:] = (random.random((2, *block.shape), np.float32) < frequencies).sum(axis=0)
    g = admixk.Genotypes.from_array(dosages)
    x, y = sites.repeat(5, axis=0).T
    g = replace(g, individuals=g.individuals.with_columns(x=x, y=y))
    started = time.process_time()
    found = admixk.migration(g, threads=1)
    seconds = time.process_time() - started
    yield f"5,000 x 20,000 at 1,000 sites, on {len(found.nodes)} nodes: {seconds:.1f} CPU-s"


if __name__ == "__main__":
    parts: dict[str, Callable[..., Lines]] = {"poplars": poplars, "large": large, "worlds": study}
    for line in parts[sys.argv[1]](*sys.argv[2:]):
        print(line, flush=True)
