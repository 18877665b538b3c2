"""How often `compare` and `gate` raise false alarms, and how often they catch real damage.

Run with `python -m benchmarks.calibration`. Each pairing draws three seeds a side, with none in
common, from a pool of trained seeds.
"""

from dataclasses import replace

import numpy as np

import ltrbench
from benchmarks.inputs import MQ2008
from benchmarks.peers import recipe
from ltrbench import generate
from ltrbench.api.load import Request
from ltrbench.api.session import Resources, open_session
from ltrbench.experiment.runner import Experiment
from ltrbench.stats import compare, gate
from ltrbench.stats.pairing import Pair, luck_of

METRIC, PAIRINGS, POOL, SMALL_POOL = "ndcg@10", 1000, 90, 12
THRESHOLD = 0.005
HEADERS = (
    *("change", "pairings", "mean Δ", "variance from seeds", "`compare` finds a difference"),
    *("`pass`", "`inconclusive`", "`regression`", f"mean falls by over {THRESHOLD}"),
)
CLASSIC = {"backend": "lightgbm", "params": recipe.LIGHTGBM, "rounds": 100, "early_stopping": False}
rng = np.random.default_rng(0)


def trained(data, model, seeds, split=None, refold=lambda folds: folds):
    config = {"models": {"m": model}, "seeds": list(seeds), "split": split or {}}
    config["data"] = {"copied_queries": "keep"}
    with open_session(Request.of(config, data), Resources()) as session:
        outcome = Experiment(session.config, data, refold(session.folds)).run(session.scheduler)
    return outcome.models[0].evidence([METRIC])


def with_noisy_labels(data, share, seeds):
    """Trains on a copy of the queries in which a share of the labels is shuffled."""
    chosen, labels = np.flatnonzero(rng.random(data.n_rows) < share), data.labels.copy()
    labels[chosen] = rng.permutation(labels[chosen])
    both = data.take(np.tile(np.arange(data.n_queries), 2))
    both = replace(both, labels=np.r_[data.labels, labels])

    def refold(folds):
        half = data.n_queries
        return [
            replace(
                f,
                train=f.train[f.train >= half],
                valid=f.valid[f.valid >= half],
                test=f.test[f.test < half],
            )
            for f in folds
        ]

    return trained(both, CLASSIC, seeds, refold=refold)


def refreshed(data, model, seeds):
    """Trains without a random 2% of the queries, so two of these differ by about 2% each way."""
    kept = rng.random(data.n_queries) >= 0.02
    return trained(
        data,
        model,
        seeds,
        refold=lambda folds: [replace(f, train=f.train[kept[f.train]]) for f in folds],
    )


def some_seeds(side, seeds):
    return replace(side, values={METRIC: side.values[METRIC][seeds]})


def reseedings(pool):
    draws = (rng.permutation(len(pool.values[METRIC])) for _ in range(PAIRINGS))
    return [(some_seeds(pool, draw[:3]), some_seeds(pool, draw[3:6])) for draw in draws]


def against(pool, other):
    return [
        (old, new) for (old, _), (_, new) in zip(reseedings(pool), reseedings(other), strict=True)
    ]


def row(what, sides):
    pairs = [Pair.of(old, new, [METRIC]) for old, new in sides]
    luck = sum(luck_of(side, METRIC).variance for pair in sides for side in pair)
    from_seeds = luck / sum(pair.difference(METRIC).error ** 2 for pair in pairs)
    compared = [compare.judge(compare.describe([pair], METRIC))[0] for pair in pairs]
    gated = np.array([gate.check([pair], {METRIC: 0.01})[0].verdict for pair in pairs])
    deltas = np.array([entry.delta for entry in compared])
    rates = (
        [entry.verdict in ("better", "worse") for entry in compared],
        *(gated == verdict for verdict in ("pass", "inconclusive", "regression")),
        deltas < -THRESHOLD,
    )
    shares = " | ".join(f"{np.mean(rate):.1%}" for rate in rates)
    print(
        f"| {what} | {len(pairs):,} | {deltas.mean():+.3f} | {from_seeds:.0%} | {shares} |",
        flush=True,
    )


def main():
    print(f"| {' | '.join(HEADERS)} |\n{'|---' * len(HEADERS)}|")
    data = ltrbench.load(MQ2008)
    pool, others = trained(data, CLASSIC, range(POOL)), range(POOL, POOL + SMALL_POOL)
    row("MQ2008, other seeds", reseedings(pool))

    # Few training queries, few trees and heavy sampling make the seed matter for every query.
    erratic = CLASSIC | {"rounds": 30, "params": {"feature_fraction": 0.4, "num_leaves": 15}}
    split = {"test": 6 / 7, "valid": 0}
    large = trained(generate.shop_search(7000), erratic, range(4 * POOL), split)
    row("generated, 6,000 test queries, other seeds", reseedings(large))
    steady = erratic | {"rounds": 100}
    row(
        "the same with 100 rounds",
        reseedings(trained(generate.shop_search(7000), steady, range(4 * POOL), split)),
    )

    for name, model in (
        ("three seeds", CLASSIC),
        ("a deterministic model", CLASSIC | {"params": {}}),
    ):
        weeks = [refreshed(data, model, range(3)) for _ in range(16)]
        row(
            f"MQ2008, 2% of training queries refreshed, {name}",
            [(a, b) for a in weeks for b in weeks if a is not b],
        )
    for count in (30, 22, 20):
        fewer = CLASSIC | {"features": {"keep": list(data.feature_names[:count])}}
        row(f"MQ2008, first {count} features only", against(pool, trained(data, fewer, others)))
    for share in (0.2, 0.4, 0.6):
        row(
            f"MQ2008, {share:.0%} of training labels shuffled",
            against(pool, with_noisy_labels(data, share, others)),
        )


if __name__ == "__main__":
    main()
