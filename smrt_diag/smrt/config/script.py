"""The database settings of a config script, worked out without running it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from smrt_diag.connection.environment import Environment
from smrt_diag.connection.settings import ConfigError
from smrt_diag.smrt.javascript.evaluator import Function, Script
from smrt_diag.smrt.javascript.outside import Host
from smrt_diag.smrt.javascript.syntax import fault_of, first_error, line_of, parse
from smrt_diag.smrt.javascript.values import UnknownValueError, Value, is_nullish, is_truthy, member

Sections = Sequence[Sequence[str]]

_LOADS_DOTENV = re.compile(r"""['"](?:@dotenvx/)?dotenv[\w/.-]*['"]|\bloadEnv(?:File)?\(""")
_ENV_FILE = re.compile(r"""['"`]([\w./-]{0,200}\.env(?:\.[\w.-]{1,40})?)['"`]""")


def read_script(
    text: str, path: Path, environment: Environment, sections: Sections
) -> tuple[Value, Value, str]:
    """Return the URL, the type, and where they came from."""
    host = Host(path, environment.variables)
    script = _parse(text, path.name, host)
    try:
        url = _setting(script, sections, "url")
    except UnknownValueError as unknown:
        advice = "; pass --db-url or --env-file, or set SMRT_DEV_DB_URL"
        raise _unknowable("the database URL", path, unknown, advice) from None
    origin = _origin(path.name, text, url, host, environment)
    db_type: Value = None
    with suppress(UnknownValueError):  # the URL or the file's content names the engine anyway
        db_type = _setting(script, sections, "type")
    return url, db_type, origin


def read_value(text: str, path: Path, keys: Sequence[str], stand_in: str | None) -> Any:
    script = _parse(text, path.name, None)
    try:
        value = member(script.default_export(), *keys)
        return script.to_data(value, (lambda _: stand_in) if stand_in else None)
    except UnknownValueError as unknown:
        raise _unknowable(".".join(keys) or "the config", path, unknown) from None


def _parse(text: str, label: str, host: Host | None) -> Script:
    root = parse(text.encode())
    if error := first_error(root):
        raise ConfigError(f"{label}:{line_of(error)} {fault_of(root)}")
    return Script(root, host)


def _unknowable(what: str, path: Path, unknown: UnknownValueError, advice: str = "") -> ConfigError:
    place = f"{path.name}:{unknown.line or 1}"
    return ConfigError(f"{place}: {what} cannot be worked out, because {unknown.reason}{advice}")


def _setting(script: Script, sections: Sections, key: str) -> Value:
    config = script.default_export()
    with script.step(script.root):
        if isinstance(config, Function):
            raise UnknownValueError("the file exports a function, not an object")
    for section in sections:
        value = member(config, *section, key)
        if not is_nullish(value):
            return value if is_truthy(value) else None
    return None


def _origin(label: str, text: str, url: Value, host: Host, environment: Environment) -> str:
    unread = environment.unread_setting(host.consulted, _ENV_FILE.findall(text))
    if unread and _LOADS_DOTENV.search(text):
        file_name, name = unread
        raise ConfigError(f"{label} takes {name} from {file_name}; pass --env-file {file_name}")
    if unread:
        return f"{label} (without {unread[1]} of {unread[0]}, which needs --env-file)"
    whole = [name for name in host.consulted if url and host.variables.get(name) == url]
    return f"{label}, from {environment.origin(whole[0])}" if whole else label
