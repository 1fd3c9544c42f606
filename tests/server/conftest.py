import asyncio

import pytest

from smrt_diag.smrt.demo.build import build_demo
from tests.support.files import write_files
from tests.support.waiting import wait_until

_SLEEPING = """
SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'
"""
_PLUG_IN = {
    "shop_tools-1.0.dist-info/METADATA": "Name: shop-tools\nVersion: 1.0",
    "shop_tools-1.0.dist-info/entry_points.txt": """
[smrt_diag.tools]
greet = shop_tools:greet
nap = shop_tools:nap
doctor = shop_tools:greet
broken = absent_module:tool
""",
    "shop_tools.py": """
from smrt_diag.connection.context import Context

def greet(first_name: str, times: int = 1) -> list[str]:
    "Say hello."
    return [f"{first_name} token=abc123"] * times

def nap(project, db_url):
    with Context(project=project, db_url=db_url, timeout=600).connect() as session:
        session.fetch("SELECT pg_sleep(600)")
""",
}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's app, on SQLite. Tests only read it."""
    folder = tmp_path_factory.mktemp("demo")
    build_demo(folder)
    return folder


@pytest.fixture
def demo_on_postgres(demo, make_database):
    return make_database("postgres", (demo / "postgres.sql").read_text())


@pytest.fixture
def plug_in(tmp_path):
    """The environment in which a package with tools of its own is installed."""
    return {"PYTHONPATH": str(write_files(tmp_path / "packages", _PLUG_IN))}


@pytest.fixture
def until_napping(demo_on_postgres):
    """Wait until the plug-in's slow query runs, or until it has stopped."""
    return lambda wanted: asyncio.to_thread(
        wait_until, lambda: bool(demo_on_postgres.rows(_SLEEPING)) is wanted
    )
