"""What a class's fields mean for its table's columns."""

from typing import Any

from smrt_diag.smrt.manifests.records import Json

BASE_FIELDS = frozenset(
    {"id", "slug", "context", "created_at", "createdAt", "updated_at", "updatedAt"}
)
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
FRAMEWORK_INTERNALS = (
    *("_tableName", "options", "_loadedRelationships", "_db", "_ai", "_fs"),
    *("_isInitialized", "_errors", "_warnings"),
)

_TENANT_DEFAULTS = {
    "mode": "required",
    "field": "tenantId",
    "autoFilter": True,
    "autoPopulate": True,
    "allowSuperAdminBypass": False,
}
_NO_OPTIONS: Json = {}


def options(field: Json) -> Json:
    found: Json = field.get("_meta", _NO_OPTIONS)
    return found


def option(field: Json, key: str) -> Any:
    """Return an option that may sit on the field or in its `_meta`; the field wins."""
    return field[key] if key in field else options(field).get(key)


def tenant_scope(config: Json) -> Json | None:
    """Return a class's `tenantScoped` option with every default filled in."""
    scope = config.get("tenantScoped", False)
    if scope is False:
        return None
    return {**_TENANT_DEFAULTS, **(scope if isinstance(scope, dict) else {})}


def has_column(field: Json) -> bool:
    return field["type"] not in TYPES_WITHOUT_COLUMN and not option(field, "transient")


def reference_kind(field: Json) -> str | None:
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


def field_column(field: Json, shared: bool) -> Json:
    """Return a field's column. In a shared table it cannot be required or unique for all rows."""
    meta = options(field)
    is_text_reference = field["type"] == "crossPackageRef" and meta.get("idType") == "text"
    implied_type = "TEXT" if is_text_reference else COLUMN_TYPES.get(field["type"], "TEXT")
    column: Json = {"type": meta.get("sqlType", "").upper() or implied_type}
    if kind := reference_kind(field):
        column["referenceKind"] = kind
    column["notNull"] = not shared and bool(option(field, "required")) and not meta.get("nullable")
    if not shared:
        column["unique"] = bool(meta.get("unique"))
    if "default" in field or "default" in meta:
        default = option(field, "default")
        if default != "" or column["type"] != "UUID":
            column["default"] = default
    return column
