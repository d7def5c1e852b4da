"""Files as people keep them: ids that look like loci, rows that are not data, and local spellings."""

import numpy as np
import polars as pl
import pytest

import admixk

N_INDIVIDUALS = 30
N_LOCI = 10
CODINGS = {
    "sizes": lambda locus, call: "/".join(str(100 + 20 * locus + 2 * allele) for allele in call),
    "bases": lambda locus, call: "".join(("AG", "CT", "TA", "GC")[locus % 4][allele] for allele in call),
    "counts": lambda locus, call: str(sum(call)),
}
LOCI = [f"Ssa{7 * locus + 11}" for locus in range(N_LOCI)]


@pytest.fixture
def read(tmp_path):
    def read_rows(name, rows, separator=","):
        (tmp_path / name).write_text("".join(separator.join(row) + "\n" for row in rows))
        return admixk.read(tmp_path / name)

    return read_rows


def table(coding, corner="ID", prefix="fish"):
    alleles = (np.random.default_rng(1).random((N_INDIVIDUALS, N_LOCI, 2)) < 0.3).astype(int).tolist()
    rows = [[CODINGS[coding](locus, call) for locus, call in enumerate(calls)] for calls in alleles]
    return [[corner, *LOCI], *([f"{prefix}{number}", *row] for number, row in enumerate(rows, 1))]


@pytest.mark.parametrize("prefix", ["scat:", "RS", "P1:10"])
@pytest.mark.parametrize("coding", CODINGS)
def test_ids_that_look_like_loci_stay_ids(read, coding, prefix):
    g = read("a.csv", table(coding, prefix=prefix))
    assert (g.individuals["individual"][0], g.loci["locus"].to_list()) == (f"{prefix}1", LOCI)


@pytest.mark.parametrize("coding", ["sizes", "bases"])
def test_the_calls_outweigh_the_names(read, coding):
    assert read("a.csv", table(coding, prefix="marker_")).loci["locus"].to_list() == LOCI


@pytest.mark.parametrize("corner", ["", "ID", "Microsatellite"])
@pytest.mark.parametrize("coding", ["sizes", "bases"])
def test_the_calls_show_that_loci_are_in_rows(read, coding, corner):
    rows = table(coding, corner)
    g = read("a.csv", zip(*rows, strict=True))
    assert g.loci["locus"].to_list() == LOCI
    assert np.array_equal(g.to_array(), read("b.csv", rows).to_array())


@pytest.mark.parametrize("corner", ["Locus", "Probe", "Position"])
@pytest.mark.parametrize("coding", CODINGS)
def test_a_word_in_the_corner_does_not_turn_the_table(read, tmp_path, coding, corner):
    rows = table(coding, corner)
    if coding == "counts":
        rows[0][1:] = [f"snp{locus}" for locus in range(N_LOCI)]
    if corner == "Locus":
        with pytest.raises(admixk.AdmixkError, match=r"headed as loci.*--individuals-in-rows"):
            read("a.csv", rows)
        g = admixk.read(tmp_path / "a.csv", loci_in_rows=False)
    else:
        g = read("a.csv", rows)
    assert (g.individuals["individual"][0], g.loci["locus"].to_list()) == ("fish1", rows[0][1:])


def test_individuals_in_columns_may_be_named_like_loci(read):
    g = read("a.csv", zip(*table("counts", "SNP", "scat:"), strict=True))
    assert g.loci["locus"].to_list() == LOCI


def test_rows_headed_as_samples_but_filled_like_loci_need_an_option(read, tmp_path):
    with pytest.raises(admixk.AdmixkError, match="--loci-in-rows"):
        read("a.csv", zip(*table("sizes", "Sample"), strict=True))
    assert admixk.read(tmp_path / "a.csv", loci_in_rows=True).loci["locus"].to_list() == LOCI


@pytest.mark.parametrize("code", ["x", "Uncallable", "No Amp"])
@pytest.mark.parametrize("coding", CODINGS)
def test_laboratories_words_are_missing_calls(read, coding, code):
    rows = table(coding)
    rows[1][1] = rows[5][-1] = code
    g = read("a.csv", rows)
    assert (g.n_individuals, g.n_loci, g.n_missing) == (N_INDIVIDUALS, N_LOCI, 2)


@pytest.mark.parametrize("totals", [["Total", "6"], ["Total", "6", "12", "12", "12"]])
def test_totals_under_a_structure_file_are_left_out(read, totals):
    rows = [[f"i{row // 2}", "1", str(100 + row % 3), str(150 + row % 4), "200"] for row in range(12)]
    g = read("a.str", [LOCI[:3], *rows, totals], " ")
    assert (g.n_individuals, g.n_loci) == (6, 3)
    assert "line 14 (Total)" in g.notes[0]


@pytest.mark.parametrize(
    ("name", "header", "leading"),
    [
        ("a.raw", "FID IID PAT MAT SEX PHENOTYPE a_A b_C", "f i{} 0 0 0 -9"),
        ("a.traw", "CHR SNP (C)M POS COUNTED ALT f_a f_b", "1 s{} 0 5 A C"),
    ],
)
def test_units_and_totals_around_counts_are_left_out(read, name, header, leading):
    rows = [[*leading.format(row).split(), str(row), "2"] for row in range(2)]
    g = read(name, [header.split(), ["-"] * 8, *rows, ["Total", *["-"] * 5, "1", "4"]], " ")
    assert g.to_array().shape == (2, 2)
    assert "line 2 (-)" in g.notes[0]
    assert "line 5 (Total)" in g.notes[0]


def test_a_cut_first_line_of_plink_text_is_named(read, tmp_path):
    (tmp_path / "a.map").write_text("1 s1 0 1\n1 s2 0 2\n")
    (tmp_path / "a.tfam").write_text("f a 0 0 0 -9\nf b 0 0 0 -9\n")
    for name, start in (("a.ped", "f i{} 0 0 0 -9"), ("a.tped", "1 s{} 0 5")):
        rows = [[start.format(row), "A C C C"] for row in range(5)]
        assert "line 1 (cut)" in read(name, [["cut", "sh"], *rows], " ").notes[0]


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        ("Longitud", ["3°30'O", "3,5 O", "O 3.5"], [-3.5, -3.5, -3.5]),
        ("nest.long", ["3.5 O", "1.5 E", "2 O"], [-3.5, 1.5, -2]),
        ("startLon", ["3.5 O", "1.5 W", "2 O"], [3.5, -1.5, 2]),
        ("Längengrad", ["3.5 O", "1.5 O", "2 O"], [3.5, 1.5, 2]),
        ("lon", ["S/O", "1.5", "2"], [None, 1.5, 2]),
    ],
)
def test_longitudes_with_the_letter_o(heading, cells, expected):
    sheet = pl.DataFrame({"capture_lat": [40.1, 40.2, 40.3], heading: cells})
    g = admixk.Genotypes.from_array(np.array([[0, 1], [1, 2], [2, 0]]), samples=sheet)
    assert g.individuals["longitude"].to_list() == expected
    assert any("the O under" in note for note in g.notes) == (None not in expected)


@pytest.mark.parametrize("separator", [" ", ",", ";"])
@pytest.mark.parametrize("layout", ["{0} {0} (0) 1 : 0.250 0.750", "{0}: 0.250 0.750 1"])
def test_clumpp_with_every_cell_quoted(tmp_path, layout, separator):
    rows = [separator.join(f'"{cell}"' for cell in layout.format(row).split()) for row in range(1, 5)]
    (tmp_path / "K2.txt").write_text("\n".join(rows) + "\n")
    result = admixk.import_runs(tmp_path)
    assert sorted(result.ancestry(2).select(pl.col(pl.Float64)).to_series()) == [0.25] * 4 + [0.75] * 4
