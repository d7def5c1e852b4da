"""The genetic distances between the nodes that have samples."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from admixk import _core
from admixk.arrays import Floats, Indices
from admixk.errors import AdmixkError, counted, listing
from admixk.notes import Note

# The model takes all distances to be equally sure. So a node is left out if it has calls at less than this
# share of the loci that is usual for a node. A judgement: its distances would be three times as noisy.
MIN_CALLED_SHARE = 0.1
# The same for a pair, which is at that share of the loci if both of its nodes are barely kept.
MIN_SHARED_SHARE = MIN_CALLED_SHARE**2
# Directions with less than this share of the largest variance are rounding error.
MIN_EIGENVALUE = 1e-12


@dataclass(frozen=True)
class Observed:
    """The data, as the model sees them.

    Attributes:
        nodes: Those that have samples.
        individuals: The number at each.
        sizes: The same in diploids that are called, as a harmonic mean over loci.
        distances: Mean squared differences of standardised frequencies, over the loci that a pair shares.
        n_loci: Those that vary. Each counts its alleles less one.
    """

    nodes: Indices
    individuals: Indices
    sizes: Floats
    distances: Floats
    n_loci: float
    notes: list[Note]

    @staticmethod
    def of(calls: _core.Calls, homes: Indices, ids: pl.Series, threads: int) -> "Observed":
        """`homes` has each individual's node."""
        nodes, labels, individuals = np.unique(homes, return_inverse=True, return_counts=True)
        squares, shared, reciprocal_copies, n_loci = _core.group_distances(calls, labels.tolist(), threads)
        if not squares.any():
            raise AdmixkError("No locus differs between the sites, so there are no distances to fit.")
        notes: list[Note] = []
        n_called = shared.diagonal()
        usual = np.median(n_called[n_called > 0])
        is_kept = n_called >= MIN_CALLED_SHARE * usual
        if not is_kept.all():
            left_out = ids.filter(~is_kept[labels])
            text = (
                f"The migration surface leaves out {counted(len(left_out), 'individual')} with too few calls"
                f" to measure distances: {listing(left_out)}."
            )
            notes.append(Note("poorly_called", text))
        sizes = n_called[is_kept] / np.array(reciprocal_copies)[is_kept] / 2

        kept = np.ix_(is_kept, is_kept)
        is_known = shared[kept] >= MIN_SHARED_SHARE * usual
        distances = np.where(is_known, squares[kept] / shared[kept].clip(min=1), 0)
        if not is_known.all():
            n_pairs = int((~is_known).sum()) // 2
            text = (
                f"{counted(n_pairs, 'pair')} of sampled nodes share too few loci for a distance, so the"
                " migration surface gives them the mean of their other distances."
            )
            notes.append(Note("no_shared_loci", text))
            means = distances.sum(axis=1) / (is_known.sum(axis=1) - 1).clip(min=1)
            distances = np.where(is_known, distances, (means[:, None] + means) / 2)
        return Observed(nodes[is_kept], individuals[is_kept], sizes, distances, n_loci, notes)

    def root(self) -> Floats:
        """Points that have these distances, by classical scaling: their products are the covariance.

        With missing calls there may be no such points, and these are the nearest.
        """
        centred = self.distances - self.distances.mean(axis=0)
        centred -= centred.mean(axis=1, keepdims=True)
        values, vectors = _core.eigenpairs(-centred / 2, len(centred))
        rank = int((np.array(values) > MIN_EIGENVALUE * values[0]).sum())
        root: Floats = vectors[:, :rank] * np.sqrt(values[:rank])
        return root
