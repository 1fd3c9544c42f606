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
from smrt_diag.system.own_process import is_own_process

GIB = 2**30
COPY_LIMIT = 4 * GIB
_HEADER_SECONDS = 5
_RETRY_SECONDS = 0.02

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
def in_child(
    function: Callable[..., list[int]], path: Path, *arguments: str, seconds: float
) -> Iterator[list[int]]:
    """Call a function of `file_process` in a child, and yield its answer. Raises `ConnectError`.

    The child, and so any lock that it took, lasts until the block ends.
    """
    command = [*BARE_PYTHON, file_process.__file__, MARK, function.__name__, str(path), *arguments]
    with ExitStack() as stack:
        try:
            child = stack.enter_context(closing(Child(command)))
            answer = child.ask(None, seconds)
        except ChildError as error:
            raise ConnectError(f"the process that reads {path.name} {error}") from None
        if isinstance(answer, int):  # an errno
            raise file_error(path, answer)
        yield answer


def read_header(path: Path) -> bytes:
    """Return a file's first 100 bytes, or fewer if it is shorter. Raises `ConnectError`."""
    require_file(path)
    if is_own_process():  # a command names its databases before it opens any, so holds no lock yet
        try:
            with path.open("rb") as file:
                return file.read(file_process.HEADER_SIZE)
        except OSError as error:
            raise file_error(path, error.errno) from None
    with in_child(file_process.header, path, seconds=_HEADER_SECONDS) as header:
        return bytes(header)


@contextmanager
def private_copy(
    path: Path,
    suffixes: Sequence[str],
    seconds: float,
    *,
    sidecars_may_grow: bool = False,
    limit: int = COPY_LIMIT,
) -> Iterator[Copy]:
    """Yield a copy that was taken while the file stood still, and remove it afterwards.

    The sidecars that exist, named by their `suffixes`, are copied after the main file and lie
    beside the copy. Raises `ConnectError` if no copy holds within `seconds`.
    """
    from tempfile import TemporaryDirectory

    require_file(path)
    path = path.resolve()
    files = [path, *(sidecar(path, suffix) for suffix in suffixes)]
    watched = files[:1] if sidecars_may_grow else files
    if _total_size(files) > limit:
        raise ConnectError(
            f"{path.name} can only be read from a private copy just now, and is larger than "
            f"the limit of {limit / GIB:g} GiB for one; read a backup of it instead"
        )
    deadline = time.monotonic() + seconds
    while True:
        try:
            temporary = TemporaryDirectory(prefix="smrt-diag-")
        except OSError:
            raise file_error(path, errno.ENOSPC) from None
        with temporary as folder:
            before = list(map(file_state, watched))
            with in_child(file_process.copy, path, folder, *suffixes, seconds=seconds) as [held]:
                stood_still = before == list(map(file_state, watched))
            if stood_still:
                yield Copy(Path(folder, path.name), bool(held))
                return
        if time.monotonic() > deadline:
            raise ConnectError(
                f"{path.name} kept changing while it was being copied; try again when it is quieter"
            )
        time.sleep(_RETRY_SECONDS)


def _total_size(files: Sequence[Path]) -> int:
    """Return the bytes in those of the files that exist."""
    states = [file_state(file) for file in files]
    return sum(size for size, _, _ in filter(None, states))
