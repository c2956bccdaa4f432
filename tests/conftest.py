import os
import signal
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from synthmark import kernels

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

# A shell starts background jobs with SIGINT ignored, and the children that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

DATA = Path(os.environ.get("SYNTHMARK_DATA") or Path(__file__).parents[2] / "shared" / "data")

# A test that needs statsforecast has that word in its name or its file's. `make test` runs those in the peers'
# environment, and all others on current releases, which statsforecast would hold back.
HAS_STATSFORECAST = find_spec("statsforecast") is not None
collect_ignore_glob = [] if HAS_STATSFORECAST else ["*statsforecast*.py"]


def pytest_runtest_setup(item):
    if "statsforecast" in item.name and not HAS_STATSFORECAST:
        pytest.skip("statsforecast is not installed")


@pytest.fixture(scope="session", autouse=True)
def _no_default_data():
    """Commands under test must see no default data. Not on import, since xdist's workers need the variable too."""
    os.environ.pop("SYNTHMARK_DATA", None)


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
