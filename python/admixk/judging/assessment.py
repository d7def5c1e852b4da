"""The screen and the answer. Both read the genotypes alone, so neither depends on the seed or the fits.

The package `screen` finds what is not population structure, and `answer` judges what is left.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arrays import Indices
from admixk.data.genotypes import Genotypes
from admixk.data.markers import Markers, in_canonical_order
from admixk.errors import counted, listing
from admixk.judging.answer import decision
from admixk.judging.answer.confounders import find_matches
from admixk.judging.answer.few_loci import Mixture
from admixk.judging.screen import relatives
from admixk.judging.screen.artefacts import screen_sample
from admixk.judging.screen.findings import tabulate
from admixk.judging.screen.relatives import Families
from admixk.models.numerics import one_numpy_thread
from admixk.models.pca import components, subsample
from admixk.models.pca.components import Spectrum
from admixk.models.pca.subsample import Judged
from admixk.models.subsets import Subset
from admixk.notes import Note
from admixk.results.answer import DUPLICATE, Answer


@dataclass(frozen=True, eq=False)
class Assessment:
    """What the genotypes show before anything is fitted.

    Attributes:
        rows, loci: The individuals and loci that are to shape the fits, ascending. Those without calls stay.
        set_aside: The others, with the columns of `SET_ASIDE`.
        relatives: Duplicates and close relatives, as `admixk.relatives` gives them.
        answer: With `k` equal to `supported_k`.
        spectrum: The principal components, with a row for every individual.
        mixtures: The marginal likelihood of each K, where loci are few.
        judged_rows, judged_loci: The sample that it was read from.
        groups: Each judged individual's group at `supported_k`, from 0.
        sides: Its side of the deepest split, if there is structure.
        notes: What was wrong with the coordinates, and what was not looked for.
    """

    rows: Indices
    loci: Indices
    set_aside: pl.DataFrame
    relatives: pl.DataFrame
    answer: Answer
    spectrum: Spectrum
    mixtures: dict[int, Mixture]
    judged_rows: Indices
    judged_loci: Indices
    groups: Indices
    sides: Indices | None
    notes: list[Note]

    def subset(self, g: Genotypes) -> Subset | None:
        """What is to be fitted of the genotypes that were assessed, or None if that is everything."""
        if len(self.rows) == g.n_individuals and len(self.loci) == g.n_loci:
            return None
        row_of_id = {name: row for row, name in enumerate(g.individuals["individual"])}
        originals = np.arange(g.n_individuals)
        duplicates = self.set_aside.filter(reason=DUPLICATE).select("id", "like").drop_nulls()
        for name, original in duplicates.rows():
            originals[row_of_id[name]] = row_of_id[original]
        return Subset(self.rows, self.loci, originals, g.n_loci)


@one_numpy_thread()
def assess(
    g: Genotypes, called: NDArray[np.bool_], *, screen: bool, find_relatives: bool, threads: int
) -> Assessment:
    """Screen the genotypes if asked to, and judge what is left. The screen always looks for relatives."""
    whole, order = in_canonical_order(g, called, threads)
    ids = g.individuals["individual"]
    kin = relatives.find(whole, order, ids) if screen or find_relatives else Families.none()
    # Relatives that were found are never judged, even where they are fitted.
    unrelated = order[~np.isin(whole.rows[order], kin.rows)]
    drawn = subsample.draw(whole, unrelated)
    judged, artefacts = screen_sample(drawn, whole) if screen else (Judged(drawn), [])
    findings = [*kin.findings, *artefacts] if screen else []
    table, rows, loci = tabulate(g, findings)

    judged = judged.unlinked
    n_eligible = int(called[np.setdiff1d(rows, kin.rows)].sum())
    found = decision.judge(judged, g.individuals, is_subsampled=n_eligible > subsample.MAX_INDIVIDUALS)
    matches = find_matches(g.individuals, judged, found.grounds.n_axes, found.groups, findings)
    answer = replace(found.answer, grounds=replace(found.grounds, matches=matches))
    sparse = subsample.sparse_rows(whole)

    return Assessment(
        rows=rows,
        loci=loci,
        set_aside=table,
        relatives=kin.pairs,
        answer=answer,
        spectrum=_principal_components(judged, found.grounds.n_axes, whole, sparse, ids),
        mixtures=found.mixtures,
        judged_rows=judged.markers.rows,
        judged_loci=judged.markers.loci,
        groups=found.groups,
        sides=found.sides,
        notes=kin.notes + found.notes + _note_sparse(ids.gather(sparse).to_list()),
    )


def _principal_components(
    judged: Judged, n_confirmed: int, whole: Markers, sparse: Indices, ids: pl.Series
) -> Spectrum:
    if not judged.varies:
        return Spectrum.empty(ids)
    n_components = max(components.N_AXES, n_confirmed)
    return components.tabulate(judged, judged.axes, n_confirmed, n_components, whole, sparse, ids)


def _note_sparse(names: list[str]) -> list[Note]:
    """Name the individuals that had too few calls to be judged."""
    if not names:
        return []
    who = f"{counted(len(names), 'individual')} with under {subsample.MIN_CALLS:.0%} of the median's calls"
    text = f"{who} had no part in K or the verdict, and their ancestry is rough: {listing(names, 5)}."
    return [Note("few_calls", text)]
