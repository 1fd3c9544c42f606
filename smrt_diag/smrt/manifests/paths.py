"""Looking at a project's folders, whose links may loop, dangle or lead outside."""

import os
from pathlib import Path


def real_path(path: Path) -> Path:
    """Return a path with its links followed. Unlike `Path.resolve`, it accepts a loop of links."""
    return Path(os.path.realpath(path))


def confined(path: Path, *folders: Path) -> Path | None:
    """Return the real path, if it exists and its links end inside one of these real folders."""
    try:
        real = Path(os.path.realpath(path, strict=True))
    except (OSError, ValueError):
        return None
    return real if any(real.is_relative_to(folder) for folder in folders) else None


def subfolders(folder: Path) -> list[Path]:
    """Return a folder's folders and links to folders, sorted; none if it cannot be listed."""
    try:
        with os.scandir(folder) as entries:
            paths = [entry.path for entry in entries]
    except OSError:
        return []
    return [Path(path) for path in sorted(filter(os.path.isdir, paths))]
