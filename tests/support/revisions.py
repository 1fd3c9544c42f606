"""Running an Alembic revision in this process."""

import pytest
import sqlalchemy
from alembic.migration import MigrationContext
from alembic.operations import Operations


def run_revision(database, source):
    url = database.url.replace("postgresql:", "postgresql+psycopg:")
    engine = sqlalchemy.create_engine(url if database.engine == "postgres" else f"sqlite:///{url}")
    revision = {}
    exec(source, revision)
    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"transactional_ddl": True})
        with Operations.context(context), context.begin_transaction():
            revision["upgrade"]()
    engine.dispose()
    with pytest.raises(NotImplementedError):
        revision["downgrade"]()
