"""Diagnoses two simulated worlds, and draws the figures of the docs: `python docs/two_worlds.py [DIR]`."""

import sys
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure

import admixk
from admixk import plot

out = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "figures"
worlds = {"Two sources": admixk.simulate.discrete(), "A cline": admixk.simulate.cline()}
results = {name: admixk.sweep(g, range(1, 7), diagnose=True) for name, g in worlds.items()}

figure = Figure(figsize=(8, 8.4), layout="constrained")
columns = figure.subplots(5, 2, height_ratios=[1, 1, 2, 3, 2]).T
for (name, result), axes in zip(results.items(), columns, strict=True):
    print(f"{name}: K = {result.recommended_k}, {result.diagnosis.verdict}. {result.diagnosis.explanation}")
    along = "x" if "x" in result.individuals else None
    plot.ancestry(result.ancestry().filter(pl.col("k").is_in([2, 4])), along=along, sort_k=2, ax=axes[:2])
    plot.criteria(result.criteria, result.choices, columns=["cv_error"], ax=axes[2])
    plot.ordination(result.components, by=None, ax=axes[3])
    plot.stability(result.diagnosis.evidence["stability"], ax=axes[4])
    axes[0].set_title(name)
columns[0][4].get_legend().remove()
plot.save(figure, out / "two_worlds.png", dpi=110)
plot.save(plot.distance(results["A cline"].diagnosis.evidence["pairs"]), out / "cline_distance.png", dpi=110)
