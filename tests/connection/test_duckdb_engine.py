from contextlib import suppress

import duckdb
import pytest
import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect

from smrt_diag.connection.context import Context
from smrt_diag.errors import NoDatabaseError


class BareDuckDB(DefaultDialect):
    """Just enough of a SQLAlchemy dialect to pool real DuckDB connections."""

    name = "duckdb"
    supports_statement_cache = False

    @classmethod
    def import_dbapi(cls):
        return duckdb

    def do_rollback(self, connection):
        with suppress(duckdb.TransactionException):
            connection.rollback()


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setitem(sa.dialects.registry.impls, "duckdb.bare", lambda: BareDuckDB)


@pytest.mark.parametrize(
    ("database", "pool"),
    [
        ("app.duckdb", sa.QueuePool),
        ("app.duckdb", sa.pool.SingletonThreadPool),
        ("app.duckdb", sa.StaticPool),
        (":memory:", sa.StaticPool),
    ],
)
def test_borrowing_leaves_the_apps_transaction_alone(tmp_path, monkeypatch, database, pool):
    monkeypatch.chdir(tmp_path)
    engine = sa.create_engine(f"duckdb+bare:///{database}", poolclass=pool)
    app = engine.raw_connection()
    app.execute("CREATE TABLE t (a int); BEGIN; INSERT INTO t VALUES (1)")
    with Context(project=tmp_path, db_url=engine).connect() as session:
        assert (session.is_snapshot, session.fetch("SELECT count(*) FROM t")) == (False, [(0,)])
    assert app.execute("COMMIT; SELECT count(*) FROM t").fetchall() == [(1,)]
    app.close()
    engine.dispose()


def test_a_private_in_memory_database_is_not_configured(tmp_path):
    engine = sa.create_engine("duckdb+bare:///:memory:", poolclass=sa.pool.SingletonThreadPool)
    with pytest.raises(NoDatabaseError):
        Context(project=tmp_path, db_url=engine).connect()
