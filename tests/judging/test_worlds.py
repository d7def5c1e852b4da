"""The default answer on files whose truth is known: simulated ones that mislead criteria, and real ones."""

import csv

import numpy as np
import polars as pl
import pytest

import admixk
from paths import TESTS

pytestmark = pytest.mark.filterwarnings("error")

FOLDER = TESTS / "worlds"
WORLDS = list(csv.DictReader((FOLDER / "WORLDS.tsv").read_text("utf-8").splitlines(), delimiter="\t"))
SET_ASIDE = {
    "shallow_reads.vcf.gz": "low_depth",
    "outgroup.vcf.gz": "outgroup",
    "full_sibs.vcf.gz": "relative",
    "sex_linked.vcf.gz": "outlier_loci",
    "inversion.vcf.gz": "outlier_loci",
    "heterozygous_batch.vcf.gz": "outlier_loci",
}
# The answer does not depend on the fits.
QUICK = {"starts": 1, "folds": 0, "tolerance": 1e-5}


@pytest.mark.parametrize("world", WORLDS, ids=[world["file"] for world in WORLDS])
def test_each_world_gets_its_answer(world):
    g = admixk.read(FOLDER / world["file"], samples=FOLDER / world["sheet"] if world["sheet"] else None)
    result = admixk.sweep(g, **QUICK)
    ks = [int(k) for k in world["right_k"].replace("|", "-").split("-")]
    assert ks[0] <= result.answer.k <= ks[-1]
    assert result.answer.verdict == world["right_verdict"]
    assert result.answer.k < max(result.fits)
    assert set(result.set_aside["reason"]) == {SET_ASIDE.get(world["file"])} - {None}


def answer_for(data, genotypes, sheet=None):
    g = admixk.read(data / genotypes, samples=sheet and data / sheet)
    return admixk.sweep(g, [1], **QUICK).answer


def test_the_turtles_are_three_species_apart(data):
    g = admixk.read(data / "dartr/testset_SNPs_2Row.csv", samples=data / "dartr/testset_metadata.csv")
    result = admixk.sweep(g, folds=0)
    assert result.answer.verdict in ("clusters", "clusters_and_cline")
    homes = g.individuals.select(
        species=pl.col("population").str.head(5), home=result.fit(result.answer.k).q.argmax(axis=1)
    )
    usual = homes.group_by("species").agg(pl.col("home").mode().first())
    assert len(usual) == usual["home"].n_unique() == 3


def test_the_cats_are_no_cline(data):
    assert answer_for(data, "nancycats/nancycats.gen").verdict in ("clusters", "unclear")


@pytest.mark.parametrize("sheet", [None, "anolis/anolis_coordinates.csv"])
def test_the_anoles_are_three_groups(data, sheet):
    assert answer_for(data, "anolis/punctatus_t70_s10_n46_filtered.recode.vcf.gz", sheet).supported_k == 3


def test_the_hapmap_founders_have_no_cluster_of_one_family(data):
    g = admixk.read(data / "hapmap3_founders/founders.bed")
    result = admixk.sweep(g, [1], **QUICK)
    k = result.answer.supported_k
    assert 6 <= k <= 8
    assert 3 in result.answer.levels
    homes = admixk.sweep(g, [k], **QUICK).fit(k).q.argmax(axis=1)
    assert np.bincount(homes, minlength=k).min() > 30


def test_the_continents_are_a_level_of_the_thousand_genomes(data):
    assert {3, 4, 5} & set(answer_for(data, "thousand_genomes/exome_sites.bed").levels)


def test_hgdp_has_regions_with_gradients(data):
    answer = answer_for(data, "hgdp_rosenberg2002/diversitydata.str")
    assert answer.verdict == "clusters_and_cline"
    assert {5, 6} & set(answer.levels)


def test_the_poplars_show_their_gradient(data):
    assert answer_for(data, "poplars/poplar.bed", "poplars/poplar.coord").verdict in (
        "cline",
        "clusters_and_cline",
    )
