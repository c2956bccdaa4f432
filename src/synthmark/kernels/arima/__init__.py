"""ARIMA: fits by exact likelihood, forecasts and simulations."""
