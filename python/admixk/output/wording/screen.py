"""What the screen set aside, by reason."""

import polars as pl

from admixk.errors import counted
from admixk.results.answer import DUPLICATE, LOW_DEPTH, OUTGROUP, OUTLIER, OUTLIER_LOCI, REASONS, RELATIVE
from admixk.results.phrases import Sentence, capitalised, joined, name, names, spelled
from admixk.results.result import Result

# The summary names this many ids and stretches of loci, and counts the rest. These are judgements of what
# fits on a line.
MAX_IDS = 3
MAX_SPANS = 2
# A judgement: loci lie together if one contig has this share of them. A few others join an axis by chance.
MIN_SHARE_TOGETHER = 0.8
# What the principal component is called that the screen took out, for each reason that has one.
AXES = {OUTLIER_LOCI: "the outlier loci's axis", LOW_DEPTH: "the axis of low depth"}
CAUSES_OF_OUTLIERS = "An inversion, sex linkage, paralogs and local adaptation all look like this."


def was_screened(result: Result) -> bool:
    return result.provenance.settings.screen


def set_aside(result: Result) -> list[Sentence]:
    """The sentences that follow the summary's label "Set aside:". There are none if there was no screen."""
    table = result.set_aside
    if table.is_empty():
        return [Sentence("nothing.")] if was_screened(result) else []
    sentences = []
    for reason in (DUPLICATE, RELATIVE, OUTGROUP, OUTLIER, LOW_DEPTH):
        rows = table.filter(reason=reason)
        if len(rows):
            who = _individuals(rows, reason)
            sentences.append(Sentence(f"{who} ({names(rows['id'], MAX_IDS)}).", brief=f"{who}."))
    individuals = table.filter(kind="individual")
    if result.provenance.in_no_cluster:
        sentences.append(Sentence(_fate_with_outgroups(result), brief=""))
    elif len(individuals):
        sentences.append(Sentence(_fate_of_individuals(individuals), brief=""))
    outliers = table.filter(reason=OUTLIER_LOCI)
    if len(outliers):
        sentences += [_outlier_loci(outliers, result.loci), Sentence(CAUSES_OF_OUTLIERS)]
    return sentences + _matches(result)


def _individuals(rows: pl.DataFrame, reason: str) -> str:
    """How many were set aside for one reason, and in how many families or outgroups."""
    count = tally(rows, reason)
    n_groups = rows["group"].n_unique()
    if reason == RELATIVE:
        return f"{count} in {counted(n_groups, 'family', 'families')}"
    if reason != OUTGROUP:
        return count
    if len(rows) == 1:
        return f"{count}, a group of its own"
    if n_groups == 1:
        return f"{count}, a group of their own"
    if n_groups == len(rows):
        return f"{count}, each on its own"
    return f"{count}, in {n_groups:,} groups of their own"


def _fate_of_individuals(individuals: pl.DataFrame) -> str:
    subject = "This individual" if len(individuals) == 1 else "They"
    n_copied, n_projected = _count_by_source_of_ancestry(individuals)
    if n_copied and n_projected:
        return f"{subject} shaped no cluster. {_copied_and_projected(n_copied, n_projected)}"
    has_ancestry = _has_copied_ancestry(n_copied) if n_copied else _has_projected_ancestry(n_projected)
    return f"{subject} shaped no cluster, and {has_ancestry}."


def _fate_with_outgroups(result: Result) -> str:
    outside = result.provenance.in_no_cluster
    others = result.set_aside.filter(~pl.col("id").is_in(outside), kind="individual")
    verbs = "belongs to no cluster, and has" if len(outside) == 1 else "belong to no cluster, and have"
    fate = f"{capitalised(spelled(len(outside), 'outgroup sample'))} {verbs} no ancestry."
    return f"{fate} {_ancestry_of(others, 'The other')}" if len(others) else fate


def _count_by_source_of_ancestry(individuals: pl.DataFrame) -> tuple[int, int]:
    """How many take the ancestry of their originals, and how many are projected.

    A duplicate whose original was set aside too is `like` nobody, and is projected.
    """
    n_copied = individuals.filter(reason=DUPLICATE)["like"].count()
    return n_copied, len(individuals) - n_copied


def _has_copied_ancestry(count: int) -> str:
    return "has its original's ancestry" if count == 1 else "have their originals' ancestry"


def _has_projected_ancestry(count: int) -> str:
    return "has ancestry by projection" if count == 1 else "have ancestry by projection"


def _copied_and_projected(n_copied: int, n_projected: int) -> str:
    duplicates = capitalised(spelled(n_copied, "duplicate"))
    others = "the other individual" if n_projected == 1 else "the other individuals"
    return (
        f"{duplicates} {_has_copied_ancestry(n_copied)}, and {others} {_has_projected_ancestry(n_projected)}."
    )


def _outlier_loci(rows: pl.DataFrame, loci: pl.DataFrame) -> Sentence:
    count = tally(rows, OUTLIER_LOCI)
    by_axis = rows.partition_by("group")
    verb = "carries" if len(rows) == 1 else "carry"
    axes = "a principal component" if len(by_axis) == 1 else f"{len(by_axis):,} principal components"
    spans = [span(on_axis["id"], loci) for on_axis in by_axis]
    known_spans = [text for text in spans if text]
    where = f"; {joined(known_spans, MAX_SPANS)}" if known_spans else ""
    text = f"{count} that alone {verb} {axes} ({names(rows['id'], MAX_IDS)}{where})."
    return Sentence(text, brief=f"{count}.")


def _matches(result: Result) -> list[Sentence]:
    """The columns of the sample sheet that follow what was set aside, which point to its cause."""
    if result.answer.grounds is None:
        return []
    sentences = []
    for match in result.answer.grounds.matches:
        if match.set_aside:
            text = f'The column "{name(match.column)}" explains {match.share:.0%} of {AXES[match.set_aside]}.'
            sentences.append(Sentence(text, brief=""))
    return sentences


def consequences(result: Result) -> str:
    """For the report: what being set aside meant for these individuals and loci. Empty if there are none."""
    table = result.set_aside
    if table.is_empty():
        return ""
    return f"{_part_in_the_answer(table)} {estimates(result)}"


def estimates(result: Result) -> str:
    """How what was set aside got its ancestry or frequencies."""
    individuals = result.set_aside.filter(kind="individual")
    n_loci = len(result.set_aside) - len(individuals)
    texts = []
    if result.provenance.in_no_cluster:
        texts.append(_fate_with_outgroups(result))
    elif len(individuals):
        texts.append(_ancestry_of(individuals))
    if n_loci:
        loci_have = "The locus has" if n_loci == 1 else "The loci have"
        texts.append(f"{loci_have} allele frequencies by projection.")
    return " ".join(texts)


def _part_in_the_answer(table: pl.DataFrame) -> str:
    """Individuals of low depth are judged, though not fitted. All else that is set aside is neither."""
    subject = f"This {table['kind'][0]}" if len(table) == 1 else "These"
    n_low_depth = len(table.filter(reason=LOW_DEPTH))
    if n_low_depth == 0:
        return f"{subject} had no part in the clusters, K or the verdict."
    whose = "its" if n_low_depth == 1 else "their"
    had_a_part = f"had a part in K and the verdict, with {whose} bias taken out"
    if n_low_depth == len(table):
        return f"{subject} did not shape the clusters, but {had_a_part}."
    singular, plural = REASONS[LOW_DEPTH]
    who = singular if n_low_depth == 1 else plural
    return f"{subject} did not shape the clusters. Only the {who} {had_a_part}."


def _ancestry_of(individuals: pl.DataFrame, article: str = "The") -> str:
    n_copied, n_projected = _count_by_source_of_ancestry(individuals)
    if n_copied and n_projected:
        return _copied_and_projected(n_copied, n_projected)
    if n_copied:
        subject = "The duplicate" if n_copied == 1 else "The duplicates"
        return f"{subject} {_has_copied_ancestry(n_copied)}."
    subject = "individual" if n_projected == 1 else "individuals"
    return f"{article} {subject} {_has_projected_ancestry(n_projected)}."


def tally(rows: pl.DataFrame, reason: str) -> str:
    """Such as "2 close relatives"."""
    singular, plural = REASONS[reason]
    return counted(len(rows), singular, plural)


def span(ids: pl.Series, loci: pl.DataFrame) -> str | None:
    """Such as "all at chr2:1,000-9,000", or None unless these loci lie together on one contig."""
    mapped = loci.filter(pl.col("locus").is_in(ids.to_list())).drop_nulls(["contig", "position"])
    if len(mapped) < 2:
        return None
    commonest_contig = mapped["contig"].mode().min()
    positions = mapped.filter(contig=commonest_contig)["position"].to_numpy()
    if len(positions) < MIN_SHARE_TOGETHER * len(ids):
        return None
    how_many = "all" if len(positions) >= len(ids) else f"{len(positions):,}"
    return f"{how_many} at {name(commonest_contig)}:{positions.min():,}-{positions.max():,}"


def marks(result: Result) -> dict[str, str]:
    """What a bar plot says of each individual that was set aside, by its id."""
    rows = result.set_aside.filter(kind="individual").select("id", "reason", "like")
    texts = {}
    for individual, reason, fitted_relative in rows.iter_rows():
        singular, _ = REASONS[reason]
        of_whom = "" if fitted_relative is None else f" of {fitted_relative}"
        texts[individual] = f"set aside: {singular}{of_whom}"
    return texts
