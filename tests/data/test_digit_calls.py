"""Splitting calls such as 120124 into their alleles."""

from pathlib import Path

import numpy as np

from admixk.io.text.labels import HAPLOID, Labels, call_lengths, split_calls
from admixk.io.text.rows import Row, Rows


def table(*lines):
    rows = [Row(Path("x.txt"), number, line, None) for number, line in enumerate(lines, 1)]
    return Labels.read(Rows.of(rows), len(lines[0].split()), slice(None), verbatim=True)[0]


def test_each_locus_is_split_by_its_own_digits():
    labels = table("120124 0102 12 120", "98120 202 0 098", "0 0300 22 000")
    calls, alleles = split_calls(labels, np.array([3, 2, 1, HAPLOID]))
    assert alleles.to_list() == [["98", "120", "124"], ["1", "2", "3"], ["1", "2"], ["98", "120"]]
    assert calls.allele_counts(0, 4).T.tolist() == [
        [0, 1, 1, 1, 1, 0, 1, 1, 0, 1],
        [1, 1, 0, 0, 2, 0, 0, 0, 1, 0],
        [0, 0, 0, 0, 0, 1, 0, 2, 0, 0],
    ]
    assert np.array(call_lengths(labels)).tolist() == [[5, 3, 2, 3], [6, 4, 2, 3]]
