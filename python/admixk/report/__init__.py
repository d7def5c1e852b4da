"""`report.html`: one offline page, and its summary for a notebook. The templates escape all text."""

from functools import cache
from typing import Any

import jinja2
import polars as pl

from admixk.report import figures, methods, words
from admixk.result import SweepResult

FORMATS = {
    "support": ".0%",
    "share": ".1%",
    "cv_error": ".5f",
    "cv_se": ".5f",
    "similarity": ".2f",
    "fst": ".3f",
    "r_hat": ".2f",
    "value": ".3g",
    "threshold": ".3g",
}
CRITERIA = (
    "k",
    "log_likelihood",
    "mean_log_likelihood",
    "run_sd",
    "delta_k",
    "cv_error",
    "cv_se",
    "bic",
    "dic",
    "ln_pd",
)
CONVERGENCE = ("k", "starts", "starts_at_best", "converged", "capped_runs", "r_hat")
MOST_ROWS = 200


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("admixk", "report/templates")
    return jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )


def _cell(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (
        ""
        if value is None
        else format(value, FORMATS.get(name, ",.1f"))
        if isinstance(value, float)
        else str(value)
    )


def _table(table: pl.DataFrame, columns: tuple[str, ...] | None = None) -> dict[str, Any]:
    names = [
        name for name in columns or table.columns if name in table and (table[name].count() or name == "k")
    ]
    return {
        "headings": [
            ("K" if name == "k" else name.replace("_", " "), table[name].dtype != pl.String) for name in names
        ],
        "rows": [list(map(_cell, names, row)) for row in table.select(names).head(MOST_ROWS).iter_rows()],
        "more": max(len(table) - MOST_ROWS, 0),
    }


def _answer(result: SweepResult) -> dict[str, Any]:
    return {
        "result": result,
        "headline": words.headline(result),
        "certainty": words.certainty(result),
        "next_steps": words.next_steps(result),
        "choices": _table(result.choices),
        "criteria": _table(result.criteria, CRITERIA),
    }


def summarise(result: SweepResult) -> str:
    return _templates().get_template("notebook.html").render(_answer(result))


def render(result: SweepResult) -> str:
    k, diagnosis, drawn = figures.shown_k(result), result.diagnosis, figures.drawn(result)
    return (
        _templates()
        .get_template("report.html")
        .render(
            _answer(result),
            k=k,
            bars=figures.bars(result, sum(map(len, drawn.values()))),
            figures=drawn,
            convergence=_table(result.criteria, CONVERGENCE),
            modes=_table(result.modes.filter(pl.len().over("k") > 1)),
            clusters=_table(result.clusters.filter(k=k or 0).drop("k")),
            fst=_table(result.fst.filter(k=k or 0).drop("k")),
            tests=(
                _table(diagnosis.evidence["tests"]) if diagnosis and "tests" in diagnosis.evidence else None
            ),
            methods=methods.paragraph(result),
            notes=result.notes + (diagnosis.notes if diagnosis else []),
        )
    )
