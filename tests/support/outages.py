"""Servers that tests may make sick, and the doctor's findings about them."""

from contextlib import ExitStack, closing, contextmanager

import smrt_diag
from smrt_diag.diagnosis.table import dialect_checks
from smrt_diag.dialect import load_dialect
from tests.support.databases import Database, create_reader, with_parts
from tests.support.postgres import PASSWORD, empty_server
from tests.support.waiting import wait_until

MONITOR = "monitor"
# Autovacuum is on, but never gets its turn. Small WAL files make a backlog cheap.
_CONFIGURATION = """
wal_level = logical
max_prepared_transactions = 5
max_connections = 40
min_wal_size = 2MB
max_wal_size = 64MB
archive_mode = on
archive_command = 'true'
autovacuum_naptime = 1d
wal_retrieve_retry_interval = 100ms
"""
_SETTLED = """SELECT FROM pg_stat_activity WHERE pid = {} AND query <> ''
AND (state LIKE 'idle%' OR wait_event_type = 'Lock' OR wait_event IN ('SyncRep', 'PgSleep'))"""


@contextmanager
def own_server(binaries):
    """Yield a running primary with checksums, a bare login and a monitoring one."""
    with empty_server(binaries) as server:
        server.create("--data-checksums", "--wal-segsize=1")
        with (server.folder / "data" / "postgresql.conf").open("a") as configuration:
            configuration.write(_CONFIGURATION)
        server.start("-c shared_buffers=32MB")
        create_reader(server.url)
        admin = Database("postgres", server.url)
        reads_all = (
            "pg_monitor, pg_read_all_data" if version_of(admin) >= 14 else "postgres, pg_monitor"
        )
        admin.run(f"CREATE ROLE {MONITOR} LOGIN PASSWORD '{PASSWORD}' IN ROLE {reads_all}")
        yield server


@contextmanager
def standby_of(primary, name, *options):
    with empty_server(primary.binaries) as standby:
        source = f"{primary.url}?application_name={name}"
        standby.run("pg_basebackup", "-d", source, "-R", "--checkpoint=fast", "--no-sync", *options)
        standby.start("-c hot_standby_feedback=on -c wal_receiver_status_interval=1")
        yield standby


def version_of(database):
    return int(database.rows("SHOW server_version_num")[0][0]) // 10_000


class Patient:
    """A database, with sessions and settings that last until the test's end."""

    def __init__(self, database, stack: ExitStack):
        self.database, self.stack = database, stack
        self.version = version_of(database)

    def run(self, *statements):
        """Run each statement in a session of its own, and wait until its counts are in."""
        for statement in statements:
            with self.database.connect() as session:
                session.execute(statement)
                pid = session.info.backend_pid
            self._wait_for_exit(pid)

    def _wait_for_exit(self, pid):
        wait_until(
            lambda: not self.database.rows(f"SELECT FROM pg_stat_activity WHERE pid = {pid}")
        )

    def afterwards(self, *statements):
        self.stack.callback(self.run, *statements)

    def hold(self, sql, application="", user="postgres"):
        """Send `sql` in a session that stays open. Return its pid once it is idle or waits."""
        url = with_parts(self.database.url, username=user, query={"application_name": application})
        session = self.stack.enter_context(closing(Database("postgres", url).connect()))
        pid = session.info.backend_pid
        self.stack.callback(self.end, pid)
        session.pgconn.send_query(sql.encode())
        wait_until(lambda: self.database.rows(_SETTLED.format(pid)))
        return pid

    def end(self, pid):
        self.database.run(f"SELECT pg_terminate_backend({pid})")
        self._wait_for_exit(pid)

    def prepare(self, gid, sql):
        literal = gid.replace("'", "''")
        self.run(f"BEGIN; {sql}; PREPARE TRANSACTION '{literal}'")
        self.afterwards(f"ROLLBACK PREPARED '{literal}'")

    def role(self, name, options=""):
        self.run(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}' {options}")
        self.afterwards(f"DROP OWNED BY {name}; DROP ROLE {name}")

    def set(self, name, value):
        """Change one of the server's settings."""
        self.stack.callback(self._reload, f"ALTER SYSTEM RESET {name}")
        self._reload(f"ALTER SYSTEM SET {name} = '{value}'")

    def _reload(self, statement):
        loaded = "SELECT pg_conf_load_time()"
        before = self.database.rows(loaded)
        self.run(statement, "SELECT pg_reload_conf()")
        wait_until(lambda: self.database.rows(loaded) != before)

    def write_wal(self, files):
        self.run(
            "SELECT pg_logical_emit_message(false, 'x', 'x'), pg_switch_wal() "
            f"FROM generate_series(1, {files})"
        )

    def diagnosis(self, user=MONITOR, **options):
        answer = smrt_diag.doctor(db_url=with_parts(self.database.url, username=user), **options)
        assert answer.ok, answer.diagnostics
        assert "hunter2" not in repr(answer.data)
        return answer.data

    def findings(self, user=MONITOR, **options):
        """Return the findings about the running server, without those about the schema."""
        diagnosis = self.diagnosis(user, **options)
        assert user != MONITOR or not _own_gaps(diagnosis)
        codes = {code.name for check in _own_checks() for code in check.codes}
        return [finding for finding in diagnosis["findings"] if finding["code"] in codes]

    def codes(self, user=MONITOR, **options):
        return [finding["code"] for finding in self.findings(user, **options)]

    def only(self, code, user=MONITOR, **options):
        """Return the one finding, which must have this code."""
        findings = self.findings(user, **options)
        assert [finding["code"] for finding in findings] == [code], findings
        return findings[0]

    def grants_needed(self, check_name, user):
        (check,) = (c for c in self.diagnosis(user)["checks"] if c["name"] == check_name)
        return check.get("grants")


def _own_checks():
    checks = dialect_checks(load_dialect("postgres"))
    return checks[: [check.name for check in checks].index("bloat") + 1]


def _own_gaps(diagnosis):
    names = {check.name for check in _own_checks()}
    return [gap for gap in diagnosis["unchecked"] if gap["object"] in names]
