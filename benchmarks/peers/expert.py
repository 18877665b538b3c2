"""The job as an expert writes it: a fast loader, one binning per fold, whole-array NDCG."""

import json
import sys
from time import perf_counter

import lightgbm as lgb
import numpy as np
import recipe
import xgboost as xgb
from arrays import load, ndcg

files, folds, levels = recipe.layout(sys.argv[1])
parts, results, training = list(map(load, files)), {}, []


def timed(function, *arguments, **options):
    start = perf_counter()
    result = function(*arguments, **options)
    training.append(perf_counter() - start)
    return result


def score(name, predict, held_out):
    for side, n in enumerate(held_out):
        results.setdefault((side, name), []).append(
            ndcg(parts[n], predict(parts[n][0]), recipe.CUTOFFS)
        )


for train, *held_out in folds:
    joined = map(np.concatenate, zip(*(parts[n] for n in train), strict=True))
    features, labels, sizes = joined if len(train) > 1 else parts[train[0]]
    bins = timed(xgb.QuantileDMatrix, features, labels, group=sizes)
    booster = timed(xgb.train, recipe.XGBOOST, bins, recipe.ROUNDS)
    score("pairwise", booster.inplace_predict, held_out)
    del booster
    bins = lgb.Dataset(features, labels, group=sizes)
    for level in levels:
        params = (
            recipe.LIGHTGBM | recipe.SEEDS | {"lambdarank_truncation_level": level, "verbosity": -1}
        )
        score(level, timed(lgb.train, params, bins, recipe.ROUNDS).predict, held_out)
means = [np.vstack(values)[:, -1].mean() for (side, _), values in results.items() if side]
print(json.dumps({"ndcg": means, "training": sum(training)}))
