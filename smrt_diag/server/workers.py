"""Blocking calls on a bounded set of threads, stopped when their caller is cancelled."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from smrt_diag.codes import serving
from smrt_diag.errors import DiagError
from smrt_diag.system.cancel import Cancellation
from smrt_diag.tools.own_results import serving_loop

MAX_RUNNING = 16
MAX_PENDING = 128  # running or waiting

T = TypeVar("T")


class BusyError(DiagError):
    code = serving.SERVER_BUSY


class Workers:
    """The threads of one server."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(MAX_RUNNING, "smrt-diag")
        self._pending: set[Cancellation] = set()

    async def run(self, call: Callable[[], T]) -> T:
        """Return the result of a call, run on a thread. Raises `BusyError` if too many wait."""
        if len(self._pending) >= MAX_PENDING:
            raise BusyError(f"{MAX_PENDING} calls are already running or waiting")
        cancellation = Cancellation()
        self._pending.add(cancellation)
        context = contextvars.copy_context()
        context.run(serving_loop.set, asyncio.get_running_loop())
        future = self._threads.submit(context.run, cancellation.run, call)
        future.add_done_callback(lambda _: self._pending.discard(cancellation))
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            # Stopping a PostgreSQL query takes a round trip, which must not hold up the loop.
            threading.Thread(target=cancellation.cancel).start()
            raise

    def close(self) -> None:
        """Stop every call, and wait until each has released its connection and files."""
        for cancellation in self._pending.copy():
            cancellation.cancel()
        self._threads.shutdown(cancel_futures=True)
