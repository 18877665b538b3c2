"""From the `split` section and the data's own parts to folds."""

from dataclasses import replace

import numpy as np

from ltrbench.config import SplitConfig
from ltrbench.dataset import Dataset, matches
from ltrbench.errors import InputError, under
from ltrbench.splits import Fold, Lineup, holdout, rotate, too_few, without_later_groups

MOST_QUERIES_FOR_FOLDS = 5_000
USUAL_FOLDS, USUAL_SHARE = 5, 0.15


def resolve_split(split: SplitConfig, data: Dataset) -> SplitConfig:
    """The split with its defaults written out."""
    parts, filled = data.part_names, dict[str, float]()
    rotates = "part1" in parts
    for key in ("folds", "test", "valid"):
        decided = key in parts or (key == "folds" and parts) or (key == "test" and rotates)
        if decided and getattr(split, key):
            raise InputError(
                "The data comes in ready-made parts, which decide this. Remove it, or list the "
                "files under data.path to split them afresh.",
                ("split", key),
            )
    if "valid" in parts and split.valid == 0:
        raise InputError(
            "The data has a validation file. Remove one or the other.", ("split", "valid")
        )
    if rotates and split.time:
        raise InputError(
            "Rotating parts cannot be split by time. Use data.path.", ("split", "time")
        )

    if (
        not (parts or split.folds or split.test or split.time)
        and data.n_queries <= MOST_QUERIES_FOR_FOLDS
    ):
        filled["folds"] = USUAL_FOLDS
    turns = len(parts) if rotates else split.folds or filled.get("folds")
    if not (turns or split.test or "test" in parts):
        filled["test"] = USUAL_SHARE
    if split.valid is None and "valid" not in parts and (turns or 0) < 3:
        rest = 1 - (1 / turns if turns else split.test or 0)
        filled["valid"] = min(USUAL_SHARE, round(rest / 3, 4))
    with under("split"):
        return SplitConfig.model_validate(
            split.model_dump(exclude_unset=True) | filled | {"seed": split.seed}
        )


def make_folds(split: SplitConfig, data: Dataset) -> list[Fold]:
    """`split` must be resolved."""
    with under("split"):
        lineup = Lineup.of(data, split.seed, split.time, split.group)
    parts = {
        name: np.flatnonzero(data.parts == index) for index, name in enumerate(data.part_names)
    }
    if "part1" in parts:
        folds = rotate(list(parts.values()), lineup, split.valid)
    elif split.folds:
        cuts = lineup.cut([1 / split.folds] * (split.folds - 1))
        if not all(map(len, cuts)):
            raise too_few(data, "test")
        folds = [replace(f, train=np.sort(f.train)) for f in rotate(cuts, lineup, split.valid)]
    else:
        folds = [
            holdout(
                lineup, parts.get("valid", split.valid or 0.0), parts.get("test", split.test or 0.0)
            )
        ]

    if split.time and split.group and all(len(fold.train) for fold in folds):
        folds = [without_later_groups(f, data.column(split.group).astype(str)) for f in folds]
    for name, wanted in split.test_where.items():
        with under("split", "test_where", name):
            chosen = matches(data.column(name), wanted)
            folds = [replace(fold, test=fold.test[chosen[fold.test]]) for fold in folds]
            folds = [fold for fold in folds if len(fold.test)]
            if not folds:
                raise InputError("No test query matches. Check the values against the data.")
    for fold in folds:
        _check(fold, split, data)
    return folds


def _check(fold: Fold, split: SplitConfig, data: Dataset) -> None:
    sides = {"training": fold.train, "test": fold.test}
    for side, queries in (sides | ({} if split.valid == 0 else {"validation": fold.valid})).items():
        if not len(queries):
            raise too_few(data, side)
    if split.group and data.part_names:
        groups = data.column(split.group).astype(str)
        if len(shared := np.intersect1d(groups[fold.test], groups[np.r_[fold.train, fold.valid]])):
            raise InputError(
                f"The ready-made parts put the group {str(shared[0])!r} on both sides. List the "
                "files under data.path to split them afresh.",
                ("split", "group"),
            )
