"""VCFs whose calls have depths and qualities, as variant callers write them."""

from typing import NamedTuple

import numpy as np

FORMATS = {"GT": "1,Type=String", "AD": "R,Type=Integer", "DP": "1,Type=Integer", "GQ": "1,Type=Integer"}
FORMATS |= {"PL": "G,Type=Integer", "DS": "A,Type=Float", "GP": "G,Type=Float", "FT": "1,Type=String"}
FORMATS |= {"GL": "G,Type=Float"} | dict.fromkeys(["LA", "LAA", "LAD", "LPL"], ".,Type=Integer")


def text(samples, records):
    """A whole file, from records with spaces between their columns."""
    lines = [
        "##fileformat=VCFv4.2",
        *(f"##contig=<ID={contig}>" for contig in (1, 2)),
        '##FILTER=<ID=low,Description="">',
        *(f'##FORMAT=<ID={key},Number={kind},Description="">' for key, kind in FORMATS.items()),
        "\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *samples]),
        *(record.replace(" ", "\t") for record in records),
    ]
    return "\n".join(lines) + "\n"


class Drawn(NamedTuple):
    """A file's text and its samples x records. -1 is missing, as is a `dosage` that has no reads."""

    text: str
    dosage: np.ndarray
    depth: np.ndarray
    quality: np.ndarray
    n_uncalled: int


def draw(seed, n_samples=12, n_records=50):
    """Biallelic records of any ploidy and phase, with their fields in any order, and some values absent."""
    rng = np.random.default_rng(seed)
    shape = (n_samples, n_records)
    ploidy = rng.choice([1, 2, 2, 2, 4], n_records)
    dosage = np.where(rng.random(shape) < 0.05, -1, rng.binomial(ploidy, 0.4, shape))
    depth = rng.choice([-1, 0, 1, 4, 5, 12, 30, 31, 200, 40_000], shape)
    quality = rng.choice([-1, 0, 19, 20, 99], shape)
    records = []
    for j in range(n_records):
        keys = ["GT", *rng.permutation(["DP", "GQ", "FT"])]
        calls = []
        for i in range(n_samples):
            alleles = ["." if dosage[i, j] < 0 else str(int(k < dosage[i, j])) for k in range(ploidy[j])]
            values = {"GT": "/|"[i % 2].join(alleles), "DP": depth[i, j], "GQ": quality[i, j], "FT": -1}
            fields = ["." if values[key] == -1 else str(values[key]) for key in keys]
            while i % 3 and len(fields) > 1 and fields[-1] == ".":
                fields.pop()
            calls.append(":".join(fields))
        site = f"{1 + 2 * j // n_records} {j + 1} snp{j} A C . {'PASS' if j % 7 else 'low'} ."
        records.append(" ".join([site, ":".join(keys), *calls]))
    is_uncalled = (dosage == 0) & (depth == 0)
    whole = text([f"s{i}" for i in range(n_samples)], records)
    return Drawn(whole, np.where(is_uncalled, -1, dosage), depth, quality, int(is_uncalled.sum()))
