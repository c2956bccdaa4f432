"""How the Numba loops are compiled. Importing this imports Numba."""

from collections.abc import Callable
from typing import Any

import numba
import numpy.ma  # noqa: F401  or Numba would import it in the first call, under no lock that a fork waits for
from numba.core.compiler_lock import global_compiler_lock

from synthmark.runtime.locks import fork_safe

fork_safe(global_compiler_lock)


def compiled(function: Callable[..., Any]) -> Any:
    """Compiles on first use, and caches the result on disk where a folder can be written."""
    try:
        return numba.njit(function, cache=True, nogil=True, error_model="numpy")
    except RuntimeError:  # Numba found no such folder, as in a read-only install with no home
        return numba.njit(function, nogil=True, error_model="numpy")
