"""From the `data` section to a `Dataset`."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ltrbench.config import DataConfig
from ltrbench.dataset import Dataset, Floats
from ltrbench.errors import InputError, under
from ltrbench.readers.cells import as_numpy
from ltrbench.readers.grouping import Grouping
from ltrbench.readers.labels import read_labels
from ltrbench.readers.matrix import with_features
from ltrbench.readers.roles import find_roles, summed_labels
from ltrbench.readers.stack import Stack
from ltrbench.readers.svmlight import name_features
from ltrbench.readers.table import joined

if TYPE_CHECKING:
    import pandas as pd


class Reader(Stack):
    """Opens the files and finds each role's column; `dataset` then gives the rows."""

    def __init__(self, options: DataConfig, frame: "pd.DataFrame | None" = None) -> None:
        super().__init__(options, frame)
        with under("data"):
            self._name_features()
            self.roles = self._find_roles()

    def dataset(
        self,
        query_columns: Mapping[str, str] | None = None,
        features: Mapping[str, bool] | None = None,
    ) -> Dataset:
        """`query_columns` gives each per-query column's use: time, group, filter or slice.

        `features` fixes the features, and whether each is categorical; by default, they are all
        the usable columns with no other role.
        """
        uses = {self.first.find(name): use for name, use in (query_columns or {}).items()}
        labels, roles = self._labels(), self.roles
        groups = Grouping(self, roles)
        order, terms = groups.order, summed_labels(self.first)
        summed = " + ".join(f"{weight:g} × {name}" for name, weight in terms.items())
        data = Dataset(
            features=np.empty((len(order), 0), np.float32),
            labels=labels[order],
            offsets=groups.offsets,
            query_ids=groups.query_ids,
            doc_ids=self.texts(roles["doc_id"]).take(order) if "doc_id" in roles else None,
            positions=self.numbers(roles["position"])[order] if "position" in roles else None,
            weights=self._weights(groups) if "weight" in roles else None,
            columns={name: self._query_column(groups, name, use) for name, use in uses.items()},
            parts=groups.parts if self.part_of[0] else None,
            part_names=tuple(filter(None, dict.fromkeys(self.part_of))),
            ids_shared=groups.ids_shared(),
            source_rows=order,
            roles=roles | ({"label": summed} if summed else {}),
            first_index=min(self.sparse[0].features.values(), default=None)
            if self.sparse
            else None,
        )
        if features is not None:
            return with_features(data, self, groups, features)
        with under("data"):
            kinds, left_out = self._candidates([n for n, use in uses.items() if use != "slice"])
        return with_features(replace(data, left_out=left_out), self, groups, kinds)

    def _find_roles(self) -> dict[str, str]:
        return find_roles(self.first, ("query", "label"))

    def _name_features(self) -> None:
        if self.sparse:
            name_features(
                self.sparse, self.sparse[: len(self.training_tables)], self.options.feature_names
            )
        elif self.options.feature_names:
            raise InputError(
                "This names SVMlight features; a table has a header.", ("feature_names",)
            )

    def _labels(self) -> Floats:
        pairs = zip(self.tables, self.per_table(self.kept), strict=True)
        return joined([read_labels(table, self.roles.get("label"), kept) for table, kept in pairs])

    def _weights(self, groups: Grouping) -> Floats:
        name = self.roles["weight"]
        weights = self.numbers(name)
        usable = (weights > 0) & (weights < 1e30)
        self.refuse(~usable & self.kept, name, "but a weight must be above 0. Correct it")
        return groups.per_query(name, weights)

    def _query_column(self, groups: Grouping, name: str, use: str) -> np.ndarray:
        if use == "time":
            return np.maximum.reduceat(self.times(name)[groups.order], groups.offsets[:-1])
        values = as_numpy(self.texts(name)) if use == "group" else self.values(name)
        return groups.per_query(name, values)

    def _candidates(self, others: Collection[str]) -> tuple[dict[str, bool | None], dict[str, str]]:
        """The columns that may be features, each with whether it is known to be categorical;
        and those that the file itself rules out."""
        first, options = self.first, self.options
        with under("categorical"):
            categorical = {*first.categorical, *map(first.find, options.categorical)}
        unusable = {*self.roles.values(), *others, *summed_labels(first)}
        unusable |= set(map(first.find, [*options.ignore, *options.where]))
        left_out = {name: why for name, why in first.left_out.items() if name not in unusable}
        names = [name for name in first.names if name not in unusable and name not in left_out]
        known = {name.casefold() for name in first.names}
        extra = (
            name for table in self.tables for name in table.names if name.casefold() not in known
        )
        left_out |= dict.fromkeys(extra, f"not in {first.name}")
        return {name: True if name in categorical else None for name in names}, left_out
