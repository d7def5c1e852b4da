"""AIC and BIC.

N individuals at loci with J alleles take N (K - 1) + K sum(J - 1) parameters. BIC's sample size is the
number of called genotypes.
"""

import math

import numpy as np

from admixk.judging.criteria.criterion import Choice, Evidence, Findings, Name, RunsCriterion, k_with_least


def assess(evidence: Evidence) -> Findings:
    k = np.array(evidence.ks)
    parameters = evidence.n_individuals * (k - 1) + evidence.n_free_frequencies * k
    deviance = -2 * evidence.best("log_likelihood")
    aic = deviance + 2 * parameters
    bic = deviance + math.log(evidence.n_genotypes) * parameters
    choices = {
        "aic": Choice(k_with_least(evidence.ks, aic), "The lowest AIC, a light penalty."),
        "bic": Choice(k_with_least(evidence.ks, bic), "The lowest BIC, a heavy penalty."),
    }
    return Findings(choices, columns={"parameters": parameters, "aic": aic, "bic": bic})


CRITERION = RunsCriterion(
    names={"aic": Name("AIC", "AIC"), "bic": Name("BIC", "BIC")},
    assess=assess,
)
