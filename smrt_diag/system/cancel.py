"""Stopping a call's running query or child process from another thread."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from smrt_diag.errors import CancelledError

T = TypeVar("T")

_current: ContextVar["Cancellation | None"] = ContextVar("cancellation", default=None)


class Cancellation:
    """The means to cancel a call: one thread passes it to `run`, and another calls `cancel`."""

    def __init__(self) -> None:
        self.cancelled = False
        self.lock = threading.RLock()
        self.interrupts: list[Callable[[], object]] = []

    def run(self, call: Callable[[], T]) -> T:
        """Return the result of `call`, whose `interruptible` blocks obey this cancellation."""
        token = _current.set(self)
        try:
            return call()
        finally:
            _current.reset(token)

    def cancel(self) -> None:
        """Interrupt what the call is waiting for, and keep it from starting another wait."""
        with self.lock:
            self.cancelled = True
            for interrupt in self.interrupts:
                interrupt()


@contextmanager
def interruptible(interrupt: Callable[[], object]) -> Iterator[None]:
    """Mark a block that waits, and that `interrupt` can end from another thread.

    Raises `CancelledError` if the current call is cancelled before or during the block.
    """
    cancellation = _current.get()
    if cancellation is None:
        yield
        return
    with cancellation.lock:
        if cancellation.cancelled:
            raise CancelledError("the call was cancelled")
        cancellation.interrupts.append(interrupt)
    try:
        yield
    finally:
        with cancellation.lock:
            cancellation.interrupts.remove(interrupt)
        if cancellation.cancelled:
            raise CancelledError("the call was cancelled") from None
