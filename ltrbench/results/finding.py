"""What is in a dataset, and what in it would spoil an experiment."""

from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any, Literal

from ltrbench.results.frames import frame_of

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Finding:
    code: str
    message: str
    severity: Literal["stop", "warning", "note"] = "warning"
    column: str | None = None


@dataclass(frozen=True)
class Inspection:
    rows: int
    queries: int
    features: int
    list_lengths: dict[str, float]
    grades: dict[str, int]
    """Rows per label, or per range of labels where there are many."""
    feature_summaries: tuple[dict[str, Any], ...]
    roles: dict[str, str]
    left_out: dict[str, str]
    findings: tuple[Finding, ...]

    def to_frame(self) -> "pd.DataFrame":
        return frame_of(map(asdict, self.findings), (field.name for field in fields(Finding)))
