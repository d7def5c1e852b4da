"""The records of earlier format versions, as those of the present one."""

from dataclasses import asdict
from typing import Any

from admixk.results.answer import Answer, Grounds

# The key that a record has while its folder still holds the tables of format version 1.
HAS_OLD_TABLES = "has_tables_of_version_1"


def from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had no screen, showed only maximum likelihood, and had a verdict only in a diagnosis."""
    fields = dict(fields)
    if "settings" in fields:
        verdict = fields["diagnosis"]["verdict"] if fields.get("diagnosis") else None
        answer = asdict(Answer(fields["recommended_k"], verdict))
        fields = _unscreened(fields) | {"answer": answer, "merged_groups": None, HAS_OLD_TABLES: True}
    if plan := fields.get("unfinished"):
        fields["unfinished"] = plan | {"info": _unscreened(plan["info"])}
    return fields


def from_version_2(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 2 had another rule for K and the verdict. Its answer stays, with its numbers `recorded`.

    It also scored every fold.
    """
    fields = _with_all_folds_scored(fields)
    if plan := fields.get("unfinished"):
        fields = fields | {"unfinished": plan | {"info": _with_all_folds_scored(plan["info"])}}
    if not (old := fields.get("answer", {}).get("grounds")):
        return fields
    shared = {name: old[name] for name in ("n_individuals", "n_loci", "is_subsampled", "n_axes")}
    recorded = {name: value for name, value in old.items() if name not in (*shared, "matches")}
    grounds = asdict(Grounds("recorded", **shared, recorded=recorded)) | {"matches": old["matches"]}
    return fields | {"answer": fields["answer"] | {"grounds": grounds}}


def _with_all_folds_scored(info: dict[str, Any]) -> dict[str, Any]:
    settings = info.get("settings", {})
    return (
        info | {"settings": settings | {"scored_folds": settings["folds"]}} if "folds" in settings else info
    )


def _unscreened(info: dict[str, Any]) -> dict[str, Any]:
    info = info | {"set_aside": {}, "shown_model": "maximum_likelihood"}
    if "imported" in info["settings"]:
        return info
    source = info["input"] | {"fitted_checksum": info["input"]["checksum"]}
    return info | {"input": source, "settings": info["settings"] | {"screen": False}}
