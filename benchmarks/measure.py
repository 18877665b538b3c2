"""Timing whole processes and single calls, with the contenders taking turns."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import psutil

from benchmarks.inputs import ROOT

LTRBENCH = [sys.executable, "-m", "ltrbench"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float = 0
    output: object = None

    def __str__(self):
        return f"{self.seconds:.3g} s" + f", {self.megabytes:,.0f} MB" * bool(self.megabytes)


def peer(name, *arguments):
    return [sys.executable, ROOT / f"benchmarks/peers/{name}.py", *arguments]


def process(*commands, cache=None):
    """The commands in turn, in an empty folder and by default with an empty cache.

    Memory is the peak of the summed proportional set sizes, in which shared pages count once.
    """
    peak, ended = 0, threading.Event()

    def watch():
        nonlocal peak
        while not ended.wait(0.25):
            with suppress(psutil.Error):
                family = psutil.Process().children(recursive=True)
                peak = max(peak, sum(member.memory_full_info().pss for member in family))

    with TemporaryDirectory() as folder:
        environment = os.environ | {"LTRBENCH_CACHE": str(cache or f"{folder}/cache")}
        threading.Thread(target=watch).start()
        start = perf_counter()
        for command in commands:
            done = subprocess.run(
                list(map(str, command)), cwd=folder, env=environment, capture_output=True, text=True
            )
            if done.returncode:
                ended.set()
                raise RuntimeError(done.stderr)
        seconds = perf_counter() - start
        ended.set()
    return Cost(seconds, peak / 1e6, done.stdout)


def call(function):
    start = perf_counter()
    output = function()
    return Cost(perf_counter() - start, output=output)


def in_turns(contenders, repeats):
    """Each contender's median cost. Taking turns spreads a noisy machine's moods evenly."""
    rounds = [[contender() for contender in contenders] for _ in range(repeats)]
    return [
        Cost(median(c.seconds for c in costs), median(c.megabytes for c in costs), costs[-1].output)
        for costs in zip(*rounds, strict=True)
    ]


def report(what, ours, theirs, target):
    print(
        f"| {what} | {ours} | {theirs} | {theirs.seconds / ours.seconds:.2f}× | {target} |",
        flush=True,
    )
