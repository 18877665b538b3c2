"""From the `data` section to a `Dataset`."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltrbench.config import DataConfig
from ltrbench.dataset import Bools, Dataset, Floats, Ints, Matrix, matches
from ltrbench.errors import InputError, under
from ltrbench.machine import cpu_count
from ltrbench.readers import cells
from ltrbench.readers.features import Feature, read_feature
from ltrbench.readers.files import check_size
from ltrbench.readers.formats import read_table
from ltrbench.readers.grouping import Grouping, group_rows
from ltrbench.readers.labels import read_labels
from ltrbench.readers.layout import expand_folder, parts_of
from ltrbench.readers.roles import find_roles, summed_labels
from ltrbench.readers.svmlight import SvmlightTable, name_features
from ltrbench.readers.table import joined
from ltrbench.readers.typed import read_frame

if TYPE_CHECKING:
    import pandas as pd

FEATURE_ZERO = "feature 0"
"""Among a dataset's roles if a list of names starts at this index, which no later file can tell."""


class Reader:
    """Opens the files and finds each role's column; `dataset` then gives the rows, once."""

    def __init__(self, options: DataConfig, frame: "pd.DataFrame | None" = None) -> None:
        self.options = options
        if frame is None:
            with under("data"):
                parts = parts_of(expand_folder(options))
            self.part_of = [name for name, files in parts.items() for _ in files]
            self.tables = [read_table(file, options) for files in parts.values() for file in files]
        else:
            self.part_of, self.tables = [""], [read_frame(frame, options)]
        self.first = self.tables[0]
        self.sparse = [table for table in self.tables if isinstance(table, SvmlightTable)]
        if self.sparse and len(self.sparse) < len(self.tables):
            raise InputError("SVMlight files and tables cannot be mixed. Use one kind.", ("data",))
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
        labels, groups, roles = self._labels(), self.grouping, self.roles
        data = Dataset(
            features=np.empty((len(groups.order), 0), np.float32),
            labels=labels[groups.order],
            offsets=groups.offsets,
            query_ids=groups.query_ids,
            doc_ids=self.texts(roles["doc_id"]).take(groups.order) if "doc_id" in roles else None,
            positions=self.numbers(roles["position"])[groups.order]
            if "position" in roles
            else None,
            weights=self._weights() if "weight" in roles else None,
            columns={name: self._query_column(name, use) for name, use in uses.items()},
            parts=groups.parts if self.part_of[0] else None,
            part_names=tuple(filter(None, dict.fromkeys(self.part_of))),
            ids_shared=self._ids_shared(),
            source_rows=groups.order,
            roles=roles | self._summed_label_role() | self._feature_zero_role(),
        )
        if features is not None:
            return self._with_features(data, features, {})
        with under("data"):
            kinds, left_out = self._candidates([n for n, use in uses.items() if use != "slice"])
        return self._with_features(data, kinds, left_out)

    def texts(self, name: str) -> pa.Array:
        """A column over all files, in file order."""
        return pa.concat_arrays([table.texts(name) for table in self.tables])

    def numbers(self, name: str) -> Floats:
        return joined([table.numbers(name) for table in self.tables])

    @cached_property
    def grouping(self) -> Grouping:
        name = self.roles["query"]
        ids = self.texts(name)
        empty = cells.as_numpy(pc.binary_length(ids)) == 0
        self.refuse(empty & self.kept, name, "but every row needs a query id. Add it")
        totals = cells.matching(ids, r"(?i)^(grand )?(totals?|sum|average):?$")
        if totals[-1] and totals.sum() == 1:
            self.refuse(totals, name, "so this row seems to sum up the others. Remove it")
        return group_rows(self.tables, self.part_of, ids, self.kept, self._same_queries)

    @cached_property
    def kept(self) -> Bools:
        kept = np.ones(sum(table.n_rows for table in self.tables), bool)
        for name, wanted in self.options.where.items():
            with under("data", "where", name):
                kept &= matches(self._values(name), wanted)
                if not kept.any():
                    raise InputError("No row is left. Check the values against the file.")
        return kept

    def refuse(self, bad: Bools, name: str, problem: str) -> None:
        for table, rows in zip(self.tables, self._per_table(bad), strict=True):
            table.refuse(rows, name, problem)

    def _per_table(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows, np.cumsum([table.n_rows for table in self.tables])[:-1])

    def _find_roles(self) -> dict[str, str]:
        return find_roles(self.first, ("query", "label"))

    def _name_features(self) -> None:
        if self.sparse:
            held_out = [part in ("valid", "test") for part in self.part_of]
            deciding = [table for table, out in zip(self.sparse, held_out, strict=True) if not out]
            name_features(self.sparse, deciding, self.options.feature_names)
        elif self.options.feature_names:
            raise InputError(
                "This names SVMlight features; a table has a header.", ("feature_names",)
            )

    def _labels(self) -> Floats:
        pairs = zip(self.tables, self._per_table(self.kept), strict=True)
        return joined([read_labels(table, self.roles.get("label"), kept) for table, kept in pairs])

    def _summed_label_role(self) -> dict[str, str]:
        terms = [f"{weight:g} × {name}" for name, weight in summed_labels(self.first).items()]
        return {"label": " + ".join(terms)} if terms else {}

    def _feature_zero_role(self) -> dict[str, str]:
        names = self.options.feature_names
        from_zero = names and isinstance(names, list) and self.sparse[0].features[names[0]] == 0
        return {FEATURE_ZERO: names[0]} if from_zero else {}

    def _values(self, name: str) -> np.ndarray:
        """A column as numbers if it holds nothing else, and otherwise as text."""
        parsed = [table.parse(name) for table in self.tables]
        if any(numbers.words.any() for numbers in parsed):
            return cells.as_numpy(self.texts(name))
        return joined([numbers.values for numbers in parsed])

    def _weights(self) -> Floats:
        name = self.roles["weight"]
        weights = self.numbers(name)
        usable = (weights > 0) & (weights < 1e30)
        self.refuse(~usable & self.kept, name, "but a weight must be above 0. Correct it")
        return self._per_query(name, weights)

    def _query_column(self, name: str, use: str) -> np.ndarray:
        if use != "time":
            values = cells.as_numpy(self.texts(name)) if use == "group" else self._values(name)
            return self._per_query(name, values)
        times = self._values(name)
        if times.dtype == object:
            try:
                times = cells.parse_dates(self.texts(name), self.options.dates)
            except cells.CellError as error:
                rows = self._per_table(np.arange(len(times)) == error.row)
                table, bad = next(p for p in zip(self.tables, rows, strict=True) if p[1].any())
                raise table.error(int(bad.argmax()), name, str(error)) from None
        self.refuse(np.isnan(times) & self.kept, name, "but every row needs a time. Add it")
        return np.maximum.reduceat(times[self.grouping.order], self.grouping.offsets[:-1])

    def _per_query(self, name: str, values: np.ndarray) -> np.ndarray:
        self.refuse(
            self._varies(values),
            name,
            "unlike the first row of its query. It must have one value per query",
        )
        return values[self.grouping.first_rows]

    def _varies(self, values: np.ndarray) -> Bools:
        """The rows whose value is not that of their query's first row."""
        groups, varies = self.grouping, np.zeros(len(values), bool)
        own, first = (
            values[groups.order],
            np.repeat(values[groups.first_rows], np.diff(groups.offsets)),
        )
        varies[groups.order] = (own != first) & ((own == own) | (first == first))
        return varies

    def _ids_shared(self) -> bool | None:
        groups = self.grouping
        ids = self.texts(self.roles["query"]).take(groups.first_rows).dictionary_encode()
        codes = cells.as_numpy(ids.indices)
        first = np.unique(codes, return_index=True)[1][codes]
        again = groups.parts != groups.parts[first]
        if not again.any() or not all(table.has_ids for table in self.tables):
            return False
        if self.options.ids:
            return self.options.ids == "shared"
        return self._same_queries(groups.first_rows[first[again]], groups.first_rows[again])

    def _same_queries(self, earlier: Ints, later: Ints) -> bool | None:
        """Whether rows with one id in two files agree on the columns that describe a query."""
        ids = cells.as_numpy(self.texts(self.roles["query"]).dictionary_encode().indices)
        files = np.repeat(np.arange(len(self.tables)), [table.n_rows for table in self.tables])
        follows = (np.diff(ids) == 0) & (np.diff(files) == 0)
        agreed = []
        for name in set(self.first.columns) - set(self.roles.values()):
            codes = cells.as_numpy(self.texts(name).dictionary_encode().indices)
            if (
                follows.any()
                and not np.diff(codes)[follows].any()
                and codes.max() >= len(self.tables)
            ):
                agreed.append(bool((codes[earlier] == codes[later]).all()))
        return all(agreed) if agreed else None

    def _candidates(self, others: Collection[str]) -> tuple[dict[str, Any], dict[str, str]]:
        """The columns that may be features, each with whether it is known to be categorical."""
        first, options = self.first, self.options
        with under("categorical"):
            categorical = {*first.categorical, *map(first.find, options.categorical)}
        unusable = {*self.roles.values(), *others, *summed_labels(first)}
        unusable |= set(map(first.find, [*options.ignore, *options.where]))
        left_out = {name: why for name, why in first.left_out.items() if name not in unusable}
        names = [name for name in first.names if name not in unusable and name not in left_out]
        return {name: True if name in categorical else None for name in names}, left_out

    def _with_features(
        self, data: Dataset, kinds: Mapping[str, bool | None], left_out: dict[str, str]
    ) -> Dataset:
        check_size(self.first.name, data.n_rows, len(kinds))
        as_columns = [name for name in kinds if kinds[name] or not self.sparse]

        def read(name: str) -> Feature | str:
            return read_feature(self.tables, name, self.grouping.queries, kinds[name])

        with ThreadPoolExecutor(cpu_count()) as pool:
            columns = dict(zip(as_columns, pool.map(read, as_columns), strict=True))
        left_out = left_out | {name: why for name, why in columns.items() if isinstance(why, str)}
        found = {name: column for name, column in columns.items() if isinstance(column, Feature)}
        names = [name for name in kinds if name not in left_out]
        categories = {n: f.categories for n, f in found.items() if f.categories is not None}
        per_query = {
            name: np.array([*levels, ""], object)[np.nan_to_num(codes, nan=-1).astype(int)]
            for name, levels in categories.items()
            if not self._varies(found[name].values).any()
            for codes in [found[name].values[self.grouping.first_rows]]
        }
        return replace(
            data,
            features=self._matrix(names, found),
            feature_names=tuple(names),
            categories=categories,
            columns=per_query | dict(data.columns),
            left_out=left_out,
        )

    def _matrix(self, names: Sequence[str], found: dict[str, Feature]) -> Matrix:
        order = self.grouping.order
        matrix = np.zeros((len(order), len(names)), np.float32)
        places = np.full(len(self.kept), -1)
        places[order] = np.arange(len(order))
        in_order = len(order) == len(places) and (np.diff(order) == 1).all()
        for table, rows in zip(self.sparse, self._per_table(places), strict=False):
            target = matrix[rows[0] :] if in_order else matrix
            table.fill(target, names, None if in_order else rows, release=bool(names))
        if found and not self.sparse:
            self.tables = []
            pa.default_memory_pool().release_unused()
        slots = [slot for slot, name in enumerate(names) if name in found]
        # A few rows at a time, so that the transposing stays in the processor's cache.
        for start in range(0, len(order) if found else 0, 4096):
            rows = order[start : start + 4096]
            block = np.array([feature.values[rows] for feature in found.values()])
            matrix[start : start + 4096, slots] = block.T
        return matrix
