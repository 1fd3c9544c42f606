"""One object of an inventory, in summary or in full."""

from dataclasses import dataclass
from typing import Literal

from smrt_diag.redact import scrub_data
from smrt_diag.redact.keys import mask_secret_keys
from smrt_diag.smrt.manifests.fields import RELATIONSHIP_TYPES, tenant_scope
from smrt_diag.smrt.manifests.manifests import source_file
from smrt_diag.smrt.manifests.records import Json, Manifest
from smrt_diag.smrt.workspace.loose_json import present
from smrt_diag.smrt.workspace.models import (
    describe_link,
    has_secret_default,
    mcp_operations,
    secret_columns,
)
from smrt_diag.smrt.workspace.package import Package
from smrt_diag.smrt.workspace.results import Record

_COPIED_KEYS = (
    *("name", "packageName", "packageVersion", "importPath", "modulePath", "exportName"),
    *("collectionExportName", "extendsTypeArg", "validationRules"),
)
_SHOWN_FIELD_KEYS = ("type", "required", "default", "related", "description", "transient")


@dataclass(frozen=True, slots=True)
class View:
    """What to show of each object, and which page."""

    detail: Literal["summary", "full"]
    max_chars: int
    cursor: str | None
    limit: int | None
    fields: bool
    relationships: bool
    methods: bool


class Describer:
    def __init__(self, package: Package, manifest: Manifest, view: View) -> None:
        self.package = package
        self.manifest = manifest
        self.view = view
        self.table_of = package.tables(manifest)

    def record(self, key: str, entry: Json) -> Record:
        file = source_file(entry, self.package.folder)
        links = {n: f for n, f in entry["fields"].items() if f["type"] in RELATIONSHIP_TYPES}
        record = {
            "manifestKey": key,
            "className": entry["className"],
            "qualifiedName": entry.get("qualifiedName"),
            "filePath": file and self.package.path(file),
            "extends": entry.get("extends"),
            "collection": entry.get("collection"),
            "tableName": self.table_of(entry),
            "tenantScope": self._tenant_scope(entry, file),
            "fieldCount": len(entry["fields"]),
            "relationships": ", ".join(describe_link(*link) for link in links.items()) or None,
            "mcpOperations": mcp_operations(entry["decoratorConfig"]),
        }
        if self.view.detail == "full":
            record |= self._details(entry, links)
        result: Record = present(record)
        return result

    def _tenant_scope(self, entry: Json, file: str | None) -> Json | None:
        source, config = entry.get("tenantScopeSource", "smrt"), entry["decoratorConfig"]
        # What the source says wins over a manifest, which may predate the decorator.
        text = self.package.read(file) if self.manifest.path and file else None
        if file and text and "@TenantScoped" in text:
            from smrt_diag.smrt.workspace.syntax import class_options

            options = class_options(file, text, entry["className"], "TenantScoped")
            if options is not None:
                source, config = "TenantScoped", {"tenantScoped": options}
        scope = tenant_scope(config)
        return scope and {"source": source, **scope}

    def _details(self, entry: Json, links: dict[str, Json]) -> Record:
        config, schema = entry["decoratorConfig"], _schema(entry)
        record = {key: entry.get(key) for key in _COPIED_KEYS} | {
            "tableStrategy": config.get("tableStrategy", "cti"),
            "conflictColumns": config.get("conflictColumns"),
            "decoratorConfig": mask_secret_keys(config),
            "staticProperties": mask_secret_keys(entry.get("staticProperties")),
            "schema": schema,
            "indexes": schema and schema.get("indexes"),
        }
        if self.view.fields:
            fields = entry["fields"].items()
            record["fields"] = ", ".join(f"{name}: {field['type']}" for name, field in fields)
            record["fieldDetails"] = [_field(name, field) for name, field in fields]
        if not self.view.relationships:
            record["relationships"] = None
        elif links:
            record["relationshipDetails"] = [_link(*link) for link in links.items()]
        if self.view.methods and entry["methods"]:
            methods = [_method(*method) for method in entry["methods"].items()]
            calls = (f"{'async ' * method['isAsync']}{method['name']}()" for method in methods)
            record |= {"methods": ", ".join(calls), "methodDetails": methods}
        return record


def _without_default(values: Json) -> Json:
    return {key: value for key, value in values.items() if key != "default"}


def _scrubbed_default(values: Json) -> Json:
    return values | {"default": scrub_data(values["default"])} if "default" in values else values


def _schema(entry: Json) -> Json | None:
    if "schema" not in entry:
        return None
    secret = secret_columns(entry)
    schema: Json = present({key: entry["schema"].get(key) for key in ("tableName", "version")})
    schema["columns"] = {
        name: (_without_default if name in secret else _scrubbed_default)(column)
        for name, column in entry["schema"].get("columns", {}).items()
    }
    return schema | {"indexes": entry["schema"].get("indexes", [])}


def _field(name: str, field: Json) -> Json:
    shown = _without_default if has_secret_default(name, field) else dict
    record = {"name": name, **shown({key: field[key] for key in _SHOWN_FIELD_KEYS if key in field})}
    return record | {"meta": shown(field["_meta"])} if field.get("_meta") else record


def _link(name: str, field: Json) -> Json:
    link = {"field": name, "relatedClass": field.get("related", ""), "type": field["type"]}
    return link | {key: value for key, value in _field(name, field).items() if key == "meta"}


def _method(name: str, method: Json) -> Json:
    record: Json = present(
        {
            "name": name,
            "isAsync": method.get("async") is True,
            "isStatic": method.get("isStatic") is True,
            "isPublic": method.get("isPublic") is not False,
            "parameters": method.get("parameters", []),
            "returnType": method.get("returnType", "unknown"),
            "description": method.get("description"),
        }
    )
    return record
