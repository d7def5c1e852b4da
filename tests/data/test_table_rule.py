"""Which way round a table is and which columns are loci, for every kind of call with every kind of name."""

import numpy as np
import pytest

import admixk
import writers
from admixk import AdmixkError

N_INDIVIDUALS = 20
N_LOCI = 60
RANDOM = np.random.default_rng(1)
ALLELES = (
    (RANDOM.random((N_INDIVIDUALS, N_LOCI, 2)) < RANDOM.uniform(0.1, 0.9, (N_LOCI, 1))).astype(int).tolist()
)


def sizes(locus, call):
    return [str(100 + 10 * locus + 2 * allele) for allele in call]


def bases(locus, call):
    return [("AG", "CT", "TA", "GC")[locus % 4][allele] for allele in call]


# In these, loci differ in their alleles.
OWN_ALLELES = {
    "120/124": lambda locus, call: "/".join(sizes(locus, call)),
    "120124": lambda locus, call: "".join(sizes(locus, call)),
    "A/G": lambda locus, call: "/".join(bases(locus, call)),
    "AG": lambda locus, call: "".join(bases(locus, call)),
}
SAME_ALLELES = {
    "counts": lambda locus, call: str(sum(call)),
    "0/1": lambda locus, call: "/".join(map(str, sorted(call))),
    "AB": lambda locus, call: "".join("AB"[allele] for allele in sorted(call)),
}
CALLS = OWN_ALLELES | SAME_ALLELES
PLAIN_NAMES = ["L{}", "ssr_{}", "S1_{}000", "loc{}_pos0", "{}:7:+"]
LOCUS_NAMES = ["rs{}", "snp_{}", "chr1:{}00"]
IDS = ["fish{}", "P1:10{}", "RS{}", "rs{}", "marker_{}"]
every_call = pytest.mark.parametrize("call", CALLS)


def named(form, count):
    return [form.format(number) for number in range(1, count + 1)]


def table(call, corner, ids="fish{}", loci="Ssa{}"):
    rows = [[CALLS[call](locus, alleles) for locus, alleles in enumerate(row)] for row in ALLELES]
    body = [[name, *row] for name, row in zip(named(ids, N_INDIVIDUALS), rows, strict=True)]
    return [[corner, *named(loci, N_LOCI)], *body]


def turned(rows):
    return zip(*rows, strict=True)


def codes(g):
    return [note.code for note in g.remarks]


@pytest.fixture
def read(tmp_path):
    def read_rows(rows, **options):
        g = admixk.read(writers.write(tmp_path / "a.csv", rows, ","), **options)
        assert (g.n_individuals, g.n_loci) == (N_INDIVIDUALS, N_LOCI)
        return g

    return read_rows


@every_call
@pytest.mark.parametrize("ids", IDS)
def test_under_sample_the_rows_are_individuals_whatever_their_ids(read, call, ids):
    assert not read(table(call, "Sample", ids)).notes


@every_call
@pytest.mark.parametrize("loci", PLAIN_NAMES + LOCUS_NAMES)
def test_under_marker_the_rows_are_loci_whatever_their_names(read, call, loci):
    assert not read(turned(table(call, "Marker", loci=loci))).notes


@every_call
@pytest.mark.parametrize("loci", PLAIN_NAMES + LOCUS_NAMES)
def test_without_a_heading_loci_in_rows_get_a_note_or_need_the_option(read, call, loci):
    rows = table(call, "", loci=loci)
    if call in OWN_ALLELES or loci in LOCUS_NAMES:
        (note,) = read(turned(rows)).notes
        assert "--individuals-in-rows" in note
    else:
        with pytest.raises(AdmixkError, match=r"more alike along the rows.*--loci-in-rows"):
            read(turned(rows))
        assert not read(turned(rows), loci_in_rows=True).notes


@every_call
@pytest.mark.parametrize("corner", ["", "ID"])
@pytest.mark.parametrize("loci", ["L{}", "rs{}"])
def test_without_a_heading_individuals_in_rows_get_a_note(read, call, corner, loci):
    (note,) = read(table(call, corner, loci=loci)).notes
    assert "--loci-in-rows" in note


@pytest.mark.parametrize("call", OWN_ALLELES)
def test_alleles_that_contradict_the_heading_are_refused(read, call):
    for rows in (table(call, "Marker"), turned(table(call, "Sample"))):
        with pytest.raises(AdmixkError, match=r"are headed as .*--loci-in-rows"):
            read(rows)


def test_inbred_individuals_are_not_taken_for_loci(tmp_path):
    counts = np.random.default_rng(3).binomial(2, 0.5, (40, 60))
    counts[::2] = 2 * np.random.default_rng(4).binomial(1, 0.5, (20, 60))
    assert admixk.read(writers.write(tmp_path / "a.csv", counts, ",")).n_individuals == 40


def test_a_heading_or_a_suffix_settles_diagnostic_markers(tmp_path):
    counts = np.random.default_rng(2).binomial(2, np.linspace(0, 1, 30)[:, None], (30, 20))
    rows = [["Sample", *named("L{}", 20)], *([f"fish{at}", *row] for at, row in enumerate(counts))]
    for path in (writers.write(tmp_path / "a.csv", rows, ","), writers.write(tmp_path / "a.lfmm", counts)):
        g = admixk.read(path)
        assert np.array_equal(g.to_array(), counts)
        assert not g.notes


@every_call
def test_a_series_of_loci_may_be_named_age(read, call):
    assert not read(table(call, "Sample", loci="Age{}")).notes


@pytest.mark.parametrize("call", [call for call in CALLS if call != "counts"])
@pytest.mark.parametrize("at", [1, 30, -1])
def test_one_locus_may_be_named_age1(read, call, at):
    rows = table(call, "Sample")
    rows[0][at] = "Age1"
    assert not read(rows).notes


@pytest.mark.parametrize("call", ["120/124", "A/G", "0/1"])
@pytest.mark.parametrize("heading", ["Age", "Rep", "Year2", "Sex"])
def test_cells_with_a_slash_are_a_locus_whatever_their_heading(read, call, heading):
    rows = table(call, "Sample")
    rows[0][1] = heading
    assert not read(rows).notes


@every_call
@pytest.mark.parametrize("heading", ["Age", "Age1", "Treat1", "Infected"])
@pytest.mark.parametrize("at", [1, N_LOCI + 1])
def test_a_trait_is_left_out_and_named(read, call, heading, at):
    rows = table(call, "Sample", loci="locus{}")
    for number, row in enumerate(rows):
        row.insert(at, number % 3 if number else heading)
    assert read(rows).notes == (f"1 column was not read as calls: {heading}.",)


def test_a_season_is_no_locus(read):
    header, *rows = table("120/124", "Sample")
    assert codes(read([[*header, "Season"], *([*row, "2019/20"] for row in rows)])) == ["columns_not_calls"]


@pytest.mark.parametrize("shape", [(12, 200), (60, 30), (60, 200)])
@pytest.mark.parametrize("highest", [0.25, 0.5])
def test_minor_allele_counts_with_loci_in_rows_are_refused_without_a_heading(tmp_path, shape, highest):
    random = np.random.default_rng(5)
    counts = random.binomial(2, highest * random.beta(0.7, 1, shape[1]), shape)
    body = [[name, *row] for name, row in zip(named("A{}", shape[0]), counts, strict=True)]
    rows = [["", *named("S1_{}", shape[1])], *body]
    assert np.array_equal(admixk.read(writers.write(tmp_path / "a.csv", rows, ",")).to_array(), counts)
    path = writers.write(tmp_path / "b.csv", turned(rows), ",")
    with pytest.raises(AdmixkError, match=r"more alike along the rows.*--loci-in-rows"):
        admixk.read(path)
    assert np.array_equal(admixk.read(path, loci_in_rows=True).to_array(), counts)


@every_call
@pytest.mark.parametrize(("corner", "first"), [("", 0), ("Fish", 1), ("", 501)])
def test_loci_may_be_headed_by_numbers(read, call, corner, first):
    rows = table(call, corner)
    rows[0][1:] = map(str, range(first, first + N_LOCI))
    assert read(rows).loci["locus"].to_list() == rows[0][1:]


@pytest.mark.parametrize("call", SAME_ALLELES)
def test_ids_like_the_names_of_loci_do_not_turn_a_table_against_its_frequencies(read, call):
    rows = table(call, "Tree", ids="3:{}")
    with pytest.raises(AdmixkError, match=r"named as loci, but .* --individuals-in-rows"):
        read(rows)
    read(rows, loci_in_rows=False)


@pytest.mark.parametrize("label", ["Pop", "Species"])
def test_a_row_of_groups_under_the_ids_is_not_the_header(read, label):
    header, *body = turned(table("120/124", ""))
    groups = [label, *["north", "south"] * (N_INDIVIDUALS // 2)]
    g = read([header, groups, *body])
    assert g.individuals["individual"].to_list() == named("fish{}", N_INDIVIDUALS)


def test_a_row_of_dyes_under_the_loci_is_not_the_header(read):
    header, *body = table("120/124", "")
    g = read([header, ["Dye", *["FAM", "HEX"] * (N_LOCI // 2)], *body])
    assert g.loci["locus"].to_list() == named("Ssa{}", N_LOCI)
