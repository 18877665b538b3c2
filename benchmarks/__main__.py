"""Prints each speed ratio as a row of a Markdown table."""

import argparse

from benchmarks import jobs, pieces, tuning

CASES = {
    case.__name__: case
    for case in (
        *(jobs.small, jobs.large, jobs.fast_quality, jobs.scale, tuning.tune),
        *(
            pieces.start_up,
            pieces.loading,
            pieces.metrics,
            pieces.trec,
            pieces.rankers,
            pieces.predict,
            pieces.page,
        ),
    )
}

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; by default, all")
parser.add_argument("--repeats", type=int, default=3)
arguments = parser.parse_args()
print("| measure | ltrbench | peer | ratio | target |\n|---|---|---|---|---|")
for name in arguments.cases or CASES:
    CASES[name](arguments.repeats)
