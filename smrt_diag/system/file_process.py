"""The child process that opens database files for `database_files`.

It runs the generator that its arguments name, a step for each line of input. To start quickly it
imports next to nothing, not even `json`: an answer is a list of integers, or a failure's errno.
"""

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator

    Answers = Generator[list[int], None, None]

HEADER_SIZE = 100
# File times move in steps, so a second write this soon after the first may not show in them.
CLOCK_STEP_SECONDS = 0.015
_LOG_HEADER_SIZE = 32  # it changes when a log starts over
_RETRY_SECONDS = 0.001
_NO, _YES = 0, 1


def header(path: str) -> "Answers":
    """Answer with the first bytes of the file."""
    yield list(_first_bytes(path, HEADER_SIZE))


def look(path: str, seconds: str, writing_byte: str, other_byte: str) -> "Answers":
    """Wait for a write lock on one byte to go. Answer which bytes are locked, then the header."""
    deadline = time.monotonic() + float(seconds)
    while (is_writing := _is_locked(path, int(writing_byte))) and time.monotonic() < deadline:
        time.sleep(_RETRY_SECONDS)
    yield [is_writing, _is_locked(path, int(other_byte)), *_first_bytes(path, HEADER_SIZE)]


def copy(path: str, folder: str, seconds: str, writing_byte: str, *suffixes: str) -> "Answers":
    """Copy a file and its sidecars into a folder, trying for `seconds` to find it standing still.

    Answer whether that worked, and whether the file is locked for writing. The folder is removed
    when the parent has gone, however it ended.
    """
    from shutil import rmtree

    deadline = time.monotonic() + float(seconds)
    try:
        while not (stood_still := _copy_once(path, folder, writing_byte, suffixes)):
            if time.monotonic() > deadline:
                break
            time.sleep(_RETRY_SECONDS)
        yield [int(stood_still), _is_locked(path, offset=0, length=0)]  # 0 reaches to the end
    finally:
        rmtree(folder, ignore_errors=True)


def share(path: str, offset: str, length: str) -> "Answers":
    """By turns, take a reader's lock on some bytes and give it up. Answer whether it was had."""
    while True:
        with open(path, "rb") as file:  # noqa: PTH123
            yield [_take_shared(file.fileno(), int(offset), int(length))]
        yield []


def _copy_once(path: str, folder: str, writing_byte: str, suffixes: tuple[str, ...]) -> bool:
    """Say whether the copy shows one moment: the file stood still, and its logs at most grew."""
    from contextlib import suppress
    from filecmp import clear_cache, cmp
    from shutil import copyfile

    def is_being_written() -> bool:
        return bool(writing_byte and _is_locked(path, int(writing_byte)))

    started = time.time()
    before = _signature(path, suffixes)
    if is_being_written():
        return False
    target = folder + os.sep + path.rpartition(os.sep)[2]
    copyfile(path, target)
    for suffix in suffixes:
        with suppress(FileNotFoundError):
            os.remove(target + suffix)  # noqa: PTH107 - an earlier attempt's
        with suppress(FileNotFoundError):
            copyfile(path + suffix, target + suffix)
    if is_being_written() or _signature(path, suffixes) != before:
        return False
    clear_cache()
    is_time_reliable = started - os.stat(path).st_mtime > CLOCK_STEP_SECONDS  # noqa: PTH116
    return is_time_reliable or cmp(path, target, shallow=False)


def _signature(path: str, suffixes: tuple[str, ...]) -> list[object]:
    status = os.stat(path)  # noqa: PTH116
    signature: list[object] = [status.st_size, status.st_mtime_ns, status.st_ino]
    signature.append(_first_bytes(path, HEADER_SIZE))
    for suffix in suffixes:
        try:
            signature.append(_first_bytes(path + suffix, _LOG_HEADER_SIZE))
        except FileNotFoundError:
            signature.append(None)
    return signature


def _first_bytes(path: str, size: int) -> bytes:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return file.read(size)


def _take_shared(file: int, offset: int, length: int) -> int:
    if sys.platform == "win32":
        return _YES
    import fcntl

    try:
        fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, length, offset)
    except (BlockingIOError, PermissionError):
        return _NO
    except OSError:
        pass  # this file system has no locks
    return _YES


def _is_locked(path: str, offset: int, length: int = 1) -> int:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        file.seek(offset)
        try:
            os.lockf(file.fileno(), os.F_TEST, length)
        except (BlockingIOError, PermissionError):
            return _YES
        except (OSError, AttributeError):
            pass  # this file system or platform has no such locks
    return _NO


if __name__ == "__main__":
    mark, function, *arguments = sys.argv[1:]
    answers = globals()[function](*arguments)
    try:
        for answer in answers:
            print(f"{mark}{answer}", flush=True)
            if not sys.stdin.readline():
                break
    except OSError as error:
        print(f"{mark}{error.errno or 0}", flush=True)
    finally:
        answers.close()
