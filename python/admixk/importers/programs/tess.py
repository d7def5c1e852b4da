"""The result files of TESS 2, and a table of their DIC, which those files lack."""

import re
from pathlib import PurePosixPath

from admixk.errors import AdmixkError
from admixk.importers.run import FLAGS, NUMBERED_ROW, SIGN_OF_ROW, Run, find, proportions, split_values
from admixk.io.text.rows import MAX_TITLE_LINES

NAME = "TESS"
# The table of individuals runs from its title to that of the next section.
TABLE = re.compile(r'^[ \t"]*Estimated\sClustering\sProbabilities(?s:(.*?))(?=^[ \t"]*Estimated|\Z)', FLAGS)
# A line such as "DIC: 5120.3" or "Deviance Information Criterion (DIC) = 5120.3".
DIC = r"^[^\n:=]{0,40}\b(?:DIC|Deviance Information Criterion)\)?[ \t]*[:=\t][ \t]*(\S+)\s"
# A judgement: a table of DIC has a short line for each run, so a longer file is something else.
MAX_TABLE_CHARACTERS = 1_000_000


def parse(name: str, text: str) -> list[Run]:
    table = TABLE.search(text)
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
    run = Run(name, NAME, q.shape[1], q=q, n_individuals=len(q))
    dic = find(DIC, text + "\n")
    if dic:
        run.score = run.read_number(dic, "DIC")
    return [run]


def dic_table(text: str) -> list[tuple[list[str], str]]:
    """The cells and the DIC of each row, if the text is a table with a column of that name."""
    if len(text) > MAX_TABLE_CHARACTERS:
        return []
    lines = [line for line in text.lower().replace('"', "").split("\n") if line.strip()]
    for index, line in enumerate(lines[: MAX_TITLE_LINES + 1]):
        separator = next((mark for mark in "\t;," if mark in line), None)
        headings = [cell.strip() for cell in line.split(separator)]
        if "dic" in headings:
            rows = [[cell.strip() for cell in row.split(separator)] for row in lines[index + 1 :]]
            found = [(cells, cells[headings.index("dic")]) for cells in rows if len(cells) == len(headings)]
            if found:
                return found
    return []


def add_dic(runs: list[Run], table: list[tuple[list[str], str]]) -> bool:
    """Give each run the DIC of the one row that names it or its folder. Return whether any row did."""
    was_used = False
    for run in runs:
        path = PurePosixPath(run.name.lower())
        # The result file of the run "run_000001" is "run_000001TR.txt".
        labels = {path.name, path.stem, path.stem.removesuffix("tr").rstrip("_"), path.parent.name} - {""}
        values = [dic for cells, dic in table if labels.intersection(cells)]
        if run.program == NAME and len(values) == 1:
            run.score = run.read_number(values[0], "DIC")
            was_used = True
    return was_used
