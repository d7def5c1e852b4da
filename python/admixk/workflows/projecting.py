"""The ancestry of new individuals, on frequencies that were fitted before."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arguments import check_threads, number, whole_number
from admixk.arrays import Floats
from admixk.data.filters import qc
from admixk.data.genotypes import Genotypes, note_uncalled
from admixk.data.matching import Shared
from admixk.errors import counted, listing
from admixk.files import refuse_existing, staged, write_matrix, write_table
from admixk.io.dataset import even_frequencies
from admixk.models.folds import lay_out
from admixk.models.misfit import frequency_noise, misfits
from admixk.models.projection import corrected, is_fitted, projected, projection_job
from admixk.models.runs import SHRINK, Fits, Optimiser, Score
from admixk.notes import Note, sentences, warn
from admixk.output.report.projection import render
from admixk.results.alignment import align
from admixk.results.projected import Projected
from admixk.work import Part
from admixk.work.forking import protecting
from admixk.workflows.assigning import ALPHA
from admixk.workflows.references import Reference, find_reference
from admixk.workflows.result import SweepResult

# One with a fitted individual's id is taken for it if its projection is this near that row. Converged fits
# come within 0.0003 in simulations. Ids alone would not do, since unnamed individuals are just numbered.
MAX_NAMESAKE_GAP = 0.005


@protecting("ancestry", "save", "table")
class Projection(Projected):
    """What `project` found.

    Attributes:
        q: Individuals x K, with the reference's cluster numbers.
        test: A row per `individual`: the `p_value` of the test that it comes from its mixture of the
            clusters, whether it is therefore `unexplained`, and the two grounds. `excess` is the share by
            which its alleles differ from the mixture's more often than a member's would, and `inbreeding`
            the share of the mixture's heterozygotes that it lacks.
        loci: A row per locus of the new data: its id, and how it was `matched`, or why it was not.
        alpha: The p-value up to which an individual is unexplained.
        reference: The name of the result or file.
        is_corrected: Whether `q` allows for the noise in the reference's frequencies.
        style: The names and colours that the reference's clusters were given.
    """

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write `projected.K.tsv`, `NAME.projected.K.Q`, `projected.K.loci.tsv` and `projected.K.html`."""
        stem = f"projected.{self.k}"
        names = [f"{stem}.tsv", f"{self.name}.{stem}.Q", f"{stem}.loci.tsv", f"{stem}.html"]
        refuse_existing([Path(path) / name for name in names], overwrite)
        with staged(Path(path)) as stage:
            write_table(self.table(), stage / names[0])
            write_matrix(self.q, stage / names[1])
            write_table(self.loci, stage / names[2])
            (stage / names[3]).write_text(render(self), encoding="utf-8", errors="replace")


def project(
    g: Genotypes,
    reference: SweepResult | str | PathLike[str],
    k: int | None = None,
    *,
    loci: str | PathLike[str] | None = None,
    counted_allele: str | None = None,
    alpha: float = ALPHA,
    keep_failed: bool = False,
    threads: int | None = None,
) -> Projection:
    """Estimate ancestry on a reference's frequencies.

    On a result, each new individual is fitted as one more member of it would have been, so that its ancestry
    is on the scale of the fitted ones. Those get their own back. A `.P` file does not say how many
    individuals it came from, so on one the frequencies are taken as exact, as ADMIXTURE takes them.

    Each individual is tested against its mixture of the clusters, and flagged if that does not explain it.

    Loci are matched by id, and their alleles by name, in whatever order and on either strand. Where
    strands differ, A/T and C/G loci are left out, because a change of strand looks like a swap. Loci that
    ANGSD named are matched to others by position. Either side may be genotype likelihoods.

    Args:
        reference: A result, its folder, or a `.P` file of ADMIXTURE's or fastmixture's.
            NGSadmix's `.fopt.gz` will do too, if it has a row for each of the new data's loci.
        k: Which of the reference's fits. By default the recommended one.
        loci: For a .P file, the .bim that it was fitted to.
            Without it, the file must have the new data's loci and counted alleles, in their order.
        counted_allele: For a .P file, whose frequency it has: A1 (the .bim's fifth column) or A2.
            It is needed only where neither the file nor the new data show it.
        alpha: An individual is flagged as unexplained if its p-value is at most this.
        keep_failed: Whether to use VCF records that failed FILTER.
    """
    threads = check_threads(threads)
    alpha = number("alpha", alpha, 0, 1)
    g = qc(g, keep_failed=keep_failed)
    k = None if k is None else whole_number("K", k, 1, _core.MAX_K)
    known = find_reference(g, reference, k, loci, counted_allele, threads)
    found = align(g, known.loci, known.p, known.set_aside, threads)
    q = projected(found.g.calls, found.p, threads)
    if known.ids:
        is_new = ~_recognise(g, q, known, found.g.n_loci)
        q = corrected(found.g.calls, q, is_new, known.q, found.p, threads, known.copies)
    notes = [*map(warn, known.notes + found.notes), *note_uncalled(g, found.called)]
    test = _test(found.shared, q, known, alpha, threads)
    if flagged := test.filter("unexplained")["individual"].to_list():
        tested = counted(test["p_value"].count(), "individual")
        text = (
            f"No cluster, nor any mixture of them, explains {len(flagged):,} of {tested} (p <= {alpha:g}):"
            f" {listing(flagged)}. The ancestry of such an individual is only the nearest that the reference"
            " has."
        )
        notes.append(warn(Note("unexplained", text)))
    return Projection(
        q=q,
        individuals=g.individuals,
        loci=found.matched,
        name=g.name,
        notes=sentences(notes),
        test=test,
        alpha=alpha,
        reference=known.name,
        is_corrected=bool(known.ids),
        style=known.style,
    )


def _test(shared: Shared, q: Floats, reference: Reference, alpha: float, threads: int) -> pl.DataFrame:
    copies = reference.copies
    if copies is None:
        # Older folders and .P files do not record it, so the new data's ploidy stands in.
        n_genotypes, n_copies = shared.g.calls.individual_totals(threads).sum(axis=0)
        copies = n_copies / n_genotypes
    was_fitted = np.isfinite(reference.q[:, 0])
    noise = frequency_noise(reference.q[was_fitted], np.broadcast_to(copies, len(was_fitted))[was_fitted])
    found = misfits(shared, q, reference.loci, reference.p, noise, reference.member_fit, threads)
    p_values = pl.Series(found.p_values, nan_to_null=True)
    excess = pl.Series(found.excess, nan_to_null=True)
    inbreeding = pl.Series(found.inbreeding, nan_to_null=True)
    ids = shared.g.individuals.select("individual")
    return ids.with_columns(
        p_value=p_values, unexplained=p_values <= alpha, excess=excess, inbreeding=inbreeding
    )


def held_out_likelihood(g: Genotypes, result: SweepResult, k: int, threads: int | None) -> float:
    """Per genotype: ancestry is projected from half of each individual's blocks, and the rest are scored."""
    threads = check_threads(threads)
    g = qc(g)
    known = find_reference(g, result, k, None)
    found = align(g, known.loci, known.p, known.set_aside, threads)
    # Pseudo-counts keep an allele that the fitted individuals happened to lack from ruling the score.
    doubt = SHRINK / (SHRINK + np.nansum(known.q, axis=0)[:, None])
    p = (1 - doubt) * found.p + doubt * even_frequencies(found.g.calls)
    calls, job = projection_job(found.g.calls, p, threads)
    layout = lay_out(replace(found.g, calls=calls), 2, "blocks", 1)
    parts: dict[int, Part] = {}
    halves = [replace(job, role="fold", number=number) for number in (1, 2)]
    Fits(layout, Optimiser(fold_tolerance=0, shrink=0)).perform(calls, halves, threads, 1, parts.__setitem__)
    scores = [Score(*parts[half]["hidden"]) for half in range(2)]
    return sum(score.log_likelihood for score in scores) / sum(score.genotypes for score in scores)


def _recognise(g: Genotypes, plain: Floats, reference: Reference, n_used: int) -> NDArray[np.bool_]:
    """Which individuals were themselves fitted. They shaped the frequencies, so need no correction."""
    rows = {name: row for row, name in enumerate(reference.ids)}
    namesakes = np.array([rows.get(name, -1) for name in g.individuals["individual"]])
    gaps = np.abs(plain - reference.q[namesakes]).max(axis=1)
    # At only some of the loci a fitted individual's projection is not its row, so its id has to do.
    has_every_locus = n_used == len(reference.loci) - len(reference.set_aside)
    max_gap = MAX_NAMESAKE_GAP if has_every_locus else 1
    is_namesake: NDArray[np.bool_] = (namesakes >= 0) & (gaps <= max_gap)
    return is_namesake | is_fitted(plain, reference.q, reference.p.shape[1])
