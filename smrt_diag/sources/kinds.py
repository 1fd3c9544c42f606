"""Which source declares the schema, and loading it."""

import os
import re
from pathlib import Path
from typing import Any, Literal, NamedTuple

from smrt_diag.codes import schema as codes
from smrt_diag.connection.settings import Settings
from smrt_diag.connection.urls import names_database, parse_target
from smrt_diag.dialect import Target
from smrt_diag.diff.options import DiffOptions
from smrt_diag.errors import SourceError
from smrt_diag.sources.declared import DeclaredSource
from smrt_diag.system.textfiles import display_path

_MODELS_SPEC = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")
_MODELS_FILE = re.compile(r"(?:\./)?([\w/]+)\.py:([\w.]+)")
_NOT_SOURCES = {
    ".py": "name SQLAlchemy models as module:attribute, such as app.models:Base",
    ".prisma": "name Prisma's migrations folder",
    **dict.fromkeys((".gz", ".zip", ".zst", ".xz", ".bz2"), "unpack it first"),
    **dict.fromkeys((".rb", ".ts", ".js"), "name the SQL migrations, or a dump of the schema"),
}

Origin = Literal["argument", "config", "default"]


class SourceChoice(NamedTuple):
    kind: Literal["manifest", "sql", "models", "database"]
    origin: Origin
    label: str  # safe to show
    value: Any  # a path (None: discover manifests), a Target, `module:attribute` or models


def choose_source(root: Path, settings: Settings, schema: object = None) -> SourceChoice:
    """Say which source wins, without loading it."""
    if schema is not None and not (isinstance(schema, str) and not schema.strip()):
        return _classify(root, schema, "argument")
    if settings.schema:
        return _classify(root, settings.schema, "config")
    return SourceChoice("manifest", "default", "the s-m-r-t manifests", None)


def _classify(root: Path, value: object, origin: Origin) -> SourceChoice:
    if isinstance(value, str | os.PathLike):
        return _classify_text(root, os.fspath(value).strip(), origin)
    if type(value).__module__.startswith(("sqlalchemy.engine", "sqlalchemy.ext.asyncio")):
        return _database(root, value, origin)
    return SourceChoice("models", origin, "the SQLAlchemy models", value)


def _classify_text(root: Path, text: str, origin: Origin) -> SourceChoice:
    path = Path(os.path.normpath(root / os.path.expanduser(text)))  # noqa: PTH111 (never raises)
    label, suffix = display_path(path, root), path.suffix.lower()
    exists = os.path.exists(path)  # noqa: PTH110 (False for a URL too long to be a file name)
    if text == "-" or (exists and not (path.is_dir() or path.is_file())):
        raise SourceError("the schema source cannot be a pipe or a device; save it as a file")
    if exists and suffix == ".json" and not path.is_dir():
        return SourceChoice("manifest", origin, label, path)
    if exists and (path.is_dir() or suffix == ".sql"):
        return SourceChoice("sql", origin, label, path)
    if names_database(text, root):
        return _database(root, text, origin)
    if exists and suffix in _NOT_SOURCES:
        raise SourceError(f"{label} cannot be the schema source; {_NOT_SOURCES[suffix]}")
    if exists:
        return SourceChoice("sql", origin, label, path)
    if models := _MODELS_FILE.fullmatch(text):
        text = f"{models[1].replace('/', '.')}:{models[2]}"
    if _MODELS_SPEC.fullmatch(text):
        return SourceChoice("models", origin, text, text)
    # Not echoed unless it is plainly a file name: it may be a mistyped URL with a password.
    shown = f" {label}" if re.fullmatch(r"[^:@=]*", text) else ""
    raise SourceError(
        f"the schema source{shown} is no file or folder, database URL or module:attribute"
    )


def _database(root: Path, value: object, origin: Origin) -> SourceChoice:
    target = parse_target(value, root)
    return SourceChoice("database", origin, target.display_url, target)


def load_source(
    choice: SourceChoice, root: Path, engine: str, options: DiffOptions, settings: Settings
) -> DeclaredSource | Target:
    """Load a source. Each kind's code is imported only when it is the one in use."""
    if choice.kind == "database":
        other: Target = choice.value
        return other
    if choice.kind == "sql":
        from smrt_diag.sources.sql_files import load_sql

        return load_sql(choice.value, root)
    if choice.kind == "manifest":
        from smrt_diag.smrt.manifests.source import load_manifests

        return load_manifests(root, choice.value)
    from smrt_diag.sources.sqlalchemy.source import import_models, render_models

    if not isinstance(choice.value, str):
        return render_models(choice.value, engine)
    configured = options.allow_import == "configured" and choice.origin == "config"
    if options.allow_import != "named" and not configured:
        raise SourceError(
            f"importing {choice.label} would run project code: a server does that only for the "
            "models in its own [tool.smrt-diag], and only with --allow-import",
            codes.IMPORT_NOT_ALLOWED,
        )
    return import_models(choice.value, root, engine, options.python or settings.python)
