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
from dataclasses import dataclass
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


@dataclass(slots=True)
class Handle:
    connection: sqlite3.Connection
    blocks_writers: bool = False  # while a read transaction is open
    frozen: FileState | None = None  # an answer counts only if the file is still in this state
    is_copy: bool = False
    recovered: bool = False  # an interrupted transaction was rolled back in the copy


def open_handle(path: Path, limits: Limits, stack: ExitStack) -> Handle:
    """Open the file at a resolved path, or raise `ConnectError`. The stack releases it."""
    try:
        return _open(path, limits, stack)
    except (sqlite3.Error, UnicodeError) as error:
        failure = read_error(error, path.name)
    except ReadError as error:
        failure = error
    prefix = "" if str(failure).startswith(path.name) else f"cannot open {path.name}: "
    raise ConnectError(f"{prefix}{failure}")


def writer_is_waiting(path: Path, limits: Limits) -> bool:
    return bool(run_child(path, limits.connect, _TEST_PENDING, path))


def _open(path: Path, limits: Limits, stack: ExitStack) -> Handle:
    header = _hold(path, limits, stack)
    frozen = file_state(path)
    wal, shm, journal = (sidecar(path, suffix) for suffix in ("-wal", "-shm", "-journal"))
    has_wal = wal.exists()
    is_wal = has_wal or header.endswith(_WAL_FORMAT)
    # Beside an empty file, even `mode=ro` deletes a leftover WAL.
    if not header or (is_wal and not has_wal and not journal.exists()):
        try:
            return Handle(_probed(path, "mode=ro&immutable=1", limits, stack), frozen=frozen)
        except sqlite3.DatabaseError:
            if file_state(path) == frozen:
                raise
            return _open(path, limits, stack)
    if is_wal and not shm.exists():
        time.sleep(_SIDECAR_SECONDS)
    recovered = False
    if not is_wal or (has_wal and shm.exists()):
        try:
            return Handle(_probed(path, "mode=ro", limits, stack), blocks_writers=not is_wal)
        except sqlite3.OperationalError as error:
            if not error_name(error).startswith(("READONLY", "CANTOPEN")):
                raise
            recovered = error_name(error) == "READONLY_ROLLBACK"
    copy = stack.enter_context(private_copy(path, ("-wal", "-journal"), limits.statement))
    return Handle(_probed(copy.path, "mode=rw", limits, stack), is_copy=True, recovered=recovered)


def _hold(path: Path, limits: Limits, stack: ExitStack) -> bytes:
    """Return the start of the header, which is empty for a new database."""
    child = stack.enter_context(child_process(_HOLD, path, str(limits.lock)))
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


def _probed(path: Path, options: str, limits: Limits, stack: ExitStack) -> sqlite3.Connection:
    connection = connect(f"{path.as_uri()}?{options}", limits.lock)
    stack.callback(connection.close)
    connection.execute("PRAGMA query_only = ON")
    # Nothing is read, and so nothing fails, before a statement needs the schema.
    run_limited(connection, "SELECT 1 FROM sqlite_master LIMIT 1", (), max(limits))
    return connection
