"""Checking a manifest entry's shape once, so that no later step has to.

Only the keys that are read are checked, and null counts as absent. This is a walk of its own
because importing pydantic costs more than booting a typical project.
"""

from typing import Any, NamedTuple

from smrt_diag.smrt.manifests.records import Json

MAX_NESTING = 100  # of a value whose shape is free, such as a default

_CONTAINERS = (dict, list)
_TYPE_NAMES = {str: "a string", bool: "true or false", dict: "an object", list: "an array"}


class ShapeError(Exception):
    """A value of the wrong kind. The path grows as the error travels outwards."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path: list[object] = []

    def __str__(self) -> str:
        return f"{'.'.join(map(str, reversed(self.path))) or 'it'} {self.problem}"


class _Record(NamedTuple):
    keys: dict[str, "_Shape"]
    required: tuple[str, ...] = ()
    shorthand: type | None = None  # what may stand in for the whole record


class _Many(NamedTuple):
    container: type
    item: "_Shape"


_Shape = type | _Record | _Many

_NAMES = _Many(list, str)
_FLAG_KEYS = ("required", "nullable", "unique", "indexed", "transient")
_FIELD_OPTIONS = _Record(
    {
        **dict.fromkeys(_FLAG_KEYS, bool),
        **dict.fromkeys(("sqlType", "idType", "onDelete", "onUpdate", "backfill"), str),
        "constraint": _Record({"engines": _NAMES}, shorthand=bool),
        "__tenancy": _Record({}),
    }
)
_FIELD = _Record(
    {"type": str, "related": str, "required": bool, "transient": bool, "_meta": _FIELD_OPTIONS},
    ("type",),
)
_METHOD = _Record(
    {"returnType": str, "parameters": _Many(list, _Record({"name": str, "type": str}))}
)
_FOREIGN_KEY = _Record(
    {"table": str, "column": str, "onDelete": str, "onUpdate": str, "engines": _NAMES},
    ("table", "column"),
)
_COLUMN = _Record(
    {
        **dict.fromkeys(("type", "referenceKind", "backfill"), str),
        **dict.fromkeys(("primaryKey", "notNull", "unique"), bool),
        "foreignKey": _FOREIGN_KEY,
    },
    ("type",),
)
_INDEX = _Record(
    {
        "name": str,
        "columns": _NAMES,
        "unique": bool,
        "where": str,
        "nullsNotDistinct": bool,
        "jsonPath": _Record({"column": str, "path": str}, ("column", "path")),
    },
    ("name",),
    shorthand=str,  # an old form, which s-m-r-t skips
)
_CHECK = _Record({"name": str, "expression": str}, ("name", "expression"))
_CONFIG = _Record(
    {
        **dict.fromkeys(("tableName", "tableStrategy", "idType", "collection"), str),
        **dict.fromkeys(("conflictColumns", "previousQualifiedNames"), _NAMES),
        "indexes": _Many(list, _INDEX._replace(required=("columns",))),
        "tenantScoped": _Record({"mode": str, "field": str}, shorthand=bool),
    }
)
_SCHEMA = _Record(
    {
        "tableName": str,
        "columns": _Many(dict, _COLUMN),
        "indexes": _Many(list, _INDEX),
        "checks": _Many(list, _CHECK),
    }
)
_TEXT_KEYS = (
    *("className", "qualifiedName", "packageName", "filePath", "collection", "visibility"),
    *("extends", "extendsQualified", "extendsTypeArg"),
)
_ENTRY = _Record(
    {
        **dict.fromkeys(_TEXT_KEYS, str),
        "fields": _Many(dict, _FIELD),
        "methods": _Many(dict, _METHOD),
        "decoratorConfig": _CONFIG,
        "schema": _SCHEMA,
    },
    ("className",),
)
_HEADER = _Record({"packageName": str, "objects": dict, "smrtDependencies": _NAMES}, ("objects",))


def check_header(document: Json) -> None:
    _check(document, _HEADER)


def check_entry(entry: Any) -> None:
    """Raise `ShapeError`, or leave the entry without nulls and with its three maps."""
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
        _check_items(value, shape)
    elif type(value) is not shape:
        raise ShapeError(f"must be {_TYPE_NAMES[shape]}")


def _check_record(record: Json, shape: _Record) -> None:
    keys = shape.keys
    nulls: tuple[str, ...] = ()
    try:
        for key, value in record.items():
            if key not in keys:
                if type(value) in _CONTAINERS and value:
                    _check_nesting(value)
            elif type(value) is not keys[key]:
                if value is None:
                    nulls += (key,)
                else:
                    _check(value, keys[key])
        for key in nulls:
            del record[key]
        for key in shape.required:
            if record.get(key, "") == "":
                raise ShapeError("is missing")
    except ShapeError as error:
        error.path.append(key)
        raise


def _check_nesting(value: Any) -> None:
    """Refuse what would overflow the stack of whatever prints or compares it later."""
    level = [value]
    for _ in range(MAX_NESTING):
        members = (one.values() if type(one) is dict else one for one in level)
        if not (
            level := [item for items in members for item in items if type(item) in _CONTAINERS]
        ):
            return
    raise ShapeError(f"is nested more than {MAX_NESTING} deep")


def _check_items(items: Any, shape: _Many) -> None:
    container, item_shape = shape
    _check(items, container)
    for key, item in items.items() if container is dict else enumerate(items):
        if type(item) is not item_shape:
            try:
                _check(item, item_shape)
            except ShapeError as error:
                error.path.append(key)
                raise
