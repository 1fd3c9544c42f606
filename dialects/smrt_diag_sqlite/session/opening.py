"""Choosing a way to read a database file that creates and changes nothing beside it.

| The file                          | How it is read                                      |
|-----------------------------------|-----------------------------------------------------|
| rollback journal                  | `mode=ro`                                           |
| WAL with `-wal` and `-shm`        | `mode=ro`                                           |
| WAL without sidecars, or empty    | `immutable=1`, and only while the file stands still |
| a hot journal, or `-wal` alone    | a private copy, in which SQLite recovers            |
"""

import sqlite3
import time
from contextlib import ExitStack
from pathlib import Path

from smrt_diag.dialect import Limits
from smrt_diag.errors import ConnectError, ReadError
from smrt_diag.system import file_process
from smrt_diag.system.database_files import FileState, file_state, in_child, private_copy, sidecar
from smrt_diag_sqlite.session.engine import (
    connect,
    error_name,
    locked_error,
    read_error,
    run_limited,
)
from smrt_diag_sqlite.session.large_schemas import (
    COUNT_OBJECTS,
    count_without_parsing,
    load_in_pieces,
)

_MAGIC = b"SQLite format 3\0"
# This byte of the header is the format that readers must know, which is 2 in WAL mode.
_READ_VERSION_BYTE = 19
_WAL_VERSION = 2
# The bytes that SQLite locks. A writer that waits for readers to leave holds the first one.
_PENDING_BYTE = 0x40000000
_SHARED_BYTES = 0x40000002
_SHARED_LENGTH = 510
_SIDECAR_SECONDS = 0.05  # an app that is opening the file makes -wal first and -shm next
_START_SECONDS = 5
# SQLite loads a schema in quadratic time. Past this many objects it loads the catalog in pieces,
# and the whole only when a table is read.
PARSE_LIMIT = 20_000


class Handle:
    """An open file, or `ConnectError`. The path is resolved, and `close` releases everything."""

    def __init__(self, path: Path, limits: Limits, *, catalog_suffices: bool) -> None:
        self._path, self._limits = path, limits
        self.catalog_only = catalog_suffices  # if so, only `sqlite_master` can be read
        self.blocks_writers = False  # while a read transaction is open
        self.frozen: FileState | None = None  # answers count only while the file is in this state
        self.is_copy = False
        self.recovered = False  # an interrupted transaction was rolled back in the copy
        with ExitStack() as self._resources:
            self.connection = self._open_or_explain()
            self.close = self._resources.pop_all().close

    def has_waiting_writer(self) -> bool:
        """Say whether the app is waiting for our read to end, so that it can commit."""
        test = file_process.is_byte_locked
        with in_child(test, self._path, str(_PENDING_BYTE), seconds=_START_SECONDS) as [waits]:
            return bool(waits)

    def _open_or_explain(self) -> sqlite3.Connection:
        name = self._path.name
        try:
            return self._open()
        except (sqlite3.Error, UnicodeError) as error:
            failure = read_error(error, name)
        except ReadError as error:
            failure = error
        cause = str(failure) if str(failure).startswith(name) else f"cannot open {name}: {failure}"
        known = failure.reason in ("locked", "corrupt")
        raise ConnectError(cause, reason=failure.reason if known else None)

    def _open(self) -> sqlite3.Connection:
        """Connect in the way that the table at the top gives for this file."""
        path = self._path
        header = self._hold()
        state = file_state(path)
        wal, shm, journal = (sidecar(path, suffix) for suffix in ("-wal", "-shm", "-journal"))
        has_wal = wal.exists()
        is_wal = has_wal or header.startswith(bytes([_WAL_VERSION]), _READ_VERSION_BYTE)
        is_idle_wal = is_wal and not has_wal and not journal.exists()
        # Beside an empty file, even `mode=ro` deletes a leftover WAL.
        if not header or is_idle_wal:
            try:
                connection = self._connect(path, "mode=ro&immutable=1")
            except sqlite3.DatabaseError:
                if file_state(path) == state:
                    raise
                return self._open()  # the app wrote meanwhile, so the file is not damaged
            self.frozen = state
            return connection
        if is_wal and not shm.exists():
            time.sleep(_SIDECAR_SECONDS)
        if not is_wal or (has_wal and shm.exists()):
            try:
                connection = self._connect(path, "mode=ro")
            except sqlite3.OperationalError as error:
                if not error_name(error).startswith(("READONLY", "CANTOPEN")):
                    raise
                self.recovered = error_name(error) == "READONLY_ROLLBACK"
            else:
                self.blocks_writers = not is_wal
                return connection
        return self._open_copy()

    def _open_copy(self) -> sqlite3.Connection:
        self.is_copy = True
        copying = private_copy(self._path, ("-wal", "-journal"), self._limits.statement)
        return self._connect(self._resources.enter_context(copying).path, "mode=rw")

    def _hold(self) -> bytes:
        """Return the header, which is empty for a new database, and lock a WAL file as a reader.

        An app that closes meanwhile then neither rewrites the file under an immutable read, nor
        removes the sidecars just before `mode=ro` would create them again as ours.
        """
        path, wait = self._path, self._limits.lock
        arguments = map(
            str, (_SHARED_BYTES, _SHARED_LENGTH, wait, _READ_VERSION_BYTE, _WAL_VERSION)
        )
        holding = in_child(
            file_process.hold_shared, path, *arguments, seconds=wait + _START_SECONDS
        )
        is_locked, *start = self._resources.enter_context(holding)
        header = bytes(start)
        if header and not header.startswith(_MAGIC):
            raise ConnectError(f"{path.name} is not a SQLite database, or is encrypted")
        if is_locked:
            raise locked_error(path.name)
        return header

    def _connect(self, path: Path, options: str) -> sqlite3.Connection:
        """Connect with these URI options, and load the schema, so that damage shows now."""
        connection = connect(f"{path.as_uri()}?{options}", self._limits.lock)
        self._resources.callback(connection.close)
        connection.execute("PRAGMA query_only = ON")
        if not self.catalog_only:
            # Nothing is read, and so nothing fails, before a statement needs the schema.
            run_limited(connection, COUNT_OBJECTS, (), max(self._limits))
        elif count_without_parsing(connection, max(self._limits)) <= PARSE_LIMIT:
            self.catalog_only = False
            connection.close()
            return self._connect(path, options)
        else:
            load_in_pieces(connection, max(self._limits))
        return connection
