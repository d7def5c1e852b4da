"""Tables of counts and spreadsheets of alleles, in the layouts that people make."""

import numpy as np
import pytest

import admixk
import spreadsheets as s
from admixk import AdmixkError
from paths import CASES
from test_formats import mutate

PAIR = ("{}a", "{}b")
# The alleles, the ploidy, how a call is written, and the headings of a locus.
DIALECTS = {
    **{
        f"sizes {mark!r}": ("sizes", 2, s.marked(mark, "NA"))
        for mark in ("/", "|", ":", "-", "_", " ", " / ")
    },
    **{
        f"sizes missing {code!r}": ("sizes", 2, s.marked("/", code))
        for code in ("0/0", "000/000", "0", "", "-9/-9", "?/?", "NA/NA", "-", "./.", "-9", "999/999", "-/-")
    },
    **{
        f"bases {mark!r} {code!r}": ("bases", 2, s.marked(mark, code))
        for mark, codes in {
            "/": ("N/N", "0/0", "-/-", ""),
            "": ("--", "NN", "00", "NA", "??"),
            ":": ("?",),
            " ": ("0 0",),
        }.items()
        for code in codes
    },
    "lower case": ("bases", 2, lambda call: ["".join(call).lower() or "nn"]),
    "iupac": ("bases", 2, s.iupac),
    "bases once": ("bases", 2, s.homozygotes_once("/", "-")),
    "sizes once": ("sizes", 2, s.homozygotes_once("/", "NA")),
    "vcf": ("vcf", 2, s.marked("/", "./.")),
    "vcf phased": ("vcf", 2, s.marked("|", ".")),
    "codes": ("codes", 2, s.marked("/", "0/0")),
    "joined": ("sizes", 2, s.joined(3, "000000")),
    "joined without zeros": ("sizes", 2, s.joined(3, 0, int)),
    "joined as floats": ("sizes", 2, s.joined(3, "", float)),
    "joined unpadded": ("sizes", 2, s.joined(1, "NA")),
    "joined codes": ("codes", 2, s.joined(2, "0000")),
    "joined long codes": ("codes", 2, s.joined(3, "000000")),
    "tetraploid sizes": ("sizes", 4, s.marked("/", "NA")),
    "tetraploid bases": ("bases", 4, s.marked("", "NNNN")),
    "tetraploid columns": ("sizes", 4, s.apart(0, 4), ("{}.1", "{}.2", "{}.3", "{}.4")),
    **{
        f"columns {headings}": ("sizes", 2, s.apart(0), headings)
        for headings in (
            PAIR,
            ("{}", "{}"),
            ("{}", ""),
            ("{}.1", "{}.2"),
            ("{}", "{}.1"),
            ("{}_A", "{}_B"),
            ("{} (allele 1)", "{} (allele 2)"),
        )
    },
    **{
        f"columns missing {code!r}": ("sizes", 2, s.apart(code), PAIR)
        for code in ("", "NA", -9, "?", 999, -1)
    },
    "columns of floats": ("sizes", 2, lambda call: [float(each) for each in call] or ["", ""], PAIR),
    "columns of bases": ("bases", 2, s.apart(0), PAIR),
    "columns of codes": ("codes", 2, s.apart(0), ("{}_1", "{}_2")),
    "columns of 0 and 1": ("vcf", 2, s.apart(-9), PAIR),
}
SEEDS = range(4)
SAVINGS = [",", "\t", ";", "xlsx"]


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="x.csv", **options):
        (tmp_path / name).write_text(text, "utf-8")
        return admixk.read(tmp_path / name, **options)

    return read_text


@pytest.mark.parametrize(
    ("name", "twin"),
    [
        *(
            (name, "snps.vcf")
            for name in (
                "population_first_counts.csv",
                "chrom_pos_counts.tsv",
                "bases_slash.csv",
                "bases_joined.csv",
            )
        ),
        *(
            (f"{name}.csv", "microsatellites.csv")
            for name in (
                "population_first_alleles",
                "trailing_xy",
                "microsatellites_slash",
                "microsatellites_joined",
            )
        ),
    ],
)
def test_the_cases_read_as_their_twins(name, twin):
    g, expected = admixk.read(CASES / "tables" / name), admixk.read(CASES / "twins" / twin)
    if "counts" in name:
        assert np.array_equal(g.to_array(), expected.to_array())
    else:
        assert s.read_back(g) == s.read_back(expected)
    assert g.individuals["individual"].equals(expected.individuals["individual"])
    assert not g.notes
    if "population" in name:
        assert g.individuals["population"].n_unique() == 4
    if "xy" in name:
        assert g.individuals.select("x", "y").row(0) == (310, 520)
    if "chrom" in name:
        assert g.loci["position"].equals(expected.loci["position"])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_reads_back_with_its_other_columns_anywhere(tmp_path, dialect):
    alleles, ploidy, *writing = DIALECTS[dialect]
    for seed in SEEDS:
        random = np.random.default_rng([seed, list(DIALECTS).index(dialect)])
        calls = s.random_calls(random, alleles, ploidy)
        rows, described = s.sheet(random, calls, *writing)
        title = [["Cats of 2024"], []] if random.random() < 0.5 else []
        g = admixk.read(s.save(tmp_path, title + rows, SAVINGS[seed % 4]))
        assert s.read_back(g) == s.in_order(calls), seed
        assert g.loci["locus"].to_list() == [f"Ms{j}" for j in range(9)]
        assert g.individuals["individual"].to_list() == list(map(str, described["Sample ID"]))
        assert g.individuals["population"].to_list() == list(map(str, described["Pop"]))
        assert g.individuals["y"].to_list() == described["y"]


@pytest.mark.parametrize("missing", ["NA", "", -9, 9, "-"])
def test_counts_read_back_with_their_other_columns_anywhere(tmp_path, missing):
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        calls = s.random_calls(random, "vcf")
        rows, described = s.sheet(random, calls, lambda call: [call.count("1") if call else missing])
        g = admixk.read(s.save(tmp_path, rows, SAVINGS[seed % 4]))
        assert s.read_back(g) == s.in_order(calls)
        assert g.individuals["individual"].to_list() == list(map(str, described["Sample ID"]))


@pytest.mark.parametrize(
    ("alleles", "cells"),
    [
        ("vcf", lambda call: [call.count("1") if call else "NA"]),
        ("vcf", s.marked("/", "./.")),
        ("bases", s.marked("/", "./.")),
        ("bases", s.iupac),
    ],
)
@pytest.mark.parametrize(
    "headings",
    [
        "CHROM POS",
        "CHROM POS ID REF ALT",
        "ID chr position",
        "#CHROM POS REF ALT",
        "marker",
        "[1]CHROM [2]POS",
    ],
)
def test_loci_in_rows(tmp_path, alleles, cells, headings):
    calls = s.random_calls(np.random.default_rng(1), alleles, n_loci=24)
    rows = [[*headings.split(), *(f"cat{i}" for i in range(24))]]
    for j in range(24):
        site = {"chr": 1 + j // 6, "pos": 500 * j + 1, "id": f"m{j}", "mar": f"m{j}", "ref": "0", "alt": "1"}
        leading = [site[heading.lstrip("#[12]").lower()[:3]] for heading in headings.split()]
        rows.append(leading + [cell for row in calls for cell in cells(row[j])])
    g = admixk.read(s.save(tmp_path, rows, "\t"))
    assert s.read_back(g) == s.in_order(calls)
    assert g.individuals["individual"][0] == "cat0"
    assert g.loci["locus"][1] == ("m1" if "ID" in headings or headings == "marker" else "1:501")


def test_numbered_alleles_take_the_names_of_ref_and_alt(read):
    g = read('CHROM,POS,REF,ALT,a,b\n1,5,T,C,0/1,1/1\n1,9,G,"A,T",0/0,1/2\n1,12,A,C,0/0,./.\n')
    assert s.read_back(g) == [[["C", "T"], ["G", "G"], ["A", "A"]], [["C", "C"], ["A", "T"], []]]
    assert g.loci["counted_allele"][0] == "C"


@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize("name", ["x.csv", "x.str"])
@pytest.mark.parametrize("n_rows", [1, 2])
def test_populations_in_front_of_ids(read, has_header, name, n_rows):
    calls = s.random_calls(np.random.default_rng(2), "sizes", n_loci=12)
    suffixes = "ab" if n_rows == 1 else [""]
    rows = [["Pop", "ID", *(f"L{j}{suffix}" for j in range(12) for suffix in suffixes)]] * has_header
    for i, row in enumerate(calls):
        alleles = [each for call in row for each in call or ["-9", "-9"]]
        rows += [[f"pop{i // 6}", f"cat{i}", *alleles[copy::n_rows]] for copy in range(n_rows)]
    g = read("".join(",".join(row) + "\n" for row in rows), name)
    assert s.read_back(g) == s.in_order(calls)
    assert g.individuals.select("individual", "population").row(6) == ("cat6", "pop1")


@pytest.mark.parametrize("heading", ["Pop", "Lake", None])
@pytest.mark.parametrize("size", [2, 4, 6])
def test_a_first_column_that_repeats_evenly_does_not_make_polyploids(read, heading, size):
    counts = admixk.simulate.discrete(24, 30, seed=1, missing=0.05).to_array()
    rows = [[heading, "Fish", *(f"m{j}" for j in range(30))]] * bool(heading)
    rows += [[f"lake{i // size}", f"fish{i}", *row] for i, row in enumerate(counts)]
    g = read("".join(",".join(map(str, row)) + "\n" for row in rows))
    assert np.array_equal(g.to_array(), counts)
    assert g.individuals["individual"][1] == "fish1"


def test_contigs_and_positions_without_a_header(read):
    counts = admixk.simulate.discrete(10, 24, seed=1).to_array()
    text = "".join(
        f"chr{1 + j // 6} {700 * j + 3} {' '.join(map(str, row))}\n" for j, row in enumerate(counts.T)
    )
    assert np.array_equal(read(text).to_array(), counts)
    with pytest.raises(AdmixkError, match="--loci-in-rows"):
        read(text.replace("chr", ""))
    assert np.array_equal(read(text.replace("chr", ""), loci_in_rows=True).to_array(), counts)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,north,120/124,200/200\nb,north,124/124,NA\n", "120/124 200/200, 124/124 -"),
        ("id,L1,,L2,\na,120,124,200,200\nb,124,124,,\n", "120/124 200/200, 124/124 -"),
        ("id,L1,,L2\na,120,124,200,200\nb,124,124,0,0\n", "120/124 200/200, 124/124 -"),
        (",L1,,L2,\nid,a,b,a,b\na,120,124,200,200\nb,124,124,0,0\n", "120/124 200/200, 124/124 -"),
        ("id,L1,,,L2,\na,120,124,,200,200\nb,124,124,,0,0\n", "120/124 200/200, 124/124 -"),
        ('"L1" "L2"\n"a" "120/124" "200/200"\n"b" "124/124" NA\n', "120/124 200/200, 124/124 -"),
        ("id,L1,L2\na,,\nb,120/124,200/200\nc,124/124,200/202\n", "- -, 120/124 200/200, 124/124 200/202"),
        ("id,1:5,1:9,2:4\na,0/1,0/0,1/1\nb,0/0,0/1,0/1\n", "0/1 0/0 1/1, 0/0 0/1 0/1"),
        ("id,A,B,C\na,AG,CC,TT\nb,AA,CT,TT\n", "A/G C/C T/T, A/A C/T T/T"),
        ("id,m1,m2,m3\na,A,H,B\nb,H,B,-\n", "A/A A/B B/B, A/B B/B -"),
        ("id,m1,m2\na,AB,BB\nb,AA,--\n", "A/B B/B, A/A -"),
        ("id,m1,m2\na,11,12\nb,22,11\nc,12,22\nd,NA,22\n", "1/1 1/2, 2/2 1/1, 1/2 2/2, - 2/2"),
        ("id,TH01,vWA\na,9.3/7,16/16\nb,7/7,17/16\n", "7/9.3 16/16, 7/7 16/17"),
        ("id,L1,L2\nqueen,120/124,200/200\ndrone,124,202\n", "120/124 200/200, 124 202"),
        ("id,L1,L2\na,120/0,200/200\nb,124/120,0/0\n", "120 200/200, 120/124 -"),
    ],
)
def test_small_tables(read, text, expected):
    rows = (" ".join("/".join(call) or "-" for call in row) for row in s.read_back(read(text)))
    assert ", ".join(rows) == expected


@pytest.mark.parametrize(
    ("text", "message", "options", "n_loci"),
    [
        ("id,mt,cp\na,120,200\nb,124,204\nc,120,200\n", "--ploidy 1", {"ploidy": 1}, 2),
        ("id,mt,cp\na,A,C\nb,G,T\nc,A,T\n", "--ploidy 1", {"ploidy": 2}, 2),
        (
            "id,L1,L2\na,120/124,fail\nb,124/124,200/202\nc,120/120,200/200\n",
            "line 2.*'fail' in column 3",
            {"missing": "fail"},
            2,
        ),
        (
            "id,L1,L2\na,120124124128,200200200202\nb,120120120120,200202202202\n",
            "--ploidy",
            {"ploidy": 4},
            2,
        ),
        ("id,a_1,a_2,b_1,b_2\nx1,0,1,2,2\nx2,1,1,0,2\n", "--format counts", {"format": "counts"}, 4),
    ],
)
def test_a_table_with_two_readings_names_the_option(read, text, message, options, n_loci):
    with pytest.raises(AdmixkError, match=message):
        read(text)
    assert read(text, **options).n_loci == n_loci


def test_a_column_that_is_left_out_is_named(read):
    g = read("id,L1,Tarsus,L2,Elevation\na,120/124,31,200/200,800\nb,124/124,29,200/202,810\n")
    assert (g.n_loci, g.individuals["Tarsus"].to_list()) == (2, ["31", "29"])
    assert g.notes[0] == "2 columns were not read as calls: Tarsus, Elevation."


@pytest.mark.parametrize("dialect", ["sizes '/'", "joined", "joined codes", f"columns {PAIR}"])
@pytest.mark.parametrize("form", ["2020-05-{:02}", "{}/5/2020", "19{:02}", "5{:02}700"])
def test_dates_and_measurements_under_an_unknown_heading_are_not_a_locus(tmp_path, dialect, form):
    alleles, ploidy, *writing = DIALECTS[dialect]
    random = np.random.default_rng(0)
    calls = s.random_calls(random, alleles, ploidy)
    header, *rows = s.sheet(random, calls, *writing, shuffle=False)[0]
    rows = [[*row, form.format(1 + i % 9)] for i, row in enumerate(rows)]
    g = admixk.read(s.save(tmp_path, [[*header, "Caught"], *rows], ","))
    assert s.read_back(g) == s.in_order(calls)
    assert "Caught" in g.notes[0]


def test_a_row_for_each_call_is_refused(read):
    rows = "".join(f"cat{i},L{j},{120 + 2 * i},{124 + 2 * j}\n" for i in range(6) for j in range(4))
    with pytest.raises(AdmixkError, match="Pivot"):
        read("Sample Name,Marker,Allele 1,Allele 2\n" + rows)


@pytest.mark.parametrize(
    "dialect", ["sizes '/'", "iupac", "vcf", "joined", "joined codes", f"columns {PAIR}"]
)
def test_mutated_spreadsheets_load_or_raise_our_error(tmp_path, dialect):
    random, refused = np.random.default_rng(0), 0
    alleles, ploidy, *writing = DIALECTS[dialect]
    rows, _ = s.sheet(random, s.random_calls(random, alleles, ploidy, n=8, n_loci=5), *writing)
    path = s.save(tmp_path, rows, ",")
    original = path.read_bytes()
    for _ in range(100):
        path.write_bytes(mutate(original, random))
        try:
            g = admixk.read(path)
            assert (len(g.individuals), len(g.loci)) == (g.n_individuals, g.n_loci)
        except AdmixkError as error:
            assert str(path) in str(error)
            refused += 1
    assert refused > 10
