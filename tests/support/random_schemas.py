"""Seeded random schemas with awkward names, and single mutations of them."""

import copy
from dataclasses import dataclass, field

NAMES = [
    *("plain", "Mixed Case", "order", "select", 'say "hi"', "it's", "a.b", "semi;colon", "имя"),
    *("数量", "per%cent", "co:lon", ":bind", "back\\slash", "da--sh", "user", "x/*y*/", "%s", "?"),
]
# Each type with defaults that differ from each other, a CHECK on it, and two values that pass it.
TYPES = {
    "INTEGER": (["0", "-1", "42"], "{} BETWEEN -5 AND {}00", ["1", "2"]),
    "BIGINT": (["7", "5000000000"], "{} NOT IN (-{}, -99)", ["1", "2"]),
    "TEXT": (["''", "'it''s :x 100%'", "'A'", "'a'"], "{} <> 'no {}'", ["'p'", "'q'"]),
    "VARCHAR(20)": (["'new'", "'New'"], "length({}) < {}0", ["'p'", "'q'"]),
    "NUMERIC(12, 2)": (["0", "1.5"], "{} >= -{}", ["1", "2"]),
    "BOOLEAN": (["TRUE", "FALSE"], "{} IS NOT NULL OR {} > 0", ["TRUE", "FALSE"]),
    "DATE": (
        ["'2020-01-01'", "CURRENT_DATE"],
        "{} > '190{}-01-01'",
        ["'2021-01-01'", "'2022-01-01'"],
    ),
}


def quote(name):
    return '"' + name.replace('"', '""') + '"'


@dataclass
class Column:
    name: str
    type: str
    not_null: bool
    default: str | None
    check: int | None


@dataclass
class Index:
    name: str
    columns: list
    unique: bool
    where: int | None


@dataclass
class Table:
    name: str
    columns: list
    primary_key: bool = True
    indexes: list = field(default_factory=list)
    unique: str | None = None
    parent: str | None = None
    on_delete: str = "NO ACTION"
    view_floor: int | None = None


def random_schema(rng, engine):
    tables = []
    for name in rng.sample(NAMES, rng.randint(2, 4)):
        table = Table(name, [_column(rng, name) for name in rng.sample(NAMES, rng.randint(2, 5))])
        names = [column.name for column in table.columns]
        for number in range(rng.randint(0, 2)):
            where = rng.choice([None, 1]) if engine != "duckdb" else None
            columns = rng.sample(names, number + 1)
            table.indexes.append(Index(f"{name} {number}", columns, rng.random() < 0.5, where))
        table.unique = rng.choice([None, rng.choice(names)])
        table.parent = rng.choice([None, *(earlier.name for earlier in tables)])
        table.view_floor = rng.choice([None, 1])
        tables.append(table)
    return tables


def _column(rng, name):
    kind = rng.choice(list(TYPES))
    default = rng.choice([None, *TYPES[kind][0]])
    return Column(name, kind, rng.random() < 0.4, default, rng.choice([None, None, 1]))


def ddl(tables):
    return "".join(f"{statement};\n" for table in tables for statement in _statements(table))


def _statements(table):
    name = quote(table.name)
    parts = [f"id INTEGER NOT NULL{' PRIMARY KEY' * table.primary_key}", "parent_id INTEGER"]
    for column in table.columns:
        check = TYPES[column.type][1].format(quote(column.name), column.check)
        parts.append(
            f"{quote(column.name)} {column.type}{' NOT NULL' * column.not_null}"
            + (f" DEFAULT {column.default}" if column.default else "")
            + (f" CHECK ({check})" if column.check else "")
        )
    if table.unique:
        parts.append(f"UNIQUE ({quote(table.unique)})")
    if table.parent:
        target = f"{quote(table.parent)} (id) ON DELETE {table.on_delete}"
        parts.append(f"FOREIGN KEY (parent_id) REFERENCES {target}")
    yield f"CREATE TABLE {name} (\n  " + ",\n  ".join(parts) + "\n)"
    for index in table.indexes:
        columns = ", ".join(map(quote, index.columns))
        where = f" WHERE id > {index.where}" if index.where else ""
        kind = "UNIQUE INDEX" if index.unique else "INDEX"
        yield f"CREATE {kind} {quote(index.name)} ON {name} ({columns}){where}"
    if table.view_floor:
        query = f"SELECT id, parent_id FROM {name} WHERE id IN ({table.view_floor}, 9)"
        yield f"CREATE VIEW {quote(table.name + ' view')} AS {query}"


def rows(tables):
    """Return INSERTs of two rows per table that satisfy the schema and any mutation of it."""
    return "".join(
        f"INSERT INTO {quote(table.name)} VALUES "
        f"({row + 1}, 1, {', '.join(TYPES[column.type][2][row] for column in table.columns)});\n"
        for table in tables
        for row in range(2)
    )


def mutated(rng, tables, engine):
    """Return a copy that lacks, or differs in, exactly one thing, and that thing's table."""
    while True:
        changed = copy.deepcopy(tables)
        table = rng.choice(changed)
        is_parent = any(other.parent == table.name for other in changed)
        rng.choice([_mutate_column, _mutate_index, _mutate_table])(rng, table, engine, is_parent)
        if not is_parent and rng.random() < 0.1:
            changed.remove(table)
        if changed != tables:
            return changed, table.name


def _mutate_column(rng, table, engine, is_parent):
    column = rng.choice(table.columns)
    match rng.choice(["remove", "not null", "default", "check", "type"]):
        case "remove":
            table.columns.remove(column)
            table.indexes = [index for index in table.indexes if column.name not in index.columns]
            table.unique = None if table.unique == column.name else table.unique
        case "not null":
            column.not_null = not column.not_null
        case "default":
            column.default = rng.choice([None, *TYPES[column.type][0]])
        case "check":
            column.check = rng.choice([None, 1, 2])
        case "type" if column.type in ("INTEGER", "BIGINT") and not column.check:
            column.type, column.default = {"INTEGER": "BIGINT"}.get(column.type, "INTEGER"), None


def _mutate_index(rng, table, engine, is_parent):
    if not table.indexes:
        return
    index = rng.choice(table.indexes)
    match rng.choice(["remove", "unique", "order", "where"]):
        case "remove":
            table.indexes.remove(index)
        case "unique":
            index.unique = not index.unique
        case "order":
            index.columns.reverse()
        case "where" if engine != "duckdb":
            index.where = rng.choice([None, 1, 2])


def _mutate_table(rng, table, engine, is_parent):
    match rng.choice(["key", "unique", "parent", "action", "view"]):
        case "key" if not is_parent:
            table.primary_key = False
        case "unique":
            table.unique = None
        case "parent":
            table.parent = None
        case "action" if table.parent and engine != "duckdb":
            table.on_delete = "CASCADE"
        case "view" if table.view_floor:
            table.view_floor = rng.choice([None, 2])
