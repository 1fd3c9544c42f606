"""Rendering the DDL that `create_all` would send, without a database.

This file is also a job of the guarded child, so it follows the rules of `system.guarded`, and
keeps to SQLAlchemy 1.4. So does the `engine` module that a dialect names in `sqlalchemy_module`,
which has:

- `dialect_class()`, SQLAlchemy's dialect for the engine;
- `DEFAULT_SCHEMA` and `ASSUMED_VERSION`, which a first connection would have told that dialect;
- `CREATES_SCHEMAS`, whether the engine has CREATE SCHEMA;
- optionally `for_version(sql, version)`, which adapts rendered SQL to the live version.
"""

from __future__ import annotations

import re
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial, reduce
from importlib import import_module
from itertools import takewhile
from types import FrameType, ModuleType
from typing import Any

from ...system.guarded.failures import UnusableError, describe
from ...system.guarded.places import current_place, load_file

_CREATE_SCHEMA = re.compile(r'CREATE\s+SCHEMA\s+(?:IF\s+NOT\s+EXISTS\s+)?(\w+|"[^"]+")', re.I)
# The ways to a real database: sessions, engines and drivers.
_REACHES_DATABASE = re.compile(
    r"sqlalchemy\.(orm\.(session|scoping)|engine\.(base|create)|pool)"
    r"|_?(sqlite3|duckdb|psycopg\w*|asyncpg|pg8000|socket)\b"
)
_ABOUT_ROWS = re.compile(r"\s*(select|insert|update|delete|replace|with)\b", re.I)
_rendering = threading.Lock()


class _ReachesDatabase(BaseException):
    """Stops a listener, whatever errors it catches."""


def render(models: object, engine: ModuleType, origins: dict[int, Any]) -> dict[str, Any]:
    """Return the DDL in order, and what is left out.

    Each part is a label such as "table users", its SQL, and the file and line of its model, if
    `origins` has that under the id of the table or index.
    """
    collections = list(dict.fromkeys(_metadata_of(models)))
    if not any(metadata.tables for metadata in collections):
        raise UnusableError("it has no tables; name a module that imports all of the models")
    recorder = _Recorder(offline_dialect(engine), origins)
    for metadata in collections:
        # Flask-SQLAlchemy 2 marks the tables that live in other databases.
        tables = [t for t in metadata.tables.values() if not t.info.get("bind_key")]
        with _rendering, _restoring_foreign_keys(tables), recorder.guarding([metadata, *tables]):
            metadata.create_all(recorder, tables=tables, checkfirst=False)
    schemas = recorder.missing_schemas() if engine.CREATES_SCHEMAS else []
    return {
        "parts": schemas + recorder.parts,
        "ignored": {
            "seeding listener": recorder.stopped,
            "index without columns": recorder.empty_indexes,
        },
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
        raise UnusableError(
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


def offline_dialect(engine: ModuleType) -> Any:
    """Return a dialect in the state that a first connection would leave it in."""
    dialect = engine.dialect_class()(paramstyle="named")  # any other style may double each %
    dialect.default_schema_name = engine.DEFAULT_SCHEMA
    dialect.server_version_info = engine.ASSUMED_VERSION
    dialect._backslash_escapes = False
    return dialect


class _Recorder:
    """Stands in for the connection that `create_all` and DDL event listeners are given."""

    def __init__(self, dialect: Any, origins: dict[int, Any]) -> None:
        self.dialect = dialect
        self.origins = origins
        self.name = dialect.name
        self.engine = self
        self.parts: list[tuple[str, str, Any]] = []
        self.empty_indexes = 0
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
                    self.failed.append(describe(error))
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
            self.parts.append(("DDL event", sql, None))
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
        if getattr(element, "expressions", None) == []:
            self.empty_indexes += 1  # no engine can build it, so no database has it
            return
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
        label = f"{kind} {getattr(element, 'name', None) or ''}".strip()
        table = getattr(element, "table", None)
        self.parts.append(
            (label, sql, self.origins.get(id(element)) or self.origins.get(id(table)))
        )

    def missing_schemas(self) -> list[tuple[str, str, Any]]:
        """`create_all` expects the schemas to be there."""
        quote = self.dialect.identifier_preparer.quote_schema
        made = {name for _, sql, _ in self.parts for name in _CREATE_SCHEMA.findall(sql)}
        return [
            (f"schema {name}", f"CREATE SCHEMA IF NOT EXISTS {quote(name)}", None)
            for name in self.schemas
            if name != self.dialect.default_schema_name and quote(name) not in made
        ]


def run(specs: list[str], engine_file: str) -> dict[str, Any]:
    """The guarded child's job: import every module, then render the attributes that are named."""
    from sqlalchemy import Index, Table, event

    origins: dict[int, Any] = {}

    def remember(element: Any, parent: Any) -> None:
        origins[id(element)] = current_place()

    for kind in (Table, Index):
        event.listen(kind, "after_parent_attach", remember)
    modules = [import_module(spec.partition(":")[0]) for spec in specs]
    models = [_attribute(module, spec) for module, spec in zip(modules, specs) if ":" in spec]  # noqa: B905
    return render(models, load_file(engine_file), origins)


def _attribute(module: ModuleType, spec: str) -> object:
    module_name, _, attribute = spec.partition(":")
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise UnusableError(f"{module_name} has no attribute {attribute}") from None
