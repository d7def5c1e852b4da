"""Tables as the templates take them: headings in the field's terms, and cells as text."""

from typing import Any

import polars as pl

from admixk.judging import criteria
from admixk.judging.criteria.imported import SCORES
from admixk.output.wording import priors, screening
from admixk.results import phrases, verdict_tests
from admixk.results.result import Result

# The columns of `result.criteria` that each of two tables shows.
CRITERIA_COLUMNS = (
    "k",
    "log_likelihood",
    "mean_log_likelihood",
    "run_sd",
    "delta_k",
    "cv_error",
    "cv_se",
    "bic",
    *(column for key in SCORES for column in (key, f"{key}_sd")),
    "ln_pd",
)
CONVERGENCE_COLUMNS = ("k", "starts", "starts_at_best", "converged", "capped_runs", "r_hat")
# A column that is not listed here is headed by its name.
HEADINGS = {
    "k": "K",
    "log_likelihood": "Log-likelihood",
    "log_likelihood_admixture": "On NGSadmix's scale",
    "mean_log_likelihood": "Mean over runs",
    "run_sd": "SD over runs",
    "delta_k": "Evanno's ΔK",
    "cv_error": "Cross-validation error",
    "cv_se": "SE",
    "bic": "BIC",
    **{key: phrases.capitalised(score.label) for key, score in SCORES.items()},
    **{f"{key}_sd": "SD over runs" for key in SCORES},
    "ln_pd": "ln P(D)",
    "r_hat": "R-hat",
    "r": "r",
    "ess": "Effective size",
    "starts_at_best": "Starts at the best optimum",
    "capped_runs": "Unconverged runs",
    "n": "n",
    "he_lower": "from",
    "he_upper": "to",
    "fis_lower": "from",
    "fis_upper": "to",
    "is_reported": "Reported",
    "is_empty": "Empty",
    "p_value": "p-value",
}
# Decimals in a column that is not listed here are shown to one place.
FORMATS = {
    "support": ".0%",
    "share": ".1%",
    "excess": ".1%",
    "inbreeding": ".2f",
    "p_value": ".2g",
    "cv_error": ".5f",
    "cv_se": ".5f",
    "similarity": ".2f",
    "fst": ".3f",
    **dict.fromkeys(("ho", "he", "he_lower", "he_upper", "fis", "fis_lower", "fis_upper"), ".3f"),
    "lower": ".3f",
    "upper": ".3f",
    "richness": ".2f",
    "r_hat": ".2f",
    "r": ".2f",
    "resident": ".3f",
    "probability": ".3f",
    "value": ".3g",
    "mark": "g",
    "effect": "z.2f",
    "threshold": ".3g",
    "weight": "+.2f",
    **{column: f",{score.number_format}" for key, score in SCORES.items() for column in (key, f"{key}_sd")},
}
# These are judgements of what a reader will look through. The folder's tables have everything.
MAX_ROWS = 200
MAX_IDS = 12


def shown(table: pl.DataFrame, columns: tuple[str, ...] | None = None) -> dict[str, Any]:
    """A table as the template's macro `table` takes it. Columns without values are left out.

    It has `headings`, each with whether its column is aligned as numbers, `rows` of text, and the number of
    `more` rows that are not shown.
    """
    present = [name for name in columns or table.columns if name in table]
    names = [name for name in present if table[name].count() or name == "k"]
    rows = table.select(names).head(MAX_ROWS).iter_rows(named=True)
    return {
        "headings": [(_heading(name), table[name].dtype != pl.String) for name in names],
        "rows": [[_cell(name, value) for name, value in row.items()] for row in rows],
        "more": max(len(table) - MAX_ROWS, 0),
    }


def _heading(name: str) -> str:
    return HEADINGS.get(name) or phrases.capitalised(name.replace("_", " "))


def _cell(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return format(value, FORMATS.get(name, ",.1f"))
    return "" if value is None else str(value)


def scores(result: Result) -> dict[str, Any]:
    """The criteria at each K. Users of genotype likelihoods will compare theirs with NGSadmix's."""
    k, log_likelihood, *others = CRITERIA_COLUMNS
    as_ngsadmix = ["log_likelihood_admixture"] if result.provenance.source.has_likelihoods else []
    return shown(result.criteria, (k, log_likelihood, *as_ngsadmix, *others))


def choices(result: Result) -> dict[str, Any]:
    terms = [phrases.capitalised(criteria.label(name)) for name in result.choices["criterion"]]
    return shown(result.choices.with_columns(criterion=pl.Series(terms, dtype=pl.String)))


def at_k(table: pl.DataFrame, k: int | None) -> dict[str, Any]:
    """The rows of one K, without the column `k`. There are none if K is None."""
    return shown(table.filter(k=k or 0).drop("k"))


def of_clusters(result: Result, table: pl.DataFrame, k: int | None) -> dict[str, Any]:
    """As `at_k`, with any names in place of the numbers in the columns `cluster` and `other`."""
    if k in result.styles and (names := result.styles[k].names):
        numbers = pl.col("^(cluster|other)$")
        table = table.with_columns(numbers.replace_strict(names, default=None, return_dtype=pl.String))
    return at_k(table, k)


def migrants(result: Result) -> dict[str, Any] | None:
    return shown(priors.likely_migrants(result)) if "migrants" in result.tables else None


def locprior(result: Result) -> dict[str, Any] | None:
    if "locprior" not in result.tables:
        return None
    table = result.tables["locprior"]
    intervals = [f"{lower:.2f} to {upper:.2f}" for lower, upper in table.select("lower", "upper").rows()]
    table = table.with_columns(pl.Series("95% interval", intervals, pl.String))
    return shown(table, ("k", "r", "95% interval", "r_hat", "ess"))


def competing_modes(result: Result) -> dict[str, Any]:
    """The modes of each K that has more than one."""
    return shown(result.modes.filter(pl.len().over("k") > 1))


def statistics(result: Result) -> dict[str, Any]:
    """A row for each test behind the verdict."""
    table = verdict_tests.tabulate(result.answer.grounds)
    meanings = [verdict_tests.MEANINGS[name] for name in table["test"]]
    labels = pl.Series([meaning.label for meaning in meanings], dtype=pl.String)
    definitions = pl.Series([meaning.definition for meaning in meanings], dtype=pl.String)
    return shown(table.with_columns(test=labels, definition=definitions))


def set_aside(result: Result) -> dict[str, Any]:
    """A row for each family, each outgroup, and the loci of each axis."""
    rows = []
    for group in result.set_aside.partition_by("reason", "group"):
        count = screening.tally(group, group["reason"][0])
        ids = phrases.joined(group["id"], MAX_IDS)
        fitted_relatives = phrases.joined(group["like"].drop_nulls().unique(maintain_order=True), MAX_IDS)
        span = screening.span(group["id"], result.loci) if group["kind"][0] == "locus" else None
        rows.append((count, ids, fitted_relatives or None, span))
    schema = dict.fromkeys(("what", "which", "fitted_relatives", "where"), pl.String)
    return shown(pl.DataFrame(rows, schema, orient="row"))


def recorded_tests(result: Result) -> dict[str, Any] | None:
    """The tests behind the verdict of an earlier release's folder, which has no others to show."""
    grounds = result.answer.grounds
    if result.answer.current_grounds:
        return None
    if result.diagnosis and "tests" in result.diagnosis.evidence:
        return shown(result.diagnosis.evidence["tests"])
    if grounds and grounds.recorded and grounds.recorded["statistics"]:
        return shown(pl.DataFrame(grounds.recorded["statistics"]))
    return None
