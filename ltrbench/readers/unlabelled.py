"""Rows to be scored: no labels, and the features of the data that a model was trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ltrbench.config import DataConfig
from ltrbench.dataset import Dataset, Floats, find_name
from ltrbench.errors import InputError, listing
from ltrbench.readers.reader import Reader
from ltrbench.readers.roles import find_roles
from ltrbench.readers.svmlight import check_numbering, name_features
from ltrbench.readers.table import Table

if TYPE_CHECKING:
    import pandas as pd

ROLES = ("query", "doc_id", "position")
ONE_QUERY = "\0"
"""The name of a column that stands in for the query's. No file has one of this name."""


@dataclass(frozen=True)
class TrainingLayout:
    """How the training data was read."""

    options: DataConfig
    roles: Mapping[str, str]
    features: Sequence[str]
    first_index: int | None

    @property
    def indices(self) -> dict[int, str]:
        """The features that an SVMlight file can hold, by their index."""
        given = self.options.feature_names
        if isinstance(given, list):
            given = dict(enumerate(given, 0 if self.first_index == 0 else 1))
        numbered = (name for name in self.features if name not in given.values())
        return {int(name): name for name in numbered if name.isdecimal()} | given

    @property
    def headerless(self) -> bool:
        return all(self.roles.get(role, "").isdecimal() for role in ("query", "label"))


class UnlabelledReader(Reader):
    """`features` says of each wanted feature whether it is categorical.

    Unless `by_query`, a table needs no query column.
    """

    def __init__(
        self,
        options: DataConfig,
        frame: "pd.DataFrame | None",
        training: TrainingLayout,
        features: Mapping[str, bool],
        by_query: bool,
    ) -> None:
        self.training, self.features, self.by_query = training, features, by_query
        ids = options.ids if by_query else "shared"
        super().__init__(options.model_copy(update={"ids": ids}), frame)
        # The training file's decimal mark settles only what this file leaves open.
        for table in self.tables:
            if not (options.decimal or table.decimal_mark):
                table.options = table.options.model_copy(
                    update={"decimal": training.options.decimal}
                )

    def rows(self) -> Dataset:
        return self.dataset(features=self.features)

    def _labels(self) -> Floats:
        return np.full(len(self.kept), np.nan)

    def _name_features(self) -> None:
        if self.sparse:
            self._check_indices()
            name_features(self.sparse, self.sparse, self.training.indices)
        for table in self.tables:
            self._check_positions(table)
            self._check_names(table)

    def _find_roles(self) -> dict[str, str]:
        """The columns that had a role in training keep it, unless the user names others."""
        first, trained = self.first, self.training.roles
        kept = {role: trained[role] for role in ROLES if trained.get(role) in first.names}
        own = {role: name for role, name in first.roles.items() if role in ROLES}
        if not self.by_query and not self.sparse:
            own["query"] = ONE_QUERY
            for table in self.tables:
                table.columns[ONE_QUERY] = pa.repeat("all", table.n_rows)
        features = dict.fromkeys(self.features, "a feature")
        table = replace(first, roles=kept | own, left_out=first.left_out | features)
        return find_roles(table, ["query"], ["query", "doc_id"] if self.by_query else [])

    def _check_names(self, table: Table) -> None:
        """By name only: `Table.find` would take the feature `3` for the fourth column."""
        names, absent = table.names, []
        known = set(names)
        for name in (name for name in self.features if name not in known):
            try:
                table.columns[name] = table.cells(find_name(name, names, "feature"))
            except InputError:
                absent.append(name)
        if absent:
            kind = "SVMlight features have indices, not names" if self.sparse else "no such column"
            raise InputError(
                f"{table.name}: The model needs {listing(map(repr, absent))} ({kind}). "
                "Give a table with every feature that it was trained on, under the same name."
            )

    def _check_indices(self) -> None:
        if self.training.headerless:
            raise self._unlike_training(self.first)
        seen = np.concatenate([table.seen for table in self.sparse])
        check_numbering(self.first.name, seen, "the training data", self.training.indices)

    def _check_positions(self, table: Table) -> None:
        """With no header, a column that is left out shifts all that follow it."""
        training, names = self.training, table.names
        if self.sparse or names != [str(position) for position in range(len(names))]:
            return
        roles = (name for role, name in training.roles.items() if role != "label")
        used = {*training.features, *roles, *map(str, training.options.ignore)}
        alike = used <= set(names) if training.headerless else names == list(training.features)
        if not alike:
            raise self._unlike_training(table)

    def _unlike_training(self, table: Table) -> InputError:
        layout = "a table with no header" if self.training.headerless else "a header"
        return InputError(
            f"{table.name}: Its columns cannot be matched with the training data's. Give "
            f"{layout}, with the same columns."
        )
