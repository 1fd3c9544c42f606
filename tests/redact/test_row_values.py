from contextlib import closing

import pytest
import sqlalchemy

from smrt_diag.redact import MAX_ERROR_LENGTH, scrub_error

SCHEMA = """
CREATE TABLE teams (name text PRIMARY KEY);
CREATE TABLE people (
  email text UNIQUE, note text NOT NULL, team text REFERENCES teams (name), born date, age integer,
  CONSTRAINT adult CHECK (age > 17)
);
"""
VALUES = ["Marlowe", "Ann Marlowe", 'o\'x) "y" Marlowe', "x\nMarlowe"]
FAILING = [
    "INSERT INTO people (email, note) VALUES ({0}, 'a'), ({0}, 'b')",
    "INSERT INTO people (email) VALUES ({0})",
    "INSERT INTO people (email, note, age) VALUES ({0}, 'a', 3)",
    "INSERT INTO people (note, team) VALUES ('a', {0})",
    "INSERT INTO people (note, age) VALUES ('a', {0})",
    "INSERT INTO people (note, born) VALUES ('a', {0})",
    "SELECT CAST({0} AS uuid)",
    "SELECT CAST({0} AS json)",
    "SELECT CAST({0} AS integer[])",
    "SELECT nickname FROM people WHERE email = {0}",
]


def error_of(connection, statement):
    with pytest.raises(Exception) as caught:
        connection.execute(statement)
    return f"{caught.typename}: {caught.value}"


@pytest.mark.parametrize("engine", ["postgres", "duckdb"])
def test_values_that_an_engine_quotes_go(make_database, engine):
    with closing(make_database(engine, SCHEMA).connect()) as connection:
        for statement in FAILING:
            for value in VALUES:
                literal = "'" + value.replace("'", "''") + "'"
                error = error_of(connection, statement.format(literal))
                assert "Marlowe" not in scrub_error(error), error
                assert scrub_error(error).startswith(error.partition(":")[0])


def test_names_survive(make_database, engine):
    with closing(make_database(engine, SCHEMA).connect()) as connection:
        for place, name in ((1, "note"), (2, "people|adult"), (-1, "nickname")):
            cleaned = scrub_error(error_of(connection, FAILING[place].format("'Marlowe'")))
            assert any(part in cleaned for part in name.split("|")), cleaned


def test_sqlalchemy_parameters_go(make_database):
    engine = sqlalchemy.create_engine(f"sqlite:///{make_database('sqlite', SCHEMA).path}")
    insert = sqlalchemy.text("INSERT INTO people (email) VALUES (:email)")
    with engine.connect() as connection:
        cleaned = scrub_error(error_of(connection, insert.bindparams(email="Ann] Marlowe")))
    engine.dispose()
    assert "Marlowe" not in cleaned
    assert "IntegrityError" in cleaned
    assert "people.note" in cleaned


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Key (a, b)=(1, x) already exists.", "Key (a, b)=(***) already exists."),
        (
            'Key (team)=(x) is not present in table "teams".',
            'Key (team)=(***) is not present in table "teams".',
        ),
        ("Duplicate entry 'x' for key", "Duplicate entry '***' for key"),
        (
            "Could not decode to UTF-8 column 'note' with text 'x'",
            "Could not decode to UTF-8 column 'note' with text '***'",
        ),
        (
            'Failed query: insert into "a" ("b") values ($1)\nparams: x,y',
            'Failed query: insert into "a" ("b") values ($1)\nparams: ***',
        ),
        (
            "insert into `a` (`b`, `c`) values ('x', 41) - SQLITE_ERROR: no such table: a",
            "insert into `a` (`b`, `c`) values ('***', ***) - SQLITE_ERROR: no such table: a",
        ),
        (
            "SyntaxError: Unexpected token 'x', \"xy\"... is not valid JSON",
            "SyntaxError: Unexpected token *** is not valid JSON",
        ),
        (
            '{"code":"XX","message":"column \\"a\\" has value \\"x\\"","table":"t","row":"x"}',
            '{"code":"XX","message":"column \\"a\\" has value \\"***\\"","table":"t","row":"***"}',
        ),
        (
            'Failed (values={"a":"x"}, originalError=no such column: b)',
            "Failed (values=***, originalError=no such column: b)",
        ),
        ('User "Ann Marlowe" not found', 'User "***" not found'),
        ("Received type string ('x')", "Received type string ('***')"),
        (
            "Type INT64 with value 4111111111 can't be cast",
            "Type INT64 with value *** can't be cast",
        ),
        ('Duplicate key "email: x" violates unique', 'Duplicate key "email: ***" violates unique'),
        (
            """(1062, "Duplicate entry 'x' for key 'users_name'")""",
            """(1062, "Duplicate entry '***' for key 'users_name'")""",
        ),
        ('dup key: { name: "Marlowe" }', 'dup key: { name: "***" }'),
        ("The duplicate key value is (x).", "The duplicate key value is (***)."),
        ("ungültige Syntax für Typ integer: »x«", "ungültige Syntax für Typ integer: »***«"),
        ("DETAIL:  Zeile enthält (1, x).", "DETAIL:  Zeile enthält (***)."),
        ("Original Line: 3,x\nin column a", "Original Line: ***\nin column a"),
        ("$2: 4111111111111111 (expected str, got int)", "$2: *** (expected str, got int)"),
        ("+14155550123 paid with 4242 4242 4242 4242", "*** paid with ***"),
        (
            '{"values":["x"],"originalError":"no such column: b"}',
            '{"values":***],"originalError":"no such column: b"}',
        ),
        ("550 no mailbox ann@example.com", "550 no mailbox ***"),
    ],
)
def test_known_wordings(text, expected):
    assert scrub_error(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        'error: column "gift note" of relation "orders" does not exist',
        'column "password" of relation "users" does not exist',
        "SQLITE_ERROR: table orders has no column named gift_note",
        'no such column: "gift_note"',
        'Binder Error: Table "orders" does not have a column with name "gift_note"',
        'Referenced column "a" not found in FROM clause! Candidate bindings: "b", "c"',
        "TypeError: Cannot read properties of undefined (reading 'total')",
        "AttributeError: 'NoneType' object has no attribute 'id'",
        "OperationalError('no such column: gift_note')",
        'syntax error at or near "FORM"',
        "429 - {'error': {'message': 'You exceeded your quota', 'type': 'insufficient_quota'}}",
        """(1054, "Unknown column 'gift_note'")""",
        'violates unique constraint "IX_AspNetUsers_OAuth2Id_B2CTenantId_V2"',
        "FEHLER:  Spalte »gift_note« existiert nicht",
        "{ name: 'SequelizeDatabaseError' } in migration 20260301093000",
        "failed to select a row from orders after 3 attempts",
        "cannot find migration '0003_add_gift_note'",
        "Cannot find module '@example/shop'",
        'connection to server at "127.0.0.1", port 5432 failed: Connection refused',
        'FATAL:  password authentication failed for user "app"',
        "connect ECONNREFUSED 10.0.0.5:587 after 30000 ms; it didn't answer and won't",
    ],
)
def test_an_error_without_values_stays(text):
    assert scrub_error(text) == text


@pytest.mark.parametrize("repeats", [100, 200_000])
def test_a_long_error_is_capped(repeats):
    cleaned = scrub_error("Error: first " + "frame " * repeats + "last")
    assert len(cleaned) <= MAX_ERROR_LENGTH
    assert cleaned.startswith("Error: first")
    assert cleaned.endswith("last" if repeats == 100 else "…")
