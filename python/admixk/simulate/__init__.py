"""Seeded simulators whose truth is known.

The defaults of `discrete` and `cline` are the two worlds of the tutorial "Choosing K in genetic
clustering" (Tidy Ecology, 2026).
"""

import sys

from admixk.simulate.genealogies import SCENARIOS, coalescent, scenario
from admixk.simulate.reads import reads
from admixk.simulate.sources import cline, discrete, islands, secondary_contact
from admixk.work.forking import protect

__all__ = [
    "SCENARIOS",
    "cline",
    "coalescent",
    "discrete",
    "islands",
    "reads",
    "scenario",
    "secondary_contact",
]


protect(sys.modules[__name__], __all__)
