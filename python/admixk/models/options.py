"""The settings of the criteria and samplers."""

from dataclasses import dataclass, fields
from typing import Any

from admixk import _core
from admixk.arguments import number, one_of, whole_number
from admixk.errors import AdmixkError, listing

# Each model of inbreeding, with the parameter that it estimates and what has a value of that.
INBREEDING = {
    "individual": ("inbreeding", "individual"),
    "cluster": ("inbreeding", "cluster"),
    "individual_selfing": ("selfing_rate", "individual"),
    "cluster_selfing": ("selfing_rate", "cluster"),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """The settings of the criteria and the sampler, which `sweep` and `sample` take by name."""

    inbreeding: bool | str = False
    """Gibbs: a coefficient for each "individual" (as with True) or "cluster", or selfing rates, as
    "individual_selfing" or "cluster_selfing"."""
    admixture: bool = True
    """Gibbs: whether an individual can descend from several clusters."""
    frequencies: str | None = None
    """Gibbs: "independent", or "correlated" for the F model. The default is the first, except with
    usepopinfo or locprior."""
    usepopinfo: str | None = None
    """Gibbs: STRUCTURE's USEPOPINFO, which finds migrants. It names the sample sheet's column of populations,
    and their number is K."""
    migrprior: float = 0.01
    """usepopinfo: the prior probability that an individual is, or descends from, an immigrant."""
    gensback: int = 2
    """usepopinfo: how many generations back that immigrant can be."""
    pfrompopflagonly: bool = False
    """usepopinfo: estimate the allele frequencies only from individuals with a label."""
    locprior: str | None = None
    """Gibbs: STRUCTURE's LOCPRIOR, for weak structure. It names the sample sheet's column of locations."""
    chains: int = 4
    """Gibbs: chains for each K."""
    effective_size: float = 50
    """Gibbs: a chain stops when its log-likelihood has this effective sample size."""
    sweeps: int | None = None
    """Gibbs: the exact length of each chain instead, of which a quarter is burn-in."""
    level: float = 0.01
    """eigen: the significance level."""
    pseudocount: float = 1.0
    """dirichlet_process and regularisation: the prior count of each allele."""
    expected_clusters: float | None = None
    """dirichlet_process: fixes the concentration, so that the prior expects this many."""
    interaction: float = 0.6
    """regularisation: how strongly neighbours are drawn to one cluster."""
    threshold: float = 0.5
    """puechmaille: the ancestry above which a population belongs to a cluster."""

    def __post_init__(self) -> None:
        # The checks return Python's numbers, which unlike NumPy's can be written as JSON.
        checked: dict[str, object] = {}
        if self.inbreeding is True:
            checked["inbreeding"] = "individual"
        elif self.inbreeding is not False:
            one_of("inbreeding", self.inbreeding, list(INBREEDING))
        if not isinstance(self.admixture, bool):
            raise AdmixkError(f"admixture must be True or False, not {self.admixture!r}.")
        if self.frequencies is None:
            # Flat priors overstate how much close populations differ. With many loci, usepopinfo then takes
            # everybody for a migrant's descendant, and locprior misses the weak structure that it is for.
            checked["frequencies"] = "correlated" if self.usepopinfo or self.locprior else "independent"
        else:
            one_of("frequencies", self.frequencies, ["independent", "correlated"])
        checked["migrprior"] = number("migrprior", self.migrprior, 0, 1)
        checked["gensback"] = whole_number("gensback", self.gensback, 0, 10)
        self._check_priors()
        checked["chains"] = whole_number("chains", self.chains, 1, 1000)
        checked["effective_size"] = number("effective_size", self.effective_size, 1, 1e6)
        if self.sweeps is not None:
            checked["sweeps"] = whole_number("sweeps", self.sweeps, _core.MIN_SWEEPS, 10**9)
        checked["level"] = number("level", self.level, 1e-12, 0.5)
        checked["pseudocount"] = number("pseudocount", self.pseudocount, 1e-4, 100)
        if self.expected_clusters is not None:
            checked["expected_clusters"] = number("expected_clusters", self.expected_clusters, 1, 1000)
        checked["interaction"] = number("interaction", self.interaction, 0, 10)
        checked["threshold"] = number("threshold", self.threshold, 0, 1)
        # The record is frozen, so its fields cannot be assigned.
        vars(self).update(checked)

    def _check_priors(self) -> None:
        for name in ("usepopinfo", "locprior"):
            column = getattr(self, name)
            if column is not None and not (isinstance(column, str) and column):
                raise AdmixkError(f'{name} must name a column of the sample sheet, as {name}="population".')
        if not isinstance(self.pfrompopflagonly, bool):
            raise AdmixkError(f"pfrompopflagonly must be True or False, not {self.pfrompopflagonly!r}.")
        if self.usepopinfo and self.locprior:
            raise AdmixkError("usepopinfo and locprior are two priors for the same ancestry. Give only one.")
        if self.usepopinfo and self.inbreeding:
            raise AdmixkError(
                "usepopinfo takes mating within a population to be random. Leave out inbreeding."
            )
        for name in ("migrprior", "gensback", "pfrompopflagonly"):
            if not self.usepopinfo and getattr(self, name) != getattr(Options, name):
                raise AdmixkError(f"{name} is a setting of usepopinfo. Give that too, with a column's name.")

    @staticmethod
    def parse(settings: dict[str, Any]) -> "Options":
        unknown = [name for name in settings if name not in NAMES]
        if unknown:
            raise AdmixkError(
                f"There is no setting {listing(unknown)}. Those of the criteria are {listing(NAMES, 20)}."
            )
        return Options(**settings)


NAMES = [field.name for field in fields(Options)]
# The sampler's settings come first.
GIBBS_OPTIONS = tuple(NAMES[: NAMES.index("level")])
