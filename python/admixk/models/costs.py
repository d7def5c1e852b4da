"""What a sweep will cost in memory and time, and how many runs can be under way at once."""

import math
from dataclasses import dataclass

from admixk import _core
from admixk.arguments import number
from admixk.errors import LOGGER, counted
from admixk.io.formats.plink import bytes_for
from admixk.models.options import Options
from admixk.models.pca import subsample
from admixk.models.runs import Job
from admixk.work import memory
from admixk.work.memory import SLACK, Room, Shape, find_room

# The sizes here are rough allowances for what Python holds. The benchmark `estimates` checks their total.
FLOAT_BYTES = 8
# SciPy and matplotlib, which are loaded on the way, and the small arrays of the diagnosis and the report.
LIBRARY_BYTES = 110e6
# A row of the table of loci.
LOCUS_BYTES = 100
# An individual's rows in the tables of the screen and the report.
INDIVIDUAL_BYTES = 1000
# The posterior of one individual's ancestry in one cluster.
POSTERIOR_ROW_BYTES = 250
# The screen and the answer hold about this many square float64 matrices of their individuals.
ANSWER_MATRICES = 18
# The core stores a genotype's three likelihoods in this many bytes.
LIKELIHOOD_BYTES = 2

# Usual efforts, which only set the estimate of the time that is left. The unit is a pass for one cluster.
# A sweep of the Gibbs sampler takes this much more than a pass, for its random draws.
EFFORT_OF_DRAWS = 7
PASSES_PER_RUN = {"start": 30, "fold": 10}
SWEEPS_PER_EFFECTIVE_DRAW = 40


def chain_names(k: int, count: int) -> list[str]:
    return [f"k{k}.chain{number}" for number in range(1, count + 1)]


def replicate_names(count: int) -> list[str]:
    return [f"replicate{number}" for number in range(1, count + 1)]


def chain_bytes(shape: Shape, k: int) -> int:
    """In place of likelihoods, a chain reads haploid calls."""
    if not shape.has_likelihoods:
        return _core.bytes_for_chain(shape, k)
    haploid = shape._replace(other_snps=shape.loci, has_likelihoods=False)
    return _core.bytes_for_chain(haploid, k) + bytes_for(shape.n * shape.loci)


def copy_bytes(calls: _core.Calls) -> int:
    """The size of a copy of all individuals."""
    if calls.has_likelihoods:
        return LIKELIHOOD_BYTES * calls.n_individuals * calls.n_loci
    return calls.bytes_for_copy(calls.n_individuals)


def pedigree_bytes(shape: Shape, k: int, gensback: int) -> int:
    """With USEPOPINFO, a chain's draws also have a probability for each source and generation."""
    return _core.bytes_for_draws(shape, k * (gensback + 1))


@dataclass(frozen=True)
class Workload:
    """All that a sweep or a fit will compute.

    Attributes:
        chains: The Gibbs sampler's options, if it is to run.
        replicates: Those of the bootstrap.
        judges: Whether the screen and the answer come first, and criteria and a report may follow.
        copied_bytes: Those of any copy in memory of the calls of the individuals that are fitted.
    """

    shape: Shape
    jobs: list[Job]
    precision: str
    chains: Options | None = None
    replicates: int = 0
    judges: bool = False
    copied_bytes: int = 0

    @property
    def ks(self) -> list[int]:
        return sorted({job.k for job in self.jobs})

    def require_memory(
        self, threads: int, allowed: float | None, is_remote: bool = False
    ) -> tuple[Room, int]:
        """The memory that is free, and how many runs it allows here at once. Too little is an error.

        Args:
            allowed: The user's limit in gigabytes, if any.
            is_remote: Whether the runs go to an executor, so that none is made here.
        """
        allowed_bytes = None if allowed is None else int(1e9 * number("memory", allowed, 1e-3, 1e9))
        room = find_room(allowed_bytes)
        at_once = 0 if is_remote else self._useful_at_once(threads)
        while at_once > 1 and self.memory(threads, at_once) > room.free:
            at_once -= 1
        memory.require(
            self.memory(threads, at_once),
            room,
            f"Fitting {self.shape.n:,} individuals x {self.shape.loci:,} loci at K = {self.ks[-1]}",
            "It would help to use a smaller K, fewer starts or threads, or fewer loci (--thin, --ld-r2), or"
            " to ask for more memory. If more is in fact free, say how much with --memory (memory= in"
            " Python).",
        )
        return room, at_once

    def fit_to_memory(self, threads: int, allowed: float | None, is_remote: bool = False) -> int:
        """How many runs may be under way at once. It logs what they need."""
        room, at_once = self.require_memory(threads, allowed, is_remote)
        needed = memory.size(room.held + self.memory(threads, at_once))
        available = memory.size(room.held + room.free)
        if at_once:
            runs = f"{counted(at_once, 'run')} at a time, on {counted(threads, 'thread')}."
        else:
            runs = f"Each run needs up to {memory.size(SLACK * self._largest_task(threads))} on a worker."
        LOGGER.info("This needs about %s of memory, of %s available. %s", needed, available, runs)
        return max(at_once, 1)

    def memory(self, threads: int, at_once: int) -> float:
        """The bytes needed beyond those already held, with that many runs at a time in this process."""
        # The answer comes first, then the fits, and then their summaries. Only results carry over.
        later = self._for_results() + max(self._for_runs(threads, at_once), self._for_summaries())
        return SLACK * max(self._for_answer(), later)

    def efforts(self) -> dict[str, float]:
        """The relative time of each task, by its name."""
        # Principal axes take about as long as one cluster of a start.
        efforts: dict[str, float] = {job.axes: PASSES_PER_RUN["start"] for job in self.jobs if job.axes}
        for job in self.jobs:
            passes = PASSES_PER_RUN[job.role] if job.k > 1 else 1
            efforts[job.name] = passes * job.k
        if self.chains:
            sweeps = self.chains.sweeps or SWEEPS_PER_EFFECTIVE_DRAW * self.chains.effective_size
            for k in self.ks:
                chain_effort = sweeps * (EFFORT_OF_DRAWS + k)
                efforts |= dict.fromkeys(chain_names(k, self.chains.chains), chain_effort)
        # The bootstrap is at the recommended K, which is not yet known. A replicate is as quick as a fold.
        middle_k = self.ks[len(self.ks) // 2]
        return efforts | dict.fromkeys(replicate_names(self.replicates), PASSES_PER_RUN["fold"] * middle_k)

    def _useful_at_once(self, threads: int) -> int:
        """Small data get a run on each thread. Large data get one run, which uses all the threads."""
        is_large = self.shape.n * self.shape.loci > _core.LARGE_DATA
        n_chains = len(self.ks) * self.chains.chains if self.chains else 0
        n_tasks = max(len(self.jobs), n_chains)
        return min(1 if is_large else threads, n_tasks)

    def _for_answer(self) -> float:
        if not self.judges:
            return 0
        n_sampled = min(self.shape.n, subsample.MAX_INDIVIDUALS)
        matrices = ANSWER_MATRICES * FLOAT_BYTES * n_sampled**2
        n_genotypes = n_sampled * min(self.shape.columns, subsample.MAX_LOCI)
        calls = bytes_for(n_genotypes)
        if self.shape.has_likelihoods:
            calls += LIKELIHOOD_BYTES * n_genotypes
        return matrices + calls + INDIVIDUAL_BYTES * self.shape.n + LIBRARY_BYTES

    def _for_results(self) -> int:
        """What is held to the end: every start's Q, each K's best P, the tables and any copies of calls."""
        shape = self.shape
        total = self._for_every_q() + FLOAT_BYTES * shape.columns * sum(self.ks) + LOCUS_BYTES * shape.loci
        if self.chains:
            total += POSTERIOR_ROW_BYTES * shape.n * sum(self.ks)
        total += self.copied_bytes
        if shape.has_likelihoods:
            # The likeliest genotypes, from which Fst comes.
            total += bytes_for(shape.n * shape.loci)
        return total + _core.bytes_for_packing(shape)

    def _for_runs(self, threads: int, at_once: int) -> int:
        """Two copies of the principal axes that runs start from, the runs themselves, and chains' draws."""
        n_axes = {job.axes: _core.axes_for(job.k) for job in self.jobs if job.axes}
        total = 2 * FLOAT_BYTES * self.shape.n * sum(n_axes.values())
        if at_once:
            # Each fold has its own view of the data, and all starts share one.
            views = {job.number if job.role == "fold" else 0 for job in self.jobs}
            total += len(views) * _core.bytes_for_view(self.shape, self.precision)
            total += at_once * self._largest_task(math.ceil(threads / at_once))
        if self.chains:
            total += 2 * self.chains.chains * _core.bytes_for_draws(self.shape, self.ks[-1])
        if self.chains and self.chains.usepopinfo:
            total += 2 * self.chains.chains * pedigree_bytes(self.shape, self.ks[-1], self.chains.gensback)
        return total

    def _for_summaries(self) -> float:
        """Matching clusters copies each start's Q, and renumbering them copies each P."""
        copies_of_q = 3 * self._for_every_q()
        copies_of_p = FLOAT_BYTES * self.shape.columns * (sum(self.ks) + 2 * self.ks[-1])
        report = INDIVIDUAL_BYTES * self.shape.n + LIBRARY_BYTES if self.judges else 0
        return copies_of_q + copies_of_p + report

    def _for_every_q(self) -> int:
        return FLOAT_BYTES * self.shape.n * sum(job.k for job in self.jobs if job.role == "start")

    def _largest_task(self, threads: int) -> int:
        k = self.ks[-1]
        sizes = [_core.bytes_for_run(self.shape, k, self.precision, threads)]
        if self.jobs[-1].axes:
            sizes.append(_core.bytes_for_axes(self.shape, k, self.precision, threads))
        if self.chains:
            sizes.append(chain_bytes(self.shape, k))
        return max(sizes)
