"""Choosing between processes and threads, from the size of the work and of the machine."""

from ltrbench.backends.registry import BUILT_IN
from ltrbench.config import Config
from ltrbench.dataset import Dataset
from ltrbench.experiment.executors import Executor, InProcess, ProcessPool
from ltrbench.machine import cpu_count, free_memory
from ltrbench.runs.cache import Cache

CELLS_PER_THREAD = 5_000_000
"""A fit on fewer feature values than this gains little from another thread."""
WORTH_A_POOL = 5_000_000
"""Feature values over all fits, below which starting workers costs more than it saves."""
SMALLEST_FIT = 100_000
WORKER_BYTES, BYTES_PER_CELL = 400_000_000, 10


def plan_workers(cells: int, fits: int, jobs: int | None) -> tuple[int, int]:
    """How many worker processes, and how many threads in each."""
    cpus = cpu_count()
    if jobs is None:
        useful_threads = min(max(cells // CELLS_PER_THREAD, 1), 8)
        fitting = free_memory() // (WORKER_BYTES + BYTES_PER_CELL * cells)
        jobs = min(cpus // useful_threads, fitting)
    workers = max(min(jobs, fits), 1)
    return workers, max(min(cpus // workers, 4 * cells // CELLS_PER_THREAD + 1), 1)


def backends_of(config: Config) -> set[str]:
    named = {model.backend for model in config.models.values()}
    return named - {"auto"} | ({"lightgbm", "neural"} if "auto" in named else set())


def local_executor(
    config: Config, data: Dataset, folds: int, cache: Cache, jobs: int | None, pool: ProcessPool
) -> Executor:
    settings = sum(
        model.tune.trials if model.tune else 6 if model.backend == "auto" else len(model.points())
        for model in config.models.values()
    )
    cells, fits = data.features.size, settings * folds * len(config.seed_list)
    # A plug-in gets a worker whatever the size, in case it crashes.
    small = max(cells, SMALLEST_FIT) * fits < WORTH_A_POOL and backends_of(config) <= set(BUILT_IN)
    if jobs != 1 and (jobs or not small) and (file := cache.file_of(data)):
        return pool.open(file, *plan_workers(cells, fits, jobs))
    return InProcess(data, plan_workers(cells, fits, 1)[1])
