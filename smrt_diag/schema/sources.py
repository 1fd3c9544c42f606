"""Which source declares the schema, and loading it."""

import os
import re
from pathlib import Path
from typing import Any, Literal, NamedTuple

from smrt_diag.codes import schema as codes
from smrt_diag.connection.settings import Settings
from smrt_diag.connection.urls import names_database, parse_target
from smrt_diag.dialect import Target
from smrt_diag.errors import SourceError
from smrt_diag.schema.declared import DeclaredSource
from smrt_diag.schema.options import DiffOptions
from smrt_diag.textfiles import display_path

_MODELS_SPEC = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")

SourceKind = Literal["manifest", "sql", "models", "database"]


class SourceChoice(NamedTuple):
    kind: SourceKind
    origin: Literal["argument", "config", "default"]
    label: str  # safe to show
    value: Any  # a path (None: discover manifests), a Target, `module:attribute` or models


def choose_source(root: Path, settings: Settings, schema: object = None) -> SourceChoice:
    """Say which source wins, without loading it."""
    if schema is not None and schema != "":
        return SourceChoice(origin="argument", **_classify(root, schema))
    if settings.schema:
        return SourceChoice(origin="config", **_classify(root, settings.schema))
    return SourceChoice("manifest", "default", "the s-m-r-t manifests", None)


def _classify(root: Path, value: object) -> dict[str, Any]:
    def found(kind: SourceKind, label: str, source: object) -> dict[str, Any]:
        return {"kind": kind, "label": label, "value": source}

    if not isinstance(value, str | os.PathLike):
        if type(value).__module__.startswith(("sqlalchemy.engine", "sqlalchemy.ext.asyncio")):
            target = parse_target(value, root)
            return found("database", target.display_url, target)
        return found("models", "the SQLAlchemy models", value)
    text = os.fspath(value).strip()
    path = Path(os.path.normpath(root / os.path.expanduser(text)))  # noqa: PTH111 (never raises)
    exists = os.path.exists(path)  # noqa: PTH110 (False for a URL too long to be a file name)
    if exists and (path.is_dir() or path.suffix.lower() == ".sql"):
        return found("sql", display_path(path, root), path)
    if exists and path.suffix.lower() == ".json":
        return found("manifest", display_path(path, root), path)
    if names_database(text, root):
        target = parse_target(text, root)
        return found("database", target.display_url, target)
    if exists:
        return found("sql", display_path(path, root), path)
    if _MODELS_SPEC.fullmatch(text):
        return found("models", text, text)
    # Not echoed unless it is plainly a file name: it may be a mistyped URL with a password.
    shown = f" {display_path(path, root)}" if re.fullmatch(r"[^:@=]*", text) else ""
    raise SourceError(
        f"the schema source{shown} is no file or folder, database URL or module:attribute"
    )


def load_source(
    choice: SourceChoice, root: Path, engine: str, options: DiffOptions, settings: Settings
) -> DeclaredSource | Target:
    """Load a source. Each kind's code is imported only when it is the one in use."""
    if choice.kind == "database":
        other: Target = choice.value
        return other
    if choice.kind == "sql":
        from smrt_diag.schema.sql_files import load_sql

        return load_sql(choice.value, root)
    if choice.kind == "manifest":
        from smrt_diag.schema.manifest_source import load_manifests

        return load_manifests(root, choice.value)
    from smrt_diag.schema.models.source import import_models, render_models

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
