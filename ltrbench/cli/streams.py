"""Standard streams whose readers may leave, without changing the work or the exit code."""

import os
import sys
from typing import Any


def guard_streams() -> None:
    """Typer and rich answer a broken pipe with exit code 1, which here means a regression."""
    sys.stdout = _Guarded(sys.stdout, BrokenPipeError)
    sys.stderr = _Guarded(sys.stderr, OSError)


class _Guarded:
    def __init__(self, stream: Any, harmless: type[OSError]) -> None:
        self._stream: Any = stream or open(os.devnull, "w")  # noqa: PTH123, SIM115
        self._stream.reconfigure(errors="backslashreplace")
        self._harmless = harmless

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if not isinstance(error, self._harmless):
                raise
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
