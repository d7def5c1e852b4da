"""`admixk.pca` against a float64 twin and PLINK 2, and its projection against simulated truth."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import admixk
from admixk import Genotypes, _core, plot, simulate
from admixk.models.pca.textbook import NOISE, SIGNIFICANT
from paths import TESTS

pytestmark = pytest.mark.filterwarnings("error")


def standardised(g):
    """Individuals x columns, as the paper has them."""
    if g.has_likelihoods:
        return expected_genotypes(g)
    counts, columns = g.calls.allele_counts(0, g.n_loci).astype(float), []
    for locus in np.split(counts.T, np.cumsum(g.calls.n_alleles())[:-1], axis=1):
        ploidy = locus.sum(axis=1, keepdims=True)
        shares = locus / np.maximum(ploidy, 1)
        p = shares.sum(axis=0) / max((ploidy > 0).sum(), 1)
        centred = 2 * (shares - p) * (ploidy > 0)
        if (p > 0).sum() == 2:
            centred /= np.sqrt(2 * p[p > 0].prod() * (1 if len(p) == 2 else 2))
        columns.append(centred[:, 1:] if len(p) == 2 else centred)
    return np.hstack(columns)


def expected_genotypes(g):
    likelihoods = _core.triples(g.calls).astype(float).reshape(g.n_loci, g.n_individuals, 3)
    p = np.full((g.n_loci, 1), 0.5)
    for _ in range(300):
        joint = likelihoods * np.stack([(1 - p) ** 2, 2 * p * (1 - p), p**2], axis=2)
        dosages = joint @ [0, 1, 2] / joint.sum(axis=2)
        p = dosages.mean(axis=1, keepdims=True) / 2
    return ((dosages - 2 * p) / np.sqrt(2 * p * (1 - p))).T


def values_of(table):
    return table.select("^pc\\d+$").to_numpy()


def mixed_ploidy(n, n_loci):
    random, ploidy = np.random.default_rng(1), np.resize([1, 2, 4, 4, 6], n)
    x = random.binomial(ploidy[:, None], random.beta(2, 2, (3, n_loci))[np.arange(n) % 3])
    x[random.random(x.shape) < 0.1] = -1
    x[:, 0], x[:, 1] = -1, 0
    # Some loci are called only in diploids, and so are stored as SNPs.
    x[ploidy != 2, 2:10] = -1
    return Genotypes.from_array(x, ploidy=ploidy)


DATA = {
    "snps": lambda n, m: simulate.discrete(n, m, 3, ancestral=(0.001, 0.5), missing=0.1),
    "alleles": lambda n, m: simulate.discrete(n, m // 5, 3, n_alleles=6, missing=0.1),
    "ploidy": mixed_ploidy,
    "reads": lambda n, m: simulate.reads(simulate.discrete(n, m // 5, 3, ancestral=(0.3, 0.7)), depth=3),
}


# The Gram matrix without rounding and with it, and Lanczos's method.
@pytest.mark.parametrize("shape", [(50, 200), (70, 3000), (3011, 150)])
@pytest.mark.parametrize("name", DATA)
def test_it_matches_the_twin_with_the_same_bits_on_any_threads(name, shape):
    g = DATA[name](*shape)
    vectors, singular, loadings = np.linalg.svd(standardised(g), full_matrices=False)
    signs = np.sign(vectors[np.abs(vectors[:, :5]).argmax(axis=0), range(5)])
    shares = singular[:5] ** 2 / (singular @ singular)
    found, again = (admixk.pca(g, 5, threads=threads) for threads in (1, 3))
    np.testing.assert_allclose(found.axes["variance_share"], shares, rtol=1e-3)
    scores = values_of(found.components) / np.sqrt(shares * (shape[0] - 1))
    np.testing.assert_allclose((scores * vectors[:, :5]).sum(axis=0), signs, atol=1e-3)
    np.testing.assert_allclose((values_of(found.loadings) * loadings[:5].T).sum(axis=0), signs, atol=1e-3)
    assert found.notes == []
    for table in ("components", "axes", "loadings"):
        assert getattr(found, table).equals(getattr(again, table))


@pytest.mark.parametrize("instructions", _core.instruction_sets())
def test_a_large_sample_gets_the_same_on_every_instruction_set(monkeypatch, instructions):
    g = simulate.discrete(3001, 41, 3, fst=0.3, missing=0.1)
    singular = np.linalg.svd(standardised(g), compute_uv=False)
    monkeypatch.setenv("ADMIXK_INSTRUCTION_SET", instructions)
    shares = admixk.pca(g, 13).axes["variance_share"]
    np.testing.assert_allclose(shares, singular[:13] ** 2 / (singular @ singular), rtol=1e-4)


@pytest.mark.skipif(not shutil.which("plink2"), reason="plink2 is not installed")
def test_it_matches_plink(tmp_path):
    g = admixk.qc(simulate.discrete(80, 1000, 3, ancestral=(0.01, 0.5)), min_mac=1)
    prefix = admixk.write_plink(g, tmp_path / "panel")[0].with_suffix("")
    subprocess.run(["plink2", "--bfile", prefix, "--pca", "5", "--threads", "1", "--out", prefix], check=True)
    theirs = pl.read_csv(f"{prefix}.eigenvec", separator="\t")[:, -5:].to_numpy()
    correlations = np.diag(np.corrcoef(theirs.T, values_of(admixk.pca(g, 5).components).T), 5)
    assert np.abs(correlations).min() > 0.9999


@pytest.mark.parametrize(("shape", "tolerance"), [((100, 2000), 1e-3), ((3100, 300), 0.05)])
def test_the_test_is_pattersons(shape, tolerance):
    g = simulate.discrete(*shape, 2, fst=0.05)
    values = np.linalg.svd(standardised(g), compute_uv=False) ** 2
    found = admixk.pca(g, 3).axes
    assert found["reading"].to_list() == [SIGNIFICANT, NOISE, NOISE]
    for axis in range(3):
        m, left = shape[0] - 1 - axis, values[axis:]
        n = (m + 2) * left.sum() ** 2 / (m * left @ left - left.sum() ** 2)
        root = np.sqrt(n - 1) + np.sqrt(m)
        x = (n * m * left[0] / left.sum() - root**2) / (root * np.cbrt(1 / np.sqrt(n - 1) + 1 / np.sqrt(m)))
        assert found["effective_markers"][axis] == pytest.approx(n, rel=tolerance)
        assert found["tracy_widom"][axis] == pytest.approx(x, rel=tolerance, abs=30 * tolerance)


def test_an_individual_without_calls_has_no_components(small):
    x = small.to_array()
    x[3] = -1
    found, without = (admixk.pca(Genotypes.from_array(a)).components for a in (x, np.delete(x, 3, axis=0)))
    assert found["pc1"].is_null().arg_true().to_list() == [3]
    np.testing.assert_allclose(values_of(found.drop_nulls()), values_of(without), atol=1e-3)


@pytest.mark.parametrize("n", [1, 5, 3001])
def test_clones_have_no_axes(n):
    g = Genotypes.from_array(np.tile([0, 1, 2, 1], (n, 1)))
    found = admixk.pca(g)
    assert found.axes.is_empty() and found.components.columns == ["individual"]
    with pytest.raises(admixk.AdmixkError, match="no axis"):
        found.project(g)


@pytest.mark.parametrize("shape", [(2, 50), (4, 50), (30, 2), (3001, 2)])
def test_there_are_no_more_axes_than_the_data_have(shape):
    g = Genotypes.from_array(np.random.default_rng(1).integers(0, 3, shape))
    found = admixk.pca(g)
    assert len(found.axes) == min(shape[0] - 1, shape[1])
    assert found.axes["variance_share"].sum() == pytest.approx(1, abs=1e-4)
    assert found.project(g).equals(found.components)


def halves(g):
    ids = g.individuals["individual"].gather_every(2).to_list()
    return admixk.qc(g, keep=ids), admixk.qc(g, remove=ids)


def thinned(g, share):
    kept = np.random.default_rng(1).random((g.n_individuals, g.n_loci)) < share
    return replace(g, calls=g.calls.masked(kept, 1))


CHANGES = {
    "none": lambda known, new: (known, new),
    "new calls missing": lambda known, new: (known, thinned(new, 0.3)),
    "known calls missing": lambda known, new: (thinned(known, 0.7), new),
    "fewer loci": lambda known, new: (known, admixk.qc(new, min_maf=0.3)),
    "new reads": lambda known, new: (known, simulate.reads(new, depth=1)),
    "known reads": lambda known, new: (simulate.reads(known, depth=4), new),
}


@pytest.mark.parametrize(("change", "n_alleles"), [*((name, 2) for name in CHANGES), ("none", 5)])
def test_newcomers_land_on_their_own_population(change, n_alleles):
    n_loci = 12_000 // n_alleles
    g = simulate.discrete(160, n_loci, 2, fst=0.01, admixed=0, n_alleles=n_alleles, ancestral=(0.2, 0.8))
    known, new = CHANGES[change](*halves(g))
    found = admixk.pca(known, 3)
    sides = np.where(g.truth.q[:, 0] > 0.5, 1, -1)
    slope = (
        found.project(new)["pc1"].to_numpy() @ sides[1::2] / (found.components["pc1"].to_numpy() @ sides[::2])
    )
    # Uncorrected, they would lie at two thirds of the distance or less.
    assert slope == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("has_reads", [False, True])
def test_loci_are_matched_in_any_order_and_by_either_allele(has_reads):
    known, new = halves(simulate.discrete(60, 300, 3, missing=0.1))
    bases = pl.Series("alleles", [["A", "C"]] * 300)
    known, new = (replace(each, loci=each.loci.with_columns(bases)) for each in (known, new))
    x = new.to_array()[:, ::-1]
    calls = Genotypes.from_array(np.where(x < 0, -1, 2 - x)).calls
    swapped = replace(new, calls=calls, loci=new.loci.reverse().with_columns(bases.list.reverse()))
    if has_reads:
        swapped = replace(swapped, calls=simulate.reads(swapped, depth=60).calls)
    found = admixk.pca(known, 2)
    np.testing.assert_allclose(values_of(found.project(swapped)), values_of(found.project(new)), atol=0.01)


def test_a_member_gets_its_own_row_and_a_namesake_does_not(caplog):
    g = simulate.discrete(40, 500, 2)
    found, x = admixk.pca(g, 3), g.to_array()
    x[0], x[1] = x[39], -1
    projected = found.project(admixk.qc(replace(g, calls=Genotypes.from_array(x).calls), min_maf=0.2))
    assert projected[2:].equals(found.components[2:])
    assert projected["pc1"][0] * found.components["pc1"][0] < 0
    assert projected["pc1"][1] is None and "Too few calls to project 1 individual" in caplog.text


def test_a_sweep_has_the_pca_of_everybody_and_names_its_weighted_axes():
    g = admixk.read(TESTS / "worlds/full_sibs.vcf.gz")
    result, found = admixk.sweep(g, 1, starts=1, folds=0), admixk.pca(g)
    assert len(result.set_aside)
    assert result.tables["components"].equals(found.components) and result.tables["axes"].equals(found.axes)
    labels = [plot.scree(result.tables[name]).axes[0].get_xlabel() for name in ("axes", "weighted_axes")]
    assert labels == ["Principal component", "Weighted axis"]


@pytest.mark.parametrize("version", [1, 2])
def test_an_earlier_folders_components_are_called_weighted(version, caplog):
    result = admixk.load(TESTS / f"saved/{version}/finished")
    figure = plot.ordination(result.components, variance=result.tables["axes"])
    assert figure.axes[0].get_xlabel().startswith("Weighted axis 1")
    assert "weighted axes" in caplog.text


def test_the_figure_is_coloured_by_the_sheet(cli, tmp_path):
    g = simulate.discrete(30, 100, 2)
    key = plot.ordination(admixk.pca(g)).axes[0].get_legend()
    assert {text.get_text() for text in key.get_texts()} == set(g.individuals["population"])
    status, _, error = cli("pca", admixk.write_plink(g, tmp_path / "g")[0], "--by", "region")
    assert status == 1 and "no column 'region'" in error


def test_the_command_saves_what_python_gives(cli, tmp_path):
    g = simulate.discrete(60, 300, 3)
    known, new = (
        admixk.write_plink(each, tmp_path / name)[0] for each, name in zip(halves(g), "ab", strict=True)
    )
    out = tmp_path / "out"
    assert cli("pca", known, "--project", new, "--n-axes", 2, "--axes", 1, 3, "-o", out)[0] == 0
    found = admixk.pca(admixk.read(known), 3)
    tables = {
        "components": found.components,
        "loadings": found.loadings,
        "projected": found.project(admixk.read(new)),
    }
    for name, table in tables.items():
        np.testing.assert_allclose(
            values_of(pl.read_csv(out / f"pca.{name}.tsv", separator="\t")), values_of(table)
        )
    assert (out / "pca.pdf").exists() and (out / "pca.axes.tsv").exists()
    assert cli("pca", known, "-o", out)[0] != 0
    assert cli("pca", known, "-o", out, "--axes", 1, 40, "--overwrite")[0] == 0
    assert sorted(path.name for path in out.glob("pca.*")) == [
        f"pca.{name}.tsv" for name in ("axes", "components", "loadings")
    ]
