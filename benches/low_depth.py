"""K, the verdict and ancestry from 0.5x to 8x: `python benches/low_depth.py`. It fails below its marks."""

import argparse
import sys

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

import admixk
from answers import assess
from marks import Mark, passes
from worlds import sequenced

# The kinds of world whose ancestry is fitted too.
FITTED = ["three_islands"]


def ancestry_error(g: admixk.Genotypes) -> float:
    """The root mean square error of the default fit at the true K, with its clusters matched at best."""
    truth = g.truth.q
    q = admixk.fit(g, truth.shape[1], threads=1).q
    squares = np.square(truth[:, :, None] - q[:, None]).mean(axis=0)
    return float(np.sqrt(squares[linear_sum_assignment(squares)].mean()))


def score(kind: str, seed: int) -> dict:
    world = sequenced.draw(kind, seed)
    found = assess(world.g)
    from_calls = assess(world.called).answer
    aside = np.setdiff1d(np.arange(world.g.n_individuals), found.subset.rows)
    is_fitted = kind in FITTED
    return {
        "kind": kind,
        "seed": seed,
        "design": world.design,
        "k": found.answer.k,
        "said": found.answer.verdict,
        "right": (found.answer.k, found.answer.verdict) == sequenced.KINDS[kind],
        "right_from_calls": (from_calls.k, from_calls.verdict) == sequenced.KINDS[kind],
        "no_false_alarm": np.isin(aside, world.kin).all() and len(found.subset.loci) == world.g.n_loci,
        # Both parents and one of the copies may stay.
        "kin_found": len(np.setdiff1d(world.kin, aside)) <= 3 if len(world.kin) else None,
        "error": ancestry_error(world.g) if is_fitted else None,
        "error_from_calls": ancestry_error(world.called) if is_fitted else None,
    }


def study(seeds: range) -> list[Mark]:
    """Prints the tables, and returns the marks."""
    records = [score(kind, seed) for kind in sequenced.KINDS for seed in seeds]
    runs = pl.DataFrame(records, infer_schema_length=None)
    means = pl.exclude("kind", "design", "seed", "k", "said").mean()
    for by in ("kind", "design"):
        table = runs.group_by(by).agg(pl.len().alias("worlds"), means).sort(by)
        print(table.write_csv(separator="\t", float_precision=4))
    faults = runs.filter(~pl.col("right") | ~pl.col("no_false_alarm") | ~pl.col("kin_found"))
    print(faults.write_csv(separator="\t", float_precision=4))
    right = dict(runs.group_by("kind").agg(pl.col("right").mean()).rows())
    error_ratio = runs["error"].mean() / runs["error_from_calls"].mean()
    return [
        Mark("Three islands right at low depth", right["three_islands"], least=0.9),
        Mark("One population stays one", (runs.filter(kind="one_population")["k"] == 1).mean(), least=0.98),
        Mark("Ancestry error over that from calls", error_ratio, most=0.75),
        Mark("No false alarm at low depth", runs["no_false_alarm"].mean(), least=0.98),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=50)
    parser.add_argument("--first", type=int, default=100, help="the first seed")
    options = parser.parse_args()
    sys.exit(not passes(study(range(options.first, options.first + options.replicates))))


if __name__ == "__main__":
    main()
