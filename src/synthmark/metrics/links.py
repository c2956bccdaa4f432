"""Correlations between terms made from columns, with standard errors over blocks of rows."""

import numpy as np
from scipy import stats

from synthmark.kernels.checks import Floats


def centred_ranks(x: Floats) -> Floats:
    """From -0.5 to 0.5, with 0 for missing."""
    known, ranks = ~np.isnan(x), np.zeros(len(x))
    ranks[known] = stats.rankdata(x[known]) / (np.count_nonzero(known) + 1) - 0.5
    return ranks


def block_correlations(terms: np.ndarray, blocks: np.ndarray) -> tuple[Floats, Floats]:
    """Pearson's correlations between the columns of `terms`, and their squared standard errors.

    A constant term is uncorrelated. The errors sum each row's influence on the correlation over its block.
    """
    scores = terms - terms.mean(axis=0)
    scores /= np.where(np.ptp(terms, axis=0) > 0, np.linalg.norm(scores, axis=0), np.inf)
    correlations = scores.T @ scores
    variances, labels = np.zeros_like(correlations), np.unique(blocks)
    for label in labels:
        rows = scores[blocks == label]
        products = rows.T @ rows
        squares = np.diag(products)
        variances += (products - correlations * (squares[:, None] + squares) / 2) ** 2
    return correlations, variances * len(labels) / max(len(labels) - 1, 1)
