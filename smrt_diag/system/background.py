"""Overlapping a wait for a database with work of our own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from smrt_diag.system.cancel import Cancellation, interruptible
from smrt_diag.system.worker import Worker

T = TypeVar("T")


@contextmanager
def in_background(work: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Start `work` in a thread, and yield a function that waits for its result.

    Leaving the block early, by an error or Ctrl-C, stops the work's query and waits for that.
    """
    cancellation = Cancellation()
    worker = Worker(lambda: cancellation.run(work))
    with interruptible(cancellation.cancel):
        worker.start()
        try:
            yield worker.result
        finally:
            if not worker.finished.is_set():
                cancellation.cancel()
                worker.finished.wait()
