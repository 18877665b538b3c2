"""Labels: a column of numbers, text grades, or a weighted sum of columns."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ltrbench.dataset import Bools, Floats
from ltrbench.readers.cells import as_numpy
from ltrbench.readers.roles import summed_labels
from ltrbench.readers.table import Table


def read_labels(table: Table, column: str | None, kept: Bools) -> Floats:
    terms = summed_labels(table) or {str(column): 1.0}
    labels = np.zeros(table.n_rows)
    for name, weight in terms.items():
        values = _graded(table, name, kept)
        advice = "Give the row a grade, or remove it"
        table.refuse(~np.isfinite(values) & kept, name, f"so the label is missing. {advice}")
        labels += weight * values
    table.refuse(
        (labels < 0) & kept,
        min(terms, key=terms.__getitem__),
        "which makes the label negative. Use 0 for a row that is not relevant",
    )
    return labels


def _graded(table: Table, name: str, kept: Bools) -> Floats:
    parsed, grades = table.parse(name), table.options.grades
    values, unknown = parsed.values, parsed.words
    if grades:
        texts = pc.utf8_lower(table.texts(name))
        spellings = pa.array([grade.strip().lower() for grade in grades], texts.type)
        found = as_numpy(pc.index_in(texts, spellings).fill_null(-1))
        values = np.where(found >= 0, np.array(list(grades.values()))[found], values)
        unknown = unknown & (found < 0)
    advice = "Correct it, or map text grades with data.grades, as in {good: 1, bad: 0}"
    table.refuse(unknown & kept, name, f"which is not a number. {advice}")
    return values
