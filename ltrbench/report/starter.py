"""The commented config that `init` writes."""

import json
import re
import textwrap
from collections.abc import Mapping, Sequence

from ltrbench.config import SplitConfig
from ltrbench.dataset import Dataset
from ltrbench.report.documents import printable
from ltrbench.report.inspection import condensed, describe_columns
from ltrbench.results import Finding

MODELS = """\
metrics: [ndcg@1, ndcg@3, ndcg@5, ndcg@10]
primary: ndcg@10  # drives early stopping, selection and the gate
seeds: 3
baseline: pairwise

models:
  best_feature:  # what a learned ranker must beat
    backend: formula
  pairwise:  # stands in for RankNet
    backend: xgboost
    objective: rank:pairwise
  lambdamart:
    backend: lightgbm
    objective: lambdarank
    # params: {num_leaves: 63, learning_rate: 0.05}  # the library's own names
    sweep: {truncation: [5, 10, all]}  # chosen on validation queries
  # auto: {backend: auto}  # the strongest ranker that needs no tuning
"""


def starter_config(
    files: Mapping[str, Sequence[str]],
    ignored: Sequence[str | int],
    data: Dataset,
    split: SplitConfig,
    findings: Sequence[Finding],
    schema: str,
) -> str:
    stops = {finding.code for finding in findings if finding.severity == "stop"}
    leaks = [f.column for f in findings if f.code == "label_leak" and f.severity == "stop"]
    entries: dict[str, object] = {
        key: paths[0] if len(paths) == 1 else paths for key, paths in files.items()
    }
    entries |= data.roles
    entries |= {"ignore": [*ignored, *leaks]} if ignored or leaks else {}
    entries |= {"copied_queries": "drop"} if "copied_queries" in stops else {}
    shares = split.model_dump(exclude_none=True, include={"folds", "test", "valid"})

    remarks = [
        f"{data.n_rows:,} rows, {data.n_queries:,} queries, {len(data.feature_names):,} features."
    ]
    remarks += describe_columns(data)[1:] + condensed([f for f in findings if f.severity != "note"])
    lines = [f"# yaml-language-server: $schema={schema}"]
    lines += [f"# {line}" for remark in remarks for line in textwrap.wrap(printable(remark), 90)]
    lines += ["data:", *(f"  {key}: {_yaml(value)}" for key, value in entries.items())]
    if shares:
        inner = ", ".join(
            f"{key}: {value}" for key, value in (shares | {"seed": split.seed}).items()
        )
        lines.append(f"split: {{{inner}}}  # by whole query")
    if "large_labels" in stops:
        lines.append("gain: linear  # the labels are amounts, not grades")
    return "\n".join(lines) + "\n\n" + MODELS


def _yaml(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    plain = re.fullmatch(
        r"(?!(?i:null|true|false|yes|no|on|off)$)([A-Za-z_]|\.\./)[\w./-]*", str(value)
    )
    return str(value) if plain else json.dumps(value, ensure_ascii=not str(value).isprintable())
