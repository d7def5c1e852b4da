"""The programs whose runs can be imported. A new one needs a parser, and a row in `PROGRAMS` at the end."""

import re
from collections.abc import Callable
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from admixk.errors import AdmixkError
from admixk.importers.run import (
    FLAGS,
    NUMBERED_ROW,
    SIGN_OF_ROW,
    Run,
    base_name,
    find,
    first_number,
    named_parts,
    proportions,
    split_values,
)
from admixk.importers.structure import CLUMPP, STRUCTURE, parse_clumpp, parse_structure
from admixk.io.text.rows import Rows
from admixk.io.text.table import plain
from admixk.notes import Note

ADMIXTURE = "ADMIXTURE"
# Each program, and the text in lower case by which its log is known.
ADMIXTURE_FAMILY = {ADMIXTURE: "admixture version", "fastmixture": "fastmixture", "admixk": "admixk "}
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

FASTSTRUCTURE = "fastStructure"
# The starts of a log's lines. What grep collects from several logs has a file's name before them.
FASTSTRUCTURE_SIGN = re.compile(r"^[ \t]*Marginal likelihood (with initialization|=)", FLAGS)
# It prints ten decimals, so a value that ends the file with fewer is cut short.
MARGINAL_LIKELIHOOD = re.compile(r"^[ \t]*Marginal Likelihood =[ \t]*(\S+(?=\s)|\S+\d{10})", FLAGS)
# With --cv, it prints the mean over the folds, and then a comma and their spread.
FASTSTRUCTURE_CV_ERROR = r"^[ \t]*CV error =[ \t]*(\S+?),?\s"

NGSADMIX = "NGSadmix"
# The start of a log's first line. It matches no characters, so that splitting at it loses none.
NGSADMIX_START = re.compile(r"^(?=[ \t]*Input: lname=)", FLAGS)
# "best like=-113212.723533 after 324 iterations". Without the space after it, the value may be cut short.
NGSADMIX_LIKELIHOOD = re.compile(r"^[ \t]*best like=[ \t]*(\S+)\s", FLAGS)

SNMF = "sNMF"
# Where an LEA project keeps a run's ancestry, such as "K3/run1/panel_r1.3.Q".
SNMF_Q = re.compile(r"\.snmf/|(^|/)run(\d+)/[^/]*_r\2\.\d+\.Q(\.gz)?$", re.IGNORECASE)
# A record is R's text for an object. A comma or a bracket follows each value, unless it is cut short.
SNMF_RECORD = re.compile(r"""new\(\s*["']snmfClass["']""", FLAGS)
ENTROPY_IN_RECORD = r"\bcrossEntropy\s*=\s*(\d+,\d+|[^\s,)]+)\s*[,)]"
# The criterion is that of the masked genotypes. That of all the data falls with every K.
ENTROPY_ON_SCREEN = re.compile(r"^[# \t]*Cross-Entropy \(masked data\):[ \t]*(\S+(?=\s)|\S+\d{6})", FLAGS)

TESS = "TESS"
# The table of individuals runs from its title to that of the next section.
TESS_TABLE = re.compile(
    r'^[ \t"]*Estimated\sClustering\sProbabilities(?s:(.*?))(?=^[ \t"]*Estimated|\Z)', FLAGS
)
# A line such as "DIC: 5120.3" or "Deviance Information Criterion (DIC) = 5120.3".
DIC = r"^[^\n:=]{0,40}\b(?:DIC|Deviance Information Criterion)\)?[ \t]*[:=\t][ \t]*(\S+)\s"


class Program(NamedTuple):
    """How one program's output is read.

    Attributes:
        parse: From a file's name and text to its runs, or to none if the file is another program's.
        q_ending: That of its files of ancestry, in lower case. None if what `parse` reads holds the ancestry.
        score: The key in `SCORES` of its own criterion for K, if that is no log-likelihood.
    """

    parse: Callable[[str, str], list[Run]]
    q_ending: str | None = None
    score: str | None = None


def family(program: str) -> str:
    """The runs of one family maximise one likelihood, so they can be compared."""
    return ADMIXTURE if program in ADMIXTURE_FAMILY else program


def _parse_admixture(name: str, text: str) -> list[Run]:
    """The logs of ADMIXTURE and fastmixture. The output of a whole job has several."""
    parts = []
    for part in BANNER.split(text):
        if BANNER.match(part):
            parts.append(part)
        else:
            # Lines that were collected with grep have no banner. There, each run ends with its CV error.
            ends = [error.end() + 1 for error in CV_ERROR.finditer(part)]
            parts += [part[start:end] for start, end in pairwise([0, *ends, None])]
    signs_of_a_log = (BANNER, LIKELIHOOD, CV_ERROR, SIZE)
    logs = [part for part in parts if any(sign.search(part) for sign in signs_of_a_log)]
    return [_admixture_log(*log) for log in named_parts(name, logs)]


def _admixture_log(name: str, text: str) -> Run:
    lower_case = text.lower()
    program = next((program for program, sign in ADMIXTURE_FAMILY.items() if sign in lower_case), ADMIXTURE)
    k = first_number(text, *K_IN_LOG)
    # The table of Fst numbers its populations from 0.
    if k is None and (last_population := first_number(text, LAST_FST_ROW)) is not None:
        k = last_population + 1
    run = Run(name, program, k or 0)
    if size := WHOLE_SIZE.search(text) or SIZE.search(text):
        run.n_individuals = int(size["n"] or size["samples"])
        run.n_loci = int(size["loci"] or size["snps"])
    if cv_error := CV_ERROR.search(text):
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


def _unless_cut_off(match: re.Match[str]) -> str | None:
    """The matched value, unless it ends the file without the five decimals that ADMIXTURE prints at least."""
    value = match[1]
    ends_the_file = match.end() == len(match.string)
    return None if ends_the_file and not re.search(r"[.,]\d{5}", value) else value


def without_collected_lines(logs: list[Run]) -> list[Run]:
    """Leave out lines that were collected from logs which are here in full. Only those state their size."""
    in_full_logs = {(log.k, log.cv_error) for log in logs if log.n_individuals and log.cv_error}
    return [log for log in logs if log.n_individuals or (log.k, log.cv_error) not in in_full_logs]


def _parse_faststructure(name: str, text: str) -> list[Run]:
    values = MARGINAL_LIKELIHOOD.findall(text)
    # Lines that were collected from several logs do not show which K each is of.
    if not FASTSTRUCTURE_SIGN.search(text) or len(values) > 1:
        return []
    # The log does not state K. fastStructure puts it last in the name, after a prefix that may hold anything.
    run = Run(name, FASTSTRUCTURE, first_number(name, r"\.(\d+)\.log(?:\.gz)?$") or 0, k_is_from_name=True)
    run.score = run.read_number(values[0] if values else None, "marginal likelihood")
    if cv_error := find(FASTSTRUCTURE_CV_ERROR, text):
        run.cv_error = run.read_number(cv_error, "CV error")
    return [run]


def _parse_ngsadmix(name: str, text: str) -> list[Run]:
    """Its logs, and what it printed on the screen."""
    # Several likelihoods without a first line were collected from logs, and do not show which K each is of.
    logs = [
        log
        for log in NGSADMIX_START.split(text)
        if NGSADMIX_START.match(log) or len(NGSADMIX_LIKELIHOOD.findall(log)) == 1
    ]
    return [_ngsadmix_log(*log) for log in named_parts(name, logs)]


def _ngsadmix_log(name: str, text: str) -> Run:
    prefix = base_name(find(r"\boutfiles=(.+)", text))
    run = Run(
        name,
        NGSADMIX,
        k=first_number(text, r"\bnPop=(\d+)[,\s]") or 0,
        n_individuals=first_number(text, r"\bnind=(\d+)\s"),
        n_loci=first_number(text, r"AFTER filtering\): nsites=(\d+)\s"),
        seed=first_number(text, r"\bseed=\d*?(\d{1,9})\s"),
        output=prefix and f"{prefix}.qopt",
        is_screen_log=PurePosixPath(name).name.lower().removesuffix(".gz") != f"{prefix}.log",
    )
    likelihoods = NGSADMIX_LIKELIHOOD.findall(text)
    # Jobs that ran at once may have printed among one another's lines.
    run.log_likelihood = run.read_number(likelihoods[0] if len(likelihoods) == 1 else None, "log-likelihood")
    return run


def _parse_snmf(name: str, text: str) -> list[Run]:
    """The `.snmfClass` files of an LEA project, and what it printed on the screen."""
    if SNMF_RECORD.search(text):
        return [_snmf_record(name, text)]
    parts = re.split("summary of the options", text, flags=FLAGS)
    logs = [part for part in parts if len(ENTROPY_ON_SCREEN.findall(part)) == 1]
    return [_snmf_log(*log) for log in named_parts(name, logs)]


def _snmf_record(name: str, text: str) -> Run:
    k = first_number(text, r",\s*K\s*=\s*(\d+)L?\s*[,)]")
    output = base_name(find(r'\bQ[.,]output[.,]file\s*=\s*"([^"]+)"', text))
    run = Run(name, SNMF, k or 0, output=output)
    # Without entropy = TRUE, no genotypes are masked, and the field holds only a placeholder.
    if not find(r"\bentropy\s*=\s*(FALSE)", text):
        run.score = run.read_number(find(ENTROPY_IN_RECORD, text), "cross-entropy") or None
    return run


def _snmf_log(name: str, text: str) -> Run:
    run = Run(
        name,
        SNMF,
        k=first_number(text, r"-K \(number of ancestral pops\)\s+(\d+)") or 0,
        n_individuals=first_number(text, r"-n \(number of individuals\)\s+(\d+)"),
        n_loci=first_number(text, r"-L \(number of loci\)\s+(\d+)"),
        output=base_name(find(r"-q \(individual admixture[^)\n]*\)(.+)", text)),
        is_screen_log=True,
    )
    run.score = run.read_number(ENTROPY_ON_SCREEN.findall(text)[0], "cross-entropy")
    return run


def claim_for_snmf(q_files: list[Run], logs: list[Run]) -> None:
    """Tell sNMF's `.Q` files from ADMIXTURE's, by their place in a project and by whose logs there are."""
    own_logs = [log for log in logs if log.program == SNMF]
    has_other_logs = any(log.program in ADMIXTURE_FAMILY for log in logs)
    named_in_logs = {log.output for log in own_logs}
    for run in q_files:
        is_in_project = SNMF_Q.search(run.name) is not None
        signs = (is_in_project, run.output in named_in_logs, not has_other_logs)
        is_own = any(signs) if own_logs else is_in_project and not has_other_logs
        if is_own and run.program == ADMIXTURE:
            run.program = SNMF


def _parse_tess(name: str, text: str) -> list[Run]:
    """The result files of TESS 2. They usually lack the DIC, which `add_dic` takes from a table."""
    table = TESS_TABLE.search(text)
    if not table:
        return []
    k = len(re.findall(r"Cluster\s*\d+", table[1], FLAGS))
    lines = table[1].split("\n")
    rows = [row for row in map(NUMBERED_ROW.match, lines) if row]
    values = [split_values(row["values"]) for row in rows]
    try:
        is_numbered = [int(row["number"]) for row in rows] == list(range(1, len(rows) + 1))
        has_stray_row = any(SIGN_OF_ROW.search(line) and not NUMBERED_ROW.match(line) for line in lines)
        if not is_numbered or has_stray_row or len(set(map(len, values))) > 1:
            raise ValueError("A row is missing or damaged.")
        # Each row ends with a number that is no proportion.
        q = proportions([[float(value) for value in row[: k or -1]] for row in values])
    except ValueError as error:
        raise AdmixkError(
            f"{name}: its table of individuals is cut short or damaged. Copy it again."
        ) from error
    run = Run(name, TESS, q.shape[1], q=q, n_individuals=len(q))
    if dic := find(DIC, text + "\n"):
        run.score = run.read_number(dic, "DIC")
    return [run]


def add_dic(runs: list[Run], rows: Rows) -> bool:
    """Give each run the DIC in the one row that names it or its folder. Return whether any row did."""
    header = rows.find(lambda row: "dic" in map(plain, row.cells()))
    if header is None:
        return False
    column = [plain(cell) for cell in rows[header].cells()].index("dic")
    width = rows[header].sizes().cells
    table = [
        [cell.lower() for cell in row.cells()] for row in rows[header + 1 :] if row.sizes().cells == width
    ]
    was_used = False
    for run in runs:
        path = PurePosixPath(run.name.lower())
        # The result file of the run "run_000001" is "run_000001TR.txt".
        labels = {path.name, path.stem, path.stem.removesuffix("tr").rstrip("_"), path.parent.name} - {""}
        values = [cells[column] for cells in table if labels.intersection(cells)]
        if run.program == TESS and len(values) == 1:
            run.score = run.read_number(values[0], "DIC")
            was_used = True
    return was_used


# They are tried in this order. ADMIXTURE comes last, as a single line of its log is enough to claim a file.
PROGRAMS = {
    STRUCTURE: Program(parse_structure),
    TESS: Program(_parse_tess, score="dic"),
    CLUMPP: Program(parse_clumpp),
    FASTSTRUCTURE: Program(_parse_faststructure, ".meanq", "marginal_likelihood"),
    NGSADMIX: Program(_parse_ngsadmix, ".qopt"),
    SNMF: Program(_parse_snmf, ".q", "cross_entropy"),
    ADMIXTURE: Program(_parse_admixture, ".q"),
}
