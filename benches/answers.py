"""How often K, the verdict and the screen are right: `python benches/answers.py`. It fails below its marks.

Real data come first: whole, thinned, and spliced to have an exact answer. Simulated worlds follow. Each share
stands beside that of a constant answer. It resumes where it stopped, so delete `work/answers` after a change.
"""

import argparse
import json
import logging
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import real_sets
import splicing
import worlds
from admixk import Genotypes
from admixk.data.genotypes import find_called
from admixk.io.columns import COORDINATES
from admixk.judging import assessment
from admixk.judging.answer import RECORD, case_of
from marks import Mark, passes
from resumable import run_all
from worlds import field

WORK = Path(__file__).parent / "work/answers"
# The constant answer, which sets nobody aside.
CONSTANT_K = 3
CONSTANT_VERDICT = "clusters"
# In a simulated world, the screen may set aside this share of those who are no artefact.
MAX_INNOCENTS = 0.02
REMOVED = 0.03


class Truth(NamedTuple):
    """`max_set_aside` is a share of the individuals that are not among `artefact_rows`."""

    ks: range
    verdicts: tuple[str, ...]
    max_set_aside: float = 1.0
    artefact_rows: tuple[int, ...] = ()

    @staticmethod
    def of_world(world: worlds.World) -> "Truth":
        return Truth(world.ks, (world.verdict,), MAX_INNOCENTS, tuple(world.artefact_rows))

    @staticmethod
    def of_real_set(name: str) -> "Truth":
        known = real_sets.all_sets()[name]
        return Truth(known.ks, known.verdicts, known.max_set_aside)

    @staticmethod
    def of_splice(k: int) -> "Truth":
        return Truth(range(k, k + 1), real_sets.WITH_CLUSTERS if k > 1 else ("unstructured",))


def assess(g: Genotypes) -> assessment.Assessment:
    return assessment.assess(g, find_called(g, 1), screen=True, find_relatives=True, threads=1)


def without(g: Genotypes, *columns: str) -> Genotypes:
    return replace(g, individuals=g.individuals.drop(columns, strict=False))


def shuffled(g: Genotypes, random: np.random.Generator) -> Genotypes:
    return splicing.take(g, random.permutation(g.n_individuals), random.permutation(g.n_loci))


def smaller(g: Genotypes, random: np.random.Generator) -> Genotypes:
    n_removed = max(round(REMOVED * g.n_individuals), 1)
    return splicing.take(g, np.sort(random.permutation(g.n_individuals)[n_removed:]))


def cases(part: str, name: str, seed: int) -> Iterator[tuple[str, Genotypes, Truth]]:
    """The data sets of one task, each with its row of the table and its right answers."""
    random = np.random.default_rng(seed)
    if part == "real":
        g, truth = real_sets.read(name), Truth.of_real_set(name)
        yield "corpus" if name in real_sets.corpus() else "other real sets", g, truth
        yield "shuffled", shuffled(g, random), truth
        yield "3% fewer", smaller(g, random), truth
    elif part == "thinned":
        yield "thinned", splicing.thinned(real_sets.read(name), seed), Truth.of_real_set(name)
    elif part == "spliced":
        for k in range(1, 9):
            # A source that has no K populations has none more.
            if (g := splicing.splice(name, k, seed)) is None:
                break
            row = "spliced, K = 1" if k == 1 else "spliced, K = 2 to 8"
            yield row, g, Truth.of_splice(k)
            yield f"{row}, no sheet", without(g, "population", *COORDINATES), Truth.of_splice(k)
    elif part == "worlds":
        world = worlds.draw(name, seed)
        yield "worlds", world.g, Truth.of_world(world)
        # The rest have other rows, so their screen is not scored.
        if seed % 2 == 0:
            yield "shuffled", shuffled(world.g, random), Truth(world.ks, (world.verdict,))
            yield "3% fewer", smaller(world.g, random), Truth(world.ks, (world.verdict,))
    else:
        world = field.draw(name, seed)
        row = "site worlds" if name in field.SITE_KINDS else "other field worlds"
        yield row, world.g, Truth.of_world(world)
        yield f"{row}, no coordinates", without(world.g, *COORDINATES), Truth.of_world(world)


def score(part: str, name: str, seed: int) -> list[dict]:
    logging.disable(logging.WARNING)
    records: list[dict] = []
    for row, g, truth in cases(part, name, seed):
        found = assess(g)
        answer = found.answer
        innocents = np.setdiff1d(np.arange(g.n_individuals), [*found.subset.rows, *truth.artefact_rows])
        first = records[0] if records else {}
        records.append(
            {"part": part, "name": name, "seed": seed, "row": row, "k": answer.k, "verdict": answer.verdict}
            | {
                "case": case_of(answer),
                "has_coordinates": answer.grounds.sites == "coordinates",
                "right_k": answer.k in truth.ks,
                "right_verdict": answer.verdict in truth.verdicts,
                "right_screen": len(innocents) <= truth.max_set_aside * g.n_individuals,
                "constant_k": CONSTANT_K in truth.ks,
                "constant_verdict": CONSTANT_VERDICT in truth.verdicts,
                "same": (answer.k, answer.verdict) == (first.get("k"), first.get("verdict")),
            }
        )
    return records


def tasks(seeds: range) -> list[tuple[str, str, int]]:
    """Real sets have few populations to splice, so they get fewer seeds."""
    names_and_seeds = {
        "real": (real_sets.all_sets(), seeds[:1]),
        "thinned": (real_sets.all_sets(), seeds[:3]),
        "spliced": (splicing.SOURCES, seeds[:10]),
        "worlds": (worlds.FAMILIES, seeds),
        "field": (field.KINDS, seeds),
    }
    return [
        (part, name, seed) for part, (names, own) in names_and_seeds.items() for name in names for seed in own
    ]


def show(runs: pl.DataFrame, *by: str) -> None:
    shares = pl.col(
        "right_k", "constant_k", "right_verdict", "constant_verdict", "right_screen", "right", "constant"
    )
    table = runs.group_by(by).agg(pl.len().alias("runs"), shares.mean()).sort(by)
    print(table.write_csv(separator="\t", float_precision=3))


def marks(runs: pl.DataFrame) -> list[Mark]:
    def share(column: str, **conditions: str) -> float:
        return runs.filter(**conditions)[column].mean()

    site_kinds = [share("right_verdict", row="site worlds", name=kind) for kind in field.SITE_KINDS]
    return [
        Mark("The corpus", share("right", row="corpus"), least=24 / 27),
        Mark("Spliced, K = 1", share("right_k", row="spliced, K = 1"), least=0.85),
        Mark("Spliced, K = 2 to 8", share("right_k", row="spliced, K = 2 to 8"), least=0.8),
        Mark("Site worlds' verdicts", share("right_verdict", row="site worlds"), least=0.9),
        Mark("The worst kind of site world", min(site_kinds), least=0.75),
        Mark("Worlds' K and verdict", share("right_answer", row="worlds"), least=0.88),
        Mark("The same when shuffled", share("same", row="shuffled"), least=1),
        Mark("The same with 3% fewer", share("same", row="3% fewer"), least=0.95),
    ]


def write_record(runs: pl.DataFrame) -> None:
    tallies = runs.filter(pl.col("verdict") != "unclear").group_by("case")
    tallies = tallies.agg(pl.len(), pl.col("right_verdict").sum()).sort("case")
    record = {case: {"runs": count, "right": right} for case, count, right in tallies.rows()}
    (Path(assessment.__file__).parent / "answer" / RECORD).write_text(json.dumps(record, indent=2) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=30)
    parser.add_argument("--first", type=int, default=100, help="the first seed")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument(
        "--record", action="store_true", help="rewrite the verdicts' probabilities in the package"
    )
    options = parser.parse_args()
    wanted = tasks(range(options.first, options.first + options.replicates))

    def remaining(records: list[dict]) -> list[tuple]:
        done = {(record["part"], record["name"], record["seed"]) for record in records}
        return [task for task in wanted if task not in done]

    records = run_all(score, remaining, WORK, options.workers)
    runs = pl.DataFrame(
        [record for record in records if (record["part"], record["name"], record["seed"]) in wanted]
    )
    runs = runs.with_columns(
        right_answer=pl.col("right_k") & pl.col("right_verdict"),
        right=pl.col("right_k") & pl.col("right_verdict") & pl.col("right_screen"),
        constant=pl.col("constant_k") & pl.col("constant_verdict"),
    )
    is_repeat = pl.col("row").is_in(["shuffled", "3% fewer"])
    show(runs.filter(~is_repeat), "row")
    show(runs.filter(row="worlds"), "has_coordinates")
    show(runs.filter(pl.col("row").is_in(["worlds", "site worlds", "other field worlds"])), "name")
    print(
        runs.filter(is_repeat)
        .group_by("row", "part")
        .agg(pl.len(), pl.col("same").mean())
        .sort("row", "part")
    )
    print(
        runs.filter(~is_repeat, ~pl.col("right"), part="real").select("name", "k", "verdict", "right_screen")
    )
    if options.record:
        write_record(runs.filter(~is_repeat))
    sys.exit(not passes(marks(runs)))


if __name__ == "__main__":
    main()
