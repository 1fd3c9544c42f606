import pytest

import smrt_diag
from smrt_diag.server.host import Host

DEFAULTS = {
    "db_url": "app.db",
    "db_type": "sqlite",
    "env_file": ".env.dev",
    "timeout": 3,
    "schema": "schema.sql",
    "allow_import": "configured",
}


@pytest.fixture
def host(tmp_path):
    return Host(project=tmp_path, pinned=False, defaults=DEFAULTS)


def test_a_call_about_the_servers_project_gets_its_defaults(host):
    assert host.arguments_for({}) == DEFAULTS | {"project": host.project}
    assert host.arguments_for({"project": str(host.project)}) == DEFAULTS


def test_a_callers_database_does_not_get_the_servers_engine(host):
    assert host.arguments_for({"db_url": "other.db"}).keys().isdisjoint(["db_url", "db_type"])


def test_another_project_gets_only_the_time_limit(host):
    chosen = {"project": str(host.project.parent)}
    assert host.arguments_for(chosen) == {"timeout": 3, "allow_import": "never"}


def test_serve_refuses_an_unknown_argument():
    with pytest.raises(TypeError, match="dburl"):
        smrt_diag.serve(dburl="app.db")
