"""Columns of the sample sheet, such as a batch, a plate or sex, that an axis or the clusters follow."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from admixk.arrays import Floats, Indices, indicators
from admixk.io.columns import describes_individuals, meaning
from admixk.judging.screen import Finding
from admixk.models.pca.axes import LEVEL, N_AXES
from admixk.models.pca.covariance import basis_of
from admixk.models.pca.held_out import MIN_INDIVIDUALS
from admixk.models.pca.subsample import Subsample
from admixk.results.answer import Match

# The share of the variance that makes a match, once what chance gives is taken off. It only earns a caution.
MIN_SHARE = 0.4
# With fewer individuals than this for each of its values, a column is more like an id.
MIN_PER_VALUE = 3
# Missing rates that differ by less than this cannot make an axis.
MIN_MISSING_RANGE = 0.05
# Headings of places and taxa, and the unnamed labels of a STRUCTURE file.
ORIGINS = r"region|locality|state|province|continent|basin|river|island|species|clade|phylo|pop|^column_\d+$"
# Headings of ancestry that is known or was estimated before, such as the simulators' true_q1.
ANCESTRY = r"ancestry|admix|cluster|^(true_)?q_?\d+$|^pc_?\d+$"


class Design(NamedTuple):
    """A column of the sample sheet, as the design matrix of a regression.

    Attributes:
        column: Its heading, or None for the share of missing calls.
        rows: The individuals that have a value.
        patterns: For those, the ranks of its numbers, or an indicator for each of its categories.
    """

    column: str | None
    rows: Indices
    patterns: Floats

    def share(self, targets: Floats) -> float:
        """The adjusted R squared of the targets together, or zero if it fails an F test."""
        from scipy.special import fdtrc

        basis = basis_of(self.patterns - self.patterns.mean(axis=0))
        n_terms = basis.shape[1]
        residual_df = len(self.rows) - 1 - n_terms
        if residual_df < 1:
            return 0.0
        centred = targets[self.rows] - targets[self.rows].mean(axis=0)
        r_squared = np.square(basis.T @ centred).sum() / max(np.square(centred).sum(), 1e-300)
        f = r_squared / n_terms * residual_df / max(1 - r_squared, 1e-12)
        # The level is strict, as many columns are tested against many axes.
        if fdtrc(n_terms, residual_df, f) < LEVEL:
            return float(1 - (1 - r_squared) * (len(self.rows) - 1) / residual_df)
        return 0.0


def find_matches(
    individuals: pl.DataFrame, sample: Subsample, n_axes: int, groups: Indices, findings: list[Finding]
) -> list[Match]:
    """Test each column against the significant axes, the groups, and the axes that the screen took out."""
    if not sample.is_testable:
        return []
    designs = list(_designs(individuals[sample.markers.rows]))
    missing = 1 - sample.covariance.call_rates
    if np.ptp(missing) > MIN_MISSING_RANGE:
        designs.append(Design(None, np.arange(len(missing)), missing[:, None]))
    n_groups = int(groups.max()) + 1
    n_axes = min(n_axes, max(n_groups - 1, N_AXES))
    scores = sample.axes.scores(n_axes)

    matches = []
    for design in designs:
        for axis in range(n_axes):
            matches.append(Match(design.column, axis + 1, design.share(scores[:, [axis]])))
        # Two groups would only repeat the first axis.
        if n_groups > 2:
            matches.append(Match(design.column, None, design.share(indicators(groups))))
    for finding in findings:
        if finding.axis:
            for design in _designs(individuals[finding.axis.rows]):
                share = design.share(finding.axis.scores[:, None])
                matches.append(Match(design.column, None, share, finding.reason))
    return [match for match in matches if match.share >= MIN_SHARE]


def _designs(individuals: pl.DataFrame) -> Iterator[Design]:
    for column in individuals:
        if _is_expected_to_match(column.name) or column.dtype.is_nested() or column.dtype == pl.Object:
            continue
        rows = np.flatnonzero(column.is_not_null().to_numpy())
        values = column.drop_nulls().cast(pl.String)
        numbers = values.cast(pl.Float64, strict=False)
        n_values = values.n_unique()
        if len(rows) < MIN_INDIVIDUALS or n_values < 2:
            continue
        # Plates are often numbered, so a few different numbers are taken for categories.
        if not numbers.has_nulls() and n_values > np.sqrt(len(rows)):
            yield Design(column.name, rows, numbers.rank().to_numpy()[:, None])
        elif MIN_PER_VALUE * n_values <= len(rows):
            categories = values.rank("dense").to_numpy().astype(np.intp) - 1
            yield Design(column.name, rows, indicators(categories))


def _is_expected_to_match(heading: str) -> bool:
    """Real structure follows populations, places and earlier estimates of ancestry."""
    if describes_individuals(heading):
        return meaning(heading) != "sex"
    return re.search(f"{ORIGINS}|{ANCESTRY}", heading, re.IGNORECASE) is not None
