"""What the command line prints. Results go to standard output, all else to standard error.

Text is printed plainly, never through rich's markup, so that users' names stay as they are.
"""

import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from admixk import Fit, Genotypes, SweepResult
from admixk.errors import counted

WIDTH = 100
# The heading and number format of each column of the criteria table that is printed.
COLUMNS = {
    "k": ("K", "d"),
    "log_likelihood": ("log-lik", ".1f"),
    "gain": ("gain", ".1f"),
    "cv_error": ("CV error", ".5f"),
    "cv_se": ("CV SE", ".5f"),
    "cv_error_admixture": ("CV (ADM)", ".5f"),
    "second_difference": ("2nd diff", ".1f"),
    "run_sd": ("run SD", ".2f"),
    "delta_k": ("delta K", ".1f"),
    "aic": ("AIC", ".0f"),
    "bic": ("BIC", ".0f"),
}


def say(text: str, indent: str = "") -> None:
    print(
        textwrap.fill(
            text, WIDTH, subsequent_indent=indent, break_on_hyphens=False, break_long_words=False
        )
    )


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(
            "  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        )


def size(g: Genotypes) -> str:
    return f"{counted(g.n_individuals, 'individual')} x {counted(g.n_loci, 'locus', 'loci')}"


def announce(g: Genotypes) -> None:
    print(f"Read {g.source} as {g.layout}: {size(g)}.", file=sys.stderr)


@contextmanager
def progress() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and otherwise a line for each tenth of the runs."""
    if not sys.stderr.isatty():
        started, shown = time.monotonic(), 0

        def log(finished: int, total: int) -> None:
            nonlocal shown
            if 10 * finished // total > shown:
                shown = 10 * finished // total
                print(
                    f"{finished}/{total} runs, {time.monotonic() - started:.1f} s", file=sys.stderr
                )

        yield log
        return

    from rich import progress as bars
    from rich.console import Console

    columns = (
        "Fitting",
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        "runs",
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(
        *columns, console=Console(stderr=True), redirect_stdout=False, transient=True
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda finished, total: bar.update(task, completed=finished, total=total)


def show_sweep(result: SweepResult) -> None:
    table = result.criteria
    shown = {name: column for name, column in COLUMNS.items() if table[name].is_not_null().any()}
    rows = [[heading for heading, _ in shown.values()] + ["at best", ""]]
    for row in table.iter_rows(named=True):
        cells = [
            "-" if row[name] is None else format(row[name], spec)
            for name, (_, spec) in shown.items()
        ]
        capped = f"{row['capped_runs']} capped" if row["capped_runs"] else ""
        rows.append([*cells, f"{row['starts_at_best']}/{row['starts']}", capped])
    print_table(rows)
    print()
    if "cv_error" in shown:
        say("CV (ADM) is the CV error on ADMIXTURE's scale.")
    if (table["starts"] > 1).any():
        say('"at best" counts the starts that reached the best optimum.')
    reasons: dict[str, list[str]] = {}
    for k, reason in table.select("k", "delta_k_note").drop_nulls().iter_rows():
        reasons.setdefault(reason, []).append(str(k))
    for reason, ks in reasons.items():
        say(f"Delta K at K = {', '.join(ks)}: {reason}.")
    print()
    for criterion, k, note in result.choices.iter_rows():
        say(f"{criterion:<8} {'-' if k is None else f'K = {k}':<7} {note}", indent=" " * 17)
    print()
    say(result.recommendation)


def show_fit(fit: Fit) -> None:
    ending = "converged after" if fit.converged else "NOT converged: stopped at the cap of"
    print(f"K = {fit.k}: {ending} {counted(fit.iterations, 'iteration')}.")
    print(
        f"Log-likelihood: {fit.log_likelihood:.2f} ({fit.log_likelihood_admixture:.2f} on ADMIXTURE's scale)"
    )


def show_saved(out: Path | None) -> None:
    message = (
        "Nothing was saved: add -o DIR for a result folder." if out is None else f"Saved in {out}"
    )
    sys.stdout.flush()
    print(message, file=sys.stderr)


def show_written(g: Genotypes, paths: list[Path]) -> None:
    print(f"Wrote {size(g)}: {', '.join(map(str, paths))}")
