"""The PCA of Patterson, Price & Reich (2006), of everybody and all loci. `docs/pca.md` defines it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from admixk import _core
from admixk.arguments import check_threads, whole_number
from admixk.arrays import Floats, evenly_spaced
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, find_called
from admixk.data.matching import check_names, share_loci
from admixk.errors import AdmixkError, counted, listing
from admixk.inputs import FromFiles
from admixk.models.pca.axes import LEVEL, N_AXES, NEGLIGIBLE, count_to_last, signals_of, statistic, tail
from admixk.notes import Note, sentences, warn_all
from admixk.work.forking import protecting

# The values of the column `reading`.
SIGNIFICANT = "significant"
NOISE = "not significant"
# The members that set the scale of a projection, which bounds its cost.
MAX_SCALING_MEMBERS = 300


class Decomposition(NamedTuple):
    """A PCA without its loadings, which are the standardised calls times the `duals`."""

    axes: pl.DataFrame
    components: pl.DataFrame
    notes: list[Note]
    duals: Floats


def decompose(g: Genotypes, threads: int, n_axes: int = N_AXES) -> Decomposition:
    """There are fewer axes if the data have fewer, and none if nobody differs."""
    called = find_called(g, threads)
    n_free = int(called.sum()) - 1
    found, vectors, converged, trace, later_squares = _core.pca(g.calls, n_axes, threads)
    n_axes = min(int((np.array(found) > NEGLIGIBLE * max(found[0], 1)).sum()), n_free)
    values, vectors = np.array(found[:n_axes]), vectors[:, :n_axes]
    scores = np.where(called[:, None], vectors * np.sqrt(values * n_free / trace), np.nan)
    axes = _test_axes(values, trace, later_squares, n_free)
    notes = []
    if rough := [f"PC{axis + 1}" for axis in range(n_axes) if not converged[axis]]:
        text = f"In so large a sample, components too alike in variance are approximate: {listing(rough)}."
        notes.append(Note("components_approximate", text, rough))
    components = _with_scores(g.individuals.select("individual"), scores)
    return Decomposition(axes, components, notes, vectors / np.sqrt(values))


def _test_axes(values: Floats, trace: float, later_squares: float, n_free: int) -> pl.DataFrame:
    """The paper's test of each eigenvalue among those from it on. Too few or too equal ones allow none."""
    n_left = n_free - np.arange(len(values), dtype=np.float64)
    sums = trace - np.cumsum(values) + values
    squares = later_squares + np.cumsum(values[::-1] ** 2)[::-1]
    excess = n_left * squares - sums**2
    n_markers = (n_left + 2) * sums**2 / np.where(excess > NEGLIGIBLE * sums**2, excess, np.nan)
    statistics = statistic(n_left * values / sums, n_left, n_markers)
    p_values = tail(statistics)
    n_significant = count_to_last(p_values < LEVEL)
    columns = {
        "axis": np.arange(1, len(values) + 1),
        "eigenvalue": values * n_free / trace,
        "variance_share": values / trace,
        "effective_markers": n_markers,
        "tracy_widom": statistics,
        "p_value": p_values,
        "reading": np.where(np.arange(len(values)) < n_significant, SIGNIFICANT, NOISE),
    }
    return pl.DataFrame(columns, nan_to_null=True)


def _with_scores(labels: pl.DataFrame, scores: Floats) -> pl.DataFrame:
    return labels.hstack([pl.Series(f"pc{n}", each, nan_to_null=True) for n, each in enumerate(scores.T, 1)])


def _slopes(x: Floats, y: Floats) -> Floats:
    """Of each column of y on that of x, through the origin, in the rows that have a y. NaN if none has."""
    x, y = (each[~np.isnan(y[:, 0])] for each in (x, y))
    with np.errstate(invalid="ignore"):
        slopes: Floats = (x * y).sum(axis=0) / (x * x).sum(axis=0)
    return slopes


@protecting("project")
@dataclass(frozen=True, eq=False)
class Spectrum(FromFiles):
    """What `pca` found. `docs/pca.md` defines the columns.

    Attributes:
        axes: A row per axis, with its `variance_share` and the `p_value` of Tracy-Widom's test.
        components: A row per individual: its id, and `pc1`, `pc2` and so on. They are null without calls.
        individuals: Their ids and their columns of the sample sheet, by which a figure colours them.
        loadings: A row per `locus` and its counted `allele`, or per allele if a locus has over two.
        notes: Whatever is approximate.
    """

    axes: pl.DataFrame
    components: pl.DataFrame = field(repr=False)
    individuals: pl.DataFrame = field(repr=False)
    loadings: pl.DataFrame = field(repr=False)
    notes: list[str]
    _g: Genotypes = field(repr=False)

    def project(self, new: Genotypes, *, threads: int | None = None) -> pl.DataFrame:
        """The components of new individuals, by least squares over their calls, corrected for shrinkage.

        Loci are matched as in `admixk.project`. One with the id and the calls of a member gets its row.
        """
        threads = check_threads(threads)
        new, g = qc(new), self._g
        if self.axes.is_empty():
            raise AdmixkError("These individuals do not differ, so there is no axis to project on.")
        warn_all(check_names(new, g.loci, g.filters))
        shared = share_loci(new, g.loci)
        loadings, rows = self.loadings[:, 2:].to_numpy(), shared.rows.tolist()
        plain = _core.pca_projection(g.calls, loadings, shared.g.calls, rows, shared.places.tolist(), threads)

        # Some members are projected too. They set the scale, as their missing calls drew their own scores in.
        ids, own_ids = new.individuals["individual"], g.individuals["individual"]
        namesakes = ids.is_in(own_ids.implode()).arg_true().to_numpy()
        members = ids[namesakes].cast(pl.Enum(own_ids)).to_physical().to_numpy().tolist()
        members += evenly_spaced(len(own_ids), MAX_SCALING_MEMBERS).tolist()
        calls = g.calls.select_loci(rows).select_individuals(members, threads)
        places = [place for count in calls.n_alleles().tolist() for place in range(count)]
        theirs = _core.pca_projection(g.calls, loadings, calls, rows, places, threads)
        own = self.components[members, 1:].to_numpy()
        n = len(namesakes)
        scores = plain / _slopes(own[n:], theirs[n:]) / self._shrinkage()
        # Members shaped the axes, and so do not shrink. A namesake is one if the two project alike.
        is_member = np.isclose(plain[namesakes], theirs[:n], atol=1e-4).all(axis=1)
        scores[namesakes[is_member]] = own[:n][is_member]

        warn_all(shared.notes)
        if unplaced := ids.filter(np.isnan(scores[:, 0])).to_list():
            text = f"Too few calls to project {counted(len(unplaced), 'individual')}: {listing(unplaced)}."
            warn_all([Note("not_projected", text, unplaced)])
        return _with_scores(ids.to_frame(), scores)

    def _shrinkage(self) -> Floats:
        """A newcomer's score as a share of a member's, which its own noise adds to (Lee et al. 2010)."""
        values = self.axes["eigenvalue"].to_numpy()
        n_free = self.components["pc1"].count() - 1
        # The noise is what follows the significant axes, or all but the last.
        n_real = min(int((self.axes["reading"] == SIGNIFICANT).sum()), len(values) - 1)
        noise = (n_free - values[:n_real].sum()) / (n_free - n_real)
        aspect_ratio = (n_free - n_real) / (self.axes["effective_markers"][n_real] or np.inf)
        signals = signals_of(values, noise, aspect_ratio)
        return np.where(signals > 0, signals / (signals + noise), 1)


def pca(g: Genotypes, n_axes: int = N_AXES, *, threads: int | None = None) -> Spectrum:
    """The textbook's principal components, of everybody and all loci. Nothing is screened out or pruned.

    Args:
        g: The genotypes.
        n_axes: How many components to compute.
        threads: By default, one per available core.
    """
    threads = check_threads(threads)
    n_axes = whole_number("n_axes", n_axes, 1, _core.MAX_K)
    g = qc(g)
    found = decompose(g, threads, n_axes)
    alleles = pl.col("alleles")
    with_column = pl.when(alleles.list.len() == 2).then(alleles.list.tail(1)).otherwise(alleles)
    labels = g.loci.select("locus", allele=with_column).explode("allele")
    if found.duals.size:
        labels = _with_scores(labels, _core.pca_loadings(g.calls, found.duals, threads))
    return Spectrum(found.axes, found.components, g.individuals, labels, sentences(warn_all(found.notes)), g)
