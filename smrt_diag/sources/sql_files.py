"""A SQL file, or a folder of migrations, as the declared schema."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from smrt_diag.connection.context import Context
from smrt_diag.errors import SourceError
from smrt_diag.model import Script, Unchecked
from smrt_diag.sources.declared import DeclaredSource
from smrt_diag.sources.kinds import SourceChoice
from smrt_diag.system.textfiles import MIB, SCHEMA_LIMIT, display_path, read_text

SQL_PROVENANCE = "declared (SQL)"
MAX_FOLDER_ENTRIES = 100_000

# Sqitch keeps `revert` and `verify` beside `deploy`.
_SKIPPED_FOLDERS = {"node_modules", "down", "revert", "verify", "rollback", "undo"}
_SQL_SUFFIXES = ("sql", "psql", "pgsql", "ddl")
_DOWN_FILE = re.compile(r"(^|\.)(down|undo|rollback)(\.|$)|^u\d[\d._]*__")
_DOWN_ENDING = re.compile(r"(.+)([_-])(?:down|undo|rollback)")
_FLYWAY_VERSION = re.compile(r"([vb])(\d+(?:[._]\d+)*)__")
_DASHED_TIME = re.compile(r"\d{4}-\d\d-\d\d-\d{6}")
_CODE_MIGRATION = re.compile(r"v?\d.*\.(go|py|[cm]?[jt]s|rb|java|kt|php|exs)")
# dbmate, goose, sql-migrate, node-pg-migrate, tern and MyBatis, in that order.
_SECTION = re.compile(
    r"^[ \t]*--[ \t]*(?:(?:migrate:[ \t]*|\+goose[ \t]+|\+migrate[ \t]+)(up|down)\b"
    r"|(up|down) migration[ \t]*$|-- create above / (drop) below|//[ \t]*@(undo)\b)",
    re.IGNORECASE | re.MULTILINE,
)


def load(choice: SourceChoice, context: Context) -> DeclaredSource:
    return load_sql(choice.named.path, context.root)


def load_sql(path: Path, root: Path) -> DeclaredSource:
    source = DeclaredSource(display_path(path, root), SQL_PROVENANCE)
    base = root if path.is_relative_to(root) else path.parent
    room = SCHEMA_LIMIT
    for file in _migration_files(path) if path.is_dir() else [path]:
        label = display_path(file, base)
        if file != path and file.suffix[1:].lower() not in _SQL_SUFFIXES:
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
    home = folder.parent if folder.name == "deploy" else folder
    if (home / "sqitch.plan").exists():
        return _in_sqitch_order(home)
    files.sort(key=lambda file: list(map(_natural_key, file.relative_to(folder).parts)))
    return _in_flyway_order(files)


def _in_sqitch_order(home: Path) -> list[Path]:
    """A change that was reworked keeps its earlier script under the name of a later tag."""
    plan = read_text(home / "sqitch.plan", "sqitch.plan")
    entries = re.findall(r"^[ \t]*\+?([^\s%#]\S*)", plan, re.MULTILINE)
    scripts = []
    for place, name in enumerate(entries):
        if not name.startswith("@"):
            later = entries[place + 1 :]
            until_reworked = later[: later.index(name)] if name in later else []
            tags = [tag for tag in until_reworked if tag.startswith("@")]
            paths = [home / "deploy" / f"{name}{tag}.sql" for tag in (*tags, "")]
            scripts.append(next((path for path in paths if path.exists()), paths[-1]))
    return scripts


def _in_flyway_order(files: list[Path]) -> list[Path]:
    """Versions hold across folders, the last baseline replaces those before it, and R__ is last."""
    versions: dict[Path, tuple[int, ...]] = {}
    baselines: dict[Path, tuple[int, ...]] = {}
    for file in files:
        if found := _FLYWAY_VERSION.match(file.name.lower()):
            version = tuple(map(int, re.split("[._]", found[2])))
            (baselines if found[1] == "b" else versions)[file] = version
    repeatable = sorted((f for f in files if f.name[:3].lower() == "r__"), key=lambda f: f.name)
    numbered = {*versions, *baselines, *repeatable}
    others = [file for file in files if file not in numbered]
    if baselines:
        start = max(baselines, key=baselines.__getitem__)
        versions = {start: (), **{f: v for f, v in versions.items() if v > baselines[start]}}
    return [*others, *sorted(versions, key=versions.__getitem__), *repeatable]


def _walk(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    def refuse(error: OSError) -> None:
        raise SourceError(f"cannot read the folder {Path(error.filename).name}: {error.strerror}")

    entries, seen = 0, set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        entries += len(folders) + len(names)
        if entries > MAX_FOLDER_ENTRIES:
            raise SourceError(f"{folder.name} holds more than {MAX_FOLDER_ENTRIES:,} entries")
        folders[:] = [f for f in folders if f[0] != "." and f.lower() not in _SKIPPED_FOLDERS]
        yield Path(parent), names


def _up_files(names: list[str]) -> Iterator[str]:
    stems = {name.lower().rpartition(".")[0] for name in names}
    for name in names:
        stem, _, suffix = name.lower().rpartition(".")
        # "0005_scale_down" is an ordinary migration unless its other half lies beside it.
        undone = _DOWN_ENDING.fullmatch(stem)
        paired = undone and not stems.isdisjoint((undone[1], f"{undone[1]}{undone[2]}up"))
        if name[0] == "." or paired or _DOWN_FILE.search(stem):
            continue
        if suffix in _SQL_SUFFIXES or _CODE_MIGRATION.fullmatch(name.lower()):
            yield name


def _natural_key(name: str) -> tuple[list[tuple[str, int]], str]:
    """Order 2 before 10, 1 before 1.1, and Diesel's two spellings of a time together."""
    text = _DASHED_TIME.sub(lambda time: time[0].replace("-", ""), name.lower())
    runs = re.findall(r"([^0-9]*)([0-9]*)", text.removesuffix(".sql"))
    return [("~" if word == "." else word, int(digits or -1)) for word, digits in runs], name


def _without_down_sections(sql: str) -> str:
    """Blank the down sections, keeping the line numbers of the rest."""
    kept, start, is_up = [], 0, True
    for marker in _SECTION.finditer(sql):
        section = sql[start : marker.start()]
        kept.append(section if is_up else "\n" * section.count("\n"))
        start, is_up = marker.start(), "".join(marker.groups("")).lower() == "up"
    return "".join([*kept, sql[start:] if is_up else ""])
