"""Two-sided verdicts: better, worse, equivalent or inconclusive."""

from collections.abc import Sequence
from dataclasses import replace

from ltrbench.results import Comparison
from ltrbench.stats.paired import ALPHA, holm
from ltrbench.stats.pairing import Pair

DEFAULT_MARGIN = 0.01


def describe(
    pairs: Sequence[Pair], metric: str, margin: float = DEFAULT_MARGIN, test: str = "t"
) -> list[Comparison]:
    differences = [pair.difference(metric) for pair in pairs]
    return [
        pair.describe(metric, difference, ALPHA / 2, difference.p_by(test), margin)
        for pair, difference in zip(pairs, differences, strict=True)
    ]


def judge(family: Sequence[Comparison]) -> list[Comparison]:
    """Verdicts for comparisons that are corrected together."""
    adjusted = holm([comparison.p for comparison in family])
    return [
        replace(comparison, p_adjusted=p, verdict=_verdict(comparison, p))
        for comparison, p in zip(family, adjusted, strict=True)
    ]


def _verdict(comparison: Comparison, p_adjusted: float) -> str:
    if p_adjusted < ALPHA and comparison.delta:
        return "better" if comparison.delta > 0 else "worse"
    within = -comparison.margin <= comparison.low and comparison.high <= comparison.margin
    return "equivalent" if within else "inconclusive"
