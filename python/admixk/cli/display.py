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
# The columns of the table of criteria, for a sweep and for imported runs, whose table is Evanno's.
CRITERIA = "k log_likelihood log_likelihood_admixture cv_error cv_se delta_k bic dic ln_pd at_best capped"
IMPORTED_CRITERIA = "k starts mean_log_likelihood run_sd second_difference delta_k cv_error cv_se"
# A column that is not listed here is headed by its name.
HEADINGS = {
    "log_likelihood": "Log-likelihood",
    "log_likelihood_admixture": "As NGSadmix",
    "mean_log_likelihood": "Mean log-likelihood",
    "second_difference": "2nd difference",
    "cv_error": "CV error",
    "cv_se": "SE",
    "delta_k": "ΔK",
    "bic": "BIC",
    "ln_pd": "ln P(D)",
    "at_best": "Starts at best",
    "p_value": "p-value",
    "n": "n",
    **{key: capitalised(score.label) for key, score in SCORES.items()},
    **dict.fromkeys(("run_sd", *(f"{key}_sd" for key in SCORES)), "SD"),
    **dict.fromkeys(("population_1", "population_2"), "Population"),
    **dict.fromkeys(("lower", "fis_lower"), "95% from"),
    **dict.fromkeys(("upper", "fis_upper"), "to"),
    **dict.fromkeys(("capped", "note", "remark"), ""),
}
# Other columns have their table's `decimals`.
FORMATS = {
    **dict.fromkeys(("bic", "dic", "ln_pd"), ".0f"),
    **dict.fromkeys(("run_sd", "richness", "heterozygosity"), ".2f"),
    **dict.fromkeys(("cv_error", "cv_se"), ".5f"),
    "p_value": ".2g",
    "accuracy": ".0%",
}
NO_VALUE = "-"
# How many individuals or loci `admixk info` names in a fact. They fit on a line or two.
MAX_LISTED = 5
# The rows of a long table that are printed, if the rest are saved or of less interest. They fit on a screen.
MAX_ROWS = 20
QUANTILES = {"least": 0, "25%": 0.25, "median": 0.5, "75%": 0.75, "most": 1}


def _print_wrapped(text: str, indent: str = "") -> None:
    show(*wrap(text, indent))


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        show("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def show_table(
    table: pl.DataFrame,
    columns: str | list[str],
    max_rows: int | None = None,
    decimals: int = 3,
    formats: dict[str, str] = FORMATS,
    **headings: str,
) -> None:
    """Print those of the columns, named with spaces between, that have values. `headings` are its own."""
    wanted = columns.split() if isinstance(columns, str) else columns
    names = [name for name in wanted if name in table and table[name].count()]

    def cell(name: str, value: object) -> str:
        if isinstance(value, float):
            return format(value, formats.get(name, f".{decimals}f"))
        return NO_VALUE if value is None else format(value, "," if isinstance(value, int) else "")

    headings = HEADINGS | headings
    header = [headings.get(name, capitalised(name.replace("_", " "))) for name in names]
    _print_table([header, *(list(map(cell, names, row)) for row in table[names][:max_rows].rows())])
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
        show_table(hierarchy.groups, "group individuals recommended_k note", recommended_k="K")
    _show_priors(result)
    show("", *fit_to(wording.summary(result), MAX_SUMMARY_LINES))


def _show_priors(result: SweepResult) -> None:
    """The report's table of likely migrants, or of LOCPRIOR's r."""
    from admixk.output.report import tables as report_tables

    table = report_tables.migrants(result) or report_tables.locprior(result)
    if not table or not table["rows"]:
        return
    rows = [[phrases.name(cell) for cell in row] for row in table["rows"][:MAX_ROWS]]
    show()
    _print_table([[heading for heading, _ in table["headings"]], *rows])
    n_more = len(table["rows"]) + table["more"] - len(rows)
    if n_more:
        show(f"And {counted(n_more, 'more row')}, in the result folder (-o).")


def _show_criteria(result: SweepResult) -> None:
    table = result.criteria.with_columns(delta_k=pl.Series(map(_delta_k, result.criteria.to_dicts())))
    if program := result.provenance.settings.imported:
        scores = {f"{key}{end}": score.number_format for key, score in SCORES.items() for end in ("", "_sd")}
        headings = {"mean_log_likelihood": "Mean ln P(D)"} if program == "STRUCTURE" else {}
        columns = [*IMPORTED_CRITERIA.split(), *scores]
        show_table(table, columns, None, 1, FORMATS | scores, starts="Runs", **headings)
        return
    # Only users of genotype likelihoods will compare the figure with NGSadmix's.
    if not result.provenance.source.has_likelihoods:
        table = table.drop("log_likelihood_admixture")
    capped = pl.when(capped_runs=0).then(pl.lit("")).otherwise(pl.format("{} capped", "capped_runs"))
    table = table.with_columns(at_best=pl.format("{}/{}", "starts_at_best", "starts"), capped=capped)
    show_table(table, CRITERIA, decimals=1)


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
    facts = _facts(info)
    width = max(map(len, facts)) + 2
    for name, fact in facts.items():
        _print_wrapped(name.ljust(width) + fact, indent=" " * width)
    rows = [["Missing", *QUANTILES]]
    most_missing = []
    for unit, table in (("individual", info.individuals), ("locus", info.loci)):
        rows.append([f"by {unit}", *(f"{table['missing'].quantile(at):.1%}" for at in QUANTILES.values())])
        worst = table.filter(pl.col("missing") > 0).sort("missing", descending=True, maintain_order=True)
        if named := [f"{name} ({rate:.1%})" for name, rate in worst[unit, "missing"][:MAX_LISTED].rows()]:
            most_missing += wrap(f"Most missing by {unit}: {', '.join(named)}")
    show()
    _print_table(rows)
    show("", *most_missing)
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
        "Individuals": f"{len(individuals):,}: {listing(individuals['individual'], MAX_LISTED)}",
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
        facts["Populations"] = f"{len(populations):,}: {listing(populations)}"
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


def show_written(g: Genotypes, paths: list[Path]) -> dict[str, Any]:
    show(f"Wrote {_dimensions(g)}: {', '.join(map(str, paths))}")
    return pick(g, "n_individuals n_loci")


def pick(result: object, names: str) -> dict[str, Any]:
    """The attributes that are named, with spaces between."""
    return {name: getattr(result, name) for name in names.split()}


def sweep_facts(result: SweepResult) -> dict[str, Any]:
    answer = pick(result.answer, "k verdict probability levels supported_k")
    return answer | pick(result, "set_aside criteria choices notes")
