"""PLINK's and EIGENSOFT's formats: the cases, every dialect, and damage."""

import gzip
import re

import numpy as np
import polars as pl
import pytest

import admixk
import plink_writers
import writers
from admixk import AdmixkError
from paths import CASES
from plink_writers import BINARY, TEXT, assert_same_calls
from test_formats import SAVINGS, TABLE_SAVINGS, mutate

DIALECTS = TEXT | BINARY
ONE_OF_EACH = ["ped, letters", "tped, letters", "raw", "traw", "eigenstrat", "ancestrymap"]


def random_counts(seed, n=13, n_loci=17):
    counts = np.random.default_rng(seed).choice([-1, 0, 1, 2], (n, n_loci), p=[0.1, 0.3, 0.3, 0.3])
    # Every locus has both alleles, so that the second is always the counted one.
    counts[np.arange(n_loci) % n, np.arange(n_loci)] = 1
    return counts


COUNTS = random_counts(0)


def edit(path, change):
    lines = path.read_text("utf-8").splitlines()
    path.write_text("".join(line + "\n" for line in change(lines)), "utf-8")


@pytest.mark.parametrize(
    ("name", "left_out"),
    [
        ("plink/transposed.tped", []),
        ("plink/transposed.tfam", []),
        ("plink/missing_9.ped", []),
        ("plink/map_6_columns.ped", []),
        ("plink/fam_mixed.bed", []),
        ("plink/bim_mixed.bed", []),
        ("plink/negative_position.bed", ["snp005", "snp018", "snp019", "snp042"]),
        ("eigensoft/ignore.geno", ["AL03", "BI04", "BI05"]),
        ("eigensoft/unpacked.ancestrymapgeno", []),
        ("twins/packed.geno", []),
    ],
)
def test_each_case_is_its_twin(name, left_out):
    g, twin = admixk.read(CASES / name), admixk.read(CASES / "twins/snps.vcf")
    rows = ~twin.individuals["individual"].is_in(left_out)
    columns = ~twin.loci["locus"].is_in(left_out)
    assert g.individuals["individual"].equals(twin.individuals["individual"].filter(rows))
    loci = twin.loci.filter(columns)
    assert g.loci.select("locus", "position").equals(loci.select("locus", "position"))
    counts = twin.to_array()[np.ix_(rows, columns)]
    if "missing_9" in name:
        # Its alleles have lost their names.
        flipped = np.where(counts < 0, -1, 2 - counts)
        assert ((g.to_array() == counts).all(axis=0) | (g.to_array() == flipped).all(axis=0)).all()
    else:
        assert_same_calls(g, counts, loci["counted_allele"])
    assert not left_out or ", ".join(left_out) in g.notes[0]


@pytest.mark.parametrize("names", ["X,Y,MT", "chrX,chrY,chrM", "23,24,26"])
def test_numbered_sex_chromosomes_are_excluded_by_name(names):
    g = admixk.qc(admixk.read(CASES / "plink/numbered_sex.bed"), exclude_chromosomes=names)
    assert (g.n_loci, g.n_missing) == (40, 46)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_random_genotypes_come_back(tmp_path, dialect):
    for seed, shape in enumerate([(13, 17), (4, 41), (30, 6)]):
        counts = random_counts(seed, *shape)
        g = admixk.read(DIALECTS[dialect](tmp_path, counts))
        assert np.array_equal(g.to_array(), counts)
        assert g.individuals["individual"].to_list() == writers.ids(counts)
        assert g.loci["locus"].to_list() == writers.names(counts)


@pytest.mark.parametrize("dialect", [*ONE_OF_EACH, "ped, 01 and 9", "ped, compound", "ped, map of 6", "bed"])
def test_how_the_files_were_saved_changes_nothing(tmp_path, dialect):
    for name, saving in (SAVINGS | TABLE_SAVINGS).items():
        path = DIALECTS[dialect](tmp_path, COUNTS)
        clean = admixk.read(path)
        for file in set(tmp_path.iterdir()) - {tmp_path / "data.bed"}:
            if name not in TABLE_SAVINGS or file.suffix != ".geno":
                text = re.sub(" +", " ", file.read_text("utf-8"))
                file.write_bytes(saving(text).encode())
        g = admixk.read(path)
        assert np.array_equal(g.to_array(), COUNTS), name
        assert g.individuals.equals(clean.individuals) and g.loci.equals(clean.loci), name


@pytest.mark.parametrize("dialect", ONE_OF_EACH)
def test_gzipped_files(tmp_path, dialect):
    path = TEXT[dialect](tmp_path, COUNTS)
    for file in list(tmp_path.iterdir()):
        file.with_name(file.name + ".gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    assert np.array_equal(admixk.read(f"{path}.gz").to_array(), COUNTS)


@pytest.mark.parametrize(
    ("dialect", "suffix"),
    [
        ("bed", ".fam"),
        ("bed", ".bim"),
        ("ped, letters", ".ped"),
        ("ped, map of 6", ".map"),
        ("tped, letters", ".tped"),
        ("tped, letters", ".tfam"),
        ("eigenstrat", ".ind"),
        ("eigenstrat", ".snp"),
    ],
)
def test_tabs_and_spaces_mix_freely(tmp_path, dialect, suffix):
    path = DIALECTS[dialect](tmp_path, COUNTS)
    clean = admixk.read(path)
    random = np.random.default_rng(0)
    # One gap differs from the others in every line, or each gap is drawn by itself.
    rules = [lambda i, at=at, gaps=gaps: gaps[i == at] for at in range(5) for gaps in ("\t ", " \t")]
    rules += [lambda _: random.choice([" ", "\t", "  ", " \t", "\t\t"])] * 5
    for gap in rules:
        edit(
            path.with_suffix(suffix),
            lambda lines, gap=gap: [
                "".join(cell + gap(i) for i, cell in enumerate(line.split())).rstrip() for line in lines
            ],
        )
        g = admixk.read(path)
        assert np.array_equal(g.to_array(), COUNTS)
        assert g.individuals.equals(clean.individuals) and g.loci.equals(clean.loci)


@pytest.mark.parametrize(
    ("dialect", "suffix"), [("bed", ".bim"), ("ped, map of 3", ".map"), ("tped, letters", ".tped")]
)
def test_a_negative_position_leaves_the_locus_out(tmp_path, dialect, suffix):
    path = DIALECTS[dialect](tmp_path, COUNTS)
    edit(path.with_suffix(suffix), lambda lines: [re.sub(r"\b(201|1601)\b", r"-\1", line) for line in lines])
    g = admixk.read(path)
    assert np.array_equal(g.to_array(), np.delete(COUNTS, [2, 16], axis=1))
    assert "snp2, snp16" in g.notes[0]


@pytest.mark.parametrize("dialect", ["eigenstrat", "ancestrymap", "packed", "packed, transposed"])
def test_ignore_leaves_the_individual_out(tmp_path, dialect):
    path = DIALECTS[dialect](tmp_path, COUNTS)
    labels = iter(["Ignore", "Ignore_Han", "NA", "Ignore"])
    edit(path.with_suffix(".ind"), lambda lines: [x.replace("north", next(labels, "north")) for x in lines])
    g = admixk.read(path)
    assert np.array_equal(g.to_array(), np.delete(COUNTS, [0, 3], axis=0))
    assert g.individuals["population"][:2].to_list() == ["Ignore_Han", "NA"]


@pytest.mark.parametrize("rest", ["0 0 male -9", "0 0 1 -9 1.5", "dad mum 2 1", "0 0 NA NA"])
def test_a_pasted_fam_keeps_its_ids(tmp_path, rest):
    path = plink_writers.bed(tmp_path, COUNTS)
    ids = writers.ids(COUNTS)
    writers.write(path.with_suffix(".fam"), [[f"north {name}", *rest.split()] for name in ids], "\t")
    assert admixk.read(path).individuals.rows() == [(name, "north") for name in ids]


@pytest.mark.parametrize("dialect", ["tabs", "tabs between calls"])
@pytest.mark.parametrize("kind", ["ped", "tped"])
def test_between_tabs_a_name_may_hold_a_space(tmp_path, kind, dialect):
    path = TEXT[f"{kind}, {dialect}"](tmp_path, COUNTS)
    edit(path, lambda lines: [re.sub(r"(snp|ple)3\b", r"\1 3", line) for line in lines])
    g = admixk.read(path)
    assert np.array_equal(g.to_array(), COUNTS)
    assert g.individuals["individual"][3] == "sämple 3" or g.loci["locus"][3] == "snp 3"


def test_a_hash_leaves_a_line_of_a_ped_out(tmp_path):
    path = plink_writers.ped(tmp_path, COUNTS)
    edit(path, lambda lines: ["#FID IID PAT MAT SEX PHENO", "#" + lines[0], lines[1], "#checked", *lines[2:]])
    g = admixk.read(path)
    assert np.array_equal(g.to_array(), COUNTS[1:])
    assert g.notes[0].endswith("PLINK to: sämple0.")


@pytest.mark.parametrize("written", ["1,601", "1.601", "1\xa0601", "1601.000", "1.601e+03"])
def test_positions_as_spreadsheets_write_them(tmp_path, written):
    path = plink_writers.bed(tmp_path, COUNTS)
    edit(path.with_suffix(".bim"), lambda lines: [line.replace("1601", written) for line in lines])
    assert admixk.read(path).loci["position"][-1] == 1601


def test_a_covariate_in_a_raw_is_no_locus(tmp_path):
    path = plink_writers.raw(tmp_path, COUNTS)
    edit(path, lambda lines: [lines[0] + " batch", *(line + " 1" for line in lines[1:])])
    with pytest.raises(AdmixkError, match="line 1: the heading 'batch' names no allele"):
        admixk.read(path)


def test_packed_genotypes_refuse_the_ind_of_the_case():
    with pytest.raises(AdmixkError, match=r"other_ind\.ind is not the file"):
        admixk.read(CASES / "eigensoft/other_ind.geno")


@pytest.mark.parametrize("dialect", ["packed", "packed, transposed"])
@pytest.mark.parametrize("suffix", [".ind", ".snp"])
def test_packed_genotypes_refuse_a_sorted_companion(tmp_path, dialect, suffix):
    path = BINARY[dialect](tmp_path, COUNTS)
    edit(path.with_suffix(suffix), sorted)
    with pytest.raises(AdmixkError, match=f"data{suffix} is not the file"):
        admixk.read(path)


@pytest.mark.parametrize("writer", [plink_writers.ped, plink_writers.tped])
@pytest.mark.parametrize("alleles", ["013", "012", "125", "01X", "ACZ"])
def test_an_unusual_missing_code_must_be_given(tmp_path, writer, alleles):
    path = writer(tmp_path, COUNTS, alleles)
    with pytest.raises(AdmixkError, match="--missing"):
        admixk.read(path)
    assert np.array_equal(admixk.read(path, missing=alleles[2]).to_array(), COUNTS)


@pytest.mark.parametrize(("code", "first_allele"), [(9, 10), (99, 10), (999, 120), (-1, 120), (0, 5)])
def test_the_missing_code_among_microsatellites(tmp_path, code, first_allele):
    copies = first_allele + np.random.default_rng(0).integers(12, size=(*COUNTS.shape, 2))
    copies[COUNTS < 0] = code
    path = plink_writers.ped(tmp_path, COUNTS)
    starts = plink_writers.pedigree(COUNTS)
    writers.write(path, [[*start, *row.ravel()] for start, row in zip(starts, copies, strict=True)])
    g = admixk.read(path)
    assert g.n_missing == (COUNTS < 0).sum()
    assert set(g.loci["alleles"].explode().cast(pl.Int64)) == set(range(first_allele, first_allele + 12))


@pytest.mark.parametrize(
    ("dialect", "suffix"),
    [
        ("ped, letters", ".map"),
        ("ped, digits", ".map"),
        ("ped, compound", ".map"),
        ("tped, letters", ".tfam"),
        ("tped, digits", ".tfam"),
        ("tped, compound", ".tfam"),
        ("eigenstrat", ".snp"),
        ("eigenstrat", ".ind"),
    ],
)
@pytest.mark.parametrize("extra", [-2, -1, 1, 2, 3])
def test_a_companion_of_another_length_is_refused(tmp_path, dialect, suffix, extra):
    path = TEXT[dialect](tmp_path, COUNTS)
    edit(path.with_suffix(suffix), lambda lines: (lines + lines)[: len(lines) + extra])
    with pytest.raises(AdmixkError, match=suffix):
        admixk.read(path)


@pytest.mark.parametrize("dialect", [*ONE_OF_EACH[1:], "ped, compound", "ped, 01 and 9", *BINARY])
def test_mutated_files_load_or_raise_our_error(tmp_path, dialect):
    random, refused = np.random.default_rng(1), 0
    path = DIALECTS[dialect](tmp_path, COUNTS)
    originals = {file: file.read_bytes() for file in sorted(tmp_path.iterdir())}
    for _ in range(60):
        file = list(originals)[random.integers(len(originals))]
        # A mapped file is replaced, and not written over.
        file.unlink()
        file.write_bytes(mutate(originals[file], random))
        try:
            g = admixk.read(path)
            assert (len(g.individuals), len(g.loci)) == (g.n_individuals, g.n_loci)
        except AdmixkError as error:
            assert str(tmp_path) in str(error)
            refused += 1
        file.write_bytes(originals[file])
    assert refused > 5


def test_a_rare_allele_0_is_not_lost_as_missing(tmp_path):
    counts = np.full((30, 8), 2)
    counts[0, 0], counts[1, 1] = 1, -1
    path = plink_writers.ped(tmp_path, counts, "013")
    with pytest.raises(AdmixkError, match="0 pairs with another allele"):
        admixk.read(path)
    assert admixk.read(path, missing=3).loci["alleles"][0].to_list() == ["0", "1"]
