"""Which files hold the data, and the part that each one plays."""

import re
from pathlib import Path

from ltrbench.config import DataConfig
from ltrbench.errors import InputError, listing, suggest
from ltrbench.readers.column_description import find_column_description
from ltrbench.readers.group_sizes import find_group_sizes

SPLIT_WORDS = {
    "train": {"train", "training"},
    "valid": {"vali", "valid", "validation", "val", "dev"},
    "test": {"test", "testing"},
}
_SIDE_FILE = re.compile(r"^[._]|readme|licen[cs]e|\.(query|group|cd|md|ya?ml|weight)(\.|$)", re.I)


def expand_folder(data: DataConfig) -> DataConfig:
    """Check that the files exist, and replace a folder by the files in it."""
    if not data.files:
        raise InputError("Name the data under path, train or parts.", ("path",))
    if len(data.path) == 1 and data.path[0].is_dir():
        data = data.model_copy(update={"path": []} | _files_in(data.path[0]))
    for file in data.files:
        if file.is_dir():
            raise InputError(f"{file}: This is a folder. Name the file in it.")
        if not file.exists():
            nearby = [other.name for other in file.parent.glob("*") if other.is_file()]
            advice = suggest(file.name, nearby) if nearby else "Check the path."
            raise InputError(f"{file}: There is no such file. {advice}")
        if not file.is_file():
            raise InputError(f"{file}: A pipe cannot be read twice. Save the data to a file.")
    if len({file.resolve() for file in data.files}) < len(data.files):
        raise InputError("One file is named twice. Give each part its own file.", ())
    return data


def parts_of(data: DataConfig) -> dict[str, list[Path]]:
    """The ready-made parts by name. Data that is yet to be split is one part with no name."""
    if data.parts:
        return {f"part{number}": [file] for number, file in enumerate(data.parts, 1)}
    parts = {"": data.path, "train": data.train, "valid": data.valid, "test": data.test}
    return {name: files for name, files in parts.items() if files}


def side_files(path: Path) -> list[Path]:
    """The other files that may decide how `path` is read."""
    sides = (find_group_sizes(path), find_column_description(path, has_header=False))
    return [side for side in sides if side]


def _numbered(paths: list[Path], pattern: str) -> list[Path]:
    matches = ((re.fullmatch(pattern, path.name, re.IGNORECASE), path) for path in paths)
    return [path for _, path in sorted((int(match[1]), path) for match, path in matches if match)]


def _files_in(folder: Path) -> dict[str, list[Path]]:
    entries = sorted(entry for entry in folder.iterdir() if not _SIDE_FILE.search(entry.name))
    files = [entry for entry in entries if entry.is_file()]
    if len(parts := _numbered(files, r"s(\d+)(\..*)?")) > 1:
        return {"parts": parts}
    if folds := _numbered([entry for entry in entries if entry.is_dir()], r"fold(\d+)"):
        return _rotation([_files_in(fold) for fold in folds], folds[0])

    words = {file: set(re.split(r"[^a-z]+", file.name.lower())) for file in files}
    splits = {key: [f for f in files if words[f] & names] for key, names in SPLIT_WORDS.items()}
    if len(splits["train"]) == 1 and all(len(found) < 2 for found in splits.values()):
        return splits if splits["valid"] or splits["test"] else {"path": splits["train"]}
    if len(files) == 1 or (files and all(file.suffix == ".parquet" for file in files)):
        return {"path": files}
    raise InputError(
        f"{folder}: The folder has no train and test files, parts S1, S2... or Fold1. "
        f"Name the file to read{': ' + listing(file.name for file in files) if files else ''}."
    )


def _rotation(folds: list[dict[str, list[Path]]], first: Path) -> dict[str, list[Path]]:
    """LETOR's folds rotate the same parts, each of which is one fold's test file."""
    if len(folds) == 1:
        return folds[0]

    def sizes(side: str) -> list[int]:
        return [file.stat().st_size for fold in folds for file in fold.get(side, [])]

    tests, valids = sizes("test"), sizes("valid")
    if len(tests) != len(folds) or valids != tests[-1:] + tests[:-1]:
        raise InputError(
            f"{first.parent}: These folds are not LETOR's rotation, in which each fold validates "
            f"on the previous fold's test file. Name one fold, such as {first}."
        )
    return {"parts": [fold["test"][0] for fold in folds[1:] + folds[:1]]}
