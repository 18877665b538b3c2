"""Hashes of rows and queries that do not depend on the order of the rows."""

from collections.abc import Iterable

import numpy as np
import xxhash
from numpy.typing import NDArray

from ltrbench.dataset import Dataset, Hashes, Matrix

Marks = NDArray[np.uint32]
MARKS = ("labels_hash", "rows_hash", "labelled_rows_hash", "label_order_hash")
LABELS, ROWS, LABELLED_ROWS, LABEL_ORDER = range(4)
FEATURES_TO_KNOW_A_ROW = 3


def mix(values: Hashes) -> Hashes:
    """SplitMix64's finaliser, which makes sums of hashes safe."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def hash_texts(texts: Iterable[str]) -> Hashes:
    return np.array([xxhash.xxh3_64_intdigest(text.encode()) for text in texts], np.uint64)


def hash_rows(features: Matrix) -> Hashes:
    factors = mix(np.arange(features.shape[1], dtype=np.uint64)) | np.uint64(1)
    blocks = (features[start : start + 1024] for start in range(0, len(features), 1024))
    return mix(np.concatenate([block.view(np.uint32) @ factors for block in blocks]))


def hash_labels(data: Dataset) -> Hashes:
    # As float32, so that a label saved in a narrower type is still the same label.
    return mix((data.labels.astype(np.float32) + 0).view(np.uint32).astype(np.uint64))


def sum_per_query(hashes: Hashes, data: Dataset) -> Hashes:
    return np.add.reduceat(hashes, data.offsets[:-1])


def judgment_marks(data: Dataset) -> Marks:
    """Per query, hashes of its labels, its judged rows, which row has which, and their order.

    A row is known by its document id or else by its features; with neither, the middle two are 0.
    """
    judged = ~np.isnan(data.labels)
    labels, rows = hash_labels(data), np.zeros(data.n_rows, np.uint64)
    if data.doc_ids is not None:
        rows[judged] = hash_texts(data.doc_ids.filter(judged).to_pylist())
    elif len(data.feature_names) >= FEATURES_TO_KNOW_A_ROW:
        rows = hash_rows(data.features)
    places = (np.arange(data.n_rows) - data.offsets[data.row_queries]).astype(np.uint64)
    parts = labels, rows, mix(rows ^ labels) * (rows != 0), mix(labels + places)
    sums = np.column_stack([sum_per_query(part * judged, data) for part in parts])
    # Narrow, because a baseline file holds them for every query.
    return (sums >> np.array([40, 48, 48, 56], np.uint64)).astype(np.uint32)


def labels_differ(first: Marks, second: Marks) -> NDArray[np.bool_]:
    same = first == second
    return ~same[:, LABELS] | (same[:, ROWS] & ~same[:, LABELLED_ROWS])


def labels_may_differ(first: Marks, second: Marks) -> NDArray[np.bool_]:
    """The same labels in another order, on rows that cannot be matched: moved, or relabelled."""
    unmatched = (first[:, ROWS] != second[:, ROWS]) | (first[:, ROWS] == 0)
    return unmatched & (first[:, LABEL_ORDER] != second[:, LABEL_ORDER])
