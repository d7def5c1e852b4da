"""sNMF: the `.snmfClass` files of an LEA project, and its screen output. Its ancestry is in `.Q`."""

import re

from admixk.importers.run import FLAGS, Run, base_name, find, first_number, k_in_name, named_parts

NAME = "sNMF"
# Where an LEA project keeps a run's ancestry, such as "K3/run1/panel_r1.3.Q".
Q_IN_PROJECT = re.compile(r"\.snmf/|(^|/)run(\d+)/[^/]*_r\2\.\d+\.Q(\.gz)?$", re.IGNORECASE)
# A record is R's text for an object. A comma or a bracket follows each value, unless it is cut short.
RECORD = re.compile(r"""new\(\s*["']snmfClass["']""", FLAGS)
IN_RECORD = r"\bcrossEntropy\s*=\s*(\d+,\d+|[^\s,)]+)\s*[,)]"
# The criterion is that of the masked genotypes. That of all the data falls with every K.
ON_SCREEN = re.compile(r"^[# \t]*Cross-Entropy \(masked data\):[ \t]*(\S+(?=\s)|\S+\d{6})", FLAGS)


def parse(name: str, text: str) -> list[Run]:
    if RECORD.search(text):
        return [_parse_record(name, text)]
    parts = re.split("summary of the options", text, flags=FLAGS)
    logs = [part for part in parts if len(ON_SCREEN.findall(part)) == 1]
    return [_parse_log(*log) for log in named_parts(name, logs)]


def _parse_record(name: str, text: str) -> Run:
    k = first_number(text, r",\s*K\s*=\s*(\d+)L?\s*[,)]")
    output = base_name(find(r'\bQ[.,]output[.,]file\s*=\s*"([^"]+)"', text))
    run = Run(name, NAME, k or k_in_name(name), k_is_from_name=not k, output=output)
    # Without entropy = TRUE, no genotypes are masked, and the field holds only a placeholder.
    if not find(r"\bentropy\s*=\s*(FALSE)", text):
        run.score = run.read_number(find(IN_RECORD, text), "cross-entropy") or None
    return run


def _parse_log(name: str, text: str) -> Run:
    k = first_number(text, r"-K \(number of ancestral pops\)\s+(\d+)")
    run = Run(
        name,
        NAME,
        k or k_in_name(name),
        k_is_from_name=not k,
        n_individuals=first_number(text, r"-n \(number of individuals\)\s+(\d+)"),
        n_loci=first_number(text, r"-L \(number of loci\)\s+(\d+)"),
        output=base_name(find(r"-q \(individual admixture[^)\n]*\)(.+)", text)),
        is_screen_log=True,
    )
    run.score = run.read_number(ON_SCREEN.findall(text)[0], "cross-entropy")
    return run


def claim_q_files(q_files: list[Run], logs: list[Run]) -> None:
    """Tell sNMF's `.Q` files from ADMIXTURE's, by their place in a project and by whose logs there are."""
    own_logs = [log for log in logs if log.program == NAME]
    has_other_logs = len(own_logs) < len(logs)
    named_in_logs = {log.output for log in own_logs}
    for run in q_files:
        is_in_project = Q_IN_PROJECT.search(run.name) is not None
        if own_logs:
            is_own = is_in_project or run.output in named_in_logs or not has_other_logs
        else:
            is_own = is_in_project and not has_other_logs
        if is_own:
            run.program = NAME
