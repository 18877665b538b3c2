"""The run folder: where it goes, and `run.json`."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from ltrbench.errors import InputError
from ltrbench.metrics import Ruler
from ltrbench.results import (
    Comparison,
    Comparisons,
    Explanation,
    Finding,
    FitRecord,
    ModelResult,
    Rankings,
    Run,
    TrialRecord,
)
from ltrbench.runs import tables
from ltrbench.runs.explanations import read_explanations, write_explanations
from ltrbench.runs.files import reading_json, scratch_beside, to_json

RESULTS = Path("results")
RECORD, PAGE = "run.json", "report.html"
_MODEL_FIELDS = ("name", "backend", "sweep", "named", "deterministic", "fast", "failure")


def slug(name: str) -> str:
    return re.sub(r"[^\w.=-]+", "_", name, flags=re.ASCII).strip("._")[:60] or "run"


def check_destination(out: Path | None, overwrite: bool) -> None:
    """Fail now, and not after the training."""
    if out and out.exists() and not (out.is_dir() and not any(out.iterdir())):
        if not (out / RECORD).is_file():
            raise InputError(f"{out}: This exists and is not a run. Give --out a new folder.")
        if not overwrite:
            raise InputError(f"{out}: A run is here. Give --out a new folder, or add --overwrite.")
    target = (out or RESULTS).absolute()
    home = next(folder for folder in (target, *target.parents) if folder.exists())
    if not (home.is_dir() and os.access(home, os.W_OK)):
        raise InputError(f"{home}: A run cannot be written here. Give --out another folder.")


def destination(out: Path | None, name: str) -> Path:
    if out:
        return out
    stem = f"{datetime.now():%Y%m%d-%H%M%S}-{slug(name)}"
    RESULTS.mkdir(exist_ok=True)
    for attempt in count(1):
        path = RESULTS / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            path.mkdir()  # claims the name against a run that ends in the same second
            break
        except FileExistsError:
            continue
    return path


@contextmanager
def appearing_whole(path: Path, overwrite: bool) -> Iterator[Path]:
    """A scratch folder that becomes `path` if the block ends well."""
    path = path.resolve()
    # The working directory and a mount point cannot be swapped for another folder.
    in_place = (
        path == Path.cwd()
        or path.is_mount()
        or (path.exists() and not os.access(path.parent, os.W_OK))
    )
    scratch = scratch_beside(path / "run" if in_place else path)
    old = scratch_beside(path)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        if not in_place:
            check_destination(path, overwrite)
            if path.exists():
                path.rename(old)
            scratch.rename(path)
            # Files that the user added to a replaced run stay.
            for kept in old.iterdir() if old.exists() else ():
                if not (path / kept.name).exists() and kept.name != "models":
                    kept.rename(path / kept.name)
            shutil.rmtree(old, ignore_errors=True)
            return
        shutil.rmtree(path / "models", ignore_errors=True)
        for file in sorted(scratch.iterdir(), key=lambda file: file.name == RECORD):
            file.replace(path / file.name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def newest_run() -> Path:
    records = [path for path in RESULTS.glob(f"*/{RECORD}") if not path.parent.name.startswith(".")]
    if not records:
        raise InputError(f"There is no run under {RESULTS}/. Name one, or make one with `run`.")
    return max(records, key=lambda path: (path.stat().st_mtime, path)).parent


def write_run(run: Run, folder: Path, valid: tables.ValidValues) -> None:
    models, curves = [], {}
    for model in run.models:
        fits = [_fit_to_dict(fit) for fit in model.fits]
        curves[model.name] = [[trial.pop("curve") for trial in fit["trials"]] for fit in fits]
        described = {name: getattr(model, name) for name in _MODEL_FIELDS}
        models.append(described | {"metrics": model.metrics, "fits": fits})
    record = {
        "name": run.name,
        "ruler": asdict(run.ruler),
        "metrics": run.metrics,
        "primary": run.primary,
        "baseline": run.baseline,
        "queries": run.queries,
        "skipped_queries": run.skipped_queries,
        "failures": run.failures,
        "config": run.config,
        "data": run.data,
        "provenance": run.provenance,
        "findings": list(map(asdict, run.findings)),
        "slices": run.slices,
        "comparison": run.comparison and asdict(run.comparison),
        "models": models,
    }
    (folder / RECORD).write_text(to_json(record), "utf-8")
    (folder / "curves.json").write_text(json.dumps(curves))
    write_explanations(run, folder)
    tables.write_tables(run, folder, valid)


def _fit_to_dict(fit: FitRecord) -> dict[str, Any]:
    return vars(fit) | {"trials": [dict(vars(trial)) for trial in fit.trials]}


def read_run(path: Path) -> Run:
    path = path.parent if path.name == RECORD else path
    if not (path / RECORD).is_file():
        raise InputError(f"{path}: There is no run here. Give a folder that holds a {RECORD}.")
    with reading_json(path / RECORD, "run", "Copy the whole folder, or run it again.") as record:
        ruler, metrics = Ruler(**record["ruler"]), tuple(record["metrics"])
        curves = json.loads((path / "curves.json").read_bytes())
        rankings, explanations = tables.read_rankings(path), read_explanations(path)
        tables.recall_values(path, rankings, ruler)
        models = tuple(
            _model(
                entry,
                ruler,
                metrics,
                rankings,
                curves[entry["name"]],
                explanations.get(entry["name"]),
            )
            for entry in record["models"]
        )
        return Run(
            record["name"],
            ruler,
            metrics,
            record["primary"],
            record["baseline"],
            models,
            record["config"],
            record["data"],
            record["provenance"],
            tuple(Finding(**finding) for finding in record["findings"]),
            record["slices"],
            record["comparison"] and _comparisons(record["comparison"]),
            path,
        )


def _model(
    entry: dict[str, Any],
    ruler: Ruler,
    metrics: tuple[str, ...],
    rankings: dict[str, Rankings],
    curves: list[list[list[float]]],
    explanation: Explanation | None,
) -> ModelResult:
    fits = []
    for fit, fit_curves in zip(entry["fits"], curves, strict=True):
        pairs = zip(fit["trials"], fit_curves, strict=True)
        trials = tuple(TrialRecord(**trial, curve=curve) for trial, curve in pairs)
        fits.append(FitRecord(**fit | {"trials": trials}))
    return ModelResult(
        ruler=ruler,
        metric_names=metrics,
        rankings=rankings[entry["name"]] if entry["metrics"] else None,
        fits=tuple(fits),
        explanation=explanation,
        **{name: entry[name] for name in _MODEL_FIELDS},
    )


def _comparisons(record: dict[str, Any]) -> Comparisons:
    tested, described, sliced = (
        tuple(Comparison(**entry) for entry in record[key])
        for key in ("comparisons", "sweep_points", "slices")
    )
    return Comparisons(
        convention=record["convention"],
        comparisons=tested,
        sweep_points=described,
        slices=sliced,
        means=record["means"],
        notes=tuple(record["notes"]),
    )
