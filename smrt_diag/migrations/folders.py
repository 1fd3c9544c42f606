"""Reading a folder of migrations as its tool would: which files run, in what order."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from smrt_diag.errors import SourceError
from smrt_diag.migrations.table import HISTORIES

MAX_FOLDER_ENTRIES = 100_000


def _any_of(patterns: Iterable[str]) -> str:
    return "|".join(pattern for pattern in patterns if pattern)


# What marks an undo for one tool does so in every folder, since many tools cannot be recognised.
_LAYOUTS = [history.layout for history in HISTORIES]
_SKIPPED_FOLDERS = {"node_modules", "down", "rollback", "undo"}.union(
    *(layout.other_folders for layout in _LAYOUTS)
)
_UNDO_FILE = re.compile(
    rf"(^|\.)(down|undo|rollback)(\.|$)|^({_any_of(layout.undo_file for layout in _LAYOUTS)})"
)
_UP_MARKERS = _any_of(layout.up_marker for layout in _LAYOUTS)
_DOWN_MARKERS = _any_of(layout.down_marker for layout in _LAYOUTS)
_SECTION = re.compile(
    rf"^[ \t]*--[ \t]*(?:(?P<up>{_UP_MARKERS})|{_DOWN_MARKERS})", re.IGNORECASE | re.MULTILINE
)

_SQL_SUFFIXES = (".sql", ".psql", ".pgsql", ".ddl")
_UNDO_ENDING = re.compile(r"(.+)([_-])(?:down|undo|rollback)")
_DASHED_TIME = re.compile(r"\d{4}-\d\d-\d\d-\d{6}")
_CODE_MIGRATION = re.compile(r"v?\d.*\.(go|py|[cm]?[jt]s|rb|java|kt|php|exs)")


def migration_files(folder: Path) -> list[Path]:
    """Return the migrations that would run on a new database, in order. Some may be code."""
    files = [parent / name for parent, names in _walk(folder) for name in _up_files(names)]
    files.sort(key=lambda file: [_natural_key(part) for part in file.relative_to(folder).parts])
    for history in HISTORIES:
        if history.layout.matches(folder, files):
            return history.ordered(folder, files)
    return files


def is_sql(file_name: str) -> bool:
    return file_name.lower().endswith(_SQL_SUFFIXES)


def without_down_sections(sql: str) -> str:
    """Blank a file's down sections, keeping the line numbers of the rest."""
    kept = []
    start, is_up = 0, True
    for marker in _SECTION.finditer(sql):
        section = sql[start : marker.start()]
        kept.append(section if is_up else "\n" * section.count("\n"))
        start, is_up = marker.start(), marker["up"] is not None
    if is_up:
        kept.append(sql[start:])
    return "".join(kept)


def _walk(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yield each folder with the names of its files. A linked folder is visited once."""

    def refuse(error: OSError) -> None:
        raise SourceError(f"cannot read the folder {Path(error.filename).name}: {error.strerror}")

    entries = 0
    seen: set[Path] = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        real = Path(parent).resolve()
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        entries += len(folders) + len(names)
        if entries > MAX_FOLDER_ENTRIES:
            raise SourceError(f"{folder.name} holds more than {MAX_FOLDER_ENTRIES:,} entries")
        folders[:] = [name for name in folders if not _is_skipped(name)]
        yield Path(parent), names


def _is_skipped(folder_name: str) -> bool:
    return folder_name.startswith(".") or folder_name.lower() in _SKIPPED_FOLDERS


def _up_files(names: list[str]) -> Iterator[str]:
    """Yield those of a folder's files that are migrations and undo none."""
    stems = {_stem(name) for name in names}
    for name in names:
        is_migration = is_sql(name) or _CODE_MIGRATION.fullmatch(name.lower())
        if is_migration and not name.startswith(".") and not _is_undo(_stem(name), stems):
            yield name


def _stem(name: str) -> str:
    return name.lower().rpartition(".")[0]


def _is_undo(stem: str, neighbours: set[str]) -> bool:
    if _UNDO_FILE.search(stem):
        return True
    # "0005_scale_down" is an ordinary migration unless its other half lies beside it.
    if ending := _UNDO_ENDING.fullmatch(stem):
        base, separator = ending.groups()
        return base in neighbours or f"{base}{separator}up" in neighbours
    return False


def _natural_key(name: str) -> tuple[list[tuple[str, int]], str]:
    """Order 2 before 10, 1 before 1.1, and a time with dashes as the same time without."""
    text = _DASHED_TIME.sub(lambda time: time[0].replace("-", ""), name.lower())
    key = []
    for word, digits in re.findall(r"([^0-9]*)([0-9]*)", text.removesuffix(".sql")):
        # A dot starts a later version, so it sorts after whatever starts a title.
        key.append(("~" if word == "." else word, int(digits) if digits else -1))
    return key, name
