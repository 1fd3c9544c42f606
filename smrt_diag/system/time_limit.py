"""Running a statement of an in-process engine so that it can be stopped."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from smrt_diag.system.cancel import interruptible

T = TypeVar("T")

_WATCH_SECONDS = 0.5
_REPEAT_INTERRUPT_SECONDS = 0.005


def run_within(
    seconds: float,
    work: Callable[[], T],
    interrupt: Callable[[], None],
    watch: Callable[[], None] = lambda: None,
) -> T:
    """Return what `work` returns. On Ctrl-C, cancellation or after `seconds`, `interrupt` it.

    `watch` is called now and then, and may raise to stop it. The work gets a thread of its own,
    since one that is inside the engine misses Ctrl-C.
    """
    wake, done = threading.Event(), threading.Event()
    outcome: list[T | Exception] = []

    def run() -> None:
        try:
            outcome.append(work())
        except Exception as error:
            outcome.append(error)
        finally:
            done.set()
            wake.set()

    deadline = time.monotonic() + seconds
    worker = threading.Thread(target=run, daemon=True)
    with interruptible(wake.set):
        try:
            worker.start()
            while (left := deadline - time.monotonic()) > 0:
                if wake.wait(min(_WATCH_SECONDS, left)):
                    break
                watch()
        finally:
            while worker.is_alive() and not done.is_set():
                interrupt()  # which is forgotten unless a statement is running
                done.wait(_REPEAT_INTERRUPT_SECONDS)
    if isinstance(result := outcome.pop(), Exception):
        raise result
    return result
