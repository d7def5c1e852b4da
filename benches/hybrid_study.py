"""Hybrid classes and intervals in simulated crosses: `python benches/hybrid_study.py [SHARE OF THE DRAWS]`.

It fails below its pass marks.
The worlds are those of tests/support/crosses.py, at seeds that nothing was tuned on.
"""

import sys
from pathlib import Path

import polars as pl

import admixk
from marks import Mark, passes

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from crosses import ODD_ONES, PEDIGREES, World

FIRST_SEED = 1000
N_EACH = 10
# Each world, and how many times it is drawn.
WORLDS = {
    "400 SNPs, Fst 0.3, 30 + 30": (World(), 100),
    "The same with 10% dropout and 1% miscalls": (World(dropout=0.1, miscalls=0.01), 100),
    "The same, but with clean parents": (World(dropout=0.1, miscalls=0.01, clean_parents=True), 100),
    "400 SNPs, Fst 0.3, parents at an Fis of 0.8": (World(inbreeding=0.8), 100),
    "5,000 SNPs, Fst 0.1, 20 + 20, 20% dropout": (World(5000, 0.1, (20, 20), dropout=0.2), 15),
    "20,000 SNPs, Fst 0.02, 10 + 10": (World(20_000, 0.02, (10, 10)), 15),
    "20,000 mostly rare SNPs, Fst 0.05, 5 + 20": (World(20_000, 0.05, (5, 20), shape=0.15), 15),
    "20,000 SNPs, Fst 0.25, one parent bottlenecked, 20 + 8": (World(20_000, 0.25, (20, 8), 0.95, 0.5), 15),
    "5,000 SNPs, Fst 0.1, 10 + 10, 40% missing": (World(5000, 0.1, (10, 10), missing=0.4), 20),
    "20 microsatellites, Fst 0.15, 30 + 30": (World(20, 0.15, shape=0.7, n_alleles=10), 50),
    "1,000 SNPs, each 5 times, in tracts, Fst 0.2, 20 + 20": (
        World(5000, 0.2, (20, 20), repeats=5, linked=True),
        20,
    ),
    "10,000 SNPs at 2x, Fst 0.1, 15 + 15": (World(10_000, 0.1, (15, 15), depth=2), 15),
    "Tetraploids, 2,000 SNPs, Fst 0.1, 10 + 10": (World(2000, 0.1, (10, 10), ploidy=4), 20),
}


def measure(world: World, n_draws: int) -> dict[str, float | None]:
    tables = []
    for seed in range(FIRST_SEED, FIRST_SEED + n_draws):
        g, truth = world.draw(N_EACH, seed, PEDIGREES | ODD_ONES)
        tables.append(admixk.hybrids(g, ("A", "B"), threads=1).hstack(truth))
    kind = pl.col("kind")
    in_class = kind.is_in(list(PEDIGREES))
    is_right = pl.col("class") == kind
    is_flagged = ~pl.col("fits_class")
    shares = pl.concat(tables).select(
        right=is_right.filter(in_class).mean(),
        probability=pl.col("probability").filter(in_class).mean(),
        pure_right=is_right.filter(kind.str.starts_with("parent")).mean(),
        covered=pl.col("index").is_between("lower", "upper").filter(in_class).mean(),
        wrongly_flagged=is_flagged.filter(in_class).mean(),
        **{f"{odd}_flagged": is_flagged.filter(kind == odd).mean() for odd in ODD_ONES},
    )
    return shares.row(0, named=True)


def main(share: float = 1) -> None:
    found = {name: measure(world, round(share * n)) for name, (world, n) in WORLDS.items()}
    for name, shares in found.items():
        print(f"{name}:", ", ".join(f"{key} {x:.3f}" for key, x in shares.items() if x is not None))
    marks = [Mark("Right class with 400 SNPs", next(iter(found.values()))["right"], least=0.98)]
    marks += [Mark(f"Right class: {name}", found[name]["right"], least=0.95) for name in list(found)[1:4]]
    # 95%, less two standard errors of the smallest study.
    marks += [Mark(f"Coverage, {name}", shares["covered"], least=0.935) for name, shares in found.items()]
    sys.exit(not passes(marks))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
