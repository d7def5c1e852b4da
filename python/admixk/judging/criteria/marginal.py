"""The marginal likelihood of a mixture without admixture.

The answer computes it where loci are few (see `answer/few_loci.py`), and this criterion only reports it.
"""

import math

import numpy as np

from admixk.judging.answer.few_loci import MAX_FREQUENCIES, best_k
from admixk.judging.criteria.criterion import Choice, Findings, GenotypeCriterion, Inputs, Name


def measure(inputs: Inputs) -> Findings:
    mixtures = inputs.assessment.mixtures
    scores = np.array([mixtures[k].score if k in mixtures else math.nan for k in inputs.ancestries])
    if mixtures:
        choice = Choice(best_k(mixtures), "The highest marginal likelihood, with correlated frequencies.")
    else:
        choice = Choice(
            None, f"It is computed only for calls with {MAX_FREQUENCIES} free allele frequencies or fewer."
        )
    return Findings({"evidence": choice}, columns={"log_evidence": scores})


CRITERION = GenotypeCriterion(names={"evidence": Name("marginal likelihood")}, measure=measure, cost="cheap")
