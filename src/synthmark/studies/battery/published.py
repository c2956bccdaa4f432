"""The figures of *Metrics for Evaluating Synthetic Time-Series Data of Battery*."""

PUBLISHED = {  # Table 2, after 100, 1,000 and 10,000 iterations
    "RW9": {
        "loss": [0.39, 0.18, 0.12],
        "change": [None, 0.0813, 0.0027],
        "dunn": [0.3127, 0.303, 0.254],
        "silhouette": [0.1053, 0.0308, 0.0073],
    },
    "RW10": {
        "loss": [0.285, 0.255, 0.145],
        "change": [None, 0.0325, 0.0291],
        "dunn": [0.2718, 0.3533, 0.2719],
        "silhouette": [0.0381, 0.0889, 0.0089],
    },
    "RW11": {
        "loss": [0.47, 0.22, 0.105],
        "change": [None, 0.0382, 0.032],
        "dunn": [0.3223, 0.2722, 0.2639],
        "silhouette": [0.2172, 0.0199, 0.0084],
    },
    "RW12": {
        "loss": [0.285, 0.32, 0.154],
        "change": [None, 0.1444, 0.0414],
        "dunn": [0.6826, 0.29, 0.2938],
        "silhouette": [0.0267, 0.0295, 0.0156],
    },
}
