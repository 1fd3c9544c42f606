"""One object of an inventory, in summary or in full."""

from dataclasses import dataclass
from typing import Literal

from smrt_diag.redact import scrub_data
from smrt_diag.redact.keys import mask_secret_keys
from smrt_diag.smrt.manifests.fields import RELATIONSHIP_TYPES, tenant_scope
from smrt_diag.smrt.manifests.reading import source_file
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

# The keys of a manifest's entry that a full record repeats as they are.
_COPIED_KEYS = (
    "name",
    "packageName",
    "packageVersion",
    "importPath",
    "modulePath",
    "exportName",
    "collectionExportName",
    "extendsTypeArg",
    "validationRules",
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
    """Makes the records of one manifest's entries, with the detail that a view asks for."""

    def __init__(self, package: Package, manifest: Manifest, view: View) -> None:
        self.package = package
        self.manifest = manifest
        self.view = view
        self.table_of = package.table_finder(manifest)

    def record(self, key: str, entry: Json) -> Record:
        file = source_file(entry, self.package.folder)
        links = {
            name: field
            for name, field in entry["fields"].items()
            if field["type"] in RELATIONSHIP_TYPES
        }
        described_links = [describe_link(name, field) for name, field in links.items()]
        record = {
            "manifestKey": key,
            "className": entry["className"],
            "qualifiedName": entry.get("qualifiedName"),
            "filePath": self.package.path(file) if file else None,
            "extends": entry.get("extends"),
            "collection": entry.get("collection"),
            "tableName": self.table_of(entry),
            "tenantScope": self._tenant_scope(entry, file),
            "fieldCount": len(entry["fields"]),
            "relationships": ", ".join(described_links) or None,
            "mcpOperations": mcp_operations(entry["decoratorConfig"]),
        }
        if self.view.detail == "full":
            record |= self._details(entry, links)
        result: Record = present(record)
        return result

    def _tenant_scope(self, entry: Json, file: str | None) -> Json | None:
        """Return a class's tenancy options, with the decorator that gave them as `source`."""
        source = entry.get("tenantScopeSource", "smrt")
        config = entry["decoratorConfig"]
        # What the source says wins over a built manifest, which may predate the decorator.
        if self.manifest.path and file:
            options = self._tenant_options_in_source(file, entry["className"])
            if options is not None:
                source = "TenantScoped"
                config = {"tenantScoped": options}
        scope = tenant_scope(config)
        return {"source": source, **scope} if scope else None

    def _tenant_options_in_source(self, file: str, class_name: str) -> Json | None:
        text = self.package.read(file)
        if not text or "@TenantScoped" not in text:
            return None
        # Imported here, so that the parser is loaded only when there is something to parse.
        from smrt_diag.smrt.workspace.syntax import class_options

        return class_options(file, text, class_name, "TenantScoped")

    def _details(self, entry: Json, links: dict[str, Json]) -> Record:
        """Return what a full record adds to a summary. A None takes that key out of it."""
        config = entry["decoratorConfig"]
        schema = _schema(entry)
        record = {key: entry.get(key) for key in _COPIED_KEYS}
        record |= {
            "tableStrategy": config.get("tableStrategy", "cti"),
            "conflictColumns": config.get("conflictColumns"),
            "decoratorConfig": mask_secret_keys(config),
            "staticProperties": mask_secret_keys(entry.get("staticProperties")),
            "schema": schema,
            "indexes": schema["indexes"] if schema else None,
        }
        if self.view.fields:
            fields = entry["fields"].items()
            record["fields"] = ", ".join(f"{name}: {field['type']}" for name, field in fields)
            record["fieldDetails"] = [_field(name, field) for name, field in fields]
        if not self.view.relationships:
            record["relationships"] = None
        elif links:
            record["relationshipDetails"] = [_link(name, field) for name, field in links.items()]
        if self.view.methods and entry["methods"]:
            methods = [_method(name, method) for name, method in entry["methods"].items()]
            record["methods"] = ", ".join(_method_summary(method) for method in methods)
            record["methodDetails"] = methods
        return record


def _without_default(values: Json) -> Json:
    return {key: value for key, value in values.items() if key != "default"}


def _schema(entry: Json) -> Json | None:
    """Return an entry's table, with secret defaults left out and the others scrubbed."""
    if "schema" not in entry:
        return None
    schema = entry["schema"]
    secret = secret_columns(entry)
    columns = {}
    for name, column in schema.get("columns", {}).items():
        if name in secret:
            columns[name] = _without_default(column)
        elif "default" in column:
            columns[name] = column | {"default": scrub_data(column["default"])}
        else:
            columns[name] = column
    record: Json = present({"tableName": schema.get("tableName"), "version": schema.get("version")})
    record["columns"] = columns
    record["indexes"] = schema.get("indexes", [])
    return record


def _field(name: str, field: Json) -> Json:
    record: Json = {"name": name}
    record |= {key: field[key] for key in _SHOWN_FIELD_KEYS if key in field}
    if field.get("_meta"):
        record["meta"] = dict(field["_meta"])
    if has_secret_default(name, field):
        record = _without_default(record)
        if "meta" in record:
            record["meta"] = _without_default(record["meta"])
    return record


def _link(name: str, field: Json) -> Json:
    link = {"field": name, "relatedClass": field.get("related", ""), "type": field["type"]}
    field_record = _field(name, field)
    if "meta" in field_record:
        link["meta"] = field_record["meta"]
    return link


def _method_summary(method: Json) -> str:
    call = f"{method['name']}()"
    return f"async {call}" if method["isAsync"] else call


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
