"""Leaving out what no tool would run: files that undo a migration, or are for another engine."""

import re
from collections import defaultdict
from pathlib import Path

from smrt_diag.migrations.scripts import Scripts, any_tools, is_code, is_sql

_UNDO_FOLDERS = {"down", "rollback", "undo", "revert"}
_UNDO_FILE = rf"(^|\.)(down|undo|rollback)(\.|$)|^({any_tools('undo_file')})"
_UNDO_ENDING = r"(.+)([_-])(?:down|undo|rollback)"

# The words by which projects name an engine in a path, and the --db-type that each stands for.
_ENGINE_WORDS = {
    **dict.fromkeys(("postgres", "postgresql", "pg", "pgsql", "psql"), "postgres"),
    **dict.fromkeys(("sqlite", "sqlite3"), "sqlite"),
    "duckdb": "duckdb",
    **{word: word for word in ("mysql", "mariadb", "mssql", "sqlserver", "oracle", "db2", "h2")},
    **{word: word for word in ("cockroach", "cockroachdb", "clickhouse", "spanner", "tidb")},
}
_ENGINE_IN_PATH = rf"(?:^|[/._-])({'|'.join(_ENGINE_WORDS)})(?=[/.])"
_FLAGS = r"\.(autocommit|up)(?=\.)"


def sift(scripts: Scripts) -> None:
    stems = {_stem(within) for within in scripts.files.values()}
    undoing = [
        file
        for file, within in scripts.files.items()
        if (is_sql(within) or is_code(within)) and _is_undo(_stem(within), stems)
    ]
    scripts.leave_out(undoing, "file that undoes a migration")
    scripts.leave_out(_for_other_engines(scripts), "file for another engine")


def is_engine(word: str, engine: str) -> bool:
    """Say whether a project's word for an engine stands for this dialect."""
    return _ENGINE_WORDS.get(word.lower(), word.lower()) == engine


def _stem(within: str) -> str:
    return within.lower().rpartition(".")[0]


def _is_undo(stem: str, neighbours: set[str]) -> bool:
    *folders, name = stem.split("/")
    if not _UNDO_FOLDERS.isdisjoint(folders) or re.search(_UNDO_FILE, name):
        return True
    # "0005_scale_down" is an ordinary migration unless its other half lies beside it.
    if ending := re.fullmatch(_UNDO_ENDING, stem):
        base, separator = ending.groups()
        return base in neighbours or f"{base}{separator}up" in neighbours
    return False


def _for_other_engines(scripts: Scripts) -> list[Path]:
    """Return the files named for another engine, and the general ones that this engine's replace.

    "0007_import_from_mysql" is an ordinary migration, so a word at the end of a title counts only
    in a folder where two files differ in nothing else.
    """
    variants: dict[str, dict[str, Path]] = defaultdict(dict)  # by the path without the engine
    is_plainly_marked = False
    for file in scripts.sql_files:
        within = re.sub(_FLAGS, "", scripts.files[file].lower())
        if found := re.search(_ENGINE_IN_PATH, within):
            general = (within[: found.start()] + within[found.end() :]).lstrip("/")
            variants[general][_ENGINE_WORDS[found[1]]] = file
            is_plainly_marked = is_plainly_marked or found[0].startswith(".")
        else:
            variants[within][""] = file
    engines = {engine for files in variants.values() for engine in files if engine}
    has_twins = any(len(files.keys() - {""}) > 1 for files in variants.values())
    has_engine_folders = len(engines) > 1 and all(
        not _ENGINE_WORDS.keys().isdisjoint(scripts.files[file].lower().split("/"))
        for files in variants.values()
        for engine, file in files.items()
        if engine
    )
    if not (has_twins or is_plainly_marked or has_engine_folders):
        return []
    others = []
    for files in variants.values():
        kept = scripts.engine if scripts.engine in files else ""
        others += [file for engine, file in files.items() if engine != kept]
    return others
