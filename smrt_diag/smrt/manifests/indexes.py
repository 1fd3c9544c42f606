"""The indexes that s-m-r-t derives from a class."""

from collections.abc import Iterator, Sequence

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
    declared = table.objects[0].config.get("conflictColumns")
    return declared or [*_scoping_column(table), *_natural_key(table)]


def ensure_conflict_index(table: MergedTable) -> None:
    """Make the conflict key unique, which an older manifest's own indexes may not."""
    key = conflict_key(table)
    wanted = set(key)
    if not wanted <= table.columns.keys() or table.columns[key[0]].get("primaryKey"):
        return
    natural = _natural_key(table)
    if key in (natural, [*_scoping_column(table), *natural]):
        label = "slug_context_meta_type" if table.is_shared else "slug_context"
    else:
        label = "_".join(key[:2])
    index = _index(table, label, key, unique=True)
    for other in table.indexes:
        covers = other.get("unique") and set(other.get("columns", ())) == wanted
        if covers and (is_full(other) or other["name"] == index["name"]):
            return
    if not all(table.columns[name].get("notNull") for name in key):
        index["nullsNotDistinct"] = True
    table.indexes = [index, *(other for other in table.indexes if other["name"] != index["name"])]


def add_derived_indexes(table: MergedTable) -> None:
    """Add what the build writes into a `schema` block, in the build's order."""
    tenant = [n for n, c in table.columns.items() if c.get("referenceKind") == "tenantId"][:1]
    if table.is_shared:
        _add(table, _index(table, "meta_type", ["_meta_type"]))
        _add(table, *_unique_field_indexes(table))
    if not _is_led(table, ["slug"]) and not _is_led(table, [*tenant, "slug", "context"]):
        _add(table, _index(table, "slug_context", ["slug", "context"]))
    _add(table, *_indexed_field_indexes(table), *declared_indexes(table))
    _add_unless_led(table, [*tenant, "created_at"])
    if table.columns.keys() >= _POLYMORPHIC_COLUMNS:
        _add_unless_led(table, ["meta_type", "meta_id"])
    for name, column in table.columns.items():
        if "referenceKind" in column and not column.get("unique") and not column.get("primaryKey"):
            _add_unless_led(table, [name])


def _natural_key(table: MergedTable) -> list[str]:
    return ["slug", "context", "_meta_type"] if table.is_shared else ["slug", "context"]


def _scoping_column(table: MergedTable) -> list[str]:
    scope = tenant_scope(table.objects[0].config)
    return [column_name(scope["field"])] if scope else []


def _index(table: MergedTable, label: str, columns: list[str], **details: object) -> Json:
    return {"name": shorten(f"{table.name}_{label}_idx"), "columns": columns, **details}


def _add(table: MergedTable, *indexes: Json) -> None:
    names = {index["name"] for index in table.indexes}
    for index in indexes:
        if index["name"] not in names:
            names.add(index["name"])
            table.indexes.append(index)


def _is_led(table: MergedTable, columns: Sequence[str]) -> bool:
    return any(
        is_full(index) and index.get("columns", [])[: len(columns)] == columns
        for index in table.indexes
    )


def _add_unless_led(table: MergedTable, columns: list[str]) -> None:
    if not _is_led(table, columns):
        _add(table, _index(table, "_".join(columns), columns))


def _fields_with(table: MergedTable, flag: str) -> Iterator[tuple[RegisteredObject, str, Json]]:
    for member in table.objects:
        for name, field in member.fields.items():
            if options(field).get(flag):
                yield member, name, field


def _unique_field_indexes(table: MergedTable) -> Iterator[Json]:
    root = table.objects[0]
    for member, name, field in _fields_with(table, "unique"):
        column = column_name(name)
        if not has_column(field) or column not in table.columns:
            continue
        if options(root.fields.get(name, {})).get("unique"):
            yield _index(table, f"{column}_unique", [column], unique=True)
        else:
            where = f"_meta_type = {quote_string(member.key)}"
            label = f"{column}_{column_name(member.name)}_unique"
            yield _index(table, label, [column], unique=True, where=where)


def _indexed_field_indexes(table: MergedTable) -> Iterator[Json]:
    indexed = [(name, field) for _, name, field in _fields_with(table, "indexed")]
    for name, field in indexed:
        if field["type"] == "meta" and table.is_shared:
            path = {"column": "_meta_data", "path": name}
            yield _index(table, f"meta_{column_name(name)}", [], jsonPath=path)
    for name, field in indexed:
        column = table.columns.get(column_name(name))
        if column and not column.get("unique") and field["type"] not in ("foreignKey", "meta"):
            yield _index(table, column_name(name), [column_name(name)])


def declared_indexes(table: MergedTable) -> Iterator[Json]:
    for member in table.objects:
        for declared in member.config.get("indexes", ()):
            if isinstance(declared, dict):
                columns = [n if n in table.columns else column_name(n) for n in declared["columns"]]
                yield {**_index(table, "_".join(columns), columns), **declared, "columns": columns}
