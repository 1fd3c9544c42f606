import sqlite3
import sys

import pytest

from smrt_diag.connection.context import Context
from smrt_diag.errors import NoDatabaseError
from tests.support.files import write_files

LOCAL = "{ runtime: { profile: process.env.SMRT_RUNTIME_PROFILE ?? 'local' } }"


@pytest.fixture
def app(tmp_path, monkeypatch):
    """Return a function that writes an app and a database in a folder, and returns both."""
    for name in ("SMRT_DATA_DIR", "SMRT_APP_ID", "SMRT_RUNTIME_PROFILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))

    def make(folder, config=LOCAL, name="shop", **more):
        files = {
            "smrt.config.ts": f"export default {config}",
            "package.json": f'{{"name": "{name}"}}',
        }
        (tmp_path / folder).mkdir()
        path = tmp_path / folder / "application.sqlite"
        sqlite3.connect(path).close()
        return write_files(tmp_path / "app", files | more), path

    return make


@pytest.mark.parametrize(
    ("folder", "arguments", "variables"),
    [
        ("shop", {}, {}),
        ("shop", {"config": "{}"}, {}),
        ("acme-shop-34b7d6c785", {"name": "@acme/shop"}, {}),
        ("other", {}, {"SMRT_APP_ID": "Other"}),
        ("data", {}, {"SMRT_DATA_DIR": "../data"}),
    ],
)
def test_it_is_found_where_the_app_keeps_it(app, monkeypatch, folder, arguments, variables):
    root, path = app(folder, **arguments)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    database = Context(project=root).database
    assert database.target.path.resolve() == path.resolve()
    assert database.origin == "the local profile of smrt.config.ts"


def test_it_comes_last(app, monkeypatch):
    root, path = app("shop")
    monkeypatch.setenv("DATABASE_URL", str(path))
    assert Context(project=root).database.origin == "DATABASE_URL"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "not-started-yet"}, "pass --db-url"),
        ({"config": "{ runtime: { profile: 'cloud' } }"}, "pass --db-url"),
        ({"config": "{ runtime: pick() }"}, "pass --db-url"),
        ({".env": "SMRT_RUNTIME_PROFILE=cloud"}, "pass --db-url"),
        ({".env": "SMRT_DATA_DIR=/srv/data"}, "--env-file .env"),
    ],
)
def test_it_is_not_taken_where_the_app_may_use_another(app, arguments, message):
    root, _ = app("shop", **arguments)
    with pytest.raises(NoDatabaseError, match=message):
        _ = Context(project=root).database
