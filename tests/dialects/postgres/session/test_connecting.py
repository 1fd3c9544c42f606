import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from smrt_diag.dialect import Limits, Target
from smrt_diag.errors import ConnectError
from smrt_diag_postgres import dialect
from smrt_diag_postgres.session import transaction as session
from tests.support.databases import Database, with_parts
from tests.support.files import missing_program
from tests.support.postgres import free_port, server_user
from tests.support.waiting import wait_until


def refusal(url, limits=None, **changes):
    parameters = conninfo_to_dict(url) | changes
    target = Target("postgres", "the database", parameters=parameters)
    with pytest.raises(ConnectError) as caught, dialect.open(target, limits or Limits()):
        pass
    assert caught.value.__cause__ is None
    assert not isinstance(caught.value.__context__, psycopg.Error)
    return str(caught.value).removeprefix("cannot connect to the database: ")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"password": "not-the-Pw"}, "wrong user name or password"),
        (
            {"password": "", "passfile": "absent"},
            "the server asks for a password, and none was given",
        ),
        ({"dbname": "absent"}, "the database does not exist"),
        ({"host": "no..such..name"}, "the host name is unknown"),  # refused before any look-up
        ({"sslmode": "not-the-Pw"}, "invalid sslmode value"),
        ({"port": "not-the-Pw"}, "the port is not valid"),
    ],
)
def test_each_failure_has_its_own_cause(postgres_url, changes, cause):
    assert refusal(postgres_url, **changes) == cause


def test_a_closed_port_and_a_missing_socket(postgres_url, tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("s"))
    closed = refusal(postgres_url, host="127.0.0.1", port=str(free_port()))
    assert closed == "nothing is listening on that port"
    assert refusal(postgres_url, host=folder) == "no server has a socket in that folder"


def test_a_server_that_never_answers(postgres_url):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = str(silent.getsockname()[1])
        cause = refusal(postgres_url, Limits(connect=0.1), host="127.0.0.1", port=port)
    assert cause == "the server did not answer in time"


def test_the_urls_own_search_path_wins(database):
    parameters = conninfo_to_dict(database.url)
    target = Target("postgres", "", parameters=parameters, search_path=("not_yet_made",))
    with dialect.open(target, Limits()) as opened:
        assert opened.search_path == ("not_yet_made",)
        assert opened.find_tables(["jobs"]) == {}


@pytest.fixture
def pooled(database):
    """The database behind PgBouncer in transaction mode, with one server connection for all."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    program = program or missing_program("PgBouncer")
    server, port = conninfo_to_dict(database.url), free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "users").write_text(f'"{server["user"]}" "{server["password"]}"\n')
        (folder / "pool.ini").write_text(
            f"[databases]\n* = host={server['host']} port={server.get('port', 5432)}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        behind = Database("postgres", with_parts(database.url, host="127.0.0.1", port=port))

        def is_up():
            with suppress(psycopg.OperationalError):
                return behind.rows("SELECT 1")

        with subprocess.Popen(
            [program, "-q", "pool.ini"], cwd=folder, user=server_user()
        ) as pooler:
            try:
                wait_until(is_up)
                yield behind
            finally:
                pooler.kill()


def test_nothing_is_left_behind_in_a_pooled_connection(pooled):
    state = (
        "SELECT pg_backend_pid(), (SELECT count(*) FROM pg_prepared_statements),"
        " array_agg(name || setting) FROM pg_settings"
    )
    before = pooled.rows(state)
    for _ in range(2):
        with pooled.session() as opened:
            assert [len(opened.find_tables(["jobs"])) for _ in range(8)] == [1] * 8
            assert opened.explain("SELECT 1 + 1") == ["2"]
    assert pooled.rows(state) == before


def test_the_pool_has_its_connection_back_once_the_catalog_is_read(pooled):
    with pooled.session() as opened:
        opened.read_schema()
        assert pooled.rows("SELECT count(*) FROM jobs") == [(3,)]
        assert opened.explain("SELECT 1 + 1") == ["2"]


def test_a_pool_with_no_free_connection_is_given_up(pooled, monkeypatch):
    monkeypatch.setattr(session, "_GRACE_SECONDS", 0.1)
    with pooled.connect() as app:
        app.execute("BEGIN; SELECT 1")
        assert "did not answer within 0.2 s" in refusal(pooled.url, Limits(connect=0.1))
