"""Each real set, scored with constants that were chosen without it: `python benches/left_out.py`.

Every constant is tried at other values, one at a time, on the real sets and on sets spliced from them. For
each real set, each constant then takes the value that did best on all the others. Of values that tie, it
takes the middle one. The form of the rule, the values that are tried and the screen did see all the sets.
"""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from types import ModuleType
from unittest import mock

import numpy as np
import polars as pl

import real_sets
import splicing
from admixk import Genotypes
from admixk.judging import assessment
from admixk.judging.answer import clines, judge, levels
from admixk.models.pca import held_out
from admixk.models.pca.subsample import Subsample
from answers import Truth, assess

Constant = tuple[ModuleType, str]
VALUES: dict[Constant, tuple[float, ...]] = {
    (held_out, "MIN_REPLICATION"): (3, 4, 5),
    (levels, "MAIN_SHARE"): (0.35, 0.5, 0.65),
    (levels, "MIN_STEP"): (1.75, 2.25, 2.75),
    (levels, "DISTINCT_GAP"): (0.6, 0.75, 0.9),
    (levels, "SLIGHT_FST"): (0.005, 0.01, 0.02),
    (levels, "MIN_TOLD_APART"): (0.6, 0.7, 0.8),
    (clines, "MAX_SITES"): (30, 60, 120),
    (clines, "MIN_Z"): (1.5, 2.25, 3),
    (clines, "MIN_PRECISION"): (0.6, 0.8, 0.9),
    (clines, "MIN_FADING"): (0.1, 0.2, 0.3),
    (clines, "MIN_SMOOTHNESS"): (0.35, 0.5, 0.65),
    (clines, "MIN_UNEXPLAINED"): (0.45, 0.55, 0.65),
    (clines, "MIN_KURTOSIS"): (5, 8, 12),
}
SPLICE_SEEDS = (1000, 1001)


def screened(g: Genotypes) -> Subsample:
    """The sample that a sweep would judge."""
    with mock.patch.object(assessment, "judge", wraps=judge) as spy:
        assess(g)
    return spy.call_args.args[0]


def from_source(name: str) -> Iterator[tuple[Genotypes, Truth]]:
    """The whole set first."""
    yield real_sets.read(name), Truth.of_real_set(name)
    for seed in SPLICE_SEEDS if name in splicing.SOURCES else ():
        for k in range(1, 9):
            if g := splicing.splice(name, k, seed):
                yield g, Truth.of_splice(k)


def is_right(judged: Subsample, g: Genotypes, truth: Truth, settings: dict[Constant, float]) -> bool:
    with ExitStack() as stack:
        for (module, name), value in settings.items():
            stack.enter_context(mock.patch.object(module, name, value))
        answer = judge(judged, g.individuals, is_subsampled=False).answer
    return answer.k in truth.ks and answer.verdict in truth.verdicts


def main() -> None:
    logging.disable(logging.WARNING)
    wholes = {}
    # Real sets x values, for each constant. A source's spliced sets together weigh as much as it does.
    scores = {constant: [] for constant in VALUES}
    for name in real_sets.all_sets():
        whole, *spliced = [(screened(g), g, truth) for g, truth in from_source(name)]
        wholes[name] = whole
        for constant, values in VALUES.items():
            right = np.array(
                [[is_right(*case, {constant: value}) for value in values] for case in (whole, *spliced)]
            )
            scores[constant].append(right[0] + right[1:].sum(0) / max(len(spliced), 1))

    rows = []
    for place, (name, whole) in enumerate(wholes.items()):
        chosen = {}
        for constant, values in VALUES.items():
            totals = np.delete(scores[constant], place, axis=0).sum(0)
            chosen[constant] = type(values[1])(
                np.median(np.compress(np.isclose(totals, totals.max()), values))
            )
        rows.append((name, name in real_sets.corpus(), is_right(*whole, chosen)))
    for (_, name), table in scores.items():
        print(name, np.sum(table, axis=0).round(1), sep="\t")
    results = pl.DataFrame(rows, ["name", "in_corpus", "right"], orient="row")
    print(
        results.group_by("in_corpus").agg(pl.len(), pl.col("right").sum()), results.filter(~pl.col("right"))
    )


if __name__ == "__main__":
    main()
