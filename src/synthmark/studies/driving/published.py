"""The figures of *GAN-Based Generation of Synthetic Data for Vehicle Driving Events*."""

PUBLISHED = {
    "timegan": {"discriminative": 0.0461, "predictive": 0.0459, "accuracy": 0.976},
    "rtsgan": {"discriminative": 0.0195, "predictive": 0.0419},
    "real": {"accuracy": 0.974},
}
PUBLISHED_SHARES = {  # Table 17: the first of its three runs
    "real": [26.87, 40.12, 26.11, 6.87],
    "timegan": [25.93, 64.46, 4.59, 5.01],
    "rtsgan": [27.98, 43.92, 21.86, 6.23],
}
