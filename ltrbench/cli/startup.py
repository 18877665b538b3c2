"""Sparing a short command the costs of importing large libraries."""

import atexit
import gc
import sys


def collect_less() -> None:
    """Imports make many objects and little garbage, and scanning them takes a tenth of the time."""
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)


def load_without_scikit_learn(backend: str) -> None:
    """The libraries import scikit-learn if it is installed, for wrappers that we never use."""
    from ltrbench.backends.registry import get_backend

    if backend in ("lightgbm", "xgboost") and "sklearn" not in sys.modules:
        sys.modules["sklearn"] = None  # type: ignore[assignment]
        try:
            get_backend(backend)
        finally:
            del sys.modules["sklearn"]
