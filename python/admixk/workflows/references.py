"""The fitted frequencies that new individuals are projected on, from a result or a `.P` file."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from admixk.arrays import Floats
from admixk.data.genotypes import Genotypes
from admixk.data.matching import check_names
from admixk.errors import AdmixkError, counted
from admixk.io.formats.plink import read_bim
from admixk.io.matrices import FrequencyFile, read_frequencies, read_matrix
from admixk.io.text.rows import Source
from admixk.models.misfit import MemberFit
from admixk.models.projection import Copies
from admixk.notes import Note
from admixk.results.clusters import ClusterStyle
from admixk.workflows.load import load_sweep
from admixk.workflows.orienting import orient
from admixk.workflows.result import SweepResult

# The individuals behind each cluster of a .P file that came alone. A judgement: few panels have fewer, and
# with more the test of fit only loses power.
ASSUMED_CLUSTER_SIZE = 20


@dataclass(frozen=True, eq=False)
class Reference:
    """The frequencies to project on, and their loci.

    Attributes:
        set_aside: The rows of `loci` that did not shape the fit.
        ids: Of the individuals that did. It is empty where projections get no correction.
        q: Their ancestry. For a `.P` file it may be assumed.
        copies: Their `copies_per_genotype`, if it was recorded.
    """

    name: str
    loci: pl.DataFrame
    p: Floats
    q: Floats
    notes: list[Note]
    set_aside: set[int] = field(default_factory=set)
    ids: list[str] = field(default_factory=list)
    copies: Copies | None = None
    member_fit: MemberFit | None = None
    style: ClusterStyle = field(default_factory=ClusterStyle)


def _of_result(g: Genotypes, result: SweepResult, k: int) -> Reference:
    fit = result.fit(k)
    ids = result.individuals["individual"]
    was_fitted = ~ids.is_in(result.set_aside.filter(kind="individual")["id"].implode()).to_numpy()
    loci = result.loci["locus"]
    is_set_aside = loci.is_in(result.set_aside.filter(kind="locus")["id"].implode()) & loci.is_unique()
    notes = check_names(g, result.loci, result.provenance.filters)
    return Reference(
        name=result.provenance.name,
        loci=result.loci,
        p=fit.p,
        q=fit.q[was_fitted],
        notes=notes,
        set_aside=set(is_set_aside.arg_true()),
        # A posterior mean has already shrunk the noise in the frequencies.
        ids=[] if result.shown_model == "posterior" else ids.filter(was_fitted).to_list(),
        copies=result.provenance.source.copies_per_genotype,
        member_fit=next((each for each in result.provenance.member_fit if each["k"] == k), None),
        style=result.style(k),
    )


def find_reference(
    g: Genotypes,
    reference: SweepResult | str | PathLike[str],
    k: int | None,
    loci: str | PathLike[str] | None,
    counted_allele: str | None = None,
    threads: int | None = None,
) -> Reference:
    if not isinstance(reference, SweepResult | str | PathLike):
        raise AdmixkError("The reference must be a result, its folder, or a .P file.")
    if isinstance(reference, SweepResult) or Path(reference).is_dir():
        result = reference if isinstance(reference, SweepResult) else load_sweep(reference)
        result.require_tables("be a reference")
        if result.loci.is_empty():
            raise AdmixkError("Imported runs have no frequencies. Give a .P file as the reference.")
        if loci is not None:
            raise AdmixkError(
                "A result names its own loci. Give --loci (loci= in Python) only with a .P file."
            )
        if k is None and result.recommended_k is None:
            raise AdmixkError("The reference recommends no K. Choose one of its own with -k (k= in Python).")
        if counted_allele is not None:
            raise AdmixkError("A result names its own alleles. Give --counted-allele only with a .P file.")
        found = _of_result(g, result, k or result.recommended_k or 0)
        answer = result.answer
        if k is None and answer.k and answer.supported_k and answer.k != answer.supported_k:
            text = (
                f"The projection is on K = {answer.k}, but the reference's genotypes support"
                f" K = {answer.supported_k}, which it did not fit."
            )
            return replace(found, notes=[*found.notes, Note("reference_lacks_k", text)])
        return found
    file = read_frequencies(Path(reference))
    found = _of_file(g, file, k, loci)
    has_bim = loci is not None or file.loci is not None or g.layout == "PLINK bed"
    p, notes = orient(g, file, found.loci, counted_allele, has_bim, threads)
    q, size_notes = _ancestry_beside(file)
    return replace(found, p=p, q=q, notes=[*found.notes, *notes, *size_notes])


def _of_file(g: Genotypes, file: FrequencyFile, k: int | None, loci: str | PathLike[str] | None) -> Reference:
    """From a `.P` file, and any `.bim` that names its loci."""
    reference = file.path
    p = file.p
    named = file.loci
    if named is None and loci is not None:
        named = read_bim(Path(loci))
    known = g.loci if named is None else named
    if known["alleles"].list.len().max() != 2:
        raise AdmixkError(
            f"{reference} is taken as a row for each locus, but some loci have more than two alleles. Give a"
            " result folder as the reference, or the .bim that the file was fitted to as --loci (loci= in"
            " Python)."
        )
    if p.shape[1] != len(known):
        raise AdmixkError(
            f"{reference} has {counted(p.shape[1], 'row')}, and {loci or 'the new data'}"
            f" {counted(len(known), 'locus', 'loci')}. Give the .bim that it was fitted to as --loci (loci="
            " in Python)."
        )
    if np.isnan(p).any():
        row = np.isnan(p).any(axis=0).argmax() + 1
        raise AdmixkError(
            f"{reference}: row {row:,} has a missing frequency. Use the file as it was written."
        )
    if k not in (None, len(p)):
        raise AdmixkError(f"{reference} has {len(p)} clusters, not {k}.")
    if named is None:
        assumed = "they were taken to be the new data's, in order"
        text = f"{reference} names no loci, so {assumed}. --loci checks that."
        notes = [Note("reference_loci_unnamed", text)]
    else:
        notes = check_names(g, known, ())
    return Reference(reference.name, known, p, np.empty((0, len(p))), notes)


def _ancestry_beside(file: FrequencyFile) -> tuple[Floats, list[Note]]:
    """The ancestry that was written with a `.P` file, which shows how well each cluster is known."""
    k = len(file.p)
    path = Source(file.path).companion(".Q", ".qopt")
    # The projection itself does not need the file, so one that is absent or damaged is done without.
    with suppress(AdmixkError):
        q = read_matrix(path) if path.is_file() else np.empty((0, 0))
        if q.shape[1] == k and np.isfinite(q[:, 0]).any():
            return q, []
    assumed = np.repeat(np.eye(k), ASSUMED_CLUSTER_SIZE, axis=0)
    text = (
        f"No .Q file lies beside {file.path}, so the test of fit takes each cluster to come from"
        f" {ASSUMED_CLUSTER_SIZE} individuals. It flags too many if they were fewer, and too few if more."
    )
    return assumed, [Note("reference_size_assumed", text)]
