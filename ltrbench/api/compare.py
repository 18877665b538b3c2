"""Paired comparison of the models in one run, or of several runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ltrbench.api import matching
from ltrbench.api.load import Location
from ltrbench.api.sides import Side, changes, description, metric_names, read_run, slicings
from ltrbench.errors import InputError, listing, suggest
from ltrbench.metrics import mean_of
from ltrbench.report.page import Study, to_html
from ltrbench.results import LIST_LENGTH, Comparisons, Entry, Evidence, Run
from ltrbench.runs.files import write_text
from ltrbench.stats.compare import DEFAULT_MARGIN, check_margin, describe, judge, judge_slices
from ltrbench.stats.paired import TESTS
from ltrbench.stats.pairing import NotComparableError, Pair, caveats
from ltrbench.stats.slices import slices_of


@dataclass(frozen=True)
class Question:
    """The options of `compare`."""

    baseline: str | None = None
    metrics: str | Sequence[str] = ()
    convention: str | None = None
    margin: float = DEFAULT_MARGIN
    test: str = "t"
    common: bool = False
    by: str | Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.test not in TESTS:
            raise InputError(f"There is no test {self.test!r}. {suggest(self.test, TESTS)}")
        check_margin(self.margin)

    def tested(self, run: Run) -> list[str]:
        everything = self.metrics in ("all", ["all"])
        return list(run.metrics) if everything else metric_names(self.metrics or run.primary)


def compare(
    *runs: Run | Location,
    baseline: str | None = None,
    metrics: str | Sequence[str] = (),
    convention: str | None = None,
    margin: float = DEFAULT_MARGIN,
    test: str = "t",
    common: bool = False,
    by: str | Sequence[str] = (),
    html: Location | None = None,
) -> Comparisons:
    """One run: its models against its baseline. Several: each against the first.

    A run is a result or a folder, and `RUN:MODEL` picks one model. `metrics` defaults to the
    primary metric, and `all` means those of the first run's table. `by` names slices: the
    config's, per-query columns or `list_length`. `html` is a file to write the page to.
    """
    question = Question(baseline, metrics, convention, margin, test, common, by)
    sides = [Side.of(spec) for spec in runs or [read_run()]]
    result = study(sides, question).result
    if not result.means:
        raise InputError("No model has results, because trials failed. Run it again.")
    if html:
        write_page(Path(html), page(sides, question))
    return result


def page(sides: Sequence[Side], question: Question) -> str:
    """Unless told otherwise, it shows the configs' slices, or else those by list length."""
    first, *later = (side.run.slices for side in sides)
    shared = [name for own in later for name in own if all(name in other for other in later)]
    by = question.by or [*first, *shared] or LIST_LENGTH
    return to_html(study(sides, replace(question, by=by)))


def write_page(path: Path, html: str) -> None:
    if path.suffix.lower() not in (".html", ".htm") and path.exists():
        raise InputError(f"{path}: This is not a page, so it is kept. Name a .html file.")
    write_text(path, html)


def study(sides: Sequence[Side], question: Question) -> Study:
    first, across = sides[0].run, len(sides) > 1
    tested, margin, test = question.tested(first), question.margin, question.test
    shown = list(dict.fromkeys([*first.metrics, *tested]))
    matches = matching.of(sides, question.baseline)
    entries = [entry for match in matches for entry in match] or [
        Entry(model, model.name, first) for model in first.models if model.rankings
    ]
    evidence = {e: e.evidence(shown, question.convention) for e in dict.fromkeys(entries)}
    pairs = {m: _pair(evidence[m[0]], evidence[m[1]], tested, question) for m in matches}
    for (old, new), pair in pairs.items():
        evidence[old], evidence[new] = pair.baseline, pair.candidate
    named = [p for (_, new), p in pairs.items() if new.model.named or across or sides[0].chosen]
    points = [pair for pair in pairs.values() if not any(pair is other for other in named)]
    runs = list({s.run.path.resolve() if s.run.path else s.run: s.run for s in sides}.values())
    slices = slices_of(named, slicings(question.by, runs))
    result = Comparisons(
        convention=question.convention or first.ruler.convention,
        test=test,
        comparisons=tuple(c for m in tested for c in judge(describe(named, m, margin, test))),
        sweep_points=tuple(c for m in tested for c in describe(points, m, margin)),
        slices=tuple(c for m in tested for c in judge_slices(slices, m, margin, test)),
        means={
            e.name: {m: mean_of(e.values[m].mean(axis=0), e.weights) for m in shown}
            for e in evidence.values()
        },
        changes=tuple(dict.fromkeys(line for m in matches if across for line in _changes(*m))),
        movers=tuple(mover for pair in named if across for mover in pair.movers(tested[0])),
        notes=(*caveats(named), *_notes(runs, test)),
    )
    return Study(runs, evidence, named, tested[0], result)


def _pair(old: Evidence, new: Evidence, metrics: Sequence[str], question: Question) -> Pair:
    try:
        pair = Pair.of(old, new, metrics, question.common)
    except NotComparableError as error:
        way_out = (
            "--convention measures both alike"
            if "definition" in str(error)
            else "--common compares on the shared queries whose labels agree"
        )
        raise NotComparableError(
            f"The runs are not comparable. {error} Use the same data and split; or {way_out}."
        ) from None
    if question.test == "wilcoxon" and np.ptp(pair.candidate.weights):
        raise InputError("Wilcoxon's test cannot weight queries. Use the t or randomization test.")
    return pair


def _changes(old: Entry, new: Entry) -> list[str]:
    pair = old.model.name, new.model.name
    return changes(description(old.run), new.run, [pair], old.run.data["features"])


def _notes(runs: Sequence[Run], test: str) -> list[str]:
    findings = (finding for run in runs for finding in run.findings)
    notes = [finding.message for finding in findings if finding.code == "position_bias"][:1]
    if failed := [name for run in runs for name in run.failures]:
        notes.append(f"Not compared, because a trial failed: {listing(failed)}.")
    if test != "t":
        notes.append(
            f"The {test} test leaves out the seeds' own luck; the intervals are the t test's."
        )
    return notes
