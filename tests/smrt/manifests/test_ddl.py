import pytest

from smrt_diag.smrt.manifests import ddl
from smrt_diag.smrt.manifests.boot import boot_project
from smrt_diag.smrt.manifests.literals import default_sql, is_one_expression
from tests.support.registry import DDL_FILES, app_with_ddl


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
