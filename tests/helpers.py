from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import ltrbench
from ltrbench.dataset import Dataset, offsets_of

ROOT = Path(__file__).parent.parent
QUICK = {"rounds": 15, "early_stopping": False}
LIGHTGBM = {"backend": "lightgbm", **QUICK}
XGBOOST = {"backend": "xgboost", "objective": "rank:pairwise", **QUICK}


def judged(*queries, **fields):
    """A dataset with no features, from each query's labels."""
    labels = np.concatenate(queries).astype(float)
    offsets = offsets_of(np.array([len(query) for query in queries]))
    ids = np.array([f"q{number}" for number in range(len(queries))], object)
    return Dataset(np.empty((len(labels), 0), np.float32), labels, offsets, ids, **fields)


def as_frame(data):
    frame = pd.DataFrame(data.features, columns=data.feature_names)
    return frame.assign(query_id=data.query_ids[data.row_queries], relevance=data.labels)


def write_parts(frame):
    """Ready-made splits of 60, 20 and 20% of the queries; returns their frames."""
    part = frame.query_id.astype(int) % 5
    frames = {"train": frame[part < 3], "valid": frame[part == 3], "test": frame[part == 4]}
    for name, rows in frames.items():
        rows.to_csv(f"{name}.csv", index=False)
    return frames


PARTS = {name: f"{name}.csv" for name in ("train", "valid", "test")}


def train(models, rows=None, out=None, **config):
    """One quick run in this process; `models` may be a single model, which is named m."""
    models = {"m": models} if "backend" in models else models
    if rows is not None:
        config.setdefault("split", {"test": 0.3, "valid": 0.2})
    config = {"seeds": 1, "models": models} | config
    run = ltrbench.run(config, rows, out=out, save=bool(out), jobs=1)
    assert not run.failures
    return run


def scores_of(run, name="m"):
    return run.model(name).rankings.scores


def write_config(name="config.yaml", **config):
    Path(name).write_text(yaml.safe_dump(config, sort_keys=False))
    return name


def imported(done):
    """The modules that a command loaded, given PYTHONPROFILEIMPORTTIME."""
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def install_plug_in(monkeypatch, name, target, folder):
    """Registers a backend as `pip install` would."""
    from ltrbench.backends import registry

    info = Path(f"site/{name}-1.0.dist-info").absolute()
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[{registry.GROUP}]\n{name} = {target}\n")
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", f"{info.parent}:{folder}", prepend=":")
