"""Rendering the installed apps' models with Django's own schema editor, without a database.

This is a job of the guarded child, so it follows the rules of `system.guarded`. So does the
`engine` module that a dialect names in `django_module`, which has:

- `VENDOR`, and `BACKEND`, which is used if the project's own backend is of another vendor;
- `stand_in(connection)`, which answers what Django would ask a database about itself;
- `prepare_editor(editor, operations)`, which does so for a schema editor, given the operations of
  all migrations.
"""

from __future__ import annotations

import ast
import linecache
import os
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from ...system.guarded.failures import UnusableError, describe
from ...system.guarded.places import add_to_path, current_place, load_file

_DDL = re.compile(r"\b(?:CREATE|ALTER|DROP)\s[^;]+", re.IGNORECASE)


def run(settings_module: str, home: str, engine_file: str) -> dict[str, Any]:
    """Return the models' DDL as the SQLAlchemy renderer does, and what the migrations tell."""
    from django.db.migrations.loader import MigrationLoader
    from django.db.models.signals import class_prepared

    origins: dict[Any, Any] = {}

    def remember(sender: Any, **signal: Any) -> None:
        origins[sender] = current_place()

    class_prepared.connect(remember)
    add_to_path(Path(home))
    engine = load_file(engine_file)
    connection = set_up(settings_module, engine)
    loader = MigrationLoader(None, load=False, ignore_no_migrations=True)
    loader.load_disk()
    own_sql = [
        (f"{app}.{name}", statement)
        for (app, name), migration in sorted(loader.disk_migrations.items())
        for statement in _own_ddl(migration.operations)
    ]
    editor = connection.schema_editor(collect_sql=True, atomic=False)
    operations = [step for each in loader.disk_migrations.values() for step in each.operations]
    engine.prepare_editor(editor, operations)
    return {**_render(editor, origins), "migrations": _graph(loader), "own_sql": own_sql}


def set_up(settings_module: str, engine: ModuleType) -> Any:
    """Start Django as `manage.py` would, and return its default connection as a stand-in."""
    import django
    from django.conf import settings
    from django.db import DEFAULT_DB_ALIAS, connections
    from django.db.utils import load_backend

    os.environ["DJANGO_SETTINGS_MODULE"] = settings_module
    if os.environ.get("DJANGO_CONFIGURATION"):  # django-configurations has its own importer
        import_module("configurations.importer").install()
    try:
        backend = settings.DATABASES[DEFAULT_DB_ALIAS]["ENGINE"]
        vendor = load_backend(backend).DatabaseWrapper.vendor
    except Exception:
        if not settings.configured:
            raise
        vendor = None  # no database is set here, or its driver is not installed
    if vendor != engine.VENDOR:
        default = {"ENGINE": engine.BACKEND, "NAME": "unused"}
        settings.DATABASES = {**settings.DATABASES, DEFAULT_DB_ALIAS: default}
        vars(connections).pop("settings", None)  # in case the settings module has used it
    connection = connections[DEFAULT_DB_ALIAS]
    engine.stand_in(connection)
    django.setup()
    return connection


def _render(editor: Any, origins: dict[Any, Any]) -> dict[str, Any]:
    from django.apps import apps
    from django.db import router

    tables: list[tuple[str, str, Any]] = []
    deferred: list[tuple[str, str, Any]] = []
    generated_names: list[str] = []
    unmanaged = 0
    connection = editor.connection
    make_name = editor._create_index_name

    def make_and_keep_name(*arguments: Any, **options: Any) -> str:
        generated_names.append(make_name(*arguments, **options))
        return generated_names[-1]

    editor._create_index_name = make_and_keep_name
    for app in apps.get_app_configs():
        for model in router.get_migratable_models(app, connection.alias):
            if not model._meta.can_migrate(connection):
                unmanaged += not model._meta.managed
                continue
            label, origin = f"model {model._meta.label}", origins.get(model)
            editor.collected_sql = []
            with editor:
                try:
                    editor.create_model(model)
                except Exception as error:
                    why = f"{label} cannot be built on {connection.display_name}"
                    raise UnusableError(f"{why}: {describe(error)['error']}") from None
                immediate = len(editor.collected_sql)
            # Keys and indexes come last, when every table is there.
            tables += [(label, sql, origin) for sql in editor.collected_sql[:immediate]]
            deferred += [(label, sql, origin) for sql in editor.collected_sql[immediate:]]
    return {
        "parts": tables + deferred,
        "generated_names": generated_names,
        "link_tables": [
            model._meta.db_table
            for model in apps.get_models(include_auto_created=True)
            if model._meta.auto_created
        ],
        "ignored": {"unmanaged model": unmanaged},
    }


def _graph(loader: Any) -> dict[str, list[dict[str, Any]]]:
    """Return each installed app's migrations, with the fields of `django_files.Node`."""
    by_app: dict[str, list[dict[str, Any]]] = {app: [] for app in loader.migrated_apps}
    for (app, name), migration in loader.disk_migrations.items():
        links = {key: getattr(migration, key) for key in ("dependencies", "run_before", "replaces")}
        by_app[app].append({"name": name, **links})
    return by_app


def _own_ddl(operations: list[Any]) -> Iterator[str]:
    """Yield the DDL that is written out in `RunSQL`, or in the function of a `RunPython`."""
    for operation in operations:
        yield from _own_ddl(getattr(operation, "database_operations", []))
        sql = getattr(operation, "sql", ())
        texts = list(sql) if isinstance(sql, (list, tuple)) else [sql]
        code = getattr(getattr(operation, "code", None), "__code__", None)
        if code and any(_DDL.search(str(constant)) for constant in code.co_consts):
            module = ast.parse("".join(linecache.getlines(code.co_filename)))
            for function in module.body:
                if getattr(function, "name", None) == code.co_name:
                    texts += _strings(function)
        for text in texts:
            if isinstance(text, str):
                yield from _DDL.findall(text)


def _strings(node: ast.AST) -> Iterator[object]:
    """Yield the constants in code. An f-string has `{}` for each value that is filled in."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(str(v.value) if isinstance(v, ast.Constant) else "{}" for v in node.values)
    elif isinstance(node, ast.Constant):
        yield node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from _strings(child)
