"""How many ancestry clusters do your genotypes support?"""

import gc
import sys

from admixk.signals import guard_start_up as _guard_start_up

_guard_start_up()

# An import makes many objects and no garbage, so the collector's passes over them are a tenth of its time
# for nothing.
_was_collecting = gc.isenabled()
gc.disable()
try:
    import logging

    from admixk import plot, simulate
    from admixk._core import __version__
    from admixk.data.export import write_genotypes, write_plink
    from admixk.data.filters import qc
    from admixk.data.genotypes import Genotypes
    from admixk.data.inspection import Info, info
    from admixk.data.merging import merge
    from admixk.data.reading import read
    from admixk.data.relatives import relatives
    from admixk.errors import AdmixkError
    from admixk.models.fitting import Fit, fit
    from admixk.models.options import Options
    from admixk.models.pca import pca
    from admixk.models.pca.components import Spectrum
    from admixk.models.resampling import Uncertainty, bootstrap
    from admixk.models.sampling import Samples, sample
    from admixk.models.spatial import Geogenetic, Layers, construct, spacemix
    from admixk.models.spatial.distance import Distances, isolation_by_distance
    from admixk.results.answers import Answer
    from admixk.results.verdicts import Diagnosis
    from admixk.work.forking import protect
    from admixk.workflows import estimator as _estimator
    from admixk.workflows.assigning import assign, confusion
    from admixk.workflows.diagnosing import diagnose
    from admixk.workflows.drawing import style_clusters, write_figure
    from admixk.workflows.estimator import Admixture
    from admixk.workflows.folding import fold_numbers
    from admixk.workflows.hierarchical import Hierarchy, hierarchy
    from admixk.workflows.hybrids import hybrids
    from admixk.workflows.importing import import_runs
    from admixk.workflows.loading import load, write_report
    from admixk.workflows.migration import Migration, migration
    from admixk.workflows.populations import diversity, fst
    from admixk.workflows.projecting import Projection, project
    from admixk.workflows.result import SweepResult
    from admixk.workflows.sweeping import sweep
    from admixk.workflows.tess import Tess, tess
finally:
    if _was_collecting:
        # This moves the new objects among the old ones at no cost, or the first pass would visit them all.
        if not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()
        gc.enable()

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

# The one seam at which calls from a forked process are passed on. Whatever uses Polars goes through it.
protect(sys.modules[__name__], __all__)
protect(simulate, simulate.__all__)
protect(plot, set(plot.__all__) - {"colour", "save"})
protect(Genotypes, ["from_array", "alleles"])
protect(Info, ["save"])
protect(Migration, ["save"])
protect(Projection, ["ancestry", "save", "table"])
protect(
    SweepResult,
    [
        "alleles",
        "ancestry",
        "clusters",
        "components",
        "mean_ancestry",
        "migration",
        "posterior",
        "save",
        "report",
        "shown_q",
        "_repr_html_",
    ],
)
protect(Tess, ["ancestry", "coordinates", "outliers", "placed", "predict", "save", "surface"])
protect(_estimator, ["fit_to", "ancestry_in", "score_of"])

logging.getLogger(__name__).addHandler(logging.NullHandler())
