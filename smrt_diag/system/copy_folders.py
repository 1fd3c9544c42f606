"""The temporary folders that hold private copies, and removing those that a killed run left.

A run keeps its folder locked, and marks it once it has the lock. So a marked folder that can be
locked is one of ours, and its run is over.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PREFIX = "smrt-diag-copy-"
_MARK = ".smrt-diag-private-copy"


@contextmanager
def copy_folder() -> Iterator[Path]:
    """Yield a new folder that only this user can read, and remove it afterwards."""
    from tempfile import TemporaryDirectory

    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix=_PREFIX)))
        with suppress(OSError):  # without locks it stays unmarked, and no other run touches it
            stack.enter_context(_locked(folder, wait=True))
            (folder / _MARK).touch()
        remove_abandoned_copies(str(folder.parent))
        yield folder


def remove_abandoned_copies(parent: str = "") -> None:
    """Remove this user's abandoned folders from `parent`, by default the temporary folder."""
    parent = parent or os.environ.get("TMPDIR") or "/tmp"  # importing tempfile would slow the start
    with suppress(OSError), os.scandir(parent) as entries:
        for entry in entries:
            if entry.name.startswith(_PREFIX):
                _remove_if_abandoned(Path(entry.path))


def _remove_if_abandoned(folder: Path) -> None:
    with suppress(OSError), _locked(folder, wait=False):
        if folder.stat().st_uid == os.geteuid() and (folder / _MARK).is_file():
            from shutil import rmtree

            rmtree(folder)


@contextmanager
def _locked(folder: Path, *, wait: bool) -> Iterator[None]:
    """Hold a lock that ends with this process. Raises `OSError` if it cannot be had."""
    if sys.platform == "win32":
        raise OSError("a folder cannot be locked")
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
