"""Rendering the DDL that `create_all` would send, without a database.

This file is also the script that the project's own interpreter runs. So it imports nothing of
ours, and keeps to Python 3.8 and SQLAlchemy 1.4. So does the `engine` module that a dialect names
in `sqlalchemy_module`, which has:

- `dialect_class()`, SQLAlchemy's dialect for the engine;
- `DEFAULT_SCHEMA` and `ASSUMED_VERSION`, which a first connection would have told that dialect;
- `CREATES_SCHEMAS`, whether the engine has CREATE SCHEMA;
- optionally `for_version(sql, version)`, which adapts rendered SQL to the live version.
"""

from __future__ import annotations

import gc
import json
import os
import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, reduce
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from itertools import takewhile
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

_CREATE_SCHEMA = re.compile(r'CREATE\s+SCHEMA\s+(?:IF\s+NOT\s+EXISTS\s+)?(\w+|"[^"]+")', re.I)
# The ways to a real database: sessions, engines and drivers.
_REACHES_DATABASE = re.compile(
    r"sqlalchemy\.(orm\.(session|scoping)|engine\.(base|create)|pool)"
    r"|_?(sqlite3|duckdb|psycopg\w*|asyncpg|pg8000|socket)\b"
)
_ABOUT_ROWS = re.compile(r"\s*(select|insert|update|delete|replace|with)\b", re.I)
_LONGEST_TEXT = 240
_rendering = threading.Lock()


class ModelsError(Exception):
    """What was named is not usable as models."""


class _ReachesDatabase(BaseException):
    """Stops a listener, whatever errors it catches."""


def render(models: object, engine: ModuleType) -> dict[str, Any]:
    """Return the DDL in order, each part with a label such as "table users", and what is left."""
    collections = list(dict.fromkeys(_metadata_of(models)))
    if not any(metadata.tables for metadata in collections):
        raise ModelsError("it has no tables; name a module that imports all of the models")
    recorder = _Recorder(_dialect(engine))
    for metadata in collections:
        # Flask-SQLAlchemy 2 marks the tables that live in other databases.
        tables = [t for t in metadata.tables.values() if not t.info.get("bind_key")]
        with _rendering, _restoring_foreign_keys(tables), recorder.guarding([metadata, *tables]):
            metadata.create_all(recorder, tables=tables, checkfirst=False)
    schemas = recorder.missing_schemas() if engine.CREATES_SCHEMAS else []
    return {
        "parts": schemas + recorder.parts,
        "stopped": recorder.stopped,
        "failed": recorder.failed,
    }


def _metadata_of(models: object) -> Iterator[Any]:
    from sqlalchemy import MetaData

    metadata = getattr(models, "metadata", models)
    if isinstance(metadata, MetaData):
        yield metadata
    elif isinstance(models, (list, tuple)):
        for member in models:
            yield from _metadata_of(member)
    else:
        raise ModelsError(
            f"expected a declarative base, a MetaData or a list of them, "
            f"but found a {type(models).__name__}"
        )


@contextmanager
def _restoring_foreign_keys(tables: list[Any]) -> Iterator[None]:
    """Once a key has been added by ALTER, SQLAlchemy would leave it out of every CREATE TABLE."""
    rules = [(key, key._create_rule) for t in tables for key in t.foreign_key_constraints]
    try:
        yield
    finally:
        for key, rule in rules:
            key._create_rule = rule


def _stop_at_database(frame: FrameType, event: str, called: Any) -> None:
    """A profile function: it sees each call that its own thread is about to make."""
    if event == "call":
        module = frame.f_globals.get("__name__")
    elif event == "c_call":
        module = called.__module__ or type(called.__self__).__module__
    else:
        return
    if _REACHES_DATABASE.match(str(module)):
        callers = (caller.f_code.co_name for caller, _ in traceback.walk_stack(frame))
        if "<module>" not in takewhile("_call_listeners".__ne__, callers):  # not just an import
            raise _ReachesDatabase


def _dialect(engine: ModuleType) -> Any:
    """Return a dialect in the state that a first connection would leave it in."""
    dialect = engine.dialect_class()(paramstyle="named")  # any other style may double each %
    dialect.default_schema_name = engine.DEFAULT_SCHEMA
    dialect.server_version_info = engine.ASSUMED_VERSION
    dialect._backslash_escapes = False
    return dialect


class _Recorder:
    """Stands in for the connection that `create_all` and DDL event listeners are given."""

    def __init__(self, dialect: Any) -> None:
        self.dialect = dialect
        self.name = dialect.name
        self.engine = self
        self.parts: list[tuple[str, str]] = []
        self.schemas: dict[str, None] = {}
        self.created: set[str] = set()
        self.stopped = 0  # listeners that went for a real database
        self.failed: list[dict[str, Any]] = []
        self.touched_rows = False

    @contextmanager
    def guarding(self, targets: list[Any]) -> Iterator[None]:
        """Have the DDL events of tables and collections go through `_call_listeners`."""
        events = [
            (target.dispatch, name, getattr(target.dispatch, name))
            for target in targets
            for name in ("before_create", "after_create")
            if getattr(target.dispatch, name)
        ]
        for dispatch, name, listeners in events:
            setattr(dispatch, name, partial(self._call_listeners, listeners))
        try:
            yield
        finally:
            for dispatch, name, listeners in events:
                setattr(dispatch, name, listeners)

    def _call_listeners(self, listeners: Any, *arguments: Any, **options: Any) -> None:
        """A listener may send us DDL. One that seeds rows must neither write nor be in the way."""
        for listener in listeners:
            if getattr(listener, "func", listener).__module__.startswith("sqlalchemy.sql."):
                listener(*arguments, **options)  # such as DDL(), or what creates an enum
                continue
            profiler, self.touched_rows = sys.getprofile(), False
            try:
                sys.setprofile(_stop_at_database)
                listener(*arguments, **options)
            except _ReachesDatabase:
                self.stopped += 1
            except Exception as error:
                if self.touched_rows:  # it wanted rows or new keys, and got none
                    self.stopped += 1
                else:
                    self.failed.append(_failure(error))
            finally:
                sys.setprofile(profiler)

    def schema_for_object(self, element: Any) -> Any:
        return element.schema

    def execution_options(self, **options: Any) -> _Recorder:
        return self

    def get_execution_options(self) -> dict[str, Any]:
        return {}

    def _run_ddl_visitor(self, visitor: Any, element: Any, **options: Any) -> None:
        options["checkfirst"] = False
        visitor(dialect=self.dialect, connection=self, **options).traverse_single(element)

    def exec_driver_sql(self, sql: str, parameters: Any = None, **options: Any) -> Any:
        from sqlalchemy.engine.result import null_result

        self.touched_rows |= bool(_ABOUT_ROWS.match(sql))
        if not parameters:  # which no DDL has
            self.parts.append(("DDL event", sql))
        return null_result()

    def execute(self, statement: Any, parameters: Any = None, **options: Any) -> Any:
        from sqlalchemy.engine.result import null_result

        if isinstance(statement, str):
            return self.exec_driver_sql(statement, parameters)
        if statement.is_dml or statement.is_selectable or getattr(statement, "_bindparams", None):
            self.touched_rows = True
        else:
            self._record(statement)
        return null_result()

    def scalar(self, statement: Any, parameters: Any = None, **options: Any) -> None:
        self.execute(statement, parameters)

    def _record(self, statement: Any) -> None:
        element = getattr(statement, "element", None)
        sql = str(statement.compile(dialect=self.dialect)).strip()
        if element is None:
            self.exec_driver_sql(sql)
            return
        if sql.startswith("CREATE"):
            if sql in self.created:  # a type or sequence that several collections share
                return
            self.created.add(sql)
        if getattr(element, "schema", None):
            self.schemas[element.schema] = None
        kind = getattr(element, "__visit_name__", "object").replace("_", " ").lower()
        self.parts.append((f"{kind} {getattr(element, 'name', None) or ''}".strip(), sql))

    def missing_schemas(self) -> list[tuple[str, str]]:
        """`create_all` expects the schemas to be there."""
        quote = self.dialect.identifier_preparer.quote_schema
        made = {name for _, sql in self.parts for name in _CREATE_SCHEMA.findall(sql)}
        return [
            (f"schema {name}", f"CREATE SCHEMA IF NOT EXISTS {quote(name)}")
            for name in self.schemas
            if name != self.dialect.default_schema_name and quote(name) not in made
        ]


def attempt(work: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Return what was rendered, or the error and the place in the user's code that raised it."""
    try:
        return work()
    except ModelsError as error:
        return {"error": str(error), "place": None}
    except (Exception, SystemExit) as error:
        return _failure(error)


def _failure(error: BaseException) -> dict[str, Any]:
    return {"error": _describe(error), "place": _place(error)}


def _describe(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "it ran out of memory"
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    # Later lines are where validators and drivers print values.
    text = f"{type(error).__name__}: " + text.strip().partition("\n")[0][:_LONGEST_TEXT]
    if isinstance(error, ModuleNotFoundError):
        return f"{text}; if it is installed elsewhere, name that interpreter with --python"
    return text.rstrip(": ")


def _place(error: BaseException) -> tuple[str, int | None, str] | None:
    """Prefer the innermost line of the project, then of any library but SQLAlchemy."""
    places = [(f.filename, f.lineno, f.line) for f in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno, error.text))
    ours = (Path(__file__).parent, Path(os.__file__).parent / "importlib")
    foreign = [
        (file, line, source.strip()[:_LONGEST_TEXT])
        for file, line, source in places
        if source and Path(file).parent not in ours and Path(file).is_file()
    ]
    foreign = [place for place in foreign if not _installed(place[0], "sqlalchemy")]
    own = [p for p in foreign if Path.cwd() in Path(p[0]).parents and not _installed(p[0])]
    return (own or foreign)[-1] if foreign else None


def _installed(file: str, package: str = "") -> bool:
    return bool(re.search(rf"/(site|dist)-packages/{package}\b", Path(file).as_posix()))


def _import(spec: str) -> object:
    module_name, _, attribute = spec.partition(":")
    module = import_module(module_name)
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise ModelsError(f"{module_name} has no attribute {attribute}") from None


def _load_file(path: str) -> ModuleType:
    spec = spec_from_file_location("_smrt_diag_engine", path)
    assert spec is not None and spec.loader is not None
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _leave_with_parent(parent: int) -> None:
    os.read(parent, 1)
    os._exit(1)


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    parent, answers = os.dup(0), os.fdopen(os.dup(1), "w", encoding="ascii")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):  # what the models print or ask for is not ours to pass on
        os.dup2(nowhere, stream)
    threading.Thread(target=_leave_with_parent, args=(parent,), daemon=True).start()

    elsewhere = [entry for entry in sys.path if Path(entry) != Path(__file__).resolve().parent]
    sys.path[:] = [str(Path.cwd()), str(Path.cwd() / "src"), *elsewhere]
    gc.set_threshold(1_000_000)  # models are many objects that all stay alive
    answer = attempt(lambda: render(_import(request["spec"]), _load_file(request["engine"])))
    answers.write(f"\n{request['mark']}{json.dumps(answer)}\n")
    answers.flush()
    os._exit(0)  # waits for no thread of the app's, and runs none of its exit handlers


if __name__ == "__main__":
    main()
