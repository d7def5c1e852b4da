"""Criteria for K, a file for each. `registry` lists them, and docs/extending/criterion.md adds one."""

from admixk.judging.criteria.criterion import Evidence, Findings, GenotypeCriterion, Inputs
from admixk.judging.criteria.registry import NAMES, evaluate, label, measure, options_of, select

__all__ = [
    "NAMES",
    "Evidence",
    "Findings",
    "GenotypeCriterion",
    "Inputs",
    "evaluate",
    "label",
    "measure",
    "options_of",
    "select",
]
