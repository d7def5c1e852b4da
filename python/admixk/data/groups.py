"""Populations or other groups of individuals, from a column of the sample sheet or a label for each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk.data.genotypes import Genotypes
from admixk.errors import AdmixkError, counted, listing
from admixk.io.columns import meaning
from admixk.io.samples import note_spellings
from admixk.notes import Note, warn_all

# A column of the sample sheet, or a label for each individual.
By = str | Iterable[Any]
# The label of an individual that is in no group.
NO_GROUP = -1
# Labels that stand for no label, in lower case.
UNKNOWN = ("", "-", ".", "?", "n/a", "#n/a", "nan", "none", "null", "unknown", "-9")
# R writes NA for no label, but it is North America too, and Nan is a river.
DOUBTFUL = ("NA", "Na", "na", "Nan")


@dataclass(frozen=True, eq=False)
class Groups:
    """Each individual's group.

    Attributes:
        title: What messages call a group: the column's name, or "group".
        names: The groups, in the order in which they first appear.
        labels: Each individual's index in `names`, or `NO_GROUP`.
        ids: Each individual's id.
    """

    title: str
    names: tuple[str, ...]
    labels: NDArray[np.int64]
    ids: pl.Series

    @classmethod
    def of(cls, individuals: pl.DataFrame, by: By) -> Self:
        """The groups that `by` names in a sample sheet, such as `g.individuals`. There is at least one."""
        if isinstance(by, str):
            title = find_column(individuals, by)
            values = individuals[title].to_list()
        elif isinstance(by, Iterable) and not isinstance(by, Mapping | pl.DataFrame):
            title = "group"
            values = list(by)
        else:
            raise AdmixkError(
                f"by must be a column of the sample sheet, or a label for each individual, not"
                f" {type(by).__name__}."
            )
        if len(values) != len(individuals):
            raise AdmixkError(
                f"There are {counted(len(values), 'label')} for {counted(len(individuals), 'individual')}."
                " Give one for each, after any filters, or name a column of the sample sheet."
            )
        texts = [_as_name(value) for value in values]
        names = tuple(name for name in dict.fromkeys(texts) if is_label(name))
        if not names:
            raise AdmixkError(f"No individual has a {title}. Fill it in, or group them by another column.")
        index_of_name = {name: index for index, name in enumerate(names)}
        labels = np.array([index_of_name.get(text, NO_GROUP) for text in texts], np.int64)
        return cls(title, names, labels, individuals["individual"])

    @property
    def sizes(self) -> NDArray[np.intp]:
        """Each group's number of individuals."""
        return np.bincount(self.labels[self.labels != NO_GROUP], minlength=len(self.names))

    def index(self, name: object) -> int:
        """The place in `names` of a group that the user named, in any letter case."""
        found = _find(_as_name(name), self.names)
        if found is None:
            raise AdmixkError(f"There is no {self.title} {name!r}. {_suggestion(str(name), self.names)}")
        return self.names.index(found)

    def keeping(self, indices: Iterable[int]) -> Self:
        """Only these groups, in this order. The members of the others are in no group."""
        kept = list(indices)
        # The last entry is the one that `NO_GROUP` indexes.
        new_labels = np.full(len(self.names) + 1, NO_GROUP, np.int64)
        new_labels[kept] = np.arange(len(kept))
        names = tuple(self.names[index] for index in kept)
        return type(self)(self.title, names, new_labels[self.labels], self.ids)

    def notes(self) -> list[Note]:
        """Notes on individuals without a label, and on names that may be one name typed in two ways."""
        unlabelled = self.ids.filter(self.labels == NO_GROUP).to_list()
        notes = [note_without_label(self.title, unlabelled)] if unlabelled else []
        return notes + note_spellings(self.title, self.names)

    def without_singles(self, purpose: str, min_groups: int) -> tuple[Self, list[Note]]:
        """The groups of two or more individuals, with `notes` and a note that names the others.

        Args:
            purpose: What needs the groups, as the subject of a sentence: "Fst", say.
            min_groups: With fewer than this left, the data are refused.
        """
        sizes = self.sizes
        kept = self.keeping(np.flatnonzero(sizes > 1).tolist())
        singles = [name for name, size in zip(self.names, sizes, strict=True) if size == 1]
        if len(kept.names) < min_groups:
            found = f"only {listing(kept.names)} has that many" if kept.names else "none has that many"
            lone = f" These have one individual: {listing(singles)}." if singles else ""
            raise AdmixkError(
                f"{purpose} needs {counted(min_groups, 'group')} of two or more individuals, and by"
                f" {self.title} {found}.{lone} Pool small groups, or group by another column."
            )
        return kept, [*self.notes(), *([note_groups_of_one(self.title, singles)] if singles else [])]


def note_without_label(title: str, ids: list[str]) -> Note:
    text = f"Left out {counted(len(ids), 'individual')} with no {title}: {listing(ids)}."
    return Note("without_label", text, ids)


def note_groups_of_one(title: str, names: list[str]) -> Note:
    return Note(
        "groups_of_one",
        f"Left out each {title} that has only one individual, since that shows nothing of how its members"
        f" vary: {listing(names)}.",
    )


def is_label(text: str) -> bool:
    """Whether this may name a group, rather than say that the group is unknown."""
    return text in DOUBTFUL or text.lower() not in UNKNOWN


def find_column(individuals: pl.DataFrame, name: str) -> str:
    """The sheet's column of this name, in any letter case or as the user's file spelled it."""
    # A heading such as "Pop" became "population" when the sheet was read.
    found = _find(name, individuals.columns) or _find(meaning(name) or name, individuals.columns)
    if found is not None:
        return found
    if individuals.columns == ["individual"]:
        raise AdmixkError(
            f"The data have no column {name!r}, nor any other that describes the individuals. Give a sample"
            " sheet with --samples (samples= in Python)."
        )
    raise AdmixkError(f"The sample sheet has no column {name!r}. {_suggestion(name, individuals.columns)}")


def with_population(g: Genotypes, by: str | None) -> Genotypes:
    """With the column `by` as the population. One that the data had is kept as `other_population`."""
    if by is not None and not isinstance(by, str):
        raise AdmixkError(f"by must name a column of the sample sheet, not {type(by).__name__}.")
    if by is None or (column := find_column(g.individuals, by)) == "population":
        return g
    names = pl.Series([_as_name(value) or None for value in g.individuals[column]], dtype=pl.String)
    individuals = g.individuals.with_columns(pl.col("^population$").alias("other_population"))
    text = f"The populations are those of the column {column}."
    if names.has_nulls():
        text += f" It is empty for {counted(names.null_count(), 'individual')}."
    if "population" in individuals:
        text += " The earlier ones are in the column other_population."
    notes = warn_all([Note("population_column", text), *note_spellings(column, names.unique().sort())])
    return replace(g, individuals=individuals.with_columns(population=names)).noting(*notes)


def _as_name(value: object) -> str:
    """Whole numbers become floats in a column that has gaps, and 3.0 is still the group 3."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    # pandas writes a gap as <NA>.
    return "" if value is None or str(value) == "<NA>" else str(value).strip()


def _find(name: str, known: Sequence[str]) -> str | None:
    if name in known:
        return name
    in_other_case = [other for other in known if other.casefold() == name.casefold()]
    return in_other_case[0] if len(in_other_case) == 1 else None


def _suggestion(name: str, known: Sequence[str]) -> str:
    by_lower_case = {other.casefold(): other for other in known}
    near = [by_lower_case[match] for match in get_close_matches(name.casefold(), by_lower_case)]
    guess = f"Did you mean {' or '.join(near)}? " if near else ""
    return f"{guess}Choose from {listing(known, 20)}."
