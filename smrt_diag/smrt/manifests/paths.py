"""Looking at a project's folders, whose links may loop, dangle or lead outside."""

import os
from pathlib import Path


def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises on a loop of links


def confined(path: Path, *folders: Path) -> Path | None:
    """Return the real path, if it exists and its links end inside one of these real folders."""
    try:
        real = Path(os.path.realpath(path, strict=True))
    except (OSError, ValueError):
        return None
    return real if any(map(real.is_relative_to, folders)) else None


def subfolders(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            paths = [entry.path for entry in entries]
    except OSError:
        return []
    return [Path(path) for path in sorted(filter(os.path.isdir, paths))]
