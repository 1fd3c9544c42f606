"""From whatever names a database to a `Target`."""

import os
import re
from pathlib import Path

from smrt_diag.connection import file_urls
from smrt_diag.dialect import BUILT_IN, Target
from smrt_diag.errors import ConnectError

MAX_URL_LENGTH = 16_384

_SCHEME = re.compile(
    r"(?:jdbc:)?(?P<name>[a-z][a-z0-9]{1,30})(?P<driver>\+\w{1,30})?:(?P<rest>.*)", re.I | re.S
)
_KEYWORD_STRING = re.compile(r"[a-z_]+\s*=")
_IN_MEMORY = re.compile(
    r"(?:(?:sqlite3?|duckdb)(?:\+\w+)?:/{0,3})?"
    r"(?:(?:file:)?:memory:.*|file:[^?]*\?(?:.*&)?mode=memory(?:&.*)?|)",
    re.I,
)
_ALIASES = {"sqlite3": "sqlite"} | dict.fromkeys(
    ("postgresql", "postgis", "pgsql", "pg", "timescaledb"), "postgres"
)
_FILE_SCHEMES = ("sqlite", "duckdb", "file")


class InMemoryError(ConnectError):
    def __init__(self) -> None:
        super().__init__("an in-memory database cannot be read from another connection")


def parse_target(value: object, root: Path, db_type: str | None = None) -> Target:
    """Read a URL, a libpq string, a path, or a SQLAlchemy URL or engine.

    `db_type` counts only where neither the URL nor the file's content names the engine.
    No error repeats any part of the value that could be a password.
    """
    engine = engine_name(db_type) if db_type else None
    if isinstance(value, os.PathLike):
        return file_urls.path_target(os.fsdecode(value), root, engine)
    if not isinstance(value, str):
        from smrt_diag.connection.sqlalchemy_inputs import sqlalchemy_target

        return sqlalchemy_target(value, root)
    text = _tidy(value)
    if len(text) > MAX_URL_LENGTH:
        raise ConnectError(f"the database URL is longer than {MAX_URL_LENGTH} characters")
    if is_unset(text):
        raise InMemoryError
    return _text_target(text, root, engine)


def is_unset(value: object) -> bool:
    """Say whether a value is absent, blank, or an in-memory database."""
    return value is None or (isinstance(value, str) and bool(_IN_MEMORY.fullmatch(_tidy(value))))


def names_database(text: str, root: Path) -> bool:
    """Say whether a schema source is another database, and not SQL, a manifest or models."""
    text = _tidy(text)
    scheme = _SCHEME.match(text)
    if "://" in text or (scheme and _alias(scheme["name"]) in (*_FILE_SCHEMES, "postgres")):
        return True
    return _is_keyword_string(text, root) or file_urls.is_database_file(text, root)


def engine_name(name: str) -> str:
    """Return the dialect that a type or a scheme stands for."""
    engine = _alias(name)
    if engine in BUILT_IN or engine in _installed_dialects():
        return engine
    shown = f" {engine!r}" if engine.isalnum() and len(engine) < 32 else ""
    raise ConnectError(f"unsupported database type{shown}; use PostgreSQL, SQLite or DuckDB")


def _installed_dialects() -> set[str]:
    from importlib.metadata import entry_points

    return entry_points(group="smrt_diag.dialects").names


def _alias(name: str) -> str:
    name = name.strip().lower()
    return _ALIASES.get(name, name)


def _tidy(text: str) -> str:
    """Drop blanks, and the quotes that `docker --env-file` and cmd.exe leave around a value."""
    text = text.strip().removeprefix("\ufeff")
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] in "'\"" else text


def _is_keyword_string(text: str, root: Path) -> bool:
    return bool(_KEYWORD_STRING.match(text)) and file_urls.find([text], root) is None


def _text_target(text: str, root: Path, engine: str | None) -> Target:
    scheme = _SCHEME.match(text)
    name = _alias(scheme["name"]) if scheme else ""
    if scheme and name in _FILE_SCHEMES:
        return file_urls.url_target(name, scheme["rest"], root, bool(scheme["driver"]))
    if scheme and (name == "postgres" or scheme["rest"].startswith("//")):
        from smrt_diag.connection.server_urls import url_target

        return url_target(engine_name(name), scheme["name"].lower(), scheme["rest"], root)
    if _is_keyword_string(text, root):
        from smrt_diag.connection.server_urls import keyword_target

        return keyword_target(text, root)
    return file_urls.path_target(text, root, engine)
