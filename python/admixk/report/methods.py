"""A methods paragraph, from the settings that a result records."""

from typing import Any

from admixk.errors import counted
from admixk.result import SweepResult

HOLDOUTS = {
    "blocks": "long blocks of each individual's adjacent loci",
    "entries": "single genotypes",
    "chromosomes": "whole chromosomes of each individual",
    "individuals": (
        "whole individuals, whose ancestry was then estimated from half their loci and scored on the rest"
    ),
    "explicit": "genotypes of our own choosing",
}
CRITERIA = {
    "delta_k": "delta K (Evanno et al. 2005)",
    "aic": "AIC",
    "bic": "BIC",
    "eigen": "Tracy-Widom tests at the {level:g} level (Patterson et al. 2006)",
    "puechmaille": "the estimators of Puechmaille (2016) at a threshold of {threshold:g}",
    "dic": "the deviance information criterion (Gao et al. 2011)",
    "ln_pd": "ln P(D) (Pritchard et al. 2000)",
    "dirichlet_process": "a Dirichlet process prior (Huelsenbeck & Andolfatto 2007)",
    "baps": "the best partition as in BAPS (Corander et al. 2003)",
    "regularisation": "regularisation as in TESS (Fran\u00e7ois et al. 2006)",
}
INBREEDING = {
    "individual": "an inbreeding coefficient for each individual",
    "cluster": "an inbreeding coefficient for each cluster",
    "individual_selfing": "a selfing rate for each individual",
    "cluster_selfing": "a selfing rate for each cluster",
}
VERDICTS = {
    "unstructured": "no structure",
    "clusters": "discrete clusters",
    "cline": "a continuous gradient rather than discrete clusters",
    "clusters_and_cline": "both discrete clusters and continuous gradients",
    "unclear": "that the data cannot tell discrete clusters from a gradient",
}


def _joined(items: list[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else items[0]


def _range(ks: list[int]) -> str:
    return (
        f"K = {ks[0]} to {ks[-1]}"
        if len(ks) == ks[-1] - ks[0] + 1 > 2
        else f"K = {_joined(list(map(str, ks)))}"
    )


def paragraph(result: SweepResult) -> str:
    info, settings = result.info, result.info["settings"]
    tool = f"admixk {info['package_version']}"
    if "imported" in settings:
        sentences = [f"We summarised {info['input']['layout']} at {_range(settings['k'])} with {tool}."]
        if result.criteria["delta_k"].count():
            sentences.append("Delta K followed Evanno et al. (2005).")
    else:
        sentences = [*_fitting(result, settings, tool), *_choosing(result, settings), *_diagnosing(result)]
    return " ".join(sentences + _matching(result, settings))


def _matching(result: SweepResult, settings: dict[str, Any]) -> list[str]:
    # Clusters that were given their starts keep the caller's numbers.
    across_k = len(result.fits) > 1 and settings.get("init") != "explicit"
    if result.modes["runs"].sum() > len(result.fits):
        return [
            f"Clusters were matched across runs{' and values of K' if across_k else ''}, and runs were"
            " grouped into modes by the similarity of Behr et al. (2016)."
        ]
    return ["Clusters were matched across values of K."] if across_k else []


def _fitting(result: SweepResult, settings: dict[str, Any], tool: str) -> list[str]:
    source = result.info["input"]
    filters = [f"{step['step'].replace('_', ' ')} ({step['setting']})" for step in result.info["filters"]]
    size = f"{counted(source['n_individuals'], 'individual')} at {counted(source['n_loci'], 'locus', 'loci')}"
    optimiser = (
        "block Newton steps (Alexander et al. 2009)" if settings["method"] == "newton" else "the EM algorithm"
    )
    starts = (
        f"keeping the best of {settings['starts']} starts" if settings["starts"] > 1 else "from one start"
    )
    starts += " of our own choosing" if settings["init"] == "explicit" else ""
    sentences = [
        f"We analysed {size} with {tool}"
        + (f", after these filters: {_joined(filters)}." if filters else "."),
        (
            "The admixture model of Pritchard et al. (2000) was fitted by maximum likelihood, with"
            f" {optimiser}, at {_range(settings['k'])}, {starts} (seed {settings['seed']})."
        ),
    ]
    if capped := result.criteria["capped_runs"].sum():
        cap = "the cap" if settings["iterations"] is None else counted(settings["iterations"], "iteration")
        sentences.append(f"{counted(int(capped), 'run')} stopped at {cap}, unconverged.")
    if settings["supervised"]:
        sentences.append("Individuals of known origin were held in their clusters.")
    if settings["folds"]:
        sentences.append(
            f"{settings['folds']}-fold cross-validation hid {HOLDOUTS[settings['holdout']]}, with "
            f"{settings['shrink']:g} pseudo-counts per allele in the folds' fits."
        )
    if settings["bootstrap"]:
        sentences.append(
            f"Standard errors of ancestry came from {settings['bootstrap']} bootstrap samples of blocks of"
            " loci."
        )
    return sentences


def _choosing(result: SweepResult, settings: dict[str, Any]) -> list[str]:
    picks, sentences = {name for name, k, _ in result.choices.iter_rows() if k}, []
    if len(settings["k"]) > 1:
        how = ", of the values fitted, by" if "was not fitted" in result.recommendation else " as"
        sentences.append(
            f"We chose K = {result.recommended_k}{how} the larger of two counts: one more than the"
            " principal components clearly above noise, and the K of highest marginal likelihood under a"
            " mixture with correlated allele frequencies (Falush et al. 2003)."
        )
        if others := [text.format(**settings) for name, text in CRITERIA.items() if name in picks]:
            sentences.append(f"We compared that with {_joined(others)}.")
    if "chains" in result.tables:
        sweeps = result.tables["chains"]["sweeps"].to_list()
        length = f"{min(sweeps):,}" + (f" to {max(sweeps):,}" if max(sweeps) > min(sweeps) else "")
        model = [
            f"{'' if settings['admixture'] else 'no '}admixture",
            f"{settings['frequencies']} frequencies",
        ]
        model += [f"{INBREEDING[settings['inbreeding']]} (Gao et al. 2007)"] if settings["inbreeding"] else []
        sentences.append(
            f"The Gibbs sampler had {_joined(model)}, and ran {counted(settings['chains'], 'chain')} of"
            f" {length} sweeps at each K, discarding the first quarter."
        )
    return sentences


def _diagnosing(result: SweepResult) -> list[str]:
    if (diagnosis := result.diagnosis) is None or "tests" not in diagnosis.evidence:
        return []
    spatial = (
        ", and of jumps in genetic against geographic distance," if "pairs" in diagnosis.evidence else ""
    )
    sentences = [f"Tests of the shape of the ordination{spatial} indicated {VERDICTS[diagnosis.verdict]}."]
    if "layers" in diagnosis.evidence:
        sentences.append(
            "The spatial and non-spatial models of conStruct (Bradburd et al. 2018) were compared on held-out"
            " loci, at their posterior modes."
        )
    return sentences
