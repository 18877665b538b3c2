"""Searching with Optuna, on validation queries only."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np

from ltrbench.backends.registry import get_backend
from ltrbench.config import ModelConfig, Tune
from ltrbench.config.models import Point, Range, Space
from ltrbench.errors import InputError, require
from ltrbench.experiment.bench import Bench, Fit, Pick
from ltrbench.experiment.scheduler import Plan
from ltrbench.experiment.strategies import Strategy

BATCH = 4
"""Fixed, so that the search does not depend on the number of workers."""
CHECKPOINTS = (20, 40, 80, 160, 320, 640)


class Tuning(Strategy):
    """Searches under the first seed, then trains the winner under all. A search that is run again
    asks for the same trials, so the cache resumes it."""

    @cached_property
    def space(self) -> Space:
        assert self.model.tune is not None
        usual = self.model.tune.space or get_backend(self.model.backend).space_for(self.model)
        if not usual:
            raise InputError("There is nothing to search. Give a space.", ("tune",))
        return Tune(space=usual).space

    def to_check(self, bench: Bench) -> list[ModelConfig]:
        require("optuna", "tune")
        if not bench.valid.n_queries:
            raise InputError("Tuning needs validation queries. Remove split.valid: 0.", ("tune",))
        extremes = {
            name: [values.low, values.high] if isinstance(values, Range) else values
            for name, values in self.space.items()
        }
        count = max(map(len, extremes.values()))
        return [self.at({n: v[i % len(v)] for n, v in extremes.items()}) for i in range(count)]

    def search(self, bench: Bench) -> Plan[list[Pick]]:
        assert self.model.tune is not None
        optuna, total = require("optuna", "tune"), self.model.tune.trials
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            sampler = optuna.samplers.TPESampler(
                seed=bench.seeds[0],
                n_startup_trials=2 * BATCH,
                multivariate=True,
                constant_liar=True,
            )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        best, curves = Pick([Fit(failure="No trial ended.")]), list[Any]()
        for start in range(0, total, BATCH):
            asked = [study.ask() for _ in range(min(BATCH, total - start))]
            points = [self._suggest(trial) for trial in asked]
            models = {
                f"{bench.name} trial {n}": self.at(p) for n, p in enumerate(points, start + 1)
            }
            fits = yield from bench.fit(models, bench.seeds[:1], _hopeless_below(curves))
            for trial, point, (fit,) in zip(asked, points, fits, strict=True):
                if fit.failure:
                    return [Pick([fit] * len(bench.seeds), point)]
                pick = Pick([fit], point)
                study.tell(trial, pick.valid)
                if not fit.pruned:
                    curves.append(fit.trials[0].curve)
                    best = max(best, pick, key=lambda pick: pick.valid)

        others = bench.seeds[1:] if best.fits[0].random else []
        (rest,) = yield from bench.fit({bench.name: self.at(best.point)}, others)
        winners = [*best.fits, *rest] if others else [*best.fits] * len(bench.seeds)
        return [Pick(winners, best.point)]

    def _suggest(self, trial: Any) -> Point:
        def draw(name: str, values: Range | list[Any]) -> Any:
            if isinstance(values, list):
                return values[trial.suggest_categorical(name, range(len(values)))]
            whole = isinstance(values.low, int) and isinstance(values.high, int)
            suggest = trial.suggest_int if whole else trial.suggest_float
            return suggest(name, values.low, values.high, log=values.log)

        return {name: draw(name, values) for name, values in self.space.items()}


def _hopeless_below(curves: list[Any]) -> dict[int, float]:
    """The median of the values at which the finished trials ended."""
    if len(curves) < BATCH or not all(curves):
        return {}
    return dict.fromkeys(CHECKPOINTS, float(np.median([max(curve) for curve in curves])))
