"""How one class in the source differs from the same class in a built manifest.

Releases of s-m-r-t read some declarations differently, so only what they all agree on is compared.
"""

from collections.abc import Iterator

from smrt_diag.smrt.manifests import fields
from smrt_diag.smrt.manifests.classes import unregistered_parent
from smrt_diag.smrt.manifests.reading import declared_table
from smrt_diag.smrt.manifests.records import Json, RegisteredObject

# What a message calls each key of a column.
_COLUMN_KEY_LABELS = {"notNull": "`required`", "unique": "`unique`", "default": "default"}
_OPTION_DEFAULTS: Json = {"tableStrategy": "cti", "idType": "uuid", "indexes": []}


def describe_changes(scanned: Json, built: RegisteredObject, *, is_complete: bool) -> Iterator[str]:
    """Yield a phrase for each difference, such as "has the new field note".

    `scanned` is the class's entry from a scan. Unless that scan of it `is_complete`, only new
    fields are reported.
    """
    for name, origin in scanned["source"]["fields"].items():
        if name in fields.BASE_FIELDS:
            continue
        if name not in built.fields:
            yield f"has the new field {name}"
        elif is_complete:
            field = scanned["fields"][name]
            for label in _changed_aspects(field, built.fields[name], origin["certainKeys"]):
                yield f"changes the {label} of {name}"
    if not is_complete:
        return
    for name in _removed_fields(scanned, built):
        yield f"no longer has the field {name}"
    if built.owns_table:
        for option in _changed_options(scanned["decoratorConfig"], built):
            yield f"changes its {option}"


def _changed_aspects(scanned: Json, built: Json, certain_keys: list[str]) -> list[str]:
    """Name what differs between two versions of a field, among the keys that are certain."""
    if not certain_keys:
        return []
    if "type" in certain_keys and scanned["type"] != built["type"]:
        return ["type"]
    scanned_column = fields.field_column(scanned, shared=False)
    built_column = fields.field_column(built, shared=False)
    changed = [
        _COLUMN_KEY_LABELS[key]
        for key in certain_keys
        if key != "type" and scanned_column.get(key) != built_column.get(key)
    ]
    if scanned["type"] != "foreignKey":
        for flag in ("indexed", "transient"):
            if bool(fields.option(scanned, flag)) != bool(fields.option(built, flag)):
                changed.append(f"`{flag}`")
    return changed


def _removed_fields(scanned: Json, built: RegisteredObject) -> list[str]:
    """Return the built fields that neither the source nor an ancestor accounts for."""
    if unregistered_parent(built):
        return []  # any of them may come from that parent
    inherited = {name for ancestor in built.ancestors for name in ancestor.fields}
    explained = scanned["fields"].keys() | inherited | fields.BASE_FIELDS
    return [
        name
        for name, field in built.fields.items()
        if name not in explained and not _may_come_from_the_build(name, field)
    ]


def _may_come_from_the_build(name: str, field: Json) -> bool:
    return name.startswith("_") or bool(fields.options(field).get("generated"))


def _changed_options(config: Json, built: RegisteredObject) -> Iterator[str]:
    """Yield the options of `@smrt` that shape the table, and that differ from the built ones."""
    if "tableName" in config and config["tableName"] != declared_table(built.entry):
        yield "tableName"
    if built.table_root is not built:
        return  # the family's root decides the rest
    for option, default in _OPTION_DEFAULTS.items():
        if config.get(option, default) != built.config.get(option, default):
            yield option
    if _tenancy(config) != _tenancy(built.config):
        yield "tenant scope"
    key = config.get("conflictColumns")
    built_key = built.config.get("conflictColumns")
    # The build may put the tenant's column in front.
    if key and built_key and {*key, "tenant_id"} != {*built_key, "tenant_id"}:
        yield "conflictColumns"


def _tenancy(config: Json) -> tuple[str, str] | None:
    scope = fields.tenant_scope(config)
    return (scope["mode"], scope["field"]) if scope else None
