"""Two models' results lined up query by query, once they are shown to be comparable."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ltrbench.dataset import Bools, Floats, Ints
from ltrbench.errors import InputError, counted, listing
from ltrbench.fingerprints import labels_differ, labels_may_differ
from ltrbench.metrics import mean_of
from ltrbench.results import Comparison, Evidence, QueryChange, SeedLuck
from ltrbench.stats.paired import Difference, seed_luck


class NotComparableError(InputError):
    pass


def luck_of(side: Evidence, metric: str) -> SeedLuck:
    scored = ~np.isnan(side.values[metric][0])
    return side.luck.get(metric) or seed_luck(side.values[metric][:, scored], side.weights[scored])


def averaged(side: Evidence) -> Evidence:
    """The same evidence with the seeds averaged away, as a baseline file keeps it."""
    means = {metric: values.mean(axis=0)[None] for metric, values in side.values.items()}
    return replace(side, values=means, luck={metric: luck_of(side, metric) for metric in means})


@dataclass(frozen=True)
class Pair:
    baseline: Evidence
    candidate: Evidence
    left_out: int = 0
    """Queries that only one side has, or on whose labels they disagree."""

    @classmethod
    def of(
        cls, baseline: Evidence, candidate: Evidence, metrics: Sequence[str], common: bool = False
    ) -> "Pair":
        _check_definitions(baseline, candidate, metrics)
        _, first, second = np.intersect1d(baseline.keys, candidate.keys, True, return_indices=True)
        sizes = len(baseline.keys), len(candidate.keys)
        if not len(first) or (not common and len(first) < max(sizes)):
            raise NotComparableError(
                f"The test queries differ: {len(first):,} are shared, {sizes[0] - len(first):,} "
                f"are only in the baseline and {sizes[1] - len(first):,} only in the candidate."
            )
        pair = cls(baseline.take(first), candidate.take(second))
        disagreements = {
            "labels": labels_differ(pair.baseline.marks, pair.candidate.marks),
            "weights": ~np.isclose(pair.baseline.weights, pair.candidate.weights, 1e-6, 0),
            "relevant rows": np.any([pair._left_out_by_one(metric) for metric in metrics], axis=0),
        }
        agree = ~np.any(list(disagreements.values()), axis=0)
        for what, differ in disagreements.items():
            if differ.any() and not (common and agree.any()):
                raise NotComparableError(
                    f"The {what} differ in {differ.sum():,} of the {len(first):,} shared test "
                    f"queries ({listing(pair.query_ids[differ], 3)})."
                )
        return replace(
            pair.take(np.flatnonzero(agree)), left_out=sum(sizes) - len(first) - agree.sum()
        )

    def take(self, queries: Ints) -> "Pair":
        return Pair(self.baseline.take(queries), self.candidate.take(queries))

    @property
    def query_ids(self) -> np.ndarray:
        assert self.candidate.query_ids is not None
        return self.candidate.query_ids

    def means(self, metric: str) -> tuple[Floats, Floats]:
        """Each side's mean over seeds, per query."""
        return self.baseline.values[metric].mean(axis=0), self.candidate.values[metric].mean(axis=0)

    def difference(self, metric: str) -> Difference:
        before, after = self.means(metric)
        scored = ~np.isnan(before)
        if not scored.any():
            raise NotComparableError(f"No test query has a relevant row, so there is no {metric}.")
        luck = [luck_of(side, metric) for side in (self.baseline, self.candidate)]
        return Difference.of(before[scored], after[scored], self.candidate.weights[scored], luck)

    def describe(
        self, metric: str, difference: Difference, tail: float, p: float, margin: float
    ) -> Comparison:
        """A comparison that still lacks its correction and its verdict."""
        before, after = (mean_of(side, self.candidate.weights) for side in self.means(metric))
        wins, ties, losses = (int((np.sign(difference.per_query) == s).sum()) for s in (1, 0, -1))
        low, high = difference.bounds(tail)
        names = self.baseline.name, self.candidate.name
        counts = wins, ties, losses
        return Comparison(
            *names,
            metric,
            difference.mean,
            low,
            high,
            p,
            None,
            *counts,
            "described",
            before,
            after,
            margin,
        )

    def movers(self, metric: str, most: int = 5) -> list[QueryChange]:
        before, after = self.means(metric)
        change = np.nan_to_num(after - before).round(6)
        order = np.argsort(change, kind="stable")
        lost, gained = order[:most], order[::-1][:most]
        return [
            QueryChange(self.candidate.name, self.query_ids[q], float(before[q]), float(after[q]))
            for q in [*lost[change[lost] < 0], *gained[change[gained] > 0]]
        ]

    def _left_out_by_one(self, metric: str) -> Bools:
        before, after = self.means(metric)
        return np.isnan(before) != np.isnan(after)


def caveats(pairs: Sequence[Pair]) -> list[str]:
    sides = [side for pair in pairs for side in (pair.baseline, pair.candidate)]
    notes = []
    if unknown := list(dict.fromkeys(side.name for side in sides if side.luck_unknown)):
        notes.append(
            f"One seed cannot show the seed's own luck ({listing(unknown)}), so these intervals "
            "are too narrow. Use 3 seeds or more."
        )
    doubts = (labels_may_differ(pair.baseline.marks, pair.candidate.marks) for pair in pairs)
    if doubtful := max((int(doubt.sum()) for doubt in doubts), default=0):
        notes.append(
            f"In {counted(doubtful, 'query')} the same labels come in another order, and nothing "
            "shows whether rows moved or were relabelled. Give both runs data.doc_id to be sure."
        )
    if left_out := max((pair.left_out for pair in pairs), default=0):
        notes.append(f"Left out {counted(left_out, 'query')} that the runs do not have in common.")
    return notes


def _check_definitions(baseline: Evidence, candidate: Evidence, metrics: Sequence[str]) -> None:
    for metric in metrics:
        if metric not in baseline.values:
            raise NotComparableError(
                f"The baseline holds {listing(baseline.values)}, but no {metric}."
            )
        ours, theirs = candidate.ruler.definition(metric), baseline.ruler.definition(metric)
        for setting in ours:
            if ours[setting] != theirs[setting]:
                raise NotComparableError(
                    f"The definition of {metric} differs: its {setting} is {theirs[setting]} in "
                    f"the baseline and {ours[setting]} in the candidate."
                )
