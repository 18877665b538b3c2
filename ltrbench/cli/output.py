"""Results go to stdout; progress and warnings go to stderr."""

import sys
from types import ModuleType
from typing import Any

from rich.console import Console

from ltrbench.report import documents, terminal
from ltrbench.runs.files import to_json


def emit(result: Any, view: ModuleType, form: str) -> None:
    """`view` is the module of `report` that knows this kind of result."""
    if form == "table":
        terminal.show(view.document(result), Console())
    elif form == "markdown":
        sys.stdout.write(documents.to_markdown(view.document(result)))
    else:
        sys.stdout.write(view.to_csv(result) if form == "csv" else to_json(view.to_dict(result)))


def tell(text: str) -> None:
    print(documents.printable(text), file=sys.stderr, flush=True)
