"""Whether a mean difference over queries is more than luck."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ltrbench.dataset import Floats
from ltrbench.results import TOO_SMALL, Comparison, SeedLuck

ALPHA = 0.05
SHUFFLES = 10_000
TESTS = ("t", "randomization", "wilcoxon")


def seed_luck(values: Floats, weights: Floats) -> SeedLuck:
    """max(0, MS_seed − MS_residual) / (queries × seeds), for `values` of seeds × queries."""
    seeds, queries = values.shape
    if seeds < 2 or queries < 2 or (values == values[0]).all():
        return SeedLuck()
    shares = weights / weights.sum()
    centred = values - values.mean(axis=0)
    effects = centred @ shares
    residuals = (centred - effects[:, None]) * shares
    from_residuals = (residuals**2).sum() * queries / (queries - 1)
    return SeedLuck(
        max(0.0, float(effects @ effects - from_residuals)) / (seeds - 1) / seeds, seeds - 1
    )


@dataclass(frozen=True)
class Difference:
    """The weighted mean of per-query differences, with a t distribution around it."""

    per_query: Floats
    shares: Floats
    mean: float
    error: float
    degrees: float
    widest: float
    """The largest difference that the metric allows."""

    @classmethod
    def of(
        cls, before: Floats, after: Floats, weights: Floats, luck: Sequence[SeedLuck]
    ) -> "Difference":
        scale = np.maximum(np.maximum(before, after), 1)
        # Baseline files hold float32, whose rounding is not a change.
        differences = np.where(np.abs(after - before) > 1e-7 * scale, after - before, 0.0)
        shares, count = weights / weights.sum(), len(weights)
        mean = float(differences @ shares)
        parts: list[tuple[float, float]] = []
        if count > 1 and differences.any():
            deviations = (differences - mean) * (np.ptp(differences) > 1e-7 * scale.max())
            variance = float(((shares * deviations) ** 2).sum()) * count / (count - 1)
            parts = [(variance, max(1 / float(shares @ shares) - 1, 1)), *luck]
        total = sum(variance for variance, _ in parts)
        degrees = total**2 / sum(v**2 / d for v, d in parts) if total else 1.0  # Satterthwaite
        return cls(differences, shares, mean, total**0.5, degrees, float(scale.max()))

    @property
    def unchanged(self) -> bool:
        return not self.per_query.any()

    @property
    def p_below(self) -> float:
        """One-sided: the chance of a mean this low if nothing changed."""
        return self._tail(self.mean)

    @property
    def p(self) -> float:
        return min(1.0, 2 * self._tail(-abs(self.mean)))

    def bounds(self, tail: float) -> tuple[float, float]:
        """Bounds that each miss with the chance `tail`."""
        from scipy.special import stdtrit

        if self.unchanged or self.error or self._tail(-abs(self.mean)) < tail:
            reach = float(stdtrit(self.degrees, 1 - tail)) * self.error
            return self.mean - reach, self.mean + reach
        return -self.widest, self.widest

    def _tail(self, mean: float) -> float:
        from scipy.special import stdtr

        if self.error:
            return float(stdtr(self.degrees, mean / self.error))
        # With no spread to go by, all that is known is that every query moved the same way.
        return 0.5 ** len(self.per_query) if mean < 0 else 1.0

    def p_by(self, test: str) -> float:
        if test == "t" or self.unchanged:
            return self.p
        changed = self.per_query != 0
        if test == "randomization":
            return _randomization((self.per_query * self.shares)[changed])
        from scipy.stats import wilcoxon

        return float(wilcoxon(self.per_query).pvalue)


def _randomization(terms: Floats) -> float:
    """Fisher's test, flipping the sign of each query's term: exactly, where they are few."""
    count, total = len(terms), terms.sum()
    exact = count < 16
    rng, extreme = np.random.default_rng(0), 0
    draws, step = 2**count if exact else SHUFFLES, max(1, 2**20 // count)
    for start in range(0, draws, step):
        size = min(step, draws - start)
        flips: np.ndarray
        if exact:
            flips = np.arange(start, start + size)[:, None] >> np.arange(count) & 1
        else:
            flips = np.unpackbits(rng.integers(0, 256, (size, count // 8 + 1), np.uint8), 1, count)
        extreme += int((np.abs(total - 2 * (flips @ terms)) >= abs(total) * (1 - 1e-9)).sum())
    return extreme / draws if exact else (extreme + 1) / (draws + 1)


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    stepped = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    return np.minimum(np.maximum.accumulate(stepped), 1)[np.argsort(order)].tolist()


def corrected(
    family: Sequence[Comparison], verdict: Callable[[Comparison, float], str]
) -> list[Comparison]:
    """Each comparison with its adjusted p and its verdict. One too small to tell is no test."""
    judged = list(family)
    tested = [place for place, entry in enumerate(family) if entry.verdict != TOO_SMALL]
    for place, p in zip(tested, holm([family[place].p for place in tested]), strict=True):
        judged[place] = replace(family[place], p_adjusted=p, verdict=verdict(family[place], p))
    return judged
