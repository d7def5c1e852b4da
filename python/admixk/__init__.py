"""How many ancestry clusters do your genotypes support?"""

import logging

from admixk import simulate
from admixk._core import __version__
from admixk.diagnosis import diagnose
from admixk.diagnosis.distance import Distances, isolation_by_distance
from admixk.errors import AdmixkError
from admixk.export import write_plink
from admixk.fitting import Fit, fit
from admixk.folds import fold_numbers
from admixk.genotypes import Genotypes
from admixk.hierarchical import Hierarchy, hierarchy
from admixk.inspection import Info, info, relatives
from admixk.options import Options
from admixk.quality import qc
from admixk.readers import read
from admixk.result import SweepResult, load
from admixk.sampling import Samples, sample
from admixk.spatial import Geogenetic, Layers, construct, spacemix
from admixk.spectrum import Spectrum, pca
from admixk.sweeping import sweep
from admixk.verdicts import Diagnosis

__all__ = [
    "AdmixkError",
    "Diagnosis",
    "Distances",
    "Fit",
    "Genotypes",
    "Geogenetic",
    "Hierarchy",
    "Info",
    "Layers",
    "Options",
    "Samples",
    "Spectrum",
    "SweepResult",
    "__version__",
    "construct",
    "diagnose",
    "fit",
    "fold_numbers",
    "hierarchy",
    "info",
    "isolation_by_distance",
    "load",
    "pca",
    "qc",
    "read",
    "relatives",
    "sample",
    "simulate",
    "spacemix",
    "sweep",
    "write_plink",
]

logging.getLogger(__name__).addHandler(logging.NullHandler())
