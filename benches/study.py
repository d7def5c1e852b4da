"""The accuracy study of Gao, Bryc & Bustamante (2011), with added cells: `python benches/study.py`.

It resumes where it stopped, writes its tables and figure, and fails below its pass mark.
Seeds from `--first 1000` on were used to tune the recommendation, and those below were not.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import admixk
from admixk.judging import criteria
from admixk.judging.criteria.counts import count_significant
from answers import assess, without
from cells import ADDED, PAPER, draw
from marks import Mark, passes
from resumable import run_all
from study_report import LEVELS, report

KS = range(1, 7)
GIBBS = list(criteria.gibbs.CRITERION.names)
# The effective sample size of the chains that mix slowest, which would otherwise take most of the time.
QUICK = 15
# The published criteria get all the data, as in the paper.
UNSCREENED = {"screen": False, "find_relatives": False}
# The parts that every replicate gets.
ALWAYS = ("answer", "default")
Picks = dict[str, int | None]


def picks_of(g: admixk.Genotypes, names: list[str], suffix: str = "", **options: object) -> Picks:
    result = admixk.sweep(g, KS, folds=0, threads=1, criteria=names, **UNSCREENED, **options)
    return {name + suffix: k for name, k, _ in result.choices.rows() if name in names}


def answer(g: admixk.Genotypes) -> Picks:
    """These need no fit, so no range caps them. The published criteria had no labels, so these get none."""
    found = assess(without(g, "population"))
    eigen = {f"eigen_{level}": count_significant(found.spectrum.axes, level) + 1 for level in LEVELS}
    return {"recommended": found.answer.k, **eigen}


def independent(g: admixk.Genotypes, name: str, k: int) -> Picks:
    picks = picks_of(g, GIBBS)
    # As in the paper, DIC alone is told that the inbred scenario is inbred.
    told = picks_of(g, GIBBS, inbreeding=True) if name == "inbred" else picks
    return picks | {"dic_untold": picks["dic"], "dic": told["dic"]}


def correlated(g: admixk.Genotypes, name: str, k: int) -> Picks:
    return picks_of(g, GIBBS[1:], "_f", frequencies="correlated", effective_size=QUICK)


def surplus(g: admixk.Genotypes, name: str, k: int) -> Picks:
    """How many clusters stay occupied when there is one too many, under each prior on frequencies."""
    priors = {"occupied": "independent", "occupied_f": "correlated"}
    chains = {
        key: admixk.sample(g, k + 1, frequencies=prior, sweeps=3000, threads=1).chains
        for key, prior in priors.items()
    }
    return {key: table.sort("dic")["occupied_clusters"][0] for key, table in chains.items()}


def partitions(g: admixk.Genotypes, name: str, k: int) -> Picks:
    picks = picks_of(g, ["dirichlet_process"], "_told", expected_clusters=k)
    return picks | picks_of(g, ["dirichlet_process", "baps", "regularisation"])


SAMPLERS: dict[str, Callable[[admixk.Genotypes, str, int], Picks]] = {
    part.__name__: part for part in (independent, correlated, surplus, partitions)
}


def replicate(name: str, k: int, number: int, parts: list[str], with_folds: bool) -> list[dict]:
    started, g = time.process_time(), draw(name, k, number)
    records = []
    for part in parts:
        if part == "answer":
            picks = answer(g)
        elif part == "default":
            # The folds are half the time.
            result = admixk.sweep(g, KS, threads=1, folds=5 if with_folds else 0, **UNSCREENED)
            picks = dict(result.choices.select("criterion", "k").rows())
            picks = {name: pick for name, pick in picks.items() if with_folds or name != "cv"}
        else:
            picks = SAMPLERS[part](g, name, k)
        seconds, started = time.process_time() - started, time.process_time()
        records.append(
            {"cell": name, "k": k, "replicate": number, "part": part, "seconds": seconds, "picks": picks}
        )
    return records


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=50)
    parser.add_argument("--sampled", type=int, default=20, help="replicates that also get samplers and folds")
    parser.add_argument("--first", type=int, default=0, help="the first replicate's number")
    parser.add_argument("--parts", nargs="*", default=[*ALWAYS, *SAMPLERS], choices=[*ALWAYS, *SAMPLERS])
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "work/study")
    options = parser.parse_args()

    def remaining(records: list[dict]) -> list[tuple]:
        done, tasks = {(r["cell"], r["k"], r["replicate"], r["part"]) for r in records}, []
        for index in range(options.replicates):
            number, is_sampled = options.first + index, index < options.sampled
            for cell in PAPER + ADDED:
                wanted = [part for part in options.parts if part in ALWAYS or (is_sampled and cell in PAPER)]
                wanted = [part for part in wanted if part != "surplus" or cell == ("split", 3)]
                if parts := [part for part in wanted if (*cell, number, part) not in done]:
                    tasks.append((*cell, number, parts, is_sampled))
        return tasks

    records = run_all(replicate, remaining, options.out, options.workers)
    asked = range(options.first, options.first + options.replicates)
    summary = report([record for record in records if record["replicate"] in asked], options.out)
    recommended = summary.filter(method="recommended")["right"]
    sys.exit(
        not passes(
            [Mark("The recommendation on the paper's cells", right, least=0.945) for right in recommended]
        )
    )


if __name__ == "__main__":
    main()
