"""Every score that `evaluate` and `compare` report: its label, and how to read it."""

from typing import NamedTuple


class Entry(NamedTuple):
    label: str
    meaning: str
    digits: int = 3


CATALOGUE = {
    "rank_error": Entry("Rank error", "The sum of the strict errors, which sets the order. Lower is better."),
    "detector_auc": Entry(
        "Detector AUC", "How well boosted trees tell synthetic from real: 0.5 is not at all, and 1 is always."
    ),
    "copy_share": Entry("Copies", "The share of rows, or windows, that are exact or near copies of real ones."),
    "exact_copy_share": Entry("Exact copies", "The share that equal a real row or window."),
    "nearer_to_training": Entry(
        "Nearer to training", "The share nearer to training than to held-out data. 0.5 is ideal; more is memorising."
    ),
    "membership_auc": Entry(
        "Membership AUC", "How well an attacker tells who was in the training data: 0.5 is not at all, and 1 is always."
    ),
    "membership_auc_unusual": Entry("Membership AUC, unusual", "The same, on the most unusual tenth of the subjects."),
    "attribute_inference": Entry(
        "Attribute inference",
        "The share of training subjects' cells that an attacker guesses from their other columns. Only what is above "
        "the share for held-out subjects is a leak.",
    ),
    "shape_error": Entry(
        "Shape error %", "How far each column's distribution is from the real one. Lower is better.", 2
    ),
    "trend_error": Entry(
        "Trend error %", "How far the links between pairs of columns are from the real ones. Lower is better.", 2
    ),
    "validity": Entry(
        "Validity", "The share of rows within the real ranges and categories, and true to the real relations."
    ),
    "utility": Entry(
        "Utility", "AUC, or R² for a numeric target, of a model trained on synthetic and tested on real rows."
    ),
    "autocorrelation_error": Entry(
        "Autocorr. error", "The mean change in how a column follows its own past. Lower is better."
    ),
    "cross_correlation_error": Entry(
        "Cross-corr. error", "The mean change in how columns follow each other. Lower is better."
    ),
    "entity_error": Entry(
        "Entity error %", "How far whole entities' lengths, extremes, ends and integrals are from the real ones.", 1
    ),
    "por": Entry(
        "PoR", "The PVS-GEN paper's spectral similarity. The mean swamps it, so a flat line can score near 1."
    ),
    "por_centred": Entry(
        "Centred PoR", "PoR without the mean. Higher is better, but read it with variety and roughness."
    ),
    "variety": Entry("Variety", "The spread between draws over the real spread. Near 0, every draw is the same.", 2),
    "roughness": Entry("Roughness", "The spread of steps over the real one. 1 is ideal.", 2),
    "band_error": Entry("Band error dB", "The mean error of power over octave bands. Lower is better.", 1),
    "precision": Entry("Precision", "The share of synthetic points that lie among real ones."),
    "recall": Entry("Recall", "The share of real points that lie among synthetic ones."),
    "density": Entry("Density", "How crowded the real points are around synthetic ones. About 1 is ideal."),
    "coverage": Entry("Coverage", "The share of real points with a synthetic one nearby."),
    "mmd": Entry("MMD²", "The squared maximum mean discrepancy between the two clouds. Lower is better.", 4),
    "wasserstein": Entry(
        "Wasserstein", "The mean distance that points must move to become the real cloud. Lower is better."
    ),
    "jensen_shannon": Entry(
        "Jensen-Shannon", "The columns' mean divergence, in bits, with numbers in ten bins. Lower is better.", 4
    ),
    "discriminative": Entry(
        "Discriminative", "TimeGAN's score: a small LSTM's accuracy less 0.5. It is easily fooled."
    ),
    "predictive": Entry(
        "Predictive", "TimeGAN's score: the error on real windows of an LSTM trained on synthetic ones."
    ),
    "tsne_silhouette": Entry(
        "t-SNE silhouette", "The battery paper's silhouette on a joint t-SNE map. Near 0, the sets mingle."
    ),
    "tsne_dunn": Entry("t-SNE Dunn", "The battery paper's Dunn index on the same map. Lower is better.", 4),
    "tsne_correlation_change": Entry(
        "t-SNE corr. change", "The battery paper's rate of change of correlation on that map. Lower is better."
    ),
    "fit_seconds": Entry("Fit s", "Seconds to fit.", 2),
    "sample_seconds": Entry("Sample s", "Seconds to draw as many rows as were fitted.", 2),
    "peak_mb": Entry(
        "Peak MB", "The most memory that the method's process held, Python and its libraries included.", 0
    ),
}
