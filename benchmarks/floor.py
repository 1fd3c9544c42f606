"""The physical floor: fetch one catalog in four bulk queries, and compare nothing."""

import sys

_OWN = "relnamespace = 'public'::regnamespace"
_PRAGMA = (
    "SELECT m.name, p.* FROM sqlite_master AS m, pragma_{}(m.name) AS p WHERE m.type = 'table'"
)
QUERIES = {
    "postgres": [
        "SET jit = off",
        f"SELECT oid, relname FROM pg_class WHERE {_OWN} AND relkind = 'r'",
        "SELECT attrelid, attname, format_type(atttypid, atttypmod), attnotnull,"
        " pg_get_expr(adbin, adrelid) FROM pg_attribute JOIN pg_class AS c ON c.oid = attrelid"
        " LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)"
        f" WHERE {_OWN} AND relkind = 'r' AND attnum > 0",
        f"SELECT pg_get_indexdef(oid) FROM pg_class WHERE {_OWN} AND relkind = 'i'",
        "SELECT conrelid, conname, pg_get_constraintdef(oid) FROM pg_constraint"
        " WHERE connamespace = 'public'::regnamespace",
    ],
    "sqlite": [
        "SELECT * FROM sqlite_master",
        *map(_PRAGMA.format, ("table_xinfo", "index_list", "foreign_key_list")),
    ],
    "duckdb": [
        f"SELECT * FROM duckdb_{part}() WHERE database_name = current_database()"
        for part in ("tables", "columns", "indexes", "constraints")
    ],
}


def connect(engine, url):
    if engine == "postgres":
        import psycopg

        return psycopg.connect(url)
    if engine == "duckdb":
        import duckdb

        return duckdb.connect(url, read_only=True)
    import sqlite3

    return sqlite3.connect(f"file:{url}?mode=ro", uri=True)


if __name__ == "__main__":
    connection = connect(*sys.argv[1:])
    for query in QUERIES[sys.argv[1]]:
        cursor = connection.execute(query)
        if cursor.description:
            cursor.fetchall()
