"""Several files' tables, end to end. Rows are numbered in the order in which they were read."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ltrbench.config import DataConfig
from ltrbench.dataset import Bools, Floats, matches
from ltrbench.errors import InputError, under
from ltrbench.readers import cells
from ltrbench.readers.formats import read_table
from ltrbench.readers.layout import expand_folder, parts_of
from ltrbench.readers.svmlight import SvmlightTable
from ltrbench.readers.table import Table, joined
from ltrbench.readers.typed import read_frame

if TYPE_CHECKING:
    import pandas as pd


class Stack:
    read_once = True
    """Whether SVMlight features may be freed as they are copied into a dataset."""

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
        self.files = np.repeat(np.arange(len(self.tables)), [t.n_rows for t in self.tables])
        self.sparse = [table for table in self.tables if isinstance(table, SvmlightTable)]
        if self.sparse and len(self.sparse) < len(self.tables):
            raise InputError("SVMlight files and tables cannot be mixed. Use one kind.", ("data",))

    @property
    def training_tables(self) -> list[Table]:
        """The first tables: all but those of ready-made validation and test parts."""
        return self.tables[: sum(part not in ("valid", "test") for part in self.part_of)]

    @cached_property
    def kept(self) -> Bools:
        """The rows that `where` lets through."""
        kept = np.ones(len(self.files), bool)
        for name, wanted in self.options.where.items():
            with under("data", "where", name):
                kept &= matches(self.values(name), wanted)
                if not kept.any():
                    raise InputError("No row is left. Check the values against the file.")
        return kept

    def texts(self, name: str) -> pa.Array:
        return pa.concat_arrays([table.texts(name) for table in self.tables])

    def numbers(self, name: str) -> Floats:
        return joined([table.numbers(name) for table in self.tables])

    def values(self, name: str) -> np.ndarray:
        """A column as numbers if it holds nothing else, and otherwise as text."""
        parsed = [table.parse(name) for table in self.tables]
        if any(numbers.words.any() for numbers in parsed):
            return cells.as_numpy(self.texts(name))
        return joined([numbers.values for numbers in parsed])

    def times(self, name: str) -> Floats:
        if (times := self.values(name)).dtype == object:
            try:
                return cells.parse_dates(self.texts(name), self.options.dates)
            except cells.CellError as error:
                file = self.files[error.row]
                row = error.row - int(np.searchsorted(self.files, file))
                raise self.tables[file].error(row, name, str(error)) from None
        self.refuse(np.isnan(times) & self.kept, name, "but every row needs a time. Add it")
        return times

    def refuse(self, bad: Bools, name: str, problem: str) -> None:
        for table, rows in zip(self.tables, self.per_table(bad), strict=True):
            table.refuse(rows, name, problem)

    def per_table(self, rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows, np.searchsorted(self.files, range(1, len(self.tables))))
