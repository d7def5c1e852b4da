"""Loci that carry an axis by themselves: an inversion, sex linkage, paralogs, contamination or selection.

Ancestry leaves a little of its signal at every locus. These axes have most of theirs in a few.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import Floats, Indices, in_parallel
from admixk.data.markers import Markers
from admixk.judging.screen import Axis, Finding
from admixk.models.pca import subsample
from admixk.models.pca.axes import Axes, Loadings, outliers
from admixk.models.pca.covariance import Residuals
from admixk.models.pca.ordination import MIN_GROUP
from admixk.models.pca.subsample import Subsample
from admixk.results.answer import OUTLIER_LOCI

# With fewer loci in all, a real split can rest on a handful of them.
MIN_LOCI = 200
# Ancestry has a few outliers by chance. Fewer than this are neither an artefact nor a region.
MIN_OUTLIERS = 5
# The share of the loci that may be outliers: about that of an X chromosome or a large inversion.
MAX_SHARE = 0.15
# If an axis lies on fewer effective individuals than this, half that share is allowed. Among so few, drift
# fixes many differences.
FEW_INDIVIDUALS = 25
# That limit is lifted, and rare alleles count too, if the outliers have this many times a population's
# heterozygotes. Paralogs and contamination that show in 30% of a batch's calls give 1.18.
MIN_HETEROZYGOTE_EXCESS = 1.1
# The share of the axis's excess over noise that the outliers must carry. It spares most axes of ancestry the
# next test, which finds all axes again.
MIN_CARRIED = 0.35
# The share of its signal that the other loci may then show. On the tuning worlds they showed under 0.07 of
# an artefact's, and over 0.13 of an axis of ancestry that had outliers.
MAX_SHOWN = 0.1
# The variance that an axis explains at its loci, over a locus's under random mating. It is at most one for a
# polymorphism, and two for fixed differences between lineages, which have no heterozygotes.
MAX_VARIANCE = 1.4
# Outliers that are at most this many loci apart on a contig are in one region.
MAX_REGION_GAP = 12
# Regions are real if they hold this share of the outliers. Scattered ones form a few by chance.
MIN_IN_REGIONS = 0.75
# Outlier loci go only if this share of the loci is left. Where long blocks make many axes, they are the rule.
MIN_LOCI_LEFT = 0.7
# Loci are linked throughout if pruning leaves less than this share.
MIN_UNLINKED = 0.85
# Ordinary blocks of such loci make axes too. On the tuning worlds nearly all were weaker than this, and most
# inversions were stronger.
MAX_BLOCK_STRENGTH = 4.8


class CarriedAxis(NamedTuple):
    """An axis that a few loci carry, with the individuals' scores. `pca.axes` defines signal and strength."""

    scores: Floats
    signal: float
    strength: float
    lacks_homozygotes: bool


def remove_outlier_loci(sample: Subsample, whole: Markers) -> tuple[Subsample, list[Finding]]:
    markers = sample.markers
    suspects = find_carried_axes(sample)
    if not suspects:
        return sample, []
    # If the sample's loci were thinned, the axes' loci are looked for among all.
    if whole.calls.n_loci > subsample.MAX_LOCI:
        markers = subsample.take(whole, np.searchsorted(whole.rows, markers.rows))
    carried = list(zip(suspects, _carriers(markers, suspects, sample.axes), strict=True))
    rest = sample.without_loci(np.concatenate([loci for _, loci in carried]))
    if rest.markers.calls.n_loci < MIN_LOCI_LEFT * sample.markers.calls.n_loci:
        return sample, []

    # A lineage's axis can rest on its fixed differences too, but the rest of the loci still show it.
    elsewhere = rest.unlinked.covariance.matrix(np.empty((sample.axes.n, 0)))
    elsewhere *= sample.axes.scales
    elsewhere *= sample.axes.scales[:, None]
    carried = [
        (axis, loci)
        for axis, loci in carried
        if _signal_in(elsewhere, axis, subsample.at_loci(markers, loci), sample) <= MAX_SHOWN * axis.signal
    ]
    if not carried:
        return sample, []
    if len(carried) < len(suspects):
        rest = sample.without_loci(np.concatenate([loci for _, loci in carried]))

    # Ordinary blocks of linked loci are no fault of the data. They are kept from the answer, but fitted.
    is_linked = rest.unlinked.markers.calls.n_loci < MIN_UNLINKED * rest.markers.calls.n_loci
    faults = [(axis, loci) for axis, loci in carried if axis.strength > MAX_BLOCK_STRENGTH or not is_linked]
    return rest, [Finding(OUTLIER_LOCI, loci, axis=Axis(markers.rows, axis.scores)) for axis, loci in faults]


def find_carried_axes(sample: Subsample) -> list[CarriedAxis]:
    markers, axes, call_rates = sample.markers, sample.axes, sample.covariance.call_rates
    if axes.count == 0 or markers.calls.n_loci < MIN_LOCI:
        return []
    vectors = axes.vectors[:, : axes.count] / (np.sqrt(axes.noise) * call_rates)[:, None]
    loadings = Loadings.of(markers, vectors)
    if loadings.is_common.sum() < MIN_LOCI / 2:
        return []
    # Axes of like strength mix, so they are turned until each rests on as few loci as it can.
    rotation = _core.varimax(loadings.values, markers.threads)
    loadings = loadings.turned(rotation)
    threshold = axes.threshold(axes.count - 1)
    # The axes share the threads among them.
    markers = replace(markers, threads=1)

    def if_carried(index: int) -> CarriedAxis | None:
        direction = rotation[:, index]
        vector = axes.vectors[:, : axes.count] @ direction
        squares = loadings.squares(index)
        is_outlier = outliers(squares, loadings.is_common)
        lacks_homozygotes = _lack_homozygotes(subsample.at_loci(markers, loadings.loci[is_outlier]), vector)
        is_outlier &= loadings.is_common | lacks_homozygotes
        is_on_many = 1 / np.sum(vector**4) >= FEW_INDIVIDUALS
        max_share = MAX_SHARE if is_on_many or lacks_homozygotes else MAX_SHARE / 2
        is_few = MIN_OUTLIERS <= len(np.unique(loadings.loci[is_outlier])) <= max_share * markers.calls.n_loci
        if not is_few or not _is_carried(squares, is_outlier, direction, axes):
            return None
        squared_length = np.square(vectors @ direction * call_rates).sum()
        variance = np.quantile(squares[is_outlier], 0.75) / axes.n / squared_length
        # Selfing and haploid calls double the variance of any locus.
        usual_variance = max(1, float(np.mean(axes.noise * call_rates)))
        # A lineage's fixed differences are scattered. An inversion that is nearly fixed in places is not.
        if variance >= MAX_VARIANCE * usual_variance and not _regions(markers, loadings.loci[is_outlier]):
            return None
        signal = float(np.square(direction) @ axes.signals(axes.count))
        return CarriedAxis(vector / axes.scales, signal, signal / threshold, lacks_homozygotes)

    return [axis for axis in in_parallel(if_carried, range(axes.count), sample.markers.threads) if axis]


def _lack_homozygotes(markers: Markers, vector: Floats) -> bool:
    """Whether the individuals at the far end of an axis are too often heterozygous to be a population."""
    far_end = np.sum(vector**3)
    batch = np.flatnonzero(vector * far_end > far_end**2 / 2)
    # Fewer individuals are set aside themselves, if they matter.
    if len(batch) < MIN_GROUP or markers.calls.n_loci == 0:
        return False
    calls = markers.calls.select_individuals(batch.tolist(), markers.threads)
    _, observed, expected = calls.heterozygous_calls(markers.threads).sum(axis=0)
    return bool(observed > MIN_HETEROZYGOTE_EXCESS * expected)


def _is_carried(squares: Floats, is_outlier: NDArray[np.bool_], direction: Floats, axes: Axes) -> bool:
    """Whether the outliers' squared loadings make enough of what this direction has beyond noise."""
    outliers_excess = squares[is_outlier].sum() - is_outlier.sum() * np.median(squares)
    outliers_share = outliers_excess / squares.sum()
    eigenvalue = np.square(direction) @ axes.values[: axes.count]
    noise = axes.noise_means[axes.count - 1]
    return bool(outliers_share * eigenvalue > MIN_CARRIED * (eigenvalue - noise))


def _carriers(markers: Markers, suspects: list[CarriedAxis], axes: Axes) -> list[Indices]:
    """The loci that carry each axis, as indices in the data."""
    loadings = Loadings.of(markers, np.column_stack([axis.scores / axes.noise for axis in suspects]))

    def of_axis(index: int) -> Indices:
        is_outlier = outliers(loadings.squares(index), loadings.is_common)
        is_outlier &= loadings.is_common | suspects[index].lacks_homozygotes
        loci = loadings.loci[is_outlier]
        # In an inversion, the loci between the outliers carry the axis too, each a little.
        return np.unique(np.concatenate([loci, *_regions(markers, loci)]))

    return in_parallel(of_axis, range(len(suspects)), markers.threads)


def _regions(markers: Markers, outlying_loci: Indices) -> list[Indices]:
    """If most of these loci of the data lie in regions, all the loci of each."""
    positions = np.flatnonzero(np.isin(markers.loci, outlying_loci))
    is_apart = (np.diff(positions) > MAX_REGION_GAP) | (np.diff(markers.contigs[positions]) != 0)
    breaks = np.flatnonzero(is_apart) + 1
    regions = [run for run in np.split(positions, breaks) if len(run) >= MIN_OUTLIERS]
    if sum(len(region) for region in regions) < MIN_IN_REGIONS * len(positions):
        return []
    return [markers.loci[region[0] : region[-1] + 1] for region in regions]


def _signal_in(scaled: Floats, axis: CarriedAxis, own: Markers, sample: Subsample) -> float:
    """Of the pattern that the axis's `own` loci make, beyond what the other axes explain.

    `scaled` is a covariance in which each individual has a noise of one.
    """
    axes = sample.axes
    products = own.calls.gram_times((axis.scores / axes.noise)[:, None], own.threads)[:, 0]
    vector = axis.scores * axes.scales
    all_axes = axes.vectors[:, : axes.count]
    known_patterns = np.column_stack([axes.scales, all_axes - np.outer(vector, vector @ all_axes)])
    return Residuals(known_patterns).along(scaled, products / sample.covariance.call_rates * axes.scales)
