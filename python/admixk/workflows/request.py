"""The arguments of `sweep`, in groups. `sweep` declares each one: its type, its default and its meaning."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, fields
from os import PathLike
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from admixk.data.genotypes import Genotypes
from admixk.models.checks import Start
from admixk.models.optimiser import Optimiser
from admixk.models.options import Options
from admixk.models.runs import Role
from admixk.models.supervision import Labels

Init = Callable[[int, Role, int], Start]
Group = TypeVar("Group")


@dataclass(frozen=True)
class Design:
    """Which runs to make."""

    k: int | Iterable[int] | None
    starts: int
    folds: int | ArrayLike | None
    holdout: str
    init: Init | None
    supervised: Labels | None
    bootstrap: int
    keep_failed: bool


@dataclass(frozen=True)
class Judging:
    """What to say about K."""

    screen: bool
    find_relatives: bool
    criteria: str | Iterable[str] | None
    diagnose: bool


@dataclass(frozen=True)
class Resources:
    """Where to make the runs. None of it changes their results."""

    threads: int | None
    memory: float | None
    executor: Executor | str | None
    progress: Callable[[int, int], object] | None


@dataclass(frozen=True)
class Saving:
    out: str | PathLike[str] | None
    overwrite: bool
    report: bool


@dataclass(frozen=True)
class Request:
    """`judging` is None for a plain fit. What depends on the genotypes is checked by `Plan.of`."""

    g: Genotypes
    design: Design
    judging: Judging | None
    optimiser: Optimiser
    options: Options
    resources: Resources
    saving: Saving

    @staticmethod
    def of(arguments: Mapping[str, Any], judges: bool) -> "Request":
        def group(kind: type[Group]) -> Group:
            names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
            return kind(**{name: arguments[name] for name in names if name in arguments})

        return Request(
            g=arguments["g"],
            design=group(Design),
            judging=group(Judging) if judges else None,
            optimiser=group(Optimiser),
            options=Options.parse(arguments["options"]),
            resources=group(Resources),
            saving=group(Saving),
        )
