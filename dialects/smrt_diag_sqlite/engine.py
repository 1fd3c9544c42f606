"""Guarded connections, statements under a time limit, and the engine's errors in our words."""

import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from smrt_diag.cancel import interruptible
from smrt_diag.errors import ReadError
from smrt_diag.redact import scrub_error

Rows = list[tuple[Any, ...]]

_WATCH_SECONDS = 0.5
_REPEAT_INTERRUPT_SECONDS = 0.005


def connect(uri: str, lock_seconds: float = 0) -> sqlite3.Connection:
    """Open a connection that can reach no second file."""
    connection = sqlite3.connect(
        uri, lock_seconds, uri=True, isolation_level=None, check_same_thread=False
    )
    # Even a read-only connection creates files for ATTACH and VACUUM INTO.
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.text_factory = lambda text: text.decode(errors="backslashreplace")
    return connection


def run_limited(
    connection: sqlite3.Connection,
    sql: str,
    parameters: Sequence[object],
    seconds: float,
    watch: Callable[[], None] = lambda: None,
) -> Rows:
    """Return a statement's rows, or stop it on Ctrl-C, on cancellation or after `seconds`.

    `watch` is called now and then while it runs, and may raise to stop it. The statement runs in
    a thread, since a progress handler swallows Ctrl-C and never fires in a bare `count(*)`.
    """
    outcome: list[Rows | Exception] = []
    wake = threading.Event()

    def work() -> None:
        try:
            outcome.append(connection.execute(sql, parameters).fetchall())
        except Exception as error:
            outcome.append(error)
        wake.set()

    deadline = time.monotonic() + seconds
    worker = threading.Thread(target=work, daemon=True)
    try:
        with interruptible(wake.set):
            worker.start()
            while not wake.wait(min(_WATCH_SECONDS, deadline - time.monotonic())):
                if time.monotonic() >= deadline:
                    raise ReadError(f"stopped at the time limit of {seconds:.3g} s", "timeout")
                watch()
    finally:
        # An interrupt is forgotten if it comes before the statement has started.
        while worker.is_alive() and not outcome:
            connection.interrupt()
            worker.join(_REPEAT_INTERRUPT_SECONDS)
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


def error_name(error: Exception) -> str:
    """Return the extended result code, such as READONLY_ROLLBACK."""
    return getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")


def locked_error(file_name: str) -> ReadError:
    return ReadError(f"{file_name} is locked by a writer; try again when it is done", "locked")


def read_error(error: sqlite3.Error | UnicodeError, file_name: str) -> ReadError:
    name = error_name(error)
    if name.startswith(("BUSY", "LOCKED", "PROTOCOL")):
        return locked_error(file_name)
    if name == "READONLY_ROLLBACK":
        return ReadError(f"a writer crashed while {file_name} was being read; try again")
    if isinstance(error, UnicodeError):
        return ReadError(f"SQLite's message about {file_name} is not UTF-8 text")
    text = scrub_error(str(error))
    if "malformed database schema" in text and "syntax error" in text:
        return ReadError(
            f"{file_name} is corrupt, or too new for SQLite {sqlite3.sqlite_version}: {text}",
            "corrupt",
        )
    if name.startswith(("CORRUPT", "NOTADB")):
        return ReadError(f"{file_name} is corrupt: {text}", "corrupt")
    return ReadError(text)
