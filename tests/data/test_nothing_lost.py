"""Whatever a file holds is read or named: stray quotes, workbooks, dosages, and other programs' layouts."""

import bz2
import gzip
import lzma
import shlex
from unicodedata import normalize

import numpy as np
import pytest
import xlsxwriter

import admixk
import writers
from admixk import AdmixkError
from admixk.cli import main
from plink_writers import assert_same_calls, plink

COUNTS = admixk.simulate.discrete(12, 41, 2, ancestral=(0.4, 0.6), fst=0.1, missing=0.05).to_array()
IDS = writers.ids(COUNTS)
POPULATIONS = ["north", "south"] * 6


@pytest.fixture(autouse=True)
def vcf(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return writers.vcf(tmp_path, COUNTS)


def run_advice(message):
    plink("plink2", *shlex.split(message.rpartition(" plink2 ")[2]))


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize(
    "cells",
    [['"old', "wet"], ['"old', '"wet"'], ['"old', '"wet'], ['"a ""b""', "wet"], [' "old', '"a, b; c"']],
)
def test_a_row_is_read_beyond_a_quote_that_never_closes(tmp_path, vcf, separator, cells):
    rows = [[name, "new", "dry", group] for name, group in zip(IDS, POPULATIONS, strict=True)]
    rows[4][1:3] = rows[5][1:3] = cells
    sheet = writers.write(tmp_path / "sheet", [["id", "date", "remark", "Group ID"], *rows], separator)
    assert admixk.read(vcf, samples=sheet).individuals["population"].to_list() == POPULATIONS


def test_stray_quotes_in_two_columns_swallow_no_rows(tmp_path, vcf):
    rows = [[name, "new", "dry", group] for name, group in zip(IDS, POPULATIONS, strict=True)]
    rows[4][1], rows[7][2] = '"old', '5"'
    sheet = writers.write(tmp_path / "sheet", [["id", "date", "remark", "pop"], *rows], "\t")
    assert admixk.read(vcf, samples=sheet).individuals["population"].to_list() == POPULATIONS


def test_calls_are_read_beyond_a_quote_that_never_closes(tmp_path):
    path = writers.table(tmp_path, COUNTS)
    path.write_text(path.read_text("utf-8").replace(IDS[3], '"' + IDS[3]), "utf-8")
    g = admixk.read(path)
    assert (g.to_array().tolist(), g.individuals["individual"].to_list()) == (COUNTS.tolist(), IDS)


def test_the_genetic_id_of_the_aadr_outranks_its_individual_id(tmp_path, vcf):
    rows = [[name, IDS[at // 2], POPULATIONS[at]] for at, name in enumerate(IDS)]
    header = ['Genetic ID (suffixes: ".DG" is diploid)', "Individual ID", "Group ID"]
    sheet = writers.write(tmp_path / "v.anno", [header, *rows], "\t")
    assert admixk.read(vcf, samples=sheet).individuals["population"].to_list() == POPULATIONS


CALLS = [["Sample", *writers.names(COUNTS)], *([name, *row] for name, row in zip(IDS, COUNTS, strict=True))]
SITES = [["id", "pop"], *zip(IDS, POPULATIONS, strict=True)]


def workbook(**sheets):
    with xlsxwriter.Workbook("book.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": f"={name}!$B$2:$B$3"})
        book.add_chartsheet().set_chart(chart)
    return "book.xlsx"


def test_sheets_that_were_not_read_are_named(vcf):
    (note,) = admixk.read(workbook(Empty=[], Calls=CALLS, Sites=SITES)).remarks
    assert (note.code, note.items) == ("sheets_not_read", ["Sites"])
    (note,) = admixk.read(vcf, samples=workbook(Sites=SITES, Calls=CALLS)).remarks
    assert (note.code, note.items) == ("sheets_not_read", ["Calls"])
    assert not admixk.read(workbook(Calls=CALLS, Empty=[])).notes


@pytest.mark.parametrize(("calls", "sites"), [("Calls", "Sites"), (2, 3)])
def test_a_sheet_is_chosen_by_name_or_number(vcf, calls, sites):
    book = workbook(About=[["Voles of the north"]], Calls=CALLS, Sites=SITES)
    for g in (
        admixk.read(book, sheet=calls, samples=f"{book}#{sites}"),
        admixk.read(f"{book}#{calls}", samples=f"{book}#{sites}"),
        admixk.read(vcf, samples=book, sheet=sites),
    ):
        assert np.array_equal(g.to_array(), COUNTS)
        assert (g.individuals["population"].to_list(), g.notes) == (POPULATIONS, ())


def test_an_error_in_the_first_sheet_names_the_others(vcf, capsys):
    book = workbook(About=[["Voles of the north"]], Calls=CALLS)
    for path, options, message in (
        (book, {}, "not 'Calls'.*--sheet"),
        (vcf, {"samples": book}, "not 'Calls'.*--sheet"),
        (book, {"sheet": "Cals"}, "It has About, Calls"),
        (vcf, {"sheet": "Calls"}, "Leave out --sheet"),
    ):
        with pytest.raises(AdmixkError, match=message):
            admixk.read(path, **options)
    main(["info", book, "--sheet", "2"])
    assert IDS[0] in capsys.readouterr().out


def test_dosages_without_calls_are_counted_and_the_advice_calls_them(tmp_path, vcf):
    header = [line for line in vcf.read_text("utf-8").splitlines() if line.startswith("#")]
    header.insert(1, '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">')
    dosages = np.array(["0.05", "1.3", "1.8", "."])[COUNTS.T]
    records = [[1, at + 1, f"snp{at}", *"AC...", "DS", *row] for at, row in enumerate(dosages)]
    writers.write(vcf, [*zip(header), *records], "\t")
    plink("plink2", "--vcf", vcf, "dosage=DS", "--make-pgen", "--out", "my data")
    (note,) = [note for note in admixk.read("my data.pgen").remarks if note.code == "dosages_not_read"]
    assert note.text.startswith(f"{(COUNTS > 0).sum()} genotypes")
    run_advice(note.text)
    g = admixk.read("nearest.pgen")
    assert (g.to_array().tolist(), g.notes) == (COUNTS.tolist(), ())


def test_a_psam_gives_the_columns_that_say_anything(tmp_path, vcf):
    plink("plink2", "--vcf", vcf, "--make-pgen", "--out", "data")
    rows = [["f", name, 0, 2, -9, "NONE", group, 4.5] for name, group in zip(IDS, POPULATIONS, strict=True)]
    rows[1][5] = "B"
    header = ["#FID", "IID", "PAT", "SEX", "PHENO1", "Batch", "POP", "Lat"]
    writers.write(tmp_path / "data.psam", [header, *rows], "\t")
    first = admixk.read("data.pgen").individuals.row(0, named=True)
    described = {"sex": "2", "Batch": None, "population": "north", "latitude": 4.5}
    assert first == {"individual": IDS[0], "family": "f", **described}


@pytest.mark.parametrize(
    ("export", "name", "message"),
    [
        ("bgen-1.1", "my data.bgen", "BGEN"),
        ("bgen-1.3", "my data.bgen", "BGEN"),
        ("bgen-1.2", "my data.sample", r"\.sample format"),
        ("oxford", "my data.gen", r"Oxford's \.gen"),
        ("oxford-v2 bgz", "my data.gen.gz", r"Oxford's \.gen"),
        ("oxford", "my data.sample", r"\.sample format"),
    ],
)
def test_oxford_files_are_named_with_a_command_that_converts_them(vcf, export, name, message):
    plink("plink2", "--vcf", vcf, "--export", *export.split(), "--out", "my data")
    with pytest.raises(AdmixkError, match=message) as caught:
        admixk.read(name)
    run_advice(str(caught.value))
    assert_same_calls(admixk.read("converted.pgen"), COUNTS, "C")


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress, lambda _: np.linspace(0, 1, 99).tobytes()])
@pytest.mark.parametrize("name", ["x.vcf.packed", "x.geno", "x.gen", "x.str"])
def test_binary_data_are_not_taken_for_text_in_another_encoding(tmp_path, vcf, pack, name):
    (tmp_path / name).write_bytes(pack(vcf.read_bytes()))
    with pytest.raises(AdmixkError, match="is binary data"):
        admixk.read(name)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_text_in_another_encoding_is_not_taken_for_binary_data(tmp_path, encoding):
    path = writers.table(tmp_path, COUNTS)
    path.write_text(path.read_text("utf-8"), encoding)
    with pytest.raises(AdmixkError, match="Save the file as UTF-8"):
        admixk.read(path)


@pytest.mark.parametrize("n_loci", [1, 41, 188, 189, 205])
def test_tgeno_without_padding(tmp_path, n_loci):
    counts = np.tile(COUNTS, 5)[:, :n_loci]
    path = writers.eigenstrat_transposed(tmp_path, counts)
    padded = np.fromfile(path, np.uint8)
    records = padded[48:].reshape(len(counts), -1)[:, : -(-n_loci // 4)]
    path.write_bytes(padded[:48].tobytes() + records.tobytes())
    assert np.array_equal(admixk.read(path).to_array(), counts)


def angsd(folder, do_geno):
    def cells(count):
        posteriors = "\t".join(f"{count == each:f}" for each in range(3))
        parts = {2: count, 4: ["AA", "CA", "CC", "NN"][count], 8: posteriors, 16: "0.990000"}
        return [part for bit, part in parts.items() if do_geno & bit]

    rows = [
        [1 + at // 20, 1 + 7 * at, *"AC" * (do_geno % 2), *(c for count in locus for c in cells(count)), ""]
        for at, locus in enumerate(COUNTS.T)
    ]
    (folder / "x.geno.gz").write_bytes(gzip.compress(writers.write(folder / "x", rows, "\t").read_bytes()))
    return "x.geno.gz"


@pytest.mark.parametrize("do_geno", [2, 3, 4, 5])
def test_angsd_calls(tmp_path, do_geno):
    g = admixk.read(angsd(tmp_path, do_geno))
    assert np.array_equal(g.to_array(), COUNTS)
    assert g.loci.row(21)[:4] == ("2:148", "2", 148, "1" if do_geno == 2 else "C")


@pytest.mark.parametrize("do_geno", [1, 6, 7, 8, 9, 11, 13, 16, 18, 21])
def test_the_other_layouts_of_angsd_are_named(tmp_path, do_geno):
    with pytest.raises(AdmixkError, match="only -doGeno 2 to 5"):
        admixk.read(angsd(tmp_path, do_geno))


@pytest.mark.parametrize("alleles", [(1, 2), (1, 2, 3, 4), (2, 3, 4, 5), (5, 6, 7, 8, 9, 10)])
@pytest.mark.parametrize("loci_in_rows", [False, True])
def test_haploids_with_alleles_of_one_digit(tmp_path, alleles, loci_in_rows):
    calls = np.random.default_rng(0).choice(alleles, COUNTS.shape)
    rows = [["Locus" if loci_in_rows else "id", *writers.names(calls)], *np.c_[IDS, calls]]
    g = admixk.read(writers.write(tmp_path / "x.csv", np.transpose(rows) if loci_in_rows else rows), ploidy=1)
    carried = g.calls.allele_counts(0, g.n_loci)
    assert (g.n_loci, g.n_missing, carried.sum()) == (41, 0, calls.size)
    assert g.loci["alleles"].to_list() == [list(map(str, np.unique(locus))) for locus in calls.T]


def test_fstat_from_quantinemo(tmp_path):
    text = "2 2 20 2\na\nb\n01 0606 1520 2 1 980_1 966_1 970_1 NaN\n02 0106 0404 2 0 7_2 9_2 8_2 NaN\n"
    (tmp_path / "x.dat").write_text(text)
    g = admixk.read("x.dat")
    assert g.individuals.row(1) == ("7_2", "2", "2", "0", "9_2", "8_2", "NaN")
    assert g.loci["alleles"].to_list() == [["1", "6"], ["4", "15", "20"]]
    (tmp_path / "x.dat").write_text(text.replace(" NaN", ""))
    with pytest.raises(AdmixkError, match="line 4: the rows have 5 columns more"):
        admixk.read("x.dat")


def test_genalex_keeps_the_columns_after_its_calls(tmp_path):
    rows = writers.genalex_rows(COUNTS)
    for row, cell in zip(rows[2:], ["Plate", *POPULATIONS], strict=True):
        row += ["", cell]
    g = admixk.read(writers.write(tmp_path / "x.csv", rows, ","))
    assert g.individuals["Plate"].to_list() == POPULATIONS


def test_moved_columns_neither_lose_individuals_nor_turn_the_table(tmp_path):
    rows = [
        [*IDS[:5], "SNP", *IDS[5:]],
        *([*locus[:5], f"snp{at}", *locus[5:]] for at, locus in enumerate(COUNTS.T)),
    ]
    assert np.array_equal(admixk.read(writers.write(tmp_path / "x.csv", rows)).to_array(), COUNTS)
    for row in rows:
        row.insert(6, "COUNTED" if row is rows[0] else "A")
    with pytest.raises(AdmixkError, match="calls stand in front"):
        admixk.read(writers.write(tmp_path / "x.traw", rows))


def test_an_accent_may_be_a_character_of_its_own(tmp_path, vcf):
    apart = [normalize("NFD", name) for name in IDS]
    rows = zip(apart, ["Léon", normalize("NFD", "Léon")] * 6, strict=True)
    g = admixk.read(vcf, samples=writers.write(tmp_path / "popmap", rows))
    assert g.individuals.rows() == [(name, "Léon") for name in IDS]
    assert admixk.qc(g, keep=apart[:5]).individuals["individual"].to_list() == IDS[:5]
