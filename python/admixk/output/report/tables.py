"""Tables as the templates take them: headings in the field's terms, and cells as text."""

from typing import Any

import polars as pl

from admixk.judging import criteria
from admixk.judging.criteria.criterion import SCORES
from admixk.output.wording import likely_migrants, screen
from admixk.results import answer, phrases
from admixk.results.clusters import populations_in
from admixk.results.result import Result

# The columns of imported programs' own criteria, and those of `result.criteria` that two tables show.
SCORE_COLUMNS = {column: score for key, score in SCORES.items() for column in (key, f"{key}_sd")}
CRITERIA_COLUMNS = ("mean_log_likelihood", "run_sd", "delta_k", "cv_error", "cv_se", "bic", *SCORE_COLUMNS)
CONVERGENCE_COLUMNS = ("k", "starts", "starts_at_best", "converged", "capped_runs", "r_hat")
DIVERSITIES = ("ho", "he", "he_lower", "he_upper", "fis", "fis_lower", "fis_upper")
DIVERSITY_COLUMNS = ("population", "cluster", "n", *DIVERSITIES, "richness", "private_alleles")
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
    **dict.fromkeys(("share", "excess"), ".1%"),
    **dict.fromkeys(("inbreeding", "similarity", "richness", "r_hat", "r"), ".2f"),
    **dict.fromkeys(("fst", "lower", "upper", "resident", "probability", *DIVERSITIES), ".3f"),
    **dict.fromkeys(("cv_error", "cv_se"), ".5f"),
    "p_value": ".2g",
    **dict.fromkeys(("value", "threshold"), ".3g"),
    "mark": "g",
    "effect": "z.2f",
    "weight": "+.2f",
    **{column: f",{score.number_format}" for column, score in SCORE_COLUMNS.items()},
}
# A reader will not look through more rows. The folder's tables have them all.
MAX_ROWS = 200
# Longer tables start folded. This many rows fit on a screen.
MAX_OPEN_ROWS = 21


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
    as_ngsadmix = ["log_likelihood_admixture"] if result.provenance.source.has_likelihoods else []
    return shown(result.criteria, ("k", "log_likelihood", *as_ngsadmix, *CRITERIA_COLUMNS, "ln_pd"))


def choices(result: Result) -> dict[str, Any]:
    terms = [phrases.capitalised(criteria.label(name)) for name in result.choices["criterion"]]
    return shown(result.choices.with_columns(criterion=pl.Series(terms, dtype=pl.String)))


def clusters(result: Result) -> dict[int, dict[str, Any]]:
    """Each K's rows of `result.clusters`, with any names in place of the clusters' numbers."""
    table = result.clusters
    if "cluster_name" in table:
        table = table.with_columns(cluster=pl.coalesce("cluster_name", "cluster"))
    return {k: shown(table.filter(k=k).select(pl.exclude("k", "^cluster_.*$"))) for k in result.fits}


def migrants(result: Result) -> dict[str, Any] | None:
    return shown(likely_migrants(result)) if "migrants" in result.tables else None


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
    table = answer.tabulate(result.answer.grounds)
    meanings = [answer.MEANINGS[name] for name in table["test"]]
    labels = pl.Series([meaning.label for meaning in meanings], dtype=pl.String)
    definitions = pl.Series([meaning.definition for meaning in meanings], dtype=pl.String)
    return shown(table.with_columns(test=labels, definition=definitions))


def set_aside(result: Result) -> dict[str, Any]:
    """A row for each family, each outgroup, and the loci of each axis."""
    rows = []
    for group in result.set_aside.partition_by("reason", "group"):
        count = screen.tally(group)
        ids = phrases.joined(group["id"])
        fitted_relatives = phrases.joined(group["like"].drop_nulls().unique(maintain_order=True))
        span = screen.span(group["id"], result.loci) if group["kind"][0] == "locus" else None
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


def sections(result: Result) -> list[dict[str, Any]]:
    """Each table of diversity or Fst that the result has: its `title`, `hint`, `table` and `is_short`."""
    found = []
    if (table := result.tables.get("diversity")) is not None:
        found.append(("Diversity by population", _diversity_hint(table), shown(table, DIVERSITY_COLUMNS)))
    if (table := result.tables.get("population_fst")) is not None:
        hint = (
            "Hudson's estimator, with 95% intervals from a bootstrap over blocks of loci. Where it says"
            " hudson-hs, it allows for inbreeding or few reads."
        )
        found.append(("Fst between populations", hint, shown(table)))
    if (table := result.tables.get("cluster_diversity")) is not None:
        hint = f"Each individual counts in its main cluster. {_diversity_hint(table)}"
        style = result.style(result.recommended_k or 1)
        names = [style.name(int(name.removeprefix("cluster_"))) for name in table["population"]]
        table = table.with_columns(cluster=pl.Series(names)).drop("population")
        found.append(
            (f"Diversity by cluster at K = {result.recommended_k}", hint, shown(table, DIVERSITY_COLUMNS))
        )
    return [
        {"title": title, "hint": hint, "table": table, "is_short": len(table["rows"]) <= MAX_OPEN_ROWS}
        for title, hint, table in found
    ]


def mean_ancestry(result: Result) -> dict[int, dict[str, Any]]:
    """The populations' means at each K, if there are populations."""
    return {k: _wide_ancestry(result, k) for k in result.fits} if populations_in(result.individuals) else {}


def _wide_ancestry(result: Result, k: int) -> dict[str, Any]:
    """A column for each cluster. Their headings are the user's own text, so they bypass `shown`."""
    long = result.mean_ancestry(k)
    table = shown(long.filter(cluster=1).select("population", "n"))
    names = result.style(k).names
    table["headings"] += [(names.get(cluster, f"Cluster {cluster}"), True) for cluster in range(1, k + 1)]
    for row, proportions in zip(table["rows"], long["proportion"].reshape((-1, k)).to_list(), strict=False):
        row += ["" if proportion is None else f"{proportion:.2f}" for proportion in proportions]
    return table


def _diversity_hint(table: pl.DataFrame) -> str:
    copies = table["rarefied_to"][0]
    richness = f" Richness is the alleles at a locus among {copies:,} copies." if copies else ""
    return (
        f"He is Nei & Chesser's Hs, which inbreeding does not bias.{richness} Intervals are 95%. Individuals"
        " and loci that were set aside are included. For SNPs, these values depend on which were kept."
    )
