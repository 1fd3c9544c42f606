"""Prisma: a folder for each migration."""

from pathlib import Path


def order(home: Path, files: list[Path]) -> list[Path]:
    """Prisma compares the folders' names as text, and not as numbers."""
    return sorted(files)
