import pytest

from smrt_diag.smrt.manifests import ddl
from smrt_diag.smrt.manifests.boot import boot_project
from smrt_diag.smrt.manifests.literals import default_sql, is_one_expression
from tests.support.registry import DDL_FILES, app_with_ddl, entry, project


@pytest.mark.parametrize(("app", "engine"), DDL_FILES)
def test_the_ddl_is_the_fixtures_to_the_letter(tmp_path, app, engine):
    expected = app_with_ddl(tmp_path, app, engine)
    tables = ddl.creation_order(boot_project(tmp_path).tables, engine)
    assert [sql for t in tables for sql in ddl.table_ddl(t, engine).statements] == expected


@pytest.mark.parametrize(
    ("value", "kind", "sql"),
    [
        (None, "TEXT", "NULL"),
        (None, "JSON", "'null'"),
        ("CURRENT_DATE", "TEXT", "CURRENT_DATE"),
        ("lower(hex(randomblob(16)))", "TEXT", "lower(hex(randomblob(16)))"),
        ("concat('a)', -1.5, null)", "TEXT", "concat('a)', -1.5, null)"),
        ("f(x)", "TEXT", "'f(x)'"),
        ("f(); DROP TABLE t; g()", "TEXT", "'f(); DROP TABLE t; g()'"),
        ("f(E'\\'); DROP TABLE t; --')", "TEXT", "'f(E''\\''); DROP TABLE t; --'')'"),
        (True, "TEXT", "'true'"),
        (-1.5, "INTEGER", "-2"),
        ("7", "INTEGER", "7"),
        ("seven", "REAL", "0"),
        ("NaN", "REAL", "0"),
        ([1, None, True], "TEXT", "'1,,true'"),
        ("extensions.uuid_generate_v4()", "UUID", "extensions.uuid_generate_v4()"),
        (0.0, "REAL", "0"),
        ([], "BOOLEAN", "TRUE"),
        ({}, "TIMESTAMP", "CURRENT_TIMESTAMP"),
        ("", "JSON", "'null'"),
        ("[object Object]", "JSON", "'{}'"),
        ('{"a": 1}', "JSON", "'{\"a\": 1}'"),
        ("NaN", "JSON", "'\"NaN\"'"),
        ({"it's": [1, "é"]}, "JSON", "'{\"it''s\":[1,\"é\"]}'"),
    ],
)
def test_defaults(value, kind, sql):
    assert default_sql(value, kind, "postgres") == sql


@pytest.mark.parametrize(
    "sql",
    ["deleted_at IS NULL", "(a = ';--' OR \"b)\" > -1)", "a = ANY (ARRAY['x', 'y'])", "a ~ '\\d$'"],
)
def test_plain_expressions_pass(sql):
    assert is_one_expression(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "a; DROP TABLE t",
        "a) , b TEXT CHECK (a",
        "(a",
        "a) OR (b",
        "[(] OR a)",
        "a -- rest",
        "a /* rest",
        "a = 'open",
        "a = $$'$$; DROP TABLE t; --'",
        "a = E'\\''; DROP TABLE t; --'",
        "[']; DROP TABLE t; --']",
        "`'`; DROP TABLE t; --'",
    ],
)
def test_text_that_could_leave_its_clause_is_refused(sql):
    assert not is_one_expression(sql)


def test_parents_are_created_first_and_a_cycle_is_broken_by_name(tmp_path):
    parents = {"A": "E", "B": "C", "C": "B", "D": "D", "E": "F", "F": "Nothing"}
    entries = [
        entry(name, {"toId": {"type": "foreignKey", "related": parent}}, config={"tableName": name})
        for name, parent in parents.items()
    ]
    tables = boot_project(project(tmp_path, *entries)).tables
    assert [table.name for table in ddl.creation_order(tables, "postgres")] == list("DFEABC")


def test_a_check_is_made_on_postgres_alone(tmp_path):
    schema = {"checks": [{"name": "short", "expression": "length(slug) < 9"}]}
    table = boot_project(project(tmp_path, entry("Note", schema=schema))).tables["notes"]
    constraint = 'CONSTRAINT "short" CHECK (length(slug) < 9)'
    engines = [e for e in ddl.ENGINE_TYPES if constraint in ddl.table_ddl(table, e).statements[0]]
    assert engines == ["postgres"]


@pytest.mark.parametrize(
    ("key", "is_built"),
    [
        ({}, True),
        ({"onDelete": "RESTRICT"}, True),
        ({"onDelete": "CASCADE"}, False),
        ({"onUpdate": "NO ACTION"}, False),
        ({"table": "notes"}, False),
    ],
)
def test_duckdb_gets_only_keys_without_actions_to_other_tables(tmp_path, key, is_built):
    column = {"type": "UUID", "foreignKey": {"table": "users", "column": "id", **key}}
    note = entry("Note", schema={"columns": {"user_id": column}})
    written = ddl.table_ddl(boot_project(project(tmp_path, note)).tables["notes"], "duckdb")
    assert ("FOREIGN KEY" in written.statements[0]) == is_built
    assert written.omitted_keys == ([] if is_built else ["user_id"])
