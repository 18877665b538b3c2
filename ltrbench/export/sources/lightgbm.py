"""LightGBM's model text."""

import numpy as np

from ltrbench.backends.transform import FeatureTransform
from ltrbench.export.plain import (
    LARGEST,
    Link,
    Refusal,
    Split,
    Sum,
    Term,
    Tree,
    category_split,
    step,
)

LINKS: dict[str, Link] = {
    "binary": "sigmoid",
    "cross_entropy": "sigmoid",
    "cross_entropy_lambda": "softplus",
    "poisson": "exponential",
    "gamma": "exponential",
    "tweedie": "exponential",
}
NEAR_ZERO = float(np.float32(1e-35))
"""LightGBM reads any value up to this size as 0."""
# The bits of a split's decision_type.
CATEGORICAL, DEFAULT_LEFT, ZERO_IS_MISSING, HAS_MISSING = 1, 2, 4, 8


def read(text: str, transform: FeatureTransform) -> Term:
    header, *trees = map(_fields, text.partition("\nend of trees")[0].split("\nTree="))
    objective, *options = header.get("objective", "custom").split()
    steepness = next((o.partition(":")[2] for o in options if o.startswith("sigmoid:")), "1")
    scale = float(steepness) if objective == "binary" else 1.0
    scale /= len(trees) if "average_output" in header else 1
    link = "signed square" if "sqrt" in options else LINKS.get(objective)
    # LightGBM adds in doubles. Engines add in float32, which loses least with small leaves first.
    return Term(Sum(tuple(_tree(tree, scale) for tree in reversed(trees))), link)


def _fields(text: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in text.splitlines())


def _tree(fields: dict[str, str], scale: float) -> Tree:
    if fields.get("is_linear") == "1":
        raise Refusal(
            "The model has linear leaves (linear_tree), which only LightGBM can score. "
            "Use --to native, or train without them."
        )
    features, kinds, lefts, rights, bounds, words = (
        list(map(int, fields.get(key, "").split()))
        for key in (
            "split_feature",
            "decision_type",
            "left_child",
            "right_child",
            "cat_boundaries",
            "cat_threshold",
        )
    )
    thresholds = list(map(float, fields["threshold"].split()))
    leaves = [scale * float(value) for value in fields["leaf_value"].split()]

    def build(node: int) -> Tree:
        if node < 0:
            return leaves[~node]
        left, right, kind = build(lefts[node]), build(rights[node]), kinds[node]
        if kind & CATEGORICAL:
            place = int(thresholds[node])
            bits = np.array(words[bounds[place] : bounds[place + 1]], "<u4").view(np.uint8)
            codes = np.flatnonzero(np.unpackbits(bits, bitorder="little")).tolist()
            return category_split(features[node], codes, left, right)
        limit, default_left = _limit(thresholds[node]), bool(kind & DEFAULT_LEFT)
        if kind & ZERO_IS_MISSING and default_left != (limit >= 0):
            raise Refusal(
                "The model sends zeros against their threshold (zero_as_missing), which one split "
                "cannot express. Use --to native, or train without it."
            )
        missing_left = default_left if kind & HAS_MISSING else limit >= 0
        return Split(features[node], left, right, limit, missing_left)

    return build(0) if features else leaves[0]


def _limit(threshold: float) -> float:
    """LightGBM compares with a double, so the nearest float32 is as often on the wrong side."""
    if abs(threshold) <= NEAR_ZERO:
        return NEAR_ZERO if threshold >= 0 else step(-NEAR_ZERO, -np.inf)
    threshold = min(max(threshold, -LARGEST), LARGEST)
    nearest = float(np.float32(threshold))
    return nearest if nearest <= threshold else step(nearest, -np.inf)
