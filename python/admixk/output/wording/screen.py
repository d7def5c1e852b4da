"""What the screen set aside, by reason."""

import polars as pl

from admixk.errors import counted
from admixk.output.wording.choice import MAX_NAMED
from admixk.results.answer import DUPLICATE, LOW_DEPTH, OUTGROUP, OUTLIER, OUTLIER_LOCI, REASONS, RELATIVE
from admixk.results.phrases import Sentence, capitalised, joined, name, names, spelled
from admixk.results.result import Result

# Loci lie together if one contig has this share of them. A few others join an axis by chance.
MIN_SHARE_TOGETHER = 0.8
# What the principal component is called that the screen took out, for each reason that has one.
AXES = {OUTLIER_LOCI: "the outlier loci's axis", LOW_DEPTH: "the axis of low depth"}
CAUSES_OF_OUTLIERS = "An inversion, sex linkage, paralogs and local adaptation all look like this."


def set_aside(result: Result) -> list[Sentence]:
    """The sentences that follow the summary's label "Set aside:". There are none if there was no screen."""
    table = result.set_aside
    if table.is_empty():
        return [Sentence("nothing.")] if result.provenance.settings.screen else []
    sentences = []
    for reason in (DUPLICATE, RELATIVE, OUTGROUP, OUTLIER, LOW_DEPTH):
        rows = table.filter(reason=reason)
        if len(rows):
            who = _individuals(rows, reason)
            sentences.append(Sentence(f"{who} ({names(rows['id'], MAX_NAMED)}).", brief=f"{who}."))
    individuals = table.filter(kind="individual")
    if len(individuals):
        subject = "This individual" if len(individuals) == 1 else "They"
        sentences.append(Sentence(_ancestry(result, f"{subject} shaped no cluster"), brief=""))
    outliers = table.filter(reason=OUTLIER_LOCI)
    if len(outliers):
        sentences += [_outlier_loci(outliers, result.loci), Sentence(CAUSES_OF_OUTLIERS)]
    return sentences + _matches(result)


def _individuals(rows: pl.DataFrame, reason: str) -> str:
    """How many were set aside for one reason, and in how many families or outgroups."""
    count = tally(rows)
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


def _ancestry(result: Result, opening: str = "") -> str:
    """How those set aside got their ancestry, if they have any. Without outgroups, `opening` comes first."""
    outside = result.provenance.in_no_cluster
    others = result.set_aside.filter(~pl.col("id").is_in(outside), kind="individual")
    if not outside:
        return _source_of_ancestry(others, "The", opening)
    verbs = "belongs to no cluster, and has" if len(outside) == 1 else "belong to no cluster, and have"
    fate = f"{capitalised(spelled(len(outside), 'outgroup sample'))} {verbs} no ancestry."
    return f"{fate} {_source_of_ancestry(others, 'The other')}" if len(others) else fate


def _source_of_ancestry(individuals: pl.DataFrame, article: str, opening: str = "") -> str:
    # A duplicate whose original was set aside too is `like` nobody, and is projected.
    n_copied = individuals.filter(reason=DUPLICATE)["like"].count()
    n_projected = len(individuals) - n_copied
    copied = "has its original's ancestry" if n_copied == 1 else "have their originals' ancestry"
    projected = "has ancestry by projection" if n_projected == 1 else "have ancestry by projection"
    rest = "individual" if n_projected == 1 else "individuals"
    if n_copied and n_projected:
        both = f"{capitalised(spelled(n_copied, 'duplicate'))} {copied}, and the other {rest} {projected}."
        return f"{opening}. {both}" if opening else both
    if opening:
        return f"{opening}, and {copied if n_copied else projected}."
    duplicates = "duplicate" if n_copied == 1 else "duplicates"
    return f"The {duplicates} {copied}." if n_copied else f"{article} {rest} {projected}."


def _outlier_loci(rows: pl.DataFrame, loci: pl.DataFrame) -> Sentence:
    count = tally(rows)
    by_axis = rows.partition_by("group")
    verb = "carries" if len(rows) == 1 else "carry"
    axes = "an axis of variation" if len(by_axis) == 1 else f"{len(by_axis):,} axes of variation"
    spans = [span(on_axis["id"], loci) for on_axis in by_axis]
    known_spans = [text for text in spans if text]
    where = f"; {joined(known_spans, MAX_NAMED)}" if known_spans else ""
    text = f"{count} that alone {verb} {axes} ({names(rows['id'], MAX_NAMED)}{where})."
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
    return f"{_part_in_the_answer(result.set_aside)} {estimates(result)}" if len(result.set_aside) else ""


def estimates(result: Result) -> str:
    """How what was set aside got its ancestry or frequencies."""
    n_loci = len(result.set_aside.filter(kind="locus"))
    texts = [_ancestry(result)] if n_loci < len(result.set_aside) else []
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


def tally(rows: pl.DataFrame) -> str:
    """Such as "2 close relatives", for rows of one reason."""
    return counted(len(rows), *REASONS[rows["reason"][0]])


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
