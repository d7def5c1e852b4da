"""Haploids that a file writes as homozygous diploids: pseudo-haploid calls, and inbred lines.

Counting their one copy twice halves the sampling error that every method assumes, so the copy is kept once.
"""

import re
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import Floats, Indices, evenly_spaced
from admixk.errors import AdmixkError, counted, listing
from admixk.io.dataset import Data, Dataset
from admixk.io.formats.vcf import own_calls
from admixk.notes import Note, warn

# Having no heterozygous call is telling if this many were expected. Among unlinked loci its chance is then
# 1e-13. A judgement: that leaves room for linkage, inbreeding and half a million individuals.
MIN_EXPECTED = 30
# Where nobody is heterozygous the evidence is pooled, if the median individual expects this many. A
# judgement: clones and populations that are fixed for different alleles expect about one at most.
MIN_EXPECTED_EACH = 2
# A judgement: errors and paralogues leave haploids, and selfing leaves lines, under this share of the
# expected heterozygous calls. An outbred individual has less only at an Fst above 0.75.
MAX_SHARE_IN_HAPLOID = 0.25
# A judgement: fewer heterozygous calls than this can always be errors.
MIN_REFUSED = 5
# A lone individual shows no allele frequencies. A judgement: at least this share of its calls would be
# heterozygous in a panel of common SNPs.
USUAL_HETEROZYGOSITY = 0.1
# How many loci and individuals are looked at to find neighbours, to bound the cost.
SAMPLED_LOCI = 2000
SAMPLED_CANDIDATES = 50
SAMPLED_NEIGHBOURS = 500


def count_heterozygous(calls: _core.Calls, threads: int | None) -> tuple[Floats, Floats]:
    """Each individual's heterozygous calls, and how many random mating in the whole sample would give it."""
    n_calls, observed, expected = calls.heterozygous_calls(threads).T
    if calls.n_individuals == 1:
        expected = USUAL_HETEROZYGOSITY * n_calls
    return observed, expected


def are_outbred(observed: Floats, expected: Floats) -> NDArray[np.bool_]:
    """Who has too many heterozygous calls for a haploid."""
    return (observed >= MIN_REFUSED) & (observed > MAX_SHARE_IN_HAPLOID * expected)


def look_doubled(calls: _core.Calls, threads: int | None) -> bool:
    """Whether these could be haploid calls that were written twice."""
    n_calls, observed, expected = calls.heterozygous_calls(threads).sum(axis=0)
    return bool(n_calls > 0 and observed <= MAX_SHARE_IN_HAPLOID * expected)


def find_haploids(calls: _core.Calls, is_open: NDArray[np.bool_], threads: int | None) -> Indices:
    """The open individuals whose lack of heterozygous calls neither chance nor structure explains."""
    homozygous = np.array(calls.homozygous_diploids(), np.intp)
    candidates = homozygous[is_open[homozygous]]
    if len(candidates) == 0:
        return candidates
    observed, expected = count_heterozygous(calls, threads)
    expected = expected[candidates] * _share_between_neighbours(calls, candidates)
    is_pooled = not observed.any() and calls.n_individuals > 1
    if is_pooled and expected.sum() >= MIN_EXPECTED and np.median(expected) >= MIN_EXPECTED_EACH:
        return candidates
    is_telling = expected >= MIN_EXPECTED
    return candidates[is_telling & (calls.n_individuals > 1)]


def _share_between_neighbours(calls: _core.Calls, candidates: Indices) -> float:
    """How often a candidate differs from the individual most like it, over how often two random copies do.

    An outbred individual's two copies differ about as often as it and its neighbours do. At diagnostic
    markers that is never, so a pure individual has no heterozygous call where the frequencies predict many.
    """
    own = candidates[evenly_spaced(len(candidates), SAMPLED_CANDIDATES)]
    others = evenly_spaced(calls.n_individuals, SAMPLED_NEIGHBOURS)
    loci = calls.select_loci(evenly_spaced(calls.n_loci, SAMPLED_LOCI).tolist())
    sample = loci.select_individuals([*own.tolist(), *others.tolist()], 1)
    n_alleles = sample.n_alleles()
    starts = np.cumsum(n_alleles) - n_alleles

    counts = sample.allele_counts(0, sample.n_loci)
    copies = np.add.reduceat(counts, starts, dtype=np.uint16)
    shares = counts / np.repeat(np.maximum(copies, 1), n_alleles, axis=0)
    is_called = (copies > 0).astype(float)
    ours, theirs = slice(len(own)), slice(len(own), None)
    n_called = np.maximum(is_called[:, theirs].sum(axis=1), 1)
    frequencies = shares[:, theirs].sum(axis=1) / np.repeat(n_called, n_alleles)
    diversity = 1 - np.add.reduceat(frequencies**2, starts)

    # Unlike BLAS, einsum sums in one order on every machine.
    n_shared = np.einsum("la,lb->ab", is_called[:, ours], is_called[:, theirs])
    n_alike = np.einsum("la,lb->ab", shares[:, ours], shares[:, theirs])
    n_expected = np.einsum("la,lb->ab", is_called[:, ours] * diversity[:, None], is_called[:, theirs])
    # The ones keep a pair that shares few loci from looking alike by chance.
    ratios = (n_shared - n_alike + 1) / (n_expected + 1)
    ratios[own[:, None] == others] = 1
    return float(np.median(ratios.min(axis=1, initial=1)))


HEADING = re.compile(r"ploidy([\W_]*level)?", re.IGNORECASE)
# A ploidy is written 2, 2.0, 2x or 2n, or as one of the words, without their spaces and hyphens.
NUMBER = re.compile(r"([1-9]\d{0,2})(?:[.,]0*|[xn])?")
WORDS = {"pseudohaploid": 1, "haploid": 1, "monoploid": 1, "n": 1, "x": 1, "diploid": 2, "triploid": 3}
WORDS |= {"tetraploid": 4, "pentaploid": 5, "hexaploid": 6, "octoploid": 8, "octaploid": 8}
BLANKS = {"", "na", "n/a", "nan", "none", "null", "unknown", "?", ".", "..", "-"}
UNSTATED = 0


def settle_ploidy(g: Data, ploidy: int | None, threads: int | None) -> Data:
    """Keep one copy of each call of the haploids, and log what was done.

    Args:
        ploidy: That of the individuals for whom the table of individuals gives none. If it is None, their
            calls decide.
    """
    in_table, notes = _read_column(g, threads)
    stated = np.where(in_table == UNSTATED, ploidy or UNSTATED, in_table)
    if (stated == 1).any():
        g = own_calls(g, "haploids", threads)
    if g.calls.has_likelihoods:
        _refuse_haploid_likelihoods(g, stated == 1)
        return g.noting(*map(warn, notes))

    ids = g.individuals["individual"]
    are_stated, n_heterozygous = _check_stated(g, stated == 1, threads)
    if are_stated.any():
        notes.append(_note_stated(int(are_stated.sum()), n_heterozygous))
    found = []
    if (stated == UNSTATED).any():
        found = ids.gather(find_haploids(g.calls, stated == UNSTATED, threads)).to_list()
    if found:
        text = (
            f"Read {counted(len(found), 'individual')} as haploid, because none of their calls is"
            f" heterozygous, which chance cannot explain: {listing(found)}. Pseudo-haploid calls and"
            " inbred lines hold one independent copy. To read them as diploid: --ploidy 2"
        )
        notes.append(Note("haploids_found", text))
    g = g.noting(*map(warn, notes))
    if not found and not are_stated.any():
        return g
    g = replace(g, stated_haploids=tuple(ids.filter(are_stated)), found_haploids=tuple(found))
    g = replace(g, calls=with_haploid_copies(g, 1, threads))
    return _with_column(g, threads)


def _note_stated(n_individuals: int, n_heterozygous: int) -> Note:
    text = f"Read each call of {counted(n_individuals, 'individual')} of ploidy 1 as one copy."
    if n_heterozygous:
        calls = counted(n_heterozygous, "heterozygous call was", "heterozygous calls were")
        text += f" Their {calls} read as missing."
    return Note("haploids_stated", text)


def with_haploid_copies(g: Dataset, copies: int, threads: int | None) -> _core.Calls:
    """The calls, with this many copies in each of those that the file wrote twice for a haploid."""
    rows = g.rows_of((*g.stated_haploids, *g.found_haploids))
    return g.calls.with_copies(rows, copies, threads) if rows else g.calls


def for_inbreeding(g: Data) -> Data:
    """The calls, with the recognised haploids diploid again. They are the most inbred, so they count."""
    return with_found_as_diploids(own_calls(g, "estimates of inbreeding"))


def with_found_as_diploids(g: Data, *, is_noted: bool = True) -> Data:
    """Calls with the recognised haploids as the file wrote them. Likelihoods stay as they are."""
    rows = g.rows_of(g.found_haploids)
    if not rows:
        return g
    if is_noted:
        text = (
            f"To estimate inbreeding, {counted(len(rows), 'individual')} without heterozygous calls"
            " counted as diploid after all. Give ploidy 1 to any that are pseudo-haploid."
        )
        g = g.noting(warn(Note("haploids_restored", text)))
    individuals = g.individuals.with_columns(g.individuals["ploidy"].clone().scatter(rows, "2"))
    return replace(g, calls=g.calls.with_copies(rows, 2, None), individuals=individuals, found_haploids=())


def _heading(g: Dataset) -> str | None:
    """Of several such columns the last is the sample sheet's."""
    return next((name for name in reversed(g.individuals.columns) if HEADING.fullmatch(name)), None)


def _read_column(g: Dataset, threads: int | None) -> tuple[NDArray[np.integer], list[Note]]:
    """Each individual's ploidy according to the table of individuals."""
    heading = _heading(g)
    if heading is None:
        return np.full(g.n_individuals, UNSTATED), []
    cells = [str(cell).strip() for cell in g.individuals[heading]]
    meanings = {cell: _parse(cell) for cell in dict.fromkeys(cells)}
    stated = np.array([meanings[cell] for cell in cells])
    notes: list[Note] = []
    unread = [cell for cell, ploidy in meanings.items() if ploidy == UNSTATED and cell.lower() not in BLANKS]
    if unread:
        text = (
            f"The column of ploidies has {listing(map(repr, unread))}, which went unused. Write a whole"
            " number, or a word such as pseudo-haploid or diploid."
        )
        notes.append(Note("ploidies_unread", text))
    if stated.max() > 2 or (g.calls.n_other_snps and stated.max() > 1):
        # Half-missing calls and sex chromosomes lower the mean, so only a shortfall of a whole copy counts.
        n_called, copies = g.calls.individual_totals(threads).T
        is_short = (n_called > 0) & (copies <= (stated - 1) * n_called)
        if ids := g.individuals["individual"].filter(is_short).to_list():
            text = (
                f"The column of ploidies gives {counted(len(ids), 'individual')} more copies than their"
                f" calls have: {listing(ids)}. The calls were used as they are."
            )
            notes.append(Note("ploidies_above_calls", text))
    return stated, notes


def _parse(cell: str) -> int:
    if number := NUMBER.fullmatch(cell.lower()):
        return int(number[1])
    return WORDS.get(re.sub(r"[\W_]", "", cell.lower()), UNSTATED)


def _refuse_haploid_likelihoods(g: Dataset, is_haploid: NDArray[np.bool_]) -> None:
    if is_haploid.any():
        raise AdmixkError(
            f"{g.source}: genotype likelihoods are those of diploids, so ploidy 1 does not apply. They"
            " already allow for a single read. Leave the ploidy out, or read a VCF's calls with"
            " --no-likelihoods (likelihoods=False in Python)."
        )


def _check_stated(
    g: Dataset, is_haploid: NDArray[np.bool_], threads: int | None
) -> tuple[NDArray[np.bool_], int]:
    """Which stated haploids have calls of several copies, and how many of those are heterozygous."""
    if not is_haploid.any():
        return is_haploid, 0
    observed, expected = count_heterozygous(g.calls, threads)
    is_wrong = is_haploid & are_outbred(observed, expected)
    if is_wrong.any():
        ids = g.individuals["individual"].filter(is_wrong)
        first = is_wrong.argmax()
        raise AdmixkError(
            f"{g.source or 'These genotypes'}: {counted(len(ids), 'individual')} of ploidy 1 cannot be"
            f" haploid: {listing(ids)}. {ids[0]} has {observed[first]:,.0f} heterozygous calls, where a"
            f" diploid would have about {expected[first]:,.0f}. Give them 2 in the sample sheet's ploidy"
            " column, or leave the ploidy out: individuals without heterozygous calls are recognised."
        )
    n_called, copies = g.calls.individual_totals(threads).T
    return is_haploid & (copies > n_called), int(observed[is_haploid].sum())


def _with_column(g: Data, threads: int | None) -> Data:
    """Show everyone's ploidy, as text like any column of a sheet. What the user wrote stays."""
    n_called, copies = g.calls.individual_totals(threads).T
    usual = np.rint(copies / np.maximum(n_called, 1)).astype(int)
    column = pl.Series("ploidy", usual).replace(0, None).cast(pl.String)
    if "ploidy" in g.individuals:
        written = g.individuals["ploidy"].cast(pl.String)
        is_blank = written.str.strip_chars().str.to_lowercase().is_in(BLANKS).fill_null(True)
        column = column.zip_with(is_blank, written)
    return replace(g, individuals=g.individuals.with_columns(column))
