"""Hanging up on a server that has gone silent.

The server's own time limit is no help when the network drops or a pooler has no free connection.
"""

import socket
import threading
import time
from contextlib import suppress

import psycopg

_POLL_SECONDS = 0.25


class Watchdog:
    """A thread that shuts the connection's socket once `deadline` has passed."""

    def __init__(self, connection: psycopg.Connection) -> None:
        self.deadline: float | None = None  # on the monotonic clock, while an answer is due
        self.has_hung_up = False
        self._connection = connection
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()

    def _watch(self) -> None:
        while not self._stopped.wait(_POLL_SECONDS):
            if (deadline := self.deadline) and time.monotonic() > deadline:
                self._hang_up()

    def _hang_up(self) -> None:
        self.has_hung_up = True
        with (
            suppress(OSError, psycopg.Error),
            socket.fromfd(self._connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as line,
        ):
            line.shutdown(socket.SHUT_RDWR)
