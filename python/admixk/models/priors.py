"""STRUCTURE's USEPOPINFO and LOCPRIOR: from a column of the sample sheet to the sampler, and their tables."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from admixk import _core
from admixk.arrays import renumbered
from admixk.data.groups import NO_GROUP, Groups
from admixk.errors import AdmixkError, counted, listing
from admixk.models.options import Options
from admixk.notes import Note

# STRUCTURE's column that has 0 for an individual whose population is not to be used.
POPFLAG = "popflag"
# An individual counts as a migrant if it is less likely than this to be a resident: more likely not.
MAX_RESIDENT = 0.5
# A population's migrants are suspect if they are at least this many, and this share of it. The default prior
# expects 1%, and a model that does not fit the populations gives about half.
MIN_SUSPECT_MIGRANTS = 4
MIN_SUSPECT_SHARE = 0.2


@dataclass(frozen=True)
class Populations:
    """USEPOPINFO's settings, which the Rust core reads by these names.

    Attributes:
        labels: The cluster of each individual with calls, from 0, or None if it has no label.
    """

    labels: tuple[int | None, ...]
    migrprior: float
    gensback: int
    pfrompopflagonly: bool


@dataclass(frozen=True, eq=False)
class Prior:
    """What the sample sheet says of ancestry. It has at most one of `populations` and `locations`."""

    options: Options
    populations: Groups | None = None
    locations: Groups | None = None
    notes: tuple[Note, ...] = ()

    @staticmethod
    def of(individuals: pl.DataFrame, options: Options) -> "Prior":
        if options.usepopinfo:
            populations, notes = _find_populations(individuals, options.usepopinfo)
            return Prior(options, populations=populations, notes=tuple(notes))
        if options.locprior:
            locations = Groups.of(individuals, options.locprior)
            return Prior(options, locations=locations, notes=tuple(_note_locations(locations)))
        return Prior(options)

    @property
    def tables(self) -> list[str]:
        """The names of those that it adds to a result."""
        return ["migrants"] if self.populations else ["locprior"] if self.locations else []

    def check_ks(self, ks: list[int]) -> None:
        if self.populations and ks != [len(self.populations.names)]:
            names = self.populations.names
            raise AdmixkError(
                f"With usepopinfo each {self.populations.title} is a cluster ({listing(names)}), so K must be"
                f" {len(names)}. Leave K out; or, to compare values of K, use locprior instead."
            )

    def populations_of(self, called: NDArray[np.bool_]) -> Populations | None:
        if self.populations is None:
            return None
        labels = self.populations.labels[called].tolist()
        return Populations(
            labels=tuple(None if label == NO_GROUP else label for label in labels),
            migrprior=self.options.migrprior,
            gensback=self.options.gensback,
            pfrompopflagonly=self.options.pfrompopflagonly,
        )

    def locations_of(self, called: NDArray[np.bool_]) -> tuple[int, ...] | None:
        """The location of each individual with calls, from 0. An unknown one is shared with nobody."""
        if self.locations is None:
            return None
        labels = self.locations.labels[called]
        is_unknown = labels == NO_GROUP
        labels[is_unknown] = len(self.locations.names) + np.arange(is_unknown.sum())
        return tuple(renumbered(labels).tolist())

    def migrants(self, found: _core.Posterior, called: NDArray[np.bool_]) -> pl.DataFrame | None:
        """A row for each labelled individual and pedigree."""
        if self.populations is None:
            return None
        names = pl.Series(self.populations.names)
        is_sampled = called & (self.populations.labels != NO_GROUP)
        individuals = pl.DataFrame(
            {
                "individual": self.populations.ids.filter(is_sampled),
                "population": names.gather(self.populations.labels[is_sampled]),
            }
        )
        sources = pl.DataFrame({"source": names})
        generations = pl.DataFrame({"generation": range(self.options.gensback + 1)})
        pedigrees = sources.join(generations, how="cross", maintain_order="left_right")
        table = individuals.join(pedigrees, how="cross", maintain_order="left_right")
        table = table.with_columns(probability=pl.Series(found.prior[:, 0]))
        # The core keeps a resident's probability in the first generation of its own population.
        is_foreign = pl.col("source") != pl.col("population")
        table = table.filter(is_foreign | (pl.col("generation") == 0))
        return table.with_columns(pl.when(is_foreign).then("generation"))


def _find_populations(individuals: pl.DataFrame, column: str) -> tuple[Groups, list[Note]]:
    """Those with two or more flagged members. One alone would have nobody to be compared with."""
    groups = Groups.of(individuals, column)
    if POPFLAG in individuals:
        flags = individuals[POPFLAG].cast(pl.String).str.strip_chars().str.to_lowercase()
        is_unflagged = flags.is_in(["0", "0.0", "false"]).fill_null(False).to_numpy()
        if is_unflagged.all():
            raise AdmixkError(
                f"Everybody's {POPFLAG} is 0, which says not to use its {groups.title}. For usepopinfo,"
                " set it to 1 for the individuals of known origin."
            )
        groups = replace(groups, labels=np.where(is_unflagged, NO_GROUP, groups.labels))
    populations, _ = groups.without_singles("usepopinfo", 2)
    if len(populations.names) > _core.MAX_K:
        raise AdmixkError(
            f"With usepopinfo each {groups.title} is a cluster, and there are"
            f" {counted(len(populations.names), 'name')}, where K is at most {_core.MAX_K}. Pool them."
        )
    notes = _note_spellings(populations)
    unlabelled = groups.ids.filter(groups.labels == NO_GROUP).to_list()
    if unlabelled:
        who = f"{counted(len(unlabelled), 'individual')} with no {groups.title}"
        if POPFLAG in individuals:
            who += " or a popflag of 0"
        text = f"usepopinfo gives ancestry, but no test for migrants, to {who}: {listing(unlabelled)}."
        notes.append(Note("unlabelled", text))
    singles = [name for name, size in zip(groups.names, groups.sizes, strict=True) if size == 1]
    if singles:
        text = (
            f"A {groups.title} of one individual cannot be a cluster, so usepopinfo took its member to have"
            f" no label: {listing(singles)}."
        )
        notes.append(Note("singles_unlabelled", text))
    return populations, notes


def _note_locations(locations: Groups) -> list[Note]:
    notes = _note_spellings(locations)
    unknown = locations.ids.filter(locations.labels == NO_GROUP).to_list()
    if unknown:
        who = f"{counted(len(unknown), 'individual')} with no {locations.title}"
        text = f"locprior took each of {who} to come from a location of its own: {listing(unknown)}."
        notes.append(Note("without_location", text))
    largest = int(locations.sizes.max())
    if largest in (1, len(locations.labels)):
        who = "All individuals have" if largest > 1 else "No two individuals have"
        text = f"{who} the same {locations.title}, so locprior has nothing to go by, and its r means nothing."
        notes.append(Note("locations_say_nothing", text))
    return notes


def _note_spellings(groups: Groups) -> list[Note]:
    return [note for note in groups.notes() if note.code == "spelled_alike"]


def note_many_migrants(migrants: pl.DataFrame | None) -> list[Note]:
    if migrants is None:
        return []
    is_migrant = pl.col("probability") < MAX_RESIDENT
    are_many = (is_migrant.sum() >= MIN_SUSPECT_MIGRANTS) & (is_migrant.mean() >= MIN_SUSPECT_SHARE)
    residents = migrants.filter(pl.col("generation").is_null())
    suspect = residents.filter(are_many.over("population"))["population"].unique(maintain_order=True)
    if suspect.is_empty():
        return []
    text = (
        f"Very many members of {listing(suspect)} pass for migrants. Check their labels. A population that"
        " is itself a mixture gives this too, as do close populations with independent frequencies."
    )
    return [Note("many_migrants", text)]
