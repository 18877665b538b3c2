"""Where tasks run: in this process, or in worker processes that map one copy of the data."""

import os
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

from ltrbench.backends.job import forget_prepared
from ltrbench.dataset import Dataset
from ltrbench.experiment.tasks import Task
from ltrbench.runs.records import Record, dataset_from_record, read_record


class Executor(ABC):
    @abstractmethod
    def submit(self, task: Task) -> Future[Record]: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class InProcess(Executor):
    def __init__(self, data: Dataset, threads: int) -> None:
        self.data, self.threads = data, threads

    def submit(self, task: Task) -> Future[Record]:
        future: Future[Record] = Future()
        future.set_result(task.attempt(self.data, self.threads))
        return future

    def close(self) -> None:
        forget_prepared()


class ProcessPool(Executor):
    """Each worker has a thread here that feeds it, so that a crash costs only the task in hand.

    Processes and not threads, because LightGBM's table of gains is shared by a whole process.
    """

    def __init__(self, data_file: Path, workers: int, threads: int) -> None:
        self._data_file, self._threads = data_file, threads
        self._queues: dict[object, deque[tuple[Task, Future[Record]]]] = {}
        self._affinities: list[object] = [None] * workers
        self._processes: list[Any] = [None] * workers
        self._changed, self._closed = threading.Condition(), False
        self._feeders = [
            threading.Thread(target=self._feed, args=(slot,), daemon=True)
            for slot in range(workers)
        ]
        for feeder in self._feeders:
            feeder.start()

    def submit(self, task: Task) -> Future[Record]:
        future: Future[Record] = Future()
        with self._changed:
            self._queues.setdefault(task.affinity, deque()).append((task, future))
            self._changed.notify()
        return future

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            for process in filter(None, self._processes):
                process.terminate()
        for feeder in self._feeders:
            feeder.join()

    def _next(self, slot: int) -> tuple[Task, Future[Record]] | None:
        """Prefer a task whose bins this worker has, then one whose bins no worker has."""
        with self._changed:
            self._changed.wait_for(lambda: self._queues or self._closed)
            if self._closed:
                return None
            own = self._affinities[slot]
            affinity = min(
                self._queues, key=lambda a: (a not in (own, None), a in self._affinities)
            )
            self._affinities[slot] = affinity or own
            work = self._queues[affinity].popleft()
            if not self._queues[affinity]:
                del self._queues[affinity]
            return work

    def _feed(self, slot: int) -> None:
        pipe: Connection | None = None
        while work := self._next(slot):
            task, future = work
            try:
                pipe = pipe or self._start(slot)
                pipe.send(task)
                record = pipe.recv()
            except (EOFError, OSError) as error:
                pipe, record = None, {"failure": self._post_mortem(slot, error)}
            if not self._closed:
                future.set_result(record)
        if self._processes[slot]:
            self._processes[slot].join()

    def _start(self, slot: int) -> Connection:
        # Unlike multiprocessing's, loky's processes do not run the user's script again.
        from loky.backend import get_context

        context = get_context("loky")
        here, there = context.Pipe()
        arguments = there, self._data_file, self._threads, os.getpid()
        with self._changed:
            if self._closed:
                raise EOFError
            process = context.Process(
                target=_serve, args=arguments, env={"OPENBLAS_NUM_THREADS": "1"}
            )
            process.start()
            self._processes[slot] = process
        there.close()
        return here

    def _post_mortem(self, slot: int, error: Exception) -> str:
        if (process := self._processes[slot]) is None:
            return f"No worker could be started: {error}"
        process.join()
        self._processes[slot], code = None, process.exitcode
        cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        return f"The worker died ({cause}). If it ran out of memory, try fewer --jobs."


def _serve(pipe: Connection, data_file: Path, threads: int, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    os.dup2(2, 1)  # stdout belongs to the result
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    data = dataset_from_record(read_record(data_file))
    with suppress(EOFError, BrokenPipeError):
        while True:
            pipe.send(pipe.recv().attempt(data, threads))


def _end_with(parent: int) -> None:
    import psutil

    with suppress(psutil.Error):
        process = psutil.Process(parent)
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.3)
    os._exit(1)
