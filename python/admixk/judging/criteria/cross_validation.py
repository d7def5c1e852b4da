"""Cross-validation error: the mean over folds of the hidden calls' mean negative log-likelihood."""

from admixk.judging.criteria.criterion import (
    Choice,
    Evidence,
    Findings,
    Name,
    RunsCriterion,
    deviations,
    k_with_least,
    means,
)


def assess(evidence: Evidence) -> Findings:
    errors = evidence.of_folds("cv_error")
    k = k_with_least(evidence.ks, means(errors))
    # A single fold has no others to vary against, so its parts stand in for them.
    replicates = [evidence.optimism[at] for at in evidence.ks] if len(errors[0]) == 1 else errors
    # Every K has the same folds, so differences within folds are less noisy than the errors themselves.
    at_best = replicates[evidence.ks.index(k) if k else 0]
    differences = [at_k - at_best for at_k in replicates]
    columns = {
        "cv_error": means(errors),
        "cv_se": deviations(replicates, of_mean=True),
        "cv_error_admixture": means(evidence.of_folds("cv_error_admixture")),
        "cv_paired_se": deviations(differences, of_mean=True),
    }
    note = "The lowest error on hidden calls." if k else "Cross-validation was skipped."
    return Findings({"cv": Choice(k, note)}, columns=columns)


CRITERION = RunsCriterion(
    names={"cv": Name("cross-validation", "the cross-validation error")},
    assess=assess,
)
