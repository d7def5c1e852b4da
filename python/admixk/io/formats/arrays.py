"""Genotypes that are already in memory: arrays of counts, calls or likelihoods, and data frames."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from admixk import _core
from admixk.arrays import locus_batches
from admixk.errors import AdmixkError
from admixk.io.columns import describes_individuals, with_ids_named
from admixk.io.dataset import Dataset, allele_labels, locus_table, numbered_individuals
from admixk.io.frames import NUMERIC_KINDS, is_frame, named_columns, to_series
from admixk.io.plausibility import CENTRED_CODING, MIN_ONES_WITHOUT_TWOS
from admixk.io.text.labels import calls_from_dosages

INTEGER_KINDS = "iu"


def from_memory(values: Any, ploidy: ArrayLike | None) -> Dataset:
    """Whatever `Genotypes.from_array` accepts."""
    if is_frame(values):
        return _from_frame(values, ploidy)
    array = _as_array(values)
    if array.ndim == 2:
        return _from_counts(array, ploidy)
    if ploidy is not None:
        raise AdmixkError("A call array shows its own ploidy. Leave out ploidy=.")
    return _from_calls(array)


def _from_frame(frame: Any, ploidy: ArrayLike | None) -> Dataset:
    """Columns of text, and those named like a sample sheet's, describe the individuals. The rest are loci."""
    if isinstance(frame, pl.DataFrame):
        names = frame.columns
        individuals = frame.select(name for name, dtype in frame.schema.items() if _describes(name, dtype))
        counts = frame.drop(individuals.columns).cast(pl.Float32).to_numpy()
    else:
        frame, names = named_columns(frame)
        individuals, counts = _split_pandas(frame, names)
    for column in individuals:
        # A locus that was loaded as text would otherwise be taken to describe the individuals.
        could_be_locus = not describes_individuals(column.name) and column.name != names[0]
        if could_be_locus and column.cast(pl.String).is_in(["0", "1", "2"]).sum() > len(column) / 2:
            raise AdmixkError(
                f"The column {column.name!r} holds counts as text. Make it numeric, with nulls for missing"
                " calls."
            )
    g = _from_counts(_as_array(counts), ploidy)
    loci = pl.Series(names)
    table = locus_table(g.n_loci, locus=loci.filter(~loci.is_in(individuals.columns)))
    individuals.columns = with_ids_named(individuals.columns)
    has_ids = "individual" in individuals
    if not has_ids:
        individuals = g.individuals.hstack(individuals.get_columns())
    return Dataset(g.calls, individuals, table, layout="data frame", has_ids=has_ids)


def _describes(name: str, dtype: pl.DataType) -> bool:
    return describes_individuals(name) or not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null))


def _split_pandas(frame: Any, names: list[str]) -> tuple[pl.DataFrame, NDArray[np.float32]]:
    """The columns that describe individuals, and the counts. Numeric loci may be millions, so go at once."""
    is_plain = np.array([dtype.kind in NUMERIC_KINDS for dtype in frame.dtypes.tolist()], bool)
    is_plain &= np.array([not describes_individuals(name) for name in names], bool)
    others = {index: to_series(names[index], frame.iloc[:, index]) for index in np.flatnonzero(~is_plain)}
    # A number too large for a float32 becomes infinite, and is refused with the other wrong counts.
    with np.errstate(over="ignore"):
        counts = frame.iloc[:, is_plain].to_numpy(np.float32, na_value=np.nan)
    # pandas may hold numbers as objects, which only their values show to be a locus.
    if places := [index for index, column in others.items() if not _describes(column.name, column.dtype)]:
        loci = pl.DataFrame([others.pop(index) for index in places]).cast(pl.Float32)
        counts = np.insert(counts, np.cumsum(is_plain)[places], loci.to_numpy(), axis=1)
    return pl.DataFrame(list(others.values())), counts


def _as_array(values: ArrayLike) -> NDArray[Any]:
    try:
        array = np.asanyarray(values)
    except ValueError as error:
        raise AdmixkError("The rows differ in length. Give individuals x loci.") from error
    if array.ndim not in (2, 3) or array.size == 0:
        raise AdmixkError(
            "Genotypes must be individuals x loci counts, individuals x loci x 3 likelihoods, or variants x"
            f" samples x ploidy calls, and not empty. Their shape is {array.shape}."
        )
    if array.dtype.kind not in NUMERIC_KINDS:
        raise AdmixkError(f"Genotypes must be numbers, not {array.dtype}.")
    return array


def _from_counts(counts: NDArray[Any], ploidy: ArrayLike | None) -> Dataset:
    n_individuals, n_loci = counts.shape
    ploidies = np.asarray(2 if ploidy is None else ploidy)
    is_whole = ploidies.shape in ((), (n_individuals,)) and ploidies.dtype.kind in INTEGER_KINDS
    if not is_whole or ploidies.min() < 1 or ploidies.max() > _core.MAX_PLOIDY:
        raise AdmixkError(
            f"ploidy must be a whole number from 1 to {_core.MAX_PLOIDY}, or one for each of the"
            f" {n_individuals} individuals."
        )
    if ploidies.max() > 1:
        _refuse_centred(counts, has_ploidy=ploidy is not None)
    batches = (_dosages(counts, loci, ploidies) for loci in locus_batches(n_loci, n_individuals))
    calls = calls_from_dosages(batches, n_individuals, ploidies.astype(np.int16))
    return Dataset(calls, numbered_individuals(n_individuals), locus_table(n_loci), has_ids=False)


def _refuse_centred(counts: NDArray[Any], *, has_ploidy: bool) -> None:
    """rrBLUP and others code the genotypes -1, 0 and 1, of which -1 would be taken for a missing call."""
    n_individuals, n_loci = counts.shape
    n_ones = n_minus_ones = n_other_missing = 0
    for loci in locus_batches(n_loci, n_individuals):
        batch = np.ma.filled(counts[:, loci], 0)
        # Ordinary counts end the search in the first batch.
        if (batch > 1).any() or (batch < -1).any():
            return
        n_ones += int((batch == 1).sum())
        n_minus_ones += int((batch == -1).sum())
        n_other_missing += int(np.isnan(batch).sum() + np.count_nonzero(np.ma.getmask(counts[:, loci])))
    is_in_doubt = n_other_missing > 0 or not has_ploidy
    if n_minus_ones and n_ones >= MIN_ONES_WITHOUT_TWOS and is_in_doubt:
        raise AdmixkError(
            f"The counts have {CENTRED_CODING} If -1 means missing, write every missing call so, and give"
            " ploidy=1 or ploidy=2."
        )


def _dosages(counts: NDArray[Any], loci: slice, ploidies: NDArray[np.integer]) -> NDArray[np.int16]:
    """The checked counts at these loci, as loci x individuals, with -1 for a missing call."""
    batch = counts[:, loci].T
    is_masked = np.ma.getmaskarray(batch)
    batch = np.asarray(batch)
    is_missing = is_masked | (batch == -1) | np.isnan(batch)
    is_wrong = ~is_missing & ((batch < 0) | (batch > ploidies))
    if batch.dtype.kind == "f":
        is_wrong |= ~is_missing & (batch != np.floor(batch))
    if is_wrong.any():
        locus, row = np.argwhere(is_wrong)[0]
        ploidy = np.broadcast_to(ploidies, len(counts))[row]
        raise AdmixkError(
            f"counts[{row}, {loci.start + locus}] is {batch[locus, row]}. A count must be a whole"
            f" number from 0 to {ploidy}, the ploidy, with -1 or NaN for a missing call."
        )
    # Neither NaN nor an unsigned type can be cast with its missing calls as -1, so those are set afterwards.
    dosages = np.where(is_missing, 0, batch).astype(np.int16)
    dosages[is_missing] = -1
    return dosages


def _from_calls(calls: NDArray[Any]) -> Dataset:
    """Variants x samples x ploidy allele numbers. Negative ones are missing, or pad a lower ploidy."""
    if calls.dtype.kind not in INTEGER_KINDS or calls.max() >= 2**31:
        raise AdmixkError(
            f"A call array must hold whole allele numbers, not {calls.dtype}. For genotype likelihoods, give"
            " likelihoods=True."
        )
    n_loci, n_individuals, ploidy = calls.shape
    builder = _core.Builder(n_individuals)
    # The place of each distinct set of alleles, and that of each locus's set. Most loci share theirs.
    place_of: dict[tuple[int, ...], int] = {}
    places = []
    for loci in locus_batches(n_loci, n_individuals * ploidy):
        batch = np.ma.filled(calls[loci].astype(np.int32), -1)
        # A SNP keeps both 0 and 1 even if only one occurs, so that 1 is always the counted allele.
        numbers = [[0, 1]] * len(batch)
        for row in np.flatnonzero(batch.max(axis=(1, 2)) > 1):
            numbers[row] = np.unique(batch[row][batch[row] >= 0]).tolist()
        builder.push_copies(batch, numbers)
        places += [place_of.setdefault(tuple(locus), len(place_of)) for locus in numbers]
    labels = pl.Series([allele_labels([str(number) for number in locus]) for locus in place_of])
    table = locus_table(n_loci, alleles=labels.gather(places))
    return Dataset(
        builder.finish(), numbered_individuals(n_individuals), table, layout="call array", has_ids=False
    )


def from_triples(values: Any, ploidy: ArrayLike | None) -> Dataset:
    if ploidy is not None and not np.array_equal(np.unique(ploidy), [2]):
        raise AdmixkError("Three likelihoods are those of a diploid. Leave out ploidy=.")
    triples = _as_array(values)
    if triples.shape[2:] != (3,):
        raise AdmixkError(f"Genotype likelihoods must be individuals x loci x 3, not {triples.shape}.")
    n_individuals, n_loci, _ = triples.shape
    builder = _core.LikelihoodsBuilder(n_individuals)
    for loci in locus_batches(n_loci, 3 * n_individuals):
        if fault := builder.push(_scaled(triples[:, loci].transpose(1, 0, 2))):
            row, locus = fault[1], loci.start + fault[0]
            raise AdmixkError(
                f"The likelihoods at [{row}, {locus}] are {triples[row, locus].tolist()}. They must be"
                " finite, not negative and not all zero. A missing genotype has three equal values, or three"
                " NaN."
            )
    individuals = numbered_individuals(n_individuals)
    return Dataset(builder.finish(), individuals, locus_table(n_loci), layout="likelihoods", has_ids=False)


def _scaled(batch: NDArray[Any]) -> NDArray[np.float32]:
    """With the largest of each triple at one, since the values may be too small for single precision."""
    values = np.ma.filled(batch.astype(np.float64, order="C"), np.nan)
    first, second, third = np.moveaxis(values, -1, 0)
    values[np.isnan(first) & np.isnan(second) & np.isnan(third)] = 1
    largest = np.maximum(np.maximum(first, second), third)
    # What is not valid stays so, for the core to find.
    with np.errstate(all="ignore"):
        scaled: NDArray[np.float32] = (values / np.abs(largest)[..., None]).astype(np.float32)
    return scaled
