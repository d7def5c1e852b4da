"""The logs of ADMIXTURE and fastmixture. Their ancestry is in `.Q` files."""

import re
from itertools import pairwise

from admixk.importers.run import Run, first_number, k_in_name, named_parts
from admixk.notes import Note

NAME = "ADMIXTURE"
# Each program, and the text in lower case by which its log is known.
PROGRAMS = {NAME: "admixture version", "fastmixture": "fastmixture", "admixk": "admixk "}
# The start of a log's first line. It matches no characters, so that splitting at it loses none.
BANNER = re.compile(
    r"^(?=[ \t]*(?:\*+\s+ADMIXTURE Version|fastmixture\d* v\d|admixk \d))", re.MULTILINE | re.IGNORECASE
)
# ADMIXTURE's "Size of G: 324x13928", or fastmixture's "13928 SNPs x 324 samples".
SIZE = re.compile(
    r"Size of G: (?P<n>\d{1,9})x(?P<loci>\d{1,9})\s|(?P<snps>\d{1,9}) SNPs x (?P<samples>\d{1,9}) samples",
    re.IGNORECASE,
)
# admixk's .Q and .P files also cover what it set aside from G.
WHOLE_SIZE = re.compile(r"Size of Q and P: (?P<n>\d{1,9})x(?P<loci>\d{1,9})\s")
LIKELIHOOD = re.compile(
    r"^[ \t]*(?:Loglikelihood|Final log-likelihood):[ \t]*(\S+)", re.MULTILINE | re.IGNORECASE
)
CV_ERROR = re.compile(r"(?:CV error \(K=\d+\)|Cross-validation error(?: \(SD\))?):[ \t]*(\S+)", re.IGNORECASE)
# Where a log states its K: "CV error (K=3)", "--K 3", or "K=3" on a line of its own.
K_IN_LOG = (r"CV error \(K=(\d+)\)", r"--K\s+(\d+)\s", r"^[ \t]*K=(\d+)[ \t]*$")
# The last row of ADMIXTURE's table of Fst. Other text must follow it, or else the table may be cut short.
LAST_FST_ROW = r"^[ \t]*Pop(\d+)\b.*\n\s*(?!Pop)[a-z]{3}"


def parse(name: str, text: str) -> list[Run]:
    """The runs in one file, which may be several if it is the output of a whole job."""
    return [_parse_log(*log) for log in named_parts(name, _split_into_logs(text))]


def _split_into_logs(text: str) -> list[str]:
    parts = []
    for part in BANNER.split(text):
        if BANNER.match(part):
            parts.append(part)
        else:
            # Lines that were collected with grep have no banner. There, each run ends with its CV error.
            ends = [error.end() + 1 for error in CV_ERROR.finditer(part)]
            parts += [part[start:end] for start, end in pairwise([0, *ends, None])]
    signs_of_a_log = (BANNER, LIKELIHOOD, CV_ERROR, SIZE)
    return [part for part in parts if any(sign.search(part) for sign in signs_of_a_log)]


def _parse_log(name: str, text: str) -> Run:
    lower_case = text.lower()
    program = next((program for program, sign in PROGRAMS.items() if sign in lower_case), NAME)
    run = Run(name, program, _find_k(name, text))
    size = WHOLE_SIZE.search(text) or SIZE.search(text)
    if size:
        run.n_individuals = int(size["n"] or size["samples"])
        run.n_loci = int(size["loci"] or size["snps"])
    cv_error = CV_ERROR.search(text)
    if cv_error:
        run.cv_error = run.read_number(_unless_cut_off(cv_error), "CV error")

    likelihoods = list(LIKELIHOOD.finditer(text))
    has_banner = BANNER.match(text)
    if len(likelihoods) > 1 and not has_banner:
        message = f"{name}: its log-likelihoods have no K each, and were left out. Give the whole logs."
        run.notes.append(Note("likelihoods_without_k", message))
    elif likelihoods:
        run.log_likelihood = run.read_number(_unless_cut_off(likelihoods[-1]), "log-likelihood")
    elif size or has_banner:
        # A whole log would have had a likelihood, so its absence gets a note.
        run.log_likelihood = run.read_number(None, "log-likelihood")
    return run


def _find_k(name: str, text: str) -> int:
    """K from the log, or failing that from the file's name, or else 0."""
    k = first_number(text, *K_IN_LOG)
    if k is not None:
        return k
    last_population = first_number(text, LAST_FST_ROW)
    if last_population is not None:
        # The table numbers its populations from 0.
        return last_population + 1
    return k_in_name(name)


def _unless_cut_off(match: re.Match[str]) -> str | None:
    """The matched value, unless it ends the file without the five decimals that ADMIXTURE prints at least."""
    value = match[1]
    ends_the_file = match.end() == len(match.string)
    return None if ends_the_file and not re.search(r"[.,]\d{5}", value) else value


def without_collected_lines(logs: list[Run]) -> list[Run]:
    """Leave out lines that were collected from logs which are here in full. Only those state their size."""
    in_full_logs = {(log.k, log.cv_error) for log in logs if log.n_individuals and log.cv_error}
    return [log for log in logs if log.n_individuals or (log.k, log.cv_error) not in in_full_logs]
