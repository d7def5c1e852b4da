"""How many ancestry clusters do your genotypes support?"""

import logging

from admixk import simulate
from admixk._core import __version__
from admixk.errors import AdmixkError
from admixk.export import write_plink
from admixk.fitting import Fit, fit
from admixk.folds import fold_numbers
from admixk.genotypes import Genotypes
from admixk.inspection import Info, info, relatives
from admixk.quality import qc
from admixk.readers import read
from admixk.result import SweepResult, load
from admixk.sweeping import sweep

__all__ = [
    "AdmixkError",
    "Fit",
    "Genotypes",
    "Info",
    "SweepResult",
    "__version__",
    "fit",
    "fold_numbers",
    "info",
    "load",
    "qc",
    "read",
    "relatives",
    "simulate",
    "sweep",
    "write_plink",
]

logging.getLogger(__name__).addHandler(logging.NullHandler())
