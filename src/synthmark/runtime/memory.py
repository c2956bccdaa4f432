"""How much memory is free for this process, within the limits of its container or batch job."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


class _Controller(NamedTuple):
    """Where one version of Linux's control groups keeps its figures."""

    folder: str
    limit: str
    usage: str
    caches: tuple[str, ...]  # in memory.stat: cached files, which count as usage but give way when memory is wanted


# By the controller's name in /proc/self/cgroup, which is empty in version 2.
_CONTROLLERS = {
    "": _Controller("", "memory.max", "memory.current", ("inactive_file", "active_file")),
    "memory": _Controller(
        "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_inactive_file", "total_active_file")
    ),
}


def free_memory() -> int:
    """The bytes that this process can still take: the least that the machine and its control groups leave."""
    return max(min([psutil.virtual_memory().available, *(limit - used for limit, used in _cgroup_limits())]), 0)


def total_memory() -> int:
    """The machine's memory in bytes, or the limit of a control group where that is less."""
    return min([psutil.virtual_memory().total, *(limit for limit, _ in _cgroup_limits())])


def require_memory(size: float, work: str, remedy: str) -> None:
    """Refuses work that would run out of memory, before it starts.

    Parameters
    ----------
    size
        The bytes that the work needs beyond what the process holds now.
    work, remedy
        For the message: what is to be done, and what the user can do instead.

    Raises
    ------
    ValueError
        If less than `size` is free.
    """
    free = free_memory()
    if size > free:
        raise ValueError(f"{work} needs about {size / 1e9:.3g} GB of memory, and {free / 1e9:.3g} GB is free; {remedy}")


def _cgroup_limits() -> Iterator[tuple[int, int]]:
    """The limit and the usage of each control group around this process. psutil knows only the host's figures."""
    for folder, controller in _cgroup_folders():
        # A group without a limit has no such file, or "max" in it.
        with suppress(OSError, ValueError):
            limit = int((folder / controller.limit).read_text())
            usage = int((folder / controller.usage).read_text())
            statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            yield limit, usage - sum(int(statistics.get(name, 0)) for name in controller.caches)


def _cgroup_folders() -> Iterator[tuple[Path, _Controller]]:
    """The process's own group and all above it. Inside a container only the top one may exist."""
    lines = _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []
    for line in lines:
        _, name, group = line.split(":", 2)
        if controller := _CONTROLLERS.get(name):
            own = Path(group.lstrip("/"))
            for level in (own, *own.parents):
                yield _CGROUPS / controller.folder / level, controller
