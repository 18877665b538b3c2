"""Reading data, and finding the config that a call means."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ltrbench.config import Config, ConfigSource, DataConfig, is_config_file
from ltrbench.config.data import FILE_KEYS, without_files
from ltrbench.dataset import Dataset
from ltrbench.errors import InputError, under
from ltrbench.readers.layout import expand_folder, side_files
from ltrbench.runs.cache import Cache, key_of
from ltrbench.runs.files import file_digest

if TYPE_CHECKING:
    import pandas as pd

Location: TypeAlias = str | os.PathLike[str]
DataLike: TypeAlias = "Location | Sequence[Location] | pd.DataFrame | Dataset"
ConfigLike: TypeAlias = "DataLike | Mapping[str, Any] | Config"
Overrides: TypeAlias = Mapping[str, Any] | Sequence[str]
_NOT_FOR_READING = {*FILE_KEYS, "ignore", "trust", "copied_queries"}


def load(path: DataLike, **options: Any) -> Dataset:
    """Read a file, a list of files, a folder or a DataFrame.

    `options` are the keys of a config's `data` section, such as `query`, `label` and `ignore`.
    """
    request = Request.of(path, columns=options)
    with request.source.blame():
        return request.read(request.source.build())


@dataclass(frozen=True)
class Request:
    """A config, and the rows to use in place of its files, if any."""

    source: ConfigSource
    rows: "pd.DataFrame | Dataset | None" = None

    @classmethod
    def of(
        cls,
        config: ConfigLike,
        data: "DataLike | None" = None,
        overrides: Overrides = (),
        columns: Mapping[str, Any] | None = None,
    ) -> "Request":
        """`config` may be data, which then gets the built-in line-up."""
        if isinstance(config, Config):
            source = ConfigSource(config.model_dump(exclude_unset=True))
        elif isinstance(config, Mapping):
            source = ConfigSource(dict(config))
        elif isinstance(config, str | os.PathLike) and is_config_file(Path(config)):
            source = ConfigSource.read(Path(config))
        else:
            source, data = ConfigSource({}), config
        if isinstance(data, str | os.PathLike | list | tuple):
            files = [data] if isinstance(data, str | os.PathLike) else data
            source.values = source.values | {"data": _with_files(source, files)}
            data = None
        for key, value in (columns or {}).items():
            if value is not None and value not in ([], ()):
                source.set(f"data.{key}", value)
        for key in overrides:
            if isinstance(overrides, Mapping):
                source.set(key, overrides[key])
            else:
                source.set_text(key)
        return cls(source, data)

    def read(
        self,
        config: Config,
        cache: Cache | None = None,
        meanwhile: Callable[[int], None] | None = None,
    ) -> Dataset:
        """`meanwhile` is told the files' size if they have to be parsed, to start other work."""
        if isinstance(self.rows, Dataset):
            with under("data"):
                return _with_options(self.rows, config.data)

        def parse() -> Dataset:
            from ltrbench.readers.reader import Reader  # slow to import, and a cache hit needs none

            return Reader(config.data, self.rows).dataset(config.query_columns)

        if cache is None or self.rows is not None:
            return parse()
        with under("data"):
            options = expand_folder(config.data)
        files = [file for path in options.files for file in (path, *side_files(path))]
        key = key_of(
            "data", options.model_dump(), config.query_columns, list(map(file_digest, files))
        )
        before = _stamps(files)

        def parse_unchanged() -> Dataset:
            if meanwhile:
                meanwhile(sum(size for size, _ in before))
            data = parse()
            if _stamps(files) != before:
                raise InputError(f"{files[0]}: The data changed while it was read. Run again.")
            return data

        return cache.dataset(key, parse_unchanged)


def _with_options(data: Dataset, options: DataConfig) -> Dataset:
    """A dataset has been read already: features can be dropped, but nothing read differently."""
    for key, value in options.model_dump(exclude_defaults=True, exclude=_NOT_FOR_READING).items():
        if str(value).casefold() != data.roles.get(key, "").casefold():
            raise InputError("The Dataset is read already. Give this to ltrbench.load.", (key,))
    ignored = {str(name).casefold() for name in options.ignore}
    kept = [name for name in data.feature_names if name.casefold() not in ignored]
    return data if len(kept) == len(data.feature_names) else data.with_only(kept)


def _with_files(source: ConfigSource, files: Sequence[Location]) -> dict[str, Any]:
    paths = [Path(file).absolute() if source.path else Path(file) for file in files]
    return without_files(source.values.get("data") or {}) | {"path": paths}


def _stamps(files: Sequence[Path]) -> list[tuple[int, int]]:
    return [(stat.st_size, stat.st_ctime_ns) for stat in map(Path.stat, files)]
