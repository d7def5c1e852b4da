"""A file for each program. Each has `parse(name, text)`: the runs in a file, or none if it is another's.

Files that hold only a matrix of ancestry do not say who wrote them, so `files` knows those by their names.
"""

from admixk.importers.programs import admixture, clumpp, faststructure, ngsadmix, snmf, structure, tess

# ADMIXTURE comes last, as a single line of its log is enough for it to claim a file.
PARSERS = [each.parse for each in (structure, tess, clumpp, faststructure, ngsadmix, snmf, admixture)]
# The programs that write ancestry to a file of its own, by that file's ending.
Q_ENDINGS = {".q": admixture.NAME, ".meanq": faststructure.NAME, ".qopt": ngsadmix.NAME}
# The programs whose own criterion for K is no log-likelihood, and its key in `SCORES`.
OWN_SCORES = {faststructure.NAME: "marginal_likelihood", snmf.NAME: "cross_entropy", tess.NAME: "dic"}
NAMES = [
    structure.NAME,
    *admixture.PROGRAMS,
    faststructure.NAME,
    ngsadmix.NAME,
    snmf.NAME,
    tess.NAME,
    clumpp.NAME,
]


def family(program: str) -> str:
    """The runs of one family maximise one likelihood, so they can be compared."""
    return admixture.NAME if program in admixture.PROGRAMS else program
