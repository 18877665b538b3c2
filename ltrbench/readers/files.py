"""Opening files, whatever their compression and encoding, and the limits on their size."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from charset_normalizer import from_bytes
from xopen import xopen

from ltrbench.errors import InputError
from ltrbench.machine import free_memory

MAX_FEATURES = 20_000
MAX_LINE = 1 << 20
HEAD = 2 * MAX_LINE
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    with path.open("rb") as raw:
        try:
            with xopen(raw, "rb", threads=0) as file:
                yield file
        except MemoryError:
            raise
        except Exception as error:  # each decompressor has errors of its own
            raise InputError(
                f"{path}: The file is damaged or cut short ({error}). Copy or download it again."
            ) from None


def encoding_of(content: bytes, path: Path) -> str:
    """The first that fits. The library's own ranking can prefer Windows-1252 to valid UTF-8."""
    fitting = [m.encoding for m in from_bytes(content, threshold=20, cp_isolation=ENCODINGS)]
    if not fitting:
        raise InputError(f"{path}: The text's encoding is not one ltrbench reads. Save as UTF-8.")
    return min(fitting, key=ENCODINGS.index)


def read_utf8(path: Path) -> bytes:
    """The whole file as UTF-8, with no byte order mark."""
    with open_bytes(path) as file:
        content = file.read()
    return content if content.isascii() else as_text(content, path).encode()


def as_text(content: bytes, path: Path) -> str:
    return content.decode(encoding_of(content, path), "replace").removeprefix("\ufeff")


def map_utf8(path: Path) -> bytes | mmap.mmap:
    """As `read_utf8`, but a file that is plain ASCII is not copied."""
    with path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return content if np.frombuffer(content, np.uint8).max() < 128 else read_utf8(path)


def line_too_long(place: str) -> InputError:
    return InputError(f"{place}: A line may be {MAX_LINE:,} bytes at most. Write one row per line.")


def check_size(name: str, rows: float, features: int) -> None:
    if features > MAX_FEATURES:
        raise InputError(
            f"{name}: The data has at least {features:,} features, and the limit is "
            f"{MAX_FEATURES:,}. Keep the most useful ones."
        )
    needed, free = rows * features * 4, free_memory()
    if needed > free:
        raise InputError(
            f"{name}: About {rows:,.0f} rows × {features:,} features need {needed / 1e9:,.1f} GB "
            f"of memory, and {free / 1e9:,.1f} GB is free. Use fewer queries or features."
        )
