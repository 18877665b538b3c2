"""Quicker starts for the processes that are ltrbench's own: the command and its workers."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_lean = False


def start_lean() -> None:
    global _lean
    _lean = True
    # Imports make many objects and little garbage, and scanning them takes a tenth of the time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # OpenBLAS's idle threads spin, and no matrix here is large enough to gain from them.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"


def make_room_for_plug_ins() -> None:
    """Their code may want all that a library offers."""
    global _lean
    _lean = False


@contextmanager
def doing_without(*modules: str) -> Iterator[None]:
    """Hide optional modules, which a library would import for features that ltrbench never uses."""

    class Hider:
        def find_spec(self, name: str, *_: object) -> None:
            if _lean and name in modules:
                raise ModuleNotFoundError(name)

    sys.meta_path.insert(0, hider := Hider())
    try:
        yield
    finally:
        sys.meta_path.remove(hider)
