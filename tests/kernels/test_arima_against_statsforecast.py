"""A quick sample of the agreement that bench/accuracy/arima.py measures in full."""

from bench.accuracy import arima


def test_the_search_agrees_with_statsforecast(data_dir):
    table = arima.measure(arima.m3_cases(data_dir)[::10] + arima.sensor_cases(data_dir, 24))
    assert table["same differencing"].all()
    assert table["AICc within 2"].mean() >= 0.85
    assert table["refit within 2"].mean() >= 0.95
