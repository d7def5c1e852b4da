"""Which individuals of two data sets are the same. Their calls decide, and an id is only a hint."""

import numpy as np

from admixk import _core
from admixk.arrays import Indices, evenly_spaced
from admixk.data.info import MAX_COMPARED
from admixk.data.matching import NOT_FOUND, Shared

# Individuals are compared at this many loci, so that a small share of them is enough to know one again. It
# is a prime, which keeps them from falling in step with a subset such as every second locus.
FINGERPRINT_LOCI = 4093
# The search compares all pairs, so new individuals are taken in batches of at least this many.
MIN_BATCH = 1000


def fingerprints(calls: _core.Calls, threads: int) -> _core.Calls | None:
    """Everybody's calls at evenly spaced loci, or None if the individuals are too many to compare."""
    if calls.n_individuals > MAX_COMPARED:
        return None
    thinned = calls.select_loci(evenly_spaced(calls.n_loci, FINGERPRINT_LOCI).tolist())
    # Selecting individuals makes a copy, which outlives a mapped file.
    return thinned.as_calls().select_individuals(range(calls.n_individuals), threads)


def side_by_side(new: Shared, known: _core.Calls | None, n_loci: int, threads: int) -> _core.Calls | None:
    """The new individuals, then the `known` fingerprints of `n_loci` loci. None if no locus is shared."""
    rows = evenly_spaced(n_loci, known.n_loci if known else 0)
    is_kept = np.isin(new.rows, rows)
    if known is None or not is_kept.any():
        return None
    known = known.select_loci(np.searchsorted(rows, new.rows[is_kept]).tolist())
    n_alleles = known.n_alleles()
    # An allele that the known lack is pooled with their first, which hides few differences.
    places = new.places[np.repeat(is_kept, new.g.calls.n_alleles())].clip(min=0)
    parts = [
        (new.g.calls.select_loci(np.flatnonzero(is_kept).tolist()).as_calls(), places.astype(np.uintp)),
        (known, np.concatenate([np.arange(count, dtype=np.uintp) for count in n_alleles])),
    ]
    return _core.merge(parts, n_alleles.astype(np.uintp), threads)


def recognise(both: _core.Calls | None, n_new: int, threads: int) -> Indices:
    """From `side_by_side`: the row of each new individual's nearest duplicate, or `NOT_FOUND`."""
    found = np.full(n_new, NOT_FOUND)
    if both is None:
        return found
    known = range(n_new, both.n_individuals)
    step = max(len(known), MIN_BATCH)
    for start in range(0, n_new, step):
        batch = range(start, min(start + step, n_new))
        pairs = both.select_individuals([*batch, *known], threads).close_pairs(threads)
        # An individual's nearest partner is listed first, so it is written last.
        for first, second, _, _, is_copy in reversed(pairs):
            if is_copy and first < len(batch) <= second:
                found[batch[first]] = second - len(batch)
    return found
