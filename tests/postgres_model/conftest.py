import pytest

from tests.support import postgres_model


@pytest.fixture
def build(make_database, postgres_binaries):
    """Return a function that builds a new database by running a script through psql."""
    return lambda script="": postgres_model.psql(
        postgres_binaries, make_database("postgres"), script
    )
