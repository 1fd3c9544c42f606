"""Turning SQLAlchemy models into the scripts that `create_all` would run."""

import shutil
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from smrt_diag.dialect import Dialect, Limits
from smrt_diag.errors import SourceError
from smrt_diag.model import Schema, Script, Unchecked
from smrt_diag.sources.declared import DeclaredSource
from smrt_diag.sources.sqlalchemy import renderer
from smrt_diag.system.child_process import MARK, ChildError, ask_child
from smrt_diag.system.textfiles import display_path

PROVENANCE = "declared (models)"
IMPORT_SECONDS = 120.0
_VIRTUAL_ENVIRONMENTS = (".venv", "venv")
_INTERPRETERS = ("bin/python", "Scripts/python.exe")


@dataclass
class ModelsSource(DeclaredSource):
    stopped_listeners: int = 0

    def build(
        self, dialect: Dialect, version: tuple[int, ...], live: Callable[[], Schema], limits: Limits
    ) -> Schema:
        """Models are rendered before connecting, so what hangs on the version is settled here."""
        storage = "" if version >= (18,) else " STORED"
        marked = renderer.STORED_BEFORE_18
        scripts = [Script(label, sql.replace(marked, storage)) for label, sql in self.ddl]
        schema = dialect.boot(scripts, live, limits)
        schema.ignored += Counter({"seeding listener": self.stopped_listeners})
        return schema


def import_models(spec: str, root: Path, engine: str, python: str | None) -> ModelsSource:
    """Import `module:attribute` in a child process on the project's interpreter, and render it."""
    module, _, attribute = spec.partition(":")
    if not all(word.isidentifier() for word in (*module.split("."), *attribute.split("."))):
        raise SourceError(f"{spec!r} is not of the form module:attribute, such as app.models:Base")
    command = [_interpreter(root, python), renderer.__file__]
    request = {"mark": MARK, "spec": spec, "engine": engine}
    try:
        answer = ask_child(command, request, IMPORT_SECONDS, cwd=root)
    except ChildError as error:
        raise SourceError(f"the process that imports {spec} {error}") from None
    return _source(answer, spec, spec, root.resolve())


def render_models(models: object, engine: str) -> ModelsSource:
    """Render a declarative base, registry, MetaData or a list of them, and leave them as is."""
    answer = renderer.attempt(lambda: renderer.render(models, engine))
    return _source(answer, "the SQLAlchemy models", "models", Path.cwd())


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
    unchecked = [
        Unchecked("DDL listener", f"it cannot run without a database: {cause}; use DDL() instead")
        for cause in dict.fromkeys(_cause(failure, root) for failure in answer["failed"])
    ]
    return ModelsSource(
        label, PROVENANCE, scripts, unchecked=unchecked, stopped_listeners=answer["stopped"]
    )


def _cause(failure: dict[str, Any], root: Path) -> str:
    if not failure["place"]:
        return str(failure["error"])
    file, line, source = failure["place"]
    return f"{failure['error']} (at {display_path(Path(file), root)}:{line}: {source})"
