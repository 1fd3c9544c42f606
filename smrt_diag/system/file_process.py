"""The child process that opens database files for `database_files`.

It runs the function that its arguments name. To start quickly it imports next to nothing, not
even `json`: an answer is a list of integers, or the errno of a failure.
"""

import os
import sys
import time

_HEADER_SIZE = 100
# The bytes that SQLite locks. A writer that waits for readers to leave holds the first one.
_PENDING_BYTE, _SHARED_BYTES, _SHARED_LENGTH = 0x40000000, 0x40000002, 510


def header(path: str) -> list[int]:
    return list(os.read(_open(path), _HEADER_SIZE))


def copy(path: str, folder: str, *suffixes: str) -> list[int]:
    """Answer whether some process has the file locked for writing."""
    from contextlib import suppress
    from shutil import copyfile

    target = folder + os.sep + path.rpartition(os.sep)[2]
    copyfile(path, target)
    for suffix in suffixes:
        with suppress(FileNotFoundError):
            copyfile(path + suffix, target + suffix)
    return [_is_locked(path, 0, 0)]


def hold_sqlite(path: str, seconds: str) -> list[int]:
    """Answer whether a writer is in the way, then the header. A WAL file gets a shared lock."""
    start, deadline = header(path), time.monotonic() + float(seconds)
    if start[19:20] != [2] or sys.platform == "win32":
        return [0, *start]
    import fcntl

    file = _open(path)
    while True:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, _SHARED_LENGTH, _SHARED_BYTES)
        except (BlockingIOError, PermissionError):
            if time.monotonic() > deadline:
                return [1, *start]
            time.sleep(0.001)
            continue
        except OSError:
            pass  # this file system has no locks
        return [0, *start]


def sqlite_writer_waits(path: str) -> list[int]:
    return [_is_locked(path, _PENDING_BYTE, 1)]


def _open(path: str) -> int:
    return os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))


def _is_locked(path: str, offset: int, length: int) -> int:
    file = _open(path)
    os.lseek(file, offset, os.SEEK_SET)
    try:
        os.lockf(file, os.F_TEST, length)
    except (BlockingIOError, PermissionError):
        return 1
    except (OSError, AttributeError):
        pass  # this file system or platform has no such locks
    return 0


if __name__ == "__main__":
    mark, function, *arguments = sys.argv[1:]
    try:
        answer = globals()[function](*arguments)
    except OSError as error:
        answer = error.errno or 0
    print(f"{mark}{answer}", flush=True)
    sys.stdin.read()  # a lock is kept until the parent is done
