import pytest

from tests.support.postgres_model import server_version


@pytest.fixture
def migrate(make_database):
    """Return a function that builds a database from DDL, as s-m-r-t would on its version."""

    def build(engine, script):
        database = make_database(engine)
        if engine == "postgres" and server_version(database.url) < 15:
            script = script.replace(" NULLS NOT DISTINCT", "")
        return database.run(script)

    return build
