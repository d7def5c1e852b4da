"""The answer of a sweep as facts, with its tests and its diagnosis. `output.wording` makes the sentences."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import polars as pl

from admixk.arrays import whole

Verdict = Literal["unstructured", "clusters", "cline", "clusters_and_cline", "unclear"]
# What gave K: no axis that holds at held-out loci, the main axes, a step in their signals, distinct groups
# after those, the sheet's populations, the marginal likelihood of a few loci, the two ends of a gradient, too
# little data, or the rule of an earlier release.
Basis = Literal[
    "no_axis",
    "main_axes",
    "step",
    "distinct_groups",
    "populations",
    "evidence",
    "gradient",
    "too_little",
    "recorded",
]
Question = Literal["structure", "gradient", "boundary"]
# What the sites were, among which a gradient was sought.
SiteKind = Literal["coordinates", "populations", "individuals"]

# Fewer sites along a gradient cannot be told from as many populations.
MIN_SITES = 8

# The default range of K goes this far beyond the finest level. Evanno's delta K needs one K beyond it, and a
# second shows that the curves have turned.
N_BEYOND = 2
# The range goes at least this far. It takes so many to show a curve where there is no structure.
MIN_TOP_K = 5
# Levels are fitted up to this K, or to beyond the answer. A fit's cost grows with the square of K.
MAX_TOP_K = 10

# Why the screen set something aside. The first five apply to individuals, and the last to loci.
DUPLICATE = "duplicate"
RELATIVE = "relative"
OUTGROUP = "outgroup"
OUTLIER = "outlier"
LOW_DEPTH = "low_depth"
OUTLIER_LOCI = "outlier_loci"
# The noun for each reason, in the singular and the plural.
REASONS = {
    DUPLICATE: ("duplicate", "duplicates"),
    RELATIVE: ("close relative", "close relatives"),
    OUTGROUP: ("outgroup individual", "outgroup individuals"),
    OUTLIER: ("outlying individual", "outlying individuals"),
    LOW_DEPTH: ("individual of low depth", "individuals of low depth"),
    OUTLIER_LOCI: ("outlier locus", "outlier loci"),
}

# `kind` is "individual" or "locus". `group` numbers, from 1 within each reason, those that belong together:
# a family, an outgroup, or the loci of one axis. `like` is the fitted individual that stays in its place.
SET_ASIDE = {"kind": pl.String, "id": pl.String, "reason": pl.String, "group": pl.Int64, "like": pl.String}

QUESTIONS: dict[Question, str] = {
    "structure": "Is there structure? Both must pass.",
    "gradient": "Is there a gradient? All must pass.",
    "boundary": "Is there a boundary? Any may pass.",
}
TESTS = {
    "question": pl.String,
    "test": pl.String,
    "value": pl.Float64,
    "mark": pl.Float64,
    "passes": pl.Boolean,
    "effect": pl.Float64,
}


@dataclass(frozen=True)
class Match:
    """An axis or the clusters follow something that is not ancestry.

    Attributes:
        column: A column of the sample sheet, or None for the share of missing calls.
        axis: The weighted axis, from 1, or None for the clusters.
        share: The share of the axis's or the clusters' variance that the column explains.
        set_aside: Where the axis is one that the screen took out, its reason. `axis` is then None.
    """

    column: str | None
    axis: int | None
    share: float
    set_aside: str | None = None


@dataclass(frozen=True)
class Test:
    """One test behind the verdict. `docs/answer.md` defines each.

    Attributes:
        mark: The value from which it passes.
        effect: Where the value is a z-score, the size of the effect.
    """

    __test__ = False

    question: Question
    name: str
    value: float
    mark: float
    effect: float | None = None

    @property
    def passes(self) -> bool:
        return self.value >= self.mark


@dataclass(frozen=True)
class Grounds:
    """What the answer rests on.

    Attributes:
        n_individuals, n_loci: Those that it was read from, after the screen, pruning and any subsampling.
        n_pruned: The loci that were pruned for linkage.
        is_subsampled: Whether only some of the fitted individuals were used.
        n_axes: The weighted axes that hold at held-out loci.
        k_of_signals: The K that their signals give by themselves.
        step: The factor by which the signal falls after the components that this K counts.
        n_populations: The sample sheet's populations that had enough members among those.
        sites, n_sites: What the units of the tests for a gradient were, and how many.
        tests: Those behind the verdict. There are none with too little data.
        matches: Columns of the sample sheet, and the share of missing calls, that follow the structure.
        recorded: In a folder of format version 2, the numbers of the rule that gave its answer.
    """

    basis: Basis
    n_individuals: int
    n_loci: int
    n_pruned: int = 0
    is_subsampled: bool = False
    n_axes: int = 0
    k_of_signals: int = 1
    step: float | None = None
    n_populations: int = 0
    sites: SiteKind = "individuals"
    n_sites: int = 0
    tests: list[Test] = field(default_factory=list)
    matches: list[Match] = field(default_factory=list)
    recorded: dict[str, Any] | None = None

    def tests_of(self, question: Question) -> list[Test]:
        return [test for test in self.tests if test.question == question]

    def shows(self, question: Question) -> bool:
        """A boundary needs any of its tests to pass, and the other two need all."""
        passes = [test.passes for test in self.tests_of(question)]
        return any(passes) and (question == "boundary" or all(passes))

    @property
    def is_mapped(self) -> bool:
        """Whether enough sites have coordinates to show a gradient."""
        return self.sites == "coordinates" and self.n_sites >= MIN_SITES


@dataclass(frozen=True)
class Answer:
    """How many clusters the genotypes support, and whether clusters describe them at all.

    Attributes:
        k: The recommended K. It is `supported_k` if that was fitted, and otherwise the nearest that was.
        verdict: "unstructured", "clusters", "cline", "clusters_and_cline" or "unclear". None where no
            genotypes were read, as for imported runs.
        probability: The share of such verdicts that were right, in a study of real and simulated data.
        levels: Every K that is a natural level of the structure, ascending. The last is the finest.
        supported_k: The K that the genotypes support, whatever range was fitted.
        grounds: The numbers behind all this.
    """

    k: int | None
    verdict: Verdict | None = None
    probability: float | None = None
    levels: list[int] = field(default_factory=list)
    supported_k: int | None = None
    grounds: Grounds | None = field(default=None, repr=False)

    @property
    def current_grounds(self) -> Grounds | None:
        """The grounds, unless they are those of an earlier release's rule."""
        return self.grounds if self.grounds and self.grounds.basis != "recorded" else None

    @property
    def is_tentative(self) -> bool:
        """Whether these are clusters with neither a boundary nor signals that end at once."""
        grounds = self.current_grounds
        if self.verdict != "clusters" or grounds is None or grounds.shows("boundary"):
            return False
        return all(test.passes for test in grounds.tests if test.name == "fading")

    def default_range(self, largest: int) -> list[int]:
        """The values of K to fit: from 1 to beyond the answer and its levels, but to `largest` at most."""
        beyond_levels = min(max(self.levels, default=1) + N_BEYOND, MAX_TOP_K)
        top = min(max(beyond_levels, (self.supported_k or 1) + N_BEYOND, MIN_TOP_K), largest)
        return list(range(1, top + 1))

    def among(self, fitted: Iterable[int]) -> "Answer":
        """With the best fitted `k`: the supported one, else the finest level below it, else the nearest."""
        ks = sorted(fitted)
        supported = self.supported_k or 1
        levels = [k for k in [*self.levels, supported] if k <= supported and k in ks]
        nearest = min(ks, key=lambda k: abs(k - supported))
        return replace(self, k=max(levels, default=nearest))


@dataclass(frozen=True)
class MergedGroups:
    """The likeliest fit at the recommended K puts groups that the genotypes tell apart into one cluster.

    Attributes:
        sizes: For each such cluster, the sizes of its groups in the answer's sample, the largest first.
        apart_at: The smallest fitted K at which every group has a cluster of its own, if there is one.
    """

    sizes: list[list[int]]
    apart_at: int | None


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Whether clusters describe the data. `docs/diagnosis.md` defines the tables.

    Attributes:
        verdict: "unstructured", "clusters", "cline", "clusters_and_cline" or "unclear".
        explanation: The same in plain sentences.
        evidence: Tables by name. The verdict rests on `tests`, and the others let you check it.
        notes: What was wrong with the coordinates, and what was pooled, subsampled or skipped.
    """

    verdict: str
    explanation: str
    evidence: dict[str, pl.DataFrame] = field(repr=False)
    notes: list[str] = field(repr=False)

    def __post_init__(self) -> None:
        self.evidence.update({name: whole(table) for name, table in self.evidence.items()})


class Meaning(NamedTuple):
    label: str
    definition: str


MEANINGS = {
    "replication": Meaning(
        "Components hold at held-out loci (z)",
        "How well the first weighted axes, found at some loci, predict likeness at the others. The"
        " effect is the first one's signal, as a multiple of the least that can be detected.",
    ),
    "above_noise": Meaning(
        "Components above noise",
        "Those that pass the Tracy-Widom test, or if more, those that the differences between sites make."
        " A few relatives give neither.",
    ),
    "neighbours": Meaning(
        "Near sites are alike beyond the clusters (z)",
        "Whether near sites are more alike than the clusters and each site's own drift explain. The effect is"
        " the correlation.",
    ),
    "distance": Meaning(
        "Likeness falls beyond the nearest sites (z)",
        "Whether likeness still falls with distance without the nearest quarter of the pairs of sites,"
        " overall or within the clusters. The effect is the correlation.",
    ),
    "curve": Meaning(
        "The ordination curves (z)",
        "Whether neighbours in the ordination are more alike at held-out loci than mixtures of the clusters"
        " would be. The effect is the correlation.",
    ),
    "sites": Meaning(
        "Sites",
        "Places, or else the sheet's populations, or else individuals. Too few cannot show a gradient.",
    ),
    "precision": Meaning(
        "Precision of the first component",
        "The share of its variance that is not noise. Where that is low, several stocks blur into a curve.",
    ),
    "smoothness": Meaning(
        "Share of structure in two components",
        "It is large for a gradient, and small for many unrelated demes.",
    ),
    "fading": Meaning(
        "Signal after the last component",
        "The next component's signal as a share of that of the last one that holds. A gradient fades out,"
        " and mixed sources end at once.",
    ),
    "gap": Meaning(
        "Empty share of a split",
        "The share of the way between two groups that holds only strays, of the part that a gradient would"
        " fill. With coordinates, unsampled ground does not count.",
    ),
    "minority": Meaning(
        "A component rests on few (kurtosis)",
        "The largest kurtosis of the clusters' components. A small, distinct group makes it high.",
    ),
    "jump": Meaning(
        "Divergence that distance does not explain",
        "The share of the divergence across a split that the slope within its sides does not explain.",
    ),
}


def tabulate(grounds: Grounds | None) -> pl.DataFrame:
    """A row for each test."""
    tests = grounds.tests if grounds else []
    rows = [(test.question, test.name, test.value, test.mark, test.passes, test.effect) for test in tests]
    return pl.DataFrame(rows, TESTS, orient="row")
