"""Overlapping a wait for a database with work of our own."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from smrt_diag.system.cancel import Cancellation, interruptible

T = TypeVar("T")


@contextmanager
def in_background(work: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Start `work` in a thread, and yield what waits for its result.

    Leaving the block early, by an error or Ctrl-C, stops the work's query and waits for that.
    """
    cancellation = Cancellation()
    finished = threading.Event()
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(cancellation.run(work))
        except BaseException as error:
            errors.append(error)
        finally:
            finished.set()

    def wait() -> T:
        finished.wait()
        if errors:
            raise errors[0]
        return results[0]

    with interruptible(cancellation.cancel):
        threading.Thread(target=run, daemon=True).start()
        try:
            yield wait
        finally:
            if not finished.is_set():
                cancellation.cancel()
                finished.wait()
