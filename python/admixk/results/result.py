"""The result of a sweep."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.arguments import whole_number
from admixk.arrays import Sketches, whole
from admixk.data.groups import By, Groups
from admixk.data.info import RELATIVES
from admixk.errors import AdmixkError, listing
from admixk.files import long_ancestry
from admixk.inputs import FromFiles
from admixk.io.dataset import allele_table
from admixk.models.fit import Fit
from admixk.notes import Note, sentences, warn
from admixk.results import clusters
from admixk.results.answer import SET_ASIDE, Answer, Diagnosis, MergedGroups
from admixk.results.clusters import ClusterStyle, mean_ancestry
from admixk.results.provenance import Provenance, ShownModel

BY_POPULATION = "A sweep adds it where the sheet has populations."


@dataclass(frozen=True, eq=False)
class Result(FromFiles):
    """The fields and tables of a `SweepResult`, which documents them and adds saving and the report."""

    answer: Answer
    recommendation: str
    criteria: pl.DataFrame = field(repr=False)
    choices: pl.DataFrame = field(repr=False)
    runs: pl.DataFrame = field(repr=False)
    folds: pl.DataFrame = field(repr=False)
    modes: pl.DataFrame = field(repr=False)
    individuals: pl.DataFrame = field(repr=False)
    loci: pl.DataFrame = field(repr=False)
    fits: dict[int, Fit] = field(repr=False)
    mode_ancestries: dict[int, list[NDArray[np.float64]]] = field(repr=False)
    tables: dict[str, pl.DataFrame] = field(repr=False)
    provenance: Provenance = field(repr=False)
    relatives: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=RELATIVES), repr=False)
    set_aside: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=SET_ASIDE), repr=False)
    fst: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=clusters.FST), repr=False)
    diagnosis: Diagnosis | None = field(default=None, repr=False)
    merged_groups: MergedGroups | None = field(default=None, repr=False)
    # Older folders lack them, as do results of few loci.
    sketches: Sketches | None = field(default=None, repr=False)
    missing: tuple[str, ...] = field(default=(), repr=False)
    unfinished: str | None = field(default=None, repr=False)
    styles: dict[int, ClusterStyle] = field(default_factory=dict, repr=False)
    # The K that a report or a figure was asked to show, in place of the recommended one.
    leading_k: int | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.tables.update({name: whole(table) for name, table in self.tables.items()})

    @property
    def recommended_k(self) -> int | None:
        """One of those fitted. None for an unfinished sweep, or imported runs that allow no criterion."""
        return self.answer.k

    @property
    def shown_model(self) -> ShownModel:
        """Whose ancestry the tables, files and figures show."""
        return self.provenance.shown_model

    @property
    def notes(self) -> list[str]:
        """Whatever was skipped, assumed or left unconverged."""
        return [*sentences(self.provenance.notes), *filter(None, [self.unfinished])]

    @property
    def info(self) -> dict[str, Any]:
        """The input, settings and notes, as written to `run.json`."""
        return self.provenance.to_json()

    @property
    def alleles(self) -> pl.DataFrame:
        """A row per column of a fit's `p`: `locus` and `allele`."""
        return allele_table(self.loci)

    def tables_of(self, analysis: str) -> dict[str, pl.DataFrame]:
        """The `tables` that an analysis added, such as "migration", under that analysis's own names."""
        prefix = f"{analysis}_"
        return {
            name.removeprefix(prefix): self.tables[name] for name in self.tables if name.startswith(prefix)
        }

    def fit(self, k: int) -> Fit:
        """The best fit at that K, or the posterior mean if that is the `shown_model`."""
        if k not in self.fits:
            self.require_tables(f"give K = {k}")
            if not self.fits and self.provenance.settings.imported:
                raise AdmixkError(f"K = {k} was not fitted here, and these runs came without their ancestry.")
            raise AdmixkError(f"K = {k} was not fitted. This result has K = {listing(self.fits) or 'none'}.")
        return replace(self.fits[k], individuals=self.individuals)

    @property
    def q_by_k(self) -> dict[int, NDArray[np.float64]]:
        """Each K's reported ancestry, as individuals x clusters."""
        return {k: fit.q for k, fit in self.fits.items()}

    def shown_q(self, k: int, mode: int | None = None) -> NDArray[np.float64]:
        """The ancestry in tables and figures: the fit's or a mode's, but NaN for those in no cluster."""
        q = self.fit(k).q
        if mode is not None:
            modes = self.mode_ancestries[k]
            q = modes[whole_number("mode", mode, 1, len(modes)) - 1]
        is_outside = self.individuals["individual"].is_in(self.provenance.in_no_cluster).to_numpy()
        return np.where(is_outside[:, None], np.nan, q)

    def style(self, k: int) -> ClusterStyle:
        """The clusters' `names` and `colours` at that K. Unless named, supervised ones have their labels."""
        given = self.styles.get(k, ClusterStyle())
        return replace(given, names=given.names or dict(enumerate(self.fit(k).labels or (), 1)))

    def with_style(
        self, k: int, *, names: Iterable[str] | None = None, colours: Iterable[str] | None = None
    ) -> Self:
        """A copy whose tables, figures and report have these names or colours, one for each cluster of a K.

        `save` keeps them in the folder. A colour is a name such as "teal", or a code such as "#0072B2".
        """
        k = self.fit(k).k
        style = self.styles.get(k, ClusterStyle()).updated(k, names, colours)
        return replace(self, styles=self.styles | {k: style})

    def ancestry(self, k: int | None = None, mode: int | None = None) -> pl.DataFrame:
        """A row per individual and cluster: the individual's columns, `cluster`, `proportion`.

        The proportions are null for an individual in no cluster: an outgroup's member, or one without calls.
        If any clusters were given names or colours, `cluster_name` and `cluster_colour` follow.

        Args:
            k: By default every K, with a column `k` in front.
            mode: The best run of one of the `modes`, instead of the best of all.
        """
        if k is None:
            if mode is not None or not self.fits:
                self.require_tables("give ancestry")
                raise AdmixkError(
                    "Give a K with the mode." if self.fits else "These runs came without their ancestry."
                )
            return pl.concat(
                self.ancestry(k).select(pl.lit(k, pl.Int64).alias("k"), pl.all()) for k in self.fits
            )
        shown = self.shown_q(k, mode)
        table = long_ancestry(self.individuals, shown)
        if not self.styles:
            return table
        # Another mode has other clusters, which the names would not describe.
        is_reported = mode is None or np.allclose(shown, self.shown_q(k), equal_nan=True)
        return (self.style(k) if is_reported else replace(self.style(k), names={})).added_to(table)

    def mean_ancestry(self, k: int | None = None, by: By = "population") -> pl.DataFrame:
        """A row per population and cluster: `population`, its `n` individuals, `cluster`, `proportion`.

        Args:
            k: By default every K, with a column `k` in front.
            by: The column of the sample sheet that names the populations, or a label for each individual.
        """
        ks = list(self.fits) if k is None else [k]
        table = mean_ancestry(Groups.of(self.individuals, by), {each: self.shown_q(each) for each in ks})
        return table if k is None else table.drop("k")

    def misfit(self, k: int) -> pl.DataFrame:
        """A row per pair of populations, and per population with itself: the mean `correlation` of residuals.

        A good fit leaves about zero. Without populations, the groups are the recommended K's main clusters.
        """
        remedy = "Plain fits, imported runs and earlier releases do not measure it. Run admixk sweep."
        table = self._table("misfit", remedy).filter(k=self.fit(k).k)
        return table.select("population_1", "population_2", "correlation")

    @property
    def diversity(self) -> pl.DataFrame:
        """A row per population, as `admixk.diversity` gives it."""
        return self._table("diversity", f"{BY_POPULATION} Call admixk.diversity(g).")

    @property
    def population_fst(self) -> pl.DataFrame:
        """A row per pair of populations, as `admixk.fst` gives it."""
        return self._table("population_fst", f"{BY_POPULATION} Call admixk.fst(g).")

    @property
    def cluster_diversity(self) -> pl.DataFrame:
        """A row per cluster at the recommended K, as `admixk.diversity` gives it."""
        return self._table(
            "cluster_diversity", "A sweep adds it if K is above 1. Call admixk.diversity(g, by=result)."
        )

    @property
    def clusters(self) -> pl.DataFrame:
        """A row per K and cluster: its share of the fitted individuals' ancestry, and its members."""
        sizes = clusters.sizes({k: replace(fit, q=fit.fitted_q) for k, fit in self.fits.items()})
        if not self.styles:
            return sizes
        return pl.concat(self.style(k).added_to(sizes.filter(k=k)) for k in self.fits)

    @property
    def has_pca(self) -> bool:
        """False also for an earlier version's folder, whose `axes` and `components` are the weighted ones."""
        return {"components", "weighted_axes"} <= self.tables.keys()

    @property
    def components(self) -> pl.DataFrame:
        """A row per individual: its columns, and its principal components."""
        components = self._table("components", "A sweep adds them. Call admixk.pca(g).")
        if not self.has_pca:
            text = (
                "An earlier version saved these components: they are weighted axes. admixk pca gives a PCA."
            )
            warn(Note("weighted_components", text))
        return self.individuals.join(components, on="individual", maintain_order="left")

    def posterior(self, k: int) -> pl.DataFrame:
        """A row per parameter of the Gibbs sampler, with its mean, 95% interval, R-hat and ESS."""
        return self._table("posterior", 'Sweep with criteria=["dic"].').filter(k=self.fit(k).k).drop("k")

    def _table(self, name: str, remedy: str) -> pl.DataFrame:
        if name not in self.tables:
            self.require_tables(f"give its {name}")
            raise AdmixkError(f"This result has no {name}. {remedy}")
        return self.tables[name]

    def require_tables(self, purpose: str) -> None:
        if self.missing and self.recommended_k is None:
            raise AdmixkError(f"This result cannot {purpose} yet. {self.recommendation}")
