"""Which allele a file counts when projecting, and which labels of a .pop file name clusters."""

import shutil

import numpy as np
import pytest

import admixk
from admixk import AdmixkError
from paths import CASES

FOLDER = CASES / "projection"
BIM = FOLDER / "reference.bim"
FASTMIXTURE = FOLDER / "reference.K3.s1.P"


@pytest.fixture(scope="module")
def query():
    return admixk.read(CASES / "twins/query.vcf")


@pytest.fixture(scope="module")
def on_admixture(query):
    return admixk.project(query, CASES / "twins/reference.3.P", loci=BIM).q


def fitted(g):
    return admixk.sweep(g, k=3, folds=0)


def assert_close(q, expected):
    """The clusters may come in another order."""
    order = np.abs(expected[:, :, None] - q[:, None]).sum(axis=0).argmin(axis=1)
    assert np.abs(q[:, order] - expected).max() < 0.01


@pytest.mark.parametrize("reference", ["projection/reference.traw", "twins/reference.vcf"])
def test_raw_and_traw_are_matched_by_their_alleles(query, reference):
    expected = admixk.project(query, fitted(admixk.read(CASES / "twins/reference.vcf"))).q
    result = fitted(admixk.read(CASES / reference))
    for name in ("query.traw", "query.raw"):
        assert_close(admixk.project(admixk.read(FOLDER / name), result).q, expected)


def test_a_raw_is_a_reference_too(query):
    new = admixk.read(CASES / "twins/reference.vcf")
    on_raw = admixk.project(new, fitted(admixk.read(FOLDER / "query.raw")))
    assert_close(on_raw.q, admixk.project(new, fitted(query)).q)


def test_counts_that_were_written_for_plink_still_match_their_result(small, bed):
    result = admixk.sweep(small, k=2, folds=0)
    assert np.allclose(admixk.project(admixk.read(bed), result).q, admixk.project(small, result).q)


def test_fastmixture_counts_the_fifth_column(query, on_admixture):
    projection = admixk.project(query, FASTMIXTURE, loci=BIM)
    assert_close(projection.q, on_admixture)
    assert "fifth column, as fastmixture2 writes" in projection.notes[0]


@pytest.mark.parametrize(
    ("name", "decimals", "is_first"),
    [
        ("x.K3.s1.P", 10, True),
        ("x.P", 10, True),
        ("x.K3.s1.P", 6, True),
        ("x.K3.s1.P", 6, False),
        ("x.P", 8, False),
    ],
)
def test_without_a_log_the_genotypes_show_the_allele(tmp_path, query, on_admixture, name, decimals, is_first):
    p = np.loadtxt(FASTMIXTURE)
    np.savetxt(tmp_path / name, p if is_first else 1 - p, f"%.{decimals}f")
    assert_close(admixk.project(query, tmp_path / name, loci=BIM).q, on_admixture)


def test_a_file_that_looks_like_admixtures_but_is_swapped_is_refused(tmp_path, query, on_admixture):
    np.savetxt(tmp_path / "x.3.P", np.loadtxt(FASTMIXTURE), "%.6f")
    with pytest.raises(AdmixkError, match=r"swapped.*--counted-allele"):
        admixk.project(query, tmp_path / "x.3.P", loci=BIM)
    assert_close(admixk.project(query, tmp_path / "x.3.P", loci=BIM, counted_allele="A1").q, on_admixture)


def test_a_file_that_names_its_alleles_needs_no_bim(tmp_path, query, on_admixture):
    sites = [line.split() for line in BIM.read_text().splitlines()]
    lines = FASTMIXTURE.read_text().splitlines()
    rows = [f"{site[1]} {site[4]} {site[5]} {line}" for site, line in zip(sites, lines, strict=True)]
    (tmp_path / "x.P").write_text("\n".join(["SNP A1 A2 P1 P2 P3", *rows, ""]))
    assert_close(admixk.project(query, tmp_path / "x.P").q, on_admixture)


@pytest.mark.parametrize("unknown", ["-", ""])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_na_is_a_cluster_where_the_unknown_have_another_mark(tmp_path, unknown, ending):
    labels = (CASES / "plink/supervised.pop").read_text().split()
    path = tmp_path / "x.pop"
    path.write_bytes("".join(label.replace("-", unknown) + ending for label in labels).encode())
    fit = admixk.fit(admixk.read(CASES / "twins/snps.vcf"), supervised=path)
    assert list(fit.labels) == ["EU", "NA", "AF"]


def test_na_alone_is_ambiguous_in_a_pop_file(tmp_path):
    path = shutil.copy(CASES / "plink/supervised.pop", tmp_path / "x.pop")
    path.write_text(path.read_text().replace("-", "NA"))
    with pytest.raises(AdmixkError, match="the label NA may name a cluster"):
        admixk.fit(admixk.read(CASES / "twins/snps.vcf"), supervised=path)
