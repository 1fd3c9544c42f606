import pytest

from tests.support.databases import READER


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
