"""Supervised fits, in which some individuals' clusters are known."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from admixk.errors import AdmixkError, counted, listing
from admixk.genotypes import Genotypes
from admixk.readers.text import read_text
from admixk.runs import Job

Labels = str | PathLike[str] | Iterable[Any]
UNKNOWN = ("", "-", ".", "?", "na", "nan", "none", "null")


@dataclass(frozen=True)
class Supervision:
    """`clusters` has each individual's place among the `names`, or -1 if it is to be estimated."""

    names: tuple[str, ...]
    clusters: list[int]

    @staticmethod
    def of(g: Genotypes, labels: Labels) -> "Supervision":
        """Clusters are numbered as their labels first appear, as in ADMIXTURE."""
        values = ["" if value is None else str(value).strip() for value in _values(g, labels)]
        if len(values) != g.n_individuals:
            raise AdmixkError(
                f"There are {counted(len(values), 'label')} for {counted(g.n_individuals, 'individual')}."
                " Give one for each, after any filters, with - for unknown; or name a column of the sample"
                " sheet."
            )
        names = tuple(dict.fromkeys(value for value in values if value.lower() not in UNKNOWN))
        if len(names) < 2:
            raise AdmixkError("A supervised fit needs individuals with two or more different labels.")
        places = {name: place for place, name in enumerate(names)}
        return Supervision(names, [places.get(value, -1) for value in values])

    def check(self, ks: list[int], has_init: bool, method: str) -> None:
        if ks != [len(self.names)]:
            raise AdmixkError(
                f"The labels name {len(self.names)} clusters ({listing(self.names)}), so K must be"
                f" {len(self.names)}."
            )
        if has_init or method != "newton":
            raise AdmixkError('A supervised fit makes its own start, and needs method="newton".')

    def apply(self, job: Job, g: Genotypes) -> Job:
        k = len(self.names)
        q = np.vstack([np.eye(k), np.full(k, 1 / k)])[self.clusters]
        n_alleles = g.calls.n_alleles()
        even = np.repeat(1 / n_alleles, n_alleles) if n_alleles.max() > 2 else np.full(g.n_loci, 0.5)
        labelled = [i for i, cluster in enumerate(self.clusters) if cluster >= 0]
        return replace(job, init=(q, np.tile(even, (k, 1))), labelled=labelled)


def _values(g: Genotypes, labels: Labels) -> list[Any]:
    if isinstance(labels, str) and labels in g.individuals:
        return g.individuals[labels].to_list()
    if isinstance(labels, str | PathLike):
        if not Path(labels).is_file():
            raise AdmixkError(
                f"{labels} is neither a file nor a column of the sample sheet"
                f" ({listing(g.individuals.columns)})."
            )
        # In a .pop file a blank line is an individual without a label, so only surplus ones are dropped.
        lines = read_text(Path(labels)).removesuffix("\n").split("\n")
        return lines if len(lines) == g.n_individuals else [line for line in lines if line.strip()]
    if not isinstance(labels, Iterable):
        raise AdmixkError("supervised must be a column of the sample sheet, a .pop file or a list of labels.")
    return list(labels)
