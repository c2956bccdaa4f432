"""Which synthetic-data generator suits this table or sensor log, how good is it, and what does it cost?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from synthmark.data.files import read as read
    from synthmark.data.inference import inspect as inspect
    from synthmark.generators.registry import generator as generator
    from synthmark.generators.registry import methods as methods
    from synthmark.harness.comparison import compare as compare
    from synthmark.harness.comparison import compare_many as compare_many
    from synthmark.harness.evaluation import evaluate as evaluate
    from synthmark.harness.journal import resumable as resumable
    from synthmark.harness.loading import load as load
    from synthmark.metrics.response import simulate_dispatch as simulate_dispatch

# Imported on first use, so that the kernels and `--help` start without pandas.
_HOMES = {
    "compare": "harness.comparison",
    "compare_many": "harness.comparison",
    "resumable": "harness.journal",
    "evaluate": "harness.evaluation",
    "generator": "generators.registry",
    "inspect": "data.inference",
    "load": "harness.loading",
    "methods": "generators.registry",
    "read": "data.files",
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
