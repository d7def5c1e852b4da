"""Rates of dropout and miscalls beyond a reference's, for `hybrids`, `assign` and `project`.

The core has the model, in stats/call_errors.rs. Each individual has its own rates, shrunk to its sample's.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from admixk import _core
from admixk.arrays import Floats, Indices
from admixk.errors import counted, listing
from admixk.models.numerics import normal_deviates
from admixk.notes import Note

# The standard deviations of a rate before any calls are seen: between samples, and within one. With larger
# ones a lone stranger's rare alleles would pass for miscalls, and with smaller ones real errors for drift.
MISCALL_SPREADS = (0.007, 0.002)
DROPOUT_SPREADS = (0.2, 0.1)
# An individual's rate differs from its sample's only by what exceeds this many standard errors.
MIN_OWN_Z = 2
# More unexpected alleles than this point to another origin, or to calls that are too poor to use.
MAX_MISCALLS = 0.02
# Real miscalls do not fall on all alleles alike, so their effect is known only to this share.
MISCALL_DOUBT = 0.2
# Lower rates hardly change a result, and get no note.
NOTED_MISCALLS = 0.005
NOTED_DROPOUT = 0.05


class Strays(NamedTuple):
    """The tables of the core's `Strays`, with a row for each individual and for each population."""

    individuals: Floats
    populations: Floats

    def miscalls(self, rows: Indices, shares: Floats, stated: Floats) -> Floats:
        """The miscalls of one sample, beyond those that are `stated` and those of its members' sources.

        Args:
            rows, shares: Which individuals, and each one's share of each population.
        """
        strays, exposed = self.individuals[rows, :2].T
        exposed = np.maximum(exposed, 1e-9)
        known_strays, known_exposed = self.populations[:, :2].T
        known_exposed = np.maximum(known_exposed, 1)
        usual = np.einsum("ik,k->i", shares, known_strays / known_exposed)
        # Strays are about a Poisson count. Their rate is never taken for nothing, which would be certain.
        variances = (usual + MISCALL_SPREADS[1]) / exposed
        # One far stranger must not raise the rate of its whole sample.
        rates = np.minimum(strays / exposed - usual - stated, MAX_MISCALLS + 3 * np.sqrt(variances))
        of_reference = np.sum(shares.mean(axis=0) ** 2 * (known_strays + 1) / known_exposed**2)
        return _shrunk(rates, variances, of_reference, MISCALL_SPREADS).clip(0, MAX_MISCALLS)

    def dropout(self, rows: Indices, observed: Floats, expected: Floats) -> Floats:
        """What one sample lacks of its sources' `observed` heterozygosity, as a share of the `expected`."""
        n_calls, heterozygotes = self.individuals[rows, 2:].T
        n_calls, expected = np.maximum(n_calls, 1e-9), np.maximum(expected, 1e-3)
        rates = (observed - heterozygotes / n_calls) / expected
        return _shrunk(rates, (1.01 - expected) / (n_calls * expected), 0, DROPOUT_SPREADS).clip(0, 1)


def _shrunk(rates: Floats, variances: Floats, shared: float, spreads: tuple[float, float]) -> Floats:
    """Each rate, drawn to the sample's. `shared` is the variance of an error that all the rates have."""
    between, within = np.square(spreads)
    weights = 1 / (variances + within)
    mean, noise = np.average(rates, weights=weights), shared + 1 / weights.sum()
    # What could be chance is not allowed for, since that would only hide strangers.
    mean *= between / (between + noise) * max(1 - noise / max(mean**2, noise), 0)
    own = np.sign(rates - mean) * (np.abs(rates - mean) - MIN_OWN_Z * np.sqrt(variances)).clip(0)
    means: Floats = mean + own * within * weights
    return means


def stated_miscalls(calls: _core.Calls, threads: int) -> Floats:
    """The share of each individual's likeliest alleles that its own likelihoods expect to be wrong."""
    if not calls.has_likelihoods:
        return np.zeros(calls.n_individuals)
    return (1 - _core.dropouts(calls, threads)[:, 1]) / 2


def exclusion_deviates(
    moments: tuple[Floats, Floats, Floats], miscalls: Floats, losses: Floats, squared_losses: Floats
) -> Floats:
    """The test for strangers, as standard normal values that are high for them.

    Args:
        moments: How far the log-frequencies of an individual's alleles fall short of a member's, with the
            variance and third cumulant of that.
        losses, squared_losses: What its copies would add to that if each were miscalled.
    """
    shortfalls, variances, thirds = moments
    allowed = miscalls * losses
    variances = variances + miscalls * squared_losses + (MISCALL_DOUBT * allowed) ** 2
    return normal_deviates(shortfalls - allowed, variances, thirds)


def error_notes(ids: pl.Series, miscalls: Floats, dropout: Floats) -> list[Note]:
    """The rates, where they matter."""
    notes = []
    if len(dropout) and (usual := np.median(dropout)) >= NOTED_DROPOUT:
        text = f"Allowed for a lack of about {usual:.0%} of heterozygotes, from dropout or inbreeding."
        notes.append(Note("dropout", text))
    is_miscalled = miscalls >= NOTED_MISCALLS
    if names := ids.filter(is_miscalled).to_list():
        text = (
            f"Allowed for miscalls in about {np.median(miscalls[is_miscalled]):.1%} of alleles, beyond the"
            f" reference's, in {counted(len(names), 'individual')}: {listing(names)}. They have that many"
            " more alleles that hardly anybody else has."
        )
        notes.append(Note("miscalls", text, names))
    return notes
