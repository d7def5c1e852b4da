"""One more cluster than there are significant principal components (Patterson, Price & Reich 2006).

`eigen` counts by the Tracy-Widom test alone, and `axes` by the test at held-out loci that the answer uses.
"""

import polars as pl

from admixk.errors import counted
from admixk.judging.criteria.criterion import Choice, Findings, GenotypeCriterion, Inputs, Name
from admixk.models.pca.axes import count_to_last


def count_significant(axes: pl.DataFrame, level: float) -> int:
    """The components before the first that fails the test.

    Later components inflate the noise of an earlier one, so a failure is forgiven before one that passes and
    also holds at held-out loci.
    """
    passes = axes["p_value"].to_numpy() < level
    passes[: count_to_last(passes & axes["stands_clear"].to_numpy())] = True
    return len(passes) if passes.all() else int(passes.argmin())


def measure(inputs: Inputs) -> Findings:
    pca = inputs.assessment.spectrum
    tables = {"axes": pca.axes, "components": pca.components}
    if pca.axes.is_empty():
        no_choice = Choice(None, "Too few individuals or varying loci for a test.")
        return Findings({"eigen": no_choice, "axes": no_choice}, tables)

    level = inputs.options.level
    n_significant = count_significant(pca.axes, level)
    last = f"PC{n_significant} is the last" if n_significant else "There is no"
    sentences = [f"{last} component that is significant by Tracy-Widom at {level:g}."]
    if n_significant == len(pca.axes):
        sentences.append("That is all that could be tested, so K may be larger.")

    n_clear = int(pca.axes["stands_clear"].sum())
    clear_note = f"{counted(n_clear, 'principal component')} stood clear of noise."
    choices = {
        "eigen": Choice(n_significant + 1, " ".join(sentences + pca.notes)),
        "axes": Choice(n_clear + 1, clear_note),
    }
    return Findings(choices, tables)


CRITERION = GenotypeCriterion(
    names={
        "eigen": Name("Tracy-Widom", "Tracy-Widom tests at the {level:g} level", citation="eigen"),
        "axes": Name("principal components"),
    },
    measure=measure,
    cost="cheap",
    options=("level",),
    tables=("axes", "components"),
)
