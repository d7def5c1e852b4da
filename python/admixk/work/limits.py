"""The memory that this process holds, and how much more it may take."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

MEBIBYTE = 2**20
# A control group's limit, its use, and the prefix of its statistics: in version 2, and in version 1.
CGROUP_FILES = (
    ("", "memory.max", "memory.current", ""),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


class Room(NamedTuple):
    """`held` and `free` bytes, and what sets the limit. Mapped files can be evicted, so are free."""

    held: int
    free: int
    limit: str


def find_room(allowed: int | None = None) -> Room:
    """`allowed` is the user's figure for the whole process, which replaces all others."""
    import psutil

    process = psutil.Process()
    use = process.memory_info()
    held = use.rss - getattr(use, "shared", 0)
    if allowed is not None:
        return Room(held, allowed - held, "the memory setting")
    frees = {"the machine": psutil.virtual_memory().available}
    if granted := _granted_by_slurm():
        frees["the SLURM job"] = granted - held
    if sys.platform == "linux":
        if groups := list(free_in_cgroups(Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))):
            frees["the container or job"] = min(groups)
        for name, kind, used in (("-d", psutil.RLIMIT_DATA, use.data), ("-v", psutil.RLIMIT_AS, use.vms)):
            if (most := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                frees[f"ulimit {name}"] = most - used
    limit = min(frees, key=frees.__getitem__)
    return Room(held, frees[limit], limit)


def _granted_by_slurm() -> int:
    """Not every cluster holds a job to its request by a control group. Some kill it instead."""

    def stated(name: str) -> int:
        return int(value) if (value := os.environ.get(f"SLURM_{name}", "")).isdecimal() else 0

    return MEBIBYTE * (stated("MEM_PER_NODE") or stated("MEM_PER_CPU") * stated("CPUS_ON_NODE"))


def free_in_cgroups(memberships: Path, root: Path) -> Iterator[int]:
    """What is left under each limit, from the process's own group up to the root."""
    groups = dict(re.findall(r"^\d+:([^:]*):/(.*)$", _text(memberships), re.MULTILINE))
    for controller, limit_file, use_file, prefix in CGROUP_FILES:
        own = Path(next((path for names, path in groups.items() if controller in names.split(",")), ""))
        for group in (root / controller / level for level in (own, *own.parents)):
            limit, use = (_text(group / file).strip() for file in (limit_file, use_file))
            if limit.isdecimal() and use.isdecimal():
                cached = re.findall(
                    rf"^{prefix}(?:(?:in)?active_file|slab_reclaimable) (\d+)",
                    _text(group / "memory.stat"),
                    re.M,
                )
                yield int(limit) - int(use) + sum(map(int, cached))


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8")
    except OSError:
        return ""
