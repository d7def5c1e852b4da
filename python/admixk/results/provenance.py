"""Where a result came from: its data, its settings and the notes on them, and their form in `run.json`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

from admixk.io.dataset import FilterStep
from admixk.models.misfit import MemberFit
from admixk.models.options import Options
from admixk.models.runs import Optimiser
from admixk.notes import RECORDED, Note, sentences

ShownModel = Literal["maximum_likelihood", "posterior"]
# Imported runs come without genotypes, so only these fields of `Source` are recorded for them.
IMPORTED_SOURCE = ("path", "layout", "checksum", "samples_checksum", "n_individuals", "n_loci")
# These are recorded only where they are set. The first two are known only after the screen.
OPTIONAL_SOURCE = ("fitted_checksum", "copies_per_genotype", "has_likelihoods")


@dataclass(frozen=True, kw_only=True)
class Source:
    """The data of a result.

    Attributes:
        checksum, samples_checksum, loci_checksum: Of the calls, and the tables of individuals and loci.
        n_free_frequencies: For one cluster, at the loci that were fitted.
        given: A digest of each array that was given as a start or as folds, by its run's name.
        labels: Those of a supervised fit's clusters.
        fitted_checksum: Of the calls that the screen left.
        copies_per_genotype: The mean number of called allele copies in those. For likelihoods, what each
            fitted individual's are worth.
        has_likelihoods: Whether the data were genotype likelihoods rather than calls.
    """

    path: str | None
    layout: str
    checksum: str
    samples_checksum: str
    loci_checksum: str | None = None
    n_individuals: int
    n_loci: int | None
    n_free_frequencies: int = 0
    individuals_without_calls: list[str] = field(default_factory=list)
    given: dict[str, str] = field(default_factory=dict)
    labels: list[str] | None = None
    fitted_checksum: str | None = None
    copies_per_genotype: float | list[float] | None = None
    has_likelihoods: bool = False


@dataclass(frozen=True, kw_only=True)
class Settings:
    """All that shaped a result, as `sweep` documents it. Imported runs have only `k` and `imported`.

    Attributes:
        imported: The program that made the runs, if admixk did not.
        scored_folds: How many of the folds were fitted and scored.
        holdout, init: "explicit" where arrays were given.
        supervised: A digest of the labels.
        criteria: The names of those that went back to the genotypes.
    """

    k: list[int]
    imported: str | None = None
    screen: bool = False
    starts: int = 0
    folds: int = 0
    scored_folds: int = 0
    holdout: str = "blocks"
    init: str = "default"
    supervised: str | None = None
    bootstrap: int = 0
    by: str | None = None
    optimiser: Optimiser = field(default_factory=Optimiser)
    criteria: list[str] = field(default_factory=list)
    options: Options = field(default_factory=Options)

    @property
    def is_plain_fit(self) -> bool:
        """Whether `admixk fit` made the result. A sweep always has criteria that go back to the genotypes."""
        return not self.criteria and self.imported is None

    def to_json(self) -> dict[str, Any]:
        """On one level, by the names of `sweep`'s arguments."""
        if self.imported:
            return {"k": self.k, "imported": self.imported}
        flat: dict[str, Any] = {}
        for name, value in asdict(self).items():
            flat |= value if isinstance(value, dict) else {name: value}
        del flat["imported"]
        if self.by is None:
            del flat["by"]
        return flat

    @staticmethod
    def from_json(flat: Mapping[str, Any]) -> "Settings":
        optimiser = Optimiser(**_fields_of(Optimiser, flat))
        options = Options(**_fields_of(Options, flat))
        return Settings(**_fields_of(Settings, flat), optimiser=optimiser, options=options)


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """What made a result.

    Attributes:
        name: What the result's files are named after.
        tables: The names of the tables that the criteria, the bootstrap and the migration surface add.
        set_aside: How many individuals or loci the screen set aside, for each reason.
        in_no_cluster: The ids of the outgroups' members, and of their duplicates and relatives.
        member_fit: At each K, how well the fitted individuals fit. Projected ones are held to that.
    """

    package_version: str
    name: str
    source: Source
    filters: list[FilterStep] = field(default_factory=list)
    settings: Settings
    notes: list[Note] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    set_aside: dict[str, int] = field(default_factory=dict)
    in_no_cluster: list[str] = field(default_factory=list)
    shown_model: ShownModel = "maximum_likelihood"
    member_fit: list[MemberFit] = field(default_factory=list)

    def has_same_work(self, other: "Provenance") -> bool:
        return (self.source, self.settings) == (other.source, other.settings)

    def to_json(self) -> dict[str, Any]:
        source = asdict(self.source)
        if self.settings.imported:
            source = {name: source[name] for name in IMPORTED_SOURCE}
        return {
            "package_version": self.package_version,
            "name": self.name,
            "input": {name: value for name, value in source.items() if value or name not in OPTIONAL_SOURCE},
            "filters": self.filters,
            "settings": self.settings.to_json(),
            "notes": sentences(self.notes),
            "tables": self.tables,
            "set_aside": self.set_aside,
            **({"in_no_cluster": self.in_no_cluster} if self.in_no_cluster else {}),
            "shown_model": self.shown_model,
            **({"member_fit": self.member_fit} if self.member_fit else {}),
        }

    @staticmethod
    def from_json(record: Mapping[str, Any]) -> "Provenance":
        parts: dict[str, Any] = {
            "source": Source(**_fields_of(Source, record["input"])),
            "settings": Settings.from_json(record["settings"]),
            "notes": [Note(RECORDED, text) for text in record["notes"]],
        }
        return Provenance(**_fields_of(Provenance, record) | parts)


def _fields_of(kind: type[Any], values: Mapping[str, Any]) -> dict[str, Any]:
    return {each.name: values[each.name] for each in fields(kind) if each.name in values}
