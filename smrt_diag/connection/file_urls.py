"""Databases that are files: which file a URL or path means, and which engine wrote it."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePath
from urllib.parse import unquote

from smrt_diag.dialect import BUILT_IN, Target
from smrt_diag.errors import ConnectError
from smrt_diag.system.database_files import read_header

_ENGINE_BY_SUFFIX = {
    ".db": "sqlite",
    ".db3": "sqlite",
    ".sqlite": "sqlite",
    ".sqlite3": "sqlite",
    ".duckdb": "duckdb",
    ".ddb": "duckdb",
}
_TEXT_SUFFIXES = (".sql", ".json")


def path_target(text: str, root: Path, engine: str | None) -> Target:
    path = find([text], root)
    if path is None and engine == "postgres":
        raise ConnectError("a PostgreSQL URL has the form postgres://user:***@host:5432/database")
    return _target(path, text, root, engine)


def url_target(scheme: str, rest: str, root: Path, has_driver: bool) -> Target:
    """Read what follows `sqlite:`, `duckdb:` or `file:`."""
    engine = None if scheme == "file" else scheme
    if scheme == "file" or rest.startswith("///file:"):
        text = re.sub(r"^(?:///file:)?(?://(?:localhost(?=/))?)?", "", rest)
        return _target(find(reversed(_spellings(text)), root), text, root, engine)
    if not rest.startswith("///"):
        text = rest.removeprefix("//")
        return _target(find(_spellings(text), root), text, root, engine)
    text = rest.removeprefix("///")
    relative = find(_spellings(text), root)
    if has_driver or text.startswith(("/", "./", "../", "~")):
        return _target(relative, text, root, engine)
    # s-m-r-t reads three slashes as an absolute path, and SQLAlchemy as a relative one.
    absolute = find(_spellings(f"/{text}"), root)
    if relative and absolute and not relative.samefile(absolute):
        raise ConnectError(
            f"{scheme}:/// could mean either of two files named {relative.name}: write "
            f"{scheme}:////PATH for the absolute path, or {scheme}:./PATH for the project's file"
        )
    return _target(relative or absolute, text if relative else f"/{text}", root, engine)


def is_database_file(text: str, root: Path) -> bool:
    suffix = PurePath(text).suffix.lower()
    if suffix in _TEXT_SUFFIXES:
        return False
    path = find([text], root)
    if path is None or suffix in _ENGINE_BY_SUFFIX:
        return suffix in _ENGINE_BY_SUFFIX and not (path and path.is_dir())
    return _engine_by_content(path) is not None


def find(spellings: Iterable[str], root: Path) -> Path | None:
    """Return the first of the paths that exists. A relative one starts at the root."""
    for text in spellings:
        try:
            path = root / Path(text).expanduser()
            path.stat()
        except PermissionError:
            name = "the database file" if _may_hold_password(text) else _name(text)
            raise ConnectError(f"no permission to look for {name}") from None
        except (OSError, RuntimeError, ValueError):
            continue
        return path
    return None


def _spellings(text: str) -> list[str]:
    """Return the text as a literal path, and as a URL's path with a query and escapes."""
    return [text, text.partition("?")[0], unquote(text.partition("?")[0])]


def _target(path: Path | None, text: str, root: Path, engine: str | None) -> Target:
    if path is None:
        if _may_hold_password(text):
            raise ConnectError("the value is neither a database URL nor a file that exists")
        raise ConnectError(f"the database file {_name(text)} does not exist")
    if engine is None or engine in BUILT_IN:
        named = engine if engine != "postgres" else None
        engine = _engine_by_content(path) or named or _ENGINE_BY_SUFFIX.get(path.suffix.lower())
    shown = _display(PurePath(text).parent / path.name) if path != root else "."
    return Target(engine or "sqlite", shown, path=path.resolve())


def _engine_by_content(path: Path) -> str | None:
    header = read_header(path) if path.is_file() else b""
    if header.startswith(b"SQLite format 3\0"):
        return "sqlite"
    return "duckdb" if header[8:12] == b"DUCK" else None


def _may_hold_password(text: str) -> bool:
    """Say whether a path may be a mistyped URL. A drive's letter is the one colon it may have."""
    return "@" in text or bool(re.search(r"=|[\w+]{2}:|://", text.partition("?")[0]))


def _name(text: str) -> str:
    return _display(PurePath(text.partition("?")[0]))


def _display(path: PurePath) -> str:
    """Keep a path inside the project, and only the name of any other file."""
    outside = path.is_absolute() or ".." in path.parts or str(path).startswith("~")
    return f"…/{path.name}" if outside else path.as_posix()
