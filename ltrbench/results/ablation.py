"""The result of `ablate`."""

from dataclasses import dataclass, field

from ltrbench.results.comparison import Comparisons


@dataclass(frozen=True)
class Removal:
    name: str
    """Of the feature or group."""
    features: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Ablation(Comparisons):
    """Each candidate is the model without something, so a useful feature's verdict is `worse`."""

    removed: dict[str, Removal]
    """By candidate."""
    failures: dict[str, str] = field(default_factory=dict)
