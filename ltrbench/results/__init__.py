"""Frozen results: facts only, with no rounding, colour or printing."""

from ltrbench.results.comparison import Comparison, Comparisons, Floor, GateResult, QueryChange
from ltrbench.results.evidence import Evidence, SeedLuck
from ltrbench.results.finding import Finding, Inspection
from ltrbench.results.run import FitRecord, ModelResult, Rankings, Run, TrialRecord

FORMAT_VERSION = 1

__all__ = [
    "FORMAT_VERSION",
    "Comparison",
    "Comparisons",
    "Evidence",
    "Finding",
    "FitRecord",
    "Floor",
    "GateResult",
    "Inspection",
    "ModelResult",
    "QueryChange",
    "Rankings",
    "Run",
    "SeedLuck",
    "TrialRecord",
]
