"""LightGBM, imported late and with the settings that make it repeatable."""

from typing import Any


def lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise ImportError(
            f"LightGBM needs the system's OpenMP library ({error}); install libgomp1 on Linux, or libomp on macOS"
        ) from error
    return lightgbm


def settings(seed: int, **others: Any) -> dict[str, Any]:
    # One thread, with models spread over our own pool: when any other program wants a core, OpenMP's
    # spinning threads make LightGBM a hundred times slower.
    repeatable = {"seed": seed % 2**31, "deterministic": True, "force_col_wise": True}
    return {"verbosity": -1, "num_threads": 1, **repeatable, **others}
