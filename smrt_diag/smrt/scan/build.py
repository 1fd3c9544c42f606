"""What s-m-r-t's build adds to scanned classes: inherited members, tenancy and schema blocks."""

from smrt_diag.smrt.manifests.classes import FRAMEWORK_BASES, ClassIndex, extended_names
from smrt_diag.smrt.manifests.fields import options, tenant_scope
from smrt_diag.smrt.manifests.indexes import add_derived_indexes, conflict_key
from smrt_diag.smrt.manifests.merge import merge_tables
from smrt_diag.smrt.manifests.records import Json, Manifest, MergedTable, Problems, RegisteredObject
from smrt_diag.smrt.scan.members import inherit_fields

_TABLE_OPTIONS = ("idType", "conflictColumns", "indexes", "tenantScoped")


def complete_entries(scanned: Manifest, classes: ClassIndex) -> None:
    """Complete the scanned entries in place. `classes` holds them and their dependencies."""
    own = [found for found in classes.objects.values() if found.manifest is scanned]
    parents_first = sorted(own, key=lambda found: len(found.ancestors))
    for found in parents_first:
        _inherit_members(found)
        _inherit_table_options(found)
        _take_over_namesakes_table(found)
        _add_tenant_field(found)
        if found.owns_table:
            found.entry["schema"] = {"tableName": found.table_name}
    # A table that cannot be merged gets no columns here, and the boot says why.
    for table in merge_tables(classes, Problems()).values():
        _write_schema_blocks(table, scanned)


def _write_schema_blocks(table: MergedTable, scanned: Manifest) -> None:
    """Give each scanned class of a table all of that table's columns and indexes."""
    members = [member for member in table.objects if member.manifest is scanned]
    if not members:
        return
    add_derived_indexes(table)
    # The build writes a conflict key that starts with the tenant's column back into the options.
    if table.root.manifest is scanned and tenant_scope(table.root.config):
        table.root.config["conflictColumns"] = conflict_key(table)
    for member in members:
        member.entry["schema"].update(columns=table.columns, indexes=table.indexes)


def _inherit_members(found: RegisteredObject) -> None:
    """Copy the ancestors' fields and methods into a class. What it states itself wins."""
    framework_fields = _framework_fields(found)
    fields = dict(framework_fields)
    methods: dict[str, Json] = {}
    for ancestor in found.ancestors:
        methods |= ancestor.entry["methods"]
        if ancestor.name not in FRAMEWORK_BASES:
            fields |= ancestor.fields
    if found.sti_root is None and "parentId" in framework_fields:
        fields["parentId"] = framework_fields["parentId"]  # a tree stays within its own table
    inherit_fields(found.entry, fields)
    found.entry["methods"] = methods | found.entry["methods"]


def _inherit_table_options(found: RegisteredObject) -> None:
    """Give a child in a single-table family its root's table, strategy and collection."""
    root = found.table_root
    if root is found:
        return
    found.config.update(tableName=found.table_name, tableStrategy="sti")
    if "collection" in root.entry and "collection" not in found.config:
        found.entry["collection"] = root.entry["collection"]


def _take_over_namesakes_table(found: RegisteredObject) -> None:
    """Give a class that extends its namesake, and so takes its place, that one's table."""
    parent = found.ancestors[-1] if found.ancestors else None
    if parent is None or parent.name != found.name or found.sti_root or not parent.owns_table:
        return
    found.table_name = found.config.setdefault("tableName", parent.table_name)
    for option in _TABLE_OPTIONS:
        if option in parent.config:
            found.config.setdefault(option, parent.config[option])


def _framework_fields(found: RegisteredObject) -> dict[str, Json]:
    """Return the fields that a class gets from the framework, which need not be installed."""
    bases = extended_names(found)
    if "SmrtHierarchical" in bases:
        return {
            "parentId": {
                "type": "foreignKey",
                "required": False,
                "related": found.name,
                "_meta": {"nullable": True},
            }
        }
    if "SmrtPolymorphicAssociation" in bases:
        return {
            "metaType": {"type": "text", "required": True},
            "metaId": {"type": "text", "required": True},
            "role": {"type": "text", "required": True},
            "sortOrder": {"type": "integer", "required": False, "default": 0},
        }
    return {}


def _add_tenant_field(found: RegisteredObject) -> None:
    """Mark a tenant-scoped class's tenant field, and add it if the class does not declare it."""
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
