"""A page of a package's objects, from its manifest or else its source."""

import time
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from smrt_diag import provenance
from smrt_diag.codes import Diagnostic
from smrt_diag.codes import project as codes
from smrt_diag.project.budget import fit, shortened
from smrt_diag.project.files import as_text, present
from smrt_diag.project.models import (
    RELATIONSHIP_TYPES,
    describe_link,
    is_sensitive,
    mcp_operations,
    sensitive_columns,
)
from smrt_diag.project.package import Package
from smrt_diag.project.results import Inventory, Record
from smrt_diag.redact import scrub_data
from smrt_diag.registry.fields import tenant_scope
from smrt_diag.registry.manifests import read_manifest, source_file
from smrt_diag.registry.naming import locale_key, simple_name
from smrt_diag.registry.packages import PROJECT_MANIFESTS
from smrt_diag.registry.records import Json, Manifest

_COPIED_KEYS = (
    *("name", "packageName", "packageVersion", "importPath", "modulePath", "exportName"),
    *("collectionExportName", "extendsTypeArg", "staticProperties", "validationRules"),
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


def take_inventory(root: Path, manifest_path: Path | None, view: View) -> Inventory:
    package = Package(root, root, ".")
    started = time.perf_counter()
    manifest, reason = _find_objects(package, manifest_path)
    scanned = manifest.path is None
    elapsed = round((time.perf_counter() - started) * 1000)

    keys = _keys_after(manifest, view.cursor)
    describer = _Describer(package, manifest, view)
    records = fit(map(describer.record, keys), view.max_chars, view.limit)
    omitted = len(keys) - len(records)
    cut = {
        "returnedObjectCount": len(records),
        "omittedObjectCount": omitted,
        "budgetChars": view.max_chars,
        "guidance": "Call again with nextCursor as `cursor` for the next page.",
    }
    inventory: Inventory = present(
        {
            "provenance": provenance.SOURCE_SCAN if scanned else provenance.MANIFEST,
            "projectPath": ".",
            "manifestSource": "scanner" if scanned else "manifest",
            "manifestSourceReason": reason,
            "manifestPath": None if scanned else manifest.label,
            "packageName": manifest.package_name or as_text(package.json.get("name")),
            "packageVersion": manifest.package_version or as_text(package.json.get("version")),
            "detail": view.detail,
            "objectCount": len(manifest.entries),
            "scannedFileCount": manifest.scanned_files if scanned else None,
            "parseTimeMs": elapsed if scanned else None,
            "truncated": cut if omitted else None,
        }
    )
    inventory["nextCursor"] = keys[len(records) - 1] if omitted else None
    inventory["objects"] = records
    inventory["diagnostics"] = shortened([*package.diagnostics, *_notes(manifest)])
    return inventory


def _find_objects(package: Package, manifest_path: Path | None) -> tuple[Manifest, str]:
    if manifest_path:
        named = read_manifest(manifest_path, package.root)
        package.diagnostics += named.diagnostics
        return named, "manifestPath names it"
    if manifest := package.manifest:
        return manifest, f"the first usable of {', '.join(PROJECT_MANIFESTS)}"
    return package.scan, f"none of {', '.join(PROJECT_MANIFESTS)} is there and usable"


def _notes(manifest: Manifest) -> Iterator[Diagnostic]:
    if not manifest.entries:
        where = manifest.label if manifest.path else f"{manifest.scanned_files} source files"
        yield codes.NO_OBJECTS.diagnostic(f"no object in {where}") | {"severity": "warning"}


def _keys_after(manifest: Manifest, cursor: str | None) -> list[str]:
    def order(key: str) -> tuple[object, ...]:
        # The cursor's own object may have gone since the previous page.
        entry = manifest.entries.get(key)
        return locale_key(entry["className"] if entry else simple_name(key)), key

    keys = sorted(manifest.entries, key=order)
    return keys[bisect_right(keys, order(cursor), key=order) :] if cursor else keys


class _Describer:
    def __init__(self, package: Package, manifest: Manifest, view: View) -> None:
        self.package = package
        self.manifest = manifest
        self.view = view
        self.table_of = package.tables(manifest)

    def record(self, key: str) -> Record:
        entry = self.manifest.entries[key]
        file = source_file(entry, self.package.root)
        links = {n: f for n, f in entry["fields"].items() if f["type"] in RELATIONSHIP_TYPES}
        record = {
            "manifestKey": key,
            "className": entry["className"],
            "qualifiedName": entry.get("qualifiedName"),
            "filePath": file,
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
            from smrt_diag.project.syntax import class_options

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
            "decoratorConfig": config,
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
    secret = sensitive_columns(entry)
    schema: Json = present({key: entry["schema"].get(key) for key in ("tableName", "version")})
    schema["columns"] = {
        name: (_without_default if name in secret else _scrubbed_default)(column)
        for name, column in entry["schema"].get("columns", {}).items()
    }
    return schema | {"indexes": entry["schema"].get("indexes", [])}


def _field(name: str, field: Json) -> Json:
    shown = _without_default if is_sensitive(field) else dict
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
