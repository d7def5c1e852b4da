"""What USEPOPINFO and LOCPRIOR found, as the tables and sentences of the terminal and the report."""

import polars as pl

from admixk.errors import counted
from admixk.models.priors import MAX_RESIDENT, note_many_migrants
from admixk.results import phrases
from admixk.results.phrases import Sentence
from admixk.results.result import Result

# An individual is listed below this probability of being a resident.
# A judgement: against the prior's 0.99, that is worth a look.
MAX_LISTED_RESIDENT = 0.9
# Hubisz et al. (2009) read an r near or below 1 as informative. A judgement: "near" reaches this far.
MAX_INFORMATIVE_R = 2.0
# A judgement: a sentence names this many individuals, which keeps it to a line.
MAX_NAMED = 4
ANCESTORS = ("itself", "a parent", "a grandparent", "a great-grandparent")


def likely_migrants(result: Result) -> pl.DataFrame:
    """A row for each individual that may be no resident, with its likeliest immigrant, the surest first."""
    migrants = result.tables["migrants"]
    is_resident = pl.col("generation").is_null()
    residents = migrants.filter(is_resident, pl.col("probability") < MAX_LISTED_RESIDENT)
    residents = residents.select("individual", "population", resident="probability")
    pedigrees = migrants.filter(~is_resident).sort("probability", descending=True, maintain_order=True)
    likeliest = pedigrees.unique("individual", keep="first", maintain_order=True).select(
        "individual",
        pl.col("generation").cast(pl.String).alias("immigrant"),
        "source",
        "probability",
    )
    table = residents.join(likeliest, on="individual", maintain_order="left").sort(
        "resident", maintain_order=True
    )
    ancestors = [_ancestor(int(generation)) for generation in table["immigrant"]]
    return table.with_columns(immigrant=pl.Series(ancestors, dtype=pl.String))


def _ancestor(generation: int) -> str:
    return ANCESTORS[generation] if generation < len(ANCESTORS) else f"{generation} generations back"


def migrants(result: Result) -> list[Sentence]:
    if "migrants" not in result.tables:
        return []
    labelled = counted(result.tables["migrants"]["individual"].n_unique(), "labelled individual")
    found = likely_migrants(result).filter(pl.col("resident") < MAX_RESIDENT)["individual"]
    if found.is_empty():
        return [Sentence(f"none of the {labelled} is likely to be an immigrant, or to descend from one.")]
    verb = (
        "is likely to be an immigrant or its descendant"
        if len(found) == 1
        else "are likely to be immigrants or their descendants"
    )
    claim = f"{len(found):,} of the {labelled} {verb}"
    doubts = [
        Sentence(note.text, brief="So many may be false: see the notes.")
        for note in note_many_migrants(result.tables["migrants"])
    ]
    return [Sentence(f"{claim}: {phrases.names(found, MAX_NAMED)}.", brief=f"{claim}."), *doubts]


def locations(result: Result) -> list[Sentence]:
    table = result.tables.get("locprior")
    if table is None or table.is_empty():
        return []
    ks = table.filter(pl.col("r") < MAX_INFORMATIVE_R)["k"].to_list()
    if not ks:
        return [Sentence("LOCPRIOR's r is well above 1 at every K, so they say little of ancestry.")]
    k = result.recommended_k if result.recommended_k in ks else ks[0]
    r = table.filter(k=k)["r"].item()
    sentences = [
        Sentence(f"they are informative at K = {phrases.joined(ks)} (LOCPRIOR's r is {r:.2g} at K = {k}).")
    ]
    if result.answer.supported_k == 1:
        sentences.append(
            Sentence(
                "The recommended K comes from the genotypes alone, and can miss structure that shows only"
                " with the locations: compare ln P(D).",
                brief="The recommended K does not use them.",
            )
        )
    return sentences
