"""Whether a change leaves every output the same to the bit: `python benches/outputs.py DIR`.

The first run records a spread of public calls and commands in DIR. Later runs compare with that record, and
fail if anything differs. Bits differ between kinds of CPU, so record and compare on one machine.
"""

import argparse
import contextlib
import filecmp
import hashlib
import io
import json
import logging
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import admixk
from admixk import plot, simulate
from admixk.cli import main as run_command
from real_sets import all_sets

ROOT = Path(__file__).resolve().parent.parent
SHARED = (ROOT.parent / "shared").resolve()
DATA = SHARED / "data"
WORLDS = ROOT / "tests/worlds"
QUICK = {"starts": 2, "folds": 2}
# What is compared of each kind of object: its documented attributes.
ATTRIBUTES = {
    admixk.Genotypes: "individuals loci alleles name source layout notes filters has_ids n_missing",
    admixk.Fit: "k q p log_likelihood log_likelihood_admixture iterations converged notes labels",
    admixk.SweepResult: "answer recommendation criteria choices runs folds modes individuals loci fits tables"
    " relatives set_aside fst diagnosis notes missing shown_model clusters info",
    admixk.Diagnosis: "verdict explanation evidence notes",
    admixk.Info: "layout n_missing ploidy individuals loci relatives notes",
    admixk.Projection: "q individuals loci notes",
    admixk.Hierarchy: "groups membership results",
    admixk.Samples: "posterior chains traces",
    admixk.Spectrum: "axes components loadings notes",
    admixk.Uncertainty: "se bias",
    admixk.Layers: "comparison layers ancestry supported spatial notes",
    admixk.Geogenetic: "positions notes",
    admixk.Distances: "correlation by_distance pairs",
    admixk.Tess: "q p individuals loci cross_validation k smoothing rounds converged residual notes",
    admixk.Migration: "edges nodes distances cross_validation smoothing is_flat r_squared notes",
}
# Lines that tell of time and memory differ from run to run.
PASSING = re.compile(r"^(\d+/\d+ runs|This needs about).*\n", re.MULTILINE)
COMMANDS = [
    "--help",
    *(f"{name} --help" for name in ("sweep", "fit", "info", "import", "project", "report", "simulate")),
    "simulate discrete -o three --individuals 90 --loci 600 -k 3",
    "simulate cline -o line",
    "info three.bed -o three_info",
    "sweep three.bed --samples three.samples.tsv --starts 2 --folds 2 -o three_result",
    "sweep line.bed --samples line.samples.tsv -k 1-3 --starts 2 --min-maf 0.1 --hierarchical -o line_result",
    "sweep three.bed -k 2-4 --starts 1 --folds 0 --criteria dic --sweeps 40 --no-admixture --no-diagnose",
    "fit three.bed -k 3 --bootstrap 3 -o three_fit",
    "fit three.bed --samples three.samples.tsv --supervised population",
    "project three.bed three_result -o projected",
    "project three.bed three_fit/three.3.P --loci three.bim",
    "import three_result -o imported",
    "report three_fit",
    *(
        f"{name} --help"
        for name in ("plot", "tess", "migration", "diversity", "fst", "merge", "hybrids", "assign")
    ),
    "simulate islands -o isles --individuals 60 --loci 300 -k 3",
    *(
        f"{name} isles.bed --samples isles.samples.tsv -o isles_{name}"
        for name in ("diversity", "fst", "assign", "migration")
    ),
    "tess isles.bed --samples isles.samples.tsv -k 3 -o isles_tess",
    "plot isles_tess -o isles_tess.png --dpi 50",
    "plot isles_migration -o isles_migration.png --dpi 50",
    "plot three_result -k 3 --names A,B,C -o three.png --dpi 50",
    "hybrids three.bed --parents 1 2 --result three_result -k 3 -o crosses",
    "merge three.bed line.bed -o both",
    "sweep three.bed -k 1-2 -o three_result",
    "sweep three.bed -k 0",
    "sweep three.bed --starts 0",
    "fit three.bed",
    "fit absent.vcf -k 2",
]


def plain(value: object) -> object:
    """As JSON, with a hash for each array and table."""
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()[:16]}"
    if isinstance(value, pl.DataFrame):
        return f"{value.schema} {hashlib.sha256(repr(value.rows()).encode()).hexdigest()[:16]}"
    if isinstance(value, admixk.Answer):
        return plain(asdict(value))
    for kind, names in ATTRIBUTES.items():
        if isinstance(value, kind):
            found = {name: plain(getattr(value, name)) for name in names.split()}
            return found | ({"calls": value.calls.checksum()} if kind is admixk.Genotypes else {})
    if isinstance(value, dict):
        return {str(name): plain(item) for name, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else repr(value)


def figures(result: admixk.SweepResult) -> None:
    evidence = result.diagnosis.evidence
    drawn = {
        "ancestry": plot.ancestry(result.ancestry()),
        "criteria": plot.criteria(result.criteria, result.choices),
        "ordination": plot.ordination(result.components),
        "pies": plot.pies(result.ancestry(2)),
        "verdict": plot.verdict(result.answer),
        "distance": plot.distance(evidence["pairs"]),
        "stability": plot.stability(evidence["stability"]),
    }
    for name, figure in drawn.items():
        figure.savefig(f"{name}.png", dpi=50)


def calls() -> Iterator[tuple[str, Callable[[], object]]]:
    g, line = simulate.discrete(60, 400, 3, missing=0.05), simulate.cline()
    alleles = simulate.discrete(45, 30, 3, n_alleles=5, missing=0.1)
    islands = simulate.islands(60, 300, 2)
    yield "simulated", lambda: [g, line, alleles, islands, simulate.secondary_contact(40, 100)]
    yield "from_array", lambda: admixk.Genotypes.from_array(g.to_array(), samples=g.individuals)
    yield "qc", lambda: admixk.qc(g, min_maf=0.1, max_locus_missing=0.08, ld_r2=0.1, remove=["ind3", "x"])
    yield "info", lambda: [admixk.info(g), admixk.relatives(g), admixk.pca(g), admixk.fold_numbers(g)]
    for options in ({}, {"method": "em", "iterations": 20}, {"precision": "float64"}, {"iterations": 1}):
        yield f"fit {options}", lambda options=options: [admixk.fit(x, 3, **options) for x in (g, alleles)]
    for holdout in ("blocks", "entries", "individuals"):
        yield f"sweep {holdout}", lambda holdout=holdout: admixk.sweep(g, [1, 2, 3], holdout=holdout, **QUICK)
    yield "alleles", lambda: admixk.sweep(alleles, out="alleles", diagnose=True, bootstrap=2, **QUICK)
    yield "few loci", lambda: admixk.sweep(simulate.discrete(90, 12, 3, fst=0.4, admixed=0), **QUICK)
    yield "costly", lambda: admixk.sweep(islands, [1, 2, 3], criteria="all", sweeps=60, out="all", **QUICK)
    yield "posterior", lambda: admixk.sweep(g, [2, 3], inbreeding=True, sweeps=40, out="posterior", **QUICK)
    yield "line", lambda: admixk.sweep(line, diagnose=True, out="line", **QUICK)
    yield "figures", lambda: figures(admixk.load("line"))
    yield "sample", lambda: admixk.sample(g, 2, sweeps=40, frequencies="correlated")
    yield "bootstrap", lambda: admixk.bootstrap(g, admixk.fit(g, 3), 3)
    yield "project", lambda: admixk.project(simulate.discrete(9, 400, 3), admixk.sweep(g, 3, **QUICK))
    yield "hierarchy", lambda: admixk.hierarchy(g, depth=2, out="hierarchy", **QUICK)
    yield "estimator", lambda: [(m := admixk.Admixture(3).fit(g)).transform(g), m.score(g), m.components_]
    yield "construct", lambda: admixk.construct(islands, k=2, samples=10)
    yield "spacemix", lambda: admixk.spacemix(islands, samples=10)
    yield "distance", lambda: [admixk.isolation_by_distance(x) for x in (line, islands)]
    yield from analyses(g, alleles)
    yield "bad option", lambda: admixk.sweep(g, chain=3)
    for file in sorted([*WORLDS.glob("*.vcf.gz"), *WORLDS.glob("*.gen")]):
        yield file.name, lambda file=file: admixk.sweep(admixk.read(file), starts=1, folds=0)
    for record in sorted((ROOT / "tests/saved").rglob("run.json")):
        name = record.parent.relative_to(ROOT / "tests/saved")
        yield f"saved {name}", lambda record=record: admixk.load(record.parent)
    if DATA.is_dir():
        yield from real_calls()


def analyses(g: admixk.Genotypes, alleles: admixk.Genotypes) -> Iterator[tuple[str, Callable[[], object]]]:
    islands = simulate.islands(60, 300, 3)
    reads = simulate.reads(islands, depth=2)
    for name, data in {"calls": islands, "alleles": alleles, "likelihoods": reads}.items():
        parents = data.individuals["population"].drop_nulls().unique(maintain_order=True)[:2].to_list()
        yield f"diversity of {name}", partial(admixk.diversity, data)
        yield f"fst of {name}", lambda data=data: [admixk.fst(data), admixk.fst(data, pairwise=False)]
        yield f"assign {name}", lambda data=data: [found := admixk.assign(data), admixk.confusion(found)]
        yield f"hybrids of {name}", partial(admixk.hybrids, data, parents)
        yield f"tess of {name}", lambda data=data: [found := admixk.tess(data, 3), found.ancestry()]
        yield f"migration of {name}", partial(admixk.migration, data)
    yield "sweep of likelihoods", lambda: admixk.sweep(reads, diagnose=True, out="reads", **QUICK)
    yield "project likelihoods", lambda: admixk.project(reads, admixk.load("reads"))
    ids = g.individuals["individual"].to_list()
    yield "merge", lambda: admixk.merge(admixk.qc(g, keep=ids[:30]), admixk.qc(g, keep=ids[30:], min_maf=0.1))


def real_calls() -> Iterator[tuple[str, Callable[[], object]]]:
    for file in sorted([*SHARED.glob("*/*/**/*"), *(ROOT / "tests/cases").rglob("*")]):
        if file.is_file() and "harvester" not in str(file):
            yield (
                f"read {file.relative_to(SHARED if file.is_relative_to(SHARED) else ROOT)}",
                partial(admixk.read, file),
            )
    for name, real in all_sets().items():
        yield f"read {name} with its sheet", real.read
    for name in ("harvester_example", "pong_1kg_admixtureQ", "hgdp_snp_admixture_logs"):
        yield f"import {name}", lambda name=name: admixk.import_runs(DATA / name).save(name)
    sets = {
        "turtles": ("dartr/testset_SNPs_2Row.csv", DATA / "dartr/testset_metadata.csv"),
        "cats": ("nancycats/nancycats.gen", None),
        "ploidies": ("polyploid/arenosa_ploidy_example.vcf.gz", None),
        "failed": ("hts_specs_valid/simple.vcf", None),
    }
    for name, (file, sheet) in sets.items():
        g = admixk.read(DATA / file, samples=sheet)
        yield name, lambda g=g, name=name: admixk.sweep(g, [1, 2, 3], diagnose=True, out=name, **QUICK)


def command(line: str) -> str:
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        try:
            run_command(line.split())
        except SystemExit as stop:
            print("Exit:", stop.code)
    return PASSING.sub("", printed.getvalue())


def record() -> None:
    """Into the working directory."""
    logged = io.StringIO()
    logging.getLogger("admixk").addHandler(handler := logging.StreamHandler(logged))
    values = {}
    for name, call in calls():
        try:
            values[name] = plain(call())
        except admixk.AdmixkError as error:
            values[name] = f"Error: {error}"
    logging.getLogger("admixk").removeHandler(handler)
    texts = {
        "calls.json": json.dumps(values, indent=1, sort_keys=True),
        "warnings.txt": logged.getvalue(),
        "commands.txt": "".join(f"$ admixk {line}\n{command(line)}" for line in COMMANDS),
    }
    for name, text in texts.items():
        Path(name).write_text(text.replace(str(ROOT), ""), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.resolve()
    before, after = folder / "before", folder / "after"
    shutil.rmtree(after, ignore_errors=True)
    after.mkdir(parents=True)
    # A PDF would otherwise record when it was made.
    os.environ["SOURCE_DATE_EPOCH"] = "0"
    with contextlib.chdir(after):
        record()
    if not before.exists():
        after.rename(before)
        print(f"Recorded in {before}.")
        return
    names = {path.relative_to(top) for top in (before, after) for path in top.rglob("*") if path.is_file()}
    same, different, absent = filecmp.cmpfiles(before, after, sorted(names), shallow=False)
    print(*(f"Differs: {name}" for name in different + absent), sep="\n")
    print(f"{len(same):,} of {len(names):,} files are the same.")
    sys.exit(len(same) < len(names))


if __name__ == "__main__":
    main()
