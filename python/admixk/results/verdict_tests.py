"""What the tests behind the verdict are called, and what each measures."""

from typing import NamedTuple

import polars as pl

from admixk.results.answers import Grounds, Question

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


class Meaning(NamedTuple):
    label: str
    definition: str


MEANINGS = {
    "replication": Meaning(
        "Components hold at held-out loci (z)",
        "How well the first principal components, found at some loci, predict likeness at the others. The"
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
