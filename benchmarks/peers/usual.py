"""The job as it is usually written: scikit-learn's loader and NDCG, and a Dataset per model."""

import json
import sys

import lightgbm as lgb
import numpy as np
import recipe
import xgboost as xgb
from sklearn.datasets import load_svmlight_file
from sklearn.metrics import ndcg_score


def load(path):
    features, labels, queries = load_svmlight_file(path, query_id=True, dtype=np.float32)
    return (
        features.toarray(),
        labels,
        np.diff(np.flatnonzero(np.diff(queries, prepend=-1, append=-1))),
    )


def ndcg(part, scores):
    lists = zip(
        *(np.split(values, np.cumsum(part[2])[:-1]) for values in (part[1], scores)), strict=True
    )
    return [
        [ndcg_score([2**labels - 1], [ranked], k=k) for k in recipe.CUTOFFS]
        for labels, ranked in lists
        if labels.any()
    ]


files, folds, levels = recipe.layout(sys.argv[1])
parts, results = list(map(load, files)), {}
for train, *held_out in folds:
    features, labels, sizes = map(np.concatenate, zip(*(parts[n] for n in train), strict=True))
    booster = xgb.train(recipe.XGBOOST, xgb.DMatrix(features, labels, group=sizes), recipe.ROUNDS)
    for side, n in enumerate(held_out):
        results.setdefault((side, "pairwise"), []).extend(
            ndcg(parts[n], booster.predict(xgb.DMatrix(parts[n][0])))
        )
    for level in levels:
        params = (
            recipe.LIGHTGBM | recipe.SEEDS | {"lambdarank_truncation_level": level, "verbosity": -1}
        )
        booster = lgb.train(params, lgb.Dataset(features, labels, group=sizes), recipe.ROUNDS)
        for side, n in enumerate(held_out):
            results.setdefault((side, level), []).extend(
                ndcg(parts[n], booster.predict(parts[n][0]))
            )
means = [np.mean(values, axis=0)[-1] for (side, _), values in results.items() if side]
print(json.dumps({"ndcg": means}))
