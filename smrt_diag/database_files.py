"""Reading and copying a database file without opening it in this process.

POSIX drops all of a process's locks on a file when it closes any descriptor of that file. We may
be running inside the app that holds the database, so a child process does the opening.
"""

import errno
import os
import stat
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

from smrt_diag.cancel import interruptible
from smrt_diag.errors import ConnectError

GIB = 2**30
COPY_LIMIT = 4 * GIB
_HEADER_SECONDS = 5
_RETRY_SECONDS = 0.02

# A child's exit status is the errno of its failure.
_CHILD = """
import os, sys
def main(*arguments):{body}
try:
    main(*sys.argv[1:])
except OSError as error:
    sys.exit(error.errno)
"""
_READ_HEADER = """
    os.write(1, open(arguments[0], "rb").read(100))
"""
_COPY = """
    from shutil import copyfile
    folder, database, *sidecars = arguments
    for source in (database, *sidecars):
        try:
            copyfile(source, os.path.join(folder, os.path.basename(source)))
        except FileNotFoundError:
            if source == database:
                raise
    try:
        os.lockf(os.open(database, os.O_RDONLY), os.F_TEST, 0)
    except (BlockingIOError, PermissionError):
        os.write(1, b"held")
    except (OSError, AttributeError):
        pass  # this file system or platform has no such locks
"""

FileState = tuple[int, int, int]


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
    """Name the cause of a failure from its errno."""
    if number in (errno.ENOENT, errno.ENOTDIR):
        return ConnectError(f"the database file {path.name} does not exist")
    if number in (errno.EACCES, errno.EPERM):
        return ConnectError(f"no permission to read the database file {path.name}")
    if number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return ConnectError(
            f"no disk space for a private copy of {path.name}; "
            "free some, or set TMPDIR to a folder that has room"
        )
    cause = os.strerror(number) if number and number > 0 else "the reading process was killed"
    return ConnectError(f"cannot read the database file {path.name}: {cause}")


@contextmanager
def bare_python(*arguments: str | Path) -> Iterator["subprocess.Popen[bytes]"]:
    """Start an interpreter that has only the standard library, and end it with the block."""
    command = [sys.executable, "-I", "-S", *arguments]
    pipe = subprocess.PIPE
    try:
        child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    except OSError as error:
        raise ConnectError(f"cannot start a child process: {error.strerror}") from None
    with child:
        try:
            yield child
        finally:
            child.kill()


def child_process(
    body: str, *arguments: str | Path
) -> AbstractContextManager["subprocess.Popen[bytes]"]:
    """Run an indented function body, which finds its strings in `arguments`."""
    return bare_python("-c", _CHILD.format(body=body), *arguments)


def read_header(path: Path) -> bytes:
    """Return a file's first 100 bytes, or fewer if it is shorter. Raises `ConnectError`."""
    require_file(path)
    return run_child(path, _HEADER_SECONDS, _READ_HEADER, path)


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
    if sum(state[0] for state in map(file_state, files) if state) > limit:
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
            held = run_child(path, seconds, _COPY, folder, *files)
            if before == list(map(file_state, watched)):
                yield Copy(Path(folder, path.name), bool(held))
                return
        if time.monotonic() > deadline:
            raise ConnectError(
                f"{path.name} kept changing while it was being copied; try again when it is quieter"
            )
        time.sleep(_RETRY_SECONDS)


def run_child(path: Path, seconds: float, body: str, *arguments: str | Path) -> bytes:
    """Return a child's output, or raise `ConnectError` about the file at `path`."""
    with child_process(body, *arguments) as child, interruptible(child.kill):
        try:
            output, _ = child.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            raise ConnectError(f"reading {path.name} took longer than {seconds:g} s") from None
    if child.returncode:
        raise file_error(path, child.returncode)
    return output
