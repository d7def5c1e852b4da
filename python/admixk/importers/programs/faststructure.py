"""The logs of fastStructure. Its ancestry is in `.meanQ` files."""

import re

from admixk.importers.run import FLAGS, Run, find, k_in_name

NAME = "fastStructure"
# The starts of a log's lines. What grep collects from several logs has a file's name before them.
SIGN = re.compile(r"^[ \t]*Marginal likelihood (with initialization|=)", FLAGS)
# It prints ten decimals, so a value that ends the file with fewer is cut short.
MARGINAL_LIKELIHOOD = re.compile(r"^[ \t]*Marginal Likelihood =[ \t]*(\S+(?=\s)|\S+\d{10})", FLAGS)
# With --cv, it prints the mean over the folds, and then a comma and their spread.
CV_ERROR = r"^[ \t]*CV error =[ \t]*(\S+?),?\s"


def parse(name: str, text: str) -> list[Run]:
    if not SIGN.search(text):
        return []
    # The log does not state K. fastStructure puts it last in the name, after a prefix that may hold anything.
    k = int(find(r"\.(\d{1,9})\.log(?:\.gz)?$", name) or k_in_name(name))
    run = Run(name, NAME, k, k_is_from_name=True)
    values = MARGINAL_LIKELIHOOD.findall(text)
    if len(values) > 1:
        # Lines that were collected from several logs do not show which K each is of.
        return []
    run.score = run.read_number(values[0] if values else None, "marginal likelihood")
    cv_error = find(CV_ERROR, text)
    if cv_error:
        run.cv_error = run.read_number(cv_error, "CV error")
    return [run]
