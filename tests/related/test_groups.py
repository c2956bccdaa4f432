"""Keys that repeat in one table."""

import numpy as np
import pandas as pd
import pytest

import synthmark as sm
from synthmark.schema.keys.groups import pooled_sizes
from tests.related.shop import joined, shop


@pytest.fixture(scope="module")
def real():
    return joined(shop()).sample(frac=1, random_state=0, ignore_index=True)


@pytest.fixture(scope="module")
def model(real):
    return sm.generator("trees", random_state=0).fit(real, kind="table")


def assert_groups_hold(fake):
    settled = {
        "customer_id": ["email", "income", "joined"],
        "order_id": ["customer_id", "placed"],
        "product_id": ["price"],
    }
    for key, columns in settled.items():
        assert fake.groupby(key)[columns].nunique().max().max() == 1, key
    assert not fake.duplicated(["order_id", "line"]).any()


def test_keys_nest_and_cross(real, model):
    fake = model.sample(random_state=0)
    assert_groups_hold(fake)
    for key in ("customer_id", "order_id", "product_id"):
        assert fake[key].nunique() == pytest.approx(real[key].nunique(), rel=0.05)
    assert fake.income.corr(fake.price, "spearman") == pytest.approx(real.income.corr(real.price, "spearman"), abs=0.15)
    assert (fake.placed >= fake.joined).all()
    assert fake.dtypes.equals(real.dtypes)


@pytest.mark.parametrize("n", [0, 1, 7, 4000])
def test_any_number_of_rows(model, n):
    assert len(model.sample(n)) == n


def test_conditions_and_quotas(model):
    fake = model.sample(150, given={"country_code": "KE", "units": (2, 4)}, random_state=0)
    assert len(fake) == 150 and (fake.country_code == "KE").all() and fake.units.between(2, 4).all()
    assert_groups_hold(fake)
    assert model.sample(20, given={"income": 54_321}).income.tolist() == [54_321] * 20
    fake = model.sample(quotas={"country_code": {"KE": 400, "NO": 10}}, tolerance=0, random_state=0)
    assert fake.country_code.value_counts().to_dict() == {"KE": 400, "NO": 10}
    assert_groups_hold(fake)


def test_keys_follow_the_seed_and_survive_saving(model, tmp_path):
    model.save(tmp_path / "m.synth")
    first, second = (model.sample(300, random_state=seed) for seed in (1, 2))
    pd.testing.assert_frame_equal(sm.load(tmp_path / "m.synth").sample(300, random_state=1), first)
    assert not first.customer_id.isin(second.customer_id).any()
    assert not first.order_id.isin(second.order_id).any()


def test_other_methods_repeat_keys_too(real):
    fake = sm.generator("independent", random_state=0).fit(real, kind="table").sample()
    assert fake.product_id.nunique() == pytest.approx(real.product_id.nunique(), rel=0.1)
    assert fake.groupby("order_id").customer_id.nunique().max() == 1


def test_rows_without_a_key_keep_their_share(real):
    gappy = real[["customer_id", "income", "units"]].assign(customer_id=real.customer_id.mask(real.order_id % 4 == 0))
    fake = sm.generator("trees", random_state=0).fit(gappy, kind="table").sample()
    assert fake.customer_id.isna().mean() == pytest.approx(gappy.customer_id.isna().mean(), abs=0.05)
    assert fake.groupby("customer_id").income.nunique().max() == 1


@pytest.mark.parametrize("labels", [np.array(list("vwxyz")), np.arange(5)])
def test_each_entity_has_each_label_once(labels):
    rng = np.random.default_rng(0)
    sample = np.concatenate([rng.permutation(5) for _ in range(100)])
    real = pd.DataFrame(
        {"judge": np.repeat(np.arange(100), 5), "sample": labels[sample], "score": 3 * sample + rng.random(500)}
    )
    fake = sm.generator("trees", random_state=0).fit(real, entity="judge").sample(entities=60)
    assert fake.judge.nunique() == 60 and not fake.duplicated(["judge", "sample"]).any()
    assert fake.groupby("sample").score.mean().to_numpy() == pytest.approx(3 * np.arange(5) + 0.5, abs=1)


def test_a_rare_number_of_children_is_shared_out():
    counts = np.array([2, 2, 2, 517, 40, 9, 1, 1, 1])
    assert pooled_sizes(counts, 3).tolist() == [2, 2, 2, 189, 189, 188, 1, 1, 1]
    assert pooled_sizes(counts, 1).tolist() == counts.tolist()


def test_codes_that_siblings_nearly_share_stay_real_codes(rng):
    codes, order = np.sort(rng.choice(np.arange(10_000, 99_999), 40, replace=False)), np.repeat(np.arange(400), 4)
    near = np.clip(rng.integers(40, size=400)[order] + rng.integers(-1, 2, 1600), 0, 39)
    real = pd.DataFrame({"order_id": order, "shelf": codes[near], "kg": rng.normal(size=1600)})
    fake = sm.generator("trees", random_state=0).fit(real, kind="table").sample()
    assert fake["shelf"].isin(codes).mean() > 0.98
