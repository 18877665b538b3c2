"""Compare learning-to-rank experiments, and stop a worse ranker in CI."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Loaded on first use, so that `ltrbench --help` imports no numeric library.
_HOMES = {
    "Dataset": "dataset",
    "InputError": "errors",
    "load": "api.load",
    "run": "api.run",
}
__all__ = ["Dataset", "InputError", "load", "run"]

if TYPE_CHECKING:
    from ltrbench.api.load import load
    from ltrbench.api.run import run
    from ltrbench.dataset import Dataset
    from ltrbench.errors import InputError


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ltrbench' has no attribute {name!r}")
    return getattr(import_module(f"ltrbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
