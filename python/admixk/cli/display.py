"""What the command line prints. Results go to standard output, all else to standard error.

Text is printed plainly, never through rich's markup, so that users' names stay as they are.
"""

import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from admixk import Fit, Genotypes, Hierarchy, Info, Projection, SweepResult
from admixk.errors import counted, listing

WIDTH = 100
# The heading and number format of each column of the criteria table that is printed.
COLUMNS = {
    "k": ("K", "d"),
    "log_likelihood": ("log-lik", ".1f"),
    "gain": ("gain", ".1f"),
    "mean_log_likelihood": ("mean", ".1f"),
    "cv_error": ("CV error", ".5f"),
    "cv_se": ("CV SE", ".5f"),
    "cv_error_admixture": ("CV (ADM)", ".5f"),
    "second_difference": ("2nd diff", ".1f"),
    "run_sd": ("run SD", ".2f"),
    "delta_k": ("delta K", ".1f"),
    "aic": ("AIC", ".0f"),
    "bic": ("BIC", ".0f"),
}
SAMPLED_COLUMNS = {
    "k": ("K", "d"),
    "dic": ("DIC", ".1f"),
    "dic_se": ("MC error", ".1f"),
    "dic_parameters": ("parameters", ".1f"),
    "occupied_clusters": ("occupied", "d"),
    "ln_pd": ("ln P(D)", ".1f"),
    "ln_pd_sd": ("SD", ".1f"),
    "delta_k_ln_pd": ("delta K", ".1f"),
    "r_hat": ("R-hat", ".2f"),
}


def say(text: str, indent: str = "") -> None:
    print(
        textwrap.fill(text, WIDTH, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False)
    )


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def size(g: Genotypes) -> str:
    return f"{counted(g.n_individuals, 'individual')} x {counted(g.n_loci, 'locus', 'loci')}"


def announce(g: Genotypes) -> None:
    print(f"Read {g.source} as {g.layout}: {size(g)}.", file=sys.stderr)


def _cells(table: pl.DataFrame, columns: dict[str, tuple[str, str]]) -> list[list[str]]:
    shown = {
        name: column for name, column in columns.items() if name in table and table[name].is_not_null().any()
    }
    rows = [[heading for heading, _ in shown.values()]]
    for row in table.iter_rows(named=True):
        rows.append(
            ["-" if row[name] is None else format(row[name], spec) for name, (_, spec) in shown.items()]
        )
    return rows


def _show_own_criteria(table: pl.DataFrame) -> None:
    rows = _cells(table.drop("mean_log_likelihood"), COLUMNS)
    rows[0] += ["at best", ""]
    for cells, row in zip(rows[1:], table.iter_rows(named=True), strict=True):
        capped = f"{row['capped_runs']} capped" if row["capped_runs"] else ""
        cells += [f"{row['starts_at_best']}/{row['starts']}", capped]
    print_table(rows)
    print()
    if table["cv_error"].is_not_null().any():
        say("CV (ADM) is the CV error on ADMIXTURE's scale.")
    if (table["starts"] > 1).any():
        say('"at best" counts the starts that reached the best optimum.')
    reasons: dict[str, list[str]] = {}
    for k, reason in table.select("k", "delta_k_note").drop_nulls().iter_rows():
        reasons.setdefault(reason, []).append(str(k))
    for reason, ks in reasons.items():
        say(f"Delta K at K = {', '.join(ks)}: {reason}.")


def show_sweep(result: SweepResult) -> None:
    table = result.criteria
    if "imported" in result.info["settings"]:
        print_table(_cells(table, {"k": COLUMNS["k"], "starts": ("runs", "d")} | COLUMNS))
    else:
        _show_own_criteria(table)
    split = result.modes.filter(pl.len().over("k") > 1).group_by("k", maintain_order=True).agg("runs")
    if len(split):
        shares = (f"K = {k} ({' + '.join(map(str, runs))})" for k, runs in split.iter_rows())
        say(f"Runs fall into different modes at {', '.join(shares)}.")
    if len(empty := result.clusters.filter("is_empty")):
        places = (f"{cluster} at K = {k}" for k, cluster in empty.select("k", "cluster").iter_rows())
        say(f"Empty clusters, which are nobody's main source: {listing(places)}.")
    print()
    if "dic" in table:
        print_table(_cells(table, SAMPLED_COLUMNS))
        print()
    width = max(map(len, result.choices["criterion"]))
    for criterion, k, note in result.choices.iter_rows():
        say(f"{criterion:<{width}}  {'-' if k is None else f'K = {k}':<7} {note}", indent=" " * (width + 10))
    print()
    answer, _, disagreements = result.recommendation.partition("\n")
    if disagreements:
        say(disagreements)
        print()
    say(answer)
    if found := result.diagnosis:
        print()
        say(f"Verdict: {found.verdict}. {found.explanation}")


def show_hierarchy(found: Hierarchy) -> None:
    rows = [[group, f"{size:,}", str(k or "-"), note] for group, size, k, note in found.groups.iter_rows()]
    print()
    print_table([["Group", "individuals", "K", ""], *rows])


def show_projection(found: Projection) -> None:
    heading = ["individual", *(f"cluster_{c + 1}" for c in range(found.q.shape[1]))]
    rows = zip(found.individuals["individual"], found.q, strict=True)
    print_table([heading, *([name, *(f"{share:.6f}" for share in q)] for name, q in rows)])


def show_fit(fit: Fit) -> None:
    if fit.labels:
        say("Clusters: " + ", ".join(f"{number} {label}" for number, label in enumerate(fit.labels, 1)))
    ending = "converged after" if fit.converged else "NOT converged: stopped at the cap of"
    print(f"K = {fit.k}: {ending} {counted(fit.iterations, 'iteration')}.")
    print(
        f"Log-likelihood: {fit.log_likelihood:.2f} ({fit.log_likelihood_admixture:.2f} on ADMIXTURE's scale)"
    )


def show_info(info: Info) -> None:
    individuals, loci = info.individuals, info.loci
    total = len(individuals) * len(loci)
    n_alleles = loci["alleles"].list.len()
    kinds = [f"{(n_alleles > 2).sum():,} with over two alleles", f"{(loci['mac'] == 0).sum():,} monomorphic"]
    if "filter" in loci:
        kinds.append(f"{loci['filter'].count():,} failed FILTER")
    copies = [f"{copies} in {count:,} calls" for copies, count in info.ploidy.iter_rows() if copies]
    facts = {
        "Layout": info.layout,
        "Individuals": f"{len(individuals):,}: {listing(individuals['individual'], 4)}",
        "Loci": f"{len(loci):,} ({', '.join(kinds)})",
        "Ploidy": ", ".join(copies) or "no calls",
        "Missing": f"{info.n_missing:,} of {total:,} genotypes ({info.n_missing / total:.1%})",
    }
    if "population" in individuals:
        sizes = individuals.drop_nulls("population").group_by("population", maintain_order=True).len()
        facts["Populations"] = (
            f"{len(sizes):,}: {listing((f'{name} ({size})' for name, size in sizes.iter_rows()), 8)}"
        )
    if contigs := loci["contig"].drop_nulls().n_unique():
        facts["Contigs"] = f"{contigs:,}"
    for name, fact in facts.items():
        say(f"{name:<12} {fact}", indent=" " * 13)
    print()
    shares = {"least": 0, "25%": 0.25, "median": 0.5, "75%": 0.75, "most": 1}
    tables = {"individual": individuals, "locus": loci}
    rows = [
        [f"by {unit}", *(f"{table['missing'].quantile(share):.1%}" for share in shares.values())]
        for unit, table in tables.items()
    ]
    print_table([["Missing", *shares], *rows])
    print()
    for unit, table in tables.items():
        worst = (
            table.filter(pl.col("missing") > 0).sort("missing", descending=True, maintain_order=True).head(5)
        )
        if len(worst):
            say(
                f"Most missing by {unit}: "
                + ", ".join(
                    f"{name} ({share:.1%})" for name, share in worst.select(unit, "missing").iter_rows()
                )
            )
    for note in info.notes or ["No duplicates or close relatives were found."]:
        say(note)


def show_saved(out: Path | None) -> None:
    message = "Nothing was saved: add -o DIR for a result folder." if out is None else f"Saved in {out}"
    sys.stdout.flush()
    print(message, file=sys.stderr)


def show_written(g: Genotypes, paths: list[Path]) -> None:
    print(f"Wrote {size(g)}: {', '.join(map(str, paths))}")
