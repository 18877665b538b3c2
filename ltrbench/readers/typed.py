"""Formats whose columns carry types: Parquet, JSON Lines and DataFrames."""

import json
import re
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from ltrbench.config import DataConfig
from ltrbench.errors import InputError
from ltrbench.readers.files import MAX_LINE, check_size, read_utf8
from ltrbench.readers.table import Table, named_columns

if TYPE_CHECKING:
    import pandas as pd


def read_parquet(path: Path, options: DataConfig) -> Table:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(path)
        check_size(str(path), file.metadata.num_rows, file.metadata.num_columns)
        return _table(str(path), file.read(), options)
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{path}: The Parquet file is damaged ({error}). Write it again."
        ) from None


def read_json_lines(path: Path, options: DataConfig) -> Table:
    import pyarrow.json

    content = read_utf8(path)

    def line_of(row: int) -> int:
        filled = (number for number, line in enumerate(content.splitlines(), 1) if line.strip())
        return next(islice(filled, row, None), 0)

    try:
        settings = pyarrow.json.ReadOptions(block_size=8 * MAX_LINE)
        rows = pyarrow.json.read_json(pa.BufferReader(content), settings)
        # A whole number past int64 would arrive as a float, which merges ids.
        rounded = re.search(rb":\s*\d{19,}\s*[,}]", content) is not None
    except pa.ArrowException:
        rounded = True
    if rounded:
        rows = _mixed_json_lines(path, content)
    table = _table(str(path), rows, options)
    table.line_of = line_of
    return table


def _mixed_json_lines(path: Path, content: bytes) -> pa.Table:
    """Every value as text, for files in which one key holds numbers and strings."""
    records = []
    for number, line in enumerate(content.splitlines(), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, parse_int=str, parse_float=str)
            records.append({key: None if v is None else str(v) for key, v in record.items()})
        except (ValueError, AttributeError, RecursionError):
            raise InputError(
                f"{path}:{number}: This is not one whole JSON object. Write one object per line."
            ) from None
    keys = dict.fromkeys(key for record in records for key in record)
    return pa.Table.from_pylist(records, pa.schema([(key, pa.string()) for key in keys]))


def read_frame(frame: "pd.DataFrame", options: DataConfig) -> Table:
    if named := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(named)
    columns = []
    for _, column in frame.items():
        try:
            labelled = column.dtype == "category" and column.cat.categories.dtype.kind == "O"
            columns.append(
                pa.array(column.astype("string") if labelled else column, from_pandas=True)
            )
        except (pa.ArrowException, TypeError, OverflowError):
            columns.append(pa.array(column.astype("string"), from_pandas=True))
    return _table("DataFrame", pa.table(columns, names=list(map(str, frame.columns))), options)


def _table(name: str, rows: pa.Table, options: DataConfig) -> Table:
    while any(pa.types.is_struct(column.type) for column in rows.columns):
        rows = rows.flatten()
    return Table(name, named_columns(name, rows.column_names, rows.columns), options)
