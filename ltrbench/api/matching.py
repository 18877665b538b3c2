"""Which model is compared with which, and under what names."""

from collections.abc import Sequence

from ltrbench.api.sides import Side
from ltrbench.errors import InputError, listing
from ltrbench.results import Entry, Run

Match = tuple[Entry, Entry]
"""A baseline and a candidate."""


def of(sides: Sequence[Side], baseline: str | None) -> list[Match]:
    return _within(sides[0], baseline) if len(sides) == 1 else _across(sides, baseline)


def _within(side: Side, baseline: str | None) -> list[Match]:
    run = side.run
    reference = run.model(baseline or run.baseline)
    others = side.models if side.chosen else [model for model in run.models if model.rankings]
    return [
        (Entry(reference, reference.name, run), Entry(model, model.name, run))
        for model in others
        if model is not reference
    ]


def _across(sides: Sequence[Side], baseline: str | None) -> list[Match]:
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
                Entry(old, f"{labels[0]}:{old.name}", first.run),
                Entry(new, f"{label}:{new.name}", side.run),
            )
            for old, new in found
        ]
    return matches


def _labels(runs: Sequence[Run]) -> list[str]:
    """The shortest names that tell the runs apart."""
    for names in (
        [r.path.resolve().name if r.path else r.name for r in runs],
        [str(r.path) for r in runs],
    ):
        if len(set(names)) == len({run.path.resolve() if run.path else id(run) for run in runs}):
            return names
    return [f"run{number}" for number in range(1, len(runs) + 1)]
