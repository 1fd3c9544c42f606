"""Checking a manifest entry's shape once, so that no later step has to.

Only the keys that are read are checked, and null counts as absent.

This is a walk of its own for two reasons. Importing pydantic or msgspec costs more than checking
a project of 200 tables. And msgspec's errors leave out the keys of a map, so they would not say
which field or column is wrong.
"""

from typing import Any, NamedTuple

from smrt_diag.smrt.manifests.records import Json

MAX_NESTING = 100  # of a value whose shape is free, such as a default

_CONTAINERS = (dict, list)
_TYPE_NAMES = {str: "a string", bool: "true or false", dict: "an object", list: "an array"}


class ShapeError(Exception):
    """A value of the wrong kind. Its text is like "fields.size.type must be a string"."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path: list[object] = []  # each enclosing level puts its key in front

    def __str__(self) -> str:
        place = ".".join(str(key) for key in self.path)
        return f"{place or 'it'} {self.problem}"


class _Record(NamedTuple):
    """An object with known keys. It may have others too, of any shape."""

    keys: dict[str, "_Shape"]
    required: tuple[str, ...] = ()  # neither absent nor ""
    shorthand: type | None = None  # what may stand in for the whole record


class _Many(NamedTuple):
    """A list, or a map by name, whose values all have one shape."""

    container: type
    item: "_Shape"


_Shape = type | _Record | _Many

_NAMES = _Many(list, str)
_FIELD_OPTIONS = _Record(
    {
        "required": bool,
        "nullable": bool,
        "unique": bool,
        "indexed": bool,
        "transient": bool,
        "sqlType": str,
        "idType": str,
        "onDelete": str,
        "onUpdate": str,
        "backfill": str,
        "constraint": _Record({"engines": _NAMES}, shorthand=bool),
        "__tenancy": _Record({}),
    }
)
_FIELD = _Record(
    {"type": str, "related": str, "required": bool, "transient": bool, "_meta": _FIELD_OPTIONS},
    required=("type",),
)
_PARAMETER = _Record({"name": str, "type": str})
_METHOD = _Record({"returnType": str, "parameters": _Many(list, _PARAMETER)})
_FOREIGN_KEY = _Record(
    {"table": str, "column": str, "onDelete": str, "onUpdate": str, "engines": _NAMES},
    required=("table", "column"),
)
_COLUMN = _Record(
    {
        "type": str,
        "referenceKind": str,
        "backfill": str,
        "primaryKey": bool,
        "notNull": bool,
        "unique": bool,
        "foreignKey": _FOREIGN_KEY,
    },
    required=("type",),
)
_INDEX_KEYS: dict[str, _Shape] = {
    "name": str,
    "columns": _NAMES,
    "unique": bool,
    "where": str,
    "nullsNotDistinct": bool,
    "jsonPath": _Record({"column": str, "path": str}, required=("column", "path")),
}
# An index that is a bare string is an old form, which s-m-r-t skips.
_BUILT_INDEX = _Record(_INDEX_KEYS, required=("name",), shorthand=str)
_DECLARED_INDEX = _Record(_INDEX_KEYS, required=("columns",), shorthand=str)
_CHECK = _Record({"name": str, "expression": str}, required=("name", "expression"))
_CONFIG = _Record(
    {
        "tableName": str,
        "tableStrategy": str,
        "idType": str,
        "collection": str,
        "conflictColumns": _NAMES,
        "previousQualifiedNames": _NAMES,
        "indexes": _Many(list, _DECLARED_INDEX),
        "tenantScoped": _Record({"mode": str, "field": str}, shorthand=bool),
    }
)
_SCHEMA = _Record(
    {
        "tableName": str,
        "columns": _Many(dict, _COLUMN),
        "indexes": _Many(list, _BUILT_INDEX),
        "checks": _Many(list, _CHECK),
    }
)
_ENTRY = _Record(
    {
        "className": str,
        "qualifiedName": str,
        "packageName": str,
        "filePath": str,
        "collection": str,
        "visibility": str,
        "extends": str,
        "extendsQualified": str,
        "extendsTypeArg": str,
        "fields": _Many(dict, _FIELD),
        "methods": _Many(dict, _METHOD),
        "decoratorConfig": _CONFIG,
        "schema": _SCHEMA,
    },
    required=("className",),
)
_HEADER = _Record(
    {"packageName": str, "objects": dict, "smrtDependencies": _NAMES}, required=("objects",)
)


def check_header(document: Json) -> None:
    """Raise `ShapeError` if a manifest's top level is malformed. Its entries are not looked at."""
    _check(document, _HEADER)


def check_entry(entry: Any) -> None:
    """Raise `ShapeError` if an entry is malformed, and otherwise tidy it in place.

    Afterwards no known key holds null, and it has `fields`, `methods` and `decoratorConfig`.
    """
    _check(entry, _ENTRY)
    for key in ("fields", "methods", "decoratorConfig"):
        entry.setdefault(key, {})


def _check(value: Any, shape: _Shape) -> None:
    if isinstance(shape, _Record):
        if type(value) is dict:
            _check_record(value, shape)
        elif type(value) is not shape.shorthand:
            raise ShapeError("must be an object")
    elif isinstance(shape, _Many):
        _check_many(value, shape)
    elif type(value) is not shape:
        raise ShapeError(f"must be {_TYPE_NAMES[shape]}")


def _check_record(record: Json, shape: _Record) -> None:
    known = shape.keys
    null_keys = []
    try:
        for key, value in record.items():
            if key not in known:
                if type(value) in _CONTAINERS and value:
                    _check_nesting(value)
            elif type(value) is known[key]:
                continue  # as most values are; a call for each would be slow
            elif value is None:
                null_keys.append(key)
            else:
                _check(value, known[key])
        for key in null_keys:
            del record[key]
        for key in shape.required:
            if record.get(key, "") == "":
                raise ShapeError("is missing")
    except ShapeError as error:
        error.path.insert(0, key)
        raise


def _check_many(items: Any, shape: _Many) -> None:
    container, item_shape = shape
    _check(items, container)
    keyed_items = items.items() if container is dict else enumerate(items)
    for key, item in keyed_items:
        if type(item) is item_shape:
            continue
        try:
            _check(item, item_shape)
        except ShapeError as error:
            error.path.insert(0, key)
            raise


def _check_nesting(container: Any, depth: int = 1) -> None:
    """Refuse what would overflow the stack of whatever prints or compares it later."""
    if depth > MAX_NESTING:
        raise ShapeError(f"is nested more than {MAX_NESTING} deep")
    values = container.values() if type(container) is dict else container
    for value in values:
        if type(value) in _CONTAINERS:
            _check_nesting(value, depth + 1)
