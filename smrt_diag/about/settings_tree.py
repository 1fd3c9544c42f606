"""Every setting as one tree, redacted as a whole before any key is looked up in it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from smrt_diag.about.results import Config
from smrt_diag.connection.provenance import STATIC
from smrt_diag.connection.resolve import NotConfigured, limits_for
from smrt_diag.connection.settings import load_settings, project_root
from smrt_diag.envelope import Envelope
from smrt_diag.errors import ArgumentError, DiagError
from smrt_diag.redact.keys import mask_secret_keys
from smrt_diag.redact.rules import MASK
from smrt_diag.smrt.config.reader import read_config_value
from smrt_diag.smrt.system_tables.answers import locate
from smrt_diag.tools.arguments import DatabaseArguments

_UNKNOWN = "(known only at run time)"


def read_config(database: DatabaseArguments, key: str | None) -> Envelope[Config]:
    root = project_root(database.get("project"))
    path = (key or "").strip()
    sections: dict[str, Callable[[], object]] = {
        "database": partial(_database, database),
        "limits": limits_for(database.get("timeout"))._asdict,
        "settings": partial(_settings, root),
        "smrtConfig": partial(read_config_value, root, stand_in=_UNKNOWN),
    }
    tree: dict[str, object] = dict.fromkeys(sections)
    diagnostics = []
    for name, read in sections.items():
        try:
            tree[name] = read() if path.partition(".")[0] in ("", name) else None
        except DiagError as error:
            diagnostics.append(error.diagnostic())
    value = None if path and diagnostics else _look_up(mask_secret_keys(tree), path)
    keys = list(value) if isinstance(value, dict) else []
    return Envelope(
        ok=not diagnostics,
        diagnostics=diagnostics,
        data={"provenance": STATIC, "key": path or None, "keys": keys, "value": value},
    )


def _database(database: DatabaseArguments) -> dict[str, object]:
    _, resolved = locate(database)
    if isinstance(resolved, NotConfigured):
        return dict.fromkeys(("url", "type", "source", "origin", "searchPath"))
    return {
        "url": resolved.target.display_url,
        "type": resolved.target.engine,
        "source": resolved.source,
        "origin": resolved.origin,
        "searchPath": list(resolved.target.search_path),
    }


def _settings(root: Path) -> dict[str, object]:
    values = load_settings(root)._asdict()
    values["db_url"] = values["db_url"] and MASK  # `database.url` shows it, if it is the one in use
    return {name.replace("_", "-"): value for name, value in values.items()}


def _look_up(value: Any, path: str) -> Any:
    while path and value != MASK:
        if isinstance(value, list | tuple):
            value = {str(place): item for place, item in enumerate(value)}
        names = list(value) if isinstance(value, dict) else []
        # A name may hold dots itself.
        matches = [name for name in names if f"{path}.".startswith(f"{name}.")]
        if not matches:
            known = f"; there it has {', '.join(names[:30])}" if names else ""
            raise ArgumentError(f"key: the config has no {path[:100]}{known}")
        name = max(matches, key=len)
        value, path = value[name], path[len(name) + 1 :]
    return value
