"""The answer of a sweep, as facts. `wording` turns them into sentences."""

from dataclasses import dataclass, field
from typing import Literal

import polars as pl

Verdict = Literal["unstructured", "clusters", "cline", "clusters_and_cline", "unclear"]
# What gave K: the significant principal components, the marginal likelihood where loci are few, structure
# that replicates but is too faint to count, the boundaries that interrupt a gradient, the two ends of a
# gradient, or too little data for any of those.
Basis = Literal["axes", "evidence", "replication", "boundaries", "gradient", "too_little"]

# Why the screen set something aside. The first five apply to individuals, and the last to loci.
DUPLICATE = "duplicate"
RELATIVE = "relative"
OUTGROUP = "outgroup"
OUTLIER = "outlier"
LOW_DEPTH = "low_depth"
OUTLIER_LOCI = "outlier_loci"

# `kind` is "individual" or "locus". `group` numbers, from 1 within each reason, those that belong together:
# a family, an outgroup, or the loci of one axis. `like` is the fitted individual that stays in its place.
SET_ASIDE = {"kind": pl.String, "id": pl.String, "reason": pl.String, "group": pl.Int64, "like": pl.String}


@dataclass(frozen=True)
class Match:
    """An axis or the clusters follow something that is not ancestry.

    Attributes:
        column: A column of the sample sheet, or None for the share of missing calls.
        axis: The principal component, from 1, or None for the clusters.
        share: The share of the axis's or the clusters' variance that the column explains.
        set_aside: Where the axis is one that the screen took out, its reason. `axis` is then None.
    """

    column: str | None
    axis: int | None
    share: float
    set_aside: str | None = None


@dataclass(frozen=True)
class Statistic:
    """One input of the verdict's model.

    Attributes:
        name: A key of `admixk.judging.answer.meanings.MEANINGS`.
        weight: How much it added to the log-odds of the likeliest verdict, against a typical value.
    """

    name: str
    value: float
    weight: float


@dataclass(frozen=True)
class Grounds:
    """What the answer rests on.

    Attributes:
        n_individuals, n_loci: Those that were judged, after the screen, pruning and any subsampling.
        n_pruned: The loci that were pruned for linkage. Early folders did not record it, and have 0.
        is_subsampled: Whether only some of the fitted individuals were judged.
        n_axes: The significant principal components.
        weakest_p: The p-value of the last of those, if any.
        next_p: That of the first axis that is not significant, if one could be tested.
        n_faint: The splits that are significant, but too slight beside the deepest to count towards K.
        group_sizes: The sizes of the `supported_k` groups among those judged, the largest first.
        fst_range: The least and greatest Fst between those groups, if there are several.
        mantel_r: The correlation of genetic with geographic distance, if there are coordinates.
        is_one_spot_each: Whether there are coordinates, and each group was sampled at about one spot.
        probabilities: Of each verdict but "unclear". They sum to one, or are empty with too little data.
        statistics: The model's inputs, the weightiest first.
        matches: Columns of the sample sheet, and the share of missing calls, that follow the structure.
    """

    basis: Basis
    n_individuals: int
    n_loci: int
    n_pruned: int = 0
    is_subsampled: bool = False
    has_coordinates: bool = False
    n_axes: int = 0
    weakest_p: float | None = None
    next_p: float | None = None
    n_faint: int = 0
    group_sizes: list[int] = field(default_factory=list)
    fst_range: list[float] | None = None
    mantel_r: float | None = None
    is_one_spot_each: bool = False
    probabilities: dict[str, float] = field(default_factory=dict)
    statistics: list[Statistic] = field(default_factory=list)
    matches: list[Match] = field(default_factory=list)


@dataclass(frozen=True)
class Answer:
    """How many clusters the genotypes support, and whether clusters describe them at all.

    Attributes:
        k: The recommended K. It is `supported_k` if that was fitted, and otherwise the nearest that was.
        verdict: "unstructured", "clusters", "cline", "clusters_and_cline" or "unclear". None where no
            genotypes were judged, as for imported runs.
        probability: That the verdict is right. For "unclear", that of the likeliest other verdict.
        levels: Every K that is a natural level of the structure, ascending.
        supported_k: The K that the genotypes support, whatever range was fitted.
        grounds: The numbers behind all this.
    """

    k: int | None
    verdict: Verdict | None = None
    probability: float | None = None
    levels: list[int] = field(default_factory=list)
    supported_k: int | None = None
    grounds: Grounds | None = field(default=None, repr=False)
