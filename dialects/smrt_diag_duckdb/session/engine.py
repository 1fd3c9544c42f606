"""Sealed DuckDB instances, and statements that can be stopped."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import duckdb

from smrt_diag.system.time_limit import run_within

Connection = duckdb.DuckDBPyConnection
Rows = list[tuple[Any, ...]]

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,  # or a table name could mean one of our variables
    "memory_limit": "2GiB",
}
_ERROR_CLASS = re.compile(r"^[\w ]+ Error: ")


def new_instance(**settings: Any) -> Connection:
    """Return an in-memory instance that shares nothing with others and never spills to disk."""
    connection = duckdb.connect(":memory:", config=_SETTINGS | settings)
    connection.execute("SET temp_directory = ''; SET enable_progress_bar = false")
    return connection


def seal(connection: Connection) -> None:
    """Put files, extensions and the network out of reach for good."""
    connection.execute("SET enable_external_access = false; SET lock_configuration = true")


def run(connection: Connection, sql: str, parameters: Sequence[object], seconds: float) -> Rows:
    """Fetch a statement's rows; raise `duckdb.InterruptException` when its time is up.

    `max_execution_time` would not do for the limit: on a borrowed connection it is the app's.
    """

    def fetch() -> Rows:
        return connection.execute(sql, parameters or None).fetchall()

    return run_within(seconds, fetch, connection.interrupt)


class Complaint(NamedTuple):
    """What an engine error says, without its class and its excerpt of the statement."""

    text: str
    position: int | None = None  # in bytes; known if the connection has `errors_as_json`

    @property
    def first_line(self) -> str:
        return self.text.partition("\n")[0].rstrip(".!")


def complaint(error: Exception) -> Complaint:
    text = _ERROR_CLASS.sub("", str(error))
    with suppress(ValueError, KeyError, TypeError):
        fields = json.loads(text)
        position = int(fields["position"]) if "position" in fields else None
        return Complaint(fields["exception_message"], position)
    return Complaint(text.partition("\n\nLINE ")[0])
