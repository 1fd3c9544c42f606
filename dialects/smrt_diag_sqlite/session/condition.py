"""What state a database file is in, found out without taking a lock on it."""

import sqlite3
from pathlib import Path

from smrt_diag.errors import ConnectError
from smrt_diag.system import file_process
from smrt_diag.system.database_files import (
    file_state,
    first_answer,
    settled_state,
    sidecar,
    total_size,
)
from smrt_diag.system.textfiles import MIB
from smrt_diag_sqlite.session.engine import locked_error

LOGS = ("-wal", "-journal")
SMALL_FILE = 16 * MIB
# The bytes that SQLite locks. A writer holds the reserved one for its whole transaction. Readers
# share the others, which a writer has alone while it changes the file.
_RESERVED_BYTE = 0x40000001
SHARED_BYTES = 0x40000002
SHARED_LENGTH = 510

_MAGIC = b"SQLite format 3\0"
# This byte of the header is the format that readers must know, which is 2 in WAL mode.
_READ_VERSION_BYTE = 19
_WAL_VERSION = b"\2"
_WRITER_BYTES = slice(96, 100)  # the release that last wrote the file, as 3040001 for 3.40.1


class Condition:
    """A look at a file. Raises if it is no database, or a writer has it for over `wait` seconds."""

    def __init__(self, path: Path, wait: float) -> None:
        self.state = settled_state(path)
        journal = sidecar(path, "-journal")
        journal_state = file_state(journal)
        arguments = map(str, (wait, SHARED_BYTES, _RESERVED_BYTE))
        is_locked, has_writer, *start = first_answer(
            file_process.look, path, *arguments, seconds=wait
        )
        header = bytes(start)
        if header and not header.startswith(_MAGIC):
            raise ConnectError(f"{path.name} is not a SQLite database, or is encrypted")
        if is_locked:
            raise locked_error(path.name)
        has_wal = sidecar(path, "-wal").exists()
        is_journal_left = not has_writer and _is_filled(journal)
        self.is_wal = has_wal or header.startswith(_WAL_VERSION, _READ_VERSION_BYTE)
        major, minor, _ = sqlite3.sqlite_version_info
        self.has_newer_writer = int.from_bytes(header[_WRITER_BYTES]) // 1000 > major * 1000 + minor
        self.is_small = total_size(path, LOGS) <= SMALL_FILE
        self.has_wal_index = has_wal and sidecar(path, "-shm").exists()
        self.has_hot_journal = (
            bool(header) and is_journal_left and file_state(journal) == journal_state
        )
        # Whether the file itself holds all that is committed. An empty one voids its logs.
        self.is_whole = not header or not (has_wal or self.has_hot_journal)
        self.needs_recovery = not self.is_whole and not self.has_wal_index
        # Whether `mode=ro` would neither create nor delete anything beside it.
        self.can_be_shared = self.has_wal_index if self.is_wal else not self.has_hot_journal
        self.can_be_shared &= bool(header)


def _is_filled(journal: Path) -> bool:
    """Say whether a journal holds a transaction. SQLite empties or zeroes one that it keeps."""
    try:
        with journal.open("rb") as file:  # nothing locks a journal, so no lock is lost
            return file.read(1) not in (b"", b"\0")
    except OSError:
        return file_state(journal) is not None
