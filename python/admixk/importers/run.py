"""One run of another program, and what the programs' parsers share."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath, PureWindowsPath
from typing import TypeVar

import numpy as np
import polars as pl

from admixk.arrays import Floats
from admixk.io.text.rows import COUNT
from admixk.notes import Note

# How far from one an individual's proportions may add up. Programs print as few as three decimals,
# so rounding must pass, while a row that has lost a sizeable value must not.
MAX_SUM_ERROR = 0.05
# No data give a score of this size, and the SD of far larger ones would overflow.
MAX_SCORE = 1e30

Part = TypeVar("Part")

# Letter case is ignored, and ^ is the start of any line.
FLAGS = re.IGNORECASE | re.MULTILINE
# Where a file's name states K: "run_K3.log", "log3.out" or "panel.3.log".
K_IN_NAME = (r"(?<![a-z])K[_=-]?(\d+)", r"log[_.-]?(\d+)\.", r"\.(\d+)\.\w+$")
# A row such as "  7:  0.912 0.088  1", as CLUMPP and TESS write them.
NUMBERED_ROW = re.compile(r'[\s"]*(?P<number>\d+)\s*:(?P<values>.*)')
# A line with this is a row of proportions, however damaged, and must not pass for a title.
SIGN_OF_ROW = re.compile(r"[01][.,]\d{3}")


@dataclass(eq=False)
class Run:
    """What the files of one run gave. Whatever they lack is None.

    Attributes:
        name: Its file, as messages name it.
        k: The number of clusters. Given 0, it is read from the name, and stays 0 if that has none.
        log_likelihood: For STRUCTURE, its ln P(D).
        score: The program's own criterion for K, where that is no log-likelihood.
        individuals: The labels and populations that STRUCTURE lists.
        missing: Each individual's percentage of missing calls, which identifies the data better than
            labels do.
        trace: A checksum of what STRUCTURE printed, which tells apart runs of one name and one ln P(D).
        output: The name of the file that holds its ancestry.
        is_screen_log: Whether it is what a program printed, which may repeat the program's own files.
        k_is_from_name: Whether only the file's name gave K.
        is_mean: Whether it is CLUMPP's mean of several runs.
        is_of_populations: Whether the rows of Q are populations, and not individuals.
    """

    name: str
    program: str
    k: int = 0
    q: Floats | None = None
    log_likelihood: float | None = None
    cv_error: float | None = None
    score: float | None = None
    n_individuals: int | None = None
    n_loci: int | None = None
    individuals: pl.DataFrame | None = None
    missing: tuple[str, ...] | None = None
    seed: int | None = None
    trace: str | None = None
    output: str | None = None
    is_screen_log: bool = False
    k_is_from_name: bool = False
    is_mean: bool = False
    is_of_populations: bool = False
    notes: list[Note] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.k:
            self.k = first_number(PurePosixPath(self.name).name, *K_IN_NAME) or 0
            self.k_is_from_name = True

    @property
    def path(self) -> PurePosixPath:
        """Its name without the suffix."""
        return PurePosixPath(self.name.removesuffix(".gz")).with_suffix("")

    @property
    def any_score(self) -> float | None:
        """No program has both a log-likelihood and a score of its own."""
        return self.score if self.log_likelihood is None else self.log_likelihood

    def read_number(self, text: str | None, what: str) -> float | None:
        """The text as a number, which may have a decimal comma. If it is none, the run gets a note."""
        try:
            value = float((text or "").replace(",", "."))
        except ValueError:
            value = np.nan
        if abs(value) < MAX_SCORE:
            return value
        fault = "is missing" if text is None else f"is unreadable ({text[:20]})"
        self.notes.append(Note("value_unreadable", f"{self.name}: its {what} {fault}, and was left out."))
        return None


def find(pattern: str, text: str) -> str | None:
    """The pattern's first group, at its first match."""
    match = re.search(pattern, text, FLAGS)
    return match[1] if match else None


def first_number(text: str, *patterns: str) -> int | None:
    """The whole number that the first matching pattern finds."""
    for pattern in patterns:
        if digits := COUNT.match(find(pattern, text) or ""):
            return int(digits[0])
    return None


def base_name(path: str | None) -> str | None:
    """The file's name in a path that a log gives. The program may have run on Windows, or elsewhere."""
    return PureWindowsPath(path.strip()).name.lower() if path else None


def named_parts(name: str, parts: list[Part]) -> list[tuple[str, Part]]:
    """The runs of one file, each with its name in messages. The output of a whole job holds several."""
    if len(parts) == 1:
        return [(name, parts[0])]
    return [(f"{name} (run {number})", part) for number, part in enumerate(parts, 1)]


def split_values(text: str) -> list[str]:
    """The numbers in a row. Commas are decimal, unless the row has decimal points."""
    text = text.replace(",", " " if "." in text else ".")
    return text.replace(";", " ").replace('"', " ").split()


def proportions(rows: list[list[float]]) -> Floats:
    """The rows as a Q, without the error of rounding. If they are none, it raises ValueError."""
    q = np.array(rows, float)
    if q.ndim != 2 or not ((q >= 0) & (q <= 1 + MAX_SUM_ERROR)).all():
        raise ValueError("The values are not proportions.")
    totals = q.sum(axis=1, keepdims=True)
    if not (np.abs(totals - 1) < MAX_SUM_ERROR).all():
        raise ValueError("The proportions do not add up to one.")
    normalised: Floats = q / totals
    return normalised
