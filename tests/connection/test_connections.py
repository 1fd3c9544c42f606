"""A SQLAlchemy `Connection` in place of a URL."""

import asyncio

import pytest
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import create_async_engine

import smrt_diag

SHOP = "CREATE SCHEMA shop; CREATE TABLE shop.pets (id int); CREATE TABLE pets (other int)"


@pytest.fixture
def url(make_database):
    return sa.make_url(make_database("postgres", SHOP).url).set(drivername="postgresql+psycopg")


@pytest.fixture
def models():
    metadata = sa.MetaData()
    sa.Table("pets", metadata, sa.Column("id", sa.Integer))
    return metadata


def test_its_search_path_is_followed(url, models):
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        with pytest.raises(AssertionError, match="id"):
            smrt_diag.assert_no_drift(connection, models)
        connection.exec_driver_sql("SET search_path = shop")
        with pytest.raises(AssertionError, match="commit or roll back first"):
            smrt_diag.assert_no_drift(connection, models)
        connection.commit()
        smrt_diag.assert_no_drift(connection, models)
        assert not connection.in_transaction()


def test_from_async_code(url, models):
    async def check():
        options = {"options": "-csearch_path=shop"}
        engine = create_async_engine(url, poolclass=sa.NullPool, connect_args=options)
        answer = await asyncio.to_thread(smrt_diag.schema_diff, db_url=engine, schema=models)
        assert answer.data["changes"] == []
        async with engine.connect() as connection:
            assert "run_sync" in smrt_diag.doctor(db_url=connection).diagnostics[0]["message"]
            await connection.run_sync(smrt_diag.assert_no_drift, models)

    asyncio.run(check())
