"""Public names that are imported on first use, and the process in which that began.

This module is imported before anything slow, so it uses little of the standard library.
"""

import ast
import os
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec

# Two threads that import modules of one package in different orders can deadlock, so they take turns. A fork
# waits for its turn too, as its child could never finish another thread's import.
_IMPORTING = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_IMPORTING.acquire, after_in_parent=_IMPORTING.release, after_in_child=_IMPORTING.release
    )


def _began_as_fork() -> bool:
    """A child that is the first to import admixk may still have inherited Polars from its parent."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing is None or multiprocessing.parent_process() is None:
        return False
    return bool(multiprocessing.get_start_method(allow_none=True) == "fork")


# The process in which Polars works, if there is one. The rest may be imported only after a fork.
UNFORKED_PID = None if _began_as_fork() else os.getpid()


def attach(package: str, stub: str) -> tuple[Callable[[str], object], Callable[[], list[str]], list[str]]:
    """A package's `__getattr__`, `__dir__` and `__all__`, for the names that the file `stub` imports.

    Its functions are made to work in a forked process too.
    """
    owner = sys.modules[package]
    with open(stub, "rb") as file:  # noqa: PTH123
        imports = [line for line in ast.parse(file.read()).body if isinstance(line, ast.ImportFrom)]
    homes = {alias.name: str(line.module) for line in imports for alias in line.names}

    def get(name: str) -> object:
        if homes.get(name, package) == package:
            if name.isidentifier() and not name.startswith("__") and find_spec(f"{package}.{name}"):
                return import_module(f"{package}.{name}")
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        with _IMPORTING:
            if name not in vars(owner):
                value = getattr(import_module(homes[name]), name)
                fork_safe = import_module(f"{package}.work.forking").fork_safe
                setattr(owner, name, fork_safe(value, owner, name))
        return vars(owner)[name]

    def listed() -> list[str]:
        return sorted({*(name for name in vars(owner) if name.startswith("__")), *homes})

    return get, listed, sorted(homes)
