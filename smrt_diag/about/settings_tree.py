"""Every setting as one tree, redacted as a whole before any key is looked up in it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from smrt_diag.about.results import Config
from smrt_diag.connection.config_files import CONFIG_READERS
from smrt_diag.connection.context import Context
from smrt_diag.connection.provenance import STATIC
from smrt_diag.errors import ArgumentError, DiagError, NoDatabaseError
from smrt_diag.redact.keys import mask_secret_keys
from smrt_diag.redact.rules import MASK
from smrt_diag.tools.answer import Answer

_UNKNOWN = "(known only at run time)"


def read_config(context: Context, key: str | None) -> Answer[Config]:
    """Return the value under a dotted key, or everything. Only the key's section is read."""
    path = (key or "").strip()
    sections: dict[str, Callable[[], object]] = {
        "database": partial(_database, context),
        "limits": context.limits._asdict,
        "settings": partial(_settings, context),
    }
    for reader in CONFIG_READERS:
        sections[reader.section] = partial(reader.whole, context.root, _UNKNOWN)
    tree: dict[str, object] = dict.fromkeys(sections)
    diagnostics = []
    for name, read in sections.items():
        try:
            tree[name] = read() if path.partition(".")[0] in ("", name) else None
        except DiagError as error:
            diagnostics.append(error.diagnostic())
    value = None if path and diagnostics else _look_up(mask_secret_keys(tree), path)
    keys = list(value) if isinstance(value, dict) else []
    return Answer(
        ok=not diagnostics,
        diagnostics=diagnostics,
        data={"provenance": STATIC, "key": path or None, "keys": keys, "value": value},
    )


def _database(context: Context) -> dict[str, object]:
    try:
        database = context.database
    except NoDatabaseError:
        return dict.fromkeys(("url", "type", "source", "origin", "searchPath"))
    return {
        "url": database.target.display_url,
        "type": database.target.engine,
        "source": database.source,
        "origin": database.origin,
        "searchPath": list(database.target.search_path),
    }


def _settings(context: Context) -> dict[str, object]:
    values = context.settings._asdict()
    del values["file"]
    values["vars"] = dict.fromkeys(values["vars"], MASK)  # any of them may be a secret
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
