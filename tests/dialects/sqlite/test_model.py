"""Our reading of CREATE TABLE, held against the pragmas and against what the engine computes."""

import sqlite3
from contextlib import closing

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from smrt_diag_sqlite.catalog.schema import build_schema
from smrt_diag_sqlite.settle.expressions import Comparing, meaning
from smrt_diag_sqlite.syntax.lexer import ENTRIES, Entry

TYPES = ["", "INTEGER", "integer", "INT", "TEXT", "varchar (10, -2)", "[INTEGER]", "ANY", "a b"]
CLAUSES = [
    "NOT NULL", "NULL", "UNIQUE", "PRIMARY KEY", "PRIMARY KEY DESC", "CONSTRAINT 'not'",
    "DEFAULT -1", "DEFAULT ('),')", "DEFAULT NULL", "COLLATE nocase", "CHECK (1 NOT NULL)",
    "REFERENCES p (id) ON DELETE SET NULL", "REFERENCES p (id) ON UPDATE SET DEFAULT",
    "NOT DEFERRABLE", "AS (1)", "GENERATED ALWAYS AS (2) STORED", "/* unique, */", "-- null)\n",
]  # fmt: skip
CONSTRAINTS = [
    "", ", PRIMARY KEY (a)", ", PRIMARY KEY (a DESC, [b c])", ", UNIQUE (a COLLATE nocase)",
    ", UNIQUE (key) FOREIGN KEY (a) REFERENCES p (id) ON DELETE CASCADE",
]  # fmt: skip
definitions = st.builds(
    lambda type_name, clauses: " ".join([type_name, *clauses]),
    st.sampled_from(TYPES),
    st.lists(st.sampled_from(CLAUSES), max_size=3),
)
tables = st.builds(
    'CREATE TABLE t (a {}, "b c" {}, key {}{}) {}'.format,
    definitions,
    definitions,
    definitions,
    st.sampled_from(CONSTRAINTS),
    st.sampled_from(["", "", "", "WITHOUT ROWID", "STRICT"]),
)

COLUMNS = {"a": Comparing("INTEGER", None), "s": Comparing("TEXT", None)}


@settings(max_examples=200)
@given(tables)
def test_a_table_agrees_with_the_pragmas(sql):
    with closing(sqlite3.connect(":memory:")) as engine:
        try:
            engine.execute(sql)
        except sqlite3.OperationalError:
            assume(False)
        [table] = build_schema([Entry(*row) for row in engine.execute(ENTRIES)]).tables.values()
        columns = engine.execute("PRAGMA table_xinfo(t)").fetchall()
        origins = [row[3] for row in engine.execute("PRAGMA index_list(t)")]
        keys = sorted((r[3], r[5], r[6]) for r in engine.execute("PRAGMA foreign_key_list(t)"))
    for column, (_, name, _, not_null, default, key, hidden) in zip(
        table.columns.values(), columns, strict=True
    ):
        is_rowid = bool(key) and "pk" not in origins
        assert (column.name, bool(column.numbering)) == (name, is_rowid)
        assert column.not_null == (not_null or is_rowid)
        assert (bool(column.generated), column.stored) == (hidden > 0, hidden == 3)
        if not (is_rowid or hidden):
            assert column.default == (None if default == "NULL" else default)
    if not any(column.numbering for column in table.columns.values()):
        assert sorted(i.constraint for i in table.indexes) == sorted(
            {"pk": "PRIMARY KEY", "u": "UNIQUE"}[origin] for origin in origins
        )
    # A key that is stated twice is one key.
    assert {(k.columns[0], k.on_update, k.on_delete) for k in table.foreign_keys} == set(keys)


OPERANDS = ["a", "s", "2", "1.0", "'1'", "NULL", "TRUE", "- a", "NOT s", "a NOTNULL", "a IN (1)"]
OPERATORS = [
    "OR", "AND", "=", "!=", "IS", "IS NOT", "NOT LIKE", "<", ">=", "&", "<<", "+", "-", "*", "/",
    "||", "BETWEEN 0 AND", "COLLATE nocase =",
]  # fmt: skip
SAMPLES = """
    CREATE TABLE t (a INT, s TEXT);
    WITH v(x) AS (VALUES (NULL), (0), (1), (2), (-3), ('1.0'), ('x'), ('X'))
    INSERT INTO t SELECT p.x, q.x FROM v AS p, v AS q
"""


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from(OPERANDS), min_size=3, max_size=3),
    st.lists(st.sampled_from(OPERATORS), min_size=2, max_size=2),
)
def test_texts_of_equal_meaning_give_equal_values(operands, operators):
    x, y, z = operands
    first, second = operators
    forms = ["{} {} {} {} {}", "({} {} {}) {} {}", "{} {} ({} {} {})", "({}) {} ({}) {} ({})"]
    texts = [form.format(x, first, y, second, z) for form in forms]
    texts += [f"{z} {second} {y} {first} {x}", f"NOT ({texts[0]})", f"NOT {texts[0]}"]
    values = {}
    with closing(sqlite3.connect(":memory:")) as engine:
        engine.executescript(SAMPLES)
        for text in texts:
            rows = engine.execute(f"SELECT quote({text}) FROM t").fetchall()
            assert values.setdefault(meaning(text, COLUMNS), rows) == rows
