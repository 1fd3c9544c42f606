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

from smrt_diag.database_files import (
    FileState,
    child_process,
    file_error,
    file_state,
    private_copy,
    run_child,
    sidecar,
)
from smrt_diag.dialect import Limits
from smrt_diag.errors import ConnectError, ReadError
from smrt_diag_sqlite.engine import connect, error_name, locked_error, read_error, run_limited

_MAGIC = b"SQLite format 3\0"
_HEADER_SIZE = 20
_WAL_FORMAT = b"\2"  # the header's last byte here
_SIDECAR_SECONDS = 0.05  # an app that is opening the file makes -wal first and -shm next
_COUNT_OBJECTS = "SELECT count(*) FROM sqlite_master"
_CATALOG_DEFINITION_LENGTH = 100  # SQLite has to be able to parse that of `sqlite_master`
# SQLite parses a schema in quadratic time. Past this many objects, it does so only on demand.
PARSE_LIMIT = 20_000

# Prints a status byte and the header. For a WAL file it first takes SQLite's shared lock, and
# keeps it until we leave: an app that closes meanwhile then neither rewrites the file under an
# immutable read, nor removes the sidecars just before `mode=ro` would create them again as ours.
_HOLD = """
    import time
    file = open(arguments[0], "rb")
    header = file.read(20)
    deadline = time.monotonic() + float(arguments[1])
    status = b"+"
    while header[19:] == b"\\2" and os.name == "posix":
        import fcntl
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, 510, 0x40000002)
        except (BlockingIOError, PermissionError):
            if time.monotonic() < deadline:
                time.sleep(0.001)
                continue
            status = b"!"
        except OSError:
            pass  # this file system has no locks
        break
    os.write(1, status + header.ljust(20 if header else 0))
    os.close(1)
    os.read(0, 1)
"""
# A writer that waits for readers to leave holds the "pending" byte.
_TEST_PENDING = """
    file = os.open(arguments[0], os.O_RDONLY)
    os.lseek(file, 0x40000000, os.SEEK_SET)
    try:
        os.name == "posix" and os.lockf(file, os.F_TEST, 1)
    except (BlockingIOError, PermissionError):
        os.write(1, b"waiting")
"""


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
        return bool(run_child(self._path, self._limits.connect, _TEST_PENDING, self._path))

    def _open_or_explain(self) -> sqlite3.Connection:
        name = self._path.name
        try:
            return self._open()
        except (sqlite3.Error, UnicodeError) as error:
            cause = str(read_error(error, name))
        except ReadError as error:
            cause = str(error)
        raise ConnectError(cause if cause.startswith(name) else f"cannot open {name}: {cause}")

    def _open(self) -> sqlite3.Connection:
        path, header = self._path, self._hold()
        state = file_state(path)
        wal, shm, journal = (sidecar(path, suffix) for suffix in ("-wal", "-shm", "-journal"))
        has_wal = wal.exists()
        is_wal = has_wal or header.endswith(_WAL_FORMAT)
        # Beside an empty file, even `mode=ro` deletes a leftover WAL.
        if not header or (is_wal and not has_wal and not journal.exists()):
            try:
                connection = self._connect(path, "mode=ro&immutable=1")
            except sqlite3.DatabaseError:
                if file_state(path) == state:
                    raise
                return self._open()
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
        """Return the start of the header, which is empty for a new database."""
        path = self._path
        child = self._resources.enter_context(child_process(_HOLD, path, str(self._limits.lock)))
        assert child.stdout
        output = child.stdout.read(1 + _HEADER_SIZE)
        if not output:
            raise file_error(path, child.wait())
        status, header = output[:1], output[1:]
        if header and not header.startswith(_MAGIC):
            raise ConnectError(f"{path.name} is not a SQLite database, or is encrypted")
        if status == b"!":
            raise locked_error(path.name)
        return header

    def _connect(self, path: Path, options: str) -> sqlite3.Connection:
        connection = connect(f"{path.as_uri()}?{options}", self._limits.lock)
        self._resources.callback(connection.close)
        connection.execute("PRAGMA query_only = ON")
        if not self.catalog_only:
            # Nothing is read, and so nothing fails, before a statement needs the schema.
            run_limited(connection, _COUNT_OBJECTS, (), max(self._limits))
        elif _count_without_parsing(connection, max(self._limits)) <= PARSE_LIMIT:
            self.catalog_only = False
            connection.close()
            return self._connect(path, options)
        return connection


def _count_without_parsing(connection: sqlite3.Connection, seconds: float) -> int:
    """Count the schema's objects, and leave the connection knowing hardly any of them.

    SQLite passes over the definitions that are too long for it while `writable_schema` is on.
    """
    length = connection.setlimit(sqlite3.SQLITE_LIMIT_SQL_LENGTH, _CATALOG_DEFINITION_LENGTH)
    connection.execute("PRAGMA writable_schema = ON")
    try:
        return int(run_limited(connection, _COUNT_OBJECTS, (), seconds)[0][0])
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:  # the ordinary way will tell whether it is really corrupt
        return 0
    finally:
        connection.setlimit(sqlite3.SQLITE_LIMIT_SQL_LENGTH, length)
        connection.execute("PRAGMA writable_schema = OFF")
