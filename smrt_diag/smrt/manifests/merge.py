"""Merging the registered classes into the tables that a database should have."""

from collections import defaultdict
from collections.abc import Mapping

from smrt_diag.codes import Code
from smrt_diag.codes import registry as codes
from smrt_diag.smrt.manifests import fields
from smrt_diag.smrt.manifests.classes import ClassIndex, unregistered_parent
from smrt_diag.smrt.manifests.indexes import conflict_key, ensure_conflict_index
from smrt_diag.smrt.manifests.manifests import declared_table
from smrt_diag.smrt.manifests.naming import column_name, shorten
from smrt_diag.smrt.manifests.records import Json, MergedTable, Problems, RegisteredObject

_NEVER_FROM_FIELDS = fields.BASE_FIELDS - {"createdAt", "updatedAt"}


class _UnmergeableError(Exception):
    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


def merge_tables(classes: ClassIndex, problems: Problems) -> dict[str, MergedTable]:
    """Return the tables by name. One that cannot be merged is reported and left out."""
    claims: defaultdict[str, dict[RegisteredObject, None]] = defaultdict(dict)
    for found in classes.objects.values():
        if found.owns_table and found.table_name:
            claims[found.table_name].update({found.sti_root or found: None, found: None})
    tables = {}
    for name in sorted(claims):
        members = sorted(claims[name], key=lambda member: (len(member.ancestors), member.key))
        try:
            _require_one_family(name, members)
            tables[name] = _merge(name, members, classes)
        except _UnmergeableError as error:
            problems.leave_out(name, error.code, str(error), name)
    return tables


def _require_one_family(table: str, members: list[RegisteredObject]) -> None:
    if len(members) == 1:
        return
    # Children of a root that is not installed are still one family.
    families = {
        (member.sti_root and unregistered_parent(member)) or member.sti_root or member: member
        for member in reversed(members)
    }
    if len(families) > 1:
        names = " and ".join(sorted(member.key for member in families.values()))
        message = f"table {table} is claimed by the unrelated classes {names}"
        raise _UnmergeableError(codes.TABLE_NAME_COLLISION, message)


def _merge(name: str, members: list[RegisteredObject], classes: ClassIndex) -> MergedTable:
    root = members[0]
    shared = root.sti_root is not None
    contributions = [(member, _columns(member, shared)) for member in members]
    columns = fields.base_columns(root.config, shared)
    if any(c.get("primaryKey") and n != "id" for n, c in contributions[0][1].items()):
        columns.clear()  # a class with a key of its own has only the columns of its block
    columns.update(contributions[0][1])
    indexes: dict[str, Json] = {}
    checks: dict[str, Json] = {}
    for member, contributed in contributions:
        if member is not root:
            columns.update({n: column for n, column in contributed.items() if n not in columns})
        for index in _indexes(member):
            indexes.setdefault(index["name"], index)
        for check in member.entry.get("schema", {}).get("checks", ()):
            checks.setdefault(check["name"], check)
    table = MergedTable(name, members, columns, list(indexes.values()), list(checks.values()))
    for member, contributed in contributions:
        _link_foreign_keys(table, member, contributed, classes)
    # The key is the family's root's to say. Without that root, only the child's block knows it.
    if not (shared and table.indexes and unregistered_parent(root)):
        ensure_conflict_index(table)
    return table


def _columns(member: RegisteredObject, shared: bool) -> dict[str, Json]:
    """Return a class's block of columns, completed from its fields. The entry is not changed."""
    columns: dict[str, Json] = dict(member.entry.get("schema", {}).get("columns", ()))
    skipped = fields.BASE_FIELDS if "schema" in member.entry else _NEVER_FROM_FIELDS
    for field_name, field in member.fields.items():
        name = column_name(field_name)
        if name not in columns:
            if field_name in skipped or field_name in columns or not fields.has_column(field):
                continue
            columns[name] = fields.field_column(field, shared)
        if "_meta" in field or "related" in field:
            columns[name] = _with_field_options(columns[name], field)
    return columns


def _with_field_options(column: Json, field: Json) -> Json:
    meta, column = fields.options(field), dict(column)
    if meta.get("sqlType"):
        column["type"] = meta["sqlType"].upper()
    if meta.get("backfill"):
        column["backfill"] = meta["backfill"]
    if kind := fields.reference_kind(field):
        column["referenceKind"] = kind
    return column


def _indexes(member: RegisteredObject) -> list[Json]:
    indexes = [i for i in member.entry.get("schema", {}).get("indexes", ()) if isinstance(i, dict)]
    if not member.is_rebound:
        return indexes
    old, new = f"{declared_table(member.entry)}_", f"{member.table_name}_"
    return [{**index, "name": shorten(new + index["name"].removeprefix(old))} for index in indexes]


def _link_foreign_keys(
    table: MergedTable,
    member: RegisteredObject,
    contributed: Mapping[str, Json],
    classes: ClassIndex,
) -> None:
    for field_name, field in member.fields.items():
        if field["type"] != "foreignKey" or fields.reference_kind(field) == "tenantId":
            continue
        name = column_name(field_name)
        if name in contributed and table.columns[name] is contributed[name]:
            table.columns[name] = _linked_column(table, name, field, member, classes)


def _linked_column(
    table: MergedTable, name: str, field: Json, member: RegisteredObject, classes: ClassIndex
) -> Json:
    column, meta = dict(table.columns[name]), fields.options(field)
    built = column.pop("foreignKey", None)
    target, target_column = _target(field.get("related", ""), built, member, classes)
    if target and not meta.get("sqlType"):
        column["type"] = _column_type(target, target_column) or column["type"]
    if meta.get("constraint") is False:
        return column
    if built:
        column["foreignKey"] = built
        if target and target.is_rebound and built["table"] == declared_table(target.entry):
            column["foreignKey"] = {**built, "table": target.table_name}
    elif target:
        implied_action = "CASCADE" if name in conflict_key(table) else "NO ACTION"
        column["foreignKey"] = {
            "table": target.table_name,
            "column": target_column,
            "onDelete": meta.get("onDelete", implied_action),
            "onUpdate": meta.get("onUpdate", "CASCADE"),
        }
        if isinstance(meta.get("constraint"), dict) and "engines" in meta["constraint"]:
            column["foreignKey"]["engines"] = meta["constraint"]["engines"]
    return column


def _target(
    related: str, built: Json | None, member: RegisteredObject, classes: ClassIndex
) -> tuple[RegisteredObject | None, str]:
    """Return the class and column meant by `Class`, `Class.column`, `package:Class` or `table`."""
    package, colon, rest = related.rpartition(":")
    class_name, _, column = rest.partition(".")
    found = classes.resolve(package + colon + class_name, member.package)
    found = found or classes.by_table.get(package + colon + class_name, [])
    candidates = [candidate for candidate in found if candidate.owns_table]
    if len(candidates) > 1 and built:
        candidates = [c for c in candidates if declared_table(c.entry) == built["table"]][:1]
    if len(candidates) > 1:
        names = " or ".join(candidate.key for candidate in candidates)
        message = f"{member.key} refers to {class_name}, which may be {names}"
        raise _UnmergeableError(codes.AMBIGUOUS_REFERENCE, message)
    if not candidates:
        return None, column
    return candidates[0], column_name(column) or _primary_key(candidates[0])


def _block_columns(found: RegisteredObject) -> dict[str, Json]:
    columns: dict[str, Json] = (found.sti_root or found).entry.get("schema", {}).get("columns", {})
    return columns


def _primary_key(found: RegisteredObject) -> str:
    keys = (name for name, column in _block_columns(found).items() if column.get("primaryKey"))
    return next(keys, "id")


def _column_type(found: RegisteredObject, name: str) -> str | None:
    root = found.sti_root or found
    column = (
        _block_columns(found).get(name)
        or fields.base_columns(root.config, shared=False).get(name)
        or _columns(found, shared=False).get(name)
    )
    return str(column["type"]) if column else None
