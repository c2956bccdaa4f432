"""A plain function for each score. They take float arrays, with NaN for missing and codes for categories.

`synthmark.evaluate` applies them to DataFrames. A score that does not apply raises `NotApplicable`.
"""

from synthmark.kernels import mmd, por, prdc
from synthmark.metrics.applicability import NotApplicable
from synthmark.metrics.attacks import membership_auc
from synthmark.metrics.columns import column_statistics, jensen_shannon, percentage_variation, shape_error, trend_error
from synthmark.metrics.copies import copy_share, nearer_to_training
from synthmark.metrics.learners import detector_auc, train_synthetic_test_real
from synthmark.metrics.maps import correlation_change, map_dunn, map_silhouette, pca_map, tsne_map, wasserstein
from synthmark.metrics.recurrent import discriminative_score, predictive_score
from synthmark.metrics.response import simulate_dispatch
from synthmark.metrics.series import autocorrelation_error, band_error, cross_correlation_error, roughness, variety

__all__ = [
    "NotApplicable",
    "autocorrelation_error",
    "band_error",
    "column_statistics",
    "copy_share",
    "correlation_change",
    "cross_correlation_error",
    "detector_auc",
    "discriminative_score",
    "jensen_shannon",
    "map_dunn",
    "map_silhouette",
    "membership_auc",
    "mmd",
    "nearer_to_training",
    "pca_map",
    "percentage_variation",
    "por",
    "prdc",
    "predictive_score",
    "roughness",
    "shape_error",
    "simulate_dispatch",
    "train_synthetic_test_real",
    "trend_error",
    "tsne_map",
    "variety",
    "wasserstein",
]
