"""The per-query columns that a run keeps, so that it can be sliced once its data is gone."""

from dataclasses import replace

import numpy as np

from ltrbench.dataset import Dataset

FIRST_LOOK = 50
"""Queries enough to show that most features differ from row to row."""


def with_query_features(data: Dataset) -> Dataset:
    """Adds the numeric features that describe a query and not its rows."""
    columns = dict(data.columns)
    for place, values in _one_per_query(data).items():
        name = data.feature_names[place]
        if levels := data.categories.get(name):
            codes = np.nan_to_num(values, nan=-1).astype(int)
            columns[name] = np.array([*levels, ""], object)[codes]
        elif len(np.unique(values)) > 1:
            # Through text, so that float32's 0.1 is still 0.1.
            columns.setdefault(name, values.astype(str).astype(np.float64))
    return replace(data, columns=columns)


def _one_per_query(data: Dataset) -> dict[int, np.ndarray]:
    places, firsts = np.arange(len(data.feature_names)), data.offsets[:-1]
    for count in (min(FIRST_LOOK, data.n_queries), data.n_queries):
        own = data.features[: data.offsets[count], places]
        first = np.repeat(own[firsts[:count]], data.sizes[:count], axis=0)
        places = places[((own == first) | (np.isnan(own) & np.isnan(first))).all(axis=0)]
    return {place: data.features[firsts, place] for place in places.tolist()}
