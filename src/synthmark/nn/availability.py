"""Whether torch is installed."""

from importlib import import_module
from importlib.util import find_spec

INSTALL_HINT = 'needs PyTorch: run `pip install torch`, or `pip install ".[neural]"` in synthmark\'s source folder'


def has_torch() -> bool:
    try:
        return find_spec("torch") is not None
    except ImportError:
        return False


def require_torch(method: str) -> None:
    if not has_torch():
        raise ImportError(f"{method} {INSTALL_HINT}")
    import_module("torch")
