"""What the commands say about their results."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from admixk.cli.terminal import INDENT, WIDTH, fit_to, printable, show, tell, wrap
from admixk.errors import counted, listing
from admixk.judging.criteria.criterion import SCORES
from admixk.output import wording
from admixk.output.folder.record import REPORT
from admixk.results import phrases
from admixk.results.phrases import capitalised

if TYPE_CHECKING:
    from admixk import Fit, Genotypes, Hierarchy, Info, Migration, Projection, SweepResult, Tess

# The output ends with at most 15 lines. The last two are kept for where the report is, which may wrap once.
MAX_SUMMARY_LINES = 13
# The heading and number format of each column of the criteria table that is printed, if it has values.
COLUMNS = {
    "k": ("K", "d"),
    "log_likelihood": ("Log-likelihood", ".1f"),
    "cv_error": ("CV error", ".5f"),
    "cv_se": ("SE", ".5f"),
    "delta_k": ("ΔK", ""),
    "bic": ("BIC", ".0f"),
    "dic": ("DIC", ".0f"),
    "ln_pd": ("ln P(D)", ".0f"),
    "at_best": ("Starts at best", ""),
    "capped": ("", ""),
}
# The same for genotype likelihoods, whose users will compare the figure with NGSadmix's.
LIKELIHOOD_COLUMNS = {
    "k": COLUMNS["k"],
    "log_likelihood": COLUMNS["log_likelihood"],
    "log_likelihood_admixture": ("As NGSadmix", ".1f"),
} | COLUMNS
# The same for imported runs, whose table is Evanno's.
IMPORTED_COLUMNS = {
    "k": ("K", "d"),
    "starts": ("Runs", "d"),
    "mean_log_likelihood": ("Mean log-likelihood", ".1f"),
    "run_sd": ("SD", ".2f"),
    "second_difference": ("2nd difference", ".1f"),
    "delta_k": COLUMNS["delta_k"],
    "cv_error": COLUMNS["cv_error"],
    "cv_se": COLUMNS["cv_se"],
}
for key, score in SCORES.items():
    IMPORTED_COLUMNS[key] = (capitalised(score.label), score.number_format)
    IMPORTED_COLUMNS[f"{key}_sd"] = ("SD", score.number_format)
HIERARCHY_COLUMNS = {
    "group": ("Group", ""),
    "individuals": ("individuals", ","),
    "recommended_k": ("K", "d"),
    "note": ("", ""),
}
NO_VALUE = "-"
# How many of each `admixk info` names. They fit on a line or two.
MAX_IDS = 4
MAX_POPULATIONS = 8
MAX_MOST_MISSING = 5
# The rows of likely migrants that a sweep prints. They fit on one screen.
MAX_PRIOR_ROWS = 20
# The width of the column of names in `admixk info`, with the space after it.
FACT_NAME_WIDTH = 13
QUANTILES = {"least": 0, "25%": 0.25, "median": 0.5, "75%": 0.75, "most": 1}


def _print_wrapped(text: str, indent: str = "") -> None:
    show(*wrap(text, indent))


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        show("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def show_table(table: pl.DataFrame, columns: dict[str, tuple[str, str]], max_rows: int | None) -> None:
    """Print those of the columns that have values. Each has a heading and a number format."""
    names = [name for name in columns if name in table and table[name].count()]
    rows = [[columns[name][0] for name in names]]
    for row in table.select(names).slice(0, max_rows).iter_rows(named=True):
        rows.append(
            [NO_VALUE if row[name] is None else format(row[name], columns[name][1]) for name in names]
        )
    _print_table(rows)
    if max_rows is not None and len(table) > max_rows:
        show(f"And {counted(len(table) - max_rows, 'more row')}.")


def _dimensions(g: Genotypes) -> str:
    return f"{counted(g.n_individuals, 'individual')} x {counted(g.n_loci, 'locus', 'loci')}"


def announce(g: Genotypes) -> None:
    tell(f"Read {g.source} as {g.layout}: {_dimensions(g)}.")


def show_sweep(result: SweepResult, hierarchy: Hierarchy | None = None) -> None:
    """Print the tables, and then the answer, so that the answer is what stays on the screen."""
    _show_criteria(result)
    picks = wording.picked(result)
    if picks:
        _print_wrapped(picks, INDENT)
    settings = result.provenance.settings
    if settings.scored_folds < settings.folds:
        _print_wrapped(
            f"The data are large, so CV error is from {settings.scored_folds} of {settings.folds} folds,"
            f" and its SE from parts of the loci. --folds {settings.folds} runs them all.",
            INDENT,
        )
    if hierarchy:
        show()
        show_table(hierarchy.groups, HIERARCHY_COLUMNS, None)
    _show_priors(result)
    show("", *fit_to(wording.summary(result), MAX_SUMMARY_LINES))


def _show_priors(result: SweepResult) -> None:
    """The report's table of likely migrants, or of LOCPRIOR's r."""
    from admixk.output.report import tables as report_tables

    table = report_tables.migrants(result) or report_tables.locprior(result)
    if not table or not table["rows"]:
        return
    rows = [[phrases.name(cell) for cell in row] for row in table["rows"][:MAX_PRIOR_ROWS]]
    show()
    _print_table([[heading for heading, _ in table["headings"]], *rows])
    n_more = len(table["rows"]) + table["more"] - len(rows)
    if n_more:
        show(f"And {counted(n_more, 'more row')}, in the result folder (-o).")


def _show_criteria(result: SweepResult) -> None:
    program = result.provenance.settings.imported
    columns = IMPORTED_COLUMNS if program else COLUMNS
    if program == "STRUCTURE":
        columns = columns | {"mean_log_likelihood": ("Mean ln P(D)", ".1f")}
    if result.provenance.source.has_likelihoods:
        columns = LIKELIHOOD_COLUMNS
    table = result.criteria.with_columns(delta_k=pl.Series(map(_delta_k, result.criteria.to_dicts())))
    if not program:
        table = table.with_columns(
            at_best=pl.format("{}/{}", "starts_at_best", "starts"),
            capped=pl.when(capped_runs=0).then(pl.lit("")).otherwise(pl.format("{} capped", "capped_runs")),
        )
    show_table(table, columns, None)


def _delta_k(row: dict[str, Any]) -> str | None:
    if row["delta_k"] is not None:
        return f"{row['delta_k']:.1f}"
    # Where ΔK is missing although its numerator and denominator are known, the runs' SD is about zero.
    return None if None in (row["second_difference"], row["run_sd"]) else "runs agree"


def show_projection(found: Projection) -> None:
    clusters = range(1, found.k + 1)
    rows = [["individual", *(f"cluster_{cluster}" for cluster in clusters), "p_value", "unexplained"]]
    tests = found.test.select("individual", "p_value", "unexplained").iter_rows()
    for (individual, p_value, is_flagged), ancestry in zip(tests, found.q, strict=True):
        test = [NO_VALUE] * 2 if p_value is None else [f"{p_value:.2g}", "yes" if is_flagged else "no"]
        rows.append([individual, *(f"{proportion:.6f}" for proportion in ancestry), *test])
    _print_table(rows)


def show_fit(fit: Fit, has_likelihoods: bool) -> None:
    if fit.labels:
        numbered = ", ".join(f"{number} {label}" for number, label in enumerate(fit.labels, 1))
        _print_wrapped(f"Clusters: {numbered}")
    ending = "converged after" if fit.converged else "NOT converged: stopped at the cap of"
    show(f"K = {fit.k}: {ending} {counted(fit.iterations, 'iteration')}.")
    peer = "NGSadmix" if has_likelihoods else "ADMIXTURE"
    show(f"Log-likelihood: {fit.log_likelihood:.2f} ({fit.log_likelihood_admixture:.2f} on {peer}'s scale)")


def show_tess(result: Tess) -> None:
    tried = [[str(k), f"{error:.5f}", f"{se:.5f}"] for k, error, se in result.cross_validation.iter_rows()]
    if tried:
        _print_table([["K", "CV error", "SE of excess"], *tried])
        show()
    grounds = ", the smallest within two standard errors of the least error" if tried else ""
    shares = result.ancestry().group_by("cluster", maintain_order=True).agg(pl.mean("proportion"))
    listed = ", ".join(f"{share:.0%}" for share in shares["proportion"])
    _print_wrapped(f"K = {result.k}{grounds}. The clusters' shares of the ancestry: {listed}.")


def show_migration(result: Migration) -> None:
    from admixk.plot.migration import describe_surface

    n_sampled = (result.nodes["individuals"] > 0).sum()
    how = "as given" if result.cross_validation.is_empty() else "chosen from the data"
    own = ", with a variance for each site" if result.node_variances else ""
    _print_wrapped(
        f"A grid of {len(result.nodes):,} nodes, {n_sampled:,} with samples. "
        f"Smoothing {result.smoothing:.4g}, {how}{own}."
    )
    _print_wrapped(describe_surface(result.tables()))


def show_info(info: Info) -> None:
    for name, fact in _facts(info).items():
        _print_wrapped(name.ljust(FACT_NAME_WIDTH) + fact, indent=" " * FACT_NAME_WIDTH)
    tables = {"individual": info.individuals, "locus": info.loci}
    show()
    _show_missing_quantiles(tables)
    show()
    _show_most_missing(tables)
    for note in info.notes or ["No duplicates or close relatives were found."]:
        _print_wrapped(note)


def _facts(info: Info) -> dict[str, str]:
    individuals = info.individuals
    n_genotypes = len(individuals) * len(info.loci)
    ploidies = [
        f"{ploidy} in {counted(count, 'call')}" for ploidy, count in info.ploidy.iter_rows() if ploidy
    ]
    facts = {
        "Layout": info.layout,
        "Individuals": f"{len(individuals):,}: {listing(individuals['individual'], MAX_IDS)}",
        "Loci": _describe_loci(info.loci),
        "Ploidy": ", ".join(ploidies) or "no calls",
        "Missing": f"{info.n_missing:,} of {n_genotypes:,} genotypes ({info.n_missing / n_genotypes:.1%})",
    }
    if info.has_likelihoods:
        facts["Ploidy"] = "2, as genotype likelihoods"
        if known := individuals["reliability"].drop_nulls().to_list():
            facts["Reliability"] = (
                f"{min(known):.2f} to {max(known):.2f} by individual (single reads give 0.5, and certainty 1)"
            )
    if "population" in individuals:
        sizes = individuals.drop_nulls("population").group_by("population", maintain_order=True).len()
        populations = [f"{name} ({size})" for name, size in sizes.iter_rows()]
        facts["Populations"] = f"{len(populations):,}: {listing(populations, MAX_POPULATIONS)}"
    n_contigs = info.loci["contig"].drop_nulls().n_unique()
    if n_contigs:
        facts["Contigs"] = f"{n_contigs:,}"
    return facts


def _describe_loci(loci: pl.DataFrame) -> str:
    n_multiallelic = (loci["alleles"].list.len() > 2).sum()
    n_monomorphic = (loci["mac"] == 0).sum()
    kinds = [f"{n_multiallelic:,} with over two alleles", f"{n_monomorphic:,} monomorphic"]
    if "filter" in loci:
        kinds.append(f"{loci['filter'].count():,} failed FILTER")
    return f"{len(loci):,} ({', '.join(kinds)})"


def _show_missing_quantiles(tables: dict[str, pl.DataFrame]) -> None:
    rows = [["Missing", *QUANTILES]]
    for unit, table in tables.items():
        rates = [table["missing"].quantile(quantile) for quantile in QUANTILES.values()]
        rows.append([f"by {unit}", *(f"{rate:.1%}" for rate in rates)])
    _print_table(rows)


def _show_most_missing(tables: dict[str, pl.DataFrame]) -> None:
    for unit, table in tables.items():
        incomplete = table.filter(pl.col("missing") > 0)
        worst = incomplete.sort("missing", descending=True, maintain_order=True).head(MAX_MOST_MISSING)
        named = [f"{name} ({rate:.1%})" for name, rate in worst.select(unit, "missing").iter_rows()]
        if named:
            _print_wrapped(f"Most missing by {unit}: {', '.join(named)}")


def show_saved(out: Path | None, report: str | None = REPORT) -> None:
    """`report` is the name of the page to point to, if the folder has it."""
    if out is None:
        tell("Nothing was saved: add -o DIR for a result folder.")
    elif report is None or not (out / report).exists():
        tell(f"Saved in {out}")
    else:
        in_full = f"Saved in {out}. The report is {out / report}"
        tell(in_full if len(in_full) <= WIDTH else f"Saved in {out}, with {report}")


def show_saved_file(path: Path | None) -> None:
    tell(f"Saved {path}" if path else "Nothing was saved: add -o DIR for the whole table.")


def show_written(g: Genotypes, paths: list[Path]) -> None:
    show(f"Wrote {_dimensions(g)}: {', '.join(map(str, paths))}")
