"""One maximum-likelihood fit, with or without known clusters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from admixk import _core
from admixk.arguments import check_threads, whole_number
from admixk.arrays import Floats
from admixk.data.filters import passing_loci, qc
from admixk.data.genotypes import Genotypes, find_called, note_uncalled, require_genotypes
from admixk.data.groups import DOUBTFUL, UNKNOWN, is_label, with_population
from admixk.errors import AdmixkError, counted, listing
from admixk.files import long_ancestry
from admixk.io.dataset import even_frequencies
from admixk.io.text.rows import fault, read_text
from admixk.models.costs import Workload
from admixk.models.projection import frequencies_of
from admixk.models.runs import Job, Optimiser, Run, count_triples, run_jobs
from admixk.models.subsets import Subset, frequency_columns
from admixk.notes import Note, sentences, warn
from admixk.work.forking import protecting
from admixk.work.memory import Shape

# Ancestry and frequencies, shaped like `Fit.q` and `Fit.p`.
Start = tuple[ArrayLike, ArrayLike]

# Nearly every individual that has any call has one among this many loci.
N_FIRST_LOCI = 1000

# A column of the sample sheet, the path of a .pop file, or a label for each individual.
Labels = str | PathLike[str] | Iterable[Any]


@protecting("ancestry")
@dataclass(frozen=True, eq=False)
class Fit:
    """Ancestry and allele frequencies for one K.

    Attributes:
        q: Individuals x K. An individual with no calls has NaN.
        p: K x loci, the frequency of each locus's counted allele. If any locus has more than two
            alleles, K x alleles. `Genotypes.alleles` names the columns.
        log_likelihood: With the binomial (multinomial) constant. Of genotype likelihoods, each triple is
            scaled to sum to one, and missing ones are left out.
        log_likelihood_admixture: Without the constant, as ADMIXTURE and fastmixture print it. For genotype
            likelihoods it is as NGSadmix prints it: lower by ln 3 for each missing genotype.
        iterations: Those that the optimiser took.
        converged: False if the run stopped at its cap of iterations.
        notes: From `fit`: individuals without calls, and anything else to know. A sweep keeps its
            notes in the result.
        labels: In a supervised fit, each cluster's label.
        labelled: In a supervised fit, the rows of the individuals whose clusters were given.
        subset: The individuals and loci that shaped the fit, unless all did. The log-likelihood is theirs
            alone.
        individuals: A row for each of `q`: its id in `individual`, and the sample sheet's columns.
    """

    k: int
    q: NDArray[np.float64] = field(repr=False)
    p: NDArray[np.float64] = field(repr=False)
    log_likelihood: float
    log_likelihood_admixture: float
    iterations: int
    converged: bool
    notes: tuple[str, ...] = ()
    labels: tuple[str, ...] | None = None
    labelled: tuple[int, ...] | None = field(default=None, repr=False)
    subset: Subset | None = field(default=None, repr=False)
    individuals: pl.DataFrame | None = field(default=None, repr=False)

    def ancestry(self) -> pl.DataFrame:
        """A row per individual and cluster: the individual's columns, `cluster`, `proportion`."""
        if self.individuals is None:
            raise AdmixkError("This fit has no ids. Take it from admixk.fit(g, k) or result.fit(k).")
        return long_ancestry(self.individuals, self.q)

    @property
    def fitted_q(self) -> NDArray[np.float64]:
        """The rows of `q` for the individuals that shaped the fit."""
        return self.q[self.subset.rows] if self.subset else self.q

    def within_subset(self, n_alleles: NDArray[np.int64]) -> "Fit":
        """The fit of only the individuals and loci that shaped it. `n_alleles` are those of all loci."""
        if self.subset is None:
            return self
        p = self.p.take(frequency_columns(n_alleles, self.subset.loci), axis=1)
        return replace(self, q=self.fitted_q, p=p, subset=None, individuals=None)


def fit(
    g: Genotypes,
    k: int | None = None,
    *,
    by: str | None = None,
    seed: int = Optimiser.seed,
    threads: int | None = None,
    method: str = Optimiser.method,
    iterations: int | None = None,
    tolerance: float = Optimiser.tolerance,
    precision: str = Optimiser.precision,
    init: Start | None = None,
    mask: ArrayLike | None = None,
    supervised: Labels | None = None,
    keep_failed: bool = False,
    memory: float | None = None,
) -> Fit:
    """Fit the admixture model with `k` sources by maximum likelihood.

    The fit is start 1 of `sweep` with the same seed and `screen=False`, and the settings are those of
    `sweep`. That start is a best guess which the seed hardly changes, so for replicates use `sweep`.
    The columns of `p` match `g.alleles`. So VCF records that failed FILTER get frequencies, though they
    shape no ancestry.

    Args:
        by: The sample sheet's column that is the population.
        init: A start `(q0, p0)`, shaped like `Fit.q` and `Fit.p`.
        mask: Individuals x loci, true where a call may be used.
        supervised: Known clusters, as a column of the sample sheet, a `.pop` file of ADMIXTURE's, or a label
            for each individual. Those with "-" or no label are estimated. K is the number of labels.
    """
    optimiser = Optimiser(method, precision, iterations, tolerance, seed=seed)
    g = with_population(require_genotypes(g), by)
    threads = check_threads(threads)
    if mask is not None:
        g = replace(g, calls=g.calls.masked(_check_mask(mask, g), threads))
    usable = qc(g, keep_failed=keep_failed)
    supervision = None if supervised is None else Supervision.of(g, supervised)
    if supervision and k is None:
        k = len(supervision.names)
    k = check_k(k, largest_k(usable, threads))

    start = None if init is None else check_start(init, g, k)
    job = Job(k, "start", 1, start)
    subset = None
    if usable.n_loci < g.n_loci:
        subset = Subset.of_loci(g.n_individuals, passing_loci(g))
        job = job.within(subset, g.calls.n_alleles())
    if supervision:
        supervision.check([k], init is not None, method)
        job = supervision.apply(job, usable)
    Workload(Shape.of(usable.calls), [job], precision).fit_to_memory(threads, memory)

    called = find_called(usable, threads)
    notes_from_qc = usable.remarks[len(g.remarks) :]
    notes = [*notes_from_qc, *note_uncalled(g, called)]
    (run,) = run_jobs(usable.calls, [job], optimiser, threads)
    if not run.converged:
        text = f"The fit at K = {k} stopped at its cap of {run.iterations} iterations, unconverged."
        notes.append(warn(Note("fit_capped", text)))
    found = fit_of_run(
        job, run, called, supervision.names if supervision else None, count_triples(usable.calls)
    )
    if subset:
        # The loci that failed FILTER get frequencies too, given the ancestry from the others.
        failed_p = frequencies_of(g.calls.select_loci(subset.other_loci.tolist()), found.q, threads)
        found = replace(found, p=subset.whole_p(found.p, failed_p, g.calls.n_alleles()), subset=subset)
    return replace(found, individuals=g.individuals, notes=tuple(sentences(notes)))


def _check_mask(mask: ArrayLike, g: Genotypes) -> NDArray[np.bool_]:
    values = np.asarray(mask)
    shape = (g.n_individuals, g.n_loci)
    if values.shape != shape or not (values.dtype == bool or np.isin(values, (0, 1)).all()):
        raise AdmixkError(f"mask must be a true-or-false array of shape {shape}: individuals x loci.")
    return values.astype(bool, copy=False)


def fit_of_run(
    job: Job, run: Run, called: NDArray[np.bool_], labels: Sequence[str] | None, n_triples: int
) -> Fit:
    """A run's outcome as users get it.

    Args:
        called: Which individuals have calls.
        labels: Those of a supervised fit's clusters.
        n_triples: `count_triples` of the data that were fitted.
    """
    q = np.where(called[:, None], run.q.reshape(len(called), -1), np.nan)
    k = q.shape[1]
    score = run.fitted
    return Fit(
        k=k,
        q=q,
        p=run.p.reshape(k, -1),
        log_likelihood=score.log_likelihood,
        log_likelihood_admixture=score.as_others_print(n_triples),
        iterations=run.iterations,
        converged=run.converged,
        labels=tuple(labels) if labels else None,
        labelled=None if job.labelled is None else tuple(job.labelled),
    )


def largest_k(g: Genotypes, threads: int | None) -> int:
    """K can be no more than the number of individuals with calls."""
    # In a large file the first loci show that there are enough, which saves a pass over all of it.
    first_loci = require_genotypes(g).calls.select_loci(range(min(g.n_loci, N_FIRST_LOCI)))
    n_calls = first_loci.individual_totals(threads)[:, 0]
    if np.count_nonzero(n_calls) >= _core.MAX_K:
        return _core.MAX_K
    return int(find_called(g, threads).sum())


def check_k(k: object, largest: int) -> int:
    k = whole_number("K", k, 1, _core.MAX_K)
    if k > largest:
        raise AdmixkError(
            f"K = {k} is impossible: the data have only {counted(largest, 'individual')} "
            f"with calls. Choose K from 1 to {largest}."
        )
    return k


def check_start(start: Start, g: Genotypes, k: int) -> tuple[Floats, Floats]:
    shapes = ((g.n_individuals, k), (k, g.n_frequencies))
    try:
        q, p = (np.array(part, dtype=np.float64) for part in start)
    except (TypeError, ValueError) as error:
        raise AdmixkError(f"init must give two arrays (q0, p0) of shapes {shapes}.") from error
    if (q.shape, p.shape) != shapes:
        raise AdmixkError(f"For K = {k}, init must have shapes {shapes}, not {q.shape, p.shape}.")
    # An earlier fit has NaN for individuals without calls.
    q[np.isnan(q).all(axis=1)] = 1 / k
    return q, p


@dataclass(frozen=True)
class Supervision:
    """The clusters that are known.

    Attributes:
        names: Each cluster's label.
        clusters: Each individual's index in `names`, or -1 if its ancestry is to be estimated.
    """

    names: tuple[str, ...]
    clusters: list[int]

    @staticmethod
    def of(g: Genotypes, labels: Labels) -> "Supervision":
        """Clusters are numbered as their labels first appear, as in ADMIXTURE."""
        given, pop_file = _given_labels(g, labels)
        values = ["" if value is None else str(value).strip() for value in given]
        if len(values) != g.n_individuals:
            raise AdmixkError(
                f"There are {counted(len(values), 'label')} for {counted(g.n_individuals, 'individual')}."
                " Give one for each, after any filters, with - for unknown; or name a column of the sample"
                " sheet."
            )
        names = _cluster_names(values, pop_file)
        if len(names) < 2:
            raise AdmixkError("A supervised fit needs individuals with two or more different labels.")
        if len(names) == len(values) > 2:
            raise AdmixkError(
                f"Every individual has another label ({listing(names, 3)}), as if these were ids. Give only"
                " each one's cluster, with - for unknown."
            )
        cluster_of_name = {name: cluster for cluster, name in enumerate(names)}
        return Supervision(names, [cluster_of_name.get(value, -1) for value in values])

    def check(self, ks: list[int], has_init: bool, method: str) -> None:
        """Refuse settings that a supervised fit cannot have."""
        if ks != [len(self.names)]:
            raise AdmixkError(
                f"The labels name {len(self.names)} clusters ({listing(self.names)}), so K must be"
                f" {len(self.names)}."
            )
        if has_init or method != "newton":
            raise AdmixkError('A supervised fit makes its own start, and needs method="newton".')

    def apply(self, job: Job, g: Genotypes) -> Job:
        """The job with labelled individuals held in their clusters, and the rest starting evenly mixed."""
        k = len(self.names)
        labelled = [row for row, cluster in enumerate(self.clusters) if cluster >= 0]
        q = np.full((len(self.clusters), k), 1 / k)
        q[labelled] = np.eye(k)[np.take(self.clusters, labelled)]
        p = np.tile(even_frequencies(g.calls), (k, 1))
        return replace(job, init=(q, p), labelled=labelled)


def _cluster_names(values: list[str], pop_file: Path | None) -> tuple[str, ...]:
    """The labels that name clusters. One such as NA does if the unknown are plainly marked in another way."""
    distinct = dict.fromkeys(values)
    names = [label for label in distinct if is_label(label)]
    other_marks = distinct.keys() - names
    # In a table, an empty cell may be an individual that it lacks, and so is no choice of a mark.
    is_cluster = "-" in other_marks or bool(pop_file and "" in other_marks)
    for label in filter(DOUBTFUL.__contains__, distinct):
        if not is_cluster and (pop_file or other_marks):
            raise AdmixkError(
                f"{pop_file or 'supervised'}: the label {label} may name a cluster, or mean unknown. Write -"
                f" for each individual that is unknown, and {label} is then read as a cluster's name."
            )
        if is_cluster:
            text = f"The label {label} was taken for a cluster, as - marks those who are unknown."
        else:
            text = f"The label {label} was taken to mean unknown. If it names a cluster, rename it."
        warn(Note("doubtful_label", text))
    return tuple(name for name in names if is_cluster or name not in DOUBTFUL)


def _given_labels(g: Genotypes, labels: Labels) -> tuple[Iterable[Any], Path | None]:
    """With the .pop file, if they come from one."""
    if isinstance(labels, str) and labels in g.individuals:
        return g.individuals[labels], None
    if isinstance(labels, str | PathLike):
        if not Path(labels).is_file():
            columns = listing(g.individuals.columns)
            raise AdmixkError(f"{labels} is neither a file nor a column of the sample sheet ({columns}).")
        return _read_pop(Path(labels), g.n_individuals), Path(labels)
    if not isinstance(labels, Iterable):
        raise AdmixkError("supervised must be a column of the sample sheet, a .pop file or a list of labels.")
    return labels, None


def _read_pop(path: Path, n_individuals: int) -> list[str]:
    """The labels in a .pop file of ADMIXTURE's, which has a line for each individual."""
    # R adds quotes, and a spreadsheet adds empty columns.
    lines = [line.strip(' \t\xa0,;"') for line in read_text(path).removesuffix("\n").split("\n")]
    # A blank line is an individual without a label, unless there are just enough labels without it.
    labels = [line for line in lines if line]
    if len(labels) != n_individuals:
        labels = lines[:n_individuals]
        if len(labels) < n_individuals or any(lines[n_individuals:]):
            raise AdmixkError(
                f"{path} has {counted(len(lines), 'line')} for {counted(n_individuals, 'individual')}. Give a"
                " label on a line for each, after any filters, with - for unknown and no title or header."
            )
    spellings: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        if {"\t", ",", ";"} & set(line):
            raise fault(path, number, f"{line[:40]!r} has several columns. Keep only that of the labels.")
        if line.lower() in UNKNOWN:
            continue
        first = spellings.setdefault(line.lower(), line)
        if line != first:
            raise fault(path, number, f"{line!r} differs from {first!r} only in case. Spell them alike.")
    return labels
