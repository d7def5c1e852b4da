import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import admixk
from admixk import AdmixkError, Genotypes
from test_formats import SAVINGS, TABLE_SAVINGS

IDS = ["007", "NA", "1e5", "Åsa"]
SHEET = "Sample_ID,Pop,Lat,Long\nÅsa,west,4.5,-100.25\n1e5,east,3.5,30.5\n007,NA,1.5,10.5\nNA,east,2.5,20.5\n"
ROWS = [
    ("007", "NA", 1.5, 10.5),
    ("NA", "east", 2.5, 20.5),
    ("1e5", "east", 3.5, 30.5),
    ("Åsa", "west", 4.5, -100.25),
]


@pytest.fixture
def join(tmp_path):
    def with_sheet(sheet, ids=IDS):
        if isinstance(sheet, str):
            (tmp_path / "sheet.txt").write_bytes(sheet.encode())
            sheet = tmp_path / "sheet.txt"
        return Genotypes.from_array(pl.DataFrame({"id": ids, "a": [0, 1, 2, 1]}), samples=sheet)

    return with_sheet


@pytest.mark.parametrize("saving", [*SAVINGS, *TABLE_SAVINGS])
@pytest.mark.parametrize("header", [True, False])
def test_sheets_join_by_id_however_they_were_saved(join, saving, header):
    g = join((SAVINGS | TABLE_SAVINGS)[saving](SHEET if header else SHEET.split("\n", 1)[1]))
    assert g.individuals.columns == ["individual", "population", "latitude", "longitude"]
    assert g.individuals.rows() == ROWS
    assert len(g.notes) == (0 if header else 1)


def test_spreadsheets_and_frames(join, tmp_path):
    headings = ["id", "population", "latitude", "longitude"]
    with xlsxwriter.Workbook(tmp_path / "s.xlsx") as book:
        sheet = book.add_worksheet()
        for index, row in enumerate([["Our samples"], [], headings, *ROWS[::-1]]):
            sheet.write_row(index, 1, row)
    frames = (pl.DataFrame(ROWS[::-1], headings, orient="row"), pd.DataFrame(ROWS[::-1], columns=headings))
    for sheet in (tmp_path / "s.xlsx", *frames):
        assert join(sheet).individuals.rows() == ROWS


def test_whatever_does_not_match_is_named(join):
    g = join("007 north\n7 south\nNA south\n1e5 south\n")
    assert g.individuals["population"].to_list() == ["north", "south", "south", None]
    assert g.notes[0].endswith("no row for 1 id: Åsa.")
    assert g.notes[1].endswith("that the genotypes lack: 7.")


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("a n\nb n\nc s\nd s\n", "none of the genotypes' ids"),
        ("id,pop\n1,n\n2,n\n3,s\n4,s\n", "none of the genotypes' ids"),
        ("007 n\n007 s\nNA s\n", "differing rows for 007"),
        ('id,age,pop\n007,1,n\nNA,",s\n1e5,3,s\nÅsa,4,s\n', "line 3: a quote opens"),
        ("1.5 2.5\n3.5 4.5\n", "2 rows for 4 individuals"),
        ("007 north\nNA far north\n1e5 south\nÅsa south\n", "line 2"),
    ],
)
def test_bad_sheets_are_refused(join, sheet, message):
    with pytest.raises(AdmixkError, match=message):
        join(sheet)


def test_a_sheet_without_ids_joins_by_position_and_says_so(join):
    g = join("-1.2e+02 5.2e+01\n-121 53.5\n-122.5 54\n-123 55\n")
    assert g.individuals.row(1) == ("NA", -121, 53.5)
    assert "by row order" in g.notes[-1]
    assert join("n\nn\ns\ns\n").individuals["population"].to_list() == ["n", "n", "s", "s"]


def test_repeated_ids_are_never_matched_by_guess(join):
    with pytest.raises(AdmixkError, match="repeat"):
        join("a n\nb s\nc s\n", ids=["a", "a", "b", "c"])
    g = join("a_2 s\na n\nb s\nc s\n", ids=["a", "a", "b", "c"])
    assert g.individuals["population"].to_list() == ["n", "s", "s", "s"]


def test_unreadable_coordinates_are_named(join):
    g = join("id,lat\n007,12°70'N\nNA,NA\n1e5,3\nÅsa,\n")
    assert g.individuals["latitude"].to_list() == [None, None, 3, None]
    assert "latitude of 007 is" in g.notes[0]


def test_ids_and_populations_reach_the_result_and_its_folder(small, tmp_path):
    sheet = pl.DataFrame({"id": [f"{i:03}" for i in range(45)], "pop": np.arange(45) % 2, "cluster": "mine"})
    result = admixk.sweep(Genotypes.from_array(small.to_array(), samples=sheet), 2, out=tmp_path)
    assert result.ancestry(2).row(2)[:4] == ("001", "1", "mine", 1)
    assert (tmp_path / "ancestry.2.tsv").read_text().splitlines()[2].startswith("001\t1\tmine\t")
    assert (tmp_path / "individuals.tsv").read_text().splitlines()[2] == "001\t1\tmine"
    assert result.components.row(1)[:3] == admixk.load(tmp_path).individuals.row(1) == ("001", "1", "mine")


@pytest.mark.parametrize(
    "sheet",
    [
        '"","Tag","pop"\n"1",4,"s"\n"2",3,"s"\n"3",2,"n"\n"4",1,"n"\n',
        "4 U s\n3 U s\n2 M n\n1 F n\n",
        "f 4 s\nf 3 s\ng 2 n\ng 1 n\n",
        "4 4 s\n3 3 s\n2 2 n\n1 1 n\n",
        "# sample pop\n4 s\n3 s\n2 n\n1 n\n",
    ],
)
def test_ids_and_populations_are_found_among_other_columns(join, sheet):
    assert join(sheet, ids=["1", "2", "3", "4"]).individuals["population"].to_list() == ["n", "n", "s", "s"]


@pytest.mark.parametrize("sheet", ["4 s\n3 s\n2 n\n1 n\n", "pop,Tag\ns,A\ns,B\nn,C\nn,D\n"])
def test_ids_that_do_not_match_are_never_joined_by_position(join, sheet):
    with pytest.raises(AdmixkError, match="none of the genotypes' ids"):
        join(sheet)


def test_a_frame_that_is_given_as_the_sheet_is_left_as_it_was():
    sheet = pl.DataFrame({"ID": ["a", "b"], "Pop": ["north", "south"]})
    g = Genotypes.from_array([[0, 1], [2, 1]], samples=sheet)
    assert (g.individuals.columns, sheet.columns) == (["individual", "population"], ["ID", "Pop"])


def test_populations_that_differ_in_case_or_spaces_are_named(join):
    g = join(pl.DataFrame({"id": IDS, "pop": ["North", "north", "East ", "East"]}))
    assert g.individuals["population"].to_list() == ["North", "north", "East", "East"]
    (note,) = g.notes
    assert "'East ', 'East', 'North', 'north'" in note
    first, second = (join(pl.DataFrame({"id": IDS, "pop": name})) for name in ("West", "WEST"))
    assert not first.notes
    assert any("'West', 'WEST'" in note for note in admixk.merge(first, second).notes)


def test_a_header_is_found_above_numbers_with_gaps(join):
    g = join("depth\n1.5\nNA\n2.5\n3.5\n", ids=list("abcd"))
    assert g.individuals["depth"].to_list()[0] == "1.5"


def test_the_whole_numbers_of_a_fam_are_no_coordinates(join):
    g = join("".join(f"{family} {who} 0 0 1 -9\n" for family, who in zip([1, 2, 3, "Y1"], IDS, strict=True)))
    assert "x" not in g.individuals
