"""The lexer that SQLite and DuckDB share."""

from hypothesis import given
from hypothesis import strategies as st

from smrt_diag.text.sql_tokens import Lexer, fold_ascii, quote_string, unquote

LEXER = Lexer()


def test_tokens():
    sql = "a$1.é->>'it''s' /* x */ <=1.5e-3 -- y\n||x'0A'\"q\"\"\""
    expected = ["a$1", ".", "é", "->>", "'it''s'", "<=", "1.5e-3", "||", "x'0A'", '"q"""']
    assert LEXER.tokens(sql) == expected


def test_statements_know_their_place():
    trigger = "CREATE TRIGGER g BEGIN SELECT CASE 1 WHEN 1 THEN 2 END; end"
    sql = f".mode a;b\n-- ;\n  one ';'; ;two\r\n/* ; */;\n{trigger} ; last"
    assert [(found.text, found.line, found.column) for found in LEXER.statements(sql)] == [
        (".mode a;b", 1, 1),
        ("one ';'", 3, 3),
        ("two\r\n/* ; */", 3, 13),
        (trigger, 5, 1),
        ("last", 5, len(trigger) + 4),
    ]


def test_list_items():
    sql = "t (a n(1, 2), b CHECK ((a, '),') > f(1)) -- ,\n) rest"
    items, end = LEXER.list_items(sql, 2)
    assert (items, sql[end:]) == (["a n(1, 2)", " b CHECK ((a, '),') > f(1)) -- ,\n"], " rest")


def test_only_ascii_letters_fold():
    assert fold_ascii("ÉCOLE") == "École"


@given(st.text())
def test_a_quoted_string_is_one_token(text):
    assert list(map(unquote, LEXER.tokens(quote_string(text)))) == [text]


@given(st.text("ab '\"-/*;()\n.1é"))
def test_no_text_is_lost(sql):
    kept = "".join(gap + token for gap, token in LEXER.spaced_tokens(sql))
    assert sql.startswith(kept)
    assert LEXER.tokens(sql[len(kept) :]) == []
    assert all(sql.startswith(found.text, found.offset) for found in LEXER.statements(sql))
