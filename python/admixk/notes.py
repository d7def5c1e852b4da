"""Notes: whatever was skipped, assumed or left unconverged. Each is made where its fact is found."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from admixk.errors import LOGGER

# The code of a note that was read from a result folder or an `.admixk` file, which keep only its words.
RECORDED = "recorded"


class Note(NamedTuple):
    """Something that the user should know. Code reads `code` and `items`, and never searches or edits `text`.

    Attributes:
        code: The kind of fact, such as "no_calls".
        text: Its sentences.
        items: What it is about, such as ids or columns, where code needs them.
    """

    code: str
    text: str
    items: Sequence[Any] = ()


def warn(note: Note) -> Note:
    """Log a note that the result also keeps."""
    LOGGER.warning("%s", note.text)
    return note


def warn_all(notes: Iterable[Note]) -> list[Note]:
    return [warn(note) for note in notes]


def sentences(notes: Iterable[Note]) -> list[str]:
    return [note.text for note in notes]
