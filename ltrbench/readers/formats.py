"""Telling a file's format from its content."""

import re
from pathlib import Path

from ltrbench.config import DataConfig
from ltrbench.errors import InputError
from ltrbench.readers.delimited import read_delimited
from ltrbench.readers.files import HEAD, MAX_LINE, encoding_of, line_too_long, open_bytes
from ltrbench.readers.svmlight import read_svmlight
from ltrbench.readers.table import Table
from ltrbench.readers.typed import read_json_lines, read_parquet

_SVMLIGHT_ROW = re.compile(r"\s*[-+.,\de]+\s+(qid:|\d+:[^\s:]+(\s+\d+:|\s*#|\s*$))", re.IGNORECASE)
_UNLABELLED_ROW = re.compile(r"\s*(\?\s+)?(qid:\S+|\d+:\S+)(\s+\d+:[-+.\w]+)+\s*(#|$)", re.I)
_NOT_A_TABLE = "Save the data as CSV, Parquet, JSON Lines or SVMlight."


def read_head(path: Path) -> tuple[str, str]:
    """The file's first lines, and their encoding."""
    with open_bytes(path) as file:
        head = file.read(HEAD)
    if len(head) == HEAD and not head.startswith((b"\xff\xfe", b"\xfe\xff")):
        head = head[: head.rfind(b"\n") + 1 or None]
    if head.startswith(b"PAR1"):
        return "", "parquet"
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path}: This is a workbook or a zip archive. {_NOT_A_TABLE}")
    encoding = encoding_of(head, path)
    text = head.decode(encoding, "replace").removeprefix("\ufeff")
    if "\0" in text:
        raise InputError(f"{path}: This is not a text file, or it is damaged. {_NOT_A_TABLE}")
    if not text.strip():
        raise InputError(f"{path}: The file is empty. Give a file with rows in it.")
    if (lengths := list(map(len, text.splitlines()))) and max(lengths) > MAX_LINE:
        raise line_too_long(f"{path}:{lengths.index(max(lengths)) + 1}")
    return text, encoding


def read_table(path: Path, options: DataConfig) -> Table:
    head, encoding = read_head(path)
    if encoding == "parquet":
        return read_parquet(path, options)
    rows = [line for line in head.splitlines() if line.strip()[:1] not in ("", "#")][:20]
    if rows and rows[0].lstrip().startswith("{"):
        return read_json_lines(path, options)
    if rows and re.match(r"\s*\[\s*(\{|$)", rows[0]):
        raise InputError(f"{path}: This is a JSON array. Write JSON Lines: one object per line.")
    if any(_SVMLIGHT_ROW.match(row) or _UNLABELLED_ROW.match(row) for row in rows):
        return read_svmlight(path, encoding, options)
    return read_delimited(path, head, options)
