"""The expert's tools: XGBoost's C++ loader, and NDCG over whole arrays."""

import warnings

import numpy as np
import xgboost as xgb


def load(path):
    with warnings.catch_warnings(action="ignore"):
        rows = xgb.DMatrix(f"{path}?format=libsvm&indexing_mode=1")
    return rows.get_data().toarray(), rows.get_label(), rows.get_group()


def ndcg(part, scores, cutoffs):
    """Queries × cut-offs, with ties averaged and queries with nothing relevant left out."""
    _, labels, sizes = part
    queries, gains = np.repeat(np.arange(len(sizes)), sizes), np.exp2(labels.astype(float)) - 1
    ranks = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes).astype(int)
    order = np.lexsort((-scores, queries))
    blocks = np.cumsum((np.diff(scores[order], prepend=np.nan) != 0) | (ranks == 0)) - 1
    ranked = (np.bincount(blocks, gains[order]) / np.bincount(blocks))[blocks]
    ideal = gains[np.lexsort((-gains, queries))]
    discounts = [(ranks < k) / np.log2(ranks + 2) for k in cutoffs]
    dcg, best = (
        np.array([np.bincount(queries, g * d) for d in discounts]).T for g in (ranked, ideal)
    )
    return dcg[best[:, 0] > 0] / best[best[:, 0] > 0]
