"""The indexes that s-m-r-t derives from a class."""

from collections.abc import Iterable, Iterator

from smrt_diag.smrt.manifests.fields import has_column, options, tenant_scope
from smrt_diag.smrt.manifests.naming import column_name, shorten
from smrt_diag.smrt.manifests.records import Json, MergedTable, RegisteredObject
from smrt_diag.text.sql_tokens import quote_string

_POLYMORPHIC_COLUMNS = {"meta_type", "meta_id", "role"}


def is_full(index: Json) -> bool:
    """Say whether an index holds every row, by plain columns."""
    return not index.get("where") and "jsonPath" not in index


def conflict_key(table: MergedTable) -> list[str]:
    """Return the columns by which saving an object finds its existing row."""
    return table.root.config.get("conflictColumns") or _default_key(table)


def ensure_conflict_index(table: MergedTable) -> None:
    """Put a unique index on the conflict key first in `table.indexes`, unless there is one.

    s-m-r-t does so at every boot, since an older manifest's own indexes may lack it.
    """
    key = conflict_key(table)
    has_all_columns = all(name in table.columns for name in key)
    if not has_all_columns or table.columns[key[0]].get("primaryKey"):
        return
    index = _index(table, _conflict_label(table, key), key, unique=True)
    if any(_stands_in_for(other, index) for other in table.indexes):
        return
    if not all(table.columns[name].get("notNull") for name in key):
        index["nullsNotDistinct"] = True
    others = [other for other in table.indexes if other["name"] != index["name"]]
    table.indexes = [index, *others]


def add_derived_indexes(table: MergedTable) -> None:
    """Append the indexes that the build writes into a `schema` block.

    The order is the build's, and it matters: a lookup gets no index if an earlier one serves it.
    """
    tenant = _tenant_prefix(table)
    if table.is_shared:
        _add(table, [_index(table, "meta_type", ["_meta_type"])])
        _add(table, _unique_field_indexes(table))
    if not _is_served(table, ["slug"]) and not _is_served(table, [*tenant, "slug", "context"]):
        _add(table, [_index(table, "slug_context", ["slug", "context"])])
    _add(table, _indexed_field_indexes(table))
    _add(table, declared_indexes(table))
    _add_unless_served(table, [*tenant, "created_at"])
    if table.columns.keys() >= _POLYMORPHIC_COLUMNS:
        _add_unless_served(table, ["meta_type", "meta_id"])
    for name, column in table.columns.items():
        if "referenceKind" in column and not column.get("unique") and not column.get("primaryKey"):
            _add_unless_served(table, [name])


def declared_indexes(table: MergedTable) -> Iterator[Json]:
    """Yield the indexes of `@smrt({ indexes })`, each with a name and with columns for fields."""
    for member in table.objects:
        for declared in member.config.get("indexes", ()):
            if not isinstance(declared, dict):
                continue
            columns = [
                name if name in table.columns else column_name(name) for name in declared["columns"]
            ]
            with_default_name = _index(table, "_".join(columns), columns)
            yield {**with_default_name, **declared, "columns": columns}


def _slug_key(table: MergedTable) -> list[str]:
    return ["slug", "context", "_meta_type"] if table.is_shared else ["slug", "context"]


def _default_key(table: MergedTable) -> list[str]:
    """Return the conflict key of a class that declares none."""
    scope = tenant_scope(table.root.config)
    if scope is None:
        return _slug_key(table)
    return [column_name(scope["field"]), *_slug_key(table)]


def _conflict_label(table: MergedTable, key: list[str]) -> str:
    """Return the middle of the conflict index's name. A default key's leaves the tenant out."""
    if key not in (_slug_key(table), _default_key(table)):
        return "_".join(key[:2])
    return "slug_context_meta_type" if table.is_shared else "slug_context"


def _stands_in_for(other: Json, conflict_index: Json) -> bool:
    """Say whether an existing index makes the conflict index needless."""
    if not other.get("unique") or set(other.get("columns", ())) != set(conflict_index["columns"]):
        return False
    # A build may narrow the conflict index itself with a `where`, and that one stays.
    return is_full(other) or other["name"] == conflict_index["name"]


def _tenant_prefix(table: MergedTable) -> list[str]:
    """Return the tenant's column in a list, or an empty list, to put in front of other columns."""
    for name, column in table.columns.items():
        if column.get("referenceKind") == "tenantId":
            return [name]
    return []


def _index(table: MergedTable, label: str, columns: list[str], **details: object) -> Json:
    """Return an index named `<table>_<label>_idx`."""
    return {"name": shorten(f"{table.name}_{label}_idx"), "columns": columns, **details}


def _add(table: MergedTable, indexes: Iterable[Json]) -> None:
    """Append each index whose name is not taken yet."""
    names = {index["name"] for index in table.indexes}
    for index in indexes:
        if index["name"] not in names:
            names.add(index["name"])
            table.indexes.append(index)


def _is_served(table: MergedTable, columns: list[str]) -> bool:
    """Say whether a full index starts with these columns."""
    return any(
        is_full(index) and index.get("columns", [])[: len(columns)] == columns
        for index in table.indexes
    )


def _add_unless_served(table: MergedTable, columns: list[str]) -> None:
    if not _is_served(table, columns):
        _add(table, [_index(table, "_".join(columns), columns)])


def _fields_with(table: MergedTable, flag: str) -> Iterator[tuple[RegisteredObject, str, Json]]:
    """Yield the class, the name and the definition of each field that has an option turned on."""
    for member in table.objects:
        for name, field in member.fields.items():
            if options(field).get(flag):
                yield member, name, field


def _unique_field_indexes(table: MergedTable) -> Iterator[Json]:
    """Yield a shared table's indexes for `unique` fields.

    The root's fields are unique among all rows, and a subclass's only among that class's rows.
    """
    for member, name, field in _fields_with(table, "unique"):
        column = column_name(name)
        if not has_column(field) or column not in table.columns:
            continue
        if options(table.root.fields.get(name, {})).get("unique"):
            yield _index(table, f"{column}_unique", [column], unique=True)
        else:
            where = f"_meta_type = {quote_string(member.key)}"
            label = f"{column}_{column_name(member.name)}_unique"
            yield _index(table, label, [column], unique=True, where=where)


def _indexed_field_indexes(table: MergedTable) -> Iterator[Json]:
    """Yield the indexes of `indexed` fields: first those kept in `_meta_data`, then the columns."""
    indexed = [(name, field) for _, name, field in _fields_with(table, "indexed")]
    for name, field in indexed:
        if field["type"] == "meta" and table.is_shared:
            path = {"column": "_meta_data", "path": name}
            yield _index(table, f"meta_{column_name(name)}", [], jsonPath=path)
    for name, field in indexed:
        column = table.columns.get(column_name(name))
        if column and not column.get("unique") and field["type"] not in ("foreignKey", "meta"):
            yield _index(table, column_name(name), [column_name(name)])
