"""A model class as the index knows it, whether from a manifest, a scan or an artifact."""

from collections.abc import Iterable
from dataclasses import dataclass

from smrt_diag.redact import scrub_data
from smrt_diag.redact.keys import mask_secret_keys
from smrt_diag.smrt.manifests.fields import RELATIONSHIP_TYPES, tenant_scope
from smrt_diag.smrt.manifests.naming import column_name
from smrt_diag.smrt.manifests.records import Json
from smrt_diag.smrt.workspace.loose_json import as_object, as_objects, as_text, as_texts, present

_ALL_OPERATIONS = ["list", "get", "create", "update", "delete"]


@dataclass(slots=True)
class Model:
    name: str
    qualified_name: str
    file: str | None  # relative to the workspace root; an artifact names none
    extends: str | None
    collection: str | None
    table: str | None
    fields: list[Json]  # `name` and `type`, and perhaps `required`, `related`, `columnType`
    methods: list[str]
    mcp_operations: list[str]
    tenancy: str | None  # required or optional
    strategy: str | None
    conflict_columns: list[str]
    uuid_columns: int
    tags: list[str]

    @property
    def label(self) -> str:
        return f"{self.qualified_name} ({self.table})" if self.table else self.qualified_name

    @property
    def relationships(self) -> list[Json]:
        return [field for field in self.fields if field["type"] in RELATIONSHIP_TYPES]

    @property
    def mcp_tools(self) -> list[str]:
        return [f"{self.name.lower()}_{operation}" for operation in self.mcp_operations]

    def record(self) -> Json:
        record: Json = present(
            {
                "className": self.name,
                "qualifiedName": self.qualified_name,
                "filePath": self.file,
                "extends": self.extends,
                "collection": self.collection,
                "tableName": self.table,
                "tableStrategy": self.strategy,
                "conflictColumns": self.conflict_columns or None,
                "tenant": self.tenancy and {"scoped": True, "mode": self.tenancy},
                "fields": self.fields,
                "relationships": self.relationships,
                "methods": self.methods,
                "mcpOperations": self.mcp_operations,
            }
        )
        return record


def from_entry(entry: Json, package: str, file: str | None, table: str | None) -> Model:
    config = entry["decoratorConfig"]
    columns = entry.get("schema", {}).get("columns", {})
    return Model(
        name=entry["className"],
        qualified_name=f"{package}:{entry['className']}",
        file=file,
        extends=entry.get("extends"),
        collection=entry.get("collection"),
        table=table,
        fields=[
            _field(name, field, columns.get(column_name(name), {}).get("type"))
            for name, field in entry["fields"].items()
            if not _is_sensitive(field)
        ],
        methods=list(entry["methods"]),
        mcp_operations=mcp_operations(config),
        tenancy=(tenant_scope(config) or {}).get("mode"),
        strategy=config.get("tableStrategy"),
        conflict_columns=config.get("conflictColumns", []),
        uuid_columns=sum(column["type"] == "UUID" for column in columns.values()),
        tags=as_texts(as_object(config.get("knowledge")).get("tags")),
    )


def from_artifact(item: Json, package: str) -> Model:
    fields = [
        _field(field["name"], field, field.get("columnType"))
        for field in as_objects(item.get("fields"))
        if as_text(field.get("name")) and not _is_sensitive(field)
    ]
    tenant = as_object(item.get("tenant"))
    name = item["name"].rpartition(":")[2]
    surfaces = [found for found in as_objects(item.get("surfaces")) if found.get("kind") == "mcp"]
    return Model(
        name=name,
        qualified_name=f"{package}:{name}",
        file=None,
        extends=as_text(item.get("extends")),
        collection=as_text(item.get("collection")),
        table=as_text(item.get("tableName")),
        fields=fields,
        methods=as_texts(item.get("methods")),
        mcp_operations=as_texts([surface.get("operation") for surface in surfaces]),
        tenancy=(as_text(tenant.get("mode")) or "required") if tenant.get("scoped") else None,
        strategy=as_text(item.get("tableStrategy")),
        conflict_columns=as_texts(item.get("conflictColumns")),
        uuid_columns=sum(field.get("columnType") == "UUID" for field in fields),
        tags=as_texts(item.get("tags")),
    )


def _field(name: str, field: Json, column_type: object) -> Json:
    default = field.get("default")
    is_shown = isinstance(default, str | int | float) and not has_secret_default(name, field)
    record: Json = present(
        {
            "name": name,
            "type": as_text(field.get("type")) or "unknown",
            "required": field.get("required") is True,
            "related": as_text(field.get("related")),
            "columnType": as_text(column_type),
            "default": scrub_data(default) if is_shown else None,
        }
    )
    return record


def _is_sensitive(field: Json) -> bool:
    return bool(field.get("sensitive") or as_object(field.get("_meta")).get("sensitive"))


def has_secret_default(name: str, field: Json) -> bool:
    """Say whether a field is marked sensitive, or is named like a secret and has a value."""
    named = {name: field.get("default") or as_object(field.get("_meta")).get("default") or None}
    return _is_sensitive(field) or mask_secret_keys(named) != named


def secret_columns(entry: Json) -> set[str]:
    fields = entry["fields"].items()
    return {column_name(name) for name, field in fields if has_secret_default(name, field)}


def mcp_operations(config: Json) -> list[str]:
    if config.get("mcp") is False:
        return []
    choice = as_object(config.get("mcp"))
    excluded = as_texts(choice.get("exclude"))
    included = as_texts(choice.get("include", _ALL_OPERATIONS))
    return [operation for operation in included if operation not in excluded]


def describe_link(name: str, field: Json) -> str:
    return f"{name} -> {field.get('related', '?')} ({field['type']})"


def relationship_counts(models: Iterable[Model]) -> dict[str, int]:
    """Count relationship features. A class that two packages declare on one table counts once."""
    distinct = {(model.name, model.table): model for model in models}.values()
    types = [field["type"] for model in distinct for field in model.fields]
    bases = [model.extends for model in distinct]
    return {
        "foreignKeyFields": types.count("foreignKey"),
        "crossPackageRefFields": types.count("crossPackageRef"),
        "junctionCollections": bases.count("SmrtJunction"),
        "hierarchicalObjects": bases.count("SmrtHierarchical"),
        "polymorphicAssociations": sum(map(_is_polymorphic, distinct)),
        "uuidColumns": sum(model.uuid_columns for model in distinct),
    }


def relationship_features(models: list[Model]) -> list[str]:
    features = {field["type"] for model in models for field in model.relationships}
    features |= {model.extends for model in models} & {"SmrtJunction", "SmrtHierarchical"}
    if any(map(_is_polymorphic, models)):
        features.add("SmrtPolymorphicAssociation")
    if any(model.uuid_columns for model in models):
        features.add("uuidColumns")
    return sorted(features)


def _is_polymorphic(model: Model) -> bool:
    return any(field["name"] in ("metaType", "metaId") for field in model.fields)
