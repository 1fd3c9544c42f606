"""Turning SQLAlchemy models into the scripts that `create_all` would run."""

import shutil
import sys
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from smrt_diag.codes import schema as codes
from smrt_diag.connection.context import Context
from smrt_diag.dialect import Dialect, Limits, Session
from smrt_diag.errors import SourceError
from smrt_diag.model import Schema, Script, Unchecked
from smrt_diag.sources.declared import DeclaredSource
from smrt_diag.sources.kinds import Caveat, SourceChoice
from smrt_diag.sources.sqlalchemy import renderer
from smrt_diag.system.child_process import MARK, ChildError, ask_child
from smrt_diag.system.textfiles import display_path

PROVENANCE = "declared (models)"
IMPORT_SECONDS = 120.0
_VIRTUAL_ENVIRONMENTS = (".venv", "venv")
_INTERPRETERS = ("bin/python", "Scripts/python.exe")


class ModelsSource(DeclaredSource):
    def __init__(self, label: str, ddl: list[Script], stopped_listeners: int) -> None:
        super().__init__(label, PROVENANCE, ddl)
        self._stopped_listeners = stopped_listeners

    def build(self, session: Session, live: Callable[[], Schema], limits: Limits) -> Schema:
        """Models are rendered before connecting, so what hangs on the version is settled here."""
        for_version = getattr(_engine_module(session.dialect), "for_version", None)
        scripts = self.ddl
        if for_version:
            scripts = [s._replace(sql=for_version(s.sql, session.version)) for s in scripts]
        schema = session.dialect.boot(scripts, live, limits)
        schema.ignored += Counter({"seeding listener": self._stopped_listeners})
        return schema


def load(choice: SourceChoice, context: Context) -> ModelsSource:
    if not choice.named.text:
        return render_models(choice.named.value, context.dialect)
    if not _may_import(choice, context):
        raise SourceError(
            f"importing {choice.label} would run project code: a server does that only for the "
            "models in its own [tool.smrt-diag], and only with --allow-import",
            codes.IMPORT_NOT_ALLOWED,
        )
    return import_models(choice.label, context.root, context.dialect, context.python)


def caveats(choice: SourceChoice, context: Context) -> list[Caveat]:
    if choice.named.text and not _may_import(choice, context):
        return [Caveat("schema", f"This server may not import {choice.label}.")]
    return []


def _may_import(choice: SourceChoice, context: Context) -> bool:
    if context.allow_import == "configured":
        return choice.named.origin == "config"
    return context.allow_import == "named"


def import_models(spec: str, root: Path, dialect: Dialect, python: str | None) -> ModelsSource:
    """Import `module:attribute` in a child process on the project's interpreter, and render it."""
    module, _, attribute = spec.partition(":")
    if not all(word.isidentifier() for word in (*module.split("."), *attribute.split("."))):
        raise SourceError(f"{spec!r} is not of the form module:attribute, such as app.models:Base")
    command = [_interpreter(root, python), renderer.__file__]
    request = {"mark": MARK, "spec": spec, "engine": _engine_module(dialect).__file__}
    try:
        answer = ask_child(command, request, IMPORT_SECONDS, cwd=root)
    except ChildError as error:
        raise SourceError(f"the process that imports {spec} {error}") from None
    return _source(answer, spec, spec, root.resolve())


def render_models(models: object, dialect: Dialect) -> ModelsSource:
    """Render a declarative base, registry, MetaData or a list of them, and leave them as is."""
    engine = _engine_module(dialect)
    answer = renderer.attempt(lambda: renderer.render(models, engine))
    return _source(answer, "the SQLAlchemy models", "models", Path.cwd())


def _engine_module(dialect: Dialect) -> ModuleType:
    if dialect.sqlalchemy_module is None:
        raise SourceError(f"SQLAlchemy models cannot be rendered for {dialect.title}")
    return import_module(dialect.sqlalchemy_module)


def _interpreter(root: Path, python: str | None) -> str:
    """Links stay unresolved: a virtual environment's python is a link out of it."""
    named = [root / Path(python).expanduser()] if python else []
    folders = named or [root / name for name in _VIRTUAL_ENVIRONMENTS]
    for path in (*named, *(folder / name for folder in folders for name in _INTERPRETERS)):
        if path.is_file():
            return str(path)
    if not python:
        return sys.executable
    if found := shutil.which(python):
        return str(Path(found).absolute())
    raise SourceError(f"there is no Python interpreter at {display_path(named[0], root)}")


def _source(answer: dict[str, Any], label: str, short: str, root: Path) -> ModelsSource:
    if "error" in answer:
        raise SourceError(f"cannot load {short}: {_cause(answer, root)}")
    scripts = [Script(f"{short} ({part})", sql) for part, sql in answer["parts"]]
    source = ModelsSource(label, scripts, answer["stopped"])
    source.unchecked += [
        Unchecked("DDL listener", f"it cannot run without a database: {cause}; use DDL() instead")
        for cause in dict.fromkeys(_cause(failure, root) for failure in answer["failed"])
    ]
    return source


def _cause(failure: dict[str, Any], root: Path) -> str:
    if not failure["place"]:
        return str(failure["error"])
    file, line, source = failure["place"]
    return f"{failure['error']} (at {display_path(Path(file), root)}:{line}: {source})"
