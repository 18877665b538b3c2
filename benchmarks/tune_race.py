"""Runs `tune` on the first fold until a trial reaches a given validation NDCG@10."""

import sys

from peers import recipe

from ltrbench.api.load import Request
from ltrbench.api.session import Resources, open_session
from ltrbench.experiment.runner import Experiment

MOST_TRIALS = 200


def until(plan, target):
    tasks = next(plan)
    while True:
        records = yield tasks
        if any(fit["valid"] >= target for record in records for fit in record.get("fits", [])):
            return "reached"
        try:
            tasks = plan.send(records)
        except StopIteration:
            return "not reached"


folder, seed, target = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
files, ((train, valid, test), *_), _ = recipe.layout(folder)
config = {
    "data": {"train": [files[n] for n in train], "valid": files[valid], "test": files[test]},
    "seeds": [seed],
    "models": {"m": {"backend": "lightgbm", "tune": {"trials": MOST_TRIALS}}},
}
with open_session(Request.of(config), Resources()) as session:
    experiment = Experiment(session.config, session.data, session.folds)
    search = experiment.strategies["m"].search(experiment.benches["m", 1])
    print(*session.scheduler.run([until(search, target)]))
