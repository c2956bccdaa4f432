"""The registry of scores: each one's label and meaning, the table that shows it, and its part in the ranking."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

Group = Literal["strict", "detail", "privacy", "series", "published", "slow", "cost"]


class Entry(NamedTuple):
    """A score ranks if it has a `penalty`, which turns its value and reference into an error from 0 to about 1."""

    label: str
    meaning: str
    group: Group
    digits: int = 3
    penalty: Callable[[float, float], float] | None = None


def _as_it_is(value: float, reference: float) -> float:
    return value


def _from_percent(value: float, reference: float) -> float:
    return value / 100


def _beyond_chance(auc: float, reference: float) -> float:
    return float(2 * np.maximum(auc - 0.5, 0))


def _above_reference(value: float, reference: float) -> float:
    return float(np.maximum(value - reference, 0))


def _share_beyond_reference(value: float, reference: float) -> float:
    return float(np.maximum(1 - reference / value, 0))


CATALOGUE = {
    "rank_error": Entry("Rank error", "The sum of the strict errors, which sets the order. Lower is better.", "strict"),
    "detector_auc": Entry(
        "Detector AUC",
        "How well boosted trees tell synthetic from real: 0.5 is not at all, and 1 is always.",
        "strict",
        penalty=_beyond_chance,
    ),
    "copy_share": Entry(
        "Copies", "The share of rows, or windows, that are exact or near copies of real ones.", "strict"
    ),
    "exact_copy_share": Entry("Exact copies", "The share that equal a real row or window.", "detail"),
    "nearer_to_training": Entry(
        "Nearer to training",
        "The share nearer to training than to held-out data. 0.5 is ideal; more is memorising.",
        "strict",
        penalty=_above_reference,
    ),
    "shape_error": Entry(
        "Shape error %",
        "How far each column's distribution is from the real one. Lower is better.",
        "strict",
        digits=2,
        penalty=_from_percent,
    ),
    "trend_error": Entry(
        "Trend error %",
        "How far the links between pairs of columns are from the real ones. Lower is better.",
        "strict",
        digits=2,
        penalty=_from_percent,
    ),
    "autocorrelation_error": Entry(
        "Autocorr. error",
        "The mean change in how a column follows its own past. Lower is better.",
        "strict",
        penalty=_as_it_is,
    ),
    "cross_correlation_error": Entry(
        "Cross-corr. error",
        "The mean change in how columns follow each other. Lower is better.",
        "strict",
        penalty=_as_it_is,
    ),
    "profile_error": Entry(
        "Profile error",
        "How far daily, weekly and yearly profiles are from the real ones, in standard deviations. Lower is better.",
        "strict",
        penalty=_as_it_is,
    ),
    "forecast_error": Entry(
        "Forecast error",
        "A forecaster's error on real data when trained on synthetic data, over that when trained on real. 1 is ideal.",
        "strict",
        digits=2,
        penalty=_share_beyond_reference,
    ),
    "validity": Entry(
        "Validity", "The share of rows within the real ranges and categories, and true to the real relations.", "strict"
    ),
    "utility": Entry(
        "Utility", "AUC, or R² for a numeric target, of a model trained on synthetic and tested on real rows.", "strict"
    ),
    "membership_auc": Entry(
        "Membership AUC",
        "How well an attacker tells who was in the training data: 0.5 is not at all, and 1 is always.",
        "privacy",
    ),
    "membership_auc_unusual": Entry(
        "Membership AUC, unusual", "The same, on the most unusual tenth of the subjects.", "privacy"
    ),
    "attribute_inference": Entry(
        "Attribute inference",
        "The share of training subjects' cells that an attacker guesses from their other columns. Only what is "
        "above the share for held-out subjects is a leak.",
        "privacy",
    ),
    "por": Entry(
        "PoR", "The PVS-GEN paper's spectral similarity. The mean swamps it, so a flat line can score near 1.", "series"
    ),
    "por_centred": Entry(
        "Centred PoR", "PoR without the mean. Higher is better, but read it with variety and roughness.", "series"
    ),
    "variety": Entry(
        "Variety", "The spread between draws over the real spread. Near 0, every draw is the same.", "series", digits=2
    ),
    "roughness": Entry("Roughness", "The spread of steps over the real one. 1 is ideal.", "series", digits=2),
    "band_error": Entry(
        "Band error dB", "The mean error of power over octave bands. Lower is better.", "series", digits=1
    ),
    "entity_error": Entry(
        "Entity error %",
        "How far whole entities' lengths, extremes, ends and integrals are from the real ones.",
        "series",
        digits=1,
    ),
    "precision": Entry("Precision", "The share of synthetic points that lie among real ones.", "published"),
    "recall": Entry("Recall", "The share of real points that lie among synthetic ones.", "published"),
    "density": Entry(
        "Density", "How crowded the real points are around synthetic ones. About 1 is ideal.", "published"
    ),
    "coverage": Entry("Coverage", "The share of real points with a synthetic one nearby.", "published"),
    "mmd": Entry(
        "MMD²", "The squared maximum mean discrepancy between the two clouds. Lower is better.", "published", digits=4
    ),
    "wasserstein": Entry(
        "Wasserstein", "The mean distance that points must move to become the real cloud. Lower is better.", "published"
    ),
    "jensen_shannon": Entry(
        "Jensen-Shannon",
        "The columns' mean divergence, in bits, with numbers in ten bins. Lower is better.",
        "published",
        digits=4,
    ),
    "discriminative": Entry(
        "Discriminative", "TimeGAN's score: a small LSTM's accuracy less 0.5. It is easily fooled.", "slow"
    ),
    "predictive": Entry(
        "Predictive", "TimeGAN's score: the error on real windows of an LSTM trained on synthetic ones.", "slow"
    ),
    "tsne_silhouette": Entry(
        "t-SNE silhouette", "The battery paper's silhouette on a joint t-SNE map. Near 0, the sets mingle.", "slow"
    ),
    "tsne_dunn": Entry(
        "t-SNE Dunn", "The battery paper's Dunn index on the same map. Lower is better.", "slow", digits=4
    ),
    "tsne_correlation_change": Entry(
        "t-SNE corr. change", "The battery paper's rate of change of correlation on that map. Lower is better.", "slow"
    ),
    "fit_seconds": Entry("Fit s", "Seconds to fit.", "cost", digits=2),
    "sample_seconds": Entry("Sample s", "Seconds to draw as many rows as were fitted.", "cost", digits=2),
    "peak_mb": Entry(
        "Peak MB",
        "The most memory that the method's process held, Python and its libraries included.",
        "cost",
        digits=0,
    ),
}


def names_in(*groups: Group) -> list[str]:
    """The names of these groups' scores, in the order in which tables show them."""
    return [name for group in groups for name, entry in CATALOGUE.items() if entry.group == group]
