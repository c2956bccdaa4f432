"""Every method's rows keep the rules, and `evaluate` names those that rows break."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import synthmark as sm
from synthmark.generators.base import Generator


@dataclass(kw_only=True, eq=False)
class Blurred(Generator):
    """Each column drawn alone, with noise: a method that keeps no rule by itself."""

    name = "blurred"

    def _fit(self, data, seed, deadline):
        self.values, self.names = data.values, [column.name for column in data.schema.modelled]

    def _draw(self, runs, rng):
        shape = sum(run.length for run in runs), len(self.names)
        cells = np.take_along_axis(self.values, rng.integers(len(self.values), size=shape), axis=0)
        return cells + rng.normal(size=shape) * np.nanstd(self.values, axis=0) / 30


@pytest.fixture(scope="module")
def orders():
    rng, n = np.random.default_rng(0), 800
    real = pd.DataFrame({"units": rng.integers(1, 13, n), "price": rng.lognormal(3, 0.6, n).round(2)})
    real["amount"] = (real.units * real.price).round(2)
    real["day"] = pd.bdate_range("2030-01-01", periods=700)[rng.integers(0, 700, n)]
    real["month"] = real.day.dt.month
    real["opened"] = (real.day - pd.to_timedelta(rng.integers(0, 4000, n), "D")).dt.strftime("%Y%m%d").astype(int)
    real["kind"] = rng.choice(["card", "cash"], n)
    real["fee"] = np.where(real.kind == "card", rng.gamma(2, 2, n).round(2), np.nan)
    real["paid"] = np.where(np.arange(n) < 16, 0, (1.2 * real.amount).round(2))
    return real.join(pd.get_dummies(rng.choice(list("xyz"), n, p=[0.7, 0.2, 0.1])))


def assert_sound(fake):
    np.testing.assert_allclose(fake.amount, fake.units * fake.price, atol=0.0051)
    assert (fake.month == fake.day.dt.month).all() and (fake.day.dt.day_of_week < 5).all()
    assert pd.to_datetime(fake.opened.astype(str), format="%Y%m%d", errors="coerce").notna().all()
    assert (fake.fee.notna() == (fake.kind == "card")).all()
    assert (fake[["x", "y", "z"]].sum(axis=1) == 1).all()


def test_a_method_models_the_free_columns_and_no_distribution_bends(orders):
    model = Blurred(random_state=0).fit(orders)
    assert {"amount", "month", "y", "z"}.isdisjoint(model.names)
    fake = model.sample(6000)
    assert_sound(fake)
    for name in ("units", "price", "amount", "month", "opened", "x", "z"):
        assert ks_2samp(fake[name].astype(float), orders[name].astype(float)).statistic < 0.04, name
    assert fake.day.dt.day_of_week.value_counts(normalize=True).max() < 0.24
    assert fake.amount.max() < orders.amount.nlargest(3).min()
    assert ((fake.paid - 1.2 * fake.amount).abs() > 0.011).mean() == pytest.approx(0.02, abs=0.005)
    assert_sound(model.sample(1))


@pytest.fixture(scope="module")
def model(orders, tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "model.synth"
    sm.generator("trees", random_state=0).fit(orders).save(path)
    return sm.load(path)


@pytest.mark.parametrize(
    "given",
    [{"amount": 120.0}, {"amount": (400, None)}, {"month": 7}, {"z": True}, {"opened": (20250101, 20250331)}],
    ids=str,
)
def test_conditions_on_a_computed_column(model, given):
    fake = model.sample(40, given=given, random_state=0)
    ((name, wanted),) = given.items()
    low, high = wanted if isinstance(wanted, tuple) else (wanted, wanted)
    assert len(fake) == 40 and fake[name].between(low, high or np.inf).all()
    assert_sound(fake)


def test_quotas_and_periods_keep_the_rules(model):
    fake = model.sample(quotas={"month": {2: 150, 9: 50}}, tolerance=0, random_state=0)
    assert fake.month.value_counts().to_dict() == {2: 150, 9: 50}
    assert_sound(fake)
    fake = model.sample(200, period=2040, random_state=0)
    assert (fake.day.dt.year == 2040).all()
    assert_sound(fake)


def test_a_declared_rule_is_kept(orders):
    real = orders[["units", "price", "kind"]].query("not (kind == 'cash' and units * price > 300)")
    rule = "units * price <= 300 when kind == 'cash'"
    for rules, is_kept in (([], False), ([rule], True)):
        fake = Blurred(random_state=0).fit(real, rules=rules).sample(4000)
        assert fake.query("kind == 'cash' and units * price > 300").empty == is_kept


def visits(rng):
    lengths = rng.integers(3, 12, 150)
    patient, day = np.repeat(np.arange(150), lengths), np.concatenate([200 * np.arange(n) for n in lengths])
    age, last = rng.normal(55, 9, 150).round(2), 200 * (lengths - 1) + rng.integers(0, 300, 150)
    real = pd.DataFrame({"patient": patient, "day": day, "age": age[patient], "last": last[patient]})
    return real.assign(age_now=(real.age + real.day / 365.25).round(2), level=rng.normal(size=len(real)))


def test_in_a_series_the_clock_is_fixed_and_constants_stay_so(rng):
    real = visits(rng)
    fake = sm.generator("trees", random_state=0).fit(real, time="day", entity="patient").sample()
    assert (fake.day <= fake["last"]).all()
    np.testing.assert_allclose(fake.age_now, fake.age + fake.day / 365.25, atol=0.0051)
    assert fake.groupby("patient")[["age", "last"]].nunique().max().tolist() == [1, 1]
    real_last, fake_last = (x.groupby("patient")["last"].first() for x in (real, fake))
    assert ks_2samp(real_last, fake_last, method="asymp").statistic < 0.1


def test_calendar_columns_follow_the_clock_past_the_real_years(rng):
    dates = pd.date_range("2030-01-01", periods=800)
    real = pd.DataFrame({"date": dates, "x": rng.normal(size=800), "year": dates.year, "name": dates.month_name()})
    fake = Blurred(random_state=0).fit(real, entity=False).sample(2000)
    assert (fake.year == fake.date.dt.year).all() and (fake.name == fake.date.dt.month_name()).all()


def test_evaluate_names_a_broken_rule_and_passes_fresh_rows(orders):
    real, fresh = orders[::2], orders[1::2]
    assert "invalid" not in [finding.code for finding in sm.evaluate(real, fresh).findings]
    wrong = fresh.assign(amount=fresh.amount + (np.arange(len(fresh)) % 20 == 0))
    assert "amount == units * price" in sm.evaluate(real, wrong).verdict


@pytest.mark.parametrize("method", ["trees", "copula"])
def test_values_that_never_come_together_do_not_in_the_output(method, rng):
    species = rng.integers(3, size=900)
    island = np.where(species == 0, rng.integers(4, size=900), 2 * (species - 1) + rng.integers(2, size=900))
    real = pd.DataFrame({"species": np.array(list("abc"))[species], "island": np.array(list("wxyz"))[island]})
    real["mass"] = rng.normal(4000, 400, 900).round()
    texts = [str(rule) for rule in sm.inspect(real).rules]
    assert sorted(map(str, sm.inspect(real, rules=texts).rules)) == sorted(texts)
    fake = sm.generator(method, random_state=0).fit(real).sample(5000)
    assert set(fake["species"] + fake["island"]) == set(real["species"] + real["island"])

    fake.loc[:99, ["species", "island"]] = ["b", "z"]
    assert any("'island' and 'species' break" in finding.text for finding in sm.evaluate(real, fake).findings)


@pytest.mark.parametrize("digits", [15, 17])
def test_a_formula_that_lost_digits_gives_the_real_values_for_the_real_inputs(digits, rng):
    income = rng.choice(500.0 * np.arange(1, 30, 2), 600)
    logs = [float(f"{float(x):.{digits}g}") for x in np.log(income).astype(np.float32)]
    real = pd.DataFrame({"income": income, "log_income": logs, "age": rng.integers(18, 80, 600)})
    assert any(str(rule).startswith("log_income == log(income)") for rule in sm.inspect(real).rules)
    assert set(sm.generator("trees", random_state=0).fit(real).sample()["log_income"]) <= set(logs)


def test_a_groups_computed_column_stays_in_range(rng):
    size = rng.integers(20, 600, 300)
    own = pd.DataFrame({"student": np.arange(300), "size": size, "place": np.ceil(size * rng.beta(1.2, 1, 300))})
    real = own.assign(percent=100 * own["place"] / size).loc[own.index.repeat(2)].assign(mark=rng.normal(size=600))
    assert sm.generator("trees", random_state=0).fit(real).sample()["percent"].max() <= 100


def test_an_age_that_the_birthday_decides_keeps_its_odd_values(rng):
    born = rng.integers(1940, 2000, 1500)
    real = pd.DataFrame({"born": born, "age": 2024 - born - rng.integers(2, size=1500)})
    fake = sm.generator("trees", random_state=0).fit(real).sample()
    assert (fake.age % 2).mean() == pytest.approx(0.5, abs=0.06)
    assert (fake.born + fake.age).isin([2023, 2024]).all()


def test_a_conversion_over_a_narrow_range_gets_its_true_factor(rng):
    inches = rng.integers(69, 89, 400)
    real = pd.DataFrame({"metres": (0.0254 * inches).round(2), "inches": inches})
    fake = sm.generator("trees", random_state=0).fit(real).sample()
    assert len(fake.merge(real.drop_duplicates())) == len(fake)


def test_two_terms_of_a_longer_sum_keep_their_order(rng):
    night = rng.integers(2000, 4000, 700)
    naps = rng.integers(0, 300, 700) * rng.integers(2, size=700)
    real = pd.DataFrame({"night": night, "asleep": night + naps, "idle": rng.integers(1000, 6000, 700)})
    real["free"] = real.idle + real.asleep - real.night
    fake = sm.generator("copula", random_state=0).fit(real).sample()
    assert (fake.night <= fake.asleep).all()


@pytest.mark.parametrize("decimals", [2, 12])
@pytest.mark.parametrize(
    "rate", [lambda a, b: 100 * a / (a + b), lambda a, b: 100 * (a - b) / b, lambda a, b: 100 * (a - b) / a]
)
def test_a_rate_is_computed_from_its_counts(rate, decimals, rng):
    real = pd.DataFrame({"a": rng.integers(5, 35, 500), "b": rng.integers(3, 25, 500)})
    real["rate"] = rate(real.a, real.b).round(decimals)
    fake = sm.generator("trees", random_state=0).fit(real).sample()
    np.testing.assert_allclose(fake.rate, rate(fake.a, fake.b), atol=0.0051)


def test_a_price_is_computed_from_its_discount(rng):
    real = pd.DataFrame({"listed": rng.lognormal(4, 0.5, 500).round(2), "off": rng.integers(1, 60, 500)})
    real["paid"] = (real.listed * (1 - real.off / 100)).round(2)
    fake = sm.generator("trees", random_state=0).fit(real).sample()
    np.testing.assert_allclose(fake.paid, fake.listed * (1 - fake.off / 100), atol=0.0051)
