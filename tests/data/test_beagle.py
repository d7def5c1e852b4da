"""Beagle files and arrays of genotype likelihoods."""

import gzip
import os
import threading

import numpy as np
import pytest

import admixk
from admixk import AdmixkError, Genotypes
from twins import draw_triples

N, N_LOCI = 5, 12
TRIPLES = draw_triples(N, N_LOCI, seed=1).round(6)
NAMES = [f"bird_{i}" for i in range(N)]


def rows(triples=TRIPLES, names=None, number="{:.6f}".format, alleles=("2", "0")):
    names = names or [f"Ind{i}" for i in range(len(triples))]
    body = [
        [f"NC_1.1_{locus + 1}", *alleles, *map(number, values.ravel().tolist())]
        for locus, values in enumerate(triples.transpose(1, 0, 2))
    ]
    return [["marker", "allele1", "allele2", *np.repeat(names, 3)], *body]


def text(table, separator="\t", end="\n"):
    return "".join(separator.join(row) + end for row in table)


@pytest.fixture
def read(tmp_path):
    def read_content(content, sheet=None, name="data.txt", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        if sheet is not None:
            (tmp_path / "sheet").write_text(sheet)
        return admixk.read(tmp_path / name, samples=sheet and tmp_path / "sheet", **options)

    return read_content


DIALECTS = {
    "angsd": text(rows()),
    "gzip": gzip.compress(text(rows()).encode()),
    "spaces": text(rows(), " "),
    "aligned": text(rows(), "   ", " \n"),
    "trailing tab": text(rows(), end="\t\n"),
    "windows": "\ufeff" + text(rows(), end="\r\n"),
    "old mac": text(rows(), end="\r"),
    "blank lines": "\n" + text(rows(), end="\n\n"),
    "no last line end": text(rows()).rstrip(),
    "letters": text(rows(alleles="GA")),
    "exponents": text(rows(number="{:e}".format)),
    "short": text(rows(number="{:g}".format)),
    "tiny": text(rows(number=lambda value: repr(value * 2.0**-300))),
    "no header": text(rows()[1:]),
    "joined with cat": text(rows()[:5] + rows()[:1] + rows()[5:]),
    "quoted": text([[f'"{word}"' for word in row[:3]] + row[3:] for row in rows()]),
    "hash": "#" + text(rows()),
    "beagle 3": text(rows()).replace("allele1\tallele2", "alleleA\talleleB"),
    "NA": text(rows()).replace("0.333333\t0.333333\t0.333333", "NA\tNA\tNA"),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_bits_as_the_array(read, dialect):
    g = read(DIALECTS[dialect], format="beagle" if dialect == "tiny" else None)
    expected = Genotypes.from_array(TRIPLES, likelihoods=True).to_likelihoods()
    np.testing.assert_array_equal(g.to_likelihoods(), expected)
    np.testing.assert_allclose(expected, TRIPLES, atol=0.005)
    assert g.n_missing == (TRIPLES == 0.333333).all(axis=2).sum() > 0
    assert g.loci.row(2) == ("NC_1.1_3", "NC_1.1", 3, "A", ["G", "A"])
    assert not g.has_ids


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=path.write_bytes, args=[DIALECTS["gzip"]], daemon=True).start()
    np.testing.assert_allclose(admixk.read(path).to_likelihoods(), TRIPLES, atol=0.005)


def test_a_long_file_keeps_its_order_and_line_numbers_at_any_thread_count(read):
    triples = draw_triples(40, 100, seed=2)
    header, *body = text(rows(triples)).splitlines(keepends=True)
    content = header + "".join(f"{copy}{line}" for copy in range(30) for line in body)
    one, two = (read(content, threads=threads).to_likelihoods() for threads in (1, 2))
    np.testing.assert_array_equal(one, two)
    np.testing.assert_allclose(one, np.tile(triples, (1, 30, 1)), atol=0.005)
    with pytest.raises(AdmixkError, match="line 3002: found 4 columns where 123"):
        read(content + "1_1 0 1 0.5\n")


@pytest.mark.parametrize("suffixes", [("", "", ""), ("", ".1", ".2"), ("_AA", "_Aa", "_aa")])
def test_real_names_are_ids(read, suffixes):
    table = rows()
    table[0][3:] = [name + suffix for name in NAMES for suffix in suffixes]
    g = read(text(table), sheet="".join(f"{name} p{name[-1]}\n" for name in reversed(NAMES)))
    assert g.individuals.rows() == [(name, f"p{name[-1]}") for name in NAMES]


@pytest.mark.parametrize(
    ("line", "columns"),
    [
        ("/data/run1/{}.bam\n", ["individual"]),
        ("/data/run 1/{}.bam\n", ["individual"]),
        ("../{}.CRAM\n", ["individual"]),
        ("{}.bam north\n", ["individual", "population"]),
        ("north {}\n", ["individual", "population"]),
    ],
)
def test_a_sheet_or_a_list_of_alignments_names_angsds_individuals_in_order(read, line, columns):
    sheet = "".join(map(line.format, NAMES))
    g = read(DIALECTS["angsd"], sheet=sheet)
    assert (g.individuals.columns, g.individuals["individual"].to_list()) == (columns, NAMES)
    with pytest.raises(AdmixkError, match="has 4 rows for 5 individuals, and stops at line 4"):
        read(DIALECTS["angsd"], sheet=sheet.partition("\n")[2])


def test_a_sheet_that_runs_over_is_refused_with_the_line(read):
    sheet = "id population\n\n" + "".join(f"fish{i} north\n" for i in range(7))
    with pytest.raises(AdmixkError, match="has 7 rows for 5 individuals, and runs over at line 8"):
        read(DIALECTS["angsd"], sheet=sheet)


def test_a_sheet_of_angsds_own_names_may_be_in_any_order(read):
    g = read(DIALECTS["angsd"], sheet="".join(f"Ind{i} p{i}\n" for i in reversed(range(N))))
    assert g.individuals.rows() == [(f"Ind{i}", f"p{i}") for i in range(N)]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["0.000000"] * 3, "individual 2 has three likelihoods of zero"),
        (["-0.5", "-1", "0"], 'individual 2 has the negative likelihood "-0.5"'),
        (["0.5", "nan", "0"], 'individual 2 has the likelihood "nan"'),
        (["0.33333x", "0.333333", "0.333333"], "individual 2 .* not a number"),
        (["0,333333"] * 3, "individual 2 .* not a number"),
        (["1e999", "0", "0"], "individual 2 .* not a number"),
        (["0.5", "0.5"], "found 17 columns where 18 were expected"),
        (["0.333333"] * 6, "found 21 columns where 18 were expected"),
    ],
)
def test_a_bad_row_is_named(read, values, message):
    table = rows()
    table[6][6:9] = values
    with pytest.raises(AdmixkError, match=f"data.txt, line 7: {message}"):
        read(text(table))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (DIALECTS["gzip"][:-30], r"line \d+: the compressed data end early"),
        (DIALECTS["angsd"][:-4], "line 13: the file stops in the middle"),
        (text(rows()[:1]), "a header but no rows"),
        ("", "no header and no rows"),
        (text([row[:-1] for row in rows()]), "line 1: found 17 columns"),
        (text(rows() + rows(names=NAMES)), "line 14: a header that is not"),
        ("P FID a a\nI IID a a\nM rs1 A G\n", "file of calls"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused(read, content, message):
    with pytest.raises(AdmixkError, match=message):
        read(content, name="data.beagle.gz")


def test_options_that_cannot_apply_are_refused(read, bed):
    with pytest.raises(AdmixkError, match="no calls"):
        read(DIALECTS["angsd"], likelihoods=False)
    with pytest.raises(AdmixkError, match="no call has DP"):
        read(DIALECTS["angsd"], min_depth=2)
    with pytest.raises(AdmixkError, match="only calls are read"):
        admixk.read(bed, likelihoods=True)
    assert not admixk.read(bed, likelihoods=False).has_likelihoods


def test_mutated_files_load_or_raise_our_error(read):
    random, n_read = np.random.default_rng(1), 0
    for _ in range(100):
        content = bytearray(DIALECTS["angsd"].encode())
        at = random.integers(len(content) if random.random() < 0.7 else 100)
        content[at : at + random.integers(3)] = [random.choice(list(b'\t\n\r "#-.019e\0\xff'))]
        try:
            g = read(bytes(content))
        except AdmixkError:
            continue
        n_read += 1
        assert (len(g.individuals), len(g.loci)) == (g.n_individuals, g.n_loci)
    assert 0 < n_read < 100


def test_arrays_may_have_any_scale_and_nan_for_missing():
    triples = np.array([[[2e-200, 1e-200, 1e-200], [np.nan] * 3, [0, 0, 7]]])
    g = Genotypes.from_array(triples, likelihoods=True)
    np.testing.assert_allclose(g.to_likelihoods(), [[[0.5, 0.25, 0.25], [1 / 3] * 3, [0, 0, 1]]], rtol=1e-5)
    assert g.n_missing == 1


@pytest.mark.parametrize("triple", [[0, 0, 0], [-1, -2, -3], [1, -1, 1], [1, np.nan, 0], [np.inf, 0, 0]])
def test_a_bad_triple_in_an_array_is_named(triple):
    triples = TRIPLES.copy()
    triples[3, 7] = triple
    with pytest.raises(AdmixkError, match=r"at \[3, 7\]"):
        Genotypes.from_array(triples, likelihoods=True)
    with pytest.raises(AdmixkError, match="individuals x loci x 3"):
        Genotypes.from_array(triples[..., :2], likelihoods=True)


def test_ngsadmixs_demonstration_reaches_the_best_known_optima(data):
    g = admixk.read(data / "ngsadmix/Demo1input.gz", samples=data / "ngsadmix/Demo1pop.info")
    assert g.individuals.row(0) == ("smallNA18949", "JPT")
    for k, best in enumerate([-131077.122, -119380.998, -113205.784], 1):
        assert admixk.fit(g, k).log_likelihood_admixture == pytest.approx(best, abs=0.3)


def test_only_rows_that_repeat_in_full_are_left_out(read):
    header, *body = rows()
    other_values, other_alleles = body[0][:3] + body[1][3:], [body[0][0], "2", "1", *body[0][3:]]
    g = read(text([header, *body[:5], *body[3:], other_values, other_alleles, body[0]]))
    expected = read(text([header, *body, other_values, other_alleles]))
    assert g.n_loci == N_LOCI + 2 and g.loci.equals(expected.loci)
    np.testing.assert_allclose(g.to_likelihoods(), expected.to_likelihoods(), atol=0.01)
    assert g.notes == ("Left out 3 repeats of an earlier row: NC_1.1_4, NC_1.1_5, NC_1.1_1.",)
