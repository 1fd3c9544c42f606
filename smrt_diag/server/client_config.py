"""Setting this server up in a project, for one of the agents that can be its client."""

import json
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from smrt_diag.connection.settings import ConfigError
from smrt_diag.errors import FileError
from smrt_diag.system.textfiles import read_text
from smrt_diag.text.json_edits import as_strict_json, with_value

SERVER_NAME = "smrt-diag"

# -P keeps the project's folder off the import path, where a file of its own could be run.
_ARGUMENTS = ("-P", "-m", "smrt_diag", "mcp")
_REMOTE_KEYS = ("type", "url", "httpUrl", "headers", "http_headers", "bearer_token_env_var")
_SKILL = "diagnose-database/SKILL.md"


class Client(NamedTuple):
    """Where an agent looks for a project's servers and skills."""

    file: str
    servers_key: str
    skills_folder: str
    allows_comments: bool = False
    entry: Mapping[str, str] = {}  # what it wants beside the command


CLIENTS = {
    "claude": Client(".mcp.json", "mcpServers", ".claude/skills"),
    "cursor": Client(".cursor/mcp.json", "mcpServers", ".cursor/skills", allows_comments=True),
    "vscode": Client(".vscode/mcp.json", "servers", ".github/skills", True, {"type": "stdio"}),
    "codex": Client(".codex/config.toml", "mcp_servers", ".agents/skills"),
    "gemini": Client(".gemini/settings.json", "mcpServers", ".gemini/skills", allows_comments=True),
}


def add_server(root: Path, client: Client, options: Sequence[str]) -> bool:
    """Merge our entry into the client's file, and say whether that changed.

    An entry that is already there stays, unless `options` are given or its program is gone.
    """
    path = Path(os.path.realpath(root / client.file))
    text = read_text(path, client.file) if path.exists() else ""
    try:
        config = _parse(text, client)
        keys = _keys_of_entry(config, client)
        entry = _object_at(config, keys)
    except (ValueError, RecursionError) as error:
        message = f"{client.file} is left as it is, since it cannot be read: {error}"
        raise ConfigError(message) from None
    if entry and not options:
        if not _is_gone(str(entry.get("command", "")), root):
            return False
        options = _options_of(entry)
    wanted = {**client.entry, "command": sys.executable, "args": [*_ARGUMENTS, *options]}
    if all(entry.get(key) == value for key, value in wanted.items()):
        return False
    if "command" not in entry:
        entry = {key: value for key, value in entry.items() if key not in _REMOTE_KEYS}
    _replace(path, _with_entry(text, client, keys, entry | wanted), client.file)
    return True


def add_skill(root: Path, client: Client) -> str | None:
    """Copy the skill to where the client looks, and return its path. One that is there stays."""
    label = f"{client.skills_folder}/{_SKILL}"
    if os.path.lexists(root / label):
        return None
    skill = (files("smrt_diag.about") / "skills" / _SKILL).read_text(encoding="utf-8")
    _replace(root / label, skill, label)
    return label


def _parse(text: str, client: Client) -> object:
    if client.file.endswith(".toml"):
        import tomllib

        return tomllib.loads(text)
    strict = as_strict_json(text) if client.allows_comments else text
    return json.loads(strict, object_pairs_hook=_without_repeats) if text.strip() else {}


def _with_entry(text: str, client: Client, keys: list[str], entry: dict[str, Any]) -> str:
    if not client.file.endswith(".toml"):
        return with_value(text if text.strip() else "{}\n", keys, entry)
    import tomlkit

    document = tomlkit.parse(text)
    servers = document.setdefault(client.servers_key, tomlkit.table(is_super_table=True))
    servers[SERVER_NAME] = entry
    return tomlkit.dumps(document)


def _keys_of_entry(config: object, client: Client) -> list[str]:
    # A plug-in's .mcp.json lists its servers at the top level, where `mcpServers` would hide them.
    top = _object_at(config, [])
    is_flat = client.file == ".mcp.json" and client.servers_key not in top
    if is_flat and any(map(_is_server, top.values())):
        return [SERVER_NAME]
    return [client.servers_key, SERVER_NAME]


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


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged = dict(pairs)
    if len(merged) < len(pairs):
        raise ValueError("an object has the same key twice, and one would be lost")
    return merged


def _object_at(config: object, keys: Sequence[str]) -> dict[str, Any]:
    """Return the object under the keys, which is empty if one of them is absent."""
    if not isinstance(config, dict):
        raise ValueError("it has another kind of value where an object should be")
    return _object_at(config.get(keys[0], {}), keys[1:]) if keys else config


def _replace(path: Path, text: str, label: str) -> None:
    """Replace the file in one step, keeping its permissions and its line ends."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(exist_ok=False)
        newline = "\n"
        if path.exists():
            shutil.copymode(path, draft)  # before the text, which may hold other servers' keys
            newline = "\r\n" if b"\r\n" in path.read_bytes() else "\n"
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline=newline)
        draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise FileError(f"cannot write {label}: {error.strerror}") from None
