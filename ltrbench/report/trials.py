"""The trials of a dry run, each with whether it is cached."""

from typing import Any

from ltrbench.errors import counted
from ltrbench.report import documents
from ltrbench.report.documents import Document, Grid, Paragraph


def document(trials: dict[str, bool]) -> Document:
    rows = [[label, "cached" if cached else "to train"] for label, cached in trials.items()]
    cached = sum(trials.values())
    total = (
        f"{counted(len(trials), 'trial')}: {cached:,} cached, {len(trials) - cached:,} to train."
    )
    searching = any(" trial " in label and not cached for label, cached in trials.items())
    more = " A search chooses its later trials as it goes." * searching
    return [Grid(["trial", "state"], rows, left=(0, 1)), Paragraph(total + more)]


def to_csv(trials: dict[str, bool]) -> str:
    return documents.to_csv(["trial", "cached"], trials.items())


def to_dict(trials: dict[str, bool]) -> dict[str, Any]:
    return {"run": None, "trials": [{"name": n, "cached": cached} for n, cached in trials.items()]}
