"""Notes from fits, principal components, spatial models and projections."""

from typing import NamedTuple

from admixk.errors import counted, listing


class FitCapped(NamedTuple):
    k: int
    iterations: int

    @property
    def text(self) -> str:
        return f"The fit at K = {self.k} stopped at its cap of {self.iterations} iterations, unconverged."


class RunsCapped(NamedTuple):
    """Runs that did not converge. `ks` has the K of each."""

    ks: list[int]

    @property
    def text(self) -> str:
        where = listing(sorted(set(self.ks)))
        return f"{counted(len(self.ks), 'run')} stopped at the cap of iterations, unconverged (K = {where})."


class SamplerNotShown(NamedTuple):
    """A model that only the Gibbs sampler fits was asked for, but its ancestry could not be given."""

    is_supervised: bool

    @property
    def text(self) -> str:
        reason = "it takes no labels" if self.is_supervised else "it did not run (see the choice dic)"
        return f"The ancestry is that of maximum likelihood, not of the sampler's model, because {reason}."


class OneCopyUsed(NamedTuple):
    """A model that needs calls was given genotype likelihoods."""

    subject: str = "It"

    @property
    def text(self) -> str:
        return f"{self.subject} needs calls, so it used one random allele copy of each likeliest genotype."


class MixedProcessors(NamedTuple):
    instruction_sets: list[str]

    @property
    def text(self) -> str:
        kinds = listing(self.instruction_sets)
        return f"Runs were made on different kinds of CPU ({kinds}), so their last digits vary."


class UsedSomeLoci(NamedTuple):
    n_used: int
    n_varying: int

    @property
    def text(self) -> str:
        return f"It used {self.n_used:,} unlinked loci of the {self.n_varying:,} that vary."


class UsedSomeIndividuals(NamedTuple):
    n_used: int
    n_individuals: int

    @property
    def text(self) -> str:
        return f"It used {self.n_used:,} of the {self.n_individuals:,} individuals."


class UsedSubsample(NamedTuple):
    n_individuals: int
    n_loci: int
    is_diagnosis: bool = False

    @property
    def text(self) -> str:
        subject = "The diagnosis" if self.is_diagnosis else "It"
        return f"{subject} used {self.n_individuals:,} individuals and {self.n_loci:,} unlinked loci."


class Pooled(NamedTuple):
    n_samples: int

    @property
    def text(self) -> str:
        return f"It pooled the individuals into {self.n_samples} samples."


class SpatialModelsUsed(NamedTuple):
    n_samples: int
    n_loci: int

    @property
    def text(self) -> str:
        return f"The spatial models used {self.n_samples} pooled samples and {self.n_loci:,} loci."


class SpatialModelSkipped(NamedTuple):
    """`error` is the message with which conStruct or SpaceMix refused the data."""

    error: str

    @property
    def text(self) -> str:
        return f"A spatial model was skipped. {self.error}"


class LayersSupported(NamedTuple):
    n_layers: int
    is_spatial: bool

    @property
    def text(self) -> str:
        kind = "with" if self.is_spatial else "without"
        layers = counted(self.n_layers, "layer")
        return f"On held-out loci, conStruct supports {layers} {kind} isolation by distance."


class LociMatched(NamedTuple):
    """`tally` has each way of matching or failing to, with its number of loci."""

    tally: list[tuple[str, int]]
    n_used: int

    def ways(self) -> str:
        return ", ".join(f"{count:,} {way}" for way, count in self.tally)

    @property
    def text(self) -> str:
        return f"Loci were matched to the reference so: {self.ways()}. It used {self.n_used:,}."


class ReferenceLacksK(NamedTuple):
    k: int
    supported_k: int

    @property
    def text(self) -> str:
        return (
            f"The projection is on K = {self.k}, but the reference's genotypes support"
            f" K = {self.supported_k}, which it did not fit."
        )


class LociMatchedByNumber(NamedTuple):
    @property
    def text(self) -> str:
        return "The loci have no ids but their numbers, so they were matched in order."


class AllelesUnnamed(NamedTuple):
    @property
    def text(self) -> str:
        return "The alleles have no names, so both data sets were taken to count the same one at each locus."


class ReferenceLociUnnamed(NamedTuple):
    reference: str

    @property
    def text(self) -> str:
        assumed = "they were taken to be the new data's, in order"
        return f"{self.reference} names no loci, so {assumed}. --loci checks that."
