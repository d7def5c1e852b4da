"""Finds outlier loci, strays and low depth, one kind at a time, and looks again after each find."""

from admixk.data.markers import Markers
from admixk.judging.screen.depth import remove_low_depth
from admixk.judging.screen.findings import Finding
from admixk.judging.screen.outlier_loci import remove_outlier_loci
from admixk.judging.screen.strays import remove_strays
from admixk.models.pca.subsample import Judged


def screen_sample(drawn: Markers, whole: Markers) -> tuple[Judged, list[Finding]]:
    """The sample without its artefacts, and what they were.

    `whole` has all individuals and loci, since what is found in the sample is also looked for outside it.
    """
    judged = Judged(drawn)
    findings: list[Finding] = []
    last_searched: dict[object, Judged] = {}
    # Loci go first, as an inversion splits a small population into what look like outgroups. One find can
    # hide another, but searching until nothing is found would peel real groups away.
    for search in (remove_outlier_loci, remove_strays, remove_outlier_loci, remove_low_depth):
        has_changed = last_searched.get(search) is not judged
        if judged.is_testable and has_changed:
            last_searched[search] = judged
            judged, found = search(judged, whole)
            findings += found
    return judged, findings
