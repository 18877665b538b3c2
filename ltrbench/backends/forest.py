"""Boosted trees as arrays, to ask what each feature of a row does to its score.

Asking the library takes a whole prediction per feature. But another value can only matter in the
trees that test the feature on the row's way down, so one walk can answer for all features.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from ltrbench.dataset import Bools, Floats, Ints, Matrix, offsets_of

LEAF = -1
BLOCK = 256
GRID = 2.0**-36
"""Leaves are rounded to multiples of this, so that sums are exact and tied rows stay tied."""
NODE = np.dtype(
    [
        ("value", "f8"),
        ("feature", "i4"),
        ("left", "u4"),
        ("right", "u4"),
        ("categories", "i4"),
        ("missing_left", "?"),
    ],
    align=True,
)
compiled = njit(cache=True, nogil=True)


@dataclass(frozen=True)
class Tree:
    """One entry per node, the root first."""

    feature: ArrayLike
    """`LEAF` for a leaf."""
    value: ArrayLike
    """A leaf's score, or the largest number that goes left."""
    left: ArrayLike
    right: ArrayLike
    missing_left: ArrayLike
    categories: Mapping[int, Sequence[int]]
    """For the nodes that test a category, the codes that go left."""


@dataclass(frozen=True)
class Forest:
    nodes: NDArray[Any]
    roots: Ints
    goes_left: Bools
    """Tests of categories × codes."""

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "Forest":
        def joined(name: str) -> NDArray[Any]:
            return np.concatenate([getattr(tree, name) for tree in trees])

        bounds = offsets_of(np.array([np.size(tree.feature) for tree in trees]))
        nodes, shifts = np.zeros(bounds[-1], NODE), np.repeat(bounds[:-1], np.diff(bounds))
        nodes["feature"], nodes["missing_left"] = joined("feature"), joined("missing_left")
        nodes["left"], nodes["right"] = joined("left") + shifts, joined("right") + shifts
        values = joined("value")
        nodes["value"] = np.where(nodes["feature"] == LEAF, np.round(values / GRID) * GRID, values)
        tests = {
            root + node: list(codes)
            for root, tree in zip(bounds, trees, strict=False)
            for node, codes in tree.categories.items()
        }
        width = 1 + max((max(codes, default=0) for codes in tests.values()), default=0)
        goes_left, nodes["categories"] = np.zeros((len(tests), width), bool), -1
        for number, (node, codes) in enumerate(tests.items()):
            nodes["categories"][node], goes_left[number, codes] = number, True
        return cls(nodes, bounds[:-1], goes_left)

    def changes(self, features: Matrix, others: Matrix, threads: int) -> tuple[Floats, Floats]:
        """Each row's score, and its change if one feature at a time is taken from `others`."""
        rows, others = (np.require(m, np.float32, ["C", "W"]) for m in (features, others))
        scores, changes = np.zeros(len(rows)), np.zeros(rows.shape)
        trees = self.nodes, self.roots, self.goes_left

        def walk(start: int) -> None:
            at = slice(start, start + BLOCK)
            _walk(*trees, rows[at], others[at], scores[at], changes[at])

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(walk, range(0, len(rows), BLOCK)))
        return scores, changes


@compiled
def _next(node: Any, goes_left: Bools, value: float) -> int:
    if np.isnan(value):
        left = node.missing_left
    elif node.categories < 0:
        left = value <= node.value
    else:
        left = value < goes_left.shape[1] and goes_left[node.categories, int(value)]
    return node.left if left else node.right


@compiled
def _walk(
    nodes: NDArray[Any],
    roots: Ints,
    goes_left: Bools,
    rows: Matrix,
    others: Matrix,
    scores: Floats,
    changes: Floats,
) -> None:
    parted = np.zeros(rows.shape[1], np.bool_)
    features, forks = np.empty(len(parted), np.int64), np.empty(len(parted), np.int64)
    for root in roots:
        for row in range(len(rows)):
            # The row's own way down, noting where each feature's other value would first leave it.
            node, count = nodes[root], 0
            while node.feature != LEAF:
                feature = node.feature
                own = _next(node, goes_left, rows[row, feature])
                fork = _next(node, goes_left, others[row, feature])
                if fork != own and not parted[feature]:
                    features[count], forks[count], parted[feature] = feature, fork, True
                    count += 1
                node = nodes[own]
            scores[row] += node.value
            for index in range(count):
                swapped, other = features[index], nodes[forks[index]]
                while other.feature != LEAF:
                    feature = other.feature
                    value = others[row, feature] if feature == swapped else rows[row, feature]
                    other = nodes[_next(other, goes_left, value)]
                changes[row, swapped] += other.value - node.value
                parted[swapped] = False
