"""A methods paragraph and its references, from what a result records of the rule that ran."""

import tomllib
from dataclasses import asdict
from importlib.resources import files
from typing import NamedTuple

from admixk import _core
from admixk.data.low_depth import note_one_copy
from admixk.errors import counted
from admixk.io.dataset import FAILED_FILTER
from admixk.judging import criteria
from admixk.judging.answer.levels import MAIN_SHARE, MIN_STEP, MIN_TOLD_APART
from admixk.judging.criteria.criterion import SCORES, least_sd
from admixk.models.options import Options
from admixk.output.report.figures import compared_k
from admixk.output.wording import choice, screen, verdict
from admixk.plot.migration import describe_surface
from admixk.results import phrases
from admixk.results.answer import Answer, Grounds
from admixk.results.phrases import joined
from admixk.results.provenance import Settings
from admixk.results.result import Result

REFERENCES = tomllib.loads(files("admixk.output.report").joinpath("references.toml").read_text("utf-8"))
# What each kind of cross-validation hides.
HOLDOUTS = {
    "blocks": "long blocks of each individual's adjacent loci",
    "entries": "single genotypes",
    "chromosomes": "whole chromosomes of each individual",
    "individuals": (
        "whole individuals, whose ancestry was then estimated from half their loci and scored on the rest"
    ),
    "explicit": "genotypes of our own choosing",
}
# What each filter of `qc` did, from its setting.
FILTERS = {
    "min_depth": "a depth of at least {} in each genotype",
    "max_depth": "a depth of at most {} in each genotype",
    "min_gq": "a genotype quality of at least {}",
    "keep": "only the individuals in {}",
    "remove": "none of the individuals in {}",
    "chromosomes": "only the contigs in {}",
    "exclude_chromosomes": "none of the contigs in {}",
    FAILED_FILTER: "no records that failed the VCF's FILTER ({})",
    "max_individual_missing": "a share of at most {} missing in each individual",
    "max_locus_missing": "a share of at most {} missing at each locus",
    "min_mac": "a minor allele count of at least {}",
    "min_maf": "a minor allele frequency of at least {}",
    "one_per_rad_locus": "one SNP per RAD locus",
    "thin": "at least {} bp between loci",
    "ld_r2": "LD pruning at an r² of {}",
}
# The rule that gave K, in words that follow "K = 3 is".
BASES = {
    "evidence": "that favoured by the marginal likelihood of a mixture with correlated allele frequencies",
    "gradient": "not a count of populations, and only marks the two ends of a gradient",
    "populations": "the number of sampled populations that the components told apart, in that at least"
    f" {MIN_TOLD_APART:.0%} of the members of each lay nearest to it, not counting mixtures of others",
    "step": f"one more than the components before the last fall in signal by a factor of {MIN_STEP:g}"
    " or more",
    "distinct_groups": "the number of groups on the strongest components, and of smaller ones that differed"
    " as much",
    "main_axes": "one more than the main components: the first two of those, and any others with about"
    f" {MAIN_SHARE:.0%} of the first one's signal or more, unless faint or of very low Fst",
    "no_axis": "a single population, as no component showed more than noise or a few relatives would",
}
VERDICTS = {
    "unstructured": "no structure",
    "clusters": "distinct sources, or mixtures of them",
    "cline": "a continuous gradient rather than discrete clusters",
    "clusters_and_cline": "both discrete clusters and continuous gradients",
    "unclear": "no one kind of structure",
}


class Methods(NamedTuple):
    """Text for a paper's methods, with a line for each subject, and the references that it cites."""

    paragraph: str
    references: list[str]


class Citations:
    """Makes the citations of one text, and remembers them for its list of references."""

    def __init__(self) -> None:
        self._cited: set[str] = set()

    def __call__(self, key: str) -> str:
        """Such as "(Evanno et al. 2005)", for a key of `references.toml`."""
        self._cited.add(key)
        return f"({REFERENCES[key]['cited_as']})"

    def in_full(self) -> list[str]:
        return [work["in_full"] for key, work in REFERENCES.items() if key in self._cited]


def describe(result: Result) -> Methods:
    settings = result.provenance.settings
    cite = Citations()
    tool = f"admixk {result.provenance.package_version}"
    on_k = []
    if settings.imported:
        sentences = [
            f"We summarised {result.provenance.source.layout} at {_describe_ks(settings.k)} with {tool}."
        ]
        if "delta_k" in choice.picks(result):
            floor = least_sd(settings.imported)
            sentences.append(
                f"We computed Evanno's ΔK {cite('delta_k')}, with the runs' SD floored at {floor:g}."
            )
        if "elbow" in choice.picks(result):
            sentences.append("The runs agreed, so we compared the second differences of their likelihoods.")
        for key in SCORES.keys() & choice.picks(result):
            sentences.append(f"We compared values of K by its {SCORES[key].label}.")
    else:
        sentences = [
            _data(result, tool),
            *_screening(result, cite),
            *_fitting(result, settings, cite),
            *_sampling(result, settings, cite),
        ]
        on_k = [*_answering(result, cite), *_comparing(result, settings, cite)]
    sentences += _matching(result, settings, cite)
    after_k = [*_checking(result, cite), *_divergence(result, cite), *_populations(result, cite)]
    return Methods("\n".join(" ".join(part) for part in (sentences, on_k, after_k) if part), cite.in_full())


def _describe_ks(ks: list[int]) -> str:
    """Such as "K = 1 to 6", or "K = 1, 2 and 5"."""
    has_no_gaps = len(ks) == ks[-1] - ks[0] + 1
    if has_no_gaps and len(ks) > 2:
        return f"K = {ks[0]} to {ks[-1]}"
    return f"K = {joined(ks, len(ks))}"


def _data(result: Result, tool: str) -> str:
    source = result.provenance.source
    individuals = counted(source.n_individuals, "individual")
    loci = counted(source.n_loci or 0, "locus", "loci")
    filters = [FILTERS[step["step"]].format(step["setting"]) for step in result.provenance.filters]
    filtered = f", after these filters: {'; '.join(filters)}" if filters else ""
    kind = "genotype likelihoods of " if source.has_likelihoods else ""
    return f"We analysed {kind}{individuals} at {loci} with {tool}{filtered}."


def _screening(result: Result, cite: Citations) -> list[str]:
    if not result.provenance.settings.screen:
        return []
    rule = (
        "Before any fit we screened for duplicates and such relatives as the markers can show, pruned"
        f" greedily by KING-robust kinship {cite('king')}; for groups of up to three outlying individuals;"
        " for loci that alone carry an axis of variation; and for individuals whose low depth makes one."
    )
    if result.provenance.source.has_likelihoods:
        rule += (
            " Kinship came from the likeliest genotypes, corrected for the heterozygotes that few reads hide,"
            " at a rate estimated from each individual's own likelihoods."
        )
    if result.set_aside.is_empty():
        return [rule, "Nothing was set aside."]
    by_reason = result.set_aside.partition_by("reason")
    counts = joined(screen.tally(rows) for rows in by_reason)
    return [rule, f"This kept {counts} out of the fits.", screen.estimates(result)]


def _fitting(result: Result, settings: Settings, cite: Citations) -> list[str]:
    is_newton = settings.optimiser.method == "newton"
    optimiser = f"block Newton steps {cite('admixture')}" if is_newton else "the EM algorithm"
    starts = f"keeping the best of {settings.starts} starts" if settings.starts > 1 else "from one start"
    chosen = " of our own choosing" if settings.init == "explicit" else ""
    sentences = [
        f"The admixture model {cite('structure')} was fitted by maximum likelihood, with {optimiser}, at"
        f" {_describe_ks(settings.k)}, {starts}{chosen} (seed {settings.optimiser.seed})."
    ]
    if result.provenance.source.has_likelihoods:
        sentences.append(f"The likelihood was summed over the unknown genotypes {cite('ngsadmix')}.")
    n_capped = int(result.criteria["capped_runs"].sum())
    if n_capped:
        iterations = settings.optimiser.iterations
        cap = "the cap" if iterations is None else counted(iterations, "iteration")
        sentences.append(f"{counted(n_capped, 'run')} stopped at {cap}, unconverged.")
    if settings.options.usepopinfo:
        sentences.append("In that fit, from which the sampler started, labels were taken as known clusters.")
    elif settings.supervised:
        sentences.append("Individuals of known origin were held in their clusters.")
    if settings.folds:
        shrink = settings.optimiser.shrink
        shrinkage = (
            f", with an average of {shrink:g} pseudo-counts per allele in the folds' fits" if shrink else ""
        )
        sentences.append(
            f"{settings.folds}-fold cross-validation hid {HOLDOUTS[settings.holdout]}{shrinkage}."
        )
        if settings.scored_folds < settings.folds:
            sentences.append("Only the first fold was scored, with standard errors from parts of the loci.")
    if settings.bootstrap:
        sentences.append(
            f"Standard errors of ancestry came from {settings.bootstrap} bootstrap samples of blocks of loci."
        )
    return sentences


def _sampling(result: Result, settings: Settings, cite: Citations) -> list[str]:
    if "chains" not in result.tables:
        return []
    sweeps = result.tables["chains"]["sweeps"].to_list()
    length = verdict.from_to(f"{min(sweeps):,}", f"{max(sweeps):,}")
    model = joined(phrases.sampler_model(settings.options))
    # Inbreeding is the last part of the model, so its citation follows it.
    citation = f" {cite('inbreeding')}" if settings.options.inbreeding else ""
    chains = counted(settings.options.chains, "chain")
    sentences = [
        f"The Gibbs sampler had {model}{citation}, and ran {chains} of {length} sweeps at each K,"
        " discarding the first quarter.",
        *_priors(settings.options, cite),
    ]
    if result.provenance.source.has_likelihoods:
        sentences.append(note_one_copy().text)
    if result.shown_model == "posterior":
        sentences.append("The ancestry that is shown is its posterior mean.")
    return sentences


def _priors(options: Options, cite: Citations) -> list[str]:
    if options.locprior:
        return [f"For LOCPRIOR {cite('locprior')}, each {options.locprior} was a sampling location."]
    if not options.usepopinfo:
        return []
    earlier = f", or to descend from one up to {counted(options.gensback, 'generation')} back"
    sentences = [
        f"For USEPOPINFO {cite('structure')}, each {options.usepopinfo} was a cluster, and a labelled"
        f" individual had a prior probability of {options.migrprior:g} (MIGRPRIOR) to be an immigrant"
        f"{earlier if options.gensback else ''} (GENSBACK = {options.gensback})."
    ]
    if options.frequencies == "correlated":
        sentences.append("Frequencies drifted along a tree, found from the populations' f2 distances.")
    if options.pfrompopflagonly:
        sentences.append("Allele frequencies came from the labelled individuals alone (PFROMPOPFLAGONLY).")
    return sentences


def _answering(result: Result, cite: Citations) -> list[str]:
    answer = result.answer
    if answer.grounds is None:
        sentences = _version_1_rule(result, cite)
    elif _had_too_little(answer.grounds):
        sentences = ["There were too few individuals or varying loci to judge K, or the kind of structure."]
    elif answer.grounds.recorded:
        sentences = _version_2_rule(answer, answer.grounds.recorded["basis"], cite)
    else:
        sentences = _judging_k(answer, answer.grounds, cite)
        if result.provenance.source.has_likelihoods:
            expected = "the genotypes expected at individual allele frequencies"
            sentences.append(f"Those components used {expected} {cite('pcangsd')}.")
        sentences += _judging_verdict(answer, answer.grounds, cite)
    if result.diagnosis and "layers" in result.diagnosis.evidence:
        sentences.append(
            f"The spatial and non-spatial models of conStruct {cite('construct')} were compared on held-out"
            " loci, at their posterior modes."
        )
    if surface := result.tables_of("migration"):
        sentences.append(
            f"Effective migration {cite('eems')} was estimated with the model of FEEMS {cite('feems')} on a"
            f" triangular grid of {len(surface['nodes'])} nodes, at a smoothing of"
            f" {phrases.significant(surface['fit']['smoothing'].item(), 3)} chosen by cross-validation."
            f" {describe_surface(surface)}"
        )
    return sentences


def _had_too_little(grounds: Grounds) -> bool:
    return (grounds.recorded["basis"] if grounds.recorded else grounds.basis) == "too_little"


def _judging_k(answer: Answer, grounds: Grounds, cite: Citations) -> list[str]:
    individuals = counted(grounds.n_individuals, "individual")
    sample = " (a subsample, drawn so as to keep small groups)" if grounds.is_subsampled else ""
    loci = counted(grounds.n_loci, "locus", "loci")
    if grounds.n_pruned:
        loci += f" (after LD pruning removed {grounds.n_pruned:,})"
    test = "at held-out loci" if grounds.tests else f"against the Tracy-Widom distribution {cite('eigen')}"
    k = answer.supported_k or answer.k
    basis = BASES[grounds.basis]
    if grounds.basis == "evidence":
        basis += f" {cite('correlated')}, which is used where loci are few"
    sentences = [
        "K was judged from the genotypes, independently of those fits. We took the eigenvectors of"
        f" the pairwise-complete covariance of {individuals}{sample} at {loci}, equalised the individuals'"
        f" noise, and tested these weighted axes {test}: {grounds.n_axes or 'none'} passed.",
        f"K = {k} is {basis}.",
    ]
    if k != answer.k:
        sentences.append(f"It was not fitted, so of the values fitted we show K = {answer.k}.")
    return sentences


def _judging_verdict(answer: Answer, grounds: Grounds, cite: Citations) -> list[str]:
    if not grounds.tests or answer.verdict is None:
        return ["There were too few data to judge the kind of structure."]
    names = {test.name for test in grounds.tests}
    sentences = []
    if "neighbours" in names:
        sentences.append(
            f"We tested for a gradient among {counted(grounds.n_sites, 'site')}, by whether covariance fell "
            "with distance beyond what the clusters and each site's own drift explain."
        )
    if "fading" in names:
        sentences.append(
            "Without enough mapped sites, a gradient required components whose signal faded gradually, and"
            " neighbours in the ordination that were more alike at held-out loci than mixtures of the"
            " clusters would be."
        )
    if "gap" in names:
        jumps = (
            f", and for jumps in divergence against distance {cite('boundaries')}" if "jump" in names else ""
        )
        sentences.append(
            f"We looked for boundaries as gaps or small distinct groups in the ordination{jumps}."
        )
    if answer.is_tentative:
        return [*sentences, "Neither a gradient nor a boundary was shown, so the groups may be either."]
    return [*sentences, f"This indicated {VERDICTS[answer.verdict]}."]


def _version_2_rule(answer: Answer, basis: str, cite: Citations) -> list[str]:
    """A folder of format version 2 keeps the answer of an earlier rule, so this describes that rule."""
    if basis == "evidence":
        source = f"the marginal likelihood of a mixture with correlated frequencies {cite('correlated')}"
    else:
        source = f"the principal components of the genotypes {cite('eigen')}"
    return [
        f"K = {answer.supported_k} was judged from {source}. A small neural network, trained on simulations,"
        f" indicated {VERDICTS[answer.verdict or 'unclear']}."
    ]


def _version_1_rule(result: Result, cite: Citations) -> list[str]:
    """A folder of format version 1 keeps the answer of an earlier rule, so this describes that rule."""
    sentences = []
    was_applied = any(name in choice.PARTS_OF_ANSWER for name in choice.picks(result))
    if len(result.criteria) > 1 and was_applied:
        sentences.append(
            f"We chose K = {result.answer.k}, of the values fitted, by the larger of two counts: one more"
            " than the principal components clearly above noise, and the K of highest marginal likelihood"
            f" under a mixture with correlated allele frequencies {cite('correlated')}."
        )
    diagnosis = result.diagnosis
    if diagnosis and "tests" in diagnosis.evidence:
        is_spatial = "pairs" in diagnosis.evidence
        spatial = ", and of jumps in genetic against geographic distance," if is_spatial else ""
        sentences.append(
            f"Tests of the shape of the ordination{spatial} indicated {VERDICTS[diagnosis.verdict]}."
        )
    return sentences


def _comparing(result: Result, settings: Settings, cite: Citations) -> list[str]:
    grounds = result.answer.grounds
    if len(result.criteria) == 1 or (grounds and _had_too_little(grounds)):
        return []
    picks, others = choice.picks(result), []
    # Cross-validation comes first, and the rest as they are registered.
    for key in sorted(criteria.NAMES, key=lambda key: key != "cv"):
        name = criteria.NAMES[key]
        if key in picks and name.in_methods:
            citation = f" {cite(name.citation)}" if name.citation else ""
            others.append(name.in_methods.format(**asdict(settings.options)) + citation)
    return [f"We compared that K with the choices of {joined(others, len(others))}."] if others else []


def _matching(result: Result, settings: Settings, cite: Citations) -> list[str]:
    # Clusters that were given their starts keep the caller's numbers.
    across_k = len(result.fits) > 1 and settings.init != "explicit"
    has_repeated_runs = result.modes["runs"].sum() > len(result.fits)
    if has_repeated_runs:
        across = "runs and values of K" if across_k else "runs"
        return [
            f"Clusters were matched across {across}, and runs were grouped into modes by pong's similarity"
            f" {cite('pong')}."
        ]
    return ["Clusters were matched across values of K."] if across_k else []


def _checking(result: Result, cite: Citations) -> list[str]:
    sentences = []
    if result.has_pca:
        sentences.append(f"The PCA is of all individuals and loci {cite('eigen')}.")
    if "misfit" in result.tables:
        sentences.append(f"We checked the fit of each K by the correlation of residuals {cite('residuals')}.")
    return sentences


def _divergence(result: Result, cite: Citations) -> list[str]:
    k = compared_k(result)
    if k is None:
        return []
    sentences = [f"Loci were ranked by their informativeness for assignment {cite('informativeness')}."]
    if max(result.fits) > 2:
        sentences.append(
            f"The clusters' tree is by neighbour joining {cite('nj')} of their net diversity (f2), with"
            f" support from {_core.TREE_REPLICATES:,} bootstrap samples of blocks of loci."
        )
    return sentences


def _populations(result: Result, cite: Citations) -> list[str]:
    sentences = []
    if "diversity" in result.tables:
        sentences.append(f"We estimated each population's gene diversity as Hs {cite('hs')}.")
    if "population_fst" in result.tables:
        estimators = result.tables["population_fst"]["estimator"]
        with_hs = ", with Hs where heterozygotes were not in Hardy-Weinberg proportions" * (
            "hudson-hs" in estimators
        )
        sentences.append(
            f"Fst between populations is Hudson's, as a ratio of sums over loci {cite('hudson')}{with_hs}."
            " Its 95% intervals are from a bootstrap over blocks of loci."
        )
    return sentences
