"""Rankings made elsewhere: a score per row, RankLib's output, and TREC qrels and runs."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltrbench.config import DataConfig
from ltrbench.dataset import Dataset, Floats, Ints, offsets_of
from ltrbench.errors import InputError
from ltrbench.readers.cells import as_numpy, parse_numbers
from ltrbench.readers.files import read_utf8, split_lines
from ltrbench.readers.formats import read_head
from ltrbench.readers.table import Table

SCORES = ("score",)
RANKLIB = ("query", "index", "score")
QRELS = ("query", "iteration", "document", "relevance")
TREC_RUN = ("query", "Q0", "document", "rank", "score", "tag")


@dataclass(frozen=True)
class Scored:
    data: Dataset
    scores: Floats
    unanswered: int = 0
    """Judged queries for which a TREC run returned nothing."""
    unjudged: int = 0
    """Queries of a TREC run that have no judgments."""


def is_qrels(path: Path) -> bool:
    rows = [line.split() for line in read_head(path)[0].splitlines()[:50] if line.strip()]
    return bool(rows) and all(
        len(row) == 4 and row[3].lstrip("-").replace(".", "", 1).isdecimal() and ":" not in row[1]
        for row in rows
        if not row[0].startswith("#")
    )


def read_qrels(path: Path) -> Dataset:
    table = _read_fields(path, [QRELS])
    queries = table.cells("query").dictionary_encode()
    codes, documents = as_numpy(queries.indices), table.cells("document")
    # A negative grade marks spam or an unjudged row, and trec_eval counts it as not relevant.
    labels = np.maximum(_complete(table, "relevance"), 0)
    keys = codes.astype(np.int64) * len(codes) + as_numpy(documents.dictionary_encode().indices)
    _, first, twin = np.unique(keys, return_index=True, return_inverse=True)
    table.refuse(
        labels != labels[first[twin]],
        "document",
        "which this query has with another grade. Keep one",
    )
    order = np.sort(first)
    order = order[np.argsort(codes[order], kind="stable")]
    return Dataset(
        np.empty((len(order), 0), np.float32),
        labels[order],
        offsets_of(np.bincount(codes[order])),
        as_numpy(queries.dictionary),
        doc_ids=documents.take(order),
    )


def read_scores(path: Path, data: Dataset) -> Scored:
    """Scores in the order of `data`'s rows; a TREC run adds the rows that nobody judged."""
    table = _read_fields(path, [SCORES, RANKLIB, TREC_RUN])
    scores = _complete(table, "score")
    if len(table.names) == len(TREC_RUN):
        return _join(table, scores, data)
    if data.source_rows is None:
        raise InputError(
            f"{path}: Qrels go with a TREC run, whose lines are: {' '.join(TREC_RUN)}."
        )
    if table.n_rows != data.n_rows:
        raise InputError(
            f"{path}: There are {table.n_rows:,} scores for {data.n_rows:,} rows of data. Give one "
            "score per row, in the data's order."
        )
    if "query" in table.names:
        expected = np.empty(data.n_rows, object)
        expected[data.source_rows] = data.query_ids[data.row_queries]
        advice = "but that row of the data is in another query. Score this very file"
        table.refuse(as_numpy(table.cells("query")) != expected, "query", advice)
    return Scored(data, scores[data.source_rows])


def _read_fields(path: Path, layouts: list[tuple[str, ...]]) -> Table:
    """Lines of fields between blanks, in one of the layouts."""
    read_head(path)
    lines = split_lines(read_utf8(path))
    filled = as_numpy(pc.binary_length(lines)) > 0
    numbers = np.flatnonzero(filled & ~as_numpy(pc.starts_with(lines, "#")))
    fields = pc.ascii_split_whitespace(lines)
    del lines
    starts = as_numpy(fields.offsets)
    widths = np.diff(starts)[numbers]
    layout = next((names for names in layouts if len(names) in widths[:1]), None)
    if layout is None or (widths != len(layout)).any():
        line = numbers[(widths != len(layout or ())).argmax()] + 1 if len(numbers) else 1
        shapes = " or ".join(repr(" ".join(names)) for names in ([layout] if layout else layouts))
        raise InputError(f"{path}:{line}: Expected {shapes} on each line. Correct or remove it.")
    words = fields.values
    value = layout.index("score" if "score" in layout else "relevance")
    if parse_numbers(words.take(starts[numbers[:1]] + value), ",").words.any() and len(numbers) > 1:
        numbers = numbers[1:]  # a header
    columns = {
        name: words.take(starts[numbers] + place)
        if name not in ("Q0", "rank", "tag")
        else pa.nulls(len(numbers))
        for place, name in enumerate(layout)
    }
    return Table(str(path), columns, DataConfig(), lambda row: numbers[row] + 1)


def _complete(table: Table, name: str) -> Floats:
    values = table.numbers(name)
    table.refuse(np.isnan(values), name, "which cannot be ranked. Give every row a number")
    return values


def _join(run: Table, scores: Floats, judged: Dataset) -> Scored:
    if judged.doc_ids is None:
        raise InputError(f"{run.name}: A TREC run needs document ids in the data. Add --doc-id.")
    text = pa.large_string()
    queries = _places(run.cells("query"), pa.array(judged.query_ids, text))
    documents = pa.concat_arrays([judged.doc_ids.cast(text), run.cells("document")])
    codes = as_numpy(documents.dictionary_encode().indices).astype(np.int64)
    keys = np.concatenate([judged.row_queries, queries]) * len(codes) + codes
    known = np.flatnonzero(queries >= 0)
    if not len(known):
        raise InputError(
            f"{run.name}: None of its query ids is judged. Check that the files match."
        )

    # One sort puts every returned row straight after its judgment, and after any repeat of it.
    rows = np.concatenate([np.arange(judged.n_rows), judged.n_rows + known])
    rows = rows[np.argsort(keys[rows], kind="stable")]
    again = np.flatnonzero(np.diff(keys[rows]) == 0)
    earlier, later = rows[again], rows[again + 1]
    if (later < judged.n_rows).any():
        raise InputError(
            f"{run.name} cannot be matched: the data lists a document twice in a query."
        )
    repeated = np.zeros(run.n_rows, bool)
    repeated[later[earlier >= judged.n_rows] - judged.n_rows] = True
    run.refuse(repeated, "document", "which this query already lists. Remove one")

    labels = np.concatenate([judged.labels, np.full(run.n_rows, np.nan)])
    labels[later] = labels[earlier]
    missed = np.setdiff1d(np.arange(judged.n_rows), earlier, assume_unique=True)
    rows = np.concatenate([judged.n_rows + known, missed])
    owners = keys[rows] // len(codes)
    rows = rows[np.argsort(owners, kind="stable")]
    data = replace(
        judged,
        features=np.empty((len(rows), 0), np.float32),
        labels=labels[rows],
        offsets=offsets_of(np.bincount(owners)),
        doc_ids=documents.take(rows),
        positions=None,
        source_rows=None,
    )
    return Scored(
        data,
        np.concatenate([np.full(judged.n_rows, np.nan), scores])[rows],
        unanswered=int((np.bincount(queries[known], minlength=judged.n_queries) == 0).sum()),
        unjudged=len(pc.unique(run.cells("query").filter(queries < 0))),
    )


def _places(texts: pa.Array, among: pa.Array) -> Ints:
    return as_numpy(pc.index_in(texts, among).fill_null(-1)).astype(np.int64)
