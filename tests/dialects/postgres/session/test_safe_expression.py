import pytest

from smrt_diag.model import Name, Table
from tests.support.databases import postgres_database
from tests.support.files import FIXTURES

ROWS = """
CREATE FUNCTION length(varchar) RETURNS integer IMMUTABLE LANGUAGE sql AS 'SELECT 1';
INSERT INTO t (id, num, vc, txt, flag, "Mixed {Case}", tz, day, jb, ints, mood, amount, ci)
VALUES (1, 1.5, 'a', 'it''s', true, 1, '2024-01-01', '2024-01-01', '{"n": 1}', '{1}', 'low', 1,
        'A'),
       (-2, 0, 'B', '100%', false, 0, '2023-01-01', '2023-01-01', '{}', '{}', 'high', 0, NULL);
INSERT INTO t DEFAULT VALUES;
"""
TABLE = Table(Name("public", "t"))


@pytest.fixture(scope="module")
def filled(postgres_url):
    with postgres_database(postgres_url) as database:
        yield database.run((FIXTURES / "postgres-spellings" / "schema.sql").read_text() + ROWS)


@pytest.fixture(scope="module")
def session(filled):
    with filled.session() as opened:
        yield opened


@pytest.mark.parametrize(
    "expression",
    [
        "t.id > 0 AND num BETWEEN 1 AND 2 OR NOT flag",
        "vc IN ('a', 'b') -- a comment",
        "id > 0 /* ; DELETE FROM t */",
        "txt LIKE '%\\%' OR txt = 'it''s'",
        "lower(vc) || '-' || id::text",
        "vc COLLATE \"C\" > 'Z'",
        '"Mixed {Case}" IS DISTINCT FROM NULLIF(id, 1)',
        "tz > '2023-06-01' AND extract(year from day) > 2000",
        "(jb ->> 'n')::int + COALESCE(ints[1], 0)",
        "jsonb_extract_path_text(jb, 'n')",
        "CASE mood WHEN 'low' THEN 1 ELSE 2 END",
        "mood IN ('low', 'fine')",
        "amount > 0 AND ci IS NOT NULL AND lower(ci) = 'a'",
        "num::numeric(3,0)",
    ],
)
def test_a_built_in_immutable_expression_keeps_its_meaning(filled, session, expression):
    safe = session.safe_expression(expression, TABLE)
    expected = filled.rows(f"SELECT {expression}\nFROM t ORDER BY id")
    assert session.fetch(f"SELECT {safe} FROM public.t AS other ORDER BY id") == expected


@pytest.mark.parametrize(
    "expression",
    [
        "id <= cap(1)",
        "length(vc) > 0",  # the user's overload of a built-in name
        "id === 1",
        "ci = 'a'",
        "id::hidden.amount > 0",
        "pair = pair",
        "ARRAY[ci] = ARRAY[ci]",
        "'(1,a)'::pair IS NULL",
        "random() > 0",
        "tz < now()",
        "tz::date > day",
        "nextval('counter') > 0",
        "pg_sleep(1) IS NULL",
        "generate_series(1, id) > 0",
        "sum(id) > 0",
        "id IN (SELECT 1)",
        "lacking > 0",
        "day > 'no date'",
        "id >",
    ],
)
def test_anything_else_is_refused(session, expression):
    assert session.safe_expression(expression, TABLE) is None
