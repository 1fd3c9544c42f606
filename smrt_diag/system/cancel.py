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
    """Held by whoever may cancel a call."""

    def __init__(self) -> None:
        self.cancelled = False
        self.lock = threading.RLock()
        self.interrupts: list[Callable[[], object]] = []

    def run(self, call: Callable[[], T]) -> T:
        token = _current.set(self)
        try:
            return call()
        finally:
            _current.reset(token)

    def cancel(self) -> None:
        with self.lock:
            self.cancelled = True
            for interrupt in self.interrupts:
                interrupt()


@contextmanager
def interruptible(interrupt: Callable[[], object]) -> Iterator[None]:
    """Call `interrupt` if the current call is cancelled in this block, then raise."""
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
