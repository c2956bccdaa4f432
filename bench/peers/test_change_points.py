import fastcpd
import numpy as np
import pytest
import ruptures_rs
from skchange.detectors import FPOP

from synthmark import kernels as k

pytestmark = pytest.mark.filterwarnings("ignore")


def planted(n, every, deviations=False):
    rng = np.random.default_rng(0)
    scales = np.repeat(np.exp(rng.normal(0, 0.5, n // every)), every) if deviations else 1
    return np.repeat(rng.normal(0, 2, n // every), every) + scales * rng.normal(size=n)


def mostly_the_same(ours, theirs):
    """For fastcpd, which has its own penalty: 85% of each side's changes lie within 10 points of the other's."""
    is_near = np.abs(np.subtract.outer(ours[:-1], np.asarray(theirs))) <= 10
    return min(is_near.any(axis=0).mean(), is_near.any(axis=1).mean()) >= 0.85


@pytest.mark.parametrize(
    ("every", "who"),
    [(1000, "fastcpd")] + [(every, who) for every in (1000, 100_000) for who in ("synthmark", "skchange FPOP")],
)
def test_pelt_mean(race, every, who):
    x = planted(10**6, every)
    pen = 2 * np.log(len(x))
    calls = {  # FPOP has no least size
        "synthmark": lambda: k.pelt(x, pen=pen, min_size=1),
        "skchange FPOP": lambda: [*FPOP(penalty=pen).fit(x[:, None]).predict(x[:, None]), len(x)],
        "fastcpd": lambda: fastcpd.detect_mean(x, cp_only=True).cp_set,
    }
    agree = mostly_the_same if who == "fastcpd" else lambda ours, theirs: ours == theirs
    race(f"pelt, 1e6, a change every {every:,}", who, calls, agree)


@pytest.mark.parametrize("who", ["synthmark", "ruptures-rs", "fastcpd"])
def test_pelt_normal(race, who):
    x = planted(10**5, 1000, deviations=True)
    pen = 3 * np.log(len(x))
    calls = {
        "synthmark": lambda: k.pelt(x, pen=pen, cost="normal"),
        "ruptures-rs": lambda: ruptures_rs.Pelt("normal", jump=1).fit(x).predict(pen),
        "fastcpd": lambda: fastcpd.detect_meanvariance(x, cp_only=True).cp_set,
    }

    def cost(ends):
        return sum(len(part) * np.log(part.var() + 1e-6) + pen for part in np.split(x, ends[:-1]))

    agree = mostly_the_same if who == "fastcpd" else lambda ours, theirs: cost(ours) <= cost(theirs) + 1e-6
    race("pelt, normal, 1e5", who, calls, agree, slow=who == "ruptures-rs")


@pytest.mark.parametrize("who", ["synthmark", "ruptures-rs"])
def test_binseg_on_and_off(race, who):
    x = np.arange(10**5) // 100 % 2.0
    calls = {
        "synthmark": lambda: k.binseg(x, pen=1),
        "ruptures-rs": lambda: ruptures_rs.Binseg(jump=1).fit(x).predict(pen=1),
    }
    race("binseg, on and off, 1e5", who, calls, lambda ours, theirs: ours == theirs, slow=who != "synthmark")
