"""A result's part of `run.json`: all of it but its tables and arrays."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np

from admixk.arrays import Floats
from admixk.models.fit import Fit
from admixk.models.subsets import Subset
from admixk.results.answer import Answer, Grounds, Match, MergedGroups, Test
from admixk.results.provenance import Provenance
from admixk.results.result import Result

# The key that a record has while its folder still holds the tables of format version 1.
HAS_OLD_TABLES = "has_tables_of_version_1"


@dataclass(frozen=True)
class FitSummary:
    """The fields of a `Fit` that are no arrays. An imported run may lack its log-likelihood."""

    k: int
    log_likelihood: float | None
    log_likelihood_admixture: float | None
    iterations: int
    converged: bool
    labels: list[str] | None
    labelled: list[int] | None

    @staticmethod
    def of(fit: Fit) -> "FitSummary":
        return FitSummary(**{each.name: plain(getattr(fit, each.name)) for each in fields(FitSummary)})

    def with_arrays(self, q: Floats, p: Floats, subset: Subset | None) -> Fit:
        return Fit(
            k=self.k,
            q=q,
            p=p,
            log_likelihood=_number(self.log_likelihood),
            log_likelihood_admixture=_number(self.log_likelihood_admixture),
            iterations=self.iterations,
            converged=self.converged,
            labels=None if self.labels is None else tuple(self.labels),
            labelled=None if self.labelled is None else tuple(self.labelled),
            subset=subset,
        )


@dataclass(frozen=True)
class DiagnosisSummary:
    """A `Diagnosis`, with only the names of its tables."""

    verdict: str
    explanation: str
    evidence: list[str]
    notes: list[str]


@dataclass(frozen=True)
class Summary:
    provenance: Provenance
    recommendation: str
    answer: Answer
    merged_groups: MergedGroups | None
    fits: list[FitSummary]
    diagnosis: DiagnosisSummary | None
    has_old_tables: bool = False

    @staticmethod
    def of(result: Result) -> "Summary":
        diagnosis = None
        if found := result.diagnosis:
            diagnosis = DiagnosisSummary(found.verdict, found.explanation, list(found.evidence), found.notes)
        fits = [FitSummary.of(fit) for fit in result.fits.values()]
        return Summary(
            result.provenance, result.recommendation, result.answer, result.merged_groups, fits, diagnosis
        )

    def to_json(self) -> dict[str, Any]:
        record = self.provenance.to_json() | {
            "recommended_k": self.answer.k,
            "recommendation": self.recommendation,
            "answer": plain(self.answer),
            "merged_groups": plain(self.merged_groups),
            "fits": plain(self.fits),
        }
        if self.diagnosis:
            record["diagnosis"] = plain(self.diagnosis)
        if self.has_old_tables:
            record[HAS_OLD_TABLES] = True
        return record

    @staticmethod
    def from_json(record: Mapping[str, Any]) -> "Summary":
        merged, diagnosis = record["merged_groups"], record.get("diagnosis")
        return Summary(
            provenance=Provenance.from_json(record),
            recommendation=record["recommendation"],
            answer=read_answer(record["answer"]),
            merged_groups=merged and MergedGroups(**merged),
            fits=[FitSummary(**fit) for fit in record["fits"]],
            diagnosis=diagnosis and DiagnosisSummary(**diagnosis),
            has_old_tables=record.get(HAS_OLD_TABLES, False),
        )


def plain(value: Any) -> Any:
    """As what JSON can hold. It has no NaN or infinity, so those become null."""
    if is_dataclass(value) and not isinstance(value, type):
        return plain(asdict(value))
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        return plain(value.item())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def read_answer(record: dict[str, Any]) -> Answer:
    if (grounds := record["grounds"]) is None:
        return Answer(**record)
    tests = [Test(**row | {"value": _number(row["value"])}) for row in grounds["tests"]]
    matches = [Match(**row | {"share": _number(row["share"])}) for row in grounds["matches"]]
    return replace(Answer(**record), grounds=replace(Grounds(**grounds), tests=tests, matches=matches))


def _number(value: float | None) -> float:
    return math.nan if value is None else value
