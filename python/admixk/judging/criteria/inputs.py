"""What the criteria that go back to the genotypes are given."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import Floats
from admixk.data.genotypes import Genotypes
from admixk.data.low_depth import independent_copies
from admixk.data.markers import Markers
from admixk.errors import AdmixkError
from admixk.models.options import Options
from admixk.notes.models import OneCopyUsed
from admixk.work import Runner

if TYPE_CHECKING:
    from admixk.judging.assessment import Assessment
# The partition models take 16 bytes, and up to a microsecond in all, for each genotype. A judgement: this
# holds them to 160 MB and about ten seconds.
MAX_PARTITIONED_GENOTYPES = 10_000_000
# A judgement: however many individuals there are, fewer loci would hardly assign them.
MIN_PARTITIONED_LOCI = 100


@dataclass(frozen=True)
class Inputs:
    """What a `GenotypeCriterion` is given.

    Attributes:
        g: The individuals and loci that were fitted.
        called: Which of those individuals have calls.
        assessment: The screen and the answer. Its rows and loci count among all the sweep's genotypes,
            with those that were set aside.
        ancestries: For each K, every start's Q, the best first.
    """

    g: Genotypes
    called: NDArray[np.bool_]
    assessment: "Assessment"
    ancestries: dict[int, list[Floats]]
    options: Options
    seed: int
    runner: Runner

    @cached_property
    def markers(self) -> Markers:
        """The individuals with calls, at the loci that vary."""
        return Markers.of(self.g, self.called, self.runner.threads)

    @cached_property
    def partitioned(self) -> Markers:
        """The markers, thinned to as many loci as the partition models can afford."""
        affordable = MAX_PARTITIONED_GENOTYPES // len(self.markers.rows)
        return self.markers.at_most(self.g.n_individuals, max(affordable, MIN_PARTITIONED_LOCI))

    @property
    def copies_note(self) -> str:
        return f" {OneCopyUsed().sentence()}" if self.g.has_likelihoods else ""

    @property
    def data_note(self) -> str:
        """What the partition models were not given."""
        n_loci = self.partitioned.calls.n_loci
        thinned = f" It used {n_loci:,} evenly spaced loci." if n_loci < self.markers.calls.n_loci else ""
        return thinned + self.copies_note

    def partition(self, model: str, ks: list[int], *settings: object) -> Any:
        """Run the method `model` of `_core.Partitioner`, once from the best fit at each of `ks`.

        What it returns is stored, so that a resumed sweep does not run it again.
        """
        markers = self.partitioned
        calls = independent_copies(markers.calls, self.runner.threads)
        if calls.n_loci == 0:
            raise AdmixkError("no locus varies")
        starts = [(k, self.ancestries[k][0][markers.rows].argmax(axis=1).tolist()) for k in ks]
        method = getattr(_core.Partitioner(calls, self.seed, self.runner.threads), model)
        basis = (self.seed, starts, settings)
        stored = self.runner.remember(model, basis, lambda: {"found": method(starts, *settings)})
        return stored["found"]
