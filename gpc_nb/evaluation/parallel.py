"""Run jobs in local threads, or on a Dask cluster."""

import ctypes
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Executor, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import Any

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from gpc_nb.errors import InputError
from gpc_nb.progress import PROGRESS_CALLBACK, create_progress_bar

#: Additional threads would mostly wait for the global interpreter lock.
MAX_THREAD_COUNT = 8
PROGRESS_INTERVAL_S = 0.5


@contextmanager
def _restore_warning_filters() -> Iterator[None]:
    """Restore the warning filters, which scikit-learn clears and resets for each tree in each thread.

    The resulting race raises a spurious warning that the filters are empty, which is suppressed.
    """
    with warnings.catch_warnings():
        show_warning = warnings.showwarning

        def show_unless_spurious(message: Warning | str, *args: Any, **kwargs: Any) -> None:
            if "sklearn.utils.parallel.delayed" not in str(message):
                show_warning(message, *args, **kwargs)

        warnings.showwarning = show_unless_spurious
        yield


class _InterruptibleThreadPool(ThreadPoolExecutor):
    """A thread pool whose running jobs stop when its `with` block raises an exception.

    Python delivers an interrupt to the main thread only. Raising it in the workers too stops any estimator,
    without a check in its training loop.
    """

    def __init__(self) -> None:
        super().__init__(min(cpu_count(), MAX_THREAD_COUNT))
        self.busy_thread_ids: set[int] = set()
        self.is_interrupted = False
        self.lock = threading.Lock()

    def run_job[T](self, job: Callable[[], T], report_progress: Callable[[float], None]) -> T:
        """Run `job` in the calling worker thread."""
        try:
            with self.lock:
                if self.is_interrupted:
                    raise KeyboardInterrupt
                self.busy_thread_ids.add(threading.get_ident())
            with PROGRESS_CALLBACK.set(report_progress):
                return job()
        finally:
            with self.lock:
                self.busy_thread_ids.discard(threading.get_ident())

    def __exit__(self, *exception_info: Any) -> None:
        with self.lock:
            self.is_interrupted = True
            for thread_id in self.busy_thread_ids:
                interrupt = ctypes.py_object(KeyboardInterrupt)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread_id), interrupt)
        self.shutdown(cancel_futures=True)


@contextmanager
def _create_executor(scheduler: str | None) -> Iterator[Executor]:
    if scheduler is None:
        # Threads, because batched training releases the interpreter lock, and processes start slowly.
        with _restore_warning_filters(), threadpool_limits(1), _InterruptibleThreadPool() as pool:
            yield pool
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=10)
    except (ImportError, OSError, ValueError) as error:
        raise InputError(
            f"scheduler={scheduler!r} requires the dask extra and a running cluster: {error}"
        ) from error
    with client:
        yield client.get_executor(pure=False)


def run_in_parallel[T](jobs: Sequence[Callable[[], T]], scheduler: str | None) -> list[T]:
    """Return each job's result, and show the progress. An interrupt or a failed job stops all jobs."""
    completed_fractions = [0.0] * len(jobs)
    with (
        _create_executor(scheduler) as executor,
        create_progress_bar("Fitting", total=len(jobs)) as progress_bar,
    ):
        if isinstance(executor, _InterruptibleThreadPool):
            jobs = [
                partial(executor.run_job, job, partial(completed_fractions.__setitem__, index))
                for index, job in enumerate(jobs)
            ]
        futures = [executor.submit(job) for job in jobs]
        pending = set(futures)
        while pending:
            finished, pending = wait(pending, PROGRESS_INTERVAL_S, FIRST_EXCEPTION)
            for future in finished:
                future.result()
            pending_progress = sum(
                fraction
                for fraction, future in zip(completed_fractions, futures, strict=True)
                if future in pending
            )
            progress_bar.update(len(jobs) - len(pending) + pending_progress - progress_bar.n)
        return [future.result() for future in futures]


def map_in_threads[T, U](function: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """Apply `function` to `items` on all cores, or in this thread if it is already one of several workers."""
    if len(items) < 2 or threading.current_thread() is not threading.main_thread():
        return [function(item) for item in items]
    return run_in_parallel([partial(function, item) for item in items], None)
