"""The partition of highest marginal likelihood, as in BAPS (Corander et al. 2003)."""

from admixk.judging.criteria.criterion import Choice, Findings, GenotypeCriterion, Inputs, Name


def measure(inputs: Inputs) -> Findings:
    ks = list(inputs.ancestries)
    partitions = inputs.partition("search", ks)
    labels, score = max(partitions, key=lambda partition: partition[1])
    k = len(set(labels))
    note = f"The best partition found has a log marginal likelihood of {score:.1f}."
    if k == ks[-1]:
        note += " It uses every cluster allowed."
    return Findings({"baps": Choice(k, note + inputs.data_note)})


CRITERION = GenotypeCriterion(
    names={"baps": Name("BAPS", "the best partition as in BAPS", citation="baps")},
    measure=measure,
    cost="costly",
)
