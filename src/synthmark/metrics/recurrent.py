"""TimeGAN's two scores, with the driving paper's settings. Both take (windows, time, features) in real units."""

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.metrics.applicability import require
from synthmark.nn.availability import INSTALL_HINT, has_torch


def discriminative_score(
    real: Floats, synthetic: Floats, *, iterations: int = 200, seed: int = 0, device: str = "auto"
) -> float:
    """How far a small LSTM's test accuracy is from 0.5. So weak a judge misses much: see `detector_auc`.

    Parameters
    ----------
    real, synthetic : ndarray of shape (windows, time, features)
        In real units.
    iterations : int
        Steps of training.
    seed : int
        The same seed gives the same score.
    device : str
        "auto", "cpu" or "cuda".

    Returns
    -------
    float
        From 0, where the judge does no better than chance, to 0.5.

    Raises
    ------
    NotApplicable
        If there is too little data for it, or nothing varies.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(60, 8, 2))
    >>> 0 <= sm.metrics.discriminative_score(x, x + 1, iterations=2) <= 0.5
    True
    """
    sides, rng = _scaled(real, synthetic), np.random.default_rng(seed)
    from synthmark.nn.judges import fit_judge

    n = min(map(len, sides))
    x = np.stack([side[rng.permutation(len(side))[:n]] for side in sides], axis=1)  # pairs: real, synthetic
    y, cut = np.tile([1.0, 0.0], (n, 1)), round(0.7 * n)
    logits = fit_judge(
        x[:cut],
        y[:cut],
        x[cut:],
        classify=True,
        hidden=max(x.shape[-1] // 2, 1),
        layers=1,
        batch_size=32,
        iterations=iterations,
        seed=seed,
        device=device,
    )
    return float(abs(np.mean((logits > 0) == y[cut:]) - 0.5))


def predictive_score(
    real: Floats, synthetic: Floats, *, target: int = -1, iterations: int = 8000, seed: int = 0, device: str = "auto"
) -> float:
    """The mean absolute error, on real windows scaled to 0..1, of an LSTM trained on synthetic ones.

    It predicts feature `target` one step ahead from the other features, or from itself if it is alone.

    Parameters
    ----------
    real, synthetic : ndarray of shape (windows, time, features)
        In real units.
    target : int
        The feature to predict, one step ahead.
    iterations : int
        Steps of training.
    seed : int
        The same seed gives the same score.
    device : str
        "auto", "cpu" or "cuda".

    Returns
    -------
    float

    Raises
    ------
    NotApplicable
        If there is too little data for it, or nothing varies.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(60, 8, 2))
    >>> sm.metrics.predictive_score(x, x, iterations=2) > 0
    True
    """
    test, training = _scaled(real, synthetic)
    from synthmark.nn.judges import fit_judge

    def inputs(windows: Floats) -> Floats:
        return (np.delete(windows, target, axis=2) if windows.shape[2] > 1 else windows)[:, :-1]

    predicted = fit_judge(
        inputs(training),
        training[:, 1:, target],
        inputs(test),
        classify=False,
        hidden=2 * test.shape[2],
        layers=2,
        batch_size=512,
        iterations=iterations,
        seed=seed,
        device=device,
    )
    return float(np.mean(np.abs(predicted - test[:, 1:, target])))


def _scaled(real: Floats, synthetic: Floats) -> list[Floats]:
    require(has_torch(), f"it {INSTALL_HINT}")
    if real.ndim != 3 or real.shape[1:] != synthetic.shape[1:]:
        raise ValueError(
            f"real and synthetic must be (windows, time, features) alike; got {real.shape} and {synthetic.shape}"
        )
    require(
        min(len(real), len(synthetic)) >= 10 and real.shape[1] >= 2 and real.shape[2],
        "it needs ten windows on each side",
    )
    low, high = np.nanmin(real, axis=(0, 1)), np.nanmax(real, axis=(0, 1))
    return [np.nan_to_num((side - low) / np.where(high > low, high - low, 1), nan=0.5) for side in (real, synthetic)]
