"""Running a statement of an in-process engine so that it can be stopped."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from smrt_diag.system.cancel import interruptible
from smrt_diag.system.worker import Worker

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
    stop_waiting = threading.Event()
    worker = Worker(work, on_finish=stop_waiting.set)
    deadline = time.monotonic() + seconds
    with interruptible(stop_waiting.set):
        try:
            worker.start()
            while (seconds_left := deadline - time.monotonic()) > 0:
                if stop_waiting.wait(min(_WATCH_SECONDS, seconds_left)):
                    break
                watch()
        finally:
            # An engine forgets an interrupt that comes between two statements, so repeat it.
            while worker.is_running():
                interrupt()
                worker.finished.wait(_REPEAT_INTERRUPT_SECONDS)
    return worker.result()
