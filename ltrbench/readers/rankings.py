"""Rankings made elsewhere: a score per row, RankLib's output, and TREC qrels and runs."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltrbench.dataset import Dataset, Floats, Ints, offsets_of
from ltrbench.errors import InputError
from ltrbench.readers.cells import as_numpy
from ltrbench.readers.fields import read_fields
from ltrbench.readers.formats import read_head
from ltrbench.readers.table import Table

SCORES = ("score",)
RANKLIB = ("query", "index", "score")
QRELS = ("query", "iteration", "document", "relevance")
TREC_RUN = ("query", "Q0", "document", "rank", "score", "tag")
BLOCK_ROWS = 20_000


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
    table = read_fields(path, [QRELS], ("query", "document", "relevance"))
    queries = table.cells("query").dictionary_encode()
    codes, documents = as_numpy(queries.indices), table.cells("document")
    # A negative grade marks spam or an unjudged row, and trec_eval counts it as not relevant.
    labels = np.maximum(_complete(table, "relevance"), 0)
    twins = _first_twins(codes, documents)
    table.refuse(
        labels != labels[twins],
        "document",
        "which this query has with another grade. Keep one",
    )
    order = np.flatnonzero(twins == np.arange(len(twins)))
    order = order[np.argsort(codes[order], kind="stable")]
    return Dataset(
        np.empty((len(order), 0), np.float32),
        labels[order],
        offsets_of(np.bincount(codes[order])),
        as_numpy(queries.dictionary),
        doc_ids=documents.take(order),
    )


def places_in_file(name: str, scores: int, data: Dataset, read: int) -> Ints:
    """Where each row's score is, given one for every row `read` or for every row kept."""
    rows = np.arange(data.n_rows) if data.source_rows is None else data.source_rows
    if scores not in (read, data.n_rows):
        raise InputError(
            f"{name}: There are {scores:,} scores for {read:,} rows of data. Give one score per "
            "row, in the data's order."
        )
    return np.argsort(np.argsort(rows)) if scores == data.n_rows else rows


def read_scores(path: Path, data: Dataset, read: int) -> Scored:
    """Scores in the order of `data`'s rows; a TREC run adds the rows that nobody judged."""
    table = read_fields(path, [SCORES, RANKLIB, TREC_RUN], ("query", "document", "score"))
    scores = _complete(table, "score")
    if "document" in table.names:
        return _join(table, scores, data)
    if data.source_rows is None:
        raise InputError(
            f"{path}: Qrels go with a TREC run, whose lines are: {' '.join(TREC_RUN)}."
        )
    places = places_in_file(str(path), table.n_rows, data, read)
    if "query" in table.names:
        wrong = np.zeros(table.n_rows, bool)
        wrong[places] = as_numpy(table.cells("query"))[places] != data.query_ids[data.row_queries]
        advice = "but that row of the data is in another query. Score this very file"
        table.refuse(wrong, "query", advice)
    return Scored(data, scores[places])


def _complete(table: Table, name: str) -> Floats:
    values = table.numbers(name)
    table.refuse(np.isnan(values), name, "which cannot be ranked. Give every row a number")
    return values


def _first_twins(queries: Ints, documents: pa.Array) -> Ints:
    """For each row, the first row with the same query and document."""
    order, twins = np.argsort(queries, kind="stable"), np.empty(len(queries), np.int64)
    # A few queries at a time, so that the table of their documents stays in the processor's cache.
    ordered = queries[order]
    for rows in np.split(order, np.unique(np.searchsorted(ordered, ordered[::BLOCK_ROWS]))[1:]):
        codes = as_numpy(documents.take(rows).dictionary_encode().indices)
        keys = queries[rows].astype(np.int64) * len(rows) + codes
        _, first, twin = np.unique(keys, return_index=True, return_inverse=True)
        twins[rows] = rows[first[twin]]
    return twins


def _join(run: Table, scores: Floats, judged: Dataset) -> Scored:
    """The run's rows with their labels, then the judged rows that it missed."""
    if judged.doc_ids is None:
        raise InputError(f"{run.name}: A TREC run needs document ids in the data. Add --doc-id.")
    text, count = pa.large_string(), judged.n_rows
    places = pc.index_in(run.cells("query"), pa.array(judged.query_ids, text))
    asked = as_numpy(places.fill_null(-1))
    if (asked < 0).all():
        raise InputError(
            f"{run.name}: None of its query ids is judged. Check that the files match."
        )

    queries = np.concatenate([judged.row_queries, asked])
    documents = pa.concat_arrays([judged.doc_ids.cast(text), run.cells("document")])
    twins = _first_twins(queries, documents)
    if (twins[:count] != np.arange(count)).any():
        raise InputError(
            f"{run.name} cannot be matched: the data lists a document twice in a query."
        )
    known = np.flatnonzero(asked >= 0) + count
    first_listed = np.full(len(twins), -1)
    first_listed[twins[known[::-1]]] = known[::-1]
    repeated = (first_listed[twins[count:]] != np.arange(count, len(twins))) & (asked >= 0)
    run.refuse(repeated, "document", "which this query already lists. Remove one")

    rows = np.concatenate([known, np.flatnonzero(first_listed[:count] < 0)])
    rows = rows[np.argsort(queries[rows], kind="stable")]
    data = replace(
        judged,
        features=np.empty((len(rows), 0), np.float32),
        labels=np.append(judged.labels, np.nan)[np.minimum(twins[rows], count)],
        offsets=offsets_of(np.bincount(queries[rows])),
        doc_ids=documents.take(rows),
        positions=None,
        source_rows=None,
    )
    return Scored(
        data,
        np.concatenate([np.full(count, np.nan), scores])[rows],
        unanswered=int((np.bincount(queries[known], minlength=judged.n_queries) == 0).sum()),
        unjudged=len(pc.unique(run.cells("query").filter(asked < 0))),
    )
