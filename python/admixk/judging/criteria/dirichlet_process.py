"""The posterior of K under a Dirichlet process, as in Structurama (Huelsenbeck & Andolfatto 2007)."""

from collections import Counter

import numpy as np

from admixk.judging.criteria.criterion import Choice, Findings, GenotypeCriterion, Inputs, Name

# The cap on a chain's length. A judgement, which bounds the time of a chain that never settles.
MAX_SWEEPS = 2048
# No concentration expects exactly one cluster, or one for each individual, so both are approached to within
# this. A judgement: any small number would do.
MARGIN = 0.01


def concentration_for(expected_clusters: float, n_individuals: int) -> float:
    """The theta at which the prior's mean number of clusters, the sum of theta / (theta + i), is as given."""
    from scipy.optimize import brentq

    target = min(max(expected_clusters, 1 + MARGIN), n_individuals - MARGIN)
    i = np.arange(n_individuals)

    def excess_clusters(log_theta: float) -> float:
        return float((1 / (1 + i * np.exp(-log_theta))).sum() - target)

    return float(np.exp(brentq(excess_clusters, -30, 30)))


def measure(inputs: Inputs) -> Findings:
    options = inputs.options
    ks = list(inputs.ancestries)
    n_individuals = len(inputs.partitioned.rows)
    concentration = None
    if options.expected_clusters is not None and n_individuals > 1:
        concentration = concentration_for(options.expected_clusters, n_individuals)

    # One chain starts from the fewest clusters and one from the most, so that poor mixing shows. Each is
    # returned as its number of clusters at every draw.
    starting_ks = sorted({ks[0], ks[-1]})
    chains = inputs.partition(
        "dirichlet_process", starting_ks, options.pseudocount, concentration, MAX_SWEEPS
    )
    max_k = max(ks[-1], *map(max, chains))
    posterior = np.zeros(max_k + 1)
    for chain in chains:
        posterior += np.bincount(chain, minlength=max_k + 1) / len(chain) / len(chains)

    k = int(posterior.argmax())
    note = f"Its posterior probability is {posterior[k]:.2f}."
    modes = [Counter(chain).most_common(1)[0][0] for chain in chains]
    if len(set(modes)) > 1:
        note += f" Chains from few and from many clusters preferred {modes[0]} and {modes[1]}."
    choice = Choice(k, note + inputs.data_note)
    return Findings({"dirichlet_process": choice}, columns={"dirichlet_process": posterior[ks]})


CRITERION = GenotypeCriterion(
    names={
        "dirichlet_process": Name(
            "Dirichlet process", "a Dirichlet process prior", citation="dirichlet_process"
        )
    },
    measure=measure,
    cost="costly",
    options=("pseudocount", "expected_clusters"),
)
