"""The logs of ADMIXTURE and fastmixture, and which .Q file each belongs to."""

import re
from pathlib import PurePosixPath

from admixk.importing.run import Run

PROGRAMS = re.compile(r"(ADMIXTURE) Version|(fastmixture)|(admixk) ")
LIKELIHOOD = re.compile(
    r"^\s*(?:Loglikelihood|Final log-likelihood):[ \t]*(\S+)", re.MULTILINE | re.IGNORECASE
)
ERROR = re.compile(r"(?:CV error \(K=\d+\)|Cross-validation error(?: \(SD\))?):[ \t]*(\S+)", re.IGNORECASE)
K_IN_LOG = (r"CV error \(K=(\d+)\)", r"--K (\d+)", r"^K=(\d+)$", r"^Pop(\d+)\t(?![\s\S]*^Pop\d)")
K_IN_NAME = (r"(?i)(?<![a-z])K[_=-]?(\d+)", r"(?i)log[_.-]?(\d+)\.", r"\.(\d+)\.\w+$")


def parse(name: str, text: str) -> list[Run]:
    """A job's output may hold several runs, one after another."""
    parts = re.split(r"(?=^\*+\s+ADMIXTURE Version)", text, flags=re.MULTILINE)
    parts = [part for part in parts if LIKELIHOOD.search(part) or ERROR.search(part) or "Size of G" in part]
    # The lines that `grep CV` collects.
    if len(parts) == 1 and not LIKELIHOOD.search(text) and len(ERROR.findall(text)) > 1:
        parts = [line for line in text.split("\n") if ERROR.search(line)]
    return [
        _parse_one(name if len(parts) == 1 else f"{name} (run {n})", part) for n, part in enumerate(parts, 1)
    ]


def _parse_one(name: str, text: str) -> Run:
    program, k = PROGRAMS.search(text), 0
    for pattern, source in [
        *((p, text) for p in K_IN_LOG),
        *((p, PurePosixPath(name).name) for p in K_IN_NAME),
    ]:
        if match := re.search(pattern, source, re.MULTILINE):
            # The table of Fst numbers its populations from 0.
            k = int(match[1][:9]) + pattern.startswith("^Pop")
            break
    run = Run(name, next(filter(None, program.groups())) if program else "ADMIXTURE", k)
    if size := re.search(r"Size of G: (\d+)x(\d+)", text):
        run.n_individuals, run.n_loci = map(int, size.groups())
    elif size := re.search(r"(\d+) SNPs x (\d+) samples", text):
        run.n_loci, run.n_individuals = map(int, size.groups())
    if error := ERROR.search(text):
        run.cv_error = run.number(error[1], "CV error")
    if (values := LIKELIHOOD.findall(text)) or size:
        run.log_likelihood = run.number(values[-1] if values else None, "log-likelihood")
    return run


def join(logs: list[Run], ancestries: list[Run]) -> list[Run]:
    """A log and a .Q at one K are one run if they share a name, or are alone in a folder or at all."""

    def stem(run: Run) -> object:
        return str(PurePosixPath(run.name).with_suffix(""))

    def numbers(run: Run) -> object:
        return PurePosixPath(run.name).parent, sorted(re.findall(r"\d+", PurePosixPath(run.name).stem)[-2:])

    joined, logs, ancestries = [], list(logs), list(ancestries)
    for key in (stem, numbers, lambda run: PurePosixPath(run.name).parent, lambda run: None):
        for log in list(logs):
            rivals, partners = (
                [run for run in runs if (run.k, key(run)) == (log.k, key(log))] for runs in (logs, ancestries)
            )
            if len(rivals) == len(partners) == 1 and log.n_individuals in (None, partners[0].n_individuals):
                log.q, log.n_individuals = partners[0].q, partners[0].n_individuals
                joined.append(log)
                logs = [run for run in logs if run is not log]
                ancestries = [run for run in ancestries if run is not partners[0]]
    # Collected lines repeat what the whole logs say.
    logs = [
        log
        for log in logs
        if log.log_likelihood
        or not any(
            (log.k, log.cv_error) == (run.k, run.cv_error) and run.log_likelihood for run in joined + logs
        )
    ]
    for run in ancestries:
        if any(log.k == run.k for log in logs):
            run.notes.append(
                f"{run.name}: no one log is clearly its own. Give each pair one name, or a folder."
            )
    return joined + logs + ancestries
