"""One file's columns, whatever its format."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from ltrbench.config import DataConfig
from ltrbench.dataset import Bools, Floats, find_name
from ltrbench.errors import InputError
from ltrbench.readers import cells
from ltrbench.readers.cells import CellError, Cells, Numbers


@dataclass
class Table:
    name: str
    columns: dict[str, Cells]
    options: DataConfig
    line_of: Callable[[int], int] | None = None
    roles: dict[str, str] = field(default_factory=dict)
    """Roles that the format itself assigns."""
    categorical: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    has_ids: bool = True

    def __post_init__(self) -> None:
        self.n_rows = len(next(iter(self.columns.values()), ()))
        if not self.n_rows:
            raise InputError(f"{self.name}: There are no rows. Give a file of judged queries.")

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def find(self, column: str | int) -> str:
        """The name of a column given by name or position."""
        names, text = self.names, str(column)
        if isinstance(column, int) or (text.isdecimal() and text not in names):
            if 0 <= int(column) < len(names):
                return names[int(column)]
            raise InputError(
                f"{self.name}: There is no column {column}. Positions run from 0 to "
                f"{len(names) - 1}."
            )
        try:
            return find_name(column, names, "column")
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    def cells(self, name: str) -> Cells:
        return self.columns[name if name in self.columns else self.find(name)]

    def texts(self, name: str) -> pa.Array:
        try:
            return cells.as_names(self.cells(name))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise self.error(0, name, "holds neither text nor numbers. Convert it") from None

    def parse(self, name: str) -> Numbers:
        forced = self.options.decimal
        with self.blame(name):
            return cells.parse_numbers(self.cells(name), forced or self.decimal_mark, bool(forced))

    def numbers(self, name: str, advice: str = "Correct it") -> Floats:
        parsed = self.parse(name)
        self.refuse(parsed.words, name, f"which is not a number. {advice}")
        return parsed.values

    def refuse(self, bad: Bools, name: str, problem: str) -> None:
        """Raise an error about the first bad cell, if there is one."""
        if not bad.any():
            return
        row = int(bad.argmax())
        text = cells.as_texts(self.cells(name)[row : row + 1])[0].as_py()
        last = {n: self.columns[n][row : row + 1] for n in list(self.columns)[-2:]}
        if all(cells.is_text(cell) and str(cell[0]).strip() == n for n, cell in last.items()):
            raise InputError(
                f"{self.place(row)}: The header is repeated here, as when files are joined. "
                "Remove this line."
            )
        raise self.error(
            row, name, f"holds {text!r:.60}, {problem}" if text else f"is empty, {problem}"
        )

    def error(self, row: int, name: str, problem: str) -> InputError:
        return InputError(f"{self.place(row)}: {self.describe(name)} {problem}.")

    def describe(self, name: str) -> str:
        return f"The column {name!r}"

    def place(self, row: int) -> str:
        return f"{self.name}:{self.line_of(row)}" if self.line_of else f"{self.name}, row {row + 1}"

    @contextmanager
    def blame(self, name: str) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            raise self.error(error.row, name, str(error)) from None

    @cached_property
    def decimal_mark(self) -> str | None:
        heads = [cells.as_texts(c[:200]) for c in self.columns.values() if cells.is_text(c)]
        return cells.decimal_mark(pa.concat_arrays(heads)) if heads else None


def named_columns(file: str, names: Sequence[str], columns: Sequence[Cells]) -> dict[str, Cells]:
    """Columns by their trimmed names; one with no name is named as pandas names it."""
    named: dict[str, Cells] = {}
    for position, (raw, column) in enumerate(zip(names, columns, strict=True)):
        name = raw.strip() or f"Unnamed: {position}"
        if name in named:
            raise InputError(f"{file}: Two columns are named {name!r}. Rename or remove one.")
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        named[name] = column
    return named


def joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
