"""The database that `smrt.config.*` names. A script is parsed, never run."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from smrt_diag.connection.config_files import SMRT_CONFIG, ConfiguredDatabase
from smrt_diag.connection.environment import Environment
from smrt_diag.connection.settings import ConfigError
from smrt_diag.system.textfiles import read_text

# The command line's own section overrides the global one, key by key.
_SECTIONS = (("packages", "cli", "database"), ("smrt", "database"))


def read_database(path: Path, environment: Environment) -> ConfiguredDatabase:
    """Return the database that a config file names."""
    text = read_text(path, path.name)
    if path.suffix == ".json":
        config = _parse_json(text, path.name)
        url, db_type = _json_setting(config, "url"), _json_setting(config, "type")
        return _checked(url, db_type, path.name)

    from smrt_diag.smrt.config.script import read_script

    return _checked(*read_script(text, path, environment, _SECTIONS))


def read_last_resort(path: Path, environment: Environment) -> ConfiguredDatabase:
    """Return the database of the `local` profile, which is also that of a config without one."""
    text = read_text(path, path.name)
    if path.suffix == ".json":
        runtime = _under(_parse_json(text, path.name), ["runtime"])
    else:
        from smrt_diag.smrt.config.script import read_runtime

        runtime = read_runtime(text, path, environment)
    if runtime is not None and _under(runtime, ["profile"]) != "local":
        return ConfiguredDatabase()

    from smrt_diag.smrt.config.local_profile import local_database

    file = local_database(path.parent, environment)
    return ConfiguredDatabase(
        str(file) if file else None, "sqlite", f"the local profile of {path.name}"
    )


def read_whole(path: Path, stand_in: str) -> Any:
    return read_config_value(path.parent, stand_in=stand_in)


def read_config_value(root: Path, *keys: str, stand_in: str | None = None) -> Any:
    """Return the data under the keys, or None. It holds no value of an environment variable.

    A part that only running the script would tell is `stand_in`, and without that an error.
    """
    path = SMRT_CONFIG.find(root)
    if path is None:
        return None
    text = read_text(path, path.name)
    if keys and keys[-1] not in text:
        return None
    if path.suffix == ".json":
        return _under(_parse_json(text, path.name), keys)

    from smrt_diag.smrt.config.script import read_value

    return read_value(text, path, keys, stand_in)


def _checked(url: object, db_type: object, origin: str) -> ConfiguredDatabase:
    if url and not isinstance(url, str):
        raise ConfigError(f"{origin}: database.url must be a string")
    return ConfiguredDatabase(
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


def _json_setting(config: object, key: str) -> object:
    values = (_under(config, (*section, key)) for section in _SECTIONS)
    return next((value for value in values if value is not None), None)


def _under(data: object, keys: Sequence[str]) -> object:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data
