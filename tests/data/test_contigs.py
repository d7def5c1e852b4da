"""Choosing contigs, where sex chromosomes have names in one place and numbers in another."""

import numpy as np
import pytest

import admixk
from admixk.io.contigs import match_contigs
from paths import CASES


def test_numbered_sex_chromosomes_are_excluded_by_name():
    g = admixk.qc(admixk.read(CASES / "plink/numbered_sex.bed"), exclude_chromosomes="X,Y,MT")
    assert (g.n_individuals, g.n_loci, g.n_missing) == (24, 40, 46)
    assert np.sum(g.to_array() == 1) == 370
    assert any("23 for X, 24 for Y, 26 for MT" in note for note in g.notes)


@pytest.mark.parametrize(
    ("wanted", "present", "matched"),
    [
        ("x,chrY,XY,M", "1 22 23 24 25 26", "23 24 25 26"),
        ("MT,XY", "1 23 90 91", "90 91"),
        ("X", "chr1 chr23", "chr23"),
        ([23, 26], "chr1 chrX chrY chrM", "chrX chrM"),
        ("90", "1 X MT", "MT"),
        ("23-26", "1 X Y XY MT", "X Y XY MT"),
        ("1-22", "1 X Y MT", "1"),
        ("1-40", "1 X Y MT", "1"),
        ("MT", "chr1 chrM", "chrM"),
        # Cattle, and a fish whose chromosomes 23 to 25 are autosomes.
        ("X,Y", "1 23 24 29", ""),
        ("23", "1 29 X", ""),
        ("X,Y,MT", "1 23 24 25 MT", "MT"),
        ("X,Y", "1 23 24 X", "X"),
    ],
)
def test_names_and_numbers_stand_for_each_other_only_in_data_that_could_be_human(wanted, present, matched):
    assert match_contigs(wanted, present.split()).matched == matched.split()
