import time

import pytest

from tests.support.health import system_tables, troubled_app


@pytest.fixture(autouse=True)
def _empty_project_far_from_utc(monkeypatch, tmp_path):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    with monkeypatch.context() as zone:
        zone.setenv("TZ", "Asia/Kathmandu")
        zone.setenv("PGTZ", "America/Los_Angeles")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
def make_app(make_database):
    """Return a function that builds the system tables with some rows."""
    return lambda engine, *rows: make_database(engine, system_tables(engine) + "".join(rows))


@pytest.fixture
def troubled(make_app, engine):
    return make_app(engine, troubled_app())
