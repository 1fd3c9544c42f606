"""The syntax of libSQL and of recent releases, whichever SQLite is linked.

The cases are model-written. The tables that ALTER gives are those of SQLite 3.55 and libSQL.
"""

# ruff: noqa: E501

import sqlite3
from contextlib import closing

import pytest

import smrt_diag
from smrt_diag.errors import ConnectError, ScriptError
from tests.support.diffs import assert_clean, diff, headlines

BASE = "CREATE TABLE t (id INTEGER PRIMARY KEY, a TEXT, n INT);"
# fmt: off
NEWER = [
    ("view", "CREATE VIEW x AS SELECT group_concat(a, ', ' ORDER BY n DESC NULLS LAST, a) AS g FROM t"),
    ("view", "CREATE VIEW x AS SELECT (SELECT max(a ORDER BY n) FROM t ORDER BY 1), rank() OVER (ORDER BY n) FROM t"),
    ("table", "CREATE TABLE x (m DEFAULT 1_000 CHECK (m < 0xFF_FF))"),
    ("table", "CREATE TABLE x (m CHECK (json_valid(m, 8)), g AS (iif(m, 'bad')))"),
    ("table", "CREATE TABLE x (m INT) STRICT, RANDOM ROWID"),
    ("trigger", "CREATE TRIGGER x BEFORE INSERT ON t BEGIN SELECT RAISE(ABORT, 'bad ' || NEW.n); END"),
]
ALTERED = [
    ("a TEXT /* note */", "ALTER a SET NOT NULL", "a TEXT NOT NULL"),
    ("a NOT NULL UNIQUE", "ALTER COLUMN a SET NOT NULL ON CONFLICT IGNORE", "a UNIQUE NOT NULL ON CONFLICT IGNORE"),
    ("a CONSTRAINT c NOT NULL ON CONFLICT FAIL DEFAULT 1", "ALTER a DROP NOT NULL", "a DEFAULT 1"),
    ("a CHECK (a NOT NULL) REFERENCES t NOT DEFERRABLE", "ALTER a DROP NOT NULL", "a CHECK (a NOT NULL) REFERENCES t"),
    ("a -- note\n", "ADD CHECK (a > 0)", "a, CHECK (a > 0)"),
    ("a CONSTRAINT c CHECK (a > 0) UNIQUE", "DROP CONSTRAINT C", "a UNIQUE"),
    ("a, CONSTRAINT c CHECK (a > 0), CHECK (a < 9)", "DROP CONSTRAINT c", "a, CHECK (a < 9)"),
    ("a, CONSTRAINT c FOREIGN KEY (a) REFERENCES t ON DELETE SET DEFAULT", "DROP CONSTRAINT c", "a"),
    ("a CONSTRAINT c REFERENCES t (id) NOT DEFERRABLE NOT NULL", "DROP CONSTRAINT c", "a NOT NULL"),
    ("a CONSTRAINT c DEFAULT 3", "DROP CONSTRAINT c", "a DEFAULT 3"),
    ("b, a TEXT NOT NULL, c", 'ALTER COLUMN "a" TO "a" INT REFERENCES t (id)', "b, a INT REFERENCES t (id), c"),
]
# fmt: on


def with_stored_text(make_database, kind, sql, more=""):
    """Return a database whose object `x` has a text that the linked SQLite may be unable to make."""
    placeholder = {
        "view": "CREATE VIEW x AS SELECT 1",
        "table": "CREATE TABLE x (m INT)",
        "index": "CREATE INDEX x ON t (a)",
        "trigger": "CREATE TRIGGER x BEFORE INSERT ON t BEGIN SELECT 1; END",
    }
    database = make_database("sqlite", f"{BASE} {placeholder[kind]}; {more}")
    with closing(sqlite3.connect(database.path, isolation_level=None)) as connection:
        connection.execute("PRAGMA writable_schema = ON")
        connection.execute("UPDATE sqlite_master SET sql = ? WHERE name = 'x'", [sql])
    return database


def examined(tmp_path, database):
    """Return the codes that the doctor finds, and whether its checks of the file all passed."""
    (project := tmp_path / "without-a-schema").mkdir()
    data = smrt_diag.doctor(project=project, db_url=database.reader_url).data
    passed = all(c["status"] == "passed" for c in data["checks"] if c["group"] == "SQLite")
    return [finding["code"] for finding in data["findings"]], passed


@pytest.mark.parametrize(("kind", "sql"), NEWER)
def test_it_is_compared_in_the_file_and_in_a_script(make_database, tmp_path, kind, sql):
    database = with_stored_text(make_database, kind, sql)
    assert_clean(diff(tmp_path, database, f"{BASE} {sql};"))
    # SQLite has to rewrite the newer text for this.
    earlier = f"{BASE} {sql};".replace(" n", " k").replace(".n", ".k")
    steps = "ALTER TABLE t RENAME k TO n;"
    if kind == "table":
        steps += "ALTER TABLE x ADD z INT; ALTER TABLE x DROP z;"
    assert_clean(diff(tmp_path, database, earlier + steps))
    changed = sql.replace("BY n", "BY id").replace("1_0", "2_0").replace("'bad", "'sad")
    report = diff(tmp_path, database, f"{BASE} {changed.replace(', RANDOM ROWID', '')};")
    assert ([change.table for change in report.drift], report.unchecked) in (
        (["x"], []),
        (["t"], []),
    )


@pytest.mark.parametrize(("kind", "sql"), NEWER)
def test_the_doctor_finds_nothing_wrong_with_it(make_database, tmp_path, kind, sql):
    child = "CREATE TABLE child (m REFERENCES x (m)); INSERT INTO child VALUES (1);"
    database = with_stored_text(make_database, kind, sql, child if "RANDOM" in sql else "")
    codes, passed = examined(tmp_path, database)
    assert codes == []
    assert passed or kind == "table"  # whose rows an older SQLite cannot read


def test_unknown_syntax_is_unchecked_only_if_a_newer_release_wrote_it(make_database, tmp_path):
    database = with_stored_text(make_database, "view", "CREATE VIEW x AS FROM t |> SELECT a")
    with pytest.raises(ConnectError, match="corrupt"):
        diff(tmp_path, database, BASE)
    with database.path.open("r+b") as file:
        file.seek(96)
        file.write((3_099_000).to_bytes(4))
    report = diff(tmp_path, database, BASE.replace("n INT", "n INT, lid"))
    assert headlines(report.changes) == ["column lid of t is missing"]
    assert [gap.object for gap in report.unchecked] == ["view x"]
    assert examined(tmp_path, database) == ([], False)


def test_a_table_function_that_only_the_app_has_breaks_no_view(make_database, tmp_path):
    view = "CREATE VIEW near AS SELECT id FROM vector_top_k('by_vector', '[1]', 3)"
    assert examined(tmp_path, make_database("sqlite", view)) == ([], False)


def test_an_index_that_sqlite_passes_over_is_not_called_sound(make_database, tmp_path):
    index = "CREATE INDEX x ON t (a) WHERE n > 1_000"
    database = with_stored_text(make_database, "index", index)
    assert_clean(diff(tmp_path, database, BASE + index))
    assert examined(tmp_path, database) == ([], sqlite3.sqlite_version_info >= (3, 46))


def test_alter_table(make_database, tmp_path):
    declared, live = [BASE], [BASE]
    for number, (before, action, after) in enumerate(ALTERED):
        declared.append(f"CREATE TABLE t{number} ({before}); ALTER TABLE t{number} {action};")
        live.append(f"CREATE TABLE t{number} ({after});")
    assert_clean(diff(tmp_path, make_database("sqlite", "".join(live)), "\n".join(declared)))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("u ALTER b SET NOT NULL", "no such column: b"),
        ("v ALTER a SET NOT NULL", "no such table: v"),
        ("u DROP CONSTRAINT absent", "no such constraint: absent"),
        ("u DROP CONSTRAINT c", "constraint may not be dropped: c"),
        ("u ADD CONSTRAINT c CHECK (a)", "constraint c already exists"),
        ("u ADD CHECK (b > 0)", "no such column: b"),
        ("u ALTER COLUMN a TO b INT", "cannot rename a"),
        ("u ALTER a SET DEFAULT 1", "syntax error"),
    ],
)
def test_what_the_engines_refuse_is_refused(make_database, tmp_path, action, message):
    script = f"CREATE TABLE u (a CONSTRAINT c UNIQUE);\nALTER TABLE {action};"
    with pytest.raises(ScriptError, match=f"schema.sql:2.*{message}"):
        diff(tmp_path, make_database("sqlite", BASE), script)


def test_the_tables_of_a_vector_index_are_not_reported(make_database, tmp_path):
    index = "CREATE INDEX near ON t (libsql_vector_idx(a))"
    live = f"""{BASE} CREATE INDEX near ON t (a);
        CREATE TABLE libsql_vector_meta_shadow (name); CREATE TABLE near_shadow (data);
        PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = '{index}' WHERE name = 'near'"""
    assert_clean(diff(tmp_path, make_database("sqlite", live), BASE + index))


def test_a_call_of_unknown_effect_is_unchecked_and_ends_nothing(make_database, tmp_path):
    script = f"""{BASE}
        SELECT AddGeometryColumn('t', 'shape', 4326, 'POINT');
        CREATE INDEX by_shape ON t (shape); CREATE TABLE u (a);
        DROP TABLE spatialite_history;"""
    live = f"{BASE} ALTER TABLE t ADD shape POINT; CREATE INDEX by_shape ON t (shape);"
    report = diff(tmp_path, make_database("sqlite", live), script)
    assert headlines(report.drift) == ["table u is missing"]
    assert [gap.object for gap in report.unchecked] == ["schema.sql:2", "schema.sql:4"]
    assert "AddGeometryColumn()" in report.unchecked[0].reason


def test_a_query_of_built_in_functions_is_data(make_database, tmp_path):
    script = f"""{BASE}
        WITH c(x) AS (VALUES (1)) SELECT count(*) FILTER (WHERE x IN (1)), CAST(x AS CHAR(2)) FROM c;
        SELECT concat(a, 'f(x)') FROM t, json_each('[]') WHERE NOT EXISTS (SELECT 1);
        INSERT INTO t (a) SELECT of_the_app(1);"""
    assert_clean(diff(tmp_path, make_database("sqlite", BASE), script))


def test_only_a_temporary_trigger_may_write_to_a_qualified_table(make_database, tmp_path):
    database = make_database("sqlite", BASE)
    body = """BEGIN INSERT INTO main.t (a) VALUES (NEW.a); UPDATE OR IGNORE "main".t SET n = 1;
        UPDATE main . t SET n = 2; DELETE FROM other.log; END;"""
    script = f"""{BASE} CREATE TEMP TABLE scratch (a);
        CREATE TEMP TRIGGER x AFTER INSERT ON main.t {body}
        CREATE TRIGGER temp.y AFTER INSERT ON t {body}
        CREATE TRIGGER z AFTER INSERT ON scratch {body}
        ALTER TABLE t RENAME n TO m; ALTER TABLE t RENAME m TO n; DROP TRIGGER x;"""
    assert_clean(diff(tmp_path, database, script))
    with pytest.raises(ScriptError, match="qualified table names"):
        diff(tmp_path, database, f"{BASE} CREATE TRIGGER x AFTER INSERT ON t {body}")
