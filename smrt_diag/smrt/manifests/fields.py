"""What a class's fields mean for its table's columns."""

from typing import Any

from smrt_diag.smrt.manifests.naming import column_name
from smrt_diag.smrt.manifests.records import Json, RegisteredObject

# The fields that stand for the columns which every table has.
BASE_FIELDS = frozenset(
    {"id", "slug", "context", "created_at", "createdAt", "updated_at", "updatedAt"}
)
# The abstract column type of each type of field.
COLUMN_TYPES = {
    "text": "TEXT",
    "integer": "INTEGER",
    "decimal": "REAL",
    "boolean": "BOOLEAN",
    "datetime": "TIMESTAMP",
    "json": "JSON",
    "foreignKey": "UUID",
    "crossPackageRef": "UUID",
}
TO_MANY_TYPES = ("oneToMany", "manyToMany")
RELATIONSHIP_TYPES = ("foreignKey", "crossPackageRef", *TO_MANY_TYPES)
TYPES_WITHOUT_COLUMN = (*TO_MANY_TYPES, "meta")
# Properties of the framework's base classes, which its scanner does not take for fields.
FRAMEWORK_INTERNALS = (
    "_tableName",
    "options",
    "_loadedRelationships",
    "_db",
    "_ai",
    "_fs",
    "_isInitialized",
    "_errors",
    "_warnings",
)

# In a class without a `schema` block, s-m-r-t lets these two fields replace the base columns.
_BASE_FIELDS_WITHOUT_BLOCK = BASE_FIELDS - {"createdAt", "updatedAt"}

_TENANT_DEFAULTS = {
    "mode": "required",
    "field": "tenantId",
    "autoFilter": True,
    "autoPopulate": True,
    "allowSuperAdminBypass": False,
}
_NO_OPTIONS: Json = {}


def options(field: Json) -> Json:
    """Return the options of a field's decorator, which a manifest keeps under `_meta`."""
    found: Json = field.get("_meta", _NO_OPTIONS)
    return found


def option(field: Json, key: str) -> Any:
    """Return an option that may sit on the field or in its `_meta`; the field wins."""
    return field[key] if key in field else options(field).get(key)


def tenant_scope(config: Json) -> Json | None:
    """Return a class's `tenantScoped` option with every default filled in, or None if it is off."""
    scope = config.get("tenantScoped", False)
    if scope is False:
        return None
    if isinstance(scope, dict):
        return _TENANT_DEFAULTS | scope
    return dict(_TENANT_DEFAULTS)


def has_column(field: Json) -> bool:
    """Say whether a field is stored in a column of its own."""
    return field["type"] not in TYPES_WITHOUT_COLUMN and not option(field, "transient")


def reference_kind(field: Json) -> str | None:
    """Return "tenantId", "foreignKey" or "crossPackageRef" for a field that refers to a row."""
    if options(field).get("__tenancy", _NO_OPTIONS).get("isTenantIdField"):
        return "tenantId"
    return field["type"] if field["type"] in ("foreignKey", "crossPackageRef") else None


def base_columns(config: Json, shared: bool) -> dict[str, Json]:
    """Return the columns that every table has; a `shared` one holds a single-table family."""
    id_type = "TEXT" if config.get("idType") == "text" else "UUID"
    columns: dict[str, Json] = {
        "id": {"type": id_type, "primaryKey": True, "referenceKind": "id", "notNull": True},
        "slug": {"type": "TEXT", "notNull": True},
        "context": {"type": "TEXT", "notNull": True, "default": ""},
        "created_at": {"type": "TIMESTAMP", "notNull": True, "default": "current_timestamp"},
        "updated_at": {"type": "TIMESTAMP", "notNull": True, "default": "current_timestamp"},
    }
    if shared:
        columns["_meta_type"] = {"type": "TEXT", "notNull": True}
        columns["_meta_data"] = {"type": "JSON", "notNull": False}
    return columns


def class_columns(member: RegisteredObject, shared: bool) -> dict[str, Json]:
    """Return the columns of a class's `schema` block, and one for each field that it lacks.

    The class's entry is not changed.
    """
    columns: dict[str, Json] = dict(member.schema_block.get("columns", ()))
    base_fields = BASE_FIELDS if "schema" in member.entry else _BASE_FIELDS_WITHOUT_BLOCK
    for field_name, field in member.fields.items():
        name = column_name(field_name)
        if name not in columns:
            if field_name in base_fields or field_name in columns or not has_column(field):
                continue
            columns[name] = field_column(field, shared)
        if "_meta" in field or "related" in field:
            columns[name] = _with_field_options(columns[name], field)
    return columns


def field_column(field: Json, shared: bool) -> Json:
    """Return a field's column. In a shared table it cannot be required or unique for all rows."""
    meta = options(field)
    column: Json = {"type": _column_type(field)}
    if kind := reference_kind(field):
        column["referenceKind"] = kind
    if shared:
        column["notNull"] = False
    else:
        column["notNull"] = bool(option(field, "required")) and not meta.get("nullable")
        column["unique"] = bool(meta.get("unique"))
    if "default" in field or "default" in meta:
        default = option(field, "default")
        # A reference's property usually starts as '', which is no UUID, so s-m-r-t drops that.
        is_empty_uuid = default == "" and column["type"] == "UUID"
        if not is_empty_uuid:
            column["default"] = default
    return column


def _column_type(field: Json) -> str:
    meta = options(field)
    if sql_type := meta.get("sqlType"):
        return str(sql_type.upper())
    if field["type"] == "crossPackageRef" and meta.get("idType") == "text":
        return "TEXT"
    return COLUMN_TYPES.get(field["type"], "TEXT")


def _with_field_options(column: Json, field: Json) -> Json:
    """Return a copy of a column with the options in which a field overrides a `schema` block."""
    meta = options(field)
    column = dict(column)
    if meta.get("sqlType"):
        column["type"] = meta["sqlType"].upper()
    if meta.get("backfill"):
        column["backfill"] = meta["backfill"]
    if kind := reference_kind(field):
        column["referenceKind"] = kind
    return column
