"""The column type and the constraint that a `foreignKey` field gets from the class it names."""

from collections.abc import Mapping

from smrt_diag.smrt.manifests import fields
from smrt_diag.smrt.manifests.classes import ClassIndex
from smrt_diag.smrt.manifests.indexes import conflict_key
from smrt_diag.smrt.manifests.naming import column_name
from smrt_diag.smrt.manifests.reading import declared_table
from smrt_diag.smrt.manifests.records import Json, MergedTable, RegisteredObject


class AmbiguousReferenceError(Exception):
    """A field refers to a name that several registered classes have."""


def link_foreign_keys(
    table: MergedTable,
    member: RegisteredObject,
    contributed: Mapping[str, Json],
    classes: ClassIndex,
) -> None:
    """Replace the columns of one member's `foreignKey` fields in `table` with linked ones.

    `contributed` holds the columns that the member brought to the merge. Where another member's
    column of the same name won, that one is left as it is.
    """
    for field_name, field in member.fields.items():
        # The tenant's column is never a foreign key.
        if field["type"] != "foreignKey" or fields.reference_kind(field) == "tenantId":
            continue
        name = column_name(field_name)
        if name in contributed and table.columns[name] is contributed[name]:
            table.columns[name] = _linked_column(table, name, field, member, classes)


def _linked_column(
    table: MergedTable, name: str, field: Json, member: RegisteredObject, classes: ClassIndex
) -> Json:
    """Return a copy of a column, with its target's type and with its constraint.

    s-m-r-t makes no constraint if the field turns it off. Otherwise it takes the one that the
    build wrote, and failing that derives one if the target is registered.
    """
    options = fields.options(field)
    column = dict(table.columns[name])
    built_key = column.pop("foreignKey", None)
    target, target_column = _find_target(field.get("related", ""), built_key, member, classes)
    if target and not options.get("sqlType"):
        column["type"] = _column_type(target, target_column) or column["type"]

    if options.get("constraint") is False:
        return column
    if built_key:
        column["foreignKey"] = _following_rename(built_key, target)
    elif target:
        is_identifying = name in conflict_key(table)
        column["foreignKey"] = _derived_key(target, target_column, options, is_identifying)
    return column


def _following_rename(built_key: Json, target: RegisteredObject | None) -> Json:
    """Return a build's key, pointed at the target's new table if the config renames that."""
    if target and target.is_table_renamed and built_key["table"] == declared_table(target.entry):
        return {**built_key, "table": target.table_name}
    return built_key


def _derived_key(
    target: RegisteredObject, target_column: str, options: Json, is_identifying: bool
) -> Json:
    """Return the key that a build would write. A row goes with the parent that identifies it."""
    key = {
        "table": target.table_name,
        "column": target_column,
        "onDelete": options.get("onDelete", "CASCADE" if is_identifying else "NO ACTION"),
        "onUpdate": options.get("onUpdate", "CASCADE"),
    }
    constraint = options.get("constraint")
    if isinstance(constraint, dict) and "engines" in constraint:
        key["engines"] = constraint["engines"]
    return key


def _find_target(
    related: str, built_key: Json | None, member: RegisteredObject, classes: ClassIndex
) -> tuple[RegisteredObject | None, str]:
    """Return the class and the column that a field's `related` means.

    It is `Class`, `package:Class` or a table's name, each with an optional `.column`. The class is
    None if it is not registered. Raises `AmbiguousReferenceError` if several fit.
    """
    package, colon, rest = related.rpartition(":")
    class_name, _, column = rest.partition(".")
    reference = package + colon + class_name
    named = classes.resolve(reference, member.package) or classes.by_table.get(reference, [])
    candidates = [found for found in named if found.owns_table]
    if len(candidates) > 1 and built_key:
        # The build knew which of the namesakes was meant, and wrote down its table.
        built_table = built_key["table"]
        candidates = [found for found in candidates if declared_table(found.entry) == built_table]
    elif len(candidates) > 1:
        names = " or ".join(candidate.key for candidate in candidates)
        raise AmbiguousReferenceError(f"{member.key} refers to {class_name}, which may be {names}")
    if not candidates:
        return None, column
    target = candidates[0]
    return target, column_name(column) or _primary_key(target)


def _primary_key(target: RegisteredObject) -> str:
    for name, column in target.table_root.schema_block.get("columns", {}).items():
        if column.get("primaryKey"):
            return str(name)
    return "id"


def _column_type(target: RegisteredObject, name: str) -> str | None:
    """Return the abstract type of one of a class's columns, or None if it has no such column."""
    root = target.table_root
    column = (
        root.schema_block.get("columns", {}).get(name)
        or fields.base_columns(root.config, shared=False).get(name)
        or fields.class_columns(target, shared=False).get(name)
    )
    return str(column["type"]) if column else None
