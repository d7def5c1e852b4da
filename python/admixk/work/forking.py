"""Keeps the public functions working in a forked process.

A fork copies no threads, so Polars waits for ever on its thread pool, which cannot be restarted. Each public
call in such a process is therefore passed to a helper: a fresh interpreter that lives as long as the calling
thread.
"""

import functools
import inspect
import os
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import TypeVar

from admixk.inputs import guarded
from admixk.lazy import UNFORKED_PID

Class = TypeVar("Class", bound=type)


def protect(owner: ModuleType | type, names: Iterable[str]) -> None:
    """Make these functions, methods and properties of a module or class work in a forked process."""
    for name in names:
        setattr(owner, name, fork_safe(inspect.getattr_static(owner, name), owner, name))


def protecting(*names: str) -> Callable[[Class], Class]:
    """`protect` as a decorator of a class."""

    def decorate(owner: Class) -> Class:
        protect(owner, names)
        return owner

    return decorate


def fork_safe(member: object, owner: ModuleType | type, name: str) -> object:
    """What `owner` should have under this name. Whatever is not a function or a property stays as it is."""
    if isinstance(member, property) and member.fget:
        return property(_passed_on(member.fget, owner, name))
    if isinstance(member, staticmethod):
        return staticmethod(_passed_on(member.__func__, owner, name))
    return _passed_on(member, owner, name) if inspect.isfunction(member) else member


def _passed_on(function: Callable[..., object], owner: ModuleType | type, name: str) -> Callable[..., object]:
    @functools.wraps(function)
    def wrapper(*arguments: object, **options: object) -> object:
        if os.getpid() == UNFORKED_PID:
            return guarded(function, *arguments, **options)
        from admixk.work.helper import delegate

        return delegate(f"{wrapper.__module__}:{wrapper.__qualname__}", arguments, options)

    # Pickle and the helper look the wrapper up by these names, so they must say where it is installed.
    if isinstance(owner, type):
        wrapper.__module__ = owner.__module__
        wrapper.__qualname__ = f"{owner.__name__}.{name}"
    else:
        wrapper.__module__ = owner.__name__
        wrapper.__qualname__ = name
    return wrapper
