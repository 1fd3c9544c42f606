"""The database that `smrt.config.*` names. A script is parsed, never run."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from smrt_diag.connection.environment import Environment
from smrt_diag.connection.settings import ConfigError, is_present
from smrt_diag.textfiles import read_text

_FILE_NAMES = [f"smrt.config.{end}" for end in ("js", "mjs", "cjs", "ts", "mts", "cts", "json")]
# The command line's own section overrides the global one, key by key.
_SECTIONS = (("packages", "cli", "database"), ("smrt", "database"))


@dataclass(frozen=True, slots=True)
class DatabaseConfig:
    url: str | None = field(default=None, repr=False)
    db_type: str | None = None
    origin: str = ""


def find_config(root: Path) -> Path | None:
    return next((root / name for name in _FILE_NAMES if is_present(root / name)), None)


def read_database_config(root: Path, environment: Environment) -> DatabaseConfig:
    path = find_config(root)
    if path is None:
        return DatabaseConfig()
    text = read_text(path, path.name)
    if path.suffix == ".json":
        config = _parse_json(text, path.name)
        url, db_type = _json_setting(config, "url"), _json_setting(config, "type")
        return _checked(url, db_type, path.name)

    from smrt_diag.connection.script_config import read_script

    return _checked(*read_script(text, path, environment, _SECTIONS))


def _checked(url: object, db_type: object, origin: str) -> DatabaseConfig:
    if url and not isinstance(url, str):
        raise ConfigError(f"{origin}: database.url must be a string")
    return DatabaseConfig(
        url.strip() if isinstance(url, str) else None,
        db_type if isinstance(db_type, str) else None,
        origin,
    )


def _parse_json(text: str, label: str) -> object:
    try:
        return json.loads(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        problem = f"{label}:{error.lineno} is not valid JSON: {error.msg}"
    except (RecursionError, ValueError):
        problem = f"{label} is nested too deeply, or holds a number that is too long"
    # Raised out here, since the parser's own exception holds the whole file.
    raise ConfigError(problem)


def _json_setting(config: Any, key: str) -> object:
    for section in _SECTIONS:
        value = config
        for name in (*section, key):
            value = value.get(name) if isinstance(value, dict) else None
        if value is not None:
            return value
    return None
