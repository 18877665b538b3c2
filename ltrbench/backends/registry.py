"""Backends by name: the built-in ones, and other packages' entry points."""

import inspect
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from ltrbench.backends.base import Backend
from ltrbench.errors import InputError, suggest
from ltrbench.startup import doing_without, make_room_for_plug_ins

BUILT_IN = {
    "lightgbm": "ltrbench.backends.lightgbm:LightGBM",
    "xgboost": "ltrbench.backends.xgboost:XGBoost",
    "catboost": "ltrbench.backends.catboost:CatBoost",
    "neural": "ltrbench.backends.neural:Neural",
    "formula": "ltrbench.backends.formula:Formula",
}
UNUSED_BY = dict.fromkeys(("lightgbm", "xgboost"), ("sklearn", "pandas"))
GROUP = "ltrbench.backends"


@cache
def entry_point(name: str) -> metadata.EntryPoint:
    if name in BUILT_IN:
        return metadata.EntryPoint(name, BUILT_IN[name], GROUP)
    make_room_for_plug_ins()
    plug_ins = metadata.entry_points(group=GROUP)
    if name not in plug_ins.names:
        advice = suggest(name, [*BUILT_IN, "auto", *plug_ins.names])
        raise InputError(f"There is no backend {name!r}. {advice}", ("backend",))
    return plug_ins[name]


@cache
def get_backend(name: str) -> Backend:
    point = entry_point(name)
    try:
        with doing_without(*UNUSED_BY.get(name, ())):
            return point.load()()
    except Exception as error:
        if "libgomp" not in str(error) and "libomp" not in str(error):
            raise
        raise InputError(
            f"{name} needs the OpenMP library, which is missing. Install it with "
            "`apt-get install libgomp1` (Debian, Ubuntu), `dnf install libgomp` (Fedora) or "
            "`brew install libomp` (macOS)."
        ) from None


@cache
def library_version(name: str) -> str | None:
    """Read without importing the library."""
    for distribution in (name, f"{name}-cpu"):
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(distribution)
    return None


@cache
def backend_version(name: str) -> str | None:
    """Changes whenever the backend might train another model."""
    if name in BUILT_IN:
        return library_version(name if name not in ("neural", "formula") else "numpy")
    distribution = entry_point(name).dist
    source = Path(inspect.getfile(type(get_backend(name)))).read_text(errors="replace")
    return f"{distribution and distribution.version}\n{source}"
