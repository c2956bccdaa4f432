"""Compiled kernels: arrays in, arrays out. Importing this loads NumPy and nothing heavier."""

from synthmark.kernels.arima.fit import auto_arima, fit_arima
from synthmark.kernels.arima.model import ArimaModel
from synthmark.kernels.arima.simulation import filter_arima, simulate_arima
from synthmark.kernels.arima.validation import cross_validate_arima
from synthmark.kernels.batch import SeriesError, SeriesWarning
from synthmark.kernels.changepoint.searches import binseg, binseg_batch, pelt
from synthmark.kernels.dispatch import dispatch
from synthmark.kernels.markov import augment, bin_states, transition_matrix, transition_power
from synthmark.kernels.pairwise.scores import dunn, knn, mmd, prdc, silhouette
from synthmark.kernels.spectral import por, resample
from synthmark.runtime.threads import get_threads, set_threads

__all__ = [
    "ArimaModel",
    "SeriesError",
    "SeriesWarning",
    "augment",
    "auto_arima",
    "bin_states",
    "binseg",
    "binseg_batch",
    "cross_validate_arima",
    "dispatch",
    "dunn",
    "filter_arima",
    "fit_arima",
    "get_threads",
    "knn",
    "mmd",
    "pelt",
    "por",
    "prdc",
    "resample",
    "set_threads",
    "silhouette",
    "simulate_arima",
    "transition_matrix",
    "transition_power",
]
