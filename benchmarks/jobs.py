"""The whole job, from files to a table, against the scripts that people would write."""

import json
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml

import ltrbench
from benchmarks import inputs
from benchmarks.measure import LTRBENCH, Cost, in_turns, peer, process, report, with_memory
from benchmarks.peers import recipe
from ltrbench.machine import cpu_count


def ours(data, cache=None, *options, fast=()):
    fixed = {"rounds": recipe.ROUNDS, "early_stopping": False}
    sweep = {"truncation": list(recipe.layout(data)[2])}
    models = {
        "pairwise": {"backend": "xgboost", "params": recipe.XGBOOST} | fixed,
        "lambdamart": {"backend": "lightgbm", "params": recipe.LIGHTGBM, "sweep": sweep} | fixed,
    }
    for name in fast:
        models[name]["fast"] = True
    with TemporaryDirectory() as folder:
        config = Path(folder, "job.yaml")
        config.write_text(
            yaml.safe_dump(
                {"data": {"path": str(data)}, "seeds": 1, "models": models}, sort_keys=False
            )
        )
        return process([*LTRBENCH, "run", config, "--format", "json", *options], cache=cache)


def ndcg(cost):
    """Test NDCG@10 of rank:pairwise and of each truncation level."""
    result = json.loads(cost.output)
    if "ndcg" in result:
        return np.array(result["ndcg"])
    return np.array(
        [m["metrics"]["ndcg@10"] for m in result["models"] if m["name"] != "lambdamart"]
    )


def _floor(data):
    """The expert's library calls on one thread each, as if shared perfectly among the cores."""
    output = process(peer("expert", data), OMP_NUM_THREADS="1").output
    return Cost(json.loads(output)["training"] / cpu_count())


def _contest(name, data, repeats, expert_target, *more):
    scripts = [lambda s=script: process(peer(s, data)) for script in ("usual", "expert")]
    contenders = [lambda: ours(data), *scripts, lambda: _floor(data), *more]
    own, usual, expert, floor, *others = in_turns(contenders, repeats)
    for script in (usual, expert):
        np.testing.assert_allclose(ndcg(own), ndcg(script), atol=1e-6)
    report(f"{name} job, against the usual script", own, usual, "2×")
    report(f"{name} job's floor, against the expert script", floor, expert, "")
    own, expert = with_memory(lambda: ours(data), own), with_memory(scripts[1], expert)
    report(f"{name} job, against the expert script", own, expert, expert_target)
    return own, expert, others


def small(repeats):
    _contest("small", inputs.MQ2008, repeats, "1.5×")


def large(repeats):
    data, choices = inputs.web_split(), (["lambdamart"], ["lambdamart", "pairwise"])
    quicker = (lambda names=names: ours(data, fast=names) for names in choices)
    own, expert, others = _contest("large", data, repeats, "1.2×, in no more memory", *quicker)
    for names, fast in zip(choices, others, strict=True):
        change = ", ".join(f"{gap:+.4f}" for gap in ndcg(fast) - ndcg(own))
        what = f"large job with `fast` on {' and '.join(names)} (NDCG@10 {change})"
        report(f"{what}, against the expert script", fast, expert, "2×")
    with TemporaryDirectory() as cache:
        first = ours(data, cache)
        (again,) = in_turns([lambda: ours(data, cache)], 5)
    report("large job again, against its first run", again, first, "25×")


def fast_quality(repeats):
    """The large job has too few test queries to show a change of 0.003, so this uses folds."""
    recipes = {"lightgbm": recipe.LIGHTGBM, "xgboost": recipe.XGBOOST}
    sets = ("MQ2008", inputs.MQ2008, 10), ("the large file", inputs.web_file(), 1)
    for (name, data, seeds), backend in product(sets, recipes):
        exact = {"backend": backend, "params": recipes[backend], "rounds": recipe.ROUNDS}
        exact["early_stopping"] = False
        config = {"models": {"exact": exact, "fast": exact | {"fast": True}}, "seeds": seeds}
        run = ltrbench.run(config, data, save=False, cache=False)
        (gap,), (slow, fast) = run.comparison.comparisons, (Cost(m.seconds) for m in run.models)
        change = f"NDCG@10 {gap.delta:+.4f}, interval {gap.low:+.4f} to {gap.high:+.4f}"
        what = f"a `fast` fit on {name} ({change}), against {backend}'s own"
        report(what, fast, slow, "within 0.003")


def scale(repeats):
    sizes = [lambda rows=rows: ours(inputs.web_split(rows)) for rows in (350_000, 3_500_000)]
    one, ten = map(with_memory, sizes)
    memory = f"{ten.megabytes / one.megabytes:.1f}× the memory"
    report(
        f"large job, against ten times the rows ({memory})", one, ten, "at most 12×, 10× the memory"
    )
