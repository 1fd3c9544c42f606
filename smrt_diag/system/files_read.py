"""Which files a command has read, so that it never writes its answer over one.

Python reports every file that it opens, so no reader has to remember to say so. Only what a child
process or a C library reads must be passed to `note`.
"""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

_paths: set[str] | None = None  # None while nobody watches


def watch() -> None:
    """Start a new record. Until `stop`, it takes in the reads of every thread."""
    global _paths
    _listen()
    _paths = set()


def stop() -> None:
    global _paths
    _paths = None


def note(paths: Iterable[str | Path]) -> None:
    """Record files that are read outside this Python. Unless watching, `paths` is not walked."""
    if _paths is not None:
        _paths.update(map(str, paths))


def was_read(file: Path) -> bool:
    """Say whether the file is on record under any name, a link's too."""
    if _paths is None:
        return False
    # Of a module, Python may have opened only the compiled copy.
    modules = [getattr(module, "__file__", None) for module in list(sys.modules.values())]
    return any(is_same_file(file, path) for path in (*_paths, *modules) if path)


def is_same_file(file: Path, other: str | Path) -> bool:
    with suppress(OSError, ValueError):  # `other` is gone, or was never a path
        return file.samefile(other)
    return False


@cache  # an audit hook cannot be removed, so there is only ever one
def _listen() -> None:
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if _paths is None:
        return
    if event == "open" and not isinstance(arguments[0], int):
        _paths.add(os.fsdecode(arguments[0]))
    elif event == "subprocess.Popen":  # database files are opened by children that are told a path
        _paths.update(map(os.fsdecode, arguments[1]))
