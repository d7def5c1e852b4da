"""Which individuals of new data are known already. Their calls decide, and an id is only a hint."""

from functools import partial

import numpy as np
import polars as pl

from admixk import _core
from admixk.arrays import Indices, Sketches, evenly_spaced
from admixk.data.info import MAX_COMPARED
from admixk.data.matching import NOT_FOUND, Shared

# Calls are compared at this many of the shared loci. More would only take longer.
COMPARED_LOCI = 4096
# The search compares all pairs, so new individuals are taken in batches of at least this many.
MIN_BATCH = 1000
# If the calls deny more of the shared ids than this, each data set numbered its own individuals, and the
# other ids mean nothing either. Fewer are swapped tubes.
MAX_DENIED = 0.1


def rows_of_ids(ids: pl.Series, known_ids: pl.Series) -> Indices:
    return ids.replace_strict(known_ids, range(len(known_ids)), default=NOT_FOUND).to_numpy().astype(np.intp)


def find_by_sketches(
    new: Shared, sketches: Sketches | None, among: Indices, hints: Indices, threads: int
) -> Indices:
    """Each new individual's row in a result, or `NOT_FOUND`.

    Args:
        among: The rows to search.
        hints: The row to take for one who is not recognised, unless its calls deny that.
    """
    if sketches is None:
        return hints
    recognise = partial(_core.recognise, sketches, new.g.calls.as_calls(), (new.rows, new.places), among)
    found = recognise(hints, threads)
    is_denied = (found != hints)[hints != NOT_FOUND]
    if is_denied.sum() > MAX_DENIED * len(is_denied):
        return recognise(np.full_like(hints, NOT_FOUND), threads)
    return found


def find_by_calls(new: Shared, known: _core.Calls, threads: int) -> Indices:
    """The row of each new individual's nearest duplicate among the `known`, or `NOT_FOUND`."""
    n_new = new.g.n_individuals
    found = np.full(n_new, NOT_FOUND)
    if known.n_individuals > MAX_COMPARED:
        return found
    both = _side_by_side(new, known, threads)
    others = range(n_new, both.n_individuals)
    step = max(len(others), MIN_BATCH)
    for start in range(0, n_new, step):
        batch = range(start, min(start + step, n_new))
        pairs = both.select_individuals([*batch, *others], threads).close_pairs(threads)
        # An individual's nearest partner is listed first, so it is written last.
        for first, second, _, _, is_copy in reversed(pairs):
            if is_copy and first < len(batch) <= second:
                found[batch[first]] = second - len(batch)
    return found


def _side_by_side(new: Shared, known: _core.Calls, threads: int) -> _core.Calls:
    """The new individuals and then the known, at evenly spaced loci that they share."""
    loci = evenly_spaced(len(new.rows), COMPARED_LOCI)
    known = known.select_loci(new.rows[loci].tolist()).as_calls()
    n_alleles = known.n_alleles()
    is_kept = np.isin(np.arange(len(new.rows)), loci)
    # An allele that the known lack is pooled with their first, which hides few differences.
    places = new.places[np.repeat(is_kept, new.g.calls.n_alleles())].clip(min=0)
    parts = [
        (new.g.calls.select_loci(loci.tolist()).as_calls(), places.astype(np.uintp)),
        (known, np.concatenate([np.arange(count, dtype=np.uintp) for count in n_alleles])),
    ]
    return _core.merge(parts, n_alleles.astype(np.uintp), threads)
