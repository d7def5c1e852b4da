"""The screen and the answer. Both read the genotypes alone, so neither depends on the seed or the fits.

The package `screen` finds what is not population structure, and `answer` judges what is left.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arrays import Indices
from admixk.data.genotypes import Genotypes
from admixk.data.info import relatives_table
from admixk.data.markers import Markers, in_canonical_order
from admixk.errors import counted, listing
from admixk.judging.answer import Judgement, judge
from admixk.judging.answer.confounders import find_matches
from admixk.judging.screen import TO_KEEP, Finding, note_set_aside, relatives, tabulate
from admixk.judging.screen.artefacts import screen_sample
from admixk.models import pca
from admixk.models.fit import Fit
from admixk.models.numerics import one_numpy_thread
from admixk.models.pca import WeightedAxes, subsample
from admixk.models.pca.axes import N_AXES
from admixk.models.pca.subsample import Subsample
from admixk.models.subsets import Subset
from admixk.notes import Note, warn_all
from admixk.results.answer import MergedGroups


@dataclass(frozen=True, eq=False, kw_only=True)
class Assessment(Judgement):
    """What the genotypes show before anything is fitted.

    Attributes:
        subset: The individuals and loci that are to shape the fits. Those without calls stay.
        set_aside: The others, with the columns of `SET_ASIDE`.
        relatives: Duplicates and close relatives, as `admixk.relatives` gives them.
        spectrum: The weighted axes, which the answer was read from.
        sample_rows, sample_loci: The sample that the answer was read from.
    """

    subset: Subset
    set_aside: pl.DataFrame
    relatives: pl.DataFrame
    spectrum: WeightedAxes
    sample_rows: Indices
    sample_loci: Indices

    def merged_groups(self, fits: dict[int, Fit]) -> MergedGroups | None:
        """The groups that the genotypes tell apart, but that the fit at the supported K puts in one cluster.

        That happens where sampling is very uneven, as splitting a large group can gain more likelihood than
        parting two small ones.
        """
        # The groups of a gradient are arbitrary cuts, which a fit need not follow.
        if self.answer.verdict != "clusters" or self.answer.supported_k not in fits:
            return None
        groups, sizes = np.unique(self.groups, return_counts=True)
        members = [self.sample_rows[self.groups == group] for group in groups]
        # At each K, the cluster that gives each group most of its ancestry.
        homes = {k: [np.nansum(fit.q[rows], axis=0).argmax() for rows in members] for k, fit in fits.items()}
        supported = np.array(homes[self.answer.supported_k])
        by_cluster = [sizes[supported == cluster].tolist() for cluster in np.unique(supported)]
        merged = [sorted(together, reverse=True) for together in by_cluster if len(together) > 1]
        apart_at = min((k for k in fits if len(set(homes[k])) == len(groups)), default=None)
        return MergedGroups(merged, apart_at) if merged else None


@one_numpy_thread()
def assess(
    g: Genotypes, called: NDArray[np.bool_], *, screen: bool, find_relatives: bool, threads: int
) -> Assessment:
    """Screen the genotypes if asked to, and read the answer. The screen always looks for relatives."""
    whole, order = in_canonical_order(g, called, threads)
    ids = g.individuals["individual"]
    kin, sample, findings = _screen(whole, order, screen, find_relatives)
    table, subset = tabulate(g, findings)

    sample = sample.unlinked
    n_eligible = int(called[np.setdiff1d(subset.rows, kin.rows)].sum())
    found = judge(sample, g.individuals, is_subsampled=n_eligible > subsample.MAX_INDIVIDUALS)
    grounds = found.answer.grounds
    assert grounds is not None
    matches = find_matches(g.individuals, sample, grounds.n_axes, found.groups, findings)
    sparse = subsample.sparse_rows(whole)
    found = replace(
        found,
        answer=replace(found.answer, grounds=replace(grounds, matches=matches)),
        notes=kin.notes + found.notes + _note_sparse(ids.gather(sparse).to_list()),
    )
    return Assessment(
        **vars(found),
        subset=subset,
        set_aside=table,
        relatives=relatives_table(kin.pairs, ids.to_list()),
        spectrum=pca.tabulate(sample, max(N_AXES, grounds.n_axes), whole, ids),
        sample_rows=sample.markers.rows,
        sample_loci=sample.markers.loci,
    )


@one_numpy_thread()
def screened(
    g: Genotypes, is_used: NDArray[np.bool_], screen: bool, threads: int
) -> tuple[Subset, list[Note]]:
    """The screen alone, among the individuals that another analysis uses. The notes are logged."""
    findings = _screen(*in_canonical_order(g, is_used, threads), True, True)[2] if screen else []
    table, subset = tabulate(g, findings)
    return subset, warn_all(note_set_aside(table, TO_KEEP))


def _screen(
    whole: Markers, order: Indices, screen: bool, find_relatives: bool
) -> tuple[relatives.Kin, Subsample, list[Finding]]:
    kin = relatives.find(whole, order) if screen or find_relatives else relatives.Kin([], [], [])
    # Relatives that were found never shape the answer, even where they are fitted.
    drawn = subsample.draw(whole, order[~np.isin(whole.rows[order], kin.rows)])
    if not screen:
        return kin, Subsample(drawn), []
    sample, artefacts = screen_sample(drawn, whole)
    return kin, sample, [*kin.findings, *artefacts]


def _note_sparse(names: list[str]) -> list[Note]:
    """Name the individuals that had too few calls to shape the answer."""
    if not names:
        return []
    who = f"{counted(len(names), 'individual')} with under {subsample.MIN_CALLS:.0%} of the median's calls"
    text = f"{who} had no part in K or the verdict, and their ancestry is rough: {listing(names, 5)}."
    return [Note("few_calls", text)]
