"""Five TREC runs at four cut-offs, with paired t tests. Prints each run's NDCG@10."""

import json
import sys
from pathlib import Path

import ranx

qrels = ranx.Qrels.from_file(sys.argv[1], kind="trec")
runs = [ranx.Run.from_file(path, kind="trec", name=Path(path).stem) for path in sys.argv[2:]]
report = ranx.compare(qrels, runs, [f"ndcg@{k}" for k in (1, 3, 5, 10)], stat_test="student")
print(json.dumps([report.results[run.name]["ndcg@10"] for run in runs]))
