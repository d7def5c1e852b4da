"""Coordinates as people type them, and sheets with a row for each site."""

import contextlib
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import admixk
from admixk import AdmixkError, Genotypes
from admixk.io.columns import describes_individuals, meaning
from paths import CASES
from sheet_writers import SPELLINGS, table_text

IDS = ["a", "b", "c", "d"]
COUNTS = [0, 1, 2, 1]
PLACES = [(-45.5, -12.25), (-46.25, -13.5), (-44.75, -12.5), (-45.25, -11.75)]


@pytest.fixture
def join(tmp_path):
    def with_sheet(sheet, **columns):
        if isinstance(sheet, str):
            (tmp_path / "sheet.csv").write_bytes(sheet.encode())
            sheet = tmp_path / "sheet.csv"
        return Genotypes.from_array(pl.DataFrame({"id": IDS, **columns, "snp": COUNTS}), samples=sheet)

    return with_sheet


def sheet(header, rows, separator=",", **options):
    """A sheet of the four ids, whose other cells are given with | between them."""
    body = [[who, *row.split("|")] for who, row in zip(IDS, rows, strict=True)]
    return table_text(([["id", *header.split("|")]] if header else []) + body, separator, **options)


def places(g):
    return g.individuals.select("latitude", "longitude").rows()


def notes(g):
    return " ".join(g.notes)


def read_case(name, genotypes="snps.vcf"):
    return admixk.read(CASES / "twins" / genotypes, samples=CASES / "sheets" / f"{name}.csv")


@pytest.mark.parametrize(
    ("name", "sign"),
    [
        ("degrees_minutes", 1),
        ("degrees_minutes_bare", 1),
        ("other_headings", 1),
        ("hemisphere_in_heading", -1),
    ],
)
def test_cases_with_a_twin(name, sign):
    twin = admixk.read(CASES / "twins/snps.vcf", samples=CASES / "twins/places.csv")
    np.testing.assert_allclose(places(read_case(name)), sign * np.array(places(twin)), atol=1e-4)


def test_other_cases():
    assert places(read_case("degrees_minutes_seconds"))[0] == pytest.approx((45.6547, -12.5714), abs=1e-4)
    assert read_case("thousands").individuals.row(6) == ("BI01", 1050, 640)
    assert read_case("thousands").individuals.row(12) == ("CE01", 2400, 1980)
    g = read_case("placeholder_zeros")
    assert g.individuals.filter(pl.col("latitude").is_null())["individual"].to_list() == [
        "AL06",
        "BI02",
        "DU03",
    ]
    assert "AL06, BI02, DU03" in notes(g)
    assert places(read_case("row_per_site", "microsatellites.csv"))[:6] == [(45.65, 12.56667)] * 6


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_random_places_come_back_from_every_spelling(join, spelling):
    rng = np.random.default_rng(list(SPELLINGS).index(spelling))
    truth = rng.integers([-90 * 3600, -180 * 3600], [90 * 3600, 180 * 3600], (4, 2)) / 3600
    truth[0] = -0.5, -120.25
    write = SPELLINGS[spelling]
    typed = [(write(latitude, "NS"), write(longitude, "EW")) for latitude, longitude in truth]
    apart = [f"{latitude}|{longitude}" for latitude, longitude in typed]
    continental = [row.replace(".", ",").replace("-", "\u2212") for row in apart]
    sheets = [
        sheet("lat|lon", apart),
        sheet("lat|lon", apart, quoting="lazy"),
        sheet("LAT|LON", [row.upper() for row in apart], "\t", quoting="all"),
        sheet("lat|lon", [row.lower() for row in apart], "\t", quoting="lazy"),
        sheet("lat|lon", apart if ".{m" in spelling else continental, ";"),
        sheet("GPS", [f"{latitude}, {longitude}" for latitude, longitude in typed]),
        sheet("lon/lat", [f"{longitude} {latitude}" for latitude, longitude in typed], ";", quoting="lazy"),
    ]
    if "°" in spelling:
        sheets.append(sheet("", apart))
    for text in sheets:
        np.testing.assert_allclose(np.array(places(join(text)), float), truth, atol=1e-6, err_msg=text)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Latitude (S)|Longitude (°W)", "{y}|{x}"),
        ("LAT_S|LONG_W", "{y}|{x}"),
        ("Latitude..S.|Longitude..W.", "{y}|{x}"),
        ("South latitude|Longitude [degrees west]", "{y}|{x}"),
        ("Lat (S)|Lon (W)", "-{y}|-{x}"),
        ("Lat (N)|Lon (E)", "-{y}|-{x}"),
        ("Lat (N)|Lon (E)", "{y}S|{x}W"),
        ("Lat (N/S)|Lon (W is negative)", "-{y}|-{x}"),
        ("Lat (S is -ve)|Lon (W = -)", "-{y}|-{x}"),
        ("Lat_WGS84|decimalLongitude", "-{y}|-{x}"),
        ("GPS lat (dd)|Site_Long", "-{y}|-{x}"),
        ("lat|N/S|lon|E/W", "{y}|S|{x}|W"),
        ("lat||lon|", "{y}|s|{x}|w"),
        ("dir|lat|dir|lon", "S|{y}|W|{x}"),
        ("lat|lon|lat_hemisphere|LongDir", "{y}|{x}|South|West"),
        ("lat|lon|hemisphere", "{y}|{x}|SW"),
        ("lat|lon|E/W", "-{y}|-{x}|O"),
        ("Latitude|Latitude|Longitude|Longitude", "{y}|S|{x}|W"),
        ("lat|NS|lon|EW", "{y}S|S|-{x}|W"),
        ("Lat_deg|Lat_min|Lat_sec|Lon_deg|Lon_min|Lon_sec", "-{yd}|{ym}|0|-{xd}|{xm}|0.0"),
        ("Lat|||Lon||", "{yd}|{ym}|S|{xd}|{xm}|W"),
        ("Lat (S)|min|Lon (W)|min", "{yd}|{ym}|{xd}|{xm}"),
        ("Lat_d|Lat_m|Lat_s|Lon_d|Lon_m|Lon_s", "-{yd}|{ym}|0|-{xd}|{xm}|0"),
        ("Lat_deg|Lat (min)|Lon°|Lon'", "-{yd}|{ym}|-{xd}|{xm}"),
        ("lat|lat_min|lon", "-{y}|30|-{x}"),
        ("latitude|longitude|Lat_DD|Lon_DD", "||-{y}|-{x}"),
        ("lat_lon", "{y} S {x} W"),
        ("Coordinates", "{x}W{y}S"),
        ("Coordinates (long, lat)", "(-{x}, -{y})"),
        ("Lat (°S)/Long (°W)", "{y}/{x}"),
        ("Location", "-{y},-{x}"),
        ("geometry", "POINT (-{x} -{y})"),
        ("", "{y}S|{x}W"),
        ("", "{x}|W|{y}|S"),
        ("", "{y}°S {x}°W"),
    ],
)
def test_hemispheres_and_parts_are_found_wherever_they_are(join, header, row):
    rows = [
        row.format(y=-y, x=-x, yd=int(-y), ym=int(-y % 1 * 60), xd=int(-x), xm=int(-x % 1 * 60))
        for y, x in PLACES
    ]
    assert places(join(sheet(header, rows))) == PLACES


def test_a_second_line_of_the_header_may_hold_the_hemispheres(join):
    text = sheet("lat|lon", [f"{-y}|{-x}" for y, x in PLACES]).replace("\n", "\n,°S,°W\n", 1)
    assert places(join(text)) == PLACES


@pytest.mark.parametrize("heading", ["pop", "region", "aspect"])
def test_other_columns_of_compass_points_change_no_sign(join, heading):
    g = join(sheet(f"lat|{heading}|lon", ["1.5|S|2.5", "2.5|S|3.5", "3.5|N|4.5", "4.5|N|5.5"]))
    assert places(g)[0] == (1.5, 2.5)
    assert ("not applied" in notes(g)) == (heading == "aspect")


@pytest.mark.parametrize(
    "cell",
    ["45°79'", "45.5°30'", "45°39'77\"", "N45S", "45 E", "45-46", "12.5 O", "45.39'", "~45", '45°17"', "inf"],
)
def test_what_is_not_understood_is_left_empty_and_named(join, cell):
    g = join(sheet("lat|lon", [f"{cell}|1.5", "2.5|3.5", "3.5|4.5", "4.5|5.5"]))
    assert places(g)[0] == (None, 1.5)
    assert repr(cell) in notes(g)


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("lat|Lon (W)", ["1|2.5", "2|-0.5", "3|1.5", "4|1.5"], "-0.5 for b.*either hemisphere"),
        ("lat|lon", ["45°39|1", "45°65|2", "45°10|3", "45°20|4"], "45°65 for b"),
        ("lat|lon", ["48.1 N|11.5 O", "48.2 N|11.6 O"] * 2, "11.5 O for a.*Write E or W"),
        ("lat|lon", ["1|2.5 E", "2|3.5 W", "3|O 1.5", "4|1.5"], "O 1.5 for c.*Write E or W"),
        ("lat|lon", ["1|3.5O", "2|1.5", "3|2", "4|2.5"], "3.5O for a.*Write E or W"),
        ("lat|lon|E/W", ["40.4|3.7|O"] * 4, "3.7 O for a.*Write E or W"),
        ("lat|lon", ["4539N|1234E"] * 4, "1234E for a.*01234E"),
        ("lat|lon", ["4539N|0130E"] * 4, "0130E for a.*01234E"),
        ("lat|lon", ["53917N|0123417E"] * 4, "53917N for a.*0834N"),
        ("Lat (S)|Lon (W)", ["45|12.5", "-9|-9", "47|12.7", "46|12.8"], "-9 for b.*either hemisphere"),
        ("x|y", ["1,050|2,500", "1,125|2,750", "3,000|2,100", "1,900|4,000"], "1,050 for a.*1050 or 1.050"),
        ("x|y", ["1.055|1", "855|2", "2.125|3", "900|4"], "1.055 for a"),
        ("x|y", ["1,055|1", "1,234,567|2", "12,5|3", "900|4"], "1,055 for a"),
        ("x|y", ["12,345|1", "12.5|2", "13.25|3", "11|4"], "12,345 for a"),
    ],
)
def test_what_has_two_readings_is_refused(join, header, rows, message):
    with pytest.raises(AdmixkError, match=f"sheet.csv.*{message}"):
        join(sheet(header, rows))


@pytest.mark.parametrize(
    ("grouping", "point"), [",.", ".,", " ,", " .", "'.", "\u2019.", "\u00a0,", "\u202f,"]
)
@pytest.mark.parametrize(
    ("points", "decimals"),
    [
        ([(512345, 5045123), (498765, 5046000), (501000, 4999999), (-1234, 5000001)], 0),
        ([(850, 120), (1050, 640), (2400, 1980), (3905, 700)], 0),
        ([(850.5, 120), (1050.25, 640), (2400, 1980), (3905, 700)], 2),
        ([(0.125, 1.125), (1050.125, 2.5), (2.375, 3.125), (3.25, 7)], 3),
    ],
)
def test_thousands_separators(join, grouping, point, points, decimals):
    marks = str.maketrans(",.", grouping + point)
    rows = [f"{x:,.{decimals}f}|{y:,.{decimals}f}".translate(marks) for x, y in points]
    for separator in ",;":
        assert join(sheet("Easting (m)|UTM_N", rows, separator)).individuals.select("x", "y").rows() == points


@pytest.mark.parametrize("row", ["a,45,5,12,5", "a,45.5,N,12.5,W", "a 45 39 N 12 34 W"])
def test_coordinates_that_the_separator_cut_are_refused(join, row):
    header = "id,lat,lon".replace(",", row[1])
    with pytest.raises(AdmixkError, match=r"line 2.*put it in quotes"):
        join("\n".join([header, *(who + row[1:] for who in IDS)]))


def test_a_remark_of_several_lines_is_one_cell(join):
    rows = [f'"Near the ""bridge"",\nleft, 2\nbank",{y},{x}' for y, x in PLACES]
    g = join("id,remark,lat,lon\n" + "".join(f"{who},{row}\n" for who, row in zip(IDS, rows, strict=True)))
    assert places(g) == PLACES
    assert g.individuals["remark"][0] == 'Near the "bridge", left, 2 bank'


def test_a_stray_quote_swallows_no_row(join):
    g = join('id,lat,remark\na,1,"wet\nb,2°0\'0",dry\nc,\uff13,dry\nd,4,dry\n')
    assert g.individuals["latitude"].to_list() == [1, 2, 3, 4]


def test_indian_groups_of_digits(join):
    g = join(sheet("x|y", ["5,12,345|50,45,123.5", "98,765|1,00,00,000"] * 2, ";"))
    assert g.individuals.select("x", "y").rows() == [(512345, 5045123.5), (98765, 10000000)] * 2


@pytest.mark.parametrize("heading", ["Lon (W is -ve)", "Lon (W = -)", "Lon (-W)", "Lon (W -)"])
def test_a_heading_that_explains_the_minus_sign_changes_no_sign(join, heading):
    assert places(join(sheet(f"lat|{heading}", ["45|12.5"] * 4))) == [(45, 12.5)] * 4


def test_an_empty_column_of_ids_is_named(join):
    with pytest.raises(AdmixkError, match="the column of ids is empty"):
        join("id,lat,lon\n" + ",45,12\n" * 4)


def test_three_decimals_stay_decimals(join):
    rows = ["1.050|2.500", "1.125|2.750", "3.000|2.100", "1.900|4.000"]
    with_commas = [row.replace(".", ",") for row in rows]
    g = join(sheet("POINT_X|POINT_Y", rows))
    assert (g.individuals.row(0), g.notes) == (("a", 1.05, 2.5), ())
    g = join(sheet("x|y", with_commas, ";"))
    assert g.individuals.row(0) == ("a", 1.05, 2.5)
    assert "1,050 under x, which was read as 1.05" in notes(g)
    assert places(join(sheet("lat|lon", with_commas)))[0] == (1.05, 2.5)
    assert join(pl.DataFrame({"id": IDS, "x": [1.055, 855, 2.125, 900]})).individuals["x"][0] == 1.055


OTHER_ROWS = {
    "lat|lon": [f"{y}|{x}" for y, x in PLACES[1:]],
    "x|y": ["512345|5045123", "498765|5046000", "501000|4999999"],
}


@pytest.mark.parametrize(
    ("header", "code"),
    [
        *product(OTHER_ROWS, ["-999", "-9999.0", "unknown", "n.d."]),
        *product(["lat|lon"], ["0", "0.000", "999", "999.99", "-99"]),
    ],
)
def test_placeholders_are_left_empty_and_named(join, header, code):
    g = join(sheet(header, [f"{code}|{code}", *OTHER_ROWS[header]]))
    assert g.individuals.row(0) == ("a", None, None)
    assert g.individuals.null_count().row(0) == (0, 1, 1)
    assert f"placeholders ({code})" in notes(g)


@pytest.mark.parametrize(("header", "code"), [("lat|lon", -9), *product(["x|y"], [0, -9, -99, 999])])
def test_a_code_that_could_be_a_place_is_kept_and_named(join, header, code):
    g = join(sheet(header, [f"{code}|{code}", *OTHER_ROWS[header]]))
    assert g.individuals.row(0) == ("a", code, code)
    assert f"{code},{code} for a, which were kept" in notes(g)


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("x|y", ["0|0", "0|10", "10|0", "10|10"]),
        ("x|y", ["0|0", "0|0", "500|500", "500|500"]),
        ("x|y", ["999|990", "850|1200", "1100|700", "20|400"]),
        ("x|y", ["-1|-1", "0|1", "1|0", "1|1"]),
        # The equator in Kenya, and Greenwich, each far from the other sites.
        ("lat|lon", ["0.0|37.1", "-4.1|39.6", "-4.3|39.5", "-4.6|39.4"]),
        ("lat|lon", ["51.5|0", "48.1|11.5", "48.2|11.6", "48.3|11.7"]),
        ("lat|lon", ["45|12.5", "46|-99", "47|12.7", "46|12.8"]),
        ("lat|lon", ["0|32.5", "0.5|33.1", "-1.2|32.9", "1.1|31"]),
        ("lat|lon", ["51.5|0", "51.6|0.5", "51.7|0.6", "51.8|0.55"]),
        # Across the line on which longitude equals latitude, and two places that nearly mirror each other.
        ("lat|lon", ["39|38", "38|39", "40|37", "37.5|36"]),
        ("lat|lon", ["50|10", "50.5|10.5", "50.2|10.1", "10|40"]),
        ("lat|lon", ["19.5|-99", "19.6|-98.5", "20.1|-100", "9|99"]),
    ],
)
def test_real_places_are_not_taken_for_placeholders(join, header, rows):
    g = join(sheet(header, rows))
    assert g.individuals.drop("individual").rows() == [tuple(map(float, row.split("|"))) for row in rows]
    assert g.notes == ()


@pytest.mark.parametrize(
    ("header", "rows", "note"),
    [
        ("lat|lon", ["-120.5|45", "-121|46", "-122|47", "-123|48"], "look swapped"),
        ("lat|lon", ["4539|1234", "4540|1235", "4541|1236", "4542|1237"], "4 places cannot be on Earth"),
        ("lat|lon", ["45|12.5W", "46|12.6", "47|12.7W", "48|12.8W"], "such as 12.6, were read as E: b"),
        ("lat|lon", ["45|12.5", "12.6|46", "47|12.7", "46|12.8"], "swapped for b"),
        ("lat|lon", ["45|12.5", "-99|12.6", "47|12.7", "46|12.8"], "placeholders (-99)"),
        ("Lat (S)|Lon (W)", ["45|12.5", "-99|-99", "47|12.7", "46|12.8"], "placeholders (-99)"),
        ("lat|lon", ["0|0", "0|10", "10|0", "10|10"], "placeholders (0)"),
        ("lat,lon", ["45,12.5", "0,0", "47,12.7", "46,12.8"], "placeholders (0)"),
        ("lat|lon", ["12.5W|45S"] * 4, "not a valid latitude (such as '12.5W')"),
        ("x|y", ["1 km|1", "900 m|2", "800 mE|3", "700|4"], "The x of a is not a valid x"),
        ("x|y", ["1.050|1", "2|2", "3|3", "4|4"], "read as 1.05"),
        ("°S|°W", ["1|2"] * 4, "unused, under °S, °W"),
        ("lat1|lon1", ["1|2"] * 4, "unused, under lat1, lon1"),
        ("Breite|Länge", ["1|2"] * 4, "unused, under Länge"),
        ("E|N", ["1|2"] * 4, "unused, under E, N"),
        ("Lat (dd.mm)|Lon (dd.mm)", ["1.3|2.3"] * 4, "unused, under Lat (dd.mm)"),
        ("Grid ref|UTM", ["SU1234|33T 512345 5045123"] * 4, "unused, under Grid ref, UTM"),
        ("lat|lon|Lat_NAD27", ["1|2|3"] * 4, "under Lat_NAD27. Coordinates were read from lon, lat"),
        ("GPS", ["1.5, 2.5"] * 4, "read as latitude and then longitude"),
        ("GPS", ["1.5, 2.5"] * 3 + ["1.5"], "latitude of d"),
        ("x|y|UTM zone", ["1|2|32T", "1|2|33T"] * 2, "zones 32, 33"),
        ("lat|lon|E/W", ["1|2|O"] * 3 + ["1|2|E"], "read as west"),
    ],
)
def test_doubts_get_a_note(join, header, rows, note):
    assert note in notes(join(sheet(header, rows)))


def test_locus_names_are_not_coordinates():
    for name in [
        "Lat12",
        "X1",
        "X.1",
        "Y2",
        "Lat_a",
        "LonA",
        "lats",
        "Xm",
        "GPS1",
        "NS1",
        "Xgwm11",
        "plate",
        "ΔX",
    ]:
        assert meaning(name) is None
        assert not describes_individuals(name)


def test_frames_spreadsheets_and_genotype_files_are_read_alike(join, tmp_path):
    columns = {"Lat (S)": [-y for y, _ in PLACES], "Long_WGS84": [f"{-x}°W" for _, x in PLACES]}
    for frame in (pl.DataFrame, pd.DataFrame):
        assert places(join(frame({"id": IDS, **columns}))) == PLACES
        assert places(Genotypes.from_array(frame({"id": IDS, **columns, "snp": COUNTS}))) == PLACES
    rows = [["id", *columns], *zip(IDS, *columns.values(), strict=True)]
    with xlsxwriter.Workbook(tmp_path / "sheet.xlsx") as book:
        page = book.add_worksheet()
        for index, row in enumerate(rows):
            page.write_row(index, 0, row)
    assert places(join(tmp_path / "sheet.xlsx")) == PLACES

    counts = [[*row, count, count] for row, count in zip(rows[1:], COUNTS, strict=True)]
    (tmp_path / "counts.csv").write_text(table_text([[*rows[0], "s1", "s2"], *counts]), "utf-8")
    assert places(admixk.read(tmp_path / "counts.csv")) == PLACES


@pytest.mark.parametrize(
    ("header", "row"),
    [("Lat (S),Long_WGS84", "{}°,{}°W"), ("Lat,,Long,", "{},S,{},W"), ("GPS", "{}S {}W")],
)
def test_coordinates_in_genalex(tmp_path, header, row):
    lines = ["1,4,1,4", "Title,,,P", f"Sample,Pop,L1,,,{header}"]
    lines += [f"{who},P,120,124,,{row.format(-y, -x)}" for who, (y, x) in zip(IDS, PLACES, strict=True)]
    (tmp_path / "g.csv").write_text("\n".join(lines) + "\n", "utf-8")
    assert places(admixk.read(tmp_path / "g.csv")) == PLACES


def test_a_sheet_replaces_coordinates_that_could_not_be_read(join):
    g = join(sheet("x", ["1", "2", "3", "4"]), Easting=["1,050", "1,060", "1,070", "1,080"])
    assert g.individuals.columns == ["individual", "x"]
    assert (g.individuals["x"].to_list(), g.notes) == ([1, 2, 3, 4], ())


SITES = ["Rio_Negro", "Alto", "Rio_Negro", "Alto"]
BY_SITE = [(-3.5, -60.5), (-4.5, -101.5)] * 2


@pytest.mark.parametrize(
    "text",
    [
        "population,lat,lon\nAlto,-4.5,-101.5\nRio_Negro,-3.5,-60.5\n",
        "Sites of 2024\nlat;lon;Locality\n-4,5;-101,5;ALTO\n-3,5;-60,5;Rio Negro\n",
        "ID,lat,lon\nAlto,-4.5,-101.5\nRio_Negro,-3.5,-60.5\n",
        "Name,Code,n,lat,lon\nHigh,Alto,2,-4.5,-101.5\nBlack,Rio_Negro,2,-3.5,-60.5\n",
        "X,site,pop,lat,lon\n1,Alto,west,-4.5,-101.5\n2,Rio_Negro,east,-3.5,-60.5\n",
        "site,lat,lon\nAlto,-4.5,-101.5\nAlto,-4.5,-101.5\nRio_Negro,-3.5,-60.5\n",
        "site,lat,lon\nAlto,-4.5,-101.5\nP,1,1\nQ,2,2\nRio_Negro,-3.5,-60.5\n",
        "site,lat,lon\n" + "Alto,-4.5,-101.5\n" * 2 + "Rio_Negro,-3.5,-60.5\n" * 2,
        "Alto -4.5 -101.5\nRio_Negro -3.5 -60.5\n",
    ],
)
@pytest.mark.parametrize("column", ["population", "family", "Site"])
def test_a_row_for_each_site(join, text, column):
    g = join(text, **{column: SITES})
    assert places(g) == BY_SITE
    assert g.individuals["individual"].to_list() == IDS
    assert g.individuals[column].to_list() == SITES
    assert "x" not in g.individuals
    assert "a row for each site" in notes(g)


def test_sites_that_only_one_side_has_are_named(join):
    g = join("site,lat,lon\nAlto,-4.5,-101.5\nBaixo,1,2\n", population=SITES)
    assert places(g) == [(None, None), (-4.5, -101.5)] * 2
    assert g.individuals["population"].to_list() == SITES
    assert "no row for 1 site, with 2 individuals: Rio_Negro" in notes(g)
    assert "genotypes lack: Baixo" in notes(g)


def test_numbered_sites_are_not_taken_for_numbered_individuals(tmp_path):
    frame = pl.DataFrame({"id": [1, 2, 3, 4], "pop": [2, 2, 1, 1], "snp": COUNTS})

    def join(text):
        (tmp_path / "sheet.csv").write_text(text)
        return Genotypes.from_array(frame, samples=tmp_path / "sheet.csv").individuals["x"].to_list()

    assert join("site,x,y\n1,2,1\n2,1,3\n") == [1, 1, 2, 2]
    assert join("id,site,n,x,y\n1,1,2,5,5\n2,2,3,6,6\n") == [6, 6, 5, 5]
    assert join("id,x,y\n1,5,5\n2,6,6\n") == [5, 6, None, None]
    with pytest.raises(AdmixkError, match="ids or populations"):
        join("1,5.5,5.5\n2,6.5,6.5\n")


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("site,lat\nAlto,1\nRio_Negro,2\n", {}, "name no populations"),
        ("site,lat\nP,1\nQ,2\n", {"population": SITES}, "genotypes have Rio_Negro, Alto"),
        ("site,lat\nAlto,1\nAlto,2\nRio_Negro,2\n", {"population": SITES}, "differing rows for Alto"),
        ("id,pop\nw,Alto\nx,Alto\ny,Rio_Negro\n", {"population": SITES}, "none of the genotypes' ids"),
    ],
)
def test_sites_that_cannot_be_joined_are_refused(join, text, columns, message):
    with pytest.raises(AdmixkError, match=message):
        join(text, **columns)


def test_damaged_sheets_give_data_or_an_error(join):
    rng = np.random.default_rng(0)
    originals = [
        sheet("lat|NS|Lon (W)", ["45°39'17\"|S|12.5", "0|N|0", "45 39|S|-999", "46,5|N|13d5m"]),
        sheet("x|y|GPS", ["850|1,050|1.5, 2.5", "1,200|0|1N 2E", "2,400.5|999|", "1 000|5|POINT (1 2)"], ";"),
        sheet("", ["1.5|S|2.5|W"] * 4),
        "site,Lat_deg,Lat_min,lon\nAlto,4,30,-101.5\nRio_Negro,3,15,-60.5\n",
    ]
    n_read = 0
    for original in originals * 40:
        characters = list(original)
        for place in rng.integers(len(characters), size=3):
            characters[place] = rng.choice(["", *",;.\n\"'°-e9 NS²"])
        with contextlib.suppress(AdmixkError):
            n_read += join("".join(characters), population=SITES).individuals["individual"].to_list() == IDS
    assert n_read > 40
