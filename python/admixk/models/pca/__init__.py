"""Principal components, with tests of which are real. The screen and the answer are read from them."""

from admixk import _core
from admixk.arguments import check_threads, whole_number
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called
from admixk.data.markers import in_canonical_order
from admixk.models.numerics import one_numpy_thread
from admixk.models.pca import subsample
from admixk.models.pca.axes import MAX_AXES, find_axes
from admixk.models.pca.components import N_AXES, Spectrum, tabulate
from admixk.models.pca.held_out import Replication
from admixk.models.pca.subsample import Judged


def pca(g: Genotypes, n_axes: int = N_AXES, *, threads: int | None = None) -> Spectrum:
    """The leading principal components, with a Tracy-Widom test of each. Nothing is screened out.

    Loci in linkage disequilibrium are pruned first. Above 1,200 individuals the axes come from a sample that
    keeps small groups, and everybody is projected on them.
    """
    threads = check_threads(threads)
    n_axes = whole_number("n_axes", n_axes, 1, _core.MAX_K)
    g = qc(g)
    whole, order = in_canonical_order(g, find_called(g, threads), threads)
    ids = g.individuals["individual"]
    with one_numpy_thread():
        judged = Judged(subsample.draw(whole, order)).unlinked
        if not judged.varies:
            return Spectrum.empty(ids)
        axes = find_axes(judged.covariance, max(n_axes, MAX_AXES))
        n_confirmed = Replication.of(judged.covariance, axes).n_axes
        return tabulate(judged, axes, n_confirmed, n_axes, whole, subsample.sparse_rows(whole), ids)
