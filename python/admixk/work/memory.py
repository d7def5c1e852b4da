"""How much memory this process may take, and whether work fits in it."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from admixk import _core
from admixk.errors import AdmixkError

# SLURM states memory in mebibytes.
MEBIBYTE = 2**20

# Estimates are multiplied by this, as allocators hold on to some of what was freed.
SLACK = 1.1
# What SciPy, its BLAS and matplotlib will reserve and never use. Only a `ulimit` counts that.
RESERVED_BYTES = 250_000_000
# What the tables and arrays of an analysis take. At 400,000 loci, `migration` took about 300.
BYTES_PER_LOCUS = 400


class Room(NamedTuple):
    """Mapped files count as free, since the system can evict them.

    Attributes:
        held: The bytes that the process holds, as that limit counts them.
        free: The bytes that it may still take.
        limit: What sets that limit, as messages name it.
    """

    held: int
    free: int
    limit: str


class Shape(NamedTuple):
    """The size of the data: `n` individuals, their `loci`, and the `columns` of P.

    `other_snps` counts the biallelic loci that are not wholly diploid, and `polyploid_snps` those of
    them with a call of over two copies.
    """

    n: int
    loci: int
    columns: int
    other_snps: int = 0
    has_likelihoods: bool = False
    polyploid_snps: int = 0

    @staticmethod
    def of(calls: _core.Calls) -> "Shape":
        return Shape(
            calls.n_individuals,
            calls.n_loci,
            calls.n_frequencies,
            calls.n_other_snps,
            calls.has_likelihoods,
            calls.n_polyploid_snps,
        )


class _CgroupFiles(NamedTuple):
    """Where one version of Linux's control groups keeps the figures for memory."""

    controller: str
    limit: str
    usage: str
    statistics_prefix: str


CGROUP_V1 = _CgroupFiles("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
CGROUP_V2 = _CgroupFiles("", "memory.max", "memory.current", "")


def require(
    needed: float, room: Room, what: str, remedy: str, error: type[AdmixkError] = AdmixkError
) -> None:
    """Refuse `what` if it needs more bytes than are free, and tell the user the `remedy`."""
    if needed > room.free:
        raise error(
            f"{what} needs about {size(room.held + needed)} of memory, and {room.limit} allows"
            f" {size(room.held + room.free)}. {remedy}"
        )


def size(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.3g} MB"


def find_room(allowed: int | None = None) -> Room:
    """The tightest limit. `allowed` is the user's figure for the whole process, and replaces all others."""
    import psutil

    process = psutil.Process()
    usage = process.memory_info()
    held = usage.rss - getattr(usage, "shared", 0)
    if allowed is not None:
        return Room(held, allowed - held, "the memory setting")

    free_by_limit = {"the machine": psutil.virtual_memory().available}
    counted: dict[str, int] = {}
    granted = _granted_by_slurm()
    if granted:
        free_by_limit["the SLURM job"] = granted - held
    if sys.platform == "linux":
        free_by_cgroup = list(free_in_cgroups(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")))
        if free_by_cgroup:
            free_by_limit["the container or job"] = min(free_by_cgroup)
        ulimits = [
            ("ulimit -d", psutil.RLIMIT_DATA, usage.data),
            ("ulimit -v", psutil.RLIMIT_AS, usage.vms),
        ]
        for name, resource, used in ulimits:
            soft_limit, _ = process.rlimit(resource)
            if soft_limit != psutil.RLIM_INFINITY:
                counted[name] = used + (0 if "scipy" in sys.modules else RESERVED_BYTES)
                free_by_limit[name] = soft_limit - counted[name]
    tightest = min(free_by_limit, key=lambda name: free_by_limit[name])
    return Room(counted.get(tightest, held), free_by_limit[tightest], tightest)


def _granted_by_slurm() -> int:
    """In bytes, or 0. Some clusters set no control group, and kill a job that exceeds its request."""
    texts = [os.environ.get(f"SLURM_{name}", "") for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")]
    per_node, per_cpu, n_cpus = (int(text) if text.isdecimal() else 0 for text in texts)
    return MEBIBYTE * (per_node or per_cpu * n_cpus)


def free_in_cgroups(memberships: Path, root: Path) -> Iterator[int]:
    """The bytes left in each control group that has a limit, from the process's own up to the root."""
    for files in (CGROUP_V2, CGROUP_V1):
        own_group = _own_cgroup(memberships, files.controller)
        for group in (own_group, *own_group.parents):
            folder = root / files.controller / group
            limit = _read_if_present(folder / files.limit).strip()
            usage = _read_if_present(folder / files.usage).strip()
            if limit.isdecimal() and usage.isdecimal():
                yield int(limit) - int(usage) + _reclaimable(folder, files.statistics_prefix)


def _own_cgroup(memberships: Path, controller: str) -> Path:
    """Each line of `memberships` has a number, a list of controllers and a path, separated by colons."""
    for controllers, path in re.findall(r"^\d+:([^:]*):/(.*)$", _read_if_present(memberships), re.MULTILINE):
        if controller in controllers.split(","):
            return Path(path)
    return Path()


def _reclaimable(folder: Path, prefix: str) -> int:
    """A group's usage includes caches, which the kernel frees when the memory is needed."""
    statistics = _read_if_present(folder / "memory.stat")
    pattern = rf"^{prefix}(?:active_file|inactive_file|slab_reclaimable) (\d+)"
    return sum(int(size) for size in re.findall(pattern, statistics, re.MULTILINE))


def _read_if_present(path: Path) -> str:
    try:
        return path.read_text("utf-8")
    except OSError:
        return ""
