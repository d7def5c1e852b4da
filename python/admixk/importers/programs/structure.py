"""STRUCTURE's result files and screen output, with or without population priors and intervals."""

import hashlib
import re
from itertools import pairwise

import polars as pl

from admixk.errors import AdmixkError
from admixk.importers.run import (
    FLAGS,
    Run,
    base_name,
    find,
    first_number,
    named_parts,
    proportions,
    split_values,
)
from admixk.notes import Note

NAME = "STRUCTURE"
# In a file of several runs, one starts at the banner, or after the last line that another printed.
BOUNDARY = re.compile(r"STRUCTURE by Pritchard|Final results printed to file.*", FLAGS)
K_ASSUMED = re.compile(r"\d\s+populations assumed", FLAGS)
# Only the screen shows any of these above the parameters.
ON_SCREEN = re.compile(r"starting MCMC|(BURNIN|MCMC) completed|Inferred ancestry|Output File:", FLAGS)
# An individual's row, such as "  7  vole7  (2)  1 :  0.912 0.088". The label and the population may be empty.
ANCESTRY_ROW = re.compile(
    r"\s*(?P<number>\d+)\s+(?:(?P<label>\S(?:.*?\S)??)\s*)??"
    r"\(\s*(?P<missing>\d+|x)\)\s*(?P<population>[^\s:()]*)\s*:(?P<values>.*)",
    re.IGNORECASE,
)
# With population priors, a row has a part such as "Pop 2: 0.100 0.200 0.000" for each other population.
OTHER_POPULATION = re.compile(r"\s*Pop\s*(?P<number>\d+):(?P<probabilities>.*)", re.IGNORECASE)


def parse(name: str, text: str) -> list[Run]:
    if not K_ASSUMED.search(text):
        return []
    ends = [boundary.end() for boundary in BOUNDARY.finditer(text)]
    parts = [text[start:end] for start, end in pairwise([0, *ends, None])]
    if any(len(K_ASSUMED.findall(part)) > 1 for part in parts):
        raise AdmixkError(f"{name} mixes the lines of several runs. Give each run's own file.")
    runs = [
        _parse_run(*part) for part in named_parts(name, [part for part in parts if K_ASSUMED.search(part)])
    ]
    for run in runs:
        if not run.is_screen_log:
            run.output = base_name(name.removesuffix(".gz"))
    return runs


def _parse_run(name: str, text: str) -> Run:
    # The banner and the command line, above the parameters, hold numbers too.
    heading = re.search("run parameters", text, FLAGS)
    parameters_start = heading.start() if heading else 0
    parameters = text[parameters_start:]
    run = Run(
        name,
        NAME,
        k=_count_of("populations assumed", parameters) or 0,
        n_individuals=_count_of("individuals", parameters),
        n_loci=_count_of("loci", parameters),
        output=base_name(find(r"(?:Output File:|Final results printed to file)(.+)", text)),
        is_screen_log=ON_SCREEN.search(text, 0, parameters_start) is not None,
    )
    if run.is_screen_log:
        run.trace = hashlib.sha256("".join(text.split()).encode()).hexdigest()
    # Some space must follow the value, since one that ends the file may have lost digits.
    ln_pd = find(r"Estimated Ln Prob of Data\s*=[ \t]*(\S+)\s", parameters)
    run.log_likelihood = run.read_number(ln_pd, "ln P(D)")
    try:
        headings = r"Inferred ancestry of individuals|Estimated Allele Frequencies"
        section = re.split(headings, text, flags=FLAGS)[1]
        read_rows(run, [row for row in map(ANCESTRY_ROW.match, section.split("\n")) if row])
    except (ValueError, IndexError):
        message = f"{name}: its table of individuals is missing, cut short or unreadable, and was left out."
        run.notes.append(Note("ancestry_unreadable", message))
    return run


def _count_of(what: str, text: str) -> int | None:
    """The number in a parameter's line, such as "30 loci"."""
    return first_number(text, rf"(\d{{1,9}})\s+{what}")


def read_rows(run: Run, rows: list[re.Match[str]]) -> None:
    """Fill in the run's Q and individuals from matches of `ANCESTRY_ROW`. Damage raises ValueError."""
    q = proportions([_proportions(row["values"], row["population"], run.k) for row in rows])
    if q.shape != (run.n_individuals, run.k):
        raise ValueError("The table lacks rows or columns.")
    run.q = q
    run.missing = tuple(row["missing"] for row in rows)
    columns = {
        "individual": [row["label"] or "" for row in rows],
        "population": [row["population"] for row in rows],
    }
    run.individuals = pl.DataFrame({name: values for name, values in columns.items() if any(values)})


def _proportions(text: str, population: str, k: int) -> list[float]:
    if "|" in text:
        return _proportions_with_priors(text.replace(",", "."), int(population), k)
    # Intervals may follow, in brackets.
    values, _, _ = text.partition("(")
    return [float(value) for value in split_values(values)]


def _proportions_with_priors(text: str, own_population: int, k: int) -> list[float]:
    """Ancestry from the row of an individual whose population was given as a prior.

    For each other population, the row has the probabilities that the individual is a migrant from it, or has
    a parent or a grandparent from it. Those would give 1, 1/2 or 1/4 of its ancestry. The rest is its own.
    """
    others = [other for other in map(OTHER_POPULATION.match, text.split("|")[1:-1]) if other]
    populations = [own_population] + [int(other["number"]) for other in others]
    if len(populations) != k or sorted(populations) != list(range(1, k + 1)):
        raise ValueError("The row does not have each population once.")
    q = [0.0] * k
    for other in others:
        probabilities = map(float, other["probabilities"].split())
        share = sum(probability / 2**generation for generation, probability in enumerate(probabilities))
        q[int(other["number"]) - 1] = share
    q[own_population - 1] = max(1 - sum(q), 0)
    return q
