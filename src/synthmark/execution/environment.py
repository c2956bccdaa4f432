"""The machine and the libraries that work runs on."""

import os
import platform
import re
import sys
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from synthmark.runtime.memory import total_memory
from synthmark.runtime.threads import get_threads


def machine() -> dict[str, Any]:
    """A GPU is named if this process has used one."""
    cpuinfo, torch = Path("/proc/cpuinfo"), sys.modules.get("torch")
    names = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    return {
        "system": platform.platform(),
        "processor": names[0] if names else platform.processor(),
        "cores": os.cpu_count(),
        "memory_gb": round(total_memory() / 1e9),
        "gpu": torch.cuda.get_device_name() if torch and torch.cuda.is_initialized() else None,
        "threads": get_threads(),
        "python": platform.python_version(),
    }


def versions() -> dict[str, str]:
    found = {}
    for name in ("synthmark", "numpy", "scipy", "pandas", "scikit-learn", "lightgbm", "numba", "torch"):
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found
