"""XGBoost's JSON model."""

import json
from typing import Any

import numpy as np

from ltrbench.backends.transform import FeatureTransform
from ltrbench.export.plain import Link, Net, Refusal, Split, Sum, Term, Tree, category_split, step

LINKS: dict[str, Link] = {
    "binary:logistic": "sigmoid",
    "reg:logistic": "sigmoid",
    "count:poisson": "exponential",
    "reg:gamma": "exponential",
    "reg:tweedie": "exponential",
}


def read(text: str, transform: FeatureTransform) -> Term:
    learner = json.loads(text)["learner"]
    objective, booster = learner["objective"]["name"], learner["gradient_booster"]
    if objective == "binary:hinge":
        raise Refusal(
            "binary:hinge scores every row 0 or 1, and its trees alone would order those ties. "
            "Use --to native, or another objective."
        )
    link = LINKS.get(objective)
    base = float(learner["learner_model_param"]["base_score"].strip("[]"))
    if link:
        base = float(np.log(base / (1 - base) if link == "sigmoid" else base))
    if booster["name"] == "gblinear":
        *weights, bias = booster["model"]["weights"]
        return Term(Sum(nets=(Net.linear(dict(enumerate(weights)), bias + base),)), link)
    listed = booster.get("gbtree", booster)["model"]["trees"]
    weights = booster.get("weight_drop") or [1.0] * len(listed)
    trees = [_tree(*pair, transform) for pair in zip(listed, weights, strict=True)]
    return Term(Sum((base, *trees) if base else tuple(trees)), link)


def _tree(tree: dict[str, Any], weight: float, transform: FeatureTransform) -> Tree:
    spans = zip(
        tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True
    )
    going_right = {node: tree["categories"][start : start + size] for node, start, size in spans}

    def build(node: int) -> Tree:
        value, feature = tree["split_conditions"][node], tree["split_indices"][node]
        if tree["left_children"][node] < 0:
            return weight * value
        left, right = build(tree["left_children"][node]), build(tree["right_children"][node])
        missing_left = bool(tree["default_left"][node])
        if node not in going_right:
            return Split(feature, left, right, step(value, -np.inf), missing_left)
        known = set(range(len(transform.categories[transform.names[feature]])))
        if missing_left:
            return category_split(feature, known.intersection(going_right[node]), right, left)
        return category_split(feature, known.difference(going_right[node]), left, right)

    return build(0)
