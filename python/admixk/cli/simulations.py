"""The commands that write simulated genotypes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from cyclopts import App, Parameter

import admixk
from admixk.arguments import number
from admixk.cli import display
from admixk.cli.flags import flags, parse_list, takes
from admixk.data.export import write_beagle
from admixk.simulate.reads import MAX_DEPTH

simulate = App(
    name="simulate",
    help="Write simulated genotypes as PLINK files or, with --depth, their likelihoods as a Beagle file.",
    default_parameter=Parameter(negative=()),
)


def _write(
    draw: Callable[..., admixk.Genotypes],
    out: Path,
    overwrite: bool = False,
    depth: str | None = None,
    error: float | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Draw the genotypes with the other options, and write them or their reads.

    Args:
        out: The files' path, without .bed or .beagle.gz.
        overwrite: Replace existing files.
        depth: Sequence at this mean depth, and write likelihoods. 0.5-8 rises from the first row to the last.
        error: With --depth, the chance that a read shows a wrong base. It is 0.01 by default.
    """
    if depth is None:
        if error is not None:
            raise admixk.AdmixkError("--error is that of reads, so it needs --depth.")
        g = draw(**options)
        return display.show_written(g, admixk.write_plink(g, out, overwrite=overwrite))
    first_depth, last_depth = _parse_depths(depth)
    g = draw(**options)
    depths = np.linspace(first_depth, last_depth, g.n_individuals)
    given: dict[str, Any] = {} if error is None else {"error": error}
    g = admixk.simulate.reads(g, depth=depths, seed=options["seed"], **given)
    return display.show_written(g, write_beagle(g, out, overwrite=overwrite))


def _parse_depths(text: str) -> tuple[float, float]:
    first, dash, last = text.partition("-")
    try:
        depths = float(first), float(last if dash else first)
    except ValueError:
        raise admixk.AdmixkError(f"--depth takes a number or a range such as 0.5-8, not {text!r}.") from None
    return number("--depth", depths[0], 0, MAX_DEPTH), number("--depth", depths[1], 0, MAX_DEPTH)


WRITING = flags(_write, "out overwrite depth error")
COMMON = [*flags(admixk.simulate.discrete, "n_loci missing seed"), *WRITING]


@simulate.default
@simulate.command
@takes(COMMON, flags(admixk.simulate.discrete, "n_individuals k fst admixed alpha"))
def discrete(**options: Any) -> dict[str, Any]:
    """Discrete sources with admixed individuals."""
    return _write(admixk.simulate.discrete, **options)


@simulate.command
@takes(
    COMMON,
    flags(
        admixk.simulate.cline, "demes rows barrier sampled per_deme deme_size generations migration mutation"
    ),
)
def cline(**options: Any) -> dict[str, Any]:
    """A stepping-stone cline: a gradient with no clusters in it."""
    if options["sampled"] is not None:
        options["sampled"] = parse_list(options["sampled"], "--sampled")
    return _write(admixk.simulate.cline, **options)


@simulate.command
@takes(
    COMMON, flags(admixk.simulate.discrete, "n_individuals fst"), flags(admixk.simulate.islands, "k spread")
)
def islands(**options: Any) -> dict[str, Any]:
    """Discrete sources, each over its own territory."""
    return _write(admixk.simulate.islands, **options)


@simulate.command
@takes(
    COMMON,
    flags(admixk.simulate.discrete, "n_individuals fst"),
    flags(admixk.simulate.secondary_contact, "width"),
)
def contact(**options: Any) -> dict[str, Any]:
    """Secondary contact: two sources and their hybrid zone, in a unit square."""
    return _write(admixk.simulate.secondary_contact, **options)


@simulate.command
@takes(flags(admixk.simulate.discrete, "k seed"), WRITING)
def coalescent(*, scenario: str = "split", **options: Any) -> dict[str, Any]:
    """A scenario of Gao, Bryc & Bustamante (2011). Needs the extra admixk[coalescent].

    Args:
        scenario: split, tree, m0.5, m2, m10, inbred, n10, loci10 or t0.05.
    """
    return _write(partial(admixk.simulate.scenario, scenario), **options)
