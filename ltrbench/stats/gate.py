"""One-sided verdicts: may the candidate ship?"""

from collections.abc import Mapping, Sequence

import numpy as np

from ltrbench.errors import counted, listing
from ltrbench.metrics.definitions import TYPICAL_SPREAD
from ltrbench.results import TOO_SMALL, Comparison, Evidence, Floor
from ltrbench.stats.paired import ALPHA, corrected
from ltrbench.stats.pairing import Pair, luck_of
from ltrbench.stats.slices import FEWEST_QUERIES, Slice

TYPICAL_SHARE = 0.4
"""`TYPICAL_SPREAD` as a share of the spread of the values themselves."""


def check(pairs: Sequence[Pair], margins: Mapping[str, float]) -> list[Comparison]:
    """One check for each pair and metric."""
    checks = [_describe(pair, *rule) for pair in pairs for rule in margins.items()]
    return corrected(checks, _verdict)


def check_slices(slices: Sequence[Slice], margins: Mapping[str, float]) -> list[Comparison]:
    checks = [
        part.label(_describe(part.pair, metric, margin))
        for part in slices
        for metric, margin in margins.items()
        if part.scores(metric)
    ]
    return corrected(checks, _verdict)


def _describe(pair: Pair, metric: str, margin: float) -> Comparison:
    difference = pair.difference(metric)
    return pair.describe(metric, difference, ALPHA, difference.p_below, margin)


def _verdict(entry: Comparison, p_adjusted: float) -> str:
    if entry.low > -entry.margin or entry.ties == entry.queries:
        return "pass"
    return "regression" if p_adjusted < ALPHA else "inconclusive"


def overall(
    checks: Sequence[Comparison], floors: Sequence[Floor], slices: Sequence[Comparison] = ()
) -> tuple[str, str]:
    """The gate's verdict, and the reasons for it.

    A slice counts only when it regresses. Few slices can resolve a margin that was chosen for all
    the queries, so waiting for each to pass would stop nearly every harmless change.
    """
    checks = [*checks, *(entry for entry in slices if entry.verdict == "regression")]
    verdicts = {entry.verdict for entry in checks} | {"regression" for f in floors if not f.holds}
    verdict = next((v for v in ("regression", "inconclusive") if v in verdicts), "pass")
    reasons = [explain(entry) for entry in checks if entry.verdict == verdict]
    return verdict, " ".join(reasons + [explain_floor(f) for f in floors if not f.holds])


def unsettled(slices: Sequence[Comparison]) -> list[str]:
    """Warnings about the slices for which the gate does not vouch."""
    reasons = {
        "inconclusive": "A loss beyond the margin is neither shown nor ruled out for",
        TOO_SMALL: f"With under {FEWEST_QUERIES} queries, too small to tell:",
    }
    return [
        f"{reason} {listing(names, 10)}. This does not fail the gate."
        for verdict, reason in reasons.items()
        if (names := dict.fromkeys(e.where for e in slices if e.verdict == verdict))
    ]


def explain(entry: Comparison) -> str:
    name = entry.candidate + (f" on {entry.where}" if entry.by else "")
    metric, margin = entry.metric.upper(), f"{entry.margin:g}"
    if entry.verdict == TOO_SMALL:
        return f"{name}: too small to tell, with {counted(entry.queries, 'query')}."
    if entry.verdict == "regression":
        return (
            f"{name} loses {-entry.delta:.4f} {metric}, and the loss may exceed the margin of "
            f"{margin}."
        )
    if entry.verdict == "inconclusive":
        return (
            f"{name} changes {metric} by {entry.delta:+.4f}, and a loss of {-entry.low:.4f} cannot "
            f"be ruled out: {counted(entry.queries, 'query')} can resolve a margin of about "
            f"{entry.delta - entry.low:.3f}, against the {margin} asked for."
        )
    if entry.ties == entry.queries:
        return f"{name}: no query's {metric} changed."
    if entry.high < 0:
        return (
            f"{name} has a significant loss of {-entry.delta:.4f} {metric}, inside the margin of "
            f"{margin}."
        )
    return (
        f"{name} changes {metric} by {entry.delta:+.4f}; any loss is under the margin of {margin}."
    )


def explain_floor(floor: Floor) -> str:
    side = "meets" if floor.holds else "is below"
    return (
        f"{floor.model}'s {floor.metric.upper()} of {floor.value:.4f} {side} the floor of "
        f"{floor.minimum:g}."
    )


def resolvable_margin(side: Evidence, metric: str) -> float:
    """The margin within which a harmless change to this model would usually pass."""
    values = side.values[metric].mean(axis=0)
    scored = ~np.isnan(values)
    if scored.sum() < 2:
        return 1.0
    shares = side.weights[scored] / side.weights[scored].sum()
    own = values[scored].std(ddof=1)
    spread = max(TYPICAL_SHARE * own, min(own, TYPICAL_SPREAD))
    variance = spread**2 * (shares @ shares) + 2 * luck_of(side, metric).variance
    return float(1.645 * np.sqrt(variance))
