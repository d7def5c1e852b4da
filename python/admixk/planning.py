"""What a sweep is to run, and its record of the data and settings."""

import hashlib
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.checks import Start, check_k, check_start
from admixk.errors import AdmixkError
from admixk.genotypes import Genotypes
from admixk.runs import Job, Role

DEFAULT_LARGEST_K = 8

Init = Callable[[int, Role, int], Start]


def check_ks(k: int | Iterable[int] | None, largest: int) -> list[int]:
    if k is None:
        return list(range(1, min(DEFAULT_LARGEST_K, largest) + 1))
    # The slice keeps a mistyped, enormous range from being listed before it is refused.
    values = islice(k, 100_000) if isinstance(k, Iterable) and not isinstance(k, str) else [k]
    ks = sorted({check_k(value, largest) for value in values})
    if not ks:
        raise AdmixkError("k is empty. Give at least one value, such as k=range(1, 9).")
    return ks


def list_jobs(g: Genotypes, ks: list[int], counts: dict[Role, int], init: Init | None) -> list[Job]:
    if init is not None and not callable(init):
        raise AdmixkError('In a sweep, init is a function of (K, "start" or "fold", number from 1).')
    return [
        Job(k, role, number, None if init is None else check_start(init(k, role, number), g, k))
        for k in ks
        for role, count in counts.items()
        for number in range(1, count + 1)
    ]


def describe(
    g: Genotypes, called: NDArray[np.bool_], settings: dict[str, Any], threads: int
) -> dict[str, Any]:
    """The `info` of a result."""
    called_loci = g.calls.locus_totals(threads)[:, 0] > 0
    loci = g.loci.select("locus", "contig", "position", pl.col("alleles").list.join("\t"))
    return {
        "package_version": _core.__version__,
        "name": g.name,
        "input": {
            "path": g.source,
            "layout": g.layout,
            "checksum": g.calls.checksum(),
            "samples_checksum": hashlib.sha256(repr(g.individuals.rows()).encode()).hexdigest(),
            "loci_checksum": hashlib.sha256(loci.write_csv().encode()).hexdigest(),
            "n_individuals": g.n_individuals,
            "n_loci": g.n_loci,
            "n_free_frequencies": int((g.calls.n_alleles()[called_loci] - 1).sum()),
            "individuals_without_calls": g.individuals["individual"].filter(~called).to_list(),
        },
        "filters": list(g.filters),
        "settings": settings,
        "notes": list(g.notes),
    }
