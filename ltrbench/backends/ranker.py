"""A trained ranker, as plain data."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xxhash

from ltrbench.backends.registry import get_backend
from ltrbench.backends.transform import FeatureTransform
from ltrbench.dataset import Dataset, Floats


@dataclass(frozen=True, repr=False)
class Member:
    backend: str
    model: str
    """In the library's own text or JSON format."""
    weight: float = 1.0


@dataclass(frozen=True, repr=False)
class Ranker:
    """Scores a row by the weighted sum of its members' scores."""

    transform: FeatureTransform
    members: tuple[Member, ...]

    def score(self, data: Dataset, threads: int = 1) -> Floats:
        inputs, scores = self.transform.apply(data), np.zeros(data.n_rows)
        for member in self.members:
            scorer = get_backend(member.backend).load(member.model, threads)
            scores += member.weight * np.asarray(scorer(inputs), np.float64)
        return scores

    @cached_property
    def digest(self) -> str:
        parts = (f"{member.backend} {member.weight} {member.model}" for member in self.members)
        return xxhash.xxh3_128_hexdigest("".join([repr(self.transform), *parts]).encode())

    def to_dict(self) -> dict[str, Any]:
        return {
            "features": list(self.transform.names),
            "categories": dict(self.transform.categories),
            "members": [asdict(member) for member in self.members],
        }

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Ranker":
        transform = FeatureTransform(tuple(values["features"]), values["categories"])
        members = (Member(m["backend"], m["model"], m["weight"]) for m in values["members"])
        return cls(transform, tuple(members))
