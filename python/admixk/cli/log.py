"""The library's log on standard error: notes, the cost, and progress."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from admixk.errors import LOGGER
from admixk.work.progress import duration

# Without a terminal, progress gets a line for each tenth of the runs, and one after this many seconds.
QUIET_SECONDS = 60


class _Printer(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._tenth, self._shown = 0, 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if hasattr(record, "total"):
            finished, total, left = (getattr(record, name) for name in ("finished", "total", "seconds_left"))
            tenth = 10 * finished // total if left is not None or finished else -1
            is_due = tenth != self._tenth or record.created > self._shown + QUIET_SECONDS
            if not is_due:
                return
            self._tenth, self._shown = tenth, record.created
        # Looked up each time, as the progress bar replaces it while it is drawn.
        print(
            f"{'Note: ' * (record.levelno > logging.INFO)}{record.getMessage()}", file=sys.stderr, flush=True
        )


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    handler, level = _Printer(), LOGGER.level
    LOGGER.addHandler(handler)
    LOGGER.setLevel(logging.INFO)
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(level)


@contextmanager
def progress_bar() -> Iterator[None]:
    """On a terminal, a bar takes the place of the lines of progress."""
    if not sys.stderr.isatty():
        yield
        return
    from rich import progress as bars
    from rich.console import Console

    def divert(record: logging.LogRecord) -> bool:
        if not hasattr(record, "total"):
            return True
        finished, total, left = (getattr(record, name) for name in ("finished", "total", "seconds_left"))
        estimate = "" if left is None else f"about {duration(left)} left"
        bar.update(task, completed=finished, total=total, description=estimate)
        return False

    columns = (
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        "runs",
        bars.TimeElapsedColumn(),
        "{task.description}",
    )
    with bars.Progress(
        "Fitting", *columns, console=Console(stderr=True), redirect_stdout=False, transient=True
    ) as bar:
        task = bar.add_task("", total=None)
        LOGGER.addFilter(divert)
        try:
            yield
        finally:
            LOGGER.removeFilter(divert)
