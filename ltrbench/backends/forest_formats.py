"""LightGBM's and XGBoost's models as plain trees, for importance and for export."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ltrbench.backends.forest import LEAF, Tree

# LightGBM's decision_type: two flags, then what counts as missing.
CATEGORICAL, DEFAULT_LEFT = 1, 2
ZERO_IS_MISSING, NAN_IS_MISSING = 4, 8
NEAR_ZERO = np.float32(1e-35)
"""LightGBM reads any value up to this size as 0."""
LARGEST = np.finfo(np.float32).max


class NotPlainError(ValueError):
    """The model does something that thresholds and constant leaves cannot express."""


def read_lightgbm(model: str) -> tuple[dict[str, str], list[Tree]]:
    """The header's fields, and the trees."""
    blocks = model.partition("\nend of trees")[0].split("\nTree=")
    header, *entries = (dict(line.partition("=")[::2] for line in b.splitlines()) for b in blocks)
    return header, list(map(_lightgbm_tree, entries))


def _largest_to_the_left(thresholds: np.ndarray) -> np.ndarray:
    """LightGBM compares with a double, so the nearest float32 is as often on the wrong side."""
    clipped = np.clip(thresholds, -LARGEST, LARGEST)
    nearest = clipped.astype(np.float32)
    limits = np.where(nearest <= clipped, nearest, _just_below(nearest))
    at_zero = np.where(thresholds >= 0, NEAR_ZERO, _just_below(-NEAR_ZERO))
    return np.where(np.abs(thresholds) <= NEAR_ZERO, at_zero, limits)


def _just_below(values: Any) -> np.ndarray:
    return np.nextafter(values, -LARGEST)


def _lightgbm_tree(entry: dict[str, str]) -> Tree:
    def numbers(key: str, kind: type = int) -> np.ndarray:
        return np.array(entry.get(key, "").split(), kind)

    kinds, thresholds = numbers("decision_type"), numbers("threshold", float)
    if entry.get("is_linear") == "1":
        raise NotPlainError(
            "The model has linear leaves (linear_tree), which only LightGBM scores."
        )
    if ((kinds & ZERO_IS_MISSING > 0) & ((kinds & DEFAULT_LEFT > 0) != (thresholds >= 0))).any():
        raise NotPlainError(
            "The model sends zeros against their threshold (zero_as_missing), which one split "
            "cannot express."
        )
    leaves = numbers("leaf_value", float)
    blank = np.zeros(len(leaves), int)
    left, right = (
        np.concatenate([np.where(child < 0, len(kinds) + ~child, child), blank])
        for child in (numbers("left_child"), numbers("right_child"))
    )
    # Where training met no missing value, one is read as 0.
    missing_left = np.where(kinds & NAN_IS_MISSING, kinds & DEFAULT_LEFT, thresholds >= 0)
    categories = {}
    if len(tests := np.flatnonzero(kinds & CATEGORICAL)):
        bits = np.split(numbers("cat_threshold").astype("<u4"), numbers("cat_boundaries")[1:])
        for node in tests.tolist():
            flags = np.unpackbits(bits[int(thresholds[node])].view(np.uint8), bitorder="little")
            categories[node], missing_left[node] = np.flatnonzero(flags).tolist(), False
    return Tree(
        np.concatenate([numbers("split_feature"), blank + LEAF]),
        np.concatenate([_largest_to_the_left(thresholds), leaves]),
        left,
        right,
        np.concatenate([missing_left, blank]),
        categories,
    )


def read_xgboost(booster: dict[str, Any]) -> tuple[list[Tree], Sequence[float]]:
    """The trees of a model's `gradient_booster`, and the weight of each."""
    model = booster.get("gbtree", booster)["model"]
    entries = model.get("trees", [])
    weights = booster.get("weight_drop") or model.get("weight_drop")  # newer versions moved them
    return list(map(_xgboost_tree, entries)), weights or [1.0] * len(entries)


def _xgboost_tree(entry: dict[str, Any]) -> Tree:
    left, right = np.array(entry["left_children"]), np.array(entry["right_children"])
    values, missing_left = np.float32(entry["split_conditions"]), np.array(entry["default_left"])
    leaf, categories = left < 0, {}
    spans = (entry[f"categories_{key}"] for key in ("nodes", "segments", "sizes"))
    for node, start, size in zip(*spans, strict=True):
        # XGBoost lists the codes that go right.
        categories[node] = entry["categories"][start : start + size]
        left[node], right[node], missing_left[node] = (
            right[node],
            left[node],
            not missing_left[node],
        )
    return Tree(
        np.where(leaf, LEAF, entry["split_indices"]),
        np.where(leaf, values, _just_below(values)).astype(np.float64),
        left,
        right,
        missing_left,
        categories,
    )
