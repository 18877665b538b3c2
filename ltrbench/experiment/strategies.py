"""Ways of getting a ranker from one fold. None of them sees a test query."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from pydantic import ValidationError

from ltrbench.config import ModelConfig
from ltrbench.config.loading import as_input_error
from ltrbench.config.models import Point
from ltrbench.experiment.bench import Bench, Pick, row_name
from ltrbench.experiment.scheduler import Plan


@dataclass(frozen=True)
class Strategy(ABC):
    model: ModelConfig

    @abstractmethod
    def to_check(self, bench: Bench) -> list[ModelConfig]:
        """The settings to vet before anything trains."""

    @abstractmethod
    def search(self, bench: Bench) -> Plan[list[Pick]]: ...

    def at(self, point: Point) -> ModelConfig:
        try:
            return self.model.at(point)
        except ValidationError as error:
            raise as_input_error(error) from None


class Sweep(Strategy):
    """Every point of a grid, and the best of them on validation. One setting is a grid of one."""

    def to_check(self, bench: Bench) -> list[ModelConfig]:
        return list(map(self.at, self.model.points()))

    def search(self, bench: Bench) -> Plan[list[Pick]]:
        points = self.model.points()
        fits = yield from bench.fit({row_name(bench.name, p): self.at(p) for p in points})
        if not self.model.sweep:
            return [Pick(fits[0])]
        picks = [Pick(fit, point, is_point=True) for fit, point in zip(fits, points, strict=True)]
        if not bench.valid.n_queries:
            return picks
        return [replace(max(picks, key=lambda pick: pick.valid), is_point=False), *picks]
