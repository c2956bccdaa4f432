import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from synthmark import kernels

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

# Taken out of the environment, so that commands under test see no default data.
DATA = Path(os.environ.pop("SYNTHMARK_DATA", None) or Path(__file__).parents[2] / "shared" / "data")


@pytest.fixture(scope="session")
def data_dir():
    if not DATA.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no real data in {DATA}")
    return DATA


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def set_threads():
    yield kernels.set_threads
    kernels.set_threads(None)
