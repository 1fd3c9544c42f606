"""What s-m-r-t's build adds to scanned classes: inherited members, tenancy and schema blocks."""

from smrt_diag.smrt.manifests import naming
from smrt_diag.smrt.manifests.classes import FRAMEWORK_BASES, ClassIndex, parent_reference
from smrt_diag.smrt.manifests.fields import options, tenant_scope
from smrt_diag.smrt.manifests.indexes import add_derived_indexes, conflict_key
from smrt_diag.smrt.manifests.merge import merge_tables
from smrt_diag.smrt.manifests.records import Json, Manifest, Problems, RegisteredObject


def complete_entries(scanned: Manifest, classes: ClassIndex) -> None:
    """Complete the scanned entries in place. `classes` holds them and their dependencies."""
    own = [found for found in classes.objects.values() if found.manifest is scanned]
    for found in sorted(own, key=lambda found: len(found.ancestors)):
        _inherit(found)
        _add_tenant_field(found)
        if found.owns_table:
            found.entry["schema"] = {"tableName": found.table_name}
    # A table that cannot be merged gets no columns here, and the boot says why.
    for table in merge_tables(classes, Problems()).values():
        members = [member for member in table.objects if member.manifest is scanned]
        if not members:
            continue
        add_derived_indexes(table)
        if members[0] is table.objects[0] and tenant_scope(members[0].config):
            members[0].config["conflictColumns"] = conflict_key(table)
        for member in members:
            member.entry["schema"].update(columns=table.columns, indexes=table.indexes)


def _inherit(found: RegisteredObject) -> None:
    fields = _framework_fields(found)
    methods: dict[str, Json] = {}
    for ancestor in found.ancestors:
        methods |= ancestor.entry["methods"]
        # A parent with a table of its own keeps its columns to itself.
        shares_columns = found.sti_root or not ancestor.owns_table
        if shares_columns and ancestor.name not in FRAMEWORK_BASES:
            fields |= ancestor.fields
    found.entry["fields"] = fields | found.fields
    found.entry["methods"] = methods | found.entry["methods"]
    root = found.sti_root
    if root and root is not found:
        found.config.update(tableName=found.table_name, tableStrategy="sti")
        if "collection" in root.entry and "collection" not in found.config:
            found.entry["collection"] = root.entry["collection"]


def _framework_fields(found: RegisteredObject) -> dict[str, Json]:
    bases = {naming.simple_name(parent_reference(link.entry)) for link in found.chain}
    if "SmrtHierarchical" in bases:
        meta = {"nullable": True}
        return {
            "parentId": {
                "type": "foreignKey",
                "required": False,
                "related": found.name,
                "_meta": meta,
            }
        }
    if "SmrtPolymorphicAssociation" in bases:
        text = {"type": "text", "required": True}
        return {
            **{name: dict(text) for name in ("metaType", "metaId", "role")},
            "sortOrder": {"type": "integer", "required": False, "default": 0},
        }
    return {}


def _add_tenant_field(found: RegisteredObject) -> None:
    scope = tenant_scope(found.config)
    if scope is None:
        return
    field = found.fields.get(scope["field"]) or {
        "type": "text",
        "required": scope["mode"] == "required",
        "_meta": {"generated": True, "source": "tenantScoped_decorator"},
    }
    tenancy = {**options(field).get("__tenancy", {}), "isTenantIdField": True, **scope}
    meta = {**options(field), "sqlType": "UUID", "__tenancy": tenancy}
    found.fields[scope["field"]] = {**field, "_meta": meta}
