"""The `.query` and `.group` side files, which give each query's number of rows."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from ltrbench.errors import InputError
from ltrbench.readers.files import COMPRESSED_SUFFIXES, read_utf8

SUFFIXES = (".query", ".group")


def find_group_sizes(path: Path) -> Path | None:
    plain = path.stem if path.suffix.lower() in COMPRESSED_SUFFIXES else path.name
    stems = (path.name, plain, Path(plain).stem)
    names = (s + suffix + z for s in stems for suffix in SUFFIXES for z in ("", path.suffix))
    return next((side for side in map(path.with_name, names) if side.is_file()), None)


def ids_from_group_sizes(path: Path, rows: int) -> pa.Array:
    """Per row, its query's number, from 1."""
    side = find_group_sizes(path)
    if side is None:
        raise InputError(
            f"{path}: Nothing says which rows form a query. Add qid:ID after each label, or put "
            f"the queries' sizes in {path.name}.query, one per line."
        )
    sizes = []
    for number, line in enumerate(read_utf8(side).splitlines(), 1):
        for word in line.split():
            if not (word.isdigit() and len(word) < 19 and int(word)):
                raise InputError(
                    f"{side}:{number}: {word.decode()!r:.40} is not a query's size. "
                    "Give a whole number above 0."
                )
            sizes.append(int(word))
    if sum(sizes) != rows:
        raise InputError(
            f"{side}: The group sizes add up to {sum(sizes):,}, but {path.name} has {rows:,} "
            "rows. Check that both files are whole and belong together."
        )
    return pa.array(np.repeat(np.arange(1, len(sizes) + 1), sizes))
