"""HapMap, DArT, FSTAT, Genetix and Arlequin: every dialect reads back, however it was saved."""

import csv
import gzip
import io

import numpy as np
import pytest
import xlsxwriter

import admixk
import popgen_writers as write
from admixk import AdmixkError
from paths import CASES
from test_dialects import calls
from test_formats import SAVINGS, mutate

FULL_DART = "AlleleID CloneID AlleleSequence SNP SnpPosition CallRate OneRatioRef FreqHets RepAvg"
DART_HEADINGS = [
    FULL_DART,
    "AlleleID CloneID AlleleSequence SNP SnpPosition CallRate",
    "AlleleID",
    "AlleleID SNP",
    "CloneID SNP",
    "CloneID AlleleID RepAvg SnpPosition SNP",
    "MarkerName AlleleSequence Variant CallRate RepAvg",
    "MarkerName Variant",
    "Marker AlleleSequence SNP SnpPosition",
    "AlleleID SNP RepAvg RatioAvgCountRefAvgCountSnp NewMetric",
    "AlleleID SNP CallRate Chrom_v2 ChromPosSnp_v2 AlnCnt_v2 Strand_v2",
]


def dialects(seed):
    """Each dialect's format, genotypes and rows."""
    snps, bases = write.snps(seed)
    for spell in (write.one_letter, write.two_letters, write.slashed):
        for headings in (
            write.HAPMAP_HEADINGS,
            write.HAPMAP_HEADINGS.replace("#", "."),
            write.HAPMAP_HEADINGS.replace("#", "").upper(),
            "rs# SNPalleles chrom pos strand genome_build center protLSID assayLSID panelLSID QC_code",
            "SNP alleles chr position strand a b c d e f",
            "rs alleles chrom pos",
        ):
            yield "HapMap", snps, write.hapmap(snps, bases, spell, headings)
    for two_rows in (False, True):
        for headings in DART_HEADINGS:
            for stars in (False, True):
                yield "DArT", snps, write.dart(snps, bases, headings, two_rows, stars)
        yield "DArT", snps, write.dart(snps, bases, "AlleleID SNP", two_rows, behind="CallRate RepAvg")
    for ploidy in (1, 2):
        for digits in (1, 2, 3):
            numbered = write.numbered(seed, 10**digits - 1, ploidy)
            for keeps_zeros in (True, False):
                yield "FSTAT", numbered, write.fstat(numbered, digits, keeps_zeros)
                if digits > 1:
                    yield "Genetix", numbered, write.genetix(numbered, digits, keeps_zeros)
        for separator, missing in (("WHITESPACE", "?"), ("TAB", "0"), ("'/'", "-"), ("','", "N")):
            yield "Arlequin", numbered, write.arlequin(numbered, "MICROSAT", separator, missing)
        for data_type in ("DNA", "STANDARD", "SNP"):
            for separator in ("NONE", "WHITESPACE"):
                yield "Arlequin", snps[..., :ploidy], write.arlequin(snps[..., :ploidy], data_type, separator)


def plainest():
    """One file of each kind, with the separator that its program writes."""
    snps, bases = write.snps(0)
    sizes = write.numbered(0, 300)
    return {
        "hapmap": (write.hapmap(snps, bases), "\t"),
        "hapmap, two letters": (write.hapmap(snps, bases, write.two_letters), " "),
        "dart, trimmed": (write.dart(snps, bases, DART_HEADINGS[1]), ","),
        "dart, two rows": (write.dart(snps, bases, DART_HEADINGS[6], True, True), ","),
        "fstat": (write.fstat(sizes), " "),
        "genetix": (write.genetix(sizes), " "),
        "arlequin": (write.arlequin(sizes), " "),
        "arlequin, DNA": (write.arlequin(snps, "DNA", "NONE"), "\t"),
    }


PLAINEST = plainest()


def sorted_calls(g):
    return [[sorted(call.split("/")) for call in row.split()] for row in calls(g)]


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="data.txt", **options):
        (tmp_path / name).write_bytes(text.encode())
        return admixk.read(tmp_path / name, **options)

    return read_text


@pytest.mark.parametrize(
    ("name", "twin", "n_populations"),
    [
        ("tassel.hmp.txt", "snps.vcf", 0),
        ("dart_trimmed.csv", "snps.vcf", 0),
        ("dart_marker_name.csv", "snps.vcf", 0),
        ("fstat.dat", "microsatellites.csv", 4),
        ("genetix.gtx", "microsatellites.csv", 4),
        ("arlequin.arp", "microsatellites.csv", 4),
    ],
)
def test_a_case_has_the_calls_of_its_twin(name, twin, n_populations):
    g, expected = admixk.read(CASES / "formats" / name), admixk.read(CASES / "twins" / twin)
    assert sorted_calls(g) == sorted_calls(expected)
    assert g.has_ids == (name != "fstat.dat")
    assert not g.has_ids or g.individuals["individual"].equals(expected.individuals["individual"])
    assert not n_populations or g.individuals["population"].n_unique() == n_populations
    assert not g.notes


@pytest.mark.parametrize("seed", range(3))
def test_every_dialect_reads_back(read, seed):
    for layout, genotypes, rows in dialects(seed):
        g = read(write.text(rows, "\t"))
        assert g.layout.startswith(layout), rows[:3]
        expected = [[sorted(filter(None, call)) or ["-"] for call in row] for row in genotypes.tolist()]
        assert sorted_calls(g) == expected, rows[:3]
        assert layout == "FSTAT" or g.individuals["individual"].to_list() == write.ids(genotypes)


def as_spreadsheet_saves(rows, **dialect):
    width = max(map(len, rows))
    file = io.StringIO()
    csv.writer(file, **dialect).writerows([*row, *[""] * (width - len(row))] for row in [*rows, []])
    return file.getvalue()


@pytest.mark.parametrize("kind", PLAINEST)
def test_how_a_file_was_saved_changes_nothing(read, tmp_path, kind):
    rows, separator = PLAINEST[kind]
    text = write.text(rows, separator)
    clean = read(text)
    saved = [read(saving(text)) for saving in SAVINGS.values()]
    saved += [read(text, name) for name in ("data.dat", "data.csv", "data")]
    saved += [read(as_spreadsheet_saves(rows, delimiter=mark)) for mark in ",;\t"]
    saved.append(read(as_spreadsheet_saves(rows, quoting=csv.QUOTE_ALL)))
    saved.append(read(text, format=kind.partition(",")[0]))
    (tmp_path / "data.txt.gz").write_bytes(gzip.compress(text.encode()))
    with xlsxwriter.Workbook(tmp_path / "data.xlsx", {"strings_to_numbers": True}) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
    saved += [admixk.read(tmp_path / name) for name in ("data.txt.gz", "data.xlsx")]
    for index, g in enumerate(saved):
        assert calls(g) == calls(clean), index
        assert g.individuals.equals(clean.individuals), index
        assert g.loci.equals(clean.loci), index
    assert sorted_calls(read(text.lower())) == sorted_calls(clean)


@pytest.mark.parametrize("kind", PLAINEST)
def test_a_row_with_a_value_too_few_or_too_many_is_refused(read, kind):
    rows, separator = PLAINEST[kind]
    index = len(rows) - (8 if "arlequin" in kind else 2)
    for damaged in (rows[index][:-1], [*rows[index], rows[index][-1]]):
        with pytest.raises(AdmixkError, match=r"data\.txt, line \d+: "):
            read(write.text([*rows[:index], damaged, *rows[index + 1 :]], separator))


@pytest.mark.parametrize("kind", PLAINEST)
def test_mutated_files_load_or_raise_our_error(tmp_path, kind):
    random, refused = np.random.default_rng(0), 0
    original = write.text(*PLAINEST[kind]).encode()
    path = tmp_path / "data.txt"
    for trial in range(150):
        path.write_bytes(mutate(original, random))
        try:
            g = admixk.read(path, format=kind.partition(",")[0] if trial % 2 else None)
            assert (len(g.individuals), len(g.loci)) == (g.n_individuals, g.n_loci)
            assert g.n_individuals * g.n_loci > 0
        except AdmixkError as error:
            assert str(path) in str(error)
            refused += 1
    assert refused > 10


@pytest.mark.parametrize(
    "text",
    [
        "2 1 2 1\n0 1 2 2\n1 1 0 2\n2 0 0 1\n",
        "SNP,alleles,chrom,pos,a,b\nrs1,A/G,1,5,0,1\nrs2,A/G,1,9,2,1\n",
        "MarkerName,a,b\nm1,0,1\nm2,2,1\n",
        "CloneID,snp1,snp2\noak1,0,1\noak2,2,1\n",
        "1,3,1,3\nTitle\nInd,Pop,a,\none,n,1,2\ntwo,n,1,2\nthree,n,1,1\n",
    ],
)
def test_other_tables_are_not_claimed(tmp_path, text):
    (tmp_path / "data.dat").write_text(text, "utf-8")
    source = admixk.io.text.rows.Source(tmp_path / "data.dat")
    for name in ("hapmap", "dart", "fstat", "genetix", "arlequin"):
        assert not admixk.io.formats.FORMATS[name].recognises(source)


def hapmap(*loci):
    """Each locus is its alleles and its calls."""
    n = len(loci[0].split()) - 1
    lines = [" ".join([write.HAPMAP_HEADINGS, *(f"s{i}" for i in range(n))])]
    for j, (alleles, _, cells) in enumerate(locus.partition(" ") for locus in loci):
        lines.append(f"m{j} {alleles} 1 1e+05 + NA NA NA NA NA NA {cells}")
    return "\n".join(lines) + "\n"


def test_hapmap_indels(read):
    g = read(hapmap("+/- + - 0 N", "A/- A - 0 N", "NA + - 0 N", "D/I D I DI N", "A/B A B H N"))
    assert calls(g) == ["+/+ A/A +/+ D/D A/A", "-/- -/- -/- I/I B/B", "+/- -/A +/- D/I A/B", "- - - - -"]
    assert not g.notes
    assert g.loci["position"].to_list() == [100_000] * 5


def test_hapmap_codes_that_name_no_allele_are_missing_with_a_note(read):
    g = read(hapmap("A/G AA -- 00 NA", "A/G AN A- -- GT", "A/C/G V A C 0"))
    assert calls(g) == ["A/A A -", "- -/A A/A", "- -/- C/C", "- G/T -"]
    assert "--, 0, 00, V, which was read as missing in 4 calls" in g.notes[0]


def test_hapmap_polyploids_and_long_alleles(read):
    assert calls(read(hapmap("A/G AAAG AGGG NNNN"))) == ["A/A/A/G", "A/G/G/G", "-"]
    assert calls(read(hapmap("A/ATT A/ATT ATT/ATT ./."))) == ["A/ATT", "ATT/ATT", "-"]


def test_hapmap_with_other_columns(read):
    g = read("SNP,Chr,Pos,Alleles,Ref,Alt,a,QC,c\nm1,2,50,A/G,A,G,R,A,G\n")
    assert calls(g) == ["A/G", "A/A", "G/G"]
    assert g.loci.row(0)[:3] == ("m1", "2", 50)
    assert "Ref, Alt" in g.notes[0]


def test_hapmap_with_the_row_names_of_r(read):
    rows, _ = PLAINEST["hapmap"]
    clean = read(write.text(rows))
    body = [[number, *row] for number, row in enumerate(rows[1:], 1)]
    for text in (write.text([rows[0], *body]), write.text([["", *rows[0]], *body], ",")):
        g = read(text)
        assert (calls(g), g.loci.rows()) == (calls(clean), clean.loci.rows())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (hapmap("A/G 0 1 2"), "line 2: .* are numbers"),
        (hapmap("A/G AA AG", "A/G AA fail"), "line 3: .*--missing"),
        (hapmap("A/G AA AG", "A/G AA AGG"), "line 3: .*another number of letters"),
        (hapmap("A/G AA AG", "A/G AA A").rstrip(), "line 3: .*cut short"),
        (hapmap("A/G AA AG").replace(" s1", ""), "line 2: found 13 columns"),
        (write.HAPMAP_HEADINGS + " a b\n", "line 1: no rows"),
    ],
)
def test_hapmap_refusals(read, text, message):
    with pytest.raises(AdmixkError, match=message):
        read(text)


def dart(headings, **options):
    return write.text(write.dart(*write.snps(0), headings, **options), ",")


@pytest.mark.parametrize("two_rows", [False, True])
@pytest.mark.parametrize("column", ["Ones", "Flag"])
def test_a_dart_column_that_may_be_a_sample_needs_the_option(read, column, two_rows):
    text = dart(f"AlleleID SNP {column}", two_rows=two_rows)
    with pytest.raises(AdmixkError, match=f"'{column}' may be a sample.*--leading-columns 2"):
        read(text)
    expected = calls(read(dart(FULL_DART)))
    assert calls(read(text, leading_columns=3)) == expected
    assert calls(read(dart(f"AlleleID SNP {column}", two_rows=two_rows, stars=True))) == expected


@pytest.mark.parametrize("two_rows", [False, True])
def test_dart_without_variants(read, two_rows):
    g = read(dart("CloneID OneRatioRef", two_rows=two_rows))
    assert np.array_equal(g.to_array(), read(dart(FULL_DART)).to_array())


def test_dart_stars_that_outlived_their_columns_are_ignored(read):
    stars = dart(FULL_DART, stars=True).partition("\n")[0]
    assert calls(read(stars + "\n" + dart("AlleleID SNP"))) == calls(read(dart(FULL_DART)))


def test_dart_notes_unknown_columns_and_keeps_chromosomes(read):
    g = read(dart("AlleleID SNP Chrom_v2 ChromPosSnp_v2 CallRate NewMetric"))
    assert "NewMetric" in g.notes[0]
    columns = ["contig", "position", "chromosome", "chromosome_position"]
    assert g.loci.select(columns).rows()[:2] == [("7000", 5, "1", None), ("7001", 6, "1", 1000)]


def test_dart_samples_may_repeat_or_have_the_name_of_a_metric(read):
    g = read(dart(FULL_DART).replace("sämple1,", "sämple0,").replace("sämple5", "PIC"))
    assert g.individuals["individual"][:2].to_list() == ["sämple0", "sämple0_2"]
    assert calls(g) == calls(read(dart(FULL_DART)))


def test_silicodart_without_its_stars_and_last_metrics(read):
    g = read("CloneID,AlleleSequence,CallRate,OneRatio,a,b\n11,TGCAG,1,0.5,0,1\n12,TGCAG,0.5,1,-,1\n")
    assert calls(g) == ["0 -", "1 1"]


def test_dart_that_was_recoded_to_counts(read):
    g = read("AlleleID,SNP,FreqHets,a,b,c,d\nx,5:A>C,0.5,1,1,0,2\ny,5:A>C,0,2,2,0,-\n")
    assert calls(g) == ["A/C C/C", "A/C C/C", "A/A A/A", "C/C -"]
    assert "recoded" in g.notes[0]


def test_dart_refusals(read):
    with pytest.raises(AdmixkError, match=r"line 2: found the value '31'.* read counts"):
        read("AlleleID,CloneID,AlleleSequence,a,b,c\nm|Ref,m,TGCAG,31,0,12\nm|Alt,m,TGCAG,0,25,9\n")
    # A sample that failed has only zeros, and must not be read as if it were the only one.
    with pytest.raises(AdmixkError, match=r"line 1: most of the columns .* read counts"):
        read("AlleleID,CloneID,a,b,c,d\nm|Ref,m,31,8,12,0\nm|Alt,m,7,25,9,0\n")
    lines = dart(FULL_DART, two_rows=True).splitlines(keepends=True)
    for lost in ([1], [2], [4, 5], [len(lines) - 1]):
        with pytest.raises(AdmixkError, match="no partner"):
            read("".join(line for index, line in enumerate(lines) if index not in lost))
    # A first sample with one wrong value must not pass for a column that describes the loci.
    with pytest.raises(AdmixkError, match="line 3: found the value 'X'"):
        read("AlleleID,SNP,a,b\nx,5:A>C,0,1\ny,5:A>C,x,2\nz,5:A>C,2,2\n")


def test_fstat_quirks(read):
    g = read("2 2 12 2\nlocus one\nlocus two\n01 0102 0\n01 0100 NA\n2\t1212   0301\n\x1a")
    assert calls(g) == ["1/2 -", "1 -", "12/12 1/3"]
    assert g.loci["locus"].to_list() == ["locus one", "locus two"]
    assert g.individuals["population"].to_list() == ["1", "1", "2"]
    assert calls(read("1 2 4 1\na b\n1 12 44\n")) == ["1/2 4/4"]
    assert calls(read("1 2 12 2\na\nb\n1 102 2\n", ploidy=2)) == ["1/2 2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3 1 9 2\na\n1 0102\n2 0101\n", "line 4: the file ends after 2 of the 3"),
        ("1 3 9 2\na\nb\n1 0102 0101\n", "line 1: this line promises 3 loci"),
        ("1 1 9 2\na\n1 120124\n", "line 3: .*at most 4 digits"),
        ("1 1 12 3\na\n1 1012\n1 0102\n", "line 4: .*above the highest"),
        ("1 2 9 2\na\nsex\n1 102 1\n", "line 4: .*too short.*--ploidy 2"),
        ("1 1 999 3\na\n1 120124\n1 1201", "line 4: .*cut short"),
        ("1 2 9 2\na\nb\n", "line 3: .*truncated"),
    ],
)
def test_fstat_refusals(read, text, message):
    with pytest.raises(AdmixkError, match=message):
        read(text)


GENETIX = "2\n1\na\n3 098 120\n124\nb\n1 200\nLe Mans\n{}\n"


def test_genetix_ids_may_hold_spaces_be_blank_or_touch_the_calls(read):
    lines = ["   vole 12 098120 200200", "vole_00013120124 000000", "           124124 200200"]
    g = read(GENETIX.format(3) + "\n".join(lines))
    assert calls(g) == ["98/120 200/200", "120/124 -", "124/124 200/200"]
    assert g.individuals.rows() == [("vole 12", "Le Mans"), ("vole_00013", "Le Mans"), ("ind3", "Le Mans")]


@pytest.mark.parametrize(
    ("size", "message"), [(3, "line 11: the file ends"), (1, "line 11: the file promises")]
)
def test_genetix_with_a_wrong_size_is_refused(read, size, message):
    with pytest.raises(AdmixkError, match=message):
        read(GENETIX.format(size) + "one 098120 200200\ntwo 120120 200200\n")


def arlequin(profile, data, size=2):
    sample = f'SampleName="a" SampleSize={size}\nSampleData=\n{{{data}}}\n'
    return f"[Profile]\nNbSamples=1 {profile}\n[Data]\n{sample}"


def test_arlequin_frequencies_and_comments(read):
    data = "g1 2 A b # two of these\n B ?\n#g0 1 A A\ng2 0 C C\n C C\ng3 1 A b\n A c"
    g = read(arlequin("DataType = STANDARD GenotypicData=1 # diploid", data, size=3))
    assert calls(g) == ["A/B B", "A/B B", "A/A B/C"]
    assert g.individuals["individual"].to_list() == ["g1", "g1_2", "g3"]
    assert "1 entry with a frequency above 1 became 2 individuals" in g.notes[0]


def test_arlequin_list_of_haplotypes(read):
    g = read(arlequin("DataType=DNA\nHaplList={\nh1 AC-T\nh2 GN RT\n}", "h2 1\nh1 1"))
    assert calls(g) == ["G - - T", "A C - T"]
    assert "R, which was read as missing in 1 call" in g.notes[0]


def test_arlequin_notes(read):
    g = read(arlequin("DataType=MICROSAT RecessiveData=1", "a 1 120 000\nb 1 -9 124", size=4))
    assert calls(g) == ["120 -", "- 124"]
    assert [note.split()[0] for note in g.notes] == ["SampleSize", "No", "RecessiveData=1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (arlequin("DataType=FREQUENCY", "h1 2"), "line 2: FREQUENCY data"),
        (arlequin("DataType=DNA Frequency=REL", "h1 0.5 A\nh2 0.5 C"), "line 2: relative frequencies"),
        (arlequin('DataType=DNA\nHaplList=EXTERN "x.hap"', "h1 2"), "line 3: .*another file"),
        (arlequin("DataType=MICROSAT", "a 120 124\nb 120 126"), "line 4: the frequencies .* 240"),
        (arlequin("DataType=MICROSAT GenotypicData=1", "a 1 120 124"), "line 6: .*second line"),
        (arlequin("DataType=MICROSAT", "a 1 120 124\nb 1 12O 124"), "line 7: found the value '12O'"),
        (arlequin("DataType=DNA", "a 999999999 AC", 999_999_999), "line 6: .*too many"),
        (arlequin("DataType=DNA", "a 2 AC").replace("=1", "=2"), "line 2: this line promises 2"),
        (arlequin("DataType=DNA", "a 2 AC").replace("}", ""), "line 6: this brace is never closed"),
        (arlequin("DataType=DNA", "a 1 AC") + "b 1 AT\n", "line 7: this line is outside"),
    ],
)
def test_arlequin_refusals(read, text, message):
    with pytest.raises(AdmixkError, match=message):
        read(text)


def edited_case(name, separator, edit):
    rows = [line.split(separator) for line in (CASES / "formats" / name).read_text().splitlines()]
    return "".join(separator.join(cells) + "\n" for cells in edit(rows))


def reverse_columns(rows):
    return [cells[::-1] for cells in rows]


@pytest.mark.parametrize("name", ["dart_trimmed.csv", "dart_marker_name.csv"])
def test_dart_with_its_ids_behind_the_samples_keeps_the_first_sample(read, name):
    g = read(edited_case(name, ",", reverse_columns))
    np.testing.assert_array_equal(g.to_array()[::-1], admixk.read(CASES / "formats" / name).to_array())


def test_hapmap_with_its_own_columns_last_is_not_taken_for_a_table(read):
    with pytest.raises(AdmixkError, match="header that starts with rs#"):
        read(edited_case("tassel.hmp.txt", "\t", reverse_columns))


@pytest.mark.parametrize(("name", "separator"), [("tassel.hmp.txt", "\t"), ("dart_trimmed.csv", ",")])
@pytest.mark.parametrize("place", [1, 61])
def test_a_row_of_units_or_totals_is_no_locus(read, name, separator, place):
    def add_row(rows):
        return [*rows[:place], ["Total"] + [""] * (len(rows[0]) - 1), *rows[place:]]

    g = read(edited_case(name, separator, add_row))
    assert calls(g) == calls(admixk.read(CASES / "formats" / name))
    assert f"line {place + 1} (Total)" in g.notes[0]


@pytest.mark.parametrize(
    ("typed", "positions"),
    [
        ("900|1,200|1,234,567", [900, 1200, 1234567]),
        ("900|1.200|1.234.567", [900, 1200, 1234567]),
        ("NA|1\xa0200|1e+05", [None, 1200, 100000]),
        ("900.0|1.25|1,5", [900, None, None]),
    ],
)
def test_hapmap_positions_as_spreadsheets_write_them(read, typed, positions):
    rows = [f"s{index}\tA/G\t1\t{text}\tAA\tAG\n" for index, text in enumerate(typed.split("|"))]
    assert read("rs#\talleles\tchrom\tpos\ta\tb\n" + "".join(rows)).loci["position"].to_list() == positions
