"""The database settings of a config script, worked out without running it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from smrt_diag.connection.environment import Environment
from smrt_diag.connection.settings import ConfigError
from smrt_diag.smrt.javascript.evaluator import Script
from smrt_diag.smrt.javascript.functions import Function
from smrt_diag.smrt.javascript.outside import Host
from smrt_diag.smrt.javascript.syntax import fault_of, first_error, line_of, parse
from smrt_diag.smrt.javascript.values import UnknownValueError, Value, is_nullish, is_truthy, member

# The paths of keys under which a config may have its database settings, best first.
Sections = Sequence[Sequence[str]]

_LOADS_DOTENV = re.compile(r"""['"](?:@dotenvx/)?dotenv[\w/.-]*['"]|\bloadEnv(?:File)?\(""")
_ENV_FILE = re.compile(r"""['"`]([\w./-]{0,200}\.env(?:\.[\w.-]{1,40})?)['"`]""")


def read_script(
    text: str, path: Path, environment: Environment, sections: Sections
) -> tuple[Value, Value, str]:
    """Return the database's URL, its type, and a description of where the URL came from.

    `text` is the script at `path`. A setting that it does not have is None. Raises `ConfigError`,
    with the line, if the script does not parse or only running it would tell the URL.
    """
    host = Host(path, environment.variables)
    script = _parse(text, path.name, host)
    try:
        url = _setting(script, sections, "url")
    except UnknownValueError as unknown:
        advice = "; pass --db-url or --env-file, or set SMRT_DEV_DB_URL"
        raise _unknowable("the database URL", path, unknown, advice) from None
    origin = _describe_origin(path.name, text, url, host, environment)
    db_type: Value = None
    with suppress(UnknownValueError):  # the URL or the file's content names the engine anyway
        db_type = _setting(script, sections, "type")
    return url, db_type, origin


def read_runtime(text: str, path: Path, environment: Environment) -> Any:
    """Return a script's `runtime` with its profile alone, or `{}` if that cannot be worked out.

    It is None if the script has none.
    """
    host = Host(path, environment.variables)
    try:
        config = _parse(text, path.name, host).default_export()
        if isinstance(config, Function):
            return {}
        if is_nullish(runtime := member(config, "runtime")):
            return None
        profile = member(runtime, "profile")
    except UnknownValueError:
        return {}
    return {} if environment.unread_setting(host.consulted) else {"profile": profile}


def read_value(text: str, path: Path, keys: Sequence[str], stand_in: str | None) -> Any:
    """Return the data under `keys` in a script's default export, or None if there is none.

    No environment variable is read. A part that only running the script would tell becomes
    `stand_in`, and without one raises `ConfigError`.
    """
    script = _parse(text, path.name, None)
    try:
        value = member(script.default_export(), *keys)
        if stand_in:
            return script.to_data(value, lambda _error: stand_in)
        return script.to_data(value)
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
    """Return a key's value from the first section that sets it. An empty one gives None."""
    config = script.default_export()
    if isinstance(config, Function):
        raise UnknownValueError("the file exports a function, not an object", script.root)
    for section in sections:
        value = member(config, *section, key)
        if not is_nullish(value):
            return value if is_truthy(value) else None
    return None


def _describe_origin(
    label: str, text: str, url: Value, host: Host, environment: Environment
) -> str:
    """Say where the URL came from: the config, and the variable if it is one variable's value.

    Raises `ConfigError` if the script would itself load a variable from a file that was not read,
    since the app would then use another database.
    """
    unread = environment.unread_setting(host.consulted, _ENV_FILE.findall(text))
    if unread:
        env_file, variable = unread
        if _LOADS_DOTENV.search(text):
            raise ConfigError(
                f"{label} takes {variable} from {env_file}; pass --env-file {env_file}"
            )
        return f"{label} (without {variable} of {env_file}, which needs --env-file)"
    for variable in host.consulted:
        if url and host.variables.get(variable) == url:
            return f"{label}, from {environment.origin(variable)}"
    return label
