"""Lines of fields between blanks, as in TREC's files and files of scores."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from ltrbench.config import DataConfig
from ltrbench.errors import InputError
from ltrbench.readers.cells import cut_out, parse_numbers
from ltrbench.readers.files import map_utf8
from ltrbench.readers.formats import read_head
from ltrbench.readers.scanning import split_fields
from ltrbench.readers.table import Table


def read_fields(path: Path, layouts: Sequence[tuple[str, ...]], wanted: Collection[str]) -> Table:
    """The `wanted` fields of whichever layout the file has. A first line of words is a header."""
    head = read_head(path)[0]
    first = next((line.split() for line in head.splitlines() if line.strip()[:1] not in "#"), [])
    layout = next((names for names in layouts if len(names) == len(first)), ())
    content, names = map_utf8(path), [name for name in layout if name in wanted]
    places = np.array([layout.index(name) for name in names], np.int64)
    lines, bounds, wrong = split_fields(np.frombuffer(content, np.uint8), len(layout), places)
    if wrong or not layout:
        shapes = " or ".join(repr(" ".join(names)) for names in ([layout] if layout else layouts))
        raise InputError(
            f"{path}:{wrong or 1}: Expected {shapes} on each line. Correct or remove it."
        )
    skipped = int(len(lines) > 1 and parse_numbers(pa.array(first), ",").words.all())
    columns = [text.cast(pa.large_string()) for text in cut_out(content, bounds[skipped:])]
    return Table(
        str(path),
        dict(zip(names, columns, strict=True)),
        DataConfig(),
        lambda row: lines[row + skipped],
    )
