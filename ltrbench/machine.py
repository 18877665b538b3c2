"""The processors and memory that this process can really use, inside a container too."""

import ctypes
import gc
from contextlib import suppress
from pathlib import Path

WORTH_RELEASING = 20_000_000
_CGROUP_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)


def cpu_count() -> int:
    import loky

    return loky.cpu_count()


def set_openmp_threads(threads: int) -> None:
    """For the calling thread. XGBoost takes no more than this, and in some calls no fewer."""
    from threadpoolctl import threadpool_limits

    threadpool_limits(threads, "openmp")


def free_memory() -> int:
    import psutil

    limits = [path.read_text().strip() for path in _CGROUP_LIMITS if path.exists()]
    used = psutil.Process().memory_info().rss
    room = [int(limit) - used for limit in limits if limit.isdecimal()]
    return min([psutil.virtual_memory().available, *room])


def release_memory(cells: int) -> None:
    """After work on so many values, hand back the freed memory that allocators would keep."""
    if cells < WORTH_RELEASING:
        return
    import pyarrow

    gc.collect()
    pyarrow.default_memory_pool().release_unused()
    with suppress(AttributeError, OSError, TypeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)
