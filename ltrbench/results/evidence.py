"""What a paired test needs to know about one model, whether from a run or a baseline file."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ltrbench.dataset import Floats, Hashes, Ints, Texts
from ltrbench.fingerprints import Marks
from ltrbench.metrics import Ruler

LIST_LENGTH = "list_length"
"""The per-query column that every run has: how many judged rows the query holds."""


class SeedLuck(NamedTuple):
    """The variance that the choice of seeds adds to a mean over queries."""

    variance: float = 0.0
    degrees: float = 1.0


@dataclass(frozen=True, eq=False)
class Evidence:
    name: str
    ruler: Ruler
    keys: Hashes
    """Hashes of the query ids."""
    marks: Marks
    weights: Floats
    values: dict[str, Floats]
    """Per metric, seeds × queries."""
    query_ids: Texts | None = None
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    luck: dict[str, SeedLuck] = field(default_factory=dict)
    """Given where `values` holds only the mean over seeds."""
    luck_unknown: bool = False
    """The seed matters, and only one was tried."""

    def take(self, queries: Ints) -> "Evidence":
        return replace(
            self,
            keys=self.keys[queries],
            marks=self.marks[queries],
            weights=self.weights[queries],
            values={metric: values[:, queries] for metric, values in self.values.items()},
            query_ids=None if self.query_ids is None else self.query_ids[queries],
            columns={name: values[queries] for name, values in self.columns.items()},
        )
