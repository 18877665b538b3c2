"""Per-query metric values under one convention."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltrbench.dataset import Bools, Dataset, Floats, Ints
from ltrbench.errors import InputError, suggest
from ltrbench.metrics.definitions import CONVENTIONS, Convention, Metric

Gain = Literal["exponential", "linear"] | tuple[float, ...]
Ranking = tuple[Ints, Ints, Ints]
LARGEST_EXPONENT = 120  # the libraries hold gains as float32


@dataclass(frozen=True)
class Ruler:
    """All that defines a metric's value, apart from its name."""

    convention: str = "standard"
    gain: Gain | None = None
    relevant_from: float | None = None
    max_grade: float = 4

    def __post_init__(self) -> None:
        if self.convention not in CONVENTIONS:
            advice = suggest(self.convention, CONVENTIONS)
            raise InputError(f"There is no convention {self.convention!r}. {advice}")
        if isinstance(self.gain, list):
            object.__setattr__(self, "gain", tuple(self.gain))

    @property
    def rules(self) -> Convention:
        return CONVENTIONS[self.convention]

    @property
    def effective_gain(self) -> Gain:
        return self.gain or self.rules.gain

    def definition(self, metric: str) -> dict[str, object]:
        """The settings on which this metric's values depend."""
        parsed = Metric.parse(metric)
        if parsed.binary:
            return {"convention": self.convention, "relevant_from": self.relevant_from}
        if parsed.family == "err":
            return {"convention": self.convention, "max_grade": self.max_grade}
        return {"convention": self.convention, "gain": self.effective_gain}

    def gains(self, labels: Floats) -> Floats:
        gain = self.effective_gain
        if gain == "linear":
            return labels
        if gain == "exponential":
            if labels.max(initial=0) > LARGEST_EXPONENT:
                raise InputError(
                    f"The label {labels.max():g} is too large for the gain 2^label − 1. "
                    "Use gain: linear, or turn the labels into grades."
                )
            return np.exp2(labels) - 1
        unlisted = labels[(labels >= len(gain)) | (labels % 1 != 0)]
        if len(unlisted):
            raise InputError(
                f"The list gives gains for the whole labels 0 to {len(gain) - 1}, but the data "
                f"has the label {unlisted.max():g}. Extend the list, or use gain: linear.",
                ("gain",),
            )
        return np.array(gain, np.float64)[labels.astype(np.int64)]

    def relevant(self, labels: Floats) -> Bools:
        return labels > 0 if self.relevant_from is None else labels >= self.relevant_from

    def measure(self, data: Dataset, scores: Floats, metrics: Sequence[str]) -> dict[str, Floats]:
        """Each metric per query. NaN marks a query that the convention leaves out."""
        return self.prepare(data, metrics)(scores)

    def prepare(
        self, data: Dataset, metrics: Sequence[str]
    ) -> Callable[[Floats], dict[str, Floats]]:
        """`measure` for many rankings of the same rows: what the labels decide is done once."""
        return _Measurer(self, data, [Metric.parse(metric) for metric in metrics])


def mean_of(values: Floats, weights: Floats | None = None) -> float:
    """The weighted mean over the queries that were not left out."""
    scored = ~np.isnan(values)
    shares = scored * (1.0 if weights is None else weights)
    return float((values[scored] * shares[scored]).sum() / shares.sum()) if shares.any() else np.nan


class _Measurer:
    def __init__(self, ruler: Ruler, data: Dataset, metrics: list[Metric]) -> None:
        # Imported here because numba is slow to load, and parsing a config needs none of it.
        from ltrbench.metrics import kernels

        self.kernels = kernels
        self.ruler, self.rules, self.data = ruler, ruler.rules, data
        self.labels = np.nan_to_num(data.labels)
        self.longest = int(data.sizes.max(initial=1))
        self.depth = max(self._depth(metric) for metric in metrics)
        self.formulas = {str(metric): self._formula(metric) for metric in metrics}

    def __call__(self, scores: Floats) -> dict[str, Floats]:
        scores = np.require(scores, np.float64, ["C", "W"])
        ranking = self._rank(scores, share_ties=self.rules.ties == "average")
        if self.rules.ties == "document id" and self.data.doc_ids is not None:
            self._order_ties_by_id(ranking, scores, self.data.doc_ids)
        return {name: formula(ranking) for name, formula in self.formulas.items()}

    @cached_property
    def _offsets(self) -> Ints:
        return np.array(self.data.offsets)  # writable, so that numba compiles one signature

    @cached_property
    def _gains(self) -> Floats:
        return self.ruler.gains(self.labels)

    @cached_property
    def _ideal_ranking(self) -> Ranking:
        return self._rank(self._gains, share_ties=False)

    def _depth(self, metric: Metric) -> int:
        return min(metric.cutoff or self.longest, self.longest)

    def _rank(self, scores: Floats, share_ties: bool) -> Ranking:
        return self.kernels.rank(scores, self._offsets, self.depth, share_ties)

    def _order_ties_by_id(self, ranking: Ranking, scores: Floats, ids: pa.Array) -> None:
        """Comparing text is slow, so only the queries with a tie near the top are sorted again."""
        data, (order, block_ends, counts) = self.data, self._rank(scores, share_ties=True)
        ranks = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        owners = np.repeat(np.arange(data.n_queries), counts)
        places = data.offsets[owners] + ranks
        tied = np.isin(owners, owners[block_ends[places] > ranks + 1])
        rows = order[places[tied]]
        table = pa.table({"query": owners[tied], "score": scores[rows], "id": ids.take(rows)})
        keys = [("query", "ascending"), ("score", "descending"), ("id", "descending")]
        ranking[0][places[tied]] = rows[pc.sort_indices(table, keys)]

    def _formula(self, metric: Metric) -> Callable[[Ranking], Floats]:
        """Every metric is one of the kernels' sums, times a factor fixed by the labels."""
        kernels, rules, sizes = self.kernels, self.rules, self.data.sizes
        ranks = np.arange(1.0, self._depth(metric) + 1)
        cutoff = metric.cutoff or np.inf
        if metric.binary:
            values = self.ruler.relevant(self.labels).astype(np.float64)
        else:
            values = self._stop_chances() if metric.family == "err" else self._gains
        total = np.add.reduceat(values, self._offsets[:-1])

        kind, discounts, divisor = kernels.DISCOUNTED_SUM, 1 / ranks, np.ones(len(sizes))
        match metric.family:
            case "ndcg" | "dcg":
                discounts = 1 / np.log2(np.maximum(ranks, 2) if rules.letor else ranks + 1)
                if metric.family == "ndcg":
                    ideal = self._ideal_ranking
                    divisor = kernels.accumulate(kind, values, discounts, ideal, self._offsets)
            case "p":
                discounts = np.ones(len(ranks))
                divisor = np.minimum(cutoff, sizes) if rules.capped_precision else divisor * cutoff
            case "recall":
                discounts, divisor = np.ones(len(ranks)), total
            case "map":
                kind = kernels.PRECISION_SUM
                divisor = np.minimum(cutoff, total) if rules.capped_map else total
            case _:
                kind = kernels.CASCADE

        fixed = total == 0
        fallback = rules.empty if metric.family in ("ndcg", "map") else 0.0
        if rules.empty is None:
            fallback = np.nan
        if rules.letor and metric.family == "ndcg":
            fixed |= sizes < (metric.cutoff or 0)
        divisor = np.where(fixed, 1.0, divisor)

        def formula(ranking: Ranking) -> Floats:
            sums = kernels.accumulate(kind, values, discounts, ranking, self._offsets)
            return np.where(fixed, np.float64(fallback), sums / divisor)

        return formula

    def _stop_chances(self) -> Floats:
        top, max_grade = self.labels.max(initial=0), self.ruler.max_grade
        if top > max_grade:
            raise InputError(
                f"ERR takes labels up to max_grade, which is {max_grade:g}, but the data has "
                f"{top:g}. Set max_grade to the top of your scale.",
                ("max_grade",),
            )
        return np.exp2(self.labels - max_grade) - np.exp2(-max_grade)
