"""The files that a command or a public function has read, none of which may be replaced or deleted."""

import os
from collections.abc import Callable, Collection
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from admixk.errors import AdmixkError

# The files that the outermost call under way has read, and those that it is going to replace.
_FILES: ContextVar[tuple[set[Path], set[Path]] | None] = ContextVar("files", default=None)


@dataclass(frozen=True, eq=False)
class FromFiles:
    """Data or a result. It remembers the files that it was made from, for the functions that write it."""

    _inputs: frozenset[Path] = field(default=frozenset(), kw_only=True, repr=False)


def guarded(function: Callable[..., object], /, *arguments: Any, **options: Any) -> object:
    """Make a call whose inputs are the files that it reads, and those that its arguments were made from."""
    read, replaced = _FILES.get() or (set(), set())
    read.update(*(each._inputs for each in (*arguments, *options.values()) if isinstance(each, FromFiles)))
    token = _FILES.set((read, replaced))
    try:
        made = function(*arguments, **options)
    finally:
        _FILES.reset(token)
    if isinstance(made, FromFiles):
        vars(made).update(_inputs=frozenset(read))
    return made


def declare(*, read: Collection[Path] = (), replaced: Collection[Path] = ()) -> None:
    """Refuse a file that is both, by any path or link, whichever of the two uses is declared first."""
    all_read, all_replaced = _FILES.get() or (set(), set())
    all_read.update(path.absolute() for path in read)
    all_replaced.update(replaced)
    outputs = _by_identity(all_replaced if read else replaced)
    if outputs and (both := outputs.keys() & _by_identity(read or all_read)):
        name = min(outputs[each] for each in both)
        raise AdmixkError(f"{name} is an input, so it is never replaced. Write to another place.")


def _by_identity(paths: Collection[Path]) -> dict[tuple[int, int], Path]:
    return {(path.stat().st_dev, path.stat().st_ino): path for path in filter(os.path.isfile, paths)}
