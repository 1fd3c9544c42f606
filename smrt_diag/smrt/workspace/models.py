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
    """One class that s-m-r-t stores. Fields that are marked sensitive are left out."""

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
    strategy: str | None  # sti (one table for a class and its subclasses) or cti (one each)
    conflict_columns: list[str]
    uuid_column_count: int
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
        """Return the model as an answer shows it."""
        tenant = {"scoped": True, "mode": self.tenancy} if self.tenancy else None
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
                "tenant": tenant,
                "fields": self.fields,
                "relationships": self.relationships,
                "methods": self.methods,
                "mcpOperations": self.mcp_operations,
            }
        )
        return record


def from_entry(entry: Json, package: str, file: str | None, table: str | None) -> Model:
    """Return the model of an entry in a manifest or a scan. `package` is the package's name."""
    config = entry["decoratorConfig"]
    columns = entry.get("schema", {}).get("columns", {})
    fields = []
    for name, field in entry["fields"].items():
        if not _is_sensitive(field):
            column = columns.get(column_name(name), {})
            fields.append(_field_record(name, field, column.get("type")))
    tenant = tenant_scope(config) or {}
    return Model(
        name=entry["className"],
        qualified_name=f"{package}:{entry['className']}",
        file=file,
        extends=entry.get("extends"),
        collection=entry.get("collection"),
        table=table,
        fields=fields,
        methods=list(entry["methods"]),
        mcp_operations=mcp_operations(config),
        tenancy=tenant.get("mode"),
        strategy=config.get("tableStrategy"),
        conflict_columns=config.get("conflictColumns", []),
        uuid_column_count=[column["type"] for column in columns.values()].count("UUID"),
        tags=as_texts(as_object(config.get("knowledge")).get("tags")),
    )


def from_artifact(item: Json, package: str) -> Model:
    """Return the model of an item in a knowledge artifact. `package` is the package's name."""
    fields = [
        _field_record(field["name"], field, field.get("columnType"))
        for field in as_objects(item.get("fields"))
        if as_text(field.get("name")) and not _is_sensitive(field)
    ]
    name = item["name"].rpartition(":")[2]  # it may be qualified, as "package:Class"
    operations = [
        surface.get("operation")
        for surface in as_objects(item.get("surfaces"))
        if surface.get("kind") == "mcp"
    ]
    tenant = as_object(item.get("tenant"))
    tenancy = None
    if tenant.get("scoped"):
        tenancy = as_text(tenant.get("mode")) or "required"
    return Model(
        name=name,
        qualified_name=f"{package}:{name}",
        file=None,
        extends=as_text(item.get("extends")),
        collection=as_text(item.get("collection")),
        table=as_text(item.get("tableName")),
        fields=fields,
        methods=as_texts(item.get("methods")),
        mcp_operations=as_texts(operations),
        tenancy=tenancy,
        strategy=as_text(item.get("tableStrategy")),
        conflict_columns=as_texts(item.get("conflictColumns")),
        uuid_column_count=[field.get("columnType") for field in fields].count("UUID"),
        tags=as_texts(item.get("tags")),
    )


def _field_record(name: str, field: Json, column_type: object) -> Json:
    default = field.get("default")
    shows_default = isinstance(default, str | int | float) and not has_secret_default(name, field)
    record: Json = present(
        {
            "name": name,
            "type": as_text(field.get("type")) or "unknown",
            "required": field.get("required") is True,
            "related": as_text(field.get("related")),
            "columnType": as_text(column_type),
            "default": scrub_data(default) if shows_default else None,
        }
    )
    return record


def _is_sensitive(field: Json) -> bool:
    return bool(field.get("sensitive") or as_object(field.get("_meta")).get("sensitive"))


def has_secret_default(name: str, field: Json) -> bool:
    """Say whether a field is marked sensitive, or is named like a secret and has a value."""
    if _is_sensitive(field):
        return True
    default = field.get("default") or as_object(field.get("_meta")).get("default") or None
    # The scrubber knows which names are secrets': see whether it would mask this pair.
    pair = {name: default}
    masked: Json = mask_secret_keys(pair)
    return masked != pair


def secret_columns(entry: Json) -> set[str]:
    """Return the columns of a manifest's entry whose default must not be shown."""
    return {
        column_name(name)
        for name, field in entry["fields"].items()
        if has_secret_default(name, field)
    }


def mcp_operations(config: Json) -> list[str]:
    """Return the operations that a class's `@smrt` options expose over MCP: by default, all."""
    if config.get("mcp") is False:
        return []
    choice = as_object(config.get("mcp"))
    excluded = as_texts(choice.get("exclude"))
    included = as_texts(choice.get("include", _ALL_OPERATIONS))
    return [operation for operation in included if operation not in excluded]


def describe_link(name: str, field: Json) -> str:
    """Return a relationship field as "author -> User (foreignKey)"."""
    return f"{name} -> {field.get('related', '?')} ({field['type']})"


def relationship_counts(models: Iterable[Model]) -> dict[str, int]:
    """Count relationship features. A class that two packages declare on one table counts once."""
    distinct = {(model.name, model.table): model for model in models}.values()
    types = [field["type"] for model in distinct for field in model.fields]
    bases = [model.extends for model in distinct]
    polymorphic = [model for model in distinct if _is_polymorphic(model)]
    return {
        "foreignKeyFields": types.count("foreignKey"),
        "crossPackageRefFields": types.count("crossPackageRef"),
        "junctionCollections": bases.count("SmrtJunction"),
        "hierarchicalObjects": bases.count("SmrtHierarchical"),
        "polymorphicAssociations": len(polymorphic),
        "uuidColumns": sum(model.uuid_column_count for model in distinct),
    }


def relationship_features(models: list[Model]) -> list[str]:
    """Return the sorted names of the relationship features that any of these models uses."""
    features = {field["type"] for model in models for field in model.relationships}
    for base in ("SmrtJunction", "SmrtHierarchical"):
        if any(model.extends == base for model in models):
            features.add(base)
    if any(_is_polymorphic(model) for model in models):
        features.add("SmrtPolymorphicAssociation")
    if any(model.uuid_column_count for model in models):
        features.add("uuidColumns")
    return sorted(features)


def _is_polymorphic(model: Model) -> bool:
    return any(field["name"] in ("metaType", "metaId") for field in model.fields)
