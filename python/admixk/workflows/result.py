"""The result that users hold."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from admixk.output import folder
from admixk.output.folder import styles
from admixk.results.result import Result
from admixk.work.forking import protecting

if TYPE_CHECKING:
    from admixk.workflows.migration import Migration


@protecting(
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
)
class SweepResult(Result):
    """Criteria, choices and the best fit at each K. `docs/results.md` defines the columns.

    Attributes:
        criteria: A row per K.
        choices: A row per criterion: its K, or null if it cannot say, and a note.
        answer: K, the verdict with its probability, and the levels of the structure.
        recommendation: The recommended K in plain sentences, with its grounds and the criteria that differ.
        runs: A row per K and start.
        folds: A row per K and fold.
        modes: A row per K and group of runs that agree.
        loci: Those that have frequencies, which leaves out any that failed a VCF's FILTER.
        set_aside: A row per individual or locus that the screen kept from shaping the fits.
        fst: A row per K and pair of clusters, among the individuals and loci that were fitted.
        merged_groups: Groups that the genotypes tell apart, and the fit at the recommended K does not.
        relatives: Duplicates and close relatives, as `admixk.relatives` gives them.
        tables: What the criteria made besides, by name: `axes` and `components`, and from the Gibbs
            sampler `chains`, `posterior` and `traces`, with `migrants` or `locprior` for those priors. Also
            `diversity`, `population_fst` and `cluster_diversity`, where the sweep made them.
        provenance: The input, settings and notes.
        diagnosis: What `admixk.diagnose` said, if the sweep was asked to run it.
        styles: By K, the `names` and `colours` that its clusters were given.
        missing: Empty, unless it was loaded from an unfinished folder. Then the runs and steps that are left.
        unfinished: The same in a sentence, which is also the last of the `notes`.
    """

    @property
    def migration(self) -> "Migration | None":
        """The migration surface of the screened data, for a gradient whose sites allow one."""
        from admixk.models.migration.surface import surface_among
        from admixk.workflows.migration import Migration

        return surface_among(Migration, self.tables)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False, report: bool = True) -> None:
        """Write the result folder. A different result there is replaced only with `overwrite`."""
        self.require_tables("be saved")
        with folder.hold(Path(path), overwrite) as held:
            held.claim(self.provenance)
            with held.making({}, ["tables", "report"] if report else ["tables"]):
                held.write(self)
                styles.write(held.path, self.individuals, self.q_by_k, self.styles)
                if report:
                    held.add_report(held.styled(self).report())

    def report(self, k: int | None = None) -> str:
        """The page that `report.html` holds. With `k`, its figures and tables show that K."""
        from admixk.output.report import render

        self.require_tables("have a report")
        return render(replace(self, unfinished=None, leading_k=None if k is None else self.fit(k).k))

    def _repr_html_(self) -> str | None:
        from admixk.output.report import summarise

        return None if self.missing else summarise(self)
