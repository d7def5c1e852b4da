"""The logs of NGSadmix, and what it printed on the screen. Its ancestry is in `.qopt` files."""

import re
from pathlib import PurePosixPath

from admixk.importers.run import FLAGS, Run, base_name, find, first_number, k_in_name, named_parts

NAME = "NGSadmix"
# The start of a log's first line. It matches no characters, so that splitting at it loses none.
FIRST_LINE = re.compile(r"^(?=[ \t]*Input: lname=)", FLAGS)
# "best like=-113212.723533 after 324 iterations". Without the space after it, the value may be cut short.
LIKELIHOOD = re.compile(r"^[ \t]*best like=[ \t]*(\S+)\s", FLAGS)


def parse(name: str, text: str) -> list[Run]:
    # Several likelihoods without a first line were collected from logs, and do not show which K each is of.
    logs = [
        log for log in FIRST_LINE.split(text) if FIRST_LINE.match(log) or len(LIKELIHOOD.findall(log)) == 1
    ]
    return [_parse_log(*log) for log in named_parts(name, logs)]


def _parse_log(name: str, text: str) -> Run:
    k = first_number(text, r"\bnPop=(\d+)[,\s]")
    prefix = base_name(find(r"\boutfiles=(.+)", text))
    run = Run(
        name,
        NAME,
        k or k_in_name(name),
        k_is_from_name=not k,
        n_individuals=first_number(text, r"\bnind=(\d+)\s"),
        n_loci=first_number(text, r"AFTER filtering\): nsites=(\d+)\s"),
        seed=first_number(text, r"\bseed=\d*?(\d{1,9})\s"),
        output=prefix and f"{prefix}.qopt",
        is_screen_log=PurePosixPath(name).name.lower().removesuffix(".gz") != f"{prefix}.log",
    )
    likelihoods = LIKELIHOOD.findall(text)
    # Jobs that ran at once may have printed among one another's lines.
    run.log_likelihood = run.read_number(likelihoods[0] if len(likelihoods) == 1 else None, "log-likelihood")
    return run
