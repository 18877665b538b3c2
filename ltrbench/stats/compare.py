"""Two-sided verdicts: better, worse, equivalent or inconclusive."""

from collections.abc import Sequence
from math import inf

from ltrbench.errors import InputError
from ltrbench.results import Comparison
from ltrbench.stats.paired import ALPHA, corrected
from ltrbench.stats.pairing import Pair
from ltrbench.stats.slices import Slice

DEFAULT_MARGIN = 0.01


def check_margin(margin: float) -> None:
    if not 0 <= margin < inf:
        raise InputError(f"The margin must be 0 or more, not {margin}.")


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
    return corrected(family, _verdict)


def judge_slices(
    slices: Sequence[Slice], metric: str, margin: float, test: str
) -> list[Comparison]:
    scored = [part for part in slices if part.scores(metric)]
    described = describe([part.pair for part in scored], metric, margin, test)
    return judge(list(map(Slice.label, scored, described)))


def _verdict(comparison: Comparison, p_adjusted: float) -> str:
    if p_adjusted < ALPHA and comparison.delta:
        return "better" if comparison.delta > 0 else "worse"
    within = -comparison.margin <= comparison.low and comparison.high <= comparison.margin
    return "equivalent" if within else "inconclusive"
