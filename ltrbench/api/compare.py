"""Paired comparison of the models in one run, or of several runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ltrbench.api.load import Location
from ltrbench.api.sides import Side, changes, description, metric_names, read_run
from ltrbench.errors import InputError, listing, suggest
from ltrbench.metrics import mean_of
from ltrbench.results import Comparisons, Evidence, ModelResult, Run
from ltrbench.stats.compare import DEFAULT_MARGIN, describe, judge
from ltrbench.stats.paired import TESTS
from ltrbench.stats.pairing import NotComparableError, Pair, caveats


@dataclass(frozen=True)
class _Entry:
    """A model, under the name that tells it from the other runs' models."""

    model: ModelResult
    name: str
    run: Run


def compare(
    *runs: Run | Location,
    baseline: str | None = None,
    metrics: str | Sequence[str] = (),
    convention: str | None = None,
    margin: float = DEFAULT_MARGIN,
    test: str = "t",
    common: bool = False,
) -> Comparisons:
    """One run: its models against its baseline. Several: each against the first.

    A run is a result or a folder, and `RUN:MODEL` picks one model. `metrics` defaults to the
    primary metric, and `all` means those of the first run's table.
    """
    if test not in TESTS:
        raise InputError(f"There is no test {test!r}. {suggest(test, TESTS)}")
    if not 0 <= margin < np.inf:
        raise InputError(f"The margin must be 0 or more, not {margin}.")
    sides = [Side.of(spec) for spec in runs or [read_run()]]
    first = sides[0].run
    tested = (
        list(first.metrics)
        if metrics in ("all", ["all"])
        else metric_names(metrics or first.primary)
    )
    shown = list(dict.fromkeys([*first.metrics, *tested]))
    matches = _within(sides[0], baseline) if len(sides) == 1 else _across(sides, baseline)

    @cache
    def evidence(entry: _Entry) -> Evidence:
        ruler = replace(entry.model.ruler, convention=convention or entry.model.ruler.convention)
        return replace(entry.model.evidence(shown, ruler), name=entry.name)

    try:
        pairs = [Pair.of(evidence(old), evidence(new), tested, common) for old, new in matches]
    except NotComparableError as error:
        way_out = (
            "--convention measures both alike"
            if "definition" in str(error)
            else "--common compares on the shared queries whose labels agree"
        )
        raise NotComparableError(
            f"The runs are not comparable. {error} Use the same data and split; or {way_out}."
        ) from None
    if test == "wilcoxon" and any(np.ptp(pair.candidate.weights) for pair in pairs):
        raise InputError("Wilcoxon's test cannot weight queries. Use the t or randomization test.")

    named = [
        pair
        for pair, (_, new) in zip(pairs, matches, strict=True)
        if new.model.named or len(sides) > 1 or sides[0].chosen
    ]
    points = [pair for pair in pairs if not any(pair is other for other in named)]
    everyone = [side for pair in pairs for side in (pair.baseline, pair.candidate)]
    everyone = everyone or [evidence(_Entry(m, m.name, first)) for m in first.models if m.rankings]
    notes = caveats(named) + _notes(sides, test)
    return Comparisons(
        convention=everyone[0].ruler.convention,
        test=test,
        comparisons=tuple(c for m in tested for c in judge(describe(named, m, margin, test))),
        sweep_points=tuple(c for m in tested for c in describe(points, m, margin)),
        means={
            e.name: {m: mean_of(e.values[m].mean(axis=0), e.weights) for m in shown}
            for e in everyone
        },
        changes=tuple(
            dict.fromkeys(
                line for old, new in matches if len(sides) > 1 for line in _changes(old, new)
            )
        ),
        movers=tuple(mover for pair in named if len(sides) > 1 for mover in pair.movers(tested[0])),
        notes=tuple(notes),
    )


def _within(side: Side, baseline: str | None) -> list[tuple[_Entry, _Entry]]:
    run = side.run
    reference = run.model(baseline or run.baseline)
    others = side.models if side.chosen else [model for model in run.models if model.rankings]
    return [
        (_Entry(reference, reference.name, run), _Entry(model, model.name, run))
        for model in others
        if model is not reference
    ]


def _across(sides: list[Side], baseline: str | None) -> list[tuple[_Entry, _Entry]]:
    first, labels = sides[0], _labels([side.run for side in sides])
    references = [first.run.model(baseline)] if baseline else first.models
    matches = []
    for side, label in zip(sides[1:], labels[1:], strict=True):
        found = [(old, new) for new in side.models for old in references if old.name == new.name]
        if len(references) == 1 and (baseline or first.chosen or not found):
            found = [(references[0], new) for new in side.models]
        if not found and side.chosen:
            found = [(first.run.model(first.run.baseline), side.models[0])]
        if not found:
            raise InputError(
                f"{labels[0]} has {listing(m.name for m in references)} and {label} has "
                f"{listing(m.name for m in side.models)}. Pick the models with RUN:MODEL."
            )
        matches += [
            (
                _Entry(old, _name(labels[0], old), first.run),
                _Entry(new, _name(label, new), side.run),
            )
            for old, new in found
        ]
    return matches


def _name(label: str, model: ModelResult) -> str:
    return f"{label}:{model.name}"


def _labels(runs: Sequence[Run]) -> list[str]:
    """The shortest names that tell the runs apart."""
    for names in (
        [r.path.resolve().name if r.path else r.name for r in runs],
        [str(r.path) for r in runs],
    ):
        if len(set(names)) == len({run.path.resolve() if run.path else id(run) for run in runs}):
            return names
    return [f"run{number}" for number in range(1, len(runs) + 1)]


def _changes(old: _Entry, new: _Entry) -> list[str]:
    pair = old.model.name, new.model.name
    return changes(description(old.run), new.run, [pair], old.run.data["features"])


def _notes(sides: list[Side], test: str) -> list[str]:
    findings = (finding for side in sides for finding in side.run.findings)
    notes = [finding.message for finding in findings if finding.code == "position_bias"][:1]
    if failed := [name for side in sides for name in side.run.failures]:
        notes.append(f"Not compared, because a trial failed: {listing(failed)}.")
    if test != "t":
        notes.append(
            f"The {test} test leaves out the seeds' own luck; the intervals are the t test's."
        )
    return notes
