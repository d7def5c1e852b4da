"""A second process that draws a sweep's figures while the first does other work.

Loading matplotlib and drawing take a second, which is half of a small sweep. A thread would gain nothing,
as all of it holds the GIL. This module imports little, so that the second process can start early.
"""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from admixk.errors import Stopped

if TYPE_CHECKING:
    from admixk.output.report.figures import Image
    from admixk.results.result import Result

FIGURES = "admixk.output.report.figures"
# A result with more bytes of frequencies is not sent. Its copies would take more memory than drawing does.
MAX_FREQUENCY_BYTES = 32 << 20


class _Drawer:
    """Makes calls in the second process, in the order that they are asked for."""

    def __init__(self) -> None:
        from admixk.work.helper import Helper

        self._helper = Helper()
        self._waiter = ThreadPoolExecutor(1)

    def submit(self, function: str, *arguments: object) -> Future[Any]:
        from admixk.work.helper import delegate

        return self._waiter.submit(delegate, function, arguments, {}, self._helper)

    def close(self) -> None:
        self._helper.stop()
        self._waiter.shutdown(cancel_futures=True)


_DRAWER: ContextVar[_Drawer | None] = ContextVar("drawer", default=None)


@contextmanager
def drawing_aside() -> Iterator[None]:
    """Within this, `Drawings` use a second process, which starts to load matplotlib now."""
    with ExitStack() as stack:
        # If this process has matplotlib already, it may also have settings for it that another would lack.
        if os.name == "posix" and "matplotlib" not in sys.modules:
            # Where no process can be started, this one draws.
            with suppress(OSError):
                drawer = _Drawer()
                stack.callback(drawer.close)
                stack.callback(_DRAWER.reset, _DRAWER.set(drawer))
                # It lives for one report, so looking for garbage would only take a tenth of its time.
                drawer.submit("gc:disable")
                drawer.submit(f"{FIGURES}:warm_up")
        yield


class Drawings:
    """The images of one report. They are begun with a result that may still lack its diagnosis."""

    def __init__(self, result: "Result") -> None:
        is_small = sum(fit.p.nbytes for fit in result.fits.values()) <= MAX_FREQUENCY_BYTES
        self._drawer = _DRAWER.get() if is_small else None
        self._parts: list[Future[Any]] = []
        self._begin(result, before_diagnosis=True)

    def add_diagnosis(self, result: "Result") -> None:
        """Begin the other figures. Call this once, even if there is no diagnosis."""
        self._begin(result, before_diagnosis=False)

    def _begin(self, result: "Result", before_diagnosis: bool) -> None:
        if self._drawer:
            self._parts.append(self._drawer.submit(f"{FIGURES}:images", result, before_diagnosis))

    def page(self, result: "Result") -> str:
        """The report. If there is no second process, or it died, the figures are drawn here."""
        from admixk.output import report

        def images() -> dict[str, "Image"]:
            if self._drawer:
                with suppress(Stopped):
                    return {name: image for part in self._parts for name, image in part.result().items()}
            return report.figures.images(result)

        return report.render(result, images)
