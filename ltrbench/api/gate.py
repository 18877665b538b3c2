"""May this model ship?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ltrbench.api.gate_sides import on_split_of, open_baseline, open_candidate, unchecked_changes
from ltrbench.api.load import ConfigLike, Location, Overrides
from ltrbench.api.run import run_request
from ltrbench.api.session import Resources
from ltrbench.api.sides import changes, description, metric_names, slicings
from ltrbench.config import ConfigSource
from ltrbench.errors import InputError, counted, listing
from ltrbench.metrics import mean_of
from ltrbench.results import Floor, GateResult, Run
from ltrbench.runs.baseline import Baseline, check_replaceable, write_baseline
from ltrbench.stats import gate as verdicts
from ltrbench.stats.compare import DEFAULT_MARGIN
from ltrbench.stats.pairing import NotComparableError, Pair, averaged, caveats
from ltrbench.stats.slices import slices_of


@dataclass(frozen=True)
class Rules:
    """What a gate checks."""

    models: Sequence[str] = ()
    metrics: Sequence[str] = ()
    margin: float = DEFAULT_MARGIN
    margins: Mapping[str, float] = field(default_factory=dict)
    floors: Mapping[str, float] = field(default_factory=dict)
    allow_inconclusive: bool = False
    by: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not all(0 <= margin < np.inf for margin in (self.margin, *self.margins.values())):
            raise InputError("A margin must be a number, 0 or more, such as 0.01.")
        if not np.isfinite(list(self.floors.values())).all():
            raise InputError("A floor must be a number, as in ndcg@10=0.65.")

    def margins_for(self, primary: str) -> dict[str, float]:
        metrics = [*(self.metrics or [primary]), *self.margins]
        return {metric: self.margins.get(metric, self.margin) for metric in metrics}


def gate(
    candidate: "Run | ConfigLike",
    baseline: Run | Location,
    *,
    margin: float | Mapping[str, float] = DEFAULT_MARGIN,
    metrics: str | Sequence[str] = (),
    models: str | Sequence[str] = (),
    floors: Mapping[str, float] | None = None,
    by: str | Sequence[str] = (),
    accept: bool = False,
    allow_inconclusive: bool = False,
    overrides: Overrides = (),
) -> GateResult:
    """Check a run or a config against a baseline file, a run or a config.

    The result is true only if the gate passed. With `accept`, write the baseline file instead.
    `by` names slices, any one of which can fail the gate by regressing.
    """
    margins = margin if isinstance(margin, Mapping) else {}
    rules = Rules(
        [models] if isinstance(models, str) else models,
        metric_names(metrics),
        DEFAULT_MARGIN if isinstance(margin, Mapping) else margin,
        by_metric(margins),
        by_metric(floors or {}),
        allow_inconclusive,
        [by] if isinstance(by, str) else by,
    )
    return run_gate(candidate, baseline, rules, accept, Resources(), overrides)


def by_metric(values: Mapping[str, float]) -> dict[str, float]:
    return {metric: value for names, value in values.items() for metric in metric_names(names)}


def run_gate(
    candidate: "Run | ConfigLike",
    baseline: Run | Location,
    rules: Rules,
    accept: bool,
    resources: Resources,
    overrides: Overrides = (),
    out: Path | None = None,
) -> GateResult:
    """A candidate that has to be trained is saved only if `out` is given."""
    if accept:
        if isinstance(baseline, Run):
            raise InputError("To accept a baseline, name the file to write.")
        check_replaceable(Path(baseline))
    reference, chosen = (None, None) if accept else open_baseline(baseline)
    side = open_candidate(candidate, resources, overrides, out, rules.by)
    run = side.run
    rules = replace(rules, models=[side.chosen] if side.chosen else rules.models)
    notes = unchecked_changes(run, reference) if isinstance(reference, ConfigSource) else ()
    if isinstance(reference, ConfigSource) and not run.failures:
        reference = run_request(on_split_of(run, reference), resources, save=False)
        # It trains by its own rules, and is then measured by the candidate's.
        reference = replace(reference, ruler=run.ruler, primary=run.primary)

    result = GateResult(
        convention=run.ruler.convention,
        verdict="",
        message="",
        allow_inconclusive=rules.allow_inconclusive,
        notes=notes,
    )
    failures = run.failures | (reference.failures if isinstance(reference, Run) else {})
    if failures:
        message = " ".join(f"{name} failed. {reason}" for name, reason in failures.items())
        return replace(result, verdict="failed", message=message)
    if reference is None:
        assert not isinstance(baseline, Run)
        return _accept(run, Path(baseline), rules, result)
    if isinstance(reference, Run):
        wanted = (
            [chosen]
            if chosen
            else [m.name for m in reference.models if m.named or m.name in rules.models]
        )
        reference = _baseline_of(reference, wanted, list(rules.margins_for(reference.primary)))
    assert isinstance(reference, Baseline)
    try:
        return _check(
            run,
            reference,
            _matches(run, reference, rules.models, chosen, side.chosen),
            rules,
            result,
        )
    except NotComparableError as error:
        moved = [
            line for line in changes(reference.description, run, []) if line.startswith("split")
        ]
        message = (
            f"{error}{''.join(f' Changed {line}.' for line in moved)} If that is meant, write a "
            "new baseline with --accept, or give the old config as --baseline to retrain it."
        )
        return replace(result, verdict="not_comparable", message=message)


def _baseline_of(run: Run, names: Sequence[str], metrics: Sequence[str]) -> Baseline:
    models = tuple(averaged(run.model(name).evidence(metrics, run.ruler)) for name in names)
    return Baseline(run.primary, description(run), models)


def _accept(run: Run, path: Path, rules: Rules, result: GateResult) -> GateResult:
    margins = rules.margins_for(run.primary)
    names = rules.models or [model.name for model in run.models if model.named]
    floors = _floors(run, names, rules)
    if not all(floor.holds for floor in floors):
        message = verdicts.overall([], floors)[1] + " No baseline was written."
        return replace(result, verdict="regression", message=message, floors=floors)
    baseline = _baseline_of(run, names, list(dict.fromkeys([*run.metrics, *margins])))
    write_baseline(baseline, path)
    notes = []
    for metric, margin in margins.items():
        needed = max(verdicts.resolvable_margin(model, metric) for model in baseline.models)
        if needed > margin:
            notes.append(
                f"With {counted(run.queries, 'test query')}, too few for a margin of {margin:g} "
                f"{metric.upper()}, harmless changes will often be inconclusive. They can resolve "
                f"about {needed:.3f}: widen --margin, or add queries, folds or seeds."
            )
    message = f"Wrote {path}: {listing(names)} on {counted(run.queries, 'query')}."
    return replace(result, verdict="accepted", message=message, floors=floors, notes=tuple(notes))


def _matches(
    run: Run, baseline: Baseline, wanted: Sequence[str], chosen: str | None, chosen_here: str | None
) -> list[tuple[str, str]]:
    """Pairs of names, baseline's first. Different names pair only where the user picked one."""
    old, new = [model.name for model in baseline.models], [model.name for model in run.models]
    only = chosen or (
        old[0] if len(old) == 1 and (chosen_here or not baseline.description["configs"]) else None
    )
    if chosen and not wanted:
        wanted = [chosen] if chosen in new else [model.name for model in run.models if model.named]
    matches = [(only or name, name) for name in wanted] or [(name, name) for name in old]
    for side, names, have in (
        ("baseline", [m[0] for m in matches], old),
        ("candidate", [m[1] for m in matches], new),
    ):
        if missing := [name for name in names if name not in have]:
            raise NotComparableError(
                f"The model {listing(map(repr, missing))} is missing from the {side}, which has "
                f"{listing(have)}. RUN:MODEL pairs models with different names."
            )
    return matches


def _check(
    run: Run, baseline: Baseline, matches: list[tuple[str, str]], rules: Rules, result: GateResult
) -> GateResult:
    margins, old = (
        rules.margins_for(baseline.primary),
        {model.name: model for model in baseline.models},
    )
    metrics = list(margins)
    pairs = [Pair.of(old[a], run.model(b).evidence(metrics), metrics) for a, b in matches]
    checks, floors = verdicts.check(pairs, margins), _floors(run, [b for _, b in matches], rules)
    sliced = verdicts.check_slices(slices_of(pairs, slicings(rules.by, [run])), margins)
    verdict, message = verdicts.overall(checks, floors, sliced)
    bias = [finding.message for finding in run.findings if finding.code == "position_bias"]
    failing = {entry.candidate for entry in checks if entry.verdict != "pass"}
    return replace(
        result,
        verdict=verdict,
        message=message,
        comparisons=tuple(checks),
        slices=tuple(sliced),
        floors=floors,
        changes=tuple(changes(baseline.description, run, matches)),
        movers=tuple(m for p in pairs if p.candidate.name in failing for m in p.movers(metrics[0])),
        notes=(*result.notes, *caveats(pairs), *bias, *verdicts.unsettled(sliced)),
    )


def _floors(run: Run, names: Sequence[str], rules: Rules) -> tuple[Floor, ...]:
    sides = [run.model(name).evidence(list(rules.floors)) for name in names]
    return tuple(
        Floor(side.name, metric, minimum, mean_of(side.values[metric].mean(axis=0), side.weights))
        for side in sides
        for metric, minimum in rules.floors.items()
    )
