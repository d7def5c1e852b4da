"""Small files as real programs write them, each against its right result."""

import numpy as np
import pytest

import admixk
from admixk import AdmixkError
from paths import CASES, TESTS

SNPS = "merging/rs_ids.vcf"


@pytest.fixture(autouse=True)
def among_the_cases(monkeypatch):
    monkeypatch.chdir(CASES)


def notes(holder):
    return " ".join(holder.notes)


def assert_calls_of_the_twin(g):
    """Either allele of a locus may be the counted one."""
    calls, twin = g.to_array(), admixk.read(SNPS).to_array()
    swapped = np.where(twin < 0, twin, 2 - twin)
    assert ((calls == twin).all(axis=0) | (calls == swapped).all(axis=0)).all()


def test_likelihoods_in_the_old_order_of_swapped_alleles_are_mended():
    reference = admixk.sweep(admixk.read("likelihoods/panel.vcf.gz"), k=2, folds=0)
    q = admixk.project(admixk.read("likelihoods/swapped.vcf.gz"), reference, 2).q
    assert q.max(axis=1).mean() > 0.92


@pytest.mark.parametrize("name", ["gl_phred", "local_alleles"])
def test_other_spellings_of_likelihoods_read_as_pl_does(name):
    twin = admixk.read("twins/unswapped.vcf.gz").to_likelihoods()
    np.testing.assert_allclose(admixk.read(f"likelihoods/{name}.vcf.gz").to_likelihoods(), twin, atol=0.01)


def test_repeated_beagle_rows_count_once():
    assert admixk.read("likelihoods/repeated_rows.beagle.gz").n_loci == 100


def test_a_call_without_reads_is_missing():
    g = admixk.read("angsd/no_reads_as_alt.vcf.gz")
    assert g.n_missing == 1982
    assert admixk.sweep(g, [1, 2], starts=1, folds=0).answer.k == 1


@pytest.mark.parametrize("path", ["eigensoft/short.geno", "angsd/calls.geno.gz"])
def test_geno_files_have_the_calls_of_the_vcf(path):
    assert_calls_of_the_twin(admixk.read(path))


def test_a_quote_that_never_closes_loses_no_row():
    rows = admixk.read(SNPS, samples="sheets/open_quote.anno").individuals[5:7]
    assert rows["individual"].to_list() == ["s006", "s007"]
    assert rows["latitude"].to_list() == [40.625, 40.75]
    assert rows["population"].null_count() == 0


def test_the_group_id_of_the_aadr_is_the_population():
    g = admixk.read(SNPS, samples="sheets/group_id.anno")
    assert set(g.individuals["population"]) == {"Alder", "Birch"}


def test_haploid_repeats_of_one_digit_are_alleles():
    g = admixk.read("tables/haploid_repeats.csv", ploidy=1)
    assert (g.n_individuals, g.n_loci, g.n_missing) == (24, 13, 0)
    assert g.individuals["population"].n_unique() == 2


def test_the_dosages_of_a_pgen_are_read_or_named():
    assert "dosage" in notes(admixk.read("plink2/dosages.pgen"))


def test_the_columns_of_a_psam_are_kept():
    individuals = admixk.read("plink2/described.pgen").individuals
    assert individuals["population"].n_unique() == 2
    assert "sex" in map(str.lower, individuals.columns)


@pytest.mark.parametrize(("path", "name"), [("oxford.bgen", "BGEN"), ("oxford.gen", "Oxford")])
def test_oxford_files_are_named_with_the_command_that_converts_them(path, name):
    with pytest.raises(AdmixkError, match=f"{name}.*plink2"):
        admixk.read(f"plink2/{path}")


def test_an_outline_that_is_cut_at_180_gives_the_grid_of_the_whole():
    g = admixk.read(SNPS, samples="maps/pacific.csv")
    cut, whole = (
        admixk.migration(g, smoothing=2, outline=outline).nodes
        for outline in ("maps/cut_at_180.geojson", "twins/uncut.geojson")
    )
    np.testing.assert_allclose(cut.select("x", "y"), whole.select("x", "y"))


@pytest.mark.parametrize("program", [None, "clumpak"])
def test_clumpaks_folders_are_not_called_damaged(program):
    result = admixk.import_runs("runs/clumpak", program=program)
    assert {k: fit.q.shape for k, fit in result.fits.items()} == {2: (18, 2), 3: (18, 3)}
    assert "damaged" not in notes(result)


def test_eight_of_a_distant_population_get_a_cluster_beside_400():
    result = admixk.sweep(admixk.read(TESTS / "worlds/small_and_distinct.vcf.gz"), [2, 3], folds=0)
    homes = result.fit(result.answer.k).q.argmax(axis=1)
    assert len(set(homes[-8:])) == 1 and homes[-1] not in homes[:-8]


@pytest.mark.parametrize("unknown", ["NA", "-9"])
def test_an_unknown_population_does_not_make_its_column_a_locus(tmp_path, unknown):
    alleles = np.random.default_rng(0).integers(1, 5, (60, 12))
    populations = [unknown if row < 2 else 1 + row // 20 for row in range(60)]
    lines = (f"fish{row // 2} {populations[row]} {' '.join(map(str, alleles[row]))}\n" for row in range(60))
    (tmp_path / "fish.str").write_text("".join(lines))
    g = admixk.read(tmp_path / "fish.str")
    assert g.n_loci == 12
    assert admixk.diversity(g)["population"].to_list() == ["1", "2", "3"]
