"""Genotypes in populations, ready for the core's passes."""

from typing import NamedTuple

import numpy as np

from admixk import _core
from admixk.arrays import Floats
from admixk.data.genotypes import Genotypes
from admixk.data.groups import NO_GROUP, Groups
from admixk.data.markers import ENOUGH_BLOCKS, MAX_BLOCKS, find_blocks
from admixk.errors import counted
from admixk.models.populations.intervals import MIN_BLOCKS, divide
from admixk.notes import Note


class Counter(NamedTuple):
    """What diversity and Fst share.

    Attributes:
        read_heterozygosities: For genotype likelihoods, each population's share of heterozygotes. The core's
            sums are of the likeliest genotypes, which have the right frequencies but too few of those.
        notes: On the blocks.
    """

    core: "_core.Populations"
    groups: Groups
    n_loci: int
    read_heterozygosities: Floats | None
    notes: list[Note]

    @staticmethod
    def of(g: Genotypes, groups: Groups, threads: int, max_blocks: int = MAX_BLOCKS) -> "Counter":
        blocks = find_blocks(g.loci, max_blocks)
        notes = _note_blocks(len(blocks.rows), blocks.are_short)
        heterozygosities = None
        fidelities = np.ones(len(groups.names))
        if g.has_likelihoods:
            heterozygosities, fidelities = _read_means(g.calls, groups, threads)
        loci = [rows.tolist() for rows in blocks.rows]
        core = _core.Populations(g.calls, groups.labels.tolist(), loci, fidelities.tolist(), threads)
        return Counter(core, groups, g.n_loci, heterozygosities, notes)


def _read_means(calls: _core.Calls, groups: Groups, threads: int) -> tuple[Floats, Floats]:
    """Each population's heterozygosity and fidelity. A member weighs as its number of loci with reads."""
    n_called, _ = calls.individual_totals(threads).T
    is_used = (groups.labels != NO_GROUP) & (n_called > 0)
    heterozygosities, fidelities = _core.dropouts(calls, threads)[is_used].T
    weights = n_called[is_used]

    def total(values: Floats) -> Floats:
        return np.bincount(groups.labels[is_used], weights * values, len(groups.names)).astype(np.float64)

    totals = total(np.ones(len(weights)))
    return divide(total(heterozygosities), totals), np.nan_to_num(divide(total(fidelities), totals), nan=1)


def _note_blocks(n_blocks: int, are_short: bool) -> list[Note]:
    notes: list[Note] = []
    if n_blocks < ENOUGH_BLOCKS:
        how_many = counted(n_blocks, "independent locus or block", "independent loci or blocks")
        consequence = "the intervals are rough" if n_blocks >= MIN_BLOCKS else "there are no intervals"
        notes.append(Note("few_blocks", f"With only {how_many}, {consequence}."))
    if are_short:
        text = (
            f"The loci span too little for blocks of 5 Mb, so the intervals come from {n_blocks} shorter"
            " ones. They are too narrow if linkage reaches across those."
        )
        notes.append(Note("short_blocks", text))
    return notes
