"""Threads that look after a connection while the call is busy, or is waiting for the server."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psycopg

_POLL_SECONDS = 0.1


class Poller:
    """A thread that calls a function ten times a second, until it is stopped."""

    def __init__(self, poll: Callable[[], None]) -> None:
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(poll,), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _run(self, poll: Callable[[], None]) -> None:
        while not self._stopped.wait(_POLL_SECONDS):
            poll()


class Watchdog(Poller):
    """Shuts the connection's socket once `deadline` has passed.

    The server's own time limit is no help when the network drops or a pooler has no free
    connection.
    """

    def __init__(self, connection: psycopg.Connection) -> None:
        self.deadline: float | None = None  # on the monotonic clock, while an answer is due
        self.has_hung_up = False
        self.connection = connection
        super().__init__(self._hang_up_if_late)

    def _hang_up_if_late(self) -> None:
        deadline = self.deadline
        if deadline is None or time.monotonic() <= deadline:
            return
        self.has_hung_up = True
        with (
            suppress(OSError, psycopg.Error),
            socket.fromfd(self.connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as line,
        ):
            line.shutdown(socket.SHUT_RDWR)
