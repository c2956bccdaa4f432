"""Locks that are safe to fork under.

A child has only the thread that forked, so a lock that another thread held at that moment would never be released.
A fork therefore waits until it holds every lock that is registered here.
"""

import concurrent.futures.thread  # noqa: F401  see the hooks below
import functools
import os
import threading
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, TypeVar

Lock = TypeVar("Lock")

_registered: list[Any] = []
_forking = threading.local()


def fork_safe(lock: Lock) -> Lock:
    """Registers a reentrant lock, and returns it. Code that holds it must not wait for one registered earlier."""
    _registered.append(lock)
    return lock


def _acquire_all() -> None:
    _forking.held = []
    for lock in _registered:  # this also meets a lock that is registered while it waits
        lock.acquire()
        _forking.held.append(lock)


def _release_all() -> None:
    for lock in reversed(_forking.held):
        lock.release()


# Hooks run in reverse order before a fork. Those of concurrent.futures and of logging, which it imports, must come
# after ours: they take locks that the threads we wait for may need.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_acquire_all, after_in_parent=_release_all, after_in_child=_release_all)

# Python locks a module while it is imported, so the kernels hold this around their late imports.
importing = fork_safe(threading.RLock())

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """Without the lock that Python 3.11 shares among all instances, and that later versions have dropped."""

        def __init__(self, func):  # noqa: ANN001, ANN204
            super().__init__(func)
            self.lock = nullcontext()
