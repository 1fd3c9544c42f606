"""The child process that opens database files for `database_files`.

It runs the function that its arguments name. To start quickly it imports next to nothing, not
even `json`: an answer is a list of integers, or the errno of a failure.
"""

import os
import sys
import time

HEADER_SIZE = 100
# The bytes that SQLite locks. A writer that waits for readers to leave holds the first one.
_PENDING_BYTE = 0x40000000
_SHARED_BYTES = 0x40000002
_SHARED_LENGTH = 510
# Byte 19 of a SQLite header is the format that readers must know: 2 in WAL mode.
_READ_VERSION = slice(19, 20)
_WAL_VERSION = 2
_NO, _YES = 0, 1


def header(path: str) -> list[int]:
    """Answer with the first bytes of the file."""
    return list(os.read(_open(path), HEADER_SIZE))


def copy(path: str, folder: str, *suffixes: str) -> list[int]:
    """Copy a file and its sidecars into a folder. Answer whether it is locked for writing."""
    from contextlib import suppress
    from shutil import copyfile

    target = folder + os.sep + path.rpartition(os.sep)[2]
    copyfile(path, target)
    for suffix in suffixes:
        with suppress(FileNotFoundError):
            copyfile(path + suffix, target + suffix)
    return [_is_locked(path, offset=0, length=0)]  # length 0 reaches to the end of the file


def hold_sqlite(path: str, seconds: str) -> list[int]:
    """Take a reader's lock on a SQLite file that is in WAL mode, waiting at most `seconds`.

    The answer's first number says whether a writer is still in the way. The header follows.
    """
    first_bytes = header(path)
    deadline = time.monotonic() + float(seconds)
    if first_bytes[_READ_VERSION] != [_WAL_VERSION] or sys.platform == "win32":
        return [_NO, *first_bytes]
    import fcntl

    file = _open(path)
    while True:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, _SHARED_LENGTH, _SHARED_BYTES)
        except (BlockingIOError, PermissionError):
            if time.monotonic() > deadline:
                return [_YES, *first_bytes]
            time.sleep(0.001)
            continue
        except OSError:
            pass  # this file system has no locks
        return [_NO, *first_bytes]


def sqlite_writer_waits(path: str) -> list[int]:
    """Answer whether a writer is waiting for the readers to leave."""
    return [_is_locked(path, _PENDING_BYTE, 1)]


def _open(path: str) -> int:
    return os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))


def _is_locked(path: str, offset: int, length: int) -> int:
    file = _open(path)
    os.lseek(file, offset, os.SEEK_SET)
    try:
        os.lockf(file, os.F_TEST, length)
    except (BlockingIOError, PermissionError):
        return _YES
    except (OSError, AttributeError):
        pass  # this file system or platform has no such locks
    return _NO


if __name__ == "__main__":
    mark, function, *arguments = sys.argv[1:]
    try:
        answer = globals()[function](*arguments)
    except OSError as error:
        answer = error.errno or 0
    print(f"{mark}{answer}", flush=True)
    sys.stdin.read()  # a lock is kept until the parent is done
