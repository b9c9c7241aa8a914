"""The one parallel map: threads on this machine, or a Dask cluster."""

import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from deconbook.core.errors import InputError

_cluster: ContextVar[Any] = ContextVar("cluster", default=None)
_inside_task: ContextVar[bool] = ContextVar("inside_task", default=False)


def worker_count() -> int:
    """Give the number of local threads: ``$DECONBOOK_WORKERS``, or else the usable cores."""
    return int(os.environ.get("DECONBOOK_WORKERS", min(os.process_cpu_count() or 1, 8)))


@contextmanager
def use_scheduler(address: str | None) -> Iterator[None]:
    """Send the parallel work inside this block to a Dask scheduler. With no address it stays local."""
    if not address:
        yield
        return
    try:
        from dask import config
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask. Install it with: pip install distributed") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at '{address}'.") from error
    # Tasks carry their inputs by design, and Dask's advice against that is nothing a user can act on.
    with client, config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        token = _cluster.set(client)
        try:
            yield
        finally:
            _cluster.reset(token)


def inside_task() -> bool:
    """Say whether this is a task of `parallel_map`, where a further map runs serially."""
    return _inside_task.get()


@functools.lru_cache(1)
def _libraries(modules: int) -> ThreadpoolController:
    """Find the BLAS libraries, which takes milliseconds. Only an import, and so more ``modules``, brings a new one."""
    return ThreadpoolController()


def blas_threads(count: int) -> AbstractContextManager[Any]:
    """Set BLAS's threads, outside a parallel task. On small matrices and busy cores, one is many times faster."""
    return nullcontext() if inside_task() else _libraries(len(sys.modules)).limit(limits=count)


def _itself[Item](item: Item) -> Item:
    return item


def _as_task[Result](function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    context = copy_context()
    context.run(_inside_task.set, True)
    return context.run(function, *arguments)


def parallel_map[Item, Result](
    function: Callable[..., Result], items: Iterable[Item], *, seed: int | None = None, progress: str | None = None
) -> Iterator[Result]:
    """Apply a function to each item in parallel, and yield the results in order.

    Parameters
    ----------
    function
        Called as ``function(item)``, or as ``function(item, generator)`` when there is a seed.
        A map inside it runs serially.
    seed
        Each item gets its own random generator, so results do not depend on the number of workers.
    progress
        The label of a progress bar, which appears on a terminal once the work has taken a second.
    """
    calls: list[tuple[Any, ...]] = [(item,) for item in items]
    if seed is not None:
        calls = [(*call, rng) for call, rng in zip(calls, np.random.default_rng(seed).spawn(len(calls)), strict=True)]
    if inside_task():
        yield from (function(*call) for call in calls)
        return
    with ExitStack() as stack:
        client = _cluster.get()
        if client is None or len(calls) < 2:
            stack.enter_context(blas_threads(1))
            executor = ThreadPoolExecutor(worker_count())
            task = function
            stack.callback(executor.shutdown, cancel_futures=True)
        else:
            # The function may hold a whole atlas. As a task of its own it travels once, and outlives a worker.
            executor = client.get_executor(pure=False)
            task = client.submit(functools.partial(_itself, function), pure=False)
        results = executor.map(_as_task, [task] * len(calls), calls)
        yield from tqdm(results, progress, len(calls), leave=False, delay=1, disable=None if progress else True)
