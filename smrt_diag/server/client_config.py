"""Adding this server to a project's `.mcp.json`."""

import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from smrt_diag.connection.settings import ConfigError
from smrt_diag.errors import FileError
from smrt_diag.system.textfiles import read_text

FILE_NAME = ".mcp.json"
SERVER_NAME = "smrt-diag"

# -P keeps the project's folder off the import path, where a file of its own could be run.
_ARGUMENTS = ("-P", "-m", "smrt_diag", "mcp")
_REMOTE_KEYS = ("type", "url", "headers")


def add_server(root: Path, options: Sequence[str]) -> bool:
    """Merge our entry in, and say whether the file changed.

    An entry that is already there stays, unless `options` are given or its program is gone.
    """
    path = Path(os.path.realpath(root / FILE_NAME))
    text = read_text(path, FILE_NAME) if path.exists() else ""
    config = _parse(text)
    entry = _object_at(_servers(config), SERVER_NAME)
    if entry and not options:
        if not _is_gone(str(entry.get("command", "")), root):
            return False
        options = _options_of(entry)
    wanted = {"command": sys.executable, "args": [*_ARGUMENTS, *options]}
    if all(entry.get(key) == value for key, value in wanted.items()):
        return False
    if "url" in entry:
        for key in _REMOTE_KEYS:
            entry.pop(key, None)
    entry |= wanted
    indent = re.search(r"^[ \t]+", text, re.MULTILINE)
    _replace(path, json.dumps(config, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n")
    return True


def _servers(config: dict[str, Any]) -> dict[str, Any]:
    """Return the object that lists the servers, adding it to the config if there is none."""
    # A plug-in's file lists its servers at the top level, where `mcpServers` would hide them.
    if "mcpServers" not in config and any(map(_is_server, config.values())):
        return config
    return _object_at(config, "mcpServers")


def _options_of(entry: dict[str, Any]) -> list[str]:
    """Return the options that an existing entry passes to the `mcp` command."""
    arguments = entry.get("args")
    if isinstance(arguments, list) and "mcp" in arguments:
        return arguments[arguments.index("mcp") + 1 :]
    return []


def _is_server(value: object) -> bool:
    return isinstance(value, dict) and ("command" in value or "url" in value)


def _is_gone(command: str, root: Path) -> bool:
    """Say whether a command is the path of a program that is no longer there."""
    # A bare name or a variable is the client's to resolve, so only a plain path can be judged.
    is_path = Path(command).name != command and "$" not in command
    return is_path and not os.access(root / command, os.X_OK)


def _parse(text: str) -> dict[str, Any]:
    try:
        config = json.loads(text, object_pairs_hook=_without_repeats) if text.strip() else {}
        if isinstance(config, dict):
            return config
        problem = "it is not a JSON object"
    except (ValueError, RecursionError) as error:
        problem = str(error)
    raise ConfigError(f"{FILE_NAME} is left as it is, since it cannot be read: {problem}")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs):
        raise ValueError("an object has the same key twice, and one would be lost")
    return merged


def _object_at(parent: dict[str, Any], key: str) -> dict[str, Any]:
    child = parent.setdefault(key, {})
    if not isinstance(child, dict):
        raise ConfigError(f"{FILE_NAME} is left as it is, since its {key} is not an object")
    return child


def _replace(path: Path, text: str) -> None:
    """Replace the file in one step, keeping its permissions and its line ends."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    try:
        draft.touch(exist_ok=False)
        newline = "\n"
        if path.exists():
            shutil.copymode(path, draft)  # before the text, which may hold other servers' keys
            newline = "\r\n" if b"\r\n" in path.read_bytes() else "\n"
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline=newline)
        draft.replace(path)
    except OSError as error:
        raise FileError(f"cannot write {FILE_NAME}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
