"""The criteria that other programs compute themselves. Only imported runs have them."""

from typing import NamedTuple

from admixk.judging.criteria.criterion import MIN_RESOLUTION


class Score(NamedTuple):
    """One program's criterion. Its key names its columns in `runs` and `criteria`, and its row of `choices`.

    Attributes:
        label: The field's term.
        best: Whether the "highest" or the "lowest" value is best.
        of_runs: Whether a K has the "mean" of its runs' values, or the "best" of them.
        number_format: How tables print it.
    """

    label: str
    best: str
    of_runs: str
    number_format: str


SCORES = {
    # fastStructure's value is a lower bound, so that of the best run is the closest.
    "marginal_likelihood": Score("marginal likelihood", "highest", "best", ".6f"),
    "cross_entropy": Score("cross-entropy", "lowest", "mean", ".5f"),
    "dic": Score("DIC", "lowest", "mean", ".1f"),
}


def least_sd(program: str) -> float:
    """Runs agree if their log-likelihoods have a smaller SD than this, and ΔK then has no value."""
    # STRUCTURE's chains always differ by chance, so they agree only if it printed the same value for each.
    return 1e-6 if program == "STRUCTURE" else MIN_RESOLUTION
