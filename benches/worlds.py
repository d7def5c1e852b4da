"""The simulated worlds of the study of verdicts. Every replicate draws its own size and strength."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from admixk import Genotypes, simulate

Size = dict[str, Any]


def between(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def drift(random: Generator, n: int, k: int, size: Size) -> float:
    """Up to 0.2, from four times the least that principal components can detect."""
    return between(random, min(max(2 * k / np.sqrt(n * size["n_loci"]), 0.005), 0.15), 0.2)


def panmixia(random: Generator, n: int, size: Size) -> Genotypes:
    return simulate.islands(n, k=1, **size)


def islands(random: Generator, n: int, size: Size) -> Genotypes:
    k = int(random.integers(2, 6))
    settings = {"spread": random.uniform(0.2, 0.5), "weights": random.uniform(1, 2, k)}
    return simulate.islands(n, k=k, fst=drift(random, n, k, size), **settings, **size)


def admixed(random: Generator, n: int, size: Size) -> Genotypes:
    """Half the time, where an individual lives says nothing of its ancestry."""
    k = int(random.integers(2, 5))
    settings = {"admixed": random.uniform(0.2, 0.6), "alpha": [None, 0.3, 1][random.integers(3)]}
    g = simulate.islands(n, k=k, fst=drift(random, n // 2, k, size), **settings, **size)
    if random.random() < 0.5:
        g = replace(g, individuals=g.individuals.with_columns(x=random.random(n), y=random.random(n)))
    return g


def stones(random: Generator, n: int, size: Size, demes: int, rows: int = 1, **settings: Any) -> Genotypes:
    """Nm is 1 to 40 in a line, and 0.7 to 10 in a grid. Fast migration reaches equilibrium sooner."""
    migrants = between(random, 1, 40) if rows == 1 else between(random, 0.7, 10)
    deme_size = max(8, round(2.5 * migrants))
    per_deme = max(round(n / len(settings.get("sampled", range(demes * rows)))), 1)
    history = {"generations": 240, "mutation": between(random, 0.002, 0.015) / deme_size}
    return simulate.cline(
        demes,
        per_deme,
        rows=rows,
        deme_size=deme_size,
        migration=migrants / deme_size,
        **history,
        **settings,
        **size,
    )


def line(random: Generator, n: int, size: Size) -> Genotypes:
    return stones(random, n, size, int(random.integers(10, 31)))


def grid(random: Generator, n: int, size: Size) -> Genotypes:
    return stones(random, n, size, int(random.integers(5, 9)), int(random.integers(5, 8)))


def patches(random: Generator, n: int, size: Size) -> Genotypes:
    width, gap = int(random.integers(3, 6)), int(random.integers(4, 10))
    sampled = [patch * (width + gap) + deme + 1 for patch in range(3) for deme in range(width)]
    return stones(random, n, size, sampled[-1], sampled=sampled)


def barrier(random: Generator, n: int, size: Size) -> Genotypes:
    shape = (int(random.integers(12, 25)), 1) if random.random() < 0.7 else (8, 5)
    return stones(random, n, size, *shape, barrier=between(random, 0.005, 0.1))


# Each world, and its right verdict.
WORLDS: dict[str, tuple[Callable[[Generator, int, Size], Genotypes], str]] = {
    "panmixia": (panmixia, "unstructured"),
    "islands": (islands, "clusters"),
    "admixed": (admixed, "clusters"),
    "line": (line, "cline"),
    "grid": (grid, "cline"),
    "patches": (patches, "cline"),
    "barrier": (barrier, "clusters_and_cline"),
}


def draw(name: str, replicate: int) -> Genotypes:
    seed = 100 * replicate + list(WORLDS).index(name)
    random = np.random.default_rng([seed, 2])
    size = {
        "n_loci": round(between(random, 150, 10_000)),
        "missing": random.choice([0, 0.05, 0.2]),
        "seed": seed,
    }
    return WORLDS[name][0](random, round(between(random, 60, 500)), size)
