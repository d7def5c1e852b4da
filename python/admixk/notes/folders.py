"""Notes on result folders that are unfinished, and on other programs' runs. `file` names a run's file."""

from pathlib import Path
from typing import NamedTuple

from admixk.errors import counted, listing


class RunsKept(NamedTuple):
    path: Path
    n_runs: int

    @property
    def text(self) -> str:
        return (
            f"{self.path} keeps {counted(self.n_runs, 'finished run')}. The same command resumes from there."
        )


class SweepUnfinished(NamedTuple):
    """If it `follows_result`, the folder also holds the whole result of an earlier sweep."""

    path: Path
    absent_runs: list[str]
    n_runs: int
    steps: list[str]
    follows_result: bool

    @property
    def text(self) -> str:
        held = "this result, and a later sweep that" if self.follows_result else "a sweep that"
        missing = " and ".join(f"the {step}" for step in self.steps)
        if self.absent_runs:
            runs = f"{len(self.absent_runs):,} of {counted(self.n_runs, 'run')}"
            missing = f"{runs} ({listing(self.absent_runs, 6)}), and {missing}"
        remedy = "Run the same command again to finish it."
        return f"{self.path} holds {held} is unfinished. Missing: {missing}. {remedy}"


class FileUnreadable(NamedTuple):
    error: str

    @property
    def text(self) -> str:
        return f"{self.error} It was left out."


class FilesSkipped(NamedTuple):
    files: list[str]

    @property
    def text(self) -> str:
        return f"Skipped {counted(len(self.files), 'file')} with no run: {listing(self.files, 5)}."


class FileCutShort(NamedTuple):
    file: str

    @property
    def text(self) -> str:
        return f"{self.file} is cut short, and was left out. Copy it again."


class RunWithoutK(NamedTuple):
    file: str
    max_k: int

    @property
    def text(self) -> str:
        return f"{self.file}: it gives no K from 1 to {self.max_k}, and was left out."


class ValueUnreadable(NamedTuple):
    """`text` is None if the value is missing."""

    file: str
    quantity: str
    text: str | None

    @property
    def text(self) -> str:
        fault = "is missing" if self.text is None else f"is unreadable ({self.text[:20]})"
        return f"{self.file}: its {self.quantity} {fault}, and was left out."


class AncestryUnreadable(NamedTuple):
    file: str

    @property
    def text(self) -> str:
        return f"{self.file}: its table of individuals is missing, cut short or unreadable, and was left out."


class LikelihoodsWithoutK(NamedTuple):
    file: str

    @property
    def text(self) -> str:
        return f"{self.file}: its log-likelihoods have no K each, and were left out. Give the whole logs."


class LogAmbiguous(NamedTuple):
    file: str

    @property
    def text(self) -> str:
        return f"{self.file}: no one log is clearly its own. Give each pair one name, or a folder."


class RunsMatchedByRow(NamedTuple):
    files: list[str]

    @property
    def text(self) -> str:
        return (
            f"{listing(self.files)}: other labels, but as many individuals and loci, and the same missing"
            " calls. They were matched by row."
        )


class OtherProgramsLeftOut(NamedTuple):
    n_runs: int
    programs: list[str]

    @property
    def text(self) -> str:
        runs = counted(self.n_runs, "run")
        return f"Left out {runs} of {listing(self.programs)}, as another program was chosen."


class ClumppFilesLeftOut(NamedTuple):
    files: list[str]

    @property
    def text(self) -> str:
        return (
            f"Left out {counted(len(self.files), 'file')} of CLUMPP's, with the same runs in another form or"
            f" a minor mode: {listing(self.files, 5)}. To see one, import it alone."
        )


class RowsArePopulations(NamedTuple):
    @property
    def text(self) -> str:
        return (
            "CLUMPP's rows are populations, so each individual of this result stands for a population's mean."
            " For the individuals themselves, import its file for individuals."
        )


class CutLabelsRestored(NamedTuple):
    n_labels: int
    length: int

    @property
    def text(self) -> str:
        labels = counted(self.n_labels, "label")
        return f"STRUCTURE cut {labels} to {self.length} characters. The whole ids are from the sample sheet."


class CutLabelsByOrder(NamedTuple):
    labels: list[str]
    length: int

    @property
    def text(self) -> str:
        return (
            f"STRUCTURE cut its labels to {self.length} characters, so several individuals share"
            f" {listing(self.labels, 3)}. They were joined to the sample sheet by order. Check that it has"
            " the order of STRUCTURE's input."
        )


class ScoresMissing(NamedTuple):
    score: str
    ks: list[int]

    @property
    def text(self) -> str:
        return f"There is no {self.score} at K = {listing(self.ks)}, so no such K can be recommended."


class GapsInRange(NamedTuple):
    ks: list[int]

    @property
    def text(self) -> str:
        return f"There are no runs at K = {listing(self.ks)}, so the K on either side have no delta K."


class SingleRuns(NamedTuple):
    ks: list[int]

    @property
    def text(self) -> str:
        return f"There is a single likelihood at K = {listing(self.ks)}, so no SD or delta K there."


class RunsAgree(NamedTuple):
    ks: list[int]

    @property
    def text(self) -> str:
        ks = listing(self.ks)
        return f"The runs at K = {ks} agree, so delta K is undefined there."
