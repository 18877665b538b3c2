"""The run folder's `explanations.json`."""

import json
from pathlib import Path

from ltrbench.results import Explanation, Importance, Mover, Run

EXPLANATIONS = "explanations.json"


def write_explanations(run: Run, folder: Path) -> None:
    explained = {model.name: model.explanation for model in run.models if model.explanation}
    (folder / EXPLANATIONS).write_text(json.dumps(explained, default=vars))


def read_explanations(folder: Path) -> dict[str, Explanation]:
    explanations = {}
    for name, record in json.loads((folder / EXPLANATIONS).read_bytes()).items():
        record["importance"] = tuple(Importance(**entry) for entry in record["importance"])
        record["movers"] = {
            query: [list(map(Mover._make, row)) for row in rows]
            for query, rows in record["movers"].items()
        }
        explanations[name] = Explanation(**record)
    return explanations
