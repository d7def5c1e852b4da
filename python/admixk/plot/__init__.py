"""Figures. Each function draws from a result or its table, on `ax` if given, and returns the figure.

`figure.savefig("name.svg")` writes SVG, PDF or PNG, with editable text. For a figure of your own whose
axes you passed in, `save` does the same. A cluster has the colour of its number in every figure.
"""

import sys

from admixk.plot.bars import ancestry
from admixk.plot.divergence import fst, informative_loci, tree
from admixk.plot.evidence import criteria, scree, stability, traces, verdict
from admixk.plot.hybrids import triangle
from admixk.plot.maps import map, pies
from admixk.plot.migration import migration_fit
from admixk.plot.points import distance, ordination, residuals
from admixk.plot.saving import save
from admixk.plot.style import colour
from admixk.work.forking import protect

__all__ = [
    "ancestry",
    "colour",
    "criteria",
    "distance",
    "fst",
    "informative_loci",
    "map",
    "migration_fit",
    "ordination",
    "pies",
    "residuals",
    "save",
    "scree",
    "stability",
    "traces",
    "tree",
    "triangle",
    "verdict",
]


protect(sys.modules[__name__], set(__all__) - {"colour", "save"})
