"""The registry as JSON for a reader: names and types, never a default or a machine's path."""

from collections import Counter
from pathlib import Path

from typing_extensions import TypedDict

from smrt_diag.smrt.manifests import fields
from smrt_diag.smrt.manifests.classes import extended_names
from smrt_diag.smrt.manifests.naming import locale_key
from smrt_diag.smrt.manifests.reading import source_file
from smrt_diag.smrt.manifests.records import Json, RegisteredObject, Registry


class FieldRecord(TypedDict):
    name: str
    type: str
    required: bool
    related: str | None
    transient: bool
    inherited: bool
    sqlType: str | None


class ParameterRecord(TypedDict):
    name: str
    type: str
    optional: bool


MethodRecord = TypedDict(
    "MethodRecord",
    {
        "name": str,
        "async": bool,
        "isStatic": bool,
        "isPublic": bool,
        "parameters": list[ParameterRecord],
        "returnType": str | None,
        "inherited": bool,
    },
)


class TenantRecord(TypedDict):
    mode: str
    field: str


class ObjectRecord(TypedDict):
    name: str
    qualifiedName: str | None
    packageName: str | None
    tableName: str | None
    collection: str | None
    extends: str | None
    extendsTypeArg: str | None
    inheritanceChain: list[str]
    visibility: str
    sourceFile: str | None
    tenantScoped: TenantRecord | None
    fieldCount: int
    methodCount: int
    fields: list[FieldRecord]
    methods: list[MethodRecord]


class PackageCount(TypedDict):
    name: str
    objectCount: int


class RegistrySummary(TypedDict):
    objectCount: int
    packages: list[PackageCount]
    tables: list[str]
    diagnosticCount: int


def shown_name(found: RegisteredObject) -> str:
    """Return `package:Class`, or the class's name alone if it has no package."""
    return found.key if ":" in found.key else found.name


def summarize(registry: Registry) -> RegistrySummary:
    """Return the counts and table names of a whole registry."""
    objects = registry.objects.values()
    packages = Counter(found.package or "(unqualified)" for found in objects)
    return {
        "objectCount": len(objects),
        "packages": [
            {"name": name, "objectCount": packages[name]}
            for name in sorted(packages, key=locale_key)
        ],
        "tables": sorted({found.table_name for found in objects if found.table_name}),
        "diagnosticCount": len(registry.diagnostics),
    }


def object_record(found: RegisteredObject, root: Path, detail: bool) -> ObjectRecord:
    """Describe a class of the project in `root`. Only with `detail` are its members listed."""
    entry = found.entry
    parent = shown_name(found.ancestors[-1]) if found.ancestors else entry.get("extends")
    field_names = sorted(found.fields, key=locale_key) if detail else []
    method_names = sorted(entry["methods"], key=locale_key) if detail else []
    return {
        "name": found.name,
        "qualifiedName": found.key if ":" in found.key else None,
        "packageName": found.package,
        "tableName": found.table_name,
        "collection": entry.get("collection"),
        "extends": parent,
        "extendsTypeArg": entry.get("extendsTypeArg"),
        "inheritanceChain": [shown_name(link) for link in found.chain],
        "visibility": entry.get("visibility", "public"),
        "sourceFile": source_file(entry, root),
        "tenantScoped": _tenant_record(found),
        "fieldCount": len(found.fields),
        "methodCount": len(entry["methods"]),
        "fields": [_field_record(found, name) for name in field_names],
        "methods": [_method_record(found, name) for name in method_names],
    }


def _tenant_record(found: RegisteredObject) -> TenantRecord | None:
    scope = fields.tenant_scope(found.config) or fields.tenant_scope(found.table_root.config)
    return {"mode": scope["mode"], "field": scope["field"]} if scope else None


def _is_inherited(found: RegisteredObject, kind: str, name: str) -> bool:
    """Say whether one of a class's "fields" or "methods" comes from an ancestor.

    A build copies inherited members into the child, so one that differs is an override.
    """
    member: Json = found.entry[kind][name]
    return any(ancestor.entry[kind].get(name) == member for ancestor in found.ancestors)


def _field_record(found: RegisteredObject, name: str) -> FieldRecord:
    field = found.fields[name]
    # The framework's class adds this field, and need not be registered itself.
    is_tree_link = name == "parentId" and "SmrtHierarchical" in extended_names(found)
    return {
        "name": name,
        "type": field["type"],
        "required": bool(fields.option(field, "required")),
        "related": field.get("related"),
        "transient": bool(fields.option(field, "transient")),
        "inherited": is_tree_link or _is_inherited(found, "fields", name),
        "sqlType": fields.options(field).get("sqlType"),
    }


def _method_record(found: RegisteredObject, name: str) -> MethodRecord:
    method = found.entry["methods"][name]
    return {
        "name": name,
        "async": bool(method.get("async")),
        "isStatic": bool(method.get("isStatic")),
        "isPublic": bool(method.get("isPublic", True)),
        "parameters": [_parameter_record(parameter) for parameter in method.get("parameters", ())],
        "returnType": method.get("returnType"),
        "inherited": _is_inherited(found, "methods", name),
    }


def _parameter_record(parameter: Json) -> ParameterRecord:
    return {
        "name": parameter.get("name", ""),
        "type": parameter.get("type", "any"),
        "optional": bool(parameter.get("optional")),
    }
