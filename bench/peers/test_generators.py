import numpy as np
import pytest
from arfpy.arf import arf

import synthmark as sm
from bench.asv.common import table
from synthmark.data.datasets import data_path

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("who", ["synthmark", "arfpy"])
def test_trees_fit(race, who, monkeypatch):
    monkeypatch.setattr(np, "in1d", np.isin, raising=False)  # arfpy predates its removal from NumPy
    folder = data_path(None)
    real = sm.read(folder / "adult.parquet")[:4000] if folder else table(4000)
    categories = real.astype(dict.fromkeys(real.select_dtypes(exclude="number"), "category"))

    def with_arfpy():
        forest = arf(categories.copy(), verbose=False, n_jobs=sm.kernels.get_threads())
        forest.forde()
        return forest

    def agree(ours, theirs):
        means = [side["age"].mean() for side in (ours.sample(4000), theirs.forge(4000))]
        return means == pytest.approx([real["age"].mean()] * 2, rel=0.05)

    calls = {"synthmark": lambda: sm.generator("trees").fit(real), "arfpy": with_arfpy}
    race(f"fit trees, 4,000 {'Adult' if folder else 'simulated'} rows", who, calls, agree)
