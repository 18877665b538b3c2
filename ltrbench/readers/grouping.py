"""Which rows form a query, across files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ltrbench.dataset import Bools, Ints, Texts, offsets_of
from ltrbench.errors import InputError
from ltrbench.readers.cells import as_numpy
from ltrbench.readers.table import Table


@dataclass(frozen=True)
class Grouping:
    order: Ints
    """The kept rows by query, in order of first appearance."""
    offsets: Ints
    query_ids: Texts
    parts: Ints
    queries: Ints
    """For every row read, a number for its query."""

    @property
    def first_rows(self) -> Ints:
        return self.order[self.offsets[:-1]]


def group_rows(
    tables: Sequence[Table],
    part_of: Sequence[str],
    ids: pa.Array,
    kept: Bools,
    same_queries: Callable[[Ints, Ints], bool | None],
) -> Grouping:
    """Where ids restart, each gets its part's or file's name as a prefix.

    A test file's ids stay bare, so that it pairs with other runs on that same file.
    """
    encoded = ids.dictionary_encode()
    codes, names = as_numpy(encoded.indices).astype(np.int64), as_numpy(encoded.dictionary)
    files = np.repeat(np.arange(len(tables)), [table.n_rows for table in tables])
    scopes = _scopes(tables, part_of, codes, files, same_queries)
    distinct_scopes = list(dict.fromkeys(scopes))
    queries = np.array([distinct_scopes.index(s) for s in scopes])[files] * len(names) + codes
    _, first, queries = np.unique(queries, return_index=True, return_inverse=True)

    rows = np.flatnonzero(kept)
    order = rows[np.argsort(first[queries[rows]], kind="stable")]
    starts = np.flatnonzero(np.diff(queries[order], prepend=-1))
    heads = order[starts]
    query_ids = names[codes[heads]]
    if len(first) > len(names):
        prefixes = np.array(["" if scope == "test" else f"{scope}:" for scope in scopes], object)
        query_ids = prefixes[files[heads]] + query_ids
    part_names = list(dict.fromkeys(part_of))
    parts = np.array([part_names.index(part) for part in part_of])[files[heads]]
    return Grouping(
        order, offsets_of(np.diff(starts, append=len(order))), query_ids, parts, queries
    )


def _scopes(
    tables: Sequence[Table],
    part_of: Sequence[str],
    codes: Ints,
    files: Ints,
    same_queries: Callable[[Ints, Ints], bool | None],
) -> list[str]:
    """For each file, a name for the files within which an id means one query."""
    scopes = list(part_of)
    for part in dict.fromkeys(part_of):
        members = [index for index, name in enumerate(part_of) if name == part]
        if len(members) > 1 and _restart(tables, members, codes, files, same_queries):
            for number, index in enumerate(members, 1):
                scopes[index] = f"{part or 'file'}{number}"
    return scopes


def _restart(
    tables: Sequence[Table],
    members: list[int],
    codes: Ints,
    files: Ints,
    same_queries: Callable[[Ints, Ints], bool | None],
) -> bool:
    """Whether files that form one part use the same ids for different queries."""
    options = tables[0].options
    if not all(tables[index].has_ids for index in members):
        return True
    if options.ids:
        return options.ids == "per_file"
    rows = np.flatnonzero(np.isin(files, members))
    runs = rows[np.diff(codes[rows], prepend=-1) != 0]
    _, first, owner = np.unique(codes[runs], return_index=True, return_inverse=True)
    again = np.flatnonzero(first[owner] != np.arange(len(runs)))
    later, earlier = runs[again], runs[first[owner[again]]]
    # Rows scattered within a file, or ids that never come back, leave no doubt.
    if not len(again) or (files[later] == files[earlier]).any():
        return False
    if (same := same_queries(earlier, later)) is not None:
        return not same
    raise InputError(
        f"{tables[files[earlier[0]]].name} and {tables[files[later[0]]].name} use the same query "
        "ids. Set data.ids to shared if one id is one query, or to per_file if ids restart."
    )
