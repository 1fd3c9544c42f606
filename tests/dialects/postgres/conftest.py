import pytest

from smrt_diag_postgres.boot import runner
from tests.support import postgres_model
from tests.support.databases import READER


@pytest.fixture(autouse=True)
def _emulator_raises_its_own_errors(monkeypatch):
    """For users, a KeyError in a handler is an unchecked statement; here it must be seen."""
    monkeypatch.setattr(runner, "UNEXPECTED_SHAPE", ())


@pytest.fixture
def build(make_database, postgres_binaries):
    """Return a function that builds a new database by running a script through psql."""
    return lambda script="": postgres_model.psql(
        postgres_binaries, make_database("postgres"), script
    )


@pytest.fixture
def database(make_database):
    """A database with one table of three rows, which the reader role may select from."""
    return make_database(
        "postgres",
        f"""
        CREATE TABLE jobs (id integer PRIMARY KEY, secret text);
        INSERT INTO jobs VALUES (1, 'hunter2'), (2, 'b'), (3, 'c');
        GRANT SELECT ON jobs TO {READER};
        """,
    )
