"""A first config: for the user's file, or for a generated sample."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ltrbench import generate
from ltrbench.api.load import Request
from ltrbench.config import Config
from ltrbench.config.data import FILE_KEYS
from ltrbench.errors import InputError
from ltrbench.experiment.folds import make_folds, resolve_split
from ltrbench.inspection.survey import survey
from ltrbench.readers.layout import expand_folder
from ltrbench.report.starter import starter_config
from ltrbench.runs.files import write_text

SAMPLE, SCHEMA = "sample.csv", "ltrbench.schema.json"


def config_schema() -> str:
    return json.dumps(Config.model_json_schema(), indent=2) + "\n"


def init(data: Path | None, out: Path, columns: Mapping[str, Any], overwrite: bool) -> list[Path]:
    """Returns the files written."""
    written = [out] if data else [out, out.with_name(SAMPLE)]
    if taken := [path for path in written if path.exists() and not overwrite]:
        raise InputError(f"{taken[0]}: This file exists. Use another folder, or add --overwrite.")
    if data is None:
        out.parent.mkdir(parents=True, exist_ok=True)
        generate.write_csv(generate.shop_search(), data := written[1])
    request = Request.of(data, columns=columns)
    config = request.source.build()
    with request.source.blame():
        dataset = request.read(config)
        split = resolve_split(config.split, dataset)
        findings, _ = survey(dataset, make_folds(split, dataset), config, dataset.feature_names)

    expanded = expand_folder(config.data)
    files = {
        key: [Path(os.path.relpath(file, out.parent)).as_posix() for file in paths]
        for key in FILE_KEYS
        if (paths := getattr(expanded, key))
    }
    write_text(out, starter_config(files, config.data.ignore, dataset, split, findings, SCHEMA))
    write_text(out.with_name(SCHEMA), config_schema())
    return [*written, out.with_name(SCHEMA)]
