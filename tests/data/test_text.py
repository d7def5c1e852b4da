"""What the text readers share: bytes from files, gzips and pipes, lines, cells and tables of labels."""

import csv
import gc
import gzip
import os
import threading
from pathlib import Path

import numpy as np
import pytest

import admixk
import writers
from admixk import AdmixkError
from admixk.io.text import content
from admixk.io.text.labels import MAX_LABELS, Labels, calls_from_copies, calls_from_matrix, look_up
from admixk.io.text.rows import Row, Rows, Source, using_threads

COUNTS = admixk.simulate.discrete(30, 41, 2, ancestral=(0.4, 0.6), fst=0.1, missing=0.05).to_array()
needs_named_pipes = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")


def rows_of(*lines, separator=","):
    return Rows.of([Row(Path("x.csv"), number, line, separator) for number, line in enumerate(lines, 1)])


@pytest.mark.parametrize("separator", ",;\t")
def test_cells_are_those_of_the_csv_module_less_their_white_space(separator):
    random = np.random.default_rng(0)
    pieces = ["0", "NA", "120124", separator, separator, separator, '"', '""', " ", "\t", ",", "\xa0", "ä"]
    # Half the lines are mostly plain, and long enough to be read in several runs.
    chances = np.array([30] * 6 + [1] * 7)
    lines = ["".join(random.choice(pieces, 8)) for _ in range(300)]
    lines += ["".join(random.choice(pieces, 200, p=chances / chances.sum())) for _ in range(300)]
    rows = rows_of(*lines, separator=separator)
    for row, sizes in zip(rows, np.transpose(rows.sizes()).tolist(), strict=True):
        cells = [
            cell.strip() for cell in next(csv.reader([row.text], delimiter=separator, skipinitialspace=True))
        ]
        assert (row.cells(), row.first_cells(3)) == (cells, cells[:3])
        assert list(row.sizes()) == sizes == [len(cells), len(row.trimmed()), len(row.tokens())]


def test_without_a_separator_cells_are_words_and_quoted_phrases():
    (row,) = rows_of(' a\xa0b \t"c d" "" e"f "g,;, ', separator=None)
    assert row.cells() == ["a", "b", "c d", "", 'e"f', '"g']


def test_labels_are_canonical_unless_verbatim_and_other_cells_come_by_column():
    rows = rows_of('one,098, a ,"x,y"', "two,98.0,A,,,")
    labels, _ = Labels.read(rows, 4, slice(1, -1))
    assert (labels.names, labels.codes.tolist()) == (["98", "A"], [[0, 1], [0, 1]])
    labels, columns = Labels.read(rows, 4, slice(1, -1), verbatim=True)
    assert labels.names == ["098", "a", "98.0", "A"]
    assert [column.to_list() for column in columns] == [["one", "two"], ["x,y", ""]]


@pytest.mark.parametrize(
    ("line", "skip_empty", "found"), [("1,2", False, 2), ("1,2,3,4", False, 4), ("1,,3", True, 2)]
)
def test_the_first_ragged_row_is_named(line, skip_empty, found):
    with pytest.raises(AdmixkError, match=f"line 2: found {found} columns where 3"):
        Labels.read(rows_of("1,2,3", line, "1"), 3, slice(None), skip_empty=skip_empty)


def test_too_many_labels_are_refused():
    with pytest.raises(AdmixkError, match=f"line {MAX_LABELS + 1}: the file has over"):
        Labels.read(rows_of(*map(str, range(MAX_LABELS + 5))), 1, slice(None))


@pytest.mark.parametrize("threads", [1, 3])
def test_a_table_of_several_batches_is_the_same_on_any_threads(threads):
    values = np.random.default_rng(0).integers(0, 4, (12, 100_000)) * np.arange(12)[:, None]
    with using_threads(threads):
        labels, _ = Labels.read(
            rows_of(*(",".join(map(str, row)) for row in values.tolist())), 100_000, slice(None)
        )
    assert labels.names == list(map(str, dict.fromkeys(values.ravel().tolist())))
    numbers = np.array(labels.names, np.int16)
    assert np.array_equal(look_up(numbers, labels.codes), values)
    assert np.array_equal(look_up(numbers, labels.codes.T), values.T)


@pytest.mark.parametrize("ploidy", [1, 2, 3])
@pytest.mark.parametrize("order", "CF")
def test_copies_become_counts_of_the_sorted_alleles(ploidy, order):
    names = ["120", "?", "98", "A", "7"]
    random = np.random.default_rng(ploidy)
    # The loci have from one to five of the labels, and the first has only the missing one.
    copies = random.integers(0, 1 + np.arange(150)[:, None] % 5, (140, 150, ploidy), np.int16).copy(order)
    copies[:, 0] = 1
    calls, alleles = calls_from_copies(copies, names, {"?"}, Path("x"))
    for locus, labels in enumerate(np.array(names)[copies].transpose(1, 0, 2)):
        expected = [name for name in ("7", "98", "120", "A") if name in labels]
        expected += ["."] * (2 - len(expected))
        assert alleles[locus].to_list() == expected
        counts = [(labels == name).sum(axis=1).tolist() for name in expected]
        assert calls.allele_counts(locus, locus + 1).tolist() == counts


def test_dosages_of_any_type_give_the_same_calls():
    wide, narrow = (calls_from_matrix(COUNTS.T.astype(kind)) for kind in (np.int16, np.int8))
    assert np.array_equal(wide.allele_counts(0, 41), narrow.allele_counts(0, 41))


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_lines_keep_their_numbers_with_any_line_end(tmp_path, line_end):
    path = tmp_path / "x"
    path.write_bytes(line_end.join(["\ufeffä,b", "", " ,,", "漢", "c"]).encode())
    source = Source(path)
    assert (source.lines, source.all_rows.ends_in_mid_line) == ([(1, "ä,b"), (4, "漢"), (5, "c")], True)
    for damage in (b"\xff", b"\0"):
        path.write_bytes(line_end.join("abc").encode() + damage)
        with pytest.raises(AdmixkError, match=r"line 3: .* UTF-8"):
            Source(path).rows()


def piped(path, data):
    os.mkfifo(path)
    threading.Thread(target=path.write_bytes, args=[data], daemon=True).start()
    return path


@pytest.mark.parametrize(("name", "pack"), [("x.txt", gzip.compress), ("x", gzip.compress), ("x.gz", bytes)])
def test_gzip_is_known_by_its_bytes_and_not_its_name(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack(writers.table(tmp_path, COUNTS).read_bytes()))
    assert np.array_equal(admixk.read(tmp_path / name).to_array(), COUNTS)


@needs_named_pipes
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "writer", [writers.table, writers.genepop, writers.structure, writers.genalex, writers.raw]
)
def test_text_is_read_from_a_pipe(tmp_path, writer, pack):
    pipe = piped(tmp_path / "pipe", pack(writer(tmp_path, COUNTS).read_bytes()))
    assert np.array_equal(admixk.read(pipe).to_array(), COUNTS)


@pytest.mark.parametrize("save", ["file", pytest.param("pipe", marks=needs_named_pipes)])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"0,1,2\n" * 200, "over the limit"),
        (gzip.compress(b"0,1,2\n" * 100) * 2, "over the limit"),
        (gzip.compress(b"0,1,2\n" * 100)[:-5], "truncated"),
    ],
    ids=["large", "expands", "cut"],
)
def test_text_that_is_oversized_or_cut_is_refused_by_name(tmp_path, monkeypatch, save, data, message):
    monkeypatch.setattr(content, "MAX_BYTES", 1000)
    path = tmp_path / "x.csv"
    piped(path, data) if save == "pipe" else path.write_bytes(data)
    with pytest.raises(AdmixkError, match=f"x.csv is {message}"):
        admixk.read(path)


def test_reading_leaves_the_garbage_collector_on(tmp_path, monkeypatch):
    monkeypatch.setattr(gc, "disable", lambda: pytest.fail("the collector was turned off"))
    (tmp_path / "x.csv").write_text("0,1,2\n2,1,0\n")
    assert admixk.read(tmp_path / "x.csv").n_loci == 3


@pytest.mark.parametrize("separator", ",;\t")
def test_line_breaks_in_quoted_cells_are_read_as_the_csv_module_reads_them(tmp_path, separator):
    random = np.random.default_rng(0)
    pieces = ["wet", "5", '"', "\n", "\n", "\n\n", "\n# ", f"a{separator} b"]
    table = [
        [f"i{row}", *("x" + "".join(random.choice(pieces, 3)) for _ in range(2)), "1", "2", "3"]
        for row in range(300)
    ]
    path = tmp_path / "notes.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(table)
    rows = Source(path).rows()
    assert [[cell.split() for cell in row.cells()] for row in rows] == [
        [cell.split() for cell in cells] for cells in table
    ]
    lines = path.read_text().split("\n")
    assert all(lines[row.line - 1].startswith(f"i{index}{separator}") for index, row in enumerate(rows))


@pytest.mark.parametrize(
    "lines",
    [
        ['a,"north,1', "b,south,2"],
        ['a,"north,1', '"b",south,2'],
        ['a,",1', 'b,",2'],
        ['a,5",1', 'b,6",2'],
        ['a,"north,1', "b,south,2", 'c,5",3'],
    ],
)
def test_stray_quotes_swallow_no_rows(tmp_path, lines):
    (tmp_path / "x.csv").write_text("\n".join(lines))
    assert Source(tmp_path / "x.csv").all_rows.texts() == lines
