"""Whether a sweep continues what a folder holds, or would replace it."""

from dataclasses import fields

from admixk.errors import listing
from admixk.judging.criteria import options_of
from admixk.models.options import Options
from admixk.results.provenance import Provenance, Settings

DATA = {"checksum": "genotypes", "samples_checksum": "individuals or sample sheet", "loci_checksum": "loci"}
# More of these only adds runs.
COUNTS = ("starts", "scored_folds", "chains", "bootstrap")


def differences(
    earlier: Provenance, later: Provenance, is_result: bool, has_parts: bool, may_widen: bool
) -> list[str]:
    """What keeps one sweep from following another in a folder.

    An unfinished sweep may be narrowed, but a result only widened: its tables would otherwise be lost. It
    may change criteria if it `has_parts`, from which the earlier ones can be had again. The later range
    of K is not compared while it `may_widen`, nor its fitted data until they are known.
    """
    return [
        *_in_data(earlier, later),
        *_in_settings(earlier.settings, later.settings, is_result, has_parts, may_widen),
    ]


def _in_data(earlier: Provenance, later: Provenance) -> list[str]:
    old, new = earlier.source, later.source
    found = [
        f"other {what}"
        for name, what in DATA.items()
        if getattr(old, name) is not None and getattr(old, name) != getattr(new, name)
    ]
    if found and _filters(earlier) != _filters(later):
        found.append(
            f"filters {listing(_filters(earlier)) or 'none'} (not {listing(_filters(later)) or 'none'})"
        )
    if earlier.package_version != later.package_version:
        found.append(f"admixk {earlier.package_version} (not {later.package_version})")
    changed = [name for name, digest in old.given.items() if new.given.get(name, digest) != digest]
    if changed:
        found.append(f"other arrays given for {listing(changed, 3)}")
    fitted = {old.fitted_checksum, new.fitted_checksum} - {None}
    if len(fitted) > 1 and old.checksum == new.checksum:
        cause = ""
        if later.settings.screen:
            cause = " (by an earlier release)" if earlier.settings.screen else " (none, as with --no-screen)"
        found.append(f"other individuals or loci set aside{cause}")
    return found


def _filters(provenance: Provenance) -> list[str]:
    return [f"{step['step']} {step['setting']}" for step in provenance.filters]


def _in_settings(
    earlier: Settings, later: Settings, is_result: bool, has_parts: bool, may_widen: bool
) -> list[str]:
    shared_criteria = set(earlier.criteria) & set(later.criteria)
    ignored = {field.name for field in fields(Options)} - options_of(shared_criteria)
    # The screen matters only through what it set aside.
    ignored |= {"instruction_set", "screen"}
    if may_widen:
        ignored.add("k")
    if earlier.folds == 0 and not earlier.imported:
        ignored |= {"folds", "holdout"}
    old = earlier.to_json()
    found = []
    # Only a plain fit has no criteria, and it would put a sweep's verdict and report out of the folder.
    if is_result and earlier.criteria and not later.criteria:
        return ["a sweep's answer (which a plain fit lacks)"]
    for name, now in later.to_json().items():
        was = old.get(name)
        if name in ignored or was == now:
            continue
        if name in ("k", "criteria"):
            may_shrink = not is_result or (name == "criteria" and has_parts)
            dropped = [value for value in was or () if value not in now]
            if dropped and not may_shrink:
                found.append(f"{'K =' if name == 'k' else 'the criteria'} {listing(dropped)} (left out now)")
        elif not (name in COUNTS and was is not None and (now > was or not is_result)):
            found.append(f"{name} {was} (not {now})")
    return found
