"""The child process that opens database files for `database_files`.

It runs the function that its arguments name. To start quickly it imports next to nothing, not
even `json`: an answer is a list of integers, or the errno of a failure.
"""

import os
import sys
import time

HEADER_SIZE = 100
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


def hold_shared(
    path: str, offset: str, length: str, seconds: str, flag_offset: str, flag: str
) -> list[int]:
    """Take a reader's lock on a range of bytes, if the header has `flag` at `flag_offset`.

    The answer's first number says whether a writer is still in the way after `seconds`. The
    header follows.
    """
    first_bytes = header(path)
    deadline = time.monotonic() + float(seconds)
    has_flag = first_bytes[int(flag_offset) :][:1] == [int(flag)]
    if not has_flag or sys.platform == "win32":
        return [_NO, *first_bytes]
    import fcntl

    file = _open(path)
    while True:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, int(length), int(offset))
        except (BlockingIOError, PermissionError):
            if time.monotonic() > deadline:
                return [_YES, *first_bytes]
            time.sleep(0.001)
            continue
        except OSError:
            pass  # this file system has no locks
        return [_NO, *first_bytes]


def is_byte_locked(path: str, offset: str) -> list[int]:
    """Answer whether another process has a write lock on one byte."""
    return [_is_locked(path, int(offset), 1)]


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
