"""Reading LightGBM's and XGBoost's models as a `Forest`; None for those that are not one."""

import json
from typing import Any

import numpy as np

from ltrbench.backends.forest import LEAF, Forest, Tree

# LightGBM's decision_type: two flags, then what counts as missing.
CATEGORICAL, DEFAULT_LEFT = 1, 2
ZERO_IS_MISSING, NAN_IS_MISSING = 4, 8


def from_lightgbm(model: str) -> Forest | None:
    blocks = model.partition("end of trees")[0].split("\nTree=")[1:]
    entries = [dict(line.partition("=")[::2] for line in block.split("\n")) for block in blocks]
    trees = [tree for entry in entries if (tree := _lightgbm_tree(entry))]
    return Forest.of(trees) if trees and len(trees) == len(entries) else None


def _lightgbm_tree(entry: dict[str, str]) -> Tree | None:
    def numbers(key: str, kind: type = int) -> np.ndarray:
        return np.array(entry.get(key, "").split(), kind)

    kinds, thresholds = numbers("decision_type"), numbers("threshold", float)
    if entry.get("is_linear") == "1" or (kinds & ZERO_IS_MISSING).any():
        return None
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
        np.concatenate([thresholds, leaves]),
        left,
        right,
        np.concatenate([missing_left, blank]),
        categories,
    )


def from_xgboost(model: str) -> Forest | None:
    booster = json.loads(model)["learner"]["gradient_booster"]
    trees = booster["model"]["trees"] if booster["name"] == "gbtree" else []
    return Forest.of(list(map(_xgboost_tree, trees))) if trees else None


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
    below = np.nextafter(values, np.float32(-np.inf))
    return Tree(
        np.where(leaf, LEAF, entry["split_indices"]),
        np.where(leaf, values, below).astype(np.float64),
        left,
        right,
        missing_left,
        categories,
    )
