"""Folds of whole queries."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np

from ltrbench.dataset import Dataset, Ints
from ltrbench.errors import InputError, counted


@dataclass(frozen=True, eq=False)
class Fold:
    """Indices of queries. Folds are numbered from 1."""

    number: int
    train: Ints
    valid: Ints
    test: Ints


def hashed_order(names: Iterable[object], seed: int) -> Ints:
    """An order that depends only on the names, so that new ones move few old ones."""
    hashes = [blake2b(f"{seed}:{name}".encode(), digest_size=16).digest() for name in names]
    return np.argsort(np.array(hashes, "S16"), kind="stable")


@dataclass(frozen=True, eq=False)
class Lineup:
    """Queries in the order in which they are cut. No cut parts queries of one `unit`."""

    queries: Ints
    units: Ints

    @classmethod
    def of(cls, data: Dataset, seed: int, time: str | None, group: str | None) -> "Lineup":
        if time:
            order = np.lexsort((np.argsort(hashed_order(data.query_ids, seed)), data.column(time)))
            return cls(order, np.arange(len(order)))
        names = data.column(group).astype(str) if group else data.query_ids
        distinct, unit = np.unique(names, return_inverse=True)
        rank = np.argsort(hashed_order(distinct, seed))
        order = np.argsort(rank[unit], kind="stable")
        return cls(order, rank[unit][order])

    def only(self, queries: Ints) -> "Lineup":
        kept = np.isin(self.queries, queries)
        return Lineup(self.queries[kept], self.units[kept])

    def cut(self, shares: list[float]) -> list[Ints]:
        """Consecutive parts: whatever is left, then one for each share."""
        total = len(self.queries)
        allowed = np.flatnonzero(np.diff(self.units, prepend=-1, append=-1))
        wanted = total - np.round(np.cumsum(shares[::-1])[::-1] * total)
        bounds = [allowed[np.abs(allowed - at).argmin()] if total else 0 for at in wanted]
        return [np.sort(part) for part in np.split(self.queries, bounds)]


def rotate(parts: list[Ints], lineup: Lineup, valid: float | None) -> list[Fold]:
    """The LETOR rotation: fold 1 tests on the last part and validates on the one before.

    Given a `valid` share, validation queries are cut from all the other parts instead.
    """
    folds = []
    for start in range(len(parts)):
        *rest, test = parts[start:] + parts[:start]
        if valid is None:
            train, held_out = np.concatenate(rest[:-1]), rest[-1]
        else:
            others = np.concatenate(rest)
            held_out = lineup.only(others).cut([valid * len(lineup.queries) / len(others)])[1]
            train = others[~np.isin(others, held_out)]
        folds.append(Fold(start + 1, train, held_out, test))
    return folds


def holdout(lineup: Lineup, valid: Ints | float, test: Ints | float) -> Fold:
    """One split. Each side is ready-made queries, or a share of those that are left."""
    given = [side for side in (valid, test) if isinstance(side, np.ndarray)]
    rest = lineup.only(np.setdiff1d(lineup.queries, np.concatenate([[-1], *given])))
    train, *cuts = rest.cut([0.0 if isinstance(s, np.ndarray) else s for s in (valid, test)])
    sides = [
        s if isinstance(s, np.ndarray) else c for s, c in zip((valid, test), cuts, strict=True)
    ]
    return Fold(1, train, *sides)


def without_later_groups(fold: Fold, groups: np.ndarray) -> Fold:
    """In a split by time, a group belongs to the latest side that has it."""
    valid = fold.valid[~np.isin(groups[fold.valid], groups[fold.test])]
    train = fold.train[~np.isin(groups[fold.train], groups[np.r_[valid, fold.test]])]
    if not len(train) or len(valid) < min(len(fold.valid), 1):
        raise InputError(
            "The newest queries' groups also own all the training or validation queries, so the "
            "groups cannot be kept apart in time. Remove time or group.",
            ("split",),
        )
    return Fold(fold.number, train, valid, fold.test)


def too_few(data: Dataset, side: str) -> InputError:
    return InputError(
        f"{counted(data.n_queries, 'query')} are too few for this split: it leaves no {side} "
        "query. Add queries, or use fewer folds or other shares, such as "
        "split: {test: 0.3, valid: 0}.",
        ("split",),
    )
