"""Each format's own quirks, on files small enough to read here."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import admixk
import writers
from admixk import AdmixkError, Genotypes
from test_formats import COUNTS


@pytest.fixture
def read(tmp_path):
    def read_text(name, text, **options):
        (tmp_path / name).write_text(text, "utf-8")
        return admixk.read(tmp_path / name, **options)

    return read_text


def calls(g):
    """Each individual's alleles at each locus, as text such as "A/C"."""
    columns = []
    for j, alleles in enumerate(g.loci["alleles"]):
        counts = g.calls.allele_counts(j, j + 1).T
        columns.append(["/".join(np.repeat(alleles.to_list(), row)) for row in counts])
    return [" ".join(call or "-" for call in row) for row in zip(*columns, strict=True)]


HEADER = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO  \tFORMAT\ta\tb\n"


def vcf(*records):
    return HEADER + "".join(record.replace(" ", "\t") + "\n" for record in records)


def test_vcf_dialects(read):
    g = read(
        "x.vcf",
        vcf(
            "c 1 . A C . . . GT:DP . 1/1:3",
            "c 2 . A C . PASS . DP 1 2",
            "c 3 . A C,G . . . DP:GT 4:2/0 7",
            "c 4 rs A C . q10 . GT |0|1 ./1",
            "c 5 . A C . . . GT 1 0/0/1/1",
        ),
    )
    assert calls(g) == ["- - A/G A/C C", "C/C - - C A/A/C/C"]
    assert g.loci["locus"].to_list() == ["c:1", "c:2", "c:3", "rs", "c:5"]
    assert g.n_missing == 4
    assert "1 record without GT" in g.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER.split("\tFORMAT")[0] + "\n", "no samples"),
        (HEADER, "no records"),
        (HEADER.replace("\t", " "), "tabs"),
        (vcf("c 1 . A C . . . GT 0/2 0/0"), "line 2: sample 1 has allele 2"),
        (vcf("c 1 . A C . . . GT 0/1 0/0 0/0"), "line 2: found 12"),
        (vcf("c 1 . A C . . . GT 0/1 0/1")[:-3], "line 2: .*middle of the last call"),
        (vcf("c 1 . A C . . . GT 0/1 0/1") * 2, "line 3: a second header"),
    ],
)
def test_bad_vcfs(read, text, message):
    with pytest.raises(AdmixkError, match=message):
        read("x.vcf", text)


@pytest.fixture
def failed_vcf(tmp_path):
    """A VCF whose first 7 of 41 records failed FILTER."""
    path = writers.vcf(tmp_path, COUNTS)
    path.write_text(path.read_text("utf-8").replace("PASS", "LowQual", 7), "utf-8")
    return path


ANALYSES = {
    "fit": lambda g: admixk.fit(g, 2).q,
    "sweep": lambda g: admixk.sweep(g, 2, starts=1, folds=0).fit(2).q,
    "sample": lambda g: admixk.sample(g, 2, sweeps=40).traces,
    "pca": lambda g: admixk.pca(g).components,
    "relatives": admixk.relatives,
    "isolation_by_distance": lambda g: admixk.isolation_by_distance(g).pairs,
}


@pytest.mark.parametrize("analysis", ANALYSES.values(), ids=ANALYSES)
def test_an_analysis_leaves_out_failed_records_and_logs_that(failed_vcf, analysis, caplog):
    g = admixk.read(failed_vcf, samples=pl.DataFrame({"x": np.arange(len(COUNTS))}))
    found = analysis(g)
    assert "7 loci (records that failed FILTER" in caplog.text
    np.testing.assert_array_equal(found, analysis(admixk.qc(g)))


def test_fits_and_sweeps_note_failed_records_and_keep_them_only_on_request(failed_vcf, tmp_path, cli):
    path = failed_vcf
    g = admixk.read(path)
    result = admixk.sweep(g, 2)
    assert (g.n_loci, len(result.loci), result.fit(2).p.shape[1]) == (41, 34, 34)
    assert "7 loci (records that failed FILTER" in result.notes[0]
    passed, fit = admixk.qc(g), admixk.fit(g, 2)
    assert fit.notes == (result.notes[0],)
    assert np.array_equal(fit.q, admixk.fit(passed, 2).q) and np.array_equal(
        fit.p[:, 7:], admixk.fit(passed, 2).p
    )
    # The failed records still have the frequencies that are likeliest for that ancestry.
    again = admixk.fit(g, 2, init=(fit.q, fit.p), iterations=0, keep_failed=True)
    even = admixk.fit(
        g, 2, init=(fit.q, np.c_[np.full((2, 7), 0.5), fit.p[:, 7:]]), iterations=0, keep_failed=True
    )
    assert again.log_likelihood > even.log_likelihood
    assert admixk.fit(g, 2, init=(fit.q, fit.p)).log_likelihood == pytest.approx(fit.log_likelihood)
    assert np.array_equal(
        admixk.bootstrap(g, fit, 3).se, admixk.bootstrap(passed, admixk.fit(passed, 2), 3).se
    )
    assert admixk.pca(g).components.equals(admixk.pca(passed).components)
    assert admixk.fold_numbers(g).shape[1] == 34
    kept = admixk.qc(g, keep_failed=True)
    assert len(admixk.sweep(kept, 2).loci) == admixk.fold_numbers(kept).shape[1] == 41
    assert np.array_equal(admixk.fit(kept, 2).q, admixk.fit(g, 2, keep_failed=True).q)
    assert not np.array_equal(admixk.fit(kept, 2).q, fit.q)
    assert f"Log-likelihood: {fit.log_likelihood:.2f}" in cli("fit", path, "-k", 2)[1]
    cli("sweep", path, "-k", 2, "--keep-failed", "-o", tmp_path / "out")
    assert len(admixk.load(tmp_path / "out").loci) == 41


def test_genepop_with_wrapped_lines_mixed_ploidy_and_repeated_names(read):
    g = read(
        "x.txt",
        "Title\nloc a, loc b\nmt\npop\ncat , 120124 000124\n 007\nPOP south\ncat, 000000 120120 009\n",
    )
    assert calls(g) == ["120/124 124 7", "- 120/120 9"]
    assert g.loci["locus"].to_list() == ["loc a", "loc b", "mt"]
    assert g.individuals.rows() == [("cat", "pop1", "cat"), ("cat_2", "south", "cat")]


def test_genepop_without_leading_zeros_needs_its_ploidy(read):
    text = "Title\na\nb\nPop\none, 101 102\ntwo, 202 0\n"
    with pytest.raises(AdmixkError, match="--ploidy"):
        read("x.gen", text)
    assert calls(read("x.gen", text, ploidy=2)) == ["1/1 1/2", "2/2 -"]


def test_genalex_haploid_binary_and_coordinates(read):
    start = "2,2,1,2\nTitle,,,n\nInd,Pop,a,b,,X,Y\n"
    haploid = read("x.csv", start + "one,n,3,0,,1.5,2\ntwo,n,4,9,,3,4\n")
    assert calls(haploid) == ["3 -", "4 9"]
    assert haploid.individuals.row(0) == ("one", "n", 1.5, 2)
    assert calls(read("x.csv", start + "one,n,1,0\ntwo,n,0,-1\n")) == ["1 0", "0 -"]


def test_silicodart_is_haploid(read):
    g = read("x.csv", "*,*,p,p\nCloneID,Reproducibility,a,b\n11,1,0,1\n12,1,-,1\n")
    assert calls(g) == ["0 -", "1 1"]


def test_counts_of_zero_and_one_need_a_ploidy(read):
    with pytest.raises(AdmixkError, match="--ploidy 1 or --ploidy 2"):
        read("x.geno", "011\n190\n")
    assert calls(read("x.geno", "011\n190\n", ploidy=1)) == ["0 1", "1 -", "1 0"]


def test_tables_of_counts_as_r_and_pandas_write_them(read):
    for text in (
        '"a" "b"\n"007" 2 NA\n"1e5" 0 1\n',
        ",a,b\n007,2.0,\n1e5,0.0,1.0\n",
        "ID;Pop;a;b;Lat\n007;n;2;-9;1,5\n1e5;s;0;1;2\n",
    ):
        g = read("x.csv", text)
        assert calls(g) == ["1/1 -", "0/0 0/1"]
        assert (g.individuals["individual"].to_list(), g.loci["locus"].to_list()) == (
            ["007", "1e5"],
            ["a", "b"],
        )
    assert calls(read("x.csv", "id,a,b\none,4,1\ntwo,0,NA\n", ploidy=4)) == ["1/1/1/1 0/0/0/1", "0/0/0/0 -"]


def test_structure_zero_and_minus_one_can_be_alleles(read):
    g = read("x.str", "a 0 1\na 1 -1\nb -1 0\nb 0 0\nc 2 1\nc 2 -2\n")
    assert calls(g) == ["0/1 -1/1", "-1/0 0/0", "2/2 -2/1"]


def test_structure_with_an_unclear_missing_code_asks(read):
    text = "a b\none 1 0\none 1 0\ntwo 2 1\ntwo 2 1\n"
    with pytest.raises(AdmixkError, match="--missing=0"):
        read("x.str", text)
    assert calls(read("x.str", text, missing=0)) == ["1/1 -", "2/2 1/1"]
    assert calls(read("x.str", text, missing=-9)) == ["1/1 0/0", "2/2 1/1"]


def test_structure_with_an_unclear_ploidy_asks(read):
    text = "a_1 10 20\na_2 12 20\nb_1 10 22\nb_2 10 22\n"
    with pytest.raises(AdmixkError, match="--ploidy"):
        read("x.str", text)
    assert calls(read("x.str", text, ploidy=2, one_row=False)) == ["10/12 20/20", "10/10 22/22"]
    assert read("x.str", text, ploidy=1, leading_columns=1).n_individuals == 4


def test_structure_polyploids_with_a_recessive_row(read):
    g = read(
        "x.str",
        "\t\tA\tB\n\t\t-9\t-9\n" + "one\t1\t10\t20\n" * 2 + "one\t1\t-9\t-9\n" * 2 + "two\t2\t12\t22\n" * 4,
    )
    assert calls(g) == ["10/10 20/20", "12/12/12/12 22/22/22/22"]


def test_structure_with_a_lost_row_is_refused(tmp_path):
    path = writers.structure(tmp_path, COUNTS)
    lines = path.read_text("utf-8").splitlines(keepends=True)
    path.write_text("".join(lines[:6] + lines[7:]), "utf-8")
    with pytest.raises(AdmixkError, match="line 6: 'sämple2' does not have 2 rows"):
        admixk.read(path)


def test_mainparams_settles_the_layout(read, tmp_path):
    settings = {
        "INFILE": "/home/x.str",
        "NUMINDS": 2,
        "NUMLOCI": 2,
        "MISSING": 7,
        "ONEROWPERIND": 1,
        "POPDATA": 1,
    }
    (tmp_path / "mainparams").write_text(
        "".join(f"#define {key} {value} // note\n" for key, value in settings.items())
    )
    g = read("x.str", "1 1 2 7 7\n2 1 1 2 2\n")
    assert calls(g) == ["1/2 -", "1/1 2/2"]
    assert g.individuals["population"].to_list() == ["1", "2"]
    with pytest.raises(AdmixkError, match="promises 2 individuals"):
        read("x.str", "1 1 2 7 7\n")


def test_plink_ids_may_repeat_across_families(read, tmp_path):
    (tmp_path / "x.map").write_text("X rs1 0 5\n")
    g = read("x.ped", "f 1 0 0 1 -9 A -\ng 1 0 0 1 -9 A A\n")
    assert g.individuals.rows() == [("f_1", "f", "1"), ("g_1", "g", "1")]
    assert calls(g) == ["-/A", "A/A"]
    assert "--exclude-chromosomes X" in g.notes[0]


@pytest.mark.parametrize(
    ("writer", "last_contig", "is_noted"),
    [
        (writers.ped, "22", True),
        (writers.eigenstrat, "22", True),
        (writers.ped, "30", False),
        (writers.vcf, "22", False),
    ],
)
def test_contig_23_is_the_x_only_in_human_plink_or_eigenstrat_files(tmp_path, writer, last_contig, is_noted):
    path = writer(tmp_path, COUNTS[:, :2])
    sites = path.with_suffix({".ped": ".map", ".geno": ".snp", ".vcf": ".vcf"}[path.suffix])
    text = sites.read_text("utf-8")
    for contig in ("23", last_contig):
        text = re.sub(r"^(snp\d )?1\b", rf"\g<1>{contig}", text, count=1, flags=re.M)
    sites.write_text(text, "utf-8")
    g = admixk.read(path)
    assert g.loci["contig"].to_list() == ["23", last_contig]
    assert any("--exclude-chromosomes 23" in note for note in g.notes) == is_noted


def test_a_header_in_a_fam_shifts_no_ids(bed):
    clean, fam = admixk.read(bed), bed.with_suffix(".fam")
    text = fam.read_text()
    fam.write_text("FID IID PAT MAT SEX PHENO\n" + text)
    assert admixk.read(bed).individuals.equals(clean.individuals)
    fam.write_text("f\textra\t0\t0\t0\t-9\n" + text)
    with pytest.raises(AdmixkError, match="fewer individuals"):
        admixk.read(bed)


def test_data_frames():
    columns = {"Sample": ["007", "NA"], "pop": [1, 2], "a": [2, None], "b": [0.0, 1.0]}
    for frame in (
        pl.DataFrame(columns),
        pd.DataFrame(columns),
        pd.DataFrame(columns).set_index("Sample").convert_dtypes(),
    ):
        g = Genotypes.from_array(frame)
        assert g.to_array().tolist() == [[2, 0], [-1, 1]]
        assert g.individuals.rows() == [("007", "1"), ("NA", "2")]
        assert g.loci["locus"].to_list() == ["a", "b"]


def test_call_arrays_and_ploidy_by_individual():
    array = np.array([[[0, 1, -2], [2, 2, 0]], [[-1, -1, -2], [1, -1, 1]]], np.int8)
    assert calls(Genotypes.from_array(array)) == ["0/1 -", "0/2/2 1/1"]
    assert calls(Genotypes.from_array([[1, -1], [3, 0]], ploidy=[1, 4])) == ["1 -", "0/1/1/1 0/0/0/0"]


def test_counts_with_numeric_ids_and_sites_are_not_taken_for_structure(read, tmp_path):
    (tmp_path / "mainparams").write_text("#define NUMLOCI 3\n")
    header = ["id", "site", *writers.names(COUNTS)]
    rows = [[101 + i, 1 + i % 2, *np.where(row < 0, -9, row)] for i, row in enumerate(COUNTS)]
    g = admixk.read(writers.write(tmp_path / "x.txt", [header, *rows]))
    assert np.array_equal(g.to_array(), COUNTS)
    for seed in range(60):
        counts = admixk.simulate.discrete(50, 8, seed=seed).to_array()
        assert np.array_equal(admixk.read(writers.table(tmp_path, counts)).to_array(), counts)


def test_other_layouts_of_counts(read):
    adegenet = read("x.csv", ",a.A,a.G,b.7,c.1,c.2,c.3\none,2,0,2,1,0,1\ntwo,1,1,NA,0,2,0\n")
    assert calls(adegenet) == ["A/A 7/7 1/3", "A/G - 2/2"]
    assert read("x.csv", "ID,one,two\nrs1,0,2\nrs2,1,1\nrs3,0,0\n").n_loci == 3
    assert read("x.traw", "CHR SNP (C)M POS COUNTED ALT one two\n1 a 0 5 A G 0 2\n").loci.row(0)[:3] == (
        "a",
        "1",
        5,
    )
    assert calls(read("x.csv", "0,1,\n2,1,\n1,1,2\n"))[0] == "0/0 0/1 -"
    with pytest.raises(AdmixkError, match="add 1 to every value"):
        read("x.csv", "id,a,b\none,-1,0\ntwo,1,-1\n", ploidy=2)


@pytest.mark.parametrize(
    "alleles", [(1, 2, 9), (0, 1, 9), (120, 124, 999), (0, 1, -1), (1, 2, -1), (0, 3, -9)]
)
def test_structure_missing_codes(tmp_path, alleles):
    path = writers.structure(tmp_path, COUNTS, alleles=alleles).rename(tmp_path / "my_stacks_run.str")
    assert np.array_equal(admixk.read(path).to_array(), COUNTS)


def test_structure_headers_and_endings(read):
    rows = "a 3 120 230 7\na 3 124 232 7\nb 4 120 232 8\nb 4 120 230 7\n"
    assert read("x.str", "Ind Site L1 X L3\n" + rows).loci["locus"].to_list() == ["L1", "X", "L3"]
    assert (
        read("x.str", "".join("# # " + line for line in rows.splitlines(True)), leading_columns=2).n_loci == 3
    )
    with pytest.raises(AdmixkError, match=r"line 4: .*cut short"):
        read("x.str", "a 120 230\na 124 232\nb 120 232\nb 120 23")


def test_structure_populations_may_be_named_like_bases(read):
    g = read("x.str", "a A 120 230\na A 124 232\nb C 120 232\nb C 120 230\n")
    assert (g.individuals["population"].to_list(), g.n_loci) == (["A", "C"], 2)


def test_genalex_takes_its_ploidy_from_the_headings(read):
    text = "2,1,1,1\nTitle,,,n\nInd,Pop,a,,b,,East,North\none,n,1,2,3,4,50,60\n"
    assert calls(read("x.csv", text)) == ["1/2 3/4"]
    with pytest.raises(AdmixkError, match="promises 2 loci"):
        read("x.csv", text.replace("East,North", "c,"))


def test_pandas_indexes_are_ids():
    frame = pd.DataFrame({"a": [0, 2]}, index=[101, 106])
    g = Genotypes.from_array(frame, samples=pd.Series(["s", "n"], index=[106, 101]))
    assert g.individuals.rows() == [("101", "n"), ("106", "s")]


@pytest.mark.parametrize("title", ["Field report\t\t", "Survey 2024", "Run\t7b"])
def test_a_title_does_not_turn_counts_into_structure(tmp_path, title):
    path = writers.table_bare(tmp_path, COUNTS[:, :12])
    path.write_text(f"{title}\n{path.read_text()}")
    assert np.array_equal(admixk.read(path).to_array(), COUNTS[:, :12])


def test_counts_as_numpy_saves_them(tmp_path):
    np.savetxt(tmp_path / "x.txt", np.where(COUNTS < 0, np.nan, COUNTS))
    assert np.array_equal(admixk.read(tmp_path / "x.txt").to_array(), COUNTS)


def test_map_distances_that_do_not_fit_are_named(read):
    with pytest.raises(AdmixkError, match=r"line 1.*4 loci"):
        read("x.str", "-1 5 5 5\na x y 1 2 1\na x y 1 2 1\nb x y 1 2 2\nb x y 1 2 2\n")


def test_failed_records_do_not_reach_plink_files_unmarked(tmp_path):
    path = writers.vcf(tmp_path, COUNTS)
    path.write_text(path.read_text("utf-8").replace("PASS", "LowQual", 7), "utf-8")
    g = admixk.read(path)
    for name, given, n_loci in (("passed", g, 34), ("kept", admixk.qc(g, keep_failed=True), 41)):
        assert admixk.read(admixk.write_plink(given, tmp_path / name)[0]).n_loci == n_loci


def test_a_title_does_not_give_a_structure_file_its_ploidy(tmp_path):
    # Five words would leave the id and the population over, if they named loci of eight columns.
    path = writers.structure_one_row(tmp_path, COUNTS[:, :20])
    rows = path.read_text("utf-8").split("\n", 2)[2]
    path.write_text(f"Voles of the northern valley\n{rows}", "utf-8")
    assert np.array_equal(admixk.read(path).to_array(), COUNTS[:, :20])


def test_genalex_with_a_heading_for_each_of_four_copies(read):
    header = "Ind,Pop,L1a,L1b,L1c,L1d,L2a,L2b,L2c,L2d"
    g = read("x.csv", f"2,1,1,1\nTitle,,,n\n{header}\none,n,1,2,3,4,5,5,6,6\n")
    assert calls(g) == ["1/2/3/4 5/5/6/6"]


def test_structure_with_a_heading_for_each_of_four_copies(read):
    g = read("x.str", "Ind L1a L1b L1c L1d L2a L2b L2c L2d\none 1 2 3 4 5 5 6 6\ntwo 1 1 2 2 5 6 6 6\n")
    assert calls(g) == ["1/2/3/4 5/5/6/6", "1/1/2/2 5/6/6/6"]
