"""Compare learning-to-rank experiments, and stop a worse ranker in CI."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Loaded on first use, so that `ltrbench --help` imports no numeric library.
_HOMES = {
    "Dataset": "dataset",
    "InputError": "errors",
    "ablate": "api.ablate",
    "compare": "api.compare",
    "evaluate": "api.evaluate",
    "export_model": "api.export",
    "gate": "api.gate",
    "inspect": "api.inspect",
    "load": "api.load",
    "load_model": "api.model",
    "read_run": "api.sides",
    "run": "api.run",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from ltrbench.api.ablate import ablate as ablate
    from ltrbench.api.compare import compare as compare
    from ltrbench.api.evaluate import evaluate as evaluate
    from ltrbench.api.export import export_model as export_model
    from ltrbench.api.gate import gate as gate
    from ltrbench.api.inspect import inspect as inspect
    from ltrbench.api.load import load as load
    from ltrbench.api.model import load_model as load_model
    from ltrbench.api.run import run as run
    from ltrbench.api.sides import read_run as read_run
    from ltrbench.dataset import Dataset as Dataset
    from ltrbench.errors import InputError as InputError


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ltrbench' has no attribute {name!r}")
    return getattr(import_module(f"ltrbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
