"""Reading and copying a database file without opening it in this process.

POSIX drops all of a process's locks on a file when it closes any descriptor of that file. We may
be running inside the app that holds the database, so a child process does the opening.
"""

import errno
import os
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from smrt_diag.errors import ConnectError
from smrt_diag.system import file_process
from smrt_diag.system.child_process import BARE_PYTHON, MARK, Child, ChildError
from smrt_diag.system.copy_folders import copy_folder
from smrt_diag.system.own_process import is_own_process

GIB = 2**30
COPY_LIMIT = 4 * GIB
START_SECONDS = 5  # for a child that has next to nothing to do
_COPY_SECONDS = 60

Steps = Callable[..., Iterator[list[int]]]  # a generator of `file_process`
FileState = tuple[int, int, int]  # size, time of change, inode


class Copy(NamedTuple):
    path: Path
    held: bool  # whether some process had the original locked for writing


def file_state(path: Path) -> FileState | None:
    """Return a file's size, time of change and inode, or None if it is absent."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ino


def settled_state(path: Path) -> FileState | None:
    """As `file_state`, but return only once any further write is sure to change the state."""
    state = file_state(path)
    age = time.time() - state[1] / 1e9 if state else -1
    if 0 <= age < file_process.CLOCK_STEP_SECONDS:
        time.sleep(file_process.CLOCK_STEP_SECONDS - age)
    return state


def sidecar(path: Path, suffix: str) -> Path:
    """Return the path of a file that an engine keeps beside the database, such as its "-wal"."""
    return path.with_name(path.name + suffix)


def require_file(path: Path) -> None:
    """Raise `ConnectError` unless the path leads to a regular file."""
    try:
        mode = path.stat().st_mode
    except OSError as error:
        raise file_error(path, error.errno) from None
    except ValueError:
        raise ConnectError("the database path holds a NUL character") from None
    if stat.S_ISDIR(mode):
        raise ConnectError(f"{path.name} is a folder, not a database file")
    if not stat.S_ISREG(mode):
        raise ConnectError(f"{path.name} is a pipe, socket or device, not a database file")


def file_error(path: Path, number: int | None) -> ConnectError:
    """Return the error that tells the user what an errno means for this database file."""
    if number in (errno.ENOENT, errno.ENOTDIR):
        return ConnectError(f"the database file {path.name} does not exist")
    if number in (errno.EACCES, errno.EPERM):
        return ConnectError(f"no permission to read the database file {path.name}")
    if number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return ConnectError(
            f"no disk space for a private copy of {path.name}; "
            "free some, or set TMPDIR to a folder that has room"
        )
    cause = os.strerror(number) if number else "it is not a regular file"
    return ConnectError(f"cannot read the database file {path.name}: {cause}")


@contextmanager
def in_child(steps: Steps, path: Path, *arguments: str) -> Iterator[Callable[[float], list[int]]]:
    """Yield what gets the next answer of a generator in a child, within so many seconds.

    The child, and so any lock that it took, lasts until the block ends. Raises `ConnectError`.
    """
    command = [*BARE_PYTHON, file_process.__file__, MARK, steps.__name__, str(path), *arguments]
    child: Child | None = None

    def next_answer(seconds: float) -> list[int]:
        nonlocal child
        request = None if child is None else "next"
        try:
            child = child or stack.enter_context(closing(Child(command)))
            answer: list[int] | int = child.ask(request, seconds)
        except ChildError as error:
            raise ConnectError(f"the process that reads {path.name} {error}") from None
        if isinstance(answer, int):  # an errno
            raise file_error(path, answer)
        return answer

    with ExitStack() as stack:
        yield next_answer


def first_answer(steps: Steps, path: Path, *arguments: str, seconds: float = 0) -> list[int]:
    """Return the first answer of a generator that takes up to `seconds`, and keeps no lock."""
    if is_own_process():  # no app lives here, and we hold a lock only while a statement runs
        try:
            return next(steps(str(path), *arguments))
        except OSError as error:
            raise file_error(path, error.errno) from None
    with in_child(steps, path, *arguments) as next_answer:
        return next_answer(seconds + START_SECONDS)


def read_header(path: Path) -> bytes:
    """Return a file's first 100 bytes, or fewer if it is shorter. Raises `ConnectError`."""
    require_file(path)
    return bytes(first_answer(file_process.header, path))


@contextmanager
def private_copy(
    path: Path,
    suffixes: Sequence[str],
    seconds: float,
    *,
    writing_byte: int | None = None,
    limit: int = COPY_LIMIT,
) -> Iterator[Copy]:
    """Yield a copy that was taken while the file stood still, and remove it afterwards.

    The logs that exist, named by their `suffixes`, are copied after the main file and lie beside
    the copy. A lock on `writing_byte` means that the file is half written. Raises `ConnectError`
    if no attempt that starts within `seconds` holds.
    """
    require_file(path)
    path = path.resolve()
    if total_size(path, suffixes) > limit:
        raise ConnectError(
            f"{path.name} can only be read from a private copy just now, and is larger than "
            f"the limit of {limit / GIB:g} GiB for one; read a backup of it instead"
        )
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(copy_folder())
        except OSError:
            raise file_error(path, errno.ENOSPC) from None
        arguments = (str(folder), str(seconds), str(writing_byte or ""), *suffixes)
        next_answer = stack.enter_context(in_child(file_process.copy, path, *arguments))
        stood_still, held = next_answer(seconds + _COPY_SECONDS)
        if not stood_still:
            raise ConnectError(
                f"{path.name} kept changing while it was being copied; "
                "try again when it is quieter, or read a backup of it"
            )
        yield Copy(folder / path.name, bool(held))


def total_size(path: Path, suffixes: Sequence[str]) -> int:
    """Return the bytes in a file and in those of its sidecars that exist."""
    states = [file_state(sidecar(path, suffix)) for suffix in ("", *suffixes)]
    return sum(size for size, _, _ in filter(None, states))
