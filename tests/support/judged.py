"""Small worlds made with NumPy alone, and the judge without a sweep."""

from dataclasses import replace
from unittest import mock

import numpy as np
import polars as pl

from admixk import Genotypes
from admixk.data.genotypes import find_called
from admixk.judging import assessment


def assess(g, screen=True, threads=1):
    g = g if isinstance(g, Genotypes) else Genotypes.from_array(g)
    return assessment.assess(g, find_called(g, 1), screen=screen, find_relatives=False, threads=threads)


def screened(g):
    """The sample that is judged."""
    with mock.patch.object(assessment, "judge", wraps=assessment.judge) as judge:
        assess(g)
    return judge.call_args.args[0]


def drifted(random, p, fst):
    return random.beta(p * (1 / fst - 1), (1 - p) * (1 / fst - 1)).clip(1e-6, 1 - 1e-6)


def sampled(random, frequencies, sizes):
    return random.binomial(2, np.repeat(frequencies, sizes, axis=0))


def islands(random, sizes, n_loci, fst):
    p = random.uniform(0.1, 0.9, n_loci)
    return sampled(random, [drifted(random, p, f) for f in np.broadcast_to(fst, len(sizes))], sizes)


def with_columns(g, **columns):
    return replace(g, individuals=g.individuals.with_columns(pl.Series(n, v) for n, v in columns.items()))


def on_one_contig(g):
    return replace(g, loci=g.loci.with_columns(contig=pl.lit("1"), position=pl.int_range(1, g.n_loci + 1)))
