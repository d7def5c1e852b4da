"""The verdict: is there a gradient, and is there a break that a gradient does not explain?

The thresholds were tuned on simulated worlds. `docs/diagnosis.md` gives the rule and its accuracy.
"""

import numpy as np
import polars as pl

from admixk.diagnosis.barriers import Landscape
from admixk.diagnosis.likeness import Likeness
from admixk.diagnosis.ordination import Shape

ARCH, SUSPECT_ARCH = 3.0, 2.5
GRADIENT = 3.3
CHAIN, LINKS = 0.67, 2
JUMP = 0.015
ONE_SPOT = 0.15
SMALLEST_GROUP, MINORITY = 5, 1 / 12
# Below this strength a gradient's arch would be lost in noise. Above the next, it would be a chain of axes.
FAINT, STRONG = 5.5, 30.0

NOT_POPULATIONS = "The sweep's clusters are arbitrary cuts of it: do not report them as populations."
ADD_PLACES = "Coordinates in the sample sheet would settle it."


def decide(likeness: Likeness, shape: Shape, landscape: Landscape | None) -> tuple[str, str]:
    is_chain = shape.links >= LINKS and shape.chain > CHAIN
    signs = {
        "neighbours in space are more alike than mixed sources would make them": bool(
            landscape and landscape.gradient > GRADIENT
        ),
        "the groups line up in a chain": is_chain,
        "the ordination bends as a gradient's does": shape.arch > ARCH,
    }
    gradient = " and ".join([sign for sign, holds in signs.items() if holds][:2])
    if not gradient:
        return _without_gradient(likeness, shape, landscape)
    if landscape and landscape.jump > JUMP:
        return (
            "clusters_and_cline",
            (
                "There are real boundaries, with gradual change between them. The gradient shows in that"
                f" {gradient}. But pairs across a boundary differ more than pairs as far apart on one side:"
                f" the jump makes {landscape.jump_size:.0%} of their divergence. Some of the sweep's clusters"
                " may still be cuts of the gradient."
            ),
        )
    if not landscape and (shape.pieces is not None or (likeness.strength > STRONG and not is_chain)):
        return (
            "clusters_and_cline",
            (
                f"There are distinct groups, and gradual change as well: {gradient}. The space between the"
                f" groups may be a barrier, or a stretch of the gradient that was not sampled. {ADD_PLACES}"
            ),
        )
    # The tests for a break pass over small groups, but a gradient's deepest split is near its middle.
    if SMALLEST_GROUP <= (few := int(np.bincount(likeness.clumps(2)).min())) < MINORITY * likeness.n:
        return (
            "clusters_and_cline",
            (
                f"A group of {few} individuals stands far apart: perhaps another population or species, or a"
                f" large family. Among the rest the genotypes change gradually: {gradient}. The sweep's other"
                " clusters may be cuts of that gradient."
            ),
        )
    # An arch or a chain shows a gradient, but not that it follows the coordinates.
    along = " with distance" if landscape and landscape.gradient > GRADIENT else ""
    unbroken = "no boundary adds a jump to what distance explains" if landscape else "there is no gap in it"
    return "cline", f"The genotypes change gradually{along}: {gradient}, and {unbroken}. {NOT_POPULATIONS}"


def _without_gradient(likeness: Likeness, shape: Shape, landscape: Landscape | None) -> tuple[str, str]:
    if likeness.n_axes == 0:
        also = ", and neighbours are no more alike than others" if landscape else ""
        return (
            "unstructured",
            (
                f"Nothing sets any group apart{also}. Structure too faint for this many loci and individuals"
                " is still possible."
            ),
        )
    if landscape and landscape.extent < ONE_SPOT:
        return (
            "unclear",
            (
                "The groups differ, but each was sampled at about one spot, and a gradient sampled so would"
                " look the same. Sampling across each group's range, and between the groups, would settle it."
            ),
        )
    if not landscape and (likeness.strength < FAINT or shape.arch > SUSPECT_ARCH):
        doubt = (
            "it is too faint to tell distinct sources from a gradient"
            if likeness.strength < FAINT
            else "the ordination has a slight bend, which may be a gradient's or may be chance"
        )
        return (
            "unclear",
            (
                f"There is structure, but {doubt}. More loci would settle it, or coordinates in the sample"
                " sheet."
            ),
        )
    grounds = (
        "Neighbours are no more alike than their ancestry explains."
        if landscape
        else "Without coordinates, a gradient that was sampled at a few distant spots would look the same."
    )
    return (
        "clusters",
        (
            f"The individuals come from {likeness.n_axes + 1} distinct sources, or are mixtures of them, with"
            f" no sign of a gradient. {grounds}"
        ),
    )


def tests(likeness: Likeness, shape: Shape, landscape: Landscape | None) -> pl.DataFrame:
    rows = [
        ("axes", likeness.n_axes, 0, "structure"),
        ("strength", likeness.strength, FAINT, "enough signal to see an arch"),
        ("arch", shape.arch, ARCH, "a gradient"),
        ("chain", shape.chain, CHAIN, "a gradient, with links"),
        ("links", shape.links, LINKS - 1, "a gradient, with chain"),
        ("gap", shape.gap, 1, "a break"),
    ]
    if landscape:
        rows += [
            ("neighbours", landscape.gradient, GRADIENT, "a gradient"),
            ("jump", landscape.jump, JUMP, "a break that distance does not explain"),
            ("extent", min(landscape.extent, 1), ONE_SPOT, "clusters sampled over an area"),
        ]
    schema = {"test": pl.String, "value": pl.Float64, "threshold": pl.Float64, "above_means": pl.String}
    return pl.DataFrame(rows, schema, orient="row").with_columns(
        is_above=pl.col("value") > pl.col("threshold")
    )
