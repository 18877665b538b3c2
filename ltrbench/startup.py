"""Quicker starts for the processes that are ltrbench's own: the command and its workers."""

import atexit
import gc
import sys


def start_lean() -> None:
    # Imports make many objects and little garbage, and scanning them takes a tenth of the time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # LightGBM and XGBoost import scikit-learn if they find it, for wrappers that we never use.
    sys.modules.setdefault("sklearn", None)  # type: ignore[arg-type]


def allow_scikit_learn() -> None:
    if sys.modules.get("sklearn", sys) is None:
        del sys.modules["sklearn"]
