"""The package's exceptions and logger, and the phrases that its messages share."""

import errno
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

LOGGER = logging.getLogger("admixk")
# The names of all our scratch files and locks begin so.
OWN_PREFIX = ".admixk"

_MAKE_ROOM = "Make room there or choose another place, and run the command again."
_GIVE_FOLDER = "A file stands where a folder is needed. Choose another name."
REMEDIES = {
    errno.ENOSPC: _MAKE_ROOM,
    errno.EDQUOT: _MAKE_ROOM,
    errno.EFBIG: _MAKE_ROOM,
    errno.EROFS: "Choose a folder that can be written to.",
    errno.EACCES: "Check the permissions of it and its folder.",
    errno.EEXIST: _GIVE_FOLDER,
    errno.ENOTDIR: _GIVE_FOLDER,
}


class AdmixkError(ValueError):
    """Bad input. The message names the place, the fault and the remedy."""


class NoIdsInCommon(AdmixkError):
    """A sample sheet names none of the individuals."""


class UnusableLikelihoods(AdmixkError):
    """Genotype likelihoods cannot be read or merged, though calls may serve. Whoever catches it says how."""


class Stopped(AdmixkError):
    """The disk, the machine or the cluster failed, through no fault of the data."""


@contextmanager
def file_errors(path: Path) -> Iterator[None]:
    """Turn the operating system's refusals into `AdmixkError`."""
    try:
        yield
    except OSError as error:
        # Of the two names in a move, the second is the user's. A scratch file is gone by now.
        named = str(error.filename2 or error.filename or path)
        raise Stopped(f"{path if OWN_PREFIX in named else named}: {reason(error)}") from error


def reason(error: OSError) -> str:
    """The operating system's words, with a remedy if there is a usual one."""
    if error.errno in REMEDIES:
        return f"{os.strerror(error.errno)}. {REMEDIES[error.errno]}"
    return f"{error.strerror or error}."


@contextmanager
def need_extra(purpose: str, extra: str) -> Iterator[None]:
    """Turn a failed import of an optional package into an error that says which extra to install."""
    try:
        yield
    except ImportError as error:
        raise AdmixkError(
            f"{purpose} needs an extra ({error}). Run: pip install 'admixk[{extra}]'"
        ) from error


def as_text(name: str) -> str:
    """A file's name for a table or a figure, which hold only text. Bytes that are not UTF-8 are escaped."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def listing(items: Iterable[object], most: int = 10) -> str:
    """The first few items, and how many more there are."""
    names = [str(item) for item in items]
    shown = ", ".join(names[:most])
    if len(names) <= most:
        return shown
    return f"{shown} and {len(names) - most:,} more"


def counted(count: int, singular: str, plural: str = "") -> str:
    """A count with its noun, such as "1 locus" or "1,200 loci". By default the plural adds an s."""
    if count == 1:
        return f"{count:,} {singular}"
    return f"{count:,} {plural or singular + 's'}"
