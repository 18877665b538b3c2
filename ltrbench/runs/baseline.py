"""The baseline file: per-query values and fingerprints, small enough to commit."""

import base64
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ltrbench.errors import InputError
from ltrbench.fingerprints import MARKS
from ltrbench.metrics import Ruler, mean_of
from ltrbench.results import Evidence, SeedLuck
from ltrbench.runs.files import reading_json, to_json, write_text

KIND = "ltrbench baseline"
_PLAIN = {
    "primary": str,
    "configs": dict,
    "feature_hashes": str,
    "training_queries": int,
    "versions": dict,
}
_LINE = 4_000
_MAX_QUERIES = 100_000_000


@dataclass(frozen=True)
class Baseline:
    primary: str
    description: dict[str, Any]
    """The split, the models' configs, the features' fingerprint and the versions."""
    models: tuple[Evidence, ...]
    """All on the same queries, in the same order."""


def check_replaceable(path: Path) -> None:
    if path.exists() and not (path.is_file() and _is_baseline_or_empty(path)):
        raise InputError(f"{path}: This is not a baseline file, so it is kept. Name another file.")


def _is_baseline_or_empty(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(1_000)
    return KIND.encode() in head or not head.strip()


def write_baseline(baseline: Baseline, path: Path) -> None:
    first = baseline.models[0]
    order = np.argsort(first.keys)  # so that the file does not depend on the order of the data
    models = {
        model.name: {
            metric: {
                "mean": round(mean_of(values[0][order], model.weights[order]), 9),
                "seed_luck": model.luck[metric]._asdict(),
                "per_query": _pack(values[0][order], "<f4"),
            }
            for metric, values in model.values.items()
        }
        for model in baseline.models
    }
    record = {
        "kind": KIND,
        "primary": baseline.primary,
        "ruler": asdict(first.ruler),
        **baseline.description,
        "one_seed": [model.name for model in baseline.models if model.luck_unknown],
        "models": models,
        "queries": {
            "count": len(order),
            "id_gaps": _pack(np.diff(first.keys[order], prepend=np.uint64(0)), "<u8"),
            "label_hashes": _pack(first.marks[order].T, "<u4"),
            "weights": _pack(first.weights[order], "<f4"),
        },
    }
    write_text(path, to_json(record))


def read_baseline(path: Path) -> Baseline:
    with reading_json(path, "baseline", "Restore it, or write it again with --accept.") as record:
        queries, ruler = record.pop("queries"), Ruler(**record.pop("ruler"))
        count = min(queries["count"], _MAX_QUERIES)
        keys = np.cumsum(_unpack(queries["id_gaps"], "<u8", count))
        marks = _unpack(queries["label_hashes"], "<u4", len(MARKS) * count).reshape(-1, count).T
        weights = _unpack(queries["weights"], "<f4", count).astype(np.float64)
        one_seed, models = record.pop("one_seed"), []
        for name, metrics in record.pop("models").items():
            values, luck = {}, {}
            for metric, entry in metrics.items():
                values[metric] = _unpack(entry["per_query"], "<f4", count)[None].astype(np.float64)
                luck[metric] = SeedLuck(**entry["seed_luck"])
                mean = mean_of(values[metric][0], weights)
                if not (
                    np.isclose(mean, entry["mean"], 1e-6, 1e-6) and 0 <= luck[metric][0] < np.inf
                ):
                    raise ValueError(f"the figures for {name} do not agree with one another")
            evidence = Evidence(
                name, ruler, keys, marks, weights, values, None, {}, luck, name in one_seed
            )
            models.append(evidence)
        if not models:
            raise ValueError("it holds no model")
        if odd := [key for key, kind in _PLAIN.items() if not isinstance(record[key], kind)]:
            raise ValueError(f"its {odd[0]} is of the wrong type")
        return Baseline(record.pop("primary"), record, tuple(models))


def _pack(values: np.ndarray, dtype: str) -> list[str]:
    """Base64 of zlib of the values' first bytes, then their second bytes, and so on."""
    planes = np.ascontiguousarray(values, dtype).reshape(-1, 1).view(np.uint8).T
    text = base64.b64encode(zlib.compress(planes.tobytes(), 9)).decode()
    return [text[start : start + _LINE] for start in range(0, len(text), _LINE)]


def _unpack(lines: Sequence[str], dtype: str, count: int) -> np.ndarray:
    size, inflater = np.dtype(dtype).itemsize, zlib.decompressobj()
    try:
        content = inflater.decompress(base64.b64decode("".join(lines)), size * count + 1)
    except zlib.error as error:
        raise ValueError(error) from None
    if not inflater.eof:
        raise ValueError("a list of values is cut short")
    return np.frombuffer(content, np.uint8).reshape(size, count).T.copy().view(dtype).ravel()
