"""A SQL file, or a folder of migrations, as the declared schema."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from smrt_diag.errors import SourceError
from smrt_diag.model import Script, Unchecked
from smrt_diag.schema.declared import DeclaredSource
from smrt_diag.textfiles import MIB, SCHEMA_LIMIT, display_path, read_text

SQL_PROVENANCE = "declared (SQL)"
MAX_FOLDER_ENTRIES = 100_000

# Sqitch keeps `revert` and `verify` beside `deploy`.
_SKIPPED_FOLDERS = {"node_modules", "down", "revert", "verify", "rollback"}
_DOWN_FILE = re.compile(r"(^|\.)(down|undo|rollback)(\.|$)|^u\d[\d._]*__")
_FLYWAY_VERSION = re.compile(r"v(\d+(?:[._]\d+)*)__")
_CODE_MIGRATION = re.compile(r"v?\d.*\.(go|py|[cm]?[jt]s|rb|java|kt|php|exs)")
# dbmate, goose, sql-migrate, node-pg-migrate and tern, in that order.
_SECTION = re.compile(
    r"^[ \t]*--[ \t]*(?:(?:migrate:[ \t]*|\+goose[ \t]+|\+migrate[ \t]+)(up|down)\b"
    r"|(up|down) migration[ \t]*$|-- create above / (drop) below)",
    re.IGNORECASE | re.MULTILINE,
)


def load_sql(path: Path, root: Path) -> DeclaredSource:
    source = DeclaredSource(display_path(path, root), SQL_PROVENANCE)
    base = root if path.is_relative_to(root) else path.parent
    room = SCHEMA_LIMIT
    for file in _migration_files(path) if path.is_dir() else [path]:
        label = display_path(file, base)
        if file != path and not file.name.lower().endswith(".sql"):
            reason = "this migration is code, which is never run; declare its result in SQL"
            source.unchecked.append(Unchecked(label, reason))
            continue
        sql = read_text(file, label, SCHEMA_LIMIT)
        room -= len(sql)
        if room < 0:
            raise SourceError(f"{source.label} holds more than {SCHEMA_LIMIT // MIB} MiB of SQL")
        source.ddl.append(Script(label, _without_down_sections(sql)))
    if not source.ddl:
        raise SourceError(f"the folder {source.label} holds no .sql file")
    return source


def _migration_files(folder: Path) -> list[Path]:
    files = [parent / name for parent, names in _walk(folder) for name in _up_files(names)]
    if (folder / "migration_lock.toml").exists():  # Prisma, which orders by plain text
        return sorted(files)
    return sorted(files, key=lambda file: list(map(_natural_key, file.relative_to(folder).parts)))


def _walk(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    def refuse(error: OSError) -> None:
        raise SourceError(f"cannot read the folder {Path(error.filename).name}: {error.strerror}")

    entries = 0
    for parent, folders, names in os.walk(folder, onerror=refuse):
        entries += len(folders) + len(names)
        if entries > MAX_FOLDER_ENTRIES:
            raise SourceError(f"{folder.name} holds more than {MAX_FOLDER_ENTRIES:,} entries")
        folders[:] = [f for f in folders if f[0] != "." and f.lower() not in _SKIPPED_FOLDERS]
        yield Path(parent), names


def _up_files(names: list[str]) -> Iterator[str]:
    stems = {name.lower().rpartition(".")[0] for name in names}
    for name in names:
        stem, _, suffix = name.lower().rpartition(".")
        # "0005_scale_down" is an ordinary migration unless "0005_scale_up" lies beside it.
        paired = stem.endswith(("_down", "-down")) and f"{stem[:-4]}up" in stems
        if name[0] == "." or paired or _DOWN_FILE.search(stem):
            continue
        if suffix == "sql" or _CODE_MIGRATION.fullmatch(name.lower()):
            yield name


def _natural_key(name: str) -> tuple[bool, list[tuple[str, int]], str]:
    """Order 2 before 10, Flyway's V1 before V1.1, and its repeatable scripts last."""
    text = name.lower().removesuffix(".sql")
    if version := _FLYWAY_VERSION.match(text):
        return False, [("v", int(part)) for part in re.split("[._]", version[1])], name
    runs = re.findall(r"([^0-9]*)([0-9]*)", text)
    return text.startswith("r__"), [(word, int(digits or -1)) for word, digits in runs], name


def _without_down_sections(sql: str) -> str:
    """Blank the down sections, keeping the line numbers of the rest."""
    kept, start, is_up = [], 0, True
    for marker in _SECTION.finditer(sql):
        section = sql[start : marker.start()]
        kept.append(section if is_up else "\n" * section.count("\n"))
        start, is_up = marker.start(), "".join(marker.groups("")).lower() == "up"
    return "".join([*kept, sql[start:] if is_up else ""])
