"""The catalog as plain rows. The live database and a booted schema are read by the same queries.

Built-in functions are called by their full names, since a macro in the file could shadow them.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

import duckdb

from smrt_diag_duckdb.session.engine import Rows, complaint
from smrt_diag_duckdb.syntax.names import LEXER, quote

Query = Callable[[str], Rows]


def read_rows(query: Query) -> dict[str, Rows]:
    """Return rows by kind; `catalog.build_schema` is what reads them."""
    rows = {kind: query(sql) for kind, sql in _QUERIES.items()}
    [(catalog,)] = query(f"SELECT {_CURRENT}")
    paths = _schema_paths(rows["schemas"])
    rows["schemas"], rows["unreadable macros"] = list(paths.items()), []

    def full_name(schema: int, name: str) -> str:
        return quote(catalog, *paths[schema], name)

    # The catalog lists a type without its fields or precision.
    if types := rows["types"]:
        casts = (f"system.main.typeof(NULL::{full_name(*row)})" for row in types)
        spelled = query(f"SELECT {', '.join(casts)}")[0]
        rows["types"] = [(*row, type_) for row, type_ in zip(types, spelled, strict=True)]

    # It names a macro's schema only by the last part of its path.
    macros, rows["macros"] = rows["macros"], []
    for oid, last_part, name, is_table, bodies in macros:
        namesakes = (schema for schema, path in paths.items() if path[-1] == last_part)
        found = {s: _signatures(query, full_name(s, name), is_table) for s in namesakes}
        homes = [schema for schema in found if found[schema]] or list(found)
        if len(homes) == 1 and len(found[homes[0]]) == len(bodies):
            rows["macros"].append((oid, homes[0], name, is_table, found[homes[0]], bodies))
        else:
            rows["unreadable macros"] += [(schema, name, is_table) for schema in homes]
    return rows


def _schema_paths(schemas: Rows) -> dict[int, list[str]]:
    entries = {schema: (name, parent) for schema, name, parent in schemas}

    def path(schema: int) -> list[str]:
        name, parent = entries[schema]
        return [name] if parent is None else [*path(parent), name]

    return {schema: path(schema) for schema in entries}


def _signatures(query: Query, full_name: str, is_table: bool) -> list[str]:
    """Only the refusal of a call that fits no overload shows the parameters' defaults."""
    call = f"{full_name}({quote('no such parameter')} := 0)"
    with suppress(duckdb.CatalogException):
        try:
            query(f"DESCRIBE {'FROM' if is_table else 'SELECT'} {call}")
        except duckdb.BinderException as error:
            return list(_parameter_lists(complaint(error).text.partition("Candidate macros:")[2]))
    return []


def _parameter_lists(candidates: str) -> Iterator[str]:
    """Cut the parentheses out of lines such as `name(a, b := 2)`."""
    while (opening := candidates.find("(")) >= 0:
        _, end = LEXER.list_items(candidates, opening)
        yield candidates[opening:end]
        candidates = candidates[end:]


_CURRENT = "system.main.current_database()"
_OWN = f"database_name = {_CURRENT}"
_QUERIES = {
    "storage": f"SELECT tags['storage_version'] FROM system.main.duckdb_databases() WHERE {_OWN}",
    "schemas": f"""
        SELECT oid, schema_name, parent_schema_oid FROM system.main.duckdb_schemas()
        WHERE {_OWN} ORDER BY oid""",
    "tables": f"""
        SELECT schema_oid, table_name, table_oid, sql, estimated_size > 0
        FROM system.main.duckdb_tables() WHERE {_OWN} ORDER BY table_oid""",
    "columns": f"""
        SELECT table_oid, column_name, data_type, NOT is_nullable, column_default, is_generated
        FROM system.main.duckdb_columns() WHERE {_OWN} AND NOT internal
        ORDER BY table_oid, column_index""",
    # A constraint that is stated twice counts once.
    "constraints": f"""
        SELECT table_oid, constraint_type, constraint_name, expression, constraint_column_names,
               referenced_table, referenced_column_names
        FROM system.main.duckdb_constraints() WHERE {_OWN} AND constraint_type <> 'NOT NULL'
        GROUP BY ALL ORDER BY table_oid, system.main.min(constraint_index)""",
    "indexes": f"""
        SELECT table_oid, index_name, is_unique, sql FROM system.main.duckdb_indexes()
        WHERE {_OWN} AND sql IS NOT NULL ORDER BY index_name""",
    "types": f"""
        SELECT schema_oid, type_name FROM system.main.duckdb_types()
        WHERE {_OWN} AND NOT internal ORDER BY type_oid""",
    "sequences": f"""
        SELECT schema_oid, sequence_name, start_value, increment_by, min_value, max_value, cycle,
               last_value IS NOT NULL
        FROM system.main.duckdb_sequences() WHERE {_OWN} ORDER BY sequence_oid""",
    "views": f"""
        SELECT view_oid, schema_oid, view_name, sql FROM system.main.duckdb_views()
        WHERE {_OWN} AND NOT internal""",
    "macros": f"""
        SELECT function_oid, schema_name, function_name, function_type = 'table_macro',
               system.main.list(macro_definition)
        FROM system.main.duckdb_functions()
        WHERE {_OWN} AND NOT internal AND macro_definition IS NOT NULL
        GROUP BY ALL""",
    "triggers": f"""
        SELECT schema_oid, trigger_name, table_name, sql FROM system.main.duckdb_triggers()
        WHERE {_OWN} ORDER BY trigger_oid""",
}
