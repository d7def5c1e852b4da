"""Counting finished tasks, and estimating the time left."""

import re
import time
from collections.abc import Callable, Iterable

from admixk.errors import LOGGER


def is_run(name: str) -> bool:
    """Other tasks, such as finding axes, take time but are not counted."""
    return re.fullmatch(r"k\d+\.\w+|replicate\d+", name) is not None


class Progress:
    """`efforts` has each task's expected cost, in any unit.

    Each step is logged with the attributes `finished`, `total` and `seconds_left`.
    """

    def __init__(
        self, efforts: dict[str, float], callback: Callable[[int, int], object] | None = None
    ) -> None:
        self._efforts, self._callback = dict(efforts), callback
        self._total = sum(is_run(name) for name in efforts)
        self._finished, self._spent, self._left = 0, 0.0, sum(efforts.values())
        self._started: float | None = None
        self.is_cancelled = False

    def start(self) -> None:
        self._started = time.monotonic()
        self._report(is_news=True)

    def skip(self, names: Iterable[str]) -> None:
        """For tasks that were stored, or are not needed."""
        before = self._finished
        for name in names:
            self._remove(name)
        if self._started is not None and self._finished > before:
            self._report(is_news=True)

    def finish(self, name: str) -> None:
        before = self._finished
        self._spent += self._remove(name)
        if self._started is not None:
            self._report(is_news=self._finished > before)

    def _remove(self, name: str) -> float:
        self._finished += name in self._efforts and is_run(name)
        effort = self._efforts.pop(name, 0.0)
        self._left -= effort
        return effort

    def _report(self, is_news: bool) -> None:
        spent = time.monotonic() - (self._started or 0)
        left = spent * self._left / self._spent if self._spent and self._efforts else None
        LOGGER.info(
            "%d/%d runs, %s%s",
            *(self._finished, self._total, duration(spent)),
            "" if left is None else f", about {duration(left)} left",
            extra={"finished": self._finished, "total": self._total, "seconds_left": left},
        )
        # A callback that raises, to cancel, is not called for the runs that are stored on the way out.
        if is_news and self._callback and not self.is_cancelled:
            self.is_cancelled = True
            self._callback(self._finished, self._total)
            self.is_cancelled = False


def duration(seconds: float) -> str:
    for unit, size, most in (("s", 1, 90), ("min", 60, 90), ("h", 3600, 48)):
        if seconds < size * most:
            return f"{seconds / size:.{1 if seconds < 10 * size else 0}f} {unit}"
    return f"{seconds / 86400:.1f} days"
