"""Does one fold pick the K that five pick, and is its standard error right?

Each of a data set's five folds is taken alone in turn. The simulations are of the least size at which a sweep
scores one fold. Finished data sets are kept in benches/work/one_fold.jsonl, and `--resume` goes on from
there.
"""

import json
import sys
from collections.abc import Callable
from functools import partial

import numpy as np

import admixk
from admixk import _core
from admixk.models.folds import (
    DEFAULT_FOLDS,
    DEFAULT_HOLDOUT,
    MIN_GENOTYPES_FOR_ONE_FOLD,
    is_one_fold_enough,
    lay_out,
)
from admixk.models.runs import Job, Optimiser, Run
from harness import ROOT, WORK, against
from real_panels import PANELS

SEEDS = range(200, 240)
RECORD = WORK / "one_fold.jsonl"
Case = tuple[admixk.Genotypes, range]


def simulated(seed: int) -> Case:
    """Down to an Fst at which the last source is barely worth its frequencies."""
    random = np.random.default_rng(seed)
    n = int(random.choice([200, 400, 800]))
    n_loci = MIN_GENOTYPES_FOR_ONE_FOLD // n
    missing = float(random.choice([0, 0.02, 0.3]))
    if seed % 5 == 0:
        g = admixk.simulate.cline(10, n // 10, n_loci, generations=100, missing=missing, seed=seed)
        return g, range(1, 7)
    k = int(random.integers(1, 6))
    fst, admixed = float(np.exp(random.uniform(np.log(0.01), np.log(0.15)))), random.choice([0, 0.5, 0.8])
    weights = random.choice([1, 1, 3], k).tolist()
    g = admixk.simulate.discrete(
        n, n_loci, k, fst=fst, admixed=float(admixed), alpha=0.3, weights=weights, missing=missing, seed=seed
    )
    return g, range(1, k + 3)


def real(path: str) -> Case:
    return admixk.read(ROOT / "../shared/data" / path), range(1, 11)


def compare(g: admixk.Genotypes, ks: range) -> dict[str, object]:
    """The picks, and each fold's distance from the mean of all five in its own standard errors."""
    layout = lay_out(g, DEFAULT_FOLDS, DEFAULT_HOLDOUT, Optimiser.seed)
    assert layout and is_one_fold_enough(g, DEFAULT_HOLDOUT)
    jobs = [Job(k, "fold", number + 1) for number in range(DEFAULT_FOLDS) for k in ks]
    runs: dict[int, Run] = {}
    sweep = _core.Sweep(g.calls, layout.folds(), Optimiser(), None, None)
    sweep.run(jobs, [None] * len(jobs), lambda index, part: runs.update({index: Run.of(part)}))
    ordered = [runs[index] for index in range(len(jobs))]
    errors = np.reshape([-run.hidden.log_likelihood / run.hidden.genotypes for run in ordered], (-1, len(ks)))
    parts = np.reshape([run.optimism for run in ordered], (*errors.shape, -1))
    best = int(errors.mean(axis=0).argmin())
    neighbours = [at for at in (best - 1, best + 1) if 0 <= at < len(ks)]

    def distances(values: np.ndarray, parts: np.ndarray) -> list[float]:
        standard_errors = parts.std(axis=-1, ddof=1) / np.sqrt(parts.shape[-1])
        return ((values - values.mean(axis=0)) / standard_errors).ravel().round(2).tolist()

    return {
        "five": ks[best],
        "each": [ks[at] for at in errors.argmin(axis=1)],
        "cv_se": distances(errors[:, best], parts[:, best]),
        "cv_paired_se": distances(
            errors[:, neighbours] - errors[:, [best]], parts[:, neighbours] - parts[:, [best]]
        ),
    }


def main() -> None:
    cases: dict[str, Callable[[], Case]] = {f"seed {seed}": partial(simulated, seed) for seed in SEEDS}
    cases |= {name: partial(real, path) for name, path in PANELS.items()}
    if "--resume" not in sys.argv or not RECORD.exists():
        RECORD.write_text("")
    rows = [json.loads(line) for line in RECORD.read_text().splitlines()]
    for name, make in list(cases.items())[len(rows) :]:
        rows.append({"name": name} | compare(*make()))
        with RECORD.open("a") as file:
            print(json.dumps(rows[-1]), file=file)
    for row in rows:
        if set(row["each"]) != {row["five"]}:
            print(f"{row['name']}: five folds pick {row['five']}, and each alone {row['each']}")
    same = np.concatenate([np.equal(row["each"], row["five"]) for row in rows])
    print(f"The same K, in {len(same)} folds: {against(100 * same.mean(), least=98)}")
    for column in ("cv_se", "cv_paired_se"):
        sizes = np.abs(np.concatenate([row[column] for row in rows]))
        print(f"Within two {column}: {against(np.mean(sizes < 2), least=0.9)}; median {np.median(sizes):.2f}")


if __name__ == "__main__":
    main()
