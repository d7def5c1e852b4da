"""What a diagnosis returns."""

from dataclasses import dataclass, field

import polars as pl

from admixk.forking import whole


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Whether clusters describe the data. `docs/diagnosis.md` defines the tables.

    Attributes:
        verdict: "unstructured", "clusters", "cline", "clusters_and_cline" or "unclear".
        explanation: The same in plain sentences.
        evidence: Tables by name. The verdict rests on `tests`, and the others let you check it.
        notes: What was wrong with the coordinates, and what was pooled, subsampled or skipped.
    """

    verdict: str
    explanation: str
    evidence: dict[str, pl.DataFrame] = field(repr=False)
    notes: list[str] = field(repr=False)

    def __post_init__(self) -> None:
        self.evidence.update({name: whole(table) for name, table in self.evidence.items()})
