"""Attaching a database file without getting in the way of the app that owns it.

Any DuckDB handle locks its file, and the app cannot open it meanwhile. So a small file is read
from a private copy, as is one that is in use. A large idle file is read in place: its lock is
given up as soon as it is attached, and a read counts only if the file has not changed since.
"""

import os
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import duckdb

from smrt_diag.dialect import Limits
from smrt_diag.errors import ConnectError
from smrt_diag.system.database_files import file_state, private_copy, read_header, sidecar
from smrt_diag.system.textfiles import MIB
from smrt_diag.text.sql_tokens import quote_string
from smrt_diag_duckdb.session.engine import Connection, complaint, new_instance, run, seal

# No schema is likely to have this name, which would make two-part names ambiguous.
CATALOG = "smrt_diag_database"
SMALL_FILE = 16 * MIB
_LOGS = (".wal", ".wal.checkpoint", ".wal.recovery")
_CORRUPTION = ("Corrupt", "checksum", "Could not read enough bytes", "not a valid DuckDB")

# Tells the descriptors of our concurrent calls from those of the app that we may be running in.
_attached_in_place: Counter[Path] = Counter()
_attaching = threading.Lock()


class Attachment:
    """A sealed instance whose default catalog is the file, or a copy of it."""

    def __init__(self, path: Path, limits: Limits) -> None:
        self.path = path.resolve()
        self.limits = limits
        self.is_snapshot = False  # a writer had the file, so it may have moved on
        self.in_place = False
        self.cleanup = ExitStack()
        self.state = file_state(self.path)
        self.connection: Connection

    def open(self) -> None:
        try:
            self._open()
        except duckdb.Error as error:
            raise self._cause(error) from None

    def _open(self) -> None:
        if self.state and self.state[0] > SMALL_FILE:
            if not self._attach_in_place():
                self._attach_copy()
            return
        try:
            self._attach_copy()
        except ConnectError:  # as where no folder is writable
            if not self._attach_in_place():
                raise

    def close(self) -> None:
        self.cleanup.close()

    @property
    def is_stale(self) -> bool:
        return self.in_place and file_state(self.path) != self.state

    def move_to_copy(self) -> None:
        earlier, self.cleanup = self.cleanup, ExitStack()
        try:
            self._attach_copy()
        except BaseException as error:
            self.cleanup = earlier
            if isinstance(error, duckdb.Error):
                raise self._cause(error) from None
            raise
        earlier.close()
        self.in_place, self.is_snapshot = False, True

    def _attach_in_place(self) -> bool:
        """Return False if the file is in use; closing it would cost this process its lock."""
        with _attaching:
            if not self.path.is_file() or _descriptors(self.path) > _attached_in_place[self.path]:
                return False
            try:
                self.connection = self._attach(self.path)
            except duckdb.Error as error:
                if isinstance(error, duckdb.ResourceInUseException) or "set lock" in str(error):
                    return False
                raise
            self.in_place, self.state = True, file_state(self.path)
            _attached_in_place[self.path] += 1
            self.cleanup.callback(self._detach_in_place, self.connection)
            with suppress(OSError):
                self.path.open("rb").close()  # POSIX: this releases the lock just taken
        return True

    def _detach_in_place(self, connection: Connection) -> None:
        with _attaching:
            connection.close()
            _attached_in_place.subtract([self.path])
            if not _attached_in_place[self.path]:
                del _attached_in_place[self.path]

    def _attach_copy(self) -> None:
        files = [self.path, *(sidecar(self.path, suffix) for suffix in _LOGS)]
        deadline = time.monotonic() + self.limits.connect
        while True:
            before = list(map(file_state, files))
            try:
                return self._attach_one_copy()
            except duckdb.Error:  # a copy taken during a checkpoint may not open
                if before == list(map(file_state, files)) or time.monotonic() > deadline:
                    raise

    def _attach_one_copy(self) -> None:
        seconds = self.limits.connect + self.limits.statement
        with ExitStack() as stack:
            copying = private_copy(self.path, _LOGS, seconds, sidecars_may_grow=True)
            copy, self.is_snapshot = stack.enter_context(copying)
            self.connection = self._attach(copy)
            if sys.platform == "win32":  # elsewhere the copy goes now, and no crash can leave it
                self.cleanup.push(stack.pop_all())
            self.cleanup.callback(self.connection.close)

    def _attach(self, file: Path) -> Connection:
        connection = new_instance()
        try:
            attach = f"ATTACH {quote_string(str(file))} AS {CATALOG} (TYPE duckdb, READ_ONLY)"
            run(connection, attach, (), self.limits.connect + self.limits.statement)
            connection.execute(f"USE {CATALOG}; DETACH memory; SET TimeZone = 'UTC'")
            seal(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _cause(self, error: duckdb.Error) -> ConnectError:
        name, header, said = self.path.name, read_header(self.path), complaint(error)
        if not header:
            return ConnectError(f"{name} is empty, so it is not a DuckDB database")
        if header[8:12] != b"DUCK":
            return ConnectError(f"{name} is not a DuckDB database")
        if isinstance(error, duckdb.InterruptException):
            return ConnectError(f"opening {name} took too long; raise --timeout")
        if "version" in said.first_line.replace(name, ""):
            return ConnectError(
                f"{name} was written by a DuckDB release that {duckdb.__version__} cannot read; "
                "if it is a newer one, upgrade the duckdb package"
            )
        if is_corruption(error):
            message = f"{name} is corrupt or cut short; restore it from a backup"
            return ConnectError(message, reason="corrupt")
        return ConnectError(f"cannot open {name}: {said.first_line}")


def is_corruption(error: duckdb.Error) -> bool:
    return any(sign in complaint(error).first_line for sign in _CORRUPTION)


def _descriptors(path: Path) -> int:
    """Count this process's open descriptors of a file."""
    count = 0
    with suppress(OSError):
        status = path.stat()
        for entry in Path("/dev/fd").iterdir():
            with suppress(OSError):
                count += os.path.samestat(status, os.fstat(int(entry.name)))
    return count
