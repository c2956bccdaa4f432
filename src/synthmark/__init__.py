"""Which synthetic-data generator suits this table or sensor log, how good is it, and what does it cost?"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if sys.platform == "win32":  # it needs POSIX file locks and process groups, and GCC or Clang
    raise ImportError("synthmark runs on Linux and macOS, and not on Windows; there, install it inside WSL")

if TYPE_CHECKING:
    from synthmark.evaluation.comparison import compare as compare
    from synthmark.evaluation.comparison import compare_many as compare_many
    from synthmark.evaluation.evaluate import evaluate as evaluate
    from synthmark.evaluation.loading import load as load
    from synthmark.execution.journal import resumable as resumable
    from synthmark.forecasting import forecast as forecast
    from synthmark.generators.registry import generator as generator
    from synthmark.generators.registry import methods as methods
    from synthmark.io.databases import read_tables as read_tables
    from synthmark.io.files import read as read
    from synthmark.metrics.response import simulate_dispatch as simulate_dispatch
    from synthmark.schema.inspection import inspect as inspect

# Imported on first use, so that the kernels and `--help` start without pandas.
_HOMES = {
    "compare": "evaluation.comparison",
    "compare_many": "evaluation.comparison",
    "resumable": "execution.journal",
    "evaluate": "evaluation.evaluate",
    "forecast": "forecasting",
    "generator": "generators.registry",
    "inspect": "schema.inspection",
    "load": "evaluation.loading",
    "methods": "generators.registry",
    "read": "io.files",
    "read_tables": "io.databases",
    "simulate_dispatch": "metrics.response",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in ("kernels", "metrics", "streams"):
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "kernels", "metrics", "streams", "__version__"]
