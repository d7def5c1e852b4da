"""Do the default shortcuts choose the same K as fully converged runs?

The default is float32 with loosely converged folds. The standard is float64 with every run
converged a hundred times more tightly than a default start. Finished cases are kept in
benches/work/shortcuts.jsonl, and `--resume` goes on from there.
"""

import json
import sys
from pathlib import Path

import numpy as np

import admixk

CASES = 40
FIRST_SEED = 7000
RECORD = Path(__file__).parent / "work/shortcuts.jsonl"


def simulate(seed: int) -> tuple[admixk.Genotypes, int | None]:
    """A varied data set and its true K, which a cline lacks."""
    random = np.random.default_rng(seed)
    n, n_loci = int(random.choice([60, 120, 300])), int(random.choice([200, 1000, 4000]))
    missing = float(random.choice([0, 0.02, 0.2]))
    if seed % 8 == 0:
        return admixk.simulate.cline(12, n // 12, n_loci, generations=300, missing=missing, seed=seed), None
    k = int(random.integers(1, 6))
    g = admixk.simulate.discrete(
        n,
        n_loci,
        k,
        fst=float(random.choice([0.02, 0.05, 0.15])),
        admixed=float(random.choice([0, 0.5, 0.8])),
        alpha=0.3,
        weights=random.choice([1, 1, 3], k).tolist(),
        ancestral=(0.05, 0.95),
        missing=missing,
        seed=seed,
    )
    return g, k


def choose(result: admixk.SweepResult) -> int:
    """The smallest K whose CV error is within one paired standard error of the best."""
    errors = result.criteria["cv_error"]
    return result.criteria.filter(errors - errors.min() <= result.criteria["cv_paired_se"])["k"][0]


def main() -> None:
    RECORD.parent.mkdir(exist_ok=True)
    if "--resume" not in sys.argv or not RECORD.exists():
        RECORD.write_text("")
    rows = [json.loads(line) for line in RECORD.read_text().splitlines()]
    for seed in range(FIRST_SEED + len(rows), FIRST_SEED + CASES):
        g, truth = simulate(seed)
        default = admixk.sweep(g, range(1, 7), starts=1)
        full = admixk.sweep(g, range(1, 7), starts=1, precision="float64", tolerance=1e-11, fold_tolerance=0)
        rows.append({"seed": seed, "truth": truth, "default": choose(default), "full": choose(full)})
        with RECORD.open("a") as file:
            print(json.dumps(rows[-1]), file=file)
    different = [row for row in rows if row["default"] != row["full"]]
    print(f"The same K in {len(rows) - len(different)} of {len(rows)} simulations.", *different, sep="\n")


if __name__ == "__main__":
    main()
