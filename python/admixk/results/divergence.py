"""What parts the clusters at one K: their Fst, their tree, and the loci that tell them apart."""

import math

import numpy as np
import polars as pl

from admixk import _core
from admixk.data.markers import find_blocks
from admixk.errors import AdmixkError, listing
from admixk.models.cluster_fst import MAX_LOCI
from admixk.notes import Note, warn
from admixk.results.clusters import sizes
from admixk.results.result import Result


class Comparison:
    """A fit's `clusters` and their `fst`. One of under two members is mostly noise, and is left out."""

    def __init__(self, result: Result, k: int) -> None:
        self._result = result
        self._fit = fit = result.fit(k)
        fst = np.where(np.eye(fit.k), 0.0, np.nan)
        for first, second, value in result.fst.filter(k=fit.k).select("cluster", "other", "fst").rows():
            fst[first - 1, second - 1] = fst[second - 1, first - 1] = value
        has_frequencies = fit.p.size > 0
        kept = np.flatnonzero((sizes({fit.k: fit})["members"] > 1) & has_frequencies)
        # A tree needs the Fst of every pair, which two clusters that share no locus lack.
        while (n_unknown := np.isnan(fst[np.ix_(kept, kept)]).sum(axis=1)).any():
            kept = np.delete(kept, n_unknown.argmax())
        self.clusters: list[int] = (kept + 1).tolist()
        self.fst = fst[np.ix_(kept, kept)]
        self.style = result.style(fit.k)

    @staticmethod
    def of(result: Result, k: int | None) -> "Comparison":
        """For a user, who is told of any cluster that is left out. By default K is the recommended one."""
        if not isinstance(result, Result):
            raise AdmixkError(f"This needs the result of a sweep, not {type(result).__name__}.")
        result.require_tables("compare its clusters")
        if result.provenance.settings.imported:
            raise AdmixkError("Imported runs have no allele frequencies to compare. Sweep their genotypes.")
        k = (result.recommended_k or max(result.fits)) if k is None else k
        found = Comparison(result, k)
        if len(found.clusters) < 2:
            raise AdmixkError(f"K = {k} has no two clusters of two or more members. Choose another K.")
        if absent := [found.style.name(each) for each in range(1, k + 1) if each not in found.clusters]:
            text = f"At K = {k}, these clusters are too small to compare, and left out: {listing(absent)}."
            warn(Note("clusters_not_compared", text, absent))
        return found

    def tree(self) -> tuple[str, list["_core.TreeNode"]]:
        """The tree as Newick, and as nodes. A tip counts among the `clusters`, from 0."""
        loci = self._fit.subset.loci if self._fit.subset else np.arange(len(self._result.loci))
        # These are the loci of the clusters' Fst. A bootstrap of more would overstate the support.
        loci = loci[:: math.ceil(len(loci) / MAX_LOCI)]
        blocks = [loci[rows].tolist() for rows in find_blocks(self._result.loci[loci]).rows]
        names = [self.style.name(cluster) for cluster in self.clusters]
        return _core.cluster_tree(*self._frequencies(), self.fst, blocks, names, _core.DEFAULT_SEED)

    def loci(self) -> pl.DataFrame:
        """A row per locus, in the order of the data."""
        informativeness, fst = _core.locus_contrasts(*self._frequencies())
        if (uncalled := self._result.tables.get("uncalled_loci")) is not None:
            rows = uncalled.filter(k=self._fit.k)["row"].to_numpy()
            informativeness[rows] = fst[rows] = np.nan
        is_set_aside = np.isin(np.arange(len(fst)), self._fit.subset.other_loci if self._fit.subset else [])
        places = self._result.loci.select("locus", "contig", "position")
        table = places.with_columns(informativeness=informativeness, fst=fst, is_set_aside=is_set_aside)
        return table.fill_nan(None)

    def ranked_loci(self) -> pl.DataFrame:
        return self.loci().sort("informativeness", descending=True, nulls_last=True, maintain_order=True)

    def _frequencies(self) -> tuple[list[np.ndarray], np.ndarray]:
        """The clusters' rows of P, and each locus's number of alleles."""
        rows = [np.ascontiguousarray(self._fit.p[cluster - 1], float) for cluster in self.clusters]
        return rows, self._result.loci["alleles"].list.len().cast(pl.UInt32).to_numpy()


def uncalled_loci(calls: _core.Calls, result: Result, threads: int) -> dict[str, pl.DataFrame]:
    """A table of any loci that a whole cluster lacks. Its frequency there is arbitrary, and often 0 or 1."""
    most_missing = calls.n_individuals - calls.locus_totals(threads)[:, 0].min()
    tables = []
    for k, fit in result.fits.items():
        rows = fit.subset.rows if fit.subset else np.arange(len(fit.q))
        rows = rows[np.isfinite(fit.q[rows, 0])]
        for members in (rows[fit.q[rows].argmax(axis=1) == cluster] for cluster in range(k)):
            if k > 1 and 1 < len(members) <= most_missing:
                n_called = calls.select_individuals(members.tolist(), threads).locus_totals(threads)[:, 0]
                tables.append(pl.DataFrame({"k": k, "row": np.flatnonzero(n_called == 0)}).cast(pl.Int64))
    return {"uncalled_loci": pl.concat(tables).unique().sort("k", "row")} if any(map(len, tables)) else {}
