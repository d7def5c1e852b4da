"""Counting finished tasks, estimating the time left, and waiting for them."""

import re
import time
from collections.abc import Callable, Iterable
from queue import Empty, SimpleQueue
from typing import TypeVar

from admixk.errors import LOGGER

# These are in seconds.
MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

Item = TypeVar("Item")

# Once Polars is imported, Ctrl-C no longer interrupts a wait that has no timeout. So every wait is made of
# short ones, and this is the longest that Ctrl-C goes unnoticed.
POLL_SECONDS = 0.2


def is_run(name: str) -> bool:
    """Fits, chains and replicates count as runs. Other tasks, such as finding axes, only take time."""
    return re.fullmatch(r"k\d+\.\w+|replicate\d+", name) is not None


class Progress:
    """Logs each step, with the attributes `finished`, `total` and `seconds_left`.

    Args:
        efforts: The expected cost of each task, by name, in any unit.
        callback: Is called with the finished runs and all runs, at the start and whenever more have finished.

    Attributes:
        is_cancelled: Whether the callback has raised an exception. It is then not called again.
    """

    def __init__(
        self, efforts: dict[str, float], callback: Callable[[int, int], object] | None = None
    ) -> None:
        self.is_cancelled = False
        self._callback = callback
        self._pending = dict(efforts)
        self._total_runs = sum(is_run(name) for name in efforts)
        self._finished_runs = 0
        self._effort_spent = 0.0
        self._effort_left = sum(efforts.values())
        self._start_time: float | None = None

    def start(self) -> None:
        self._start_time = time.monotonic()
        self._report(call_back=True)

    def skip(self, names: Iterable[str]) -> None:
        """Count tasks that took no time, because they were stored or are not needed."""
        finished_before = self._finished_runs
        for name in names:
            self._remove(name)
        if self._finished_runs > finished_before:
            self._report(call_back=True)

    def finish(self, name: str) -> None:
        finished_before = self._finished_runs
        self._effort_spent += self._remove(name)
        self._report(call_back=self._finished_runs > finished_before)

    def _remove(self, name: str) -> float:
        """Take a task off those that are pending, and return its effort."""
        if name not in self._pending:
            return 0.0
        if is_run(name):
            self._finished_runs += 1
        effort = self._pending.pop(name)
        self._effort_left -= effort
        return effort

    def _report(self, call_back: bool) -> None:
        if self._start_time is None:
            return
        elapsed = time.monotonic() - self._start_time
        seconds_left = None
        estimate = ""
        if self._effort_spent and self._pending:
            seconds_left = elapsed * self._effort_left / self._effort_spent
            estimate = f", about {duration(seconds_left)} left"
        finished = self._finished_runs
        total = self._total_runs
        attributes = {"finished": finished, "total": total, "seconds_left": seconds_left}
        LOGGER.info("%d/%d runs, %s%s", finished, total, duration(elapsed), estimate, extra=attributes)

        if call_back and self._callback and not self.is_cancelled:
            try:
                self._callback(finished, total)
            except BaseException:
                self.is_cancelled = True
                raise


def duration(seconds: float) -> str:
    """A time for people to read, such as "3.8 min" or "40 s"."""
    if seconds < 90:
        return _in_unit(seconds, "s")
    if seconds < 90 * MINUTE:
        return _in_unit(seconds / MINUTE, "min")
    if seconds < 48 * HOUR:
        return _in_unit(seconds / HOUR, "h")
    return f"{seconds / DAY:.1f} days"


def _in_unit(amount: float, unit: str) -> str:
    decimals = 1 if amount < 10 else 0
    return f"{amount:.{decimals}f} {unit}"


def next_from(queue: SimpleQueue[Item], check: Callable[[], object]) -> Item:
    """Wait for an item. `check` is called regularly meanwhile, and raises to end the wait."""
    while True:
        try:
            return queue.get(timeout=POLL_SECONDS)
        except Empty:
            pass
        check()
