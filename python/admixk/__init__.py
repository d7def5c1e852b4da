"""How many ancestry clusters do your genotypes support?"""

from admixk.signals import guard_start_up as _guard_start_up

_guard_start_up()

import logging  # noqa: E402
from typing import TYPE_CHECKING  # noqa: E402

from admixk import lazy as _lazy  # noqa: E402

if TYPE_CHECKING:
    from admixk import plot, simulate
    from admixk._core import __version__
    from admixk.analyses.assign import assign, confusion
    from admixk.analyses.hybrids import hybrids
    from admixk.analyses.migration import Migration, migration
    from admixk.analyses.populations import diversity, fst
    from admixk.analyses.project import project
    from admixk.analyses.project.result import Projection
    from admixk.analyses.tess import tess
    from admixk.analyses.tess.result import Tess
    from admixk.data.export import write_genotypes, write_plink
    from admixk.data.filters import qc
    from admixk.data.genotypes import Genotypes
    from admixk.data.info import Info, info, relatives
    from admixk.data.merge import merge
    from admixk.data.reader import read
    from admixk.errors import AdmixkError
    from admixk.importers import import_runs
    from admixk.models.bootstrap import Uncertainty, bootstrap
    from admixk.models.fit import Fit, fit
    from admixk.models.options import Options
    from admixk.models.pca import Spectrum, pca
    from admixk.models.sampler import Samples, sample
    from admixk.models.spatial.construct import Layers, construct
    from admixk.models.spatial.distance import Distances, isolation_by_distance
    from admixk.models.spatial.spacemix import Geogenetic, spacemix
    from admixk.results.answer import Answer, Diagnosis
    from admixk.workflows.diagnosis import diagnose
    from admixk.workflows.estimator import Admixture
    from admixk.workflows.figures import style_clusters, write_figure
    from admixk.workflows.hierarchy import Hierarchy, hierarchy
    from admixk.workflows.load import load, write_report
    from admixk.workflows.result import SweepResult
    from admixk.workflows.sweep import fold_numbers, sweep

__all__ = [
    "AdmixkError",
    "Admixture",
    "Answer",
    "Diagnosis",
    "Distances",
    "Fit",
    "Genotypes",
    "Geogenetic",
    "Hierarchy",
    "Info",
    "Layers",
    "Migration",
    "Options",
    "Projection",
    "Samples",
    "Spectrum",
    "SweepResult",
    "Tess",
    "Uncertainty",
    "__version__",
    "assign",
    "bootstrap",
    "confusion",
    "construct",
    "diagnose",
    "diversity",
    "fit",
    "fold_numbers",
    "fst",
    "hierarchy",
    "hybrids",
    "import_runs",
    "info",
    "isolation_by_distance",
    "load",
    "merge",
    "migration",
    "pca",
    "plot",
    "project",
    "qc",
    "read",
    "relatives",
    "sample",
    "simulate",
    "spacemix",
    "style_clusters",
    "sweep",
    "tess",
    "write_figure",
    "write_genotypes",
    "write_plink",
    "write_report",
]

# Each name is imported when it is first used, so that a program waits only for what it needs.
_NAMES_BY_MODULE = {
    "_core": "__version__",
    "analyses.assign": "assign confusion",
    "analyses.hybrids": "hybrids",
    "analyses.migration": "Migration migration",
    "analyses.populations": "diversity fst",
    "analyses.project": "project",
    "analyses.project.result": "Projection",
    "analyses.tess": "tess",
    "analyses.tess.result": "Tess",
    "data.export": "write_genotypes write_plink",
    "data.filters": "qc",
    "data.genotypes": "Genotypes",
    "data.info": "Info info relatives",
    "data.merge": "merge",
    "data.reader": "read",
    "errors": "AdmixkError",
    "importers": "import_runs",
    "models.bootstrap": "Uncertainty bootstrap",
    "models.fit": "Fit fit",
    "models.options": "Options",
    "models.pca": "Spectrum pca",
    "models.sampler": "Samples sample",
    "models.spatial.construct": "Layers construct",
    "models.spatial.spacemix": "Geogenetic spacemix",
    "models.spatial.distance": "Distances isolation_by_distance",
    "results.answer": "Answer Diagnosis",
    "workflows.diagnosis": "diagnose",
    "workflows.estimator": "Admixture",
    "workflows.figures": "style_clusters write_figure",
    "workflows.hierarchy": "Hierarchy hierarchy",
    "workflows.load": "load write_report",
    "workflows.result": "SweepResult",
    "workflows.sweep": "fold_numbers sweep",
}

if not TYPE_CHECKING:
    __getattr__, __dir__ = _lazy.attach(__name__, _NAMES_BY_MODULE)

logging.getLogger(__name__).addHandler(logging.NullHandler())
