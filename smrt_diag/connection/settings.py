"""The project's folder, and its `[tool.smrt-diag]` table."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from smrt_diag.codes.configuration import INVALID_CONFIG
from smrt_diag.errors import ArgumentError, DiagError
from smrt_diag.system.textfiles import read_text

PYPROJECT = "pyproject.toml"
TABLE = "[tool.smrt-diag]"


class ConfigError(DiagError):
    code = INVALID_CONFIG


class Settings(NamedTuple):
    db_url: str | None = None
    db_type: str | None = None
    schema: str | tuple[str, ...] | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    strict: bool = False
    python: str | None = None
    vars: Mapping[str, str] = MappingProxyType({})

    def __repr__(self) -> str:
        return "Settings(...)"  # some of the values may hold passwords


class _Kind(NamedTuple):
    description: str
    accepts: Callable[[object], bool]


_TEXT = _Kind("a string", lambda value: isinstance(value, str))
_FLAG = _Kind("true or false", lambda value: isinstance(value, bool))
_PATTERNS = _Kind(
    "a list of strings", lambda value: isinstance(value, list) and all(map(_TEXT.accepts, value))
)
_SOURCES = _Kind(
    "a string or a list of strings", lambda value: _TEXT.accepts(value) or _PATTERNS.accepts(value)
)
_VALUES = _Kind(
    "a table of strings, numbers or booleans; quote a name that has a dot",
    lambda value: (
        isinstance(value, dict) and all(isinstance(v, str | int | float) for v in value.values())
    ),
)
_KEYS = {
    "db-url": _TEXT,
    "db-type": _TEXT,
    "schema": _SOURCES,
    "include": _PATTERNS,
    "exclude": _PATTERNS,
    "skip": _PATTERNS,
    "strict": _FLAG,
    "python": _TEXT,
    "vars": _VALUES,
}


def project_root(project: str | PathLike[str] | None) -> Path:
    """Return the project's absolute folder; the default is the current one."""
    try:
        root = Path(project or ".").expanduser().resolve()
        if root.is_dir():
            return root
    except (OSError, RuntimeError, ValueError):
        pass
    name = Path(project or ".").name[:200] or "the current folder"
    raise ArgumentError(f"project: {name} is not a folder that exists")


def load_settings(root: Path) -> Settings:
    """Read `[tool.smrt-diag]` from the project's pyproject.toml, if it has one."""
    path = root / PYPROJECT
    text = read_text(path, PYPROJECT) if is_present(path) else ""
    if "smrt" not in text.lower():
        return Settings()
    values = {}
    for key, value in _our_table(text).items():
        if key not in _KEYS:
            raise ConfigError(f"{PYPROJECT}: {TABLE} has no key {key!r}; use {', '.join(_KEYS)}")
        if not _KEYS[key].accepts(value):
            raise ConfigError(f"{PYPROJECT}: {TABLE} {key} must be {_KEYS[key].description}")
        values[key.replace("-", "_")] = _tidy(value)
    return Settings(**values)


def is_present(path: Path) -> bool:
    """Say whether a name is taken. A broken link is, so that reading it reports the fault."""
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:
        pass
    return True


def _tidy(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, dict):
        return {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in value.items()}
    return tuple(value) if isinstance(value, list) else value


def _our_table(text: str) -> dict[str, Any]:
    tools = _parse_toml(text).get("tool")
    if not isinstance(tools, dict):
        return {}
    for name in tools:
        if name != "smrt-diag" and name.lower().replace("_", "-") == "smrt-diag":
            raise ConfigError(f"{PYPROJECT}: [tool.{name}] must be spelled {TABLE}")
    table = tools.get("smrt-diag", {})
    if not isinstance(table, dict):
        raise ConfigError(f"{PYPROJECT}: {TABLE} must be a table")
    return table


def _parse_toml(text: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except ValueError as error:
        problem = str(error)
    except RecursionError:
        problem = "it is nested too deeply"
    # Raised out here, since the parser's own exception holds the whole file.
    raise ConfigError(f"{PYPROJECT} is not valid TOML: {problem}")
