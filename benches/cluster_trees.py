"""How often `result.tree` is the true tree, and its support on a star: `python benches/cluster_trees.py`.

Each world has five populations at a mean Fst of 0.05, and 5,000 SNPs. The script fails if under 95% of the
first design's trees are right.
"""

import logging
import sys
from pathlib import Path

import numpy as np

import admixk

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from population_trees import supports, world

SEEDS = range(1000, 1040)
MIN_RIGHT = 0.95
STRONG_SUPPORT = 95
DESIGNS: dict[str, dict] = {
    "20 individuals each": {},
    "40, 20, 15, 10 and 8, with 20 admixed and 30% missing": {
        "sizes": (40, 20, 15, 10, 8),
        "n_admixed": 20,
        "missing": 0.3,
    },
}


def study(**design) -> list[tuple[dict, set]]:
    """For each world, the support of the splits that were found, and the true splits."""
    trees = []
    for seed in SEEDS:
        g, q, truth = world(seed, **design)
        trees.append((supports(admixk.sweep(g, 5, starts=1, folds=0, threads=1), q), truth))
    return trees


def main() -> None:
    logging.disable(logging.WARNING)
    shares = []
    for name, design in DESIGNS.items():
        shares.append(np.mean([set(found) == truth for found, truth in study(**design)]))
        false = np.array([each for found, _ in study(**design, is_star=True) for each in found.values()])
        print(f"{name}: {shares[-1]:.1%} of {len(SEEDS)} trees are right. On stars, the median support is")
        print(f"  {np.median(false):g}, and {(false >= STRONG_SUPPORT).sum()} of {len(false)} are strong.")
    sys.exit(int(shares[0] < MIN_RIGHT))


if __name__ == "__main__":
    main()
