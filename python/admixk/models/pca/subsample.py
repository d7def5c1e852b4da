"""The individuals and loci that principal components are found in, with those components."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from admixk.arrays import Floats, Indices
from admixk.data.markers import Markers
from admixk.models.pca.axes import Axes, find_axes
from admixk.models.pca.covariance import Covariance
from admixk.models.pca.held_out import Replication


@dataclass(frozen=True, eq=False)
class Judged:
    """The sample of the data that is judged. Its covariance and axes are computed when first needed.

    Attributes:
        artefacts: Patterns over its individuals that are known not to be ancestry.
        inherited: Its covariance, if that follows from the covariance of a sample with more loci.
    """

    markers: Markers
    artefacts: tuple[Floats, ...] = ()
    inherited: Covariance | None = None

    @cached_property
    def covariance(self) -> Covariance:
        return self.inherited or Covariance(self.markers.calls, self.markers.threads, self.artefacts)

    @cached_property
    def axes(self) -> Axes:
        return find_axes(self.covariance)

    @cached_property
    def replication(self) -> Replication:
        return Replication.of(self.covariance, self.axes)

    @property
    def unlinked(self) -> "Judged":
        return self._pruned or self

    @cached_property
    def _pruned(self) -> "Judged | None":
        """None if no locus is pruned. A sample that held itself would keep its matrices after its use."""
        markers = self.markers.unlinked()
        return self._at(markers) if markers.calls.n_loci < self.markers.calls.n_loci else None

    @property
    def varies(self) -> bool:
        """Whether the individuals differ. Clones do not, though their heterozygous loci count as varying."""
        return len(self.markers.rows) > 1 and self.markers.calls.n_loci > 0 and self.axes.total > 1e-6

    @property
    def is_testable(self) -> bool:
        return self.varies and self.axes.n_tested > 0

    def without_individuals(self, positions: Indices) -> "Judged":
        kept = np.setdiff1d(np.arange(len(self.markers.rows)), positions)
        return Judged(self.markers.keep(kept), tuple(artefact[kept] for artefact in self.artefacts))

    def without_loci(self, loci: Indices) -> "Judged":
        """`loci` count among all those of the data."""
        kept = np.flatnonzero(~np.isin(self.markers.loci, loci))
        return self._at(self.markers.keep_loci(kept))

    def _at(self, markers: Markers) -> "Judged":
        """`markers` has some of its loci, in the same order."""
        kept = np.flatnonzero(np.isin(self.markers.loci, markers.loci))
        return Judged(markers, self.artefacts, self.covariance.at_loci(kept))
