"""In a series, the identifiers beside the entity key repeat as the real ones do."""

import numpy as np
import pandas as pd
import pytest

import synthmark as sm

IDENTIFIERS = ["patient_id", "record_id", "clinic_id", "clinic_key", "stay_id", "doctor_id"]


@pytest.fixture(scope="module")
def visits():
    """120 patients of 30 clinics. Each has three stays of four days, and any of 60 doctors on a day."""
    rng, rows = np.random.default_rng(0), np.arange(1440)
    patient = rows // 12
    return pd.DataFrame(
        {
            "patient_id": 500 + patient,
            "record_id": rng.integers(10**8, 10**9, 120)[patient],
            "clinic_id": 70 + patient // 4,
            "clinic_key": 9000 - patient // 4,
            "beds": rng.integers(20, 400, 30)[patient // 4],
            "stay_id": 10_000 + rows // 4,
            "doctor_id": 300 + rng.integers(60, size=len(rows)),
            "day": rows % 12,
            "kg": (rng.normal(75, 9, 120)[patient] + rng.normal(size=len(rows))).round(1),
        }
    )


@pytest.mark.parametrize("method", ["trees", "arima"])
def test_each_identifier_keeps_its_level(method, visits, tmp_path):
    sm.generator(method, random_state=0).fit(visits, time="day", entity="patient_id").save(tmp_path / "model.synth")
    fake = sm.load(tmp_path / "model.synth").sample(random_state=0)
    assert not fake[IDENTIFIERS].isin(visits[IDENTIFIERS].to_dict("list")).any(axis=None)
    per_patient = fake.groupby("patient_id").nunique()
    assert (per_patient[["record_id", "clinic_id", "clinic_key"]] == 1).all(axis=None)
    assert fake["record_id"].nunique() == 120
    assert (fake.groupby("clinic_id")[["patient_id", "clinic_key", "beds"]].nunique() == [4, 1, 1]).all(axis=None)
    stays = fake.groupby("stay_id")
    assert (stays["patient_id"].nunique() == 1).all() and (stays["day"].agg(np.ptp) == 3).all()
    assert fake["doctor_id"].nunique() == pytest.approx(60, abs=3)
    assert per_patient["doctor_id"].mean() > 9
