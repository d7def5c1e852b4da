"""Splitting calls such as 120124 into their alleles."""

from pathlib import Path

import numpy as np
import pytest

from admixk import AdmixkError
from admixk.io.text.digit_calls import HAPLOID, call_lengths, refuse_other_labels, split_calls
from admixk.io.text.labels import Labels
from admixk.io.text.rows import Row


def table(*lines):
    rows = [Row(Path("x.txt"), number, line, None) for number, line in enumerate(lines, 1)]
    return Labels.read(rows, len(lines[0].split()), slice(None), verbatim=True)[0]


def test_each_locus_is_split_by_its_own_digits():
    labels = table("120124 0102 12 120", "98120 202 0 098", "NA 0300 22 000")
    calls, alleles = split_calls(labels, np.array([3, 2, 1, HAPLOID]))
    assert alleles.to_list() == [["98", "120", "124"], ["1", "2", "3"], ["1", "2"], ["98", "120"]]
    assert calls.allele_counts(0, 4).T.tolist() == [
        [0, 1, 1, 1, 1, 0, 1, 1, 0, 1],
        [1, 1, 0, 0, 2, 0, 0, 0, 1, 0],
        [0, 0, 0, 0, 0, 1, 0, 2, 0, 0],
    ]
    assert call_lengths(labels).tolist() == [[6, 4, 2, 3], [5, 3, 1, 3], [0, 4, 2, 3]]


def test_other_labels_are_refused_unless_they_mean_missing():
    labels = table("0101 0102", "NA 0202")
    refuse_other_labels(labels, "Correct it.", missing={"NA"})
    with pytest.raises(AdmixkError, match="line 2: found the value 'NA'"):
        refuse_other_labels(labels, "Correct it.")
