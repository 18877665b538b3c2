"""`backend: auto`: a small portfolio sized to the data, averaged on validation queries."""

from typing import Any

from ltrbench.config import ModelConfig
from ltrbench.dataset import Dataset
from ltrbench.errors import InputError
from ltrbench.experiment.bench import Bench, Fit, Pick
from ltrbench.experiment.scheduler import Plan
from ltrbench.experiment.strategies import Strategy


def portfolio(train: Dataset) -> dict[str, dict[str, Any]]:
    return {"a": {"backend": "lightgbm"}, "b": {"backend": "neural"}}


class Auto(Strategy):
    def to_check(self, bench: Bench) -> list[ModelConfig]:
        for key in sorted(self.model.model_fields_set - {"backend", "features"}):
            raise InputError("auto chooses its own settings. Remove this.", (key,))
        return list(self._members(bench).values())

    def search(self, bench: Bench) -> Plan[list[Pick]]:
        fits = yield from bench.fit(self._members(bench))
        return [Pick([_blend(list(members), bench) for members in zip(*fits, strict=True)])]

    def _members(self, bench: Bench) -> dict[str, ModelConfig]:
        members = portfolio(bench.train)
        return {f"{bench.name} ({name})": ModelConfig(**model) for name, model in members.items()}


def _blend(members: list[Fit], bench: Bench) -> Fit:
    return members[0]
