"""Fifty trials of a plain Optuna script over a given space. Prints the best NDCG@10."""

import json
import sys

import lightgbm as lgb
import numpy as np
import optuna
import recipe
from arrays import load, ndcg

files, folds, _ = recipe.layout(sys.argv[1])
space, seed = json.loads(sys.argv[2]), int(sys.argv[3])
features, labels, sizes = map(
    np.concatenate, zip(*(load(files[n]) for n in folds[0][0]), strict=True)
)
valid = load(files[folds[0][1]])


def objective(trial):
    params = {
        "objective": "lambdarank",
        "metric": "ndcg",
        "eval_at": 10,
        "verbosity": -1,
        "seed": seed,
    }
    for name, values in space.items():
        if isinstance(values, list):
            params[name] = trial.suggest_categorical(name, values)
        else:
            suggest = trial.suggest_int if isinstance(values["low"], int) else trial.suggest_float
            params[name] = suggest(name, **values)
    params["lambdarank_truncation_level"] = params.pop("truncation", 30)
    rows = lgb.Dataset(features, labels, group=sizes)
    held_out = lgb.Dataset(valid[0], valid[1], group=valid[2], reference=rows)
    booster = lgb.train(
        params, rows, 500, [held_out], callbacks=[lgb.early_stopping(50, verbose=False)]
    )
    return ndcg(valid, booster.predict(valid[0]), [10]).mean()


study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
study.optimize(objective, 50)
print(study.best_value)
