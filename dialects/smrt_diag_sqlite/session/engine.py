"""Guarded connections, statements under a time limit, and the engine's errors in our words."""

import sqlite3
from collections.abc import Callable, Sequence
from typing import Any

from smrt_diag.errors import ReadError
from smrt_diag.redact import scrub_error
from smrt_diag.system.time_limit import run_within

Rows = list[tuple[Any, ...]]


def connect(uri: str, lock_seconds: float = 0) -> sqlite3.Connection:
    """Open a connection that can reach no second file."""
    connection = sqlite3.connect(
        uri, timeout=lock_seconds, uri=True, isolation_level=None, check_same_thread=False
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
    """Return a statement's rows, or raise `ReadError` at the time limit.

    `watch` is called while it runs, and may stop it by raising. It is interrupted from another
    thread, since a progress handler would never fire in a bare `count(*)`.
    """

    def fetch() -> Rows:
        return connection.execute(sql, parameters).fetchall()

    try:
        return run_within(seconds, fetch, connection.interrupt, watch)
    except sqlite3.OperationalError as error:
        if error_name(error) != "INTERRUPT":
            raise
    raise ReadError(f"stopped at the time limit of {seconds:.3g} s", "timeout")


def error_name(error: Exception) -> str:
    """Return the extended result code, such as READONLY_ROLLBACK."""
    return getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")


def locked_error(file_name: str) -> ReadError:
    return ReadError(f"{file_name} is locked by a writer; try again when it is done", "locked")


def read_error(error: sqlite3.Error | UnicodeError, file_name: str) -> ReadError:
    """Put a driver's error into our words, with the reason that callers go by."""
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
