"""The command line. It parses arguments and prints; each command is a public Python call."""

import gc
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import admixk
from admixk import _core
from admixk.errors import AdmixkError, reason
from admixk.signals import ending_in_order

if TYPE_CHECKING:
    from cyclopts import App

# Each command's module in this package, and its function or group there.
COMMANDS = {
    "sweep": "sweeps:sweep",
    "fit": "sweeps:fit",
    "info": "sweeps:info",
    "import": "earlier_runs:import_runs",
    "project": "earlier_runs:project",
    "report": "earlier_runs:report",
    "plot": "earlier_runs:plot",
    "pca": "pca:pca",
    "tess": "spatial:tess",
    "migration": "spatial:migration",
    "diversity": "populations:diversity",
    "fst": "populations:fst",
    "merge": "merge:merge",
    "hybrids": "populations:hybrids",
    "assign": "populations:assign",
    "admixture": "admixture:admixture",
    "simulate": "simulations:simulate",
}
# ADMIXTURE's options whose value is optional, and so is never the next word. Alone, they mean these.
ADMIXTURE_DEFAULTS = {"--cv": "--cv=5", "-B": "-B200"}

# New objects between two passes of the collector of cycles. At Python's own 700 or 2,000, it spends a tenth
# of a short command on the objects of modules, which are never garbage.
OBJECTS_PER_COLLECTION = 200_000
# The options of glibc's `mallopt`, M_MMAP_THRESHOLD and M_TRIM_THRESHOLD, with their values in bytes. Left to
# itself it raises them to 32 and 64 MB, and every thread then keeps that much of what it has freed. Lower
# values would cost time, as the runs would keep asking the system for the same memory.
MALLOC_OPTIONS = {-3: 4 << 20, -1: 8 << 20}
# Its M_ARENA_MAX, the number of heaps. By default each thread gets one, and reserves 64 MB for it.
MAX_HEAPS = -8
# A `ulimit` also counts what libraries only reserve, and they crash where they cannot. So a command needs
# these bytes whatever its data. A small sweep on one thread took 740 and 460 MB.
LEAST_ULIMITS = {"-v": 800e6, "-d": 500e6}
# Each further thread is granted for this many more. It reserves under half, and the data get the rest.
ULIMIT_PER_THREAD = 300e6


def main(arguments: list[str] | None = None) -> None:
    if arguments is not None:
        _run(arguments, owns_process=False)
        return
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    _set_up_memory()
    # We keep BLAS to one thread. As it loads, it would start one for each core, and those spin for a while.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    try:
        with _early_start(sys.argv[1:]):
            _run(sys.argv[1:], owns_process=True)
    finally:
        # Python's last collections then pass over what the end of the process frees anyway.
        gc.freeze()


def app_for(arguments: list[str]) -> "App":
    """With only the command that is asked for, as each imports its own analyses. Or else with them all."""
    from cyclopts import App, Parameter

    app = App(
        name="admixk",
        help="How many ancestry clusters do your genotypes support?",
        version=admixk.__version__,
        help_format="plaintext",
        suppress_keyboard_interrupt=False,
        default_parameter=Parameter(negative=()),
    )
    for name in COMMANDS.keys() & arguments[:1] or COMMANDS:
        app.command(resolve_name(f"{__package__}.{COMMANDS[name]}"), name=name)
    return app


def _set_up_memory() -> None:
    """Return freed memory, and keep within any `ulimit`. Only the command may change the whole process."""
    if sys.platform == "linux":
        import ctypes
        import resource

        options = dict(MALLOC_OPTIONS)
        for flag, kind in (("-v", resource.RLIMIT_AS), ("-d", resource.RLIMIT_DATA)):
            limit, least = resource.getrlimit(kind)[0], LEAST_ULIMITS[flag]
            if limit == resource.RLIM_INFINITY:
                continue
            if limit < least:
                needs = f"admixk needs at least {least / 1e6:.0f} MB of memory"
                sys.exit(f"Error: {needs}, and ulimit {flag} allows {limit / 1e6:.0f} MB. Raise that limit.")
            threads = min(_core.available_cores(), 1 + int((limit - least) / ULIMIT_PER_THREAD))
            # The process that draws reads these too.
            os.environ |= dict.fromkeys(
                ("RAYON_NUM_THREADS", "POLARS_MAX_THREADS", "MALLOC_ARENA_MAX"), str(threads)
            )
            options[MAX_HEAPS] = threads
        # Other C libraries than glibc may lack the function.
        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            for option, value in options.items():
                mallopt(option, value)


def _early_start(arguments: list[str]) -> AbstractContextManager[None]:
    """For a sweep that has a report and a thread to spare, a process to draw its figures.

    It starts before the options can be parsed, as the imports for that leave the other cores idle. So this
    only glances at them, and a wrong guess costs only time.
    """
    if arguments[:1] != ["sweep"]:
        return nullcontext()
    from admixk.output.drawer import drawing_aside

    words = [word for argument in arguments for word in argument.split("=", 1)]
    has_report = any(word == "--out" or word.startswith("-o") for word in words)
    has_report &= "--no-report" not in words
    has_one_thread = ("--threads", "1") in pairwise(words) or _core.available_cores() == 1
    return drawing_aside() if has_report and not has_one_thread else nullcontext()


def _run(arguments: list[str], owns_process: bool) -> None:
    # This loads NumPy, so it waits until the process is set up.
    from admixk.cli.terminal import logging_to_stderr, tolerant_streams

    if arguments[:1] == ["admixture"]:
        arguments = [ADMIXTURE_DEFAULTS.get(word, word) for word in arguments]
    app = app_for(arguments)
    try:
        with ending_in_order() if owns_process else nullcontext(), tolerant_streams(), logging_to_stderr():
            app(arguments)
    except AdmixkError as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. Use fewer loci or individuals, or a larger machine.")
    except OSError as error:
        # Our own files are reported where they are used. This is for those of libraries, such as caches.
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"Error: {place}{reason(error)}")
    except UnicodeEncodeError as error:
        sys.exit(f"Error: {error.object[:200]!a} is not valid text. Rename it, or give it in UTF-8.")
