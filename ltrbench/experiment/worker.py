"""A worker process, from both sides of its pipe. This module imports little, to start quickly."""

import os
import signal
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from ltrbench.machine import set_openmp_threads
from ltrbench.startup import start_lean


class Worker:
    """Starts at once, and loads the backends' libraries while it waits for its first task."""

    def __init__(self, backends: Collection[str]) -> None:
        # Unlike multiprocessing's, loky's processes do not run the user's script again.
        from loky.backend import get_context

        context = get_context("loky")
        self._pipe, there = context.Pipe()
        self._process = context.Process(target=_serve, args=(there, sorted(backends), os.getpid()))
        self._process.start()
        there.close()

    def attempt(self, task: object, data_file: Path, threads: int) -> dict[str, Any] | None:
        """The task's result, or None if the worker died."""
        with suppress(EOFError, OSError):
            self._pipe.send((task, data_file, threads))
            return self._pipe.recv()
        return None

    def kill(self) -> None:
        self._process.terminate()

    def cause_of_death(self) -> str:
        self._process.join()
        code = self._process.exitcode
        return str(signal.strsignal(-code)) if code < 0 else f"exit status {code}"


def _serve(pipe: Connection, backends: list[str], parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    os.dup2(2, 1)  # stdout belongs to the result
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    start_lean()
    from ltrbench.backends.registry import BUILT_IN, get_backend
    from ltrbench.metrics.kernels import load_kernels
    from ltrbench.runs.records import dataset_from_record, read_record

    # Plug-ins first, since they may want scikit-learn. A failure here recurs in the first task.
    for name in sorted(backends, key=BUILT_IN.__contains__):
        with suppress(Exception):
            get_backend(name)
    load_kernels()
    data = None
    with suppress(EOFError, BrokenPipeError):
        while True:
            task, data_file, threads = pipe.recv()
            if data is None:
                data = dataset_from_record(read_record(data_file))
                set_openmp_threads(threads)
            pipe.send(task.attempt(data, threads))


def _end_with(parent: int) -> None:
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(parent)
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.3)
    os._exit(1)
