"""The confusion table of `admixk.diagnose`: `python benches/verdicts.py`. It resumes where it stopped.

Replicates from `--first 1000` on were used to tune the verdict, and those below were not.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import polars as pl

import admixk
from resumable import run_all
from worlds import WORLDS, draw

VERDICTS = ["unstructured", "clusters", "cline", "clusters_and_cline", "unclear"]
# Without coordinates, a stretch that was not sampled cannot be told from a barrier.
ALSO_RIGHT = {"patches": ["unclear", "clusters_and_cline"], "barrier": ["unclear"]}


def replicate(world: str, number: int) -> list[dict]:
    g = draw(world, number)
    bare = replace(g, individuals=g.individuals.select("individual"))
    # The verdict reads from the sweep only whether the evidence found clusters that no axis shows.
    result = admixk.sweep(bare, range(1, 4), starts=1, folds=0, threads=1, find_relatives=False)
    records = []
    for placed, data in ((True, g), (False, bare)):
        verdict = admixk.diagnose(data, result, refit=False, threads=1).verdict
        is_right = verdict == WORLDS[world][1] or (not placed and verdict in ALSO_RIGHT.get(world, []))
        size = {"individuals": g.n_individuals, "loci": g.n_loci}
        records.append(
            {
                "world": world,
                "replicate": number,
                "coordinates": placed,
                "verdict": verdict,
                "right": is_right,
                **size,
            }
        )
    return records


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=30)
    parser.add_argument("--first", type=int, default=0, help="the first replicate's number")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "work/verdicts")
    options = parser.parse_args()
    numbers = range(options.first, options.first + options.replicates)

    def remaining(records: list[dict]) -> list[tuple]:
        done = {(record["world"], record["replicate"]) for record in records}
        return [(world, number) for number in numbers for world in WORLDS if (world, number) not in done]

    found = pl.DataFrame(run_all(replicate, remaining, options.out, options.workers)).filter(
        pl.col("replicate").is_in(numbers)
    )
    counts = {verdict: (pl.col("verdict") == verdict).sum() for verdict in VERDICTS}
    table = found.group_by("coordinates", "world").agg(**counts, right=pl.col("right").mean())
    table = table.sort(~pl.col("coordinates"), pl.col("world").cast(pl.Enum(list(WORLDS))))
    table.write_csv(options.out / "confusion.tsv", separator="\t", float_precision=2)
    print((options.out / "confusion.tsv").read_text())
    for placed in (True, False):
        print(
            f"Right {'with' if placed else 'without'} coordinates:"
            f" {found.filter(coordinates=placed)['right'].mean():.3f}"
        )


if __name__ == "__main__":
    main()
