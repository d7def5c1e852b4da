"""Other people's data sets, each with the answers that can be defended. They are read from `../shared`."""

import csv
import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import admixk

SHARED = Path(__file__).resolve().parents[2] / "shared"
CLUSTERS = ("clusters",)
WITH_CLUSTERS = ("clusters", "clusters_and_cline")
WITH_GRADIENT = ("cline", "clusters_and_cline")
BOTH = ("clusters_and_cline",)


@dataclass(frozen=True)
class RealSet:
    """The ranges are model-judged, from the authors' labels and results and from plain PCA and Fst.

    Attributes:
        genotypes, samples: Paths within `SHARED`.
        max_set_aside: The share of the individuals that the screen may set aside.
    """

    genotypes: str
    samples: str | None
    ks: range
    verdicts: tuple[str, ...]
    max_set_aside: float
    options: dict[str, Any] = field(default_factory=dict)

    def read(self) -> admixk.Genotypes:
        samples = self.samples and SHARED / self.samples
        return admixk.qc(admixk.read(SHARED / self.genotypes, samples=samples, **self.options))


def in_data(genotypes: str, samples: str | None, k_min: int, k_max: int, *rest: Any) -> RealSet:
    return RealSet(f"data/{genotypes}", samples and f"data/{samples}", range(k_min, k_max + 1), *rest)


ANOLES = "anolis/punctatus_t70_s10_n46_filtered.recode.vcf.gz"
DATA = {
    "anoles": in_data(ANOLES, "anolis/anolis_coordinates.csv", 3, 3, BOTH, 0.1),
    "arabidopsis": in_data(
        "tess3/arabidopsis.geno.gz", "tess3/arabidopsis.coord", 2, 6, WITH_GRADIENT, 0.3, {"ploidy": 1}
    ),
    "box_turtles": in_data(
        "admixpipe/example.vcf.gz", "admixpipe/example_map.txt", 3, 8, WITH_CLUSTERS, 0.15
    ),
    "cats": in_data("nancycats/nancycats.gen", None, 2, 17, CLUSTERS, 0.1),
    "hapmap": in_data("hapmap3/hapmap3.bed", None, 3, 3, CLUSTERS, 0.05),
    "hapmap_founders": in_data(
        "hapmap3_founders/founders.bed", "hapmap3_founders/founders.samples.tsv", 6, 8, WITH_CLUSTERS, 0.1
    ),
    "hgdp": in_data("hgdp_rosenberg2002/diversitydata.str", None, 4, 7, BOTH, 0.15),
    "low_depth_humans": in_data("ngsadmix/Demo1input.gz", None, 3, 3, CLUSTERS, 0.05),
    "poplars": in_data("poplars/poplar.bed", "poplars/poplar.coord", 2, 6, BOTH, 0.15),
    "river_turtles": in_data(
        "dartr/testset_SNPs_2Row.csv", "dartr/testset_metadata.csv", 3, 8, WITH_CLUSTERS, 0.1
    ),
    "thousand_genomes": in_data(
        "thousand_genomes/exome_sites.bed",
        "thousand_genomes/exome_sites.samples.tsv",
        4,
        8,
        WITH_CLUSTERS,
        0.02,
    ),
}


@cache
def corpus() -> dict[str, RealSet]:
    sets = {}
    for table in ("snps.tsv", "microsatellites.tsv"):
        lines = (SHARED / "corpus" / table).read_text("utf-8").splitlines()
        for row in csv.DictReader(lines, delimiter="\t"):
            sets[row["name"]] = RealSet(
                genotypes=f"corpus/{row['genotypes']}",
                samples=f"corpus/{row['samples']}" if row["samples"] else None,
                ks=range(int(row["k_min"]), int(row["k_max"]) + 1),
                verdicts=tuple(row["verdicts"].split(",")),
                max_set_aside=float(row["max_set_aside"]),
                options=json.loads(row["options"]),
            )
    return sets


def all_sets() -> dict[str, RealSet]:
    return corpus() | DATA


@cache
def read(name: str) -> admixk.Genotypes:
    return all_sets()[name].read()
