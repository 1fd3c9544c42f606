"""`db:diff` from each kind of source, beside the peers and the floor."""

import os
import re
import shutil
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import smrt_diag
from benchmarks.make_models import ALEMBIC_FILES, models_source
from benchmarks.make_schema import DRIFTS, drift_sql, make_tables, schema_sql
from benchmarks.project_tools import write_app
from benchmarks.timing import SMRT_DIAG, Command, Timing, interleaved
from tests.support.databases import Database, postgres_database
from tests.support.files import write_files

SOURCES = ("SQL file", "database", "models", "manifest")
OURS, DRIFTED, FLOOR = "smrt-diag", "drifted", "floor"
# We import models with the garbage collector off, and Alembic with it on. Each nets its own cost.
OUR_IMPORT, PEER_IMPORT = "import gc; gc.disable(); import models", "import models"


class Case(NamedTuple):
    project: Path
    schema: str | None  # None for the project's manifests
    live: Database


class Workbench(ExitStack):
    """The files and databases of one engine at one size."""

    def __init__(self, engine, size, seed, folder, server_url, peers):
        super().__init__()
        self.engine, self.size, self.seed, self.folder = engine, size, seed, folder
        self.server_url, self.peers = server_url, peers
        self.tables = make_tables(size, seed)
        self.sql = "\n".join(schema_sql(self.tables, engine))
        self.drift = "\n".join(drift_sql(self.tables, engine, len(DRIFTS[engine]), seed))
        files = {"sql/schema.sql": self.sql, "models.py": models_source(self.tables)}
        write_files(folder, files | ALEMBIC_FILES)
        self._made = 0
        self._same = None

    def database(self, sql=""):
        self._made += 1
        if self.engine == "postgres":
            database = self.enter_context(postgres_database(self.server_url))
            for start in range(0, len(statements := sql.split(";\n")), 400):  # few locks at a time
                database.run(";\n".join(statements[start : start + 400]))
            return database.run(
                "ANALYZE pg_class, pg_attribute, pg_index, pg_constraint, pg_depend"
            )
        database = Database(self.engine, str(self.folder / f"db{self._made}.{self.engine}"))
        return database.run(f"BEGIN; {sql} COMMIT;")

    def copy(self, database):
        twin = self.database()
        if self.engine == "postgres":
            names = [url.rpartition("/")[2] for url in (twin.url, database.url)]
            server = Database("postgres", self.server_url).run(f"DROP DATABASE {names[0]}")
            server.run("CREATE DATABASE {} TEMPLATE {}".format(*names))
        else:
            shutil.copyfile(database.url, twin.url)
        return twin

    @property
    def same(self):
        self._same = self._same or self.database(self.sql)
        return self._same

    def built_from(self, schema):
        """Build a database with the SQL that we propose for an empty one."""
        options = {"project": self.folder / "app" if schema is None else self.folder, "limit": None}
        answer = smrt_diag.schema_diff(db_url=self.database().url, schema=schema, **options)
        statements = [s for table in answer.data["tableChanges"] for s in table["sqlStatements"]]
        statements.sort(key=lambda statement: statement.startswith("ALTER"))
        return self.database("".join(f"{statement};\n" for statement in statements))

    def case(self, source):
        """Build a declared schema of this kind, and a database that matches it."""
        if source == "manifest":
            project = write_app(self.folder / "app", self.size, seed=self.seed)
            built = time.time() + 60  # sources that may be newer than the build would be scanned
            os.utime(project / ".smrt" / "manifest.json", (built, built))
            return Case(project, None, self.built_from(None))
        if source == "models":
            return Case(self.folder, "models:Base", self.built_from("models:Base"))
        schema = "sql/schema.sql" if source == "SQL file" else self.copy(self.same).url
        return Case(self.folder, schema, self.same)

    def our_commands(self, case):
        """Return `db:diff` on the case's database and, but for manifests, on a drifted copy."""
        words = [SMRT_DIAG, "db:diff", "--project", case.project]
        if case.schema is None:
            return {OURS: Command([*words, "--db-url", case.live.url])}
        words += ["--schema", case.schema]
        drifted = self.copy(case.live).run(self.drift)
        return {
            OURS: Command([*words, "--db-url", case.live.url]),
            DRIFTED: Command([*words, "--db-url", drifted.url], self._names_each_drift),
        }

    def measure(self, source, runs):
        """Return timings by name, and the seconds of the same diff as a warm library call."""
        project, schema, live = case = self.case(source)
        commands = self.our_commands(case)
        if source == "models":
            for code in (OUR_IMPORT, PEER_IMPORT):
                commands[code] = Command([sys.executable, "-c", f"{code}, os; os._exit(0)"])
        floor = Path(__file__).with_name("floor.py")
        commands[FLOOR] = Command([sys.executable, floor, self.engine, live.url])
        if self.engine != "duckdb" and source != "manifest":
            commands |= self.peer_commands(source, live, schema)
        timings = interleaved(commands, runs, self.folder)
        return timings, _warm_call(runs, db_url=live.url, schema=schema, project=project)

    def _names_each_drift(self, status, output):
        planted = re.findall(r"-- drift \w+ \w+ (\w+)", self.drift)
        return status == 1 and all(name in output for name in planted)

    def peer_commands(self, source, live, schema):
        commands = {}
        if source == "models" or self.size <= 20:  # it is the yardstick at the smallest size
            stamped = self.copy(live)  # `alembic check` writes its own table
            check = ["Alembic", "-x", _sqlalchemy_url(stamped.url, "psycopg"), "check"]
            commands["Alembic"] = Command(check, lambda status, output: status in (0, 255))
        if source == "SQL file":
            commands |= self._file_peers(live)
        elif source == "database":
            commands |= self._database_peers(live.url, schema)
        return {
            name: command._replace(
                words=[
                    self.peers.get(name, word) if word == name else word for word in command.words
                ]
            )
            for name, command in commands.items()
            if name in self.peers
        }

    def _file_peers(self, live):
        atlas = [
            "Atlas",
            "schema",
            "diff",
            "--from",
            _atlas_url(live.url),
            "--to",
            "file://sql/schema.sql",
        ]
        if self.engine == "sqlite":
            return {"Atlas": Command([*atlas, "--dev-url", "sqlite://scratch?mode=memory"])}
        scratch, shadow = self.database().url, self.database().url
        server, name = Database("postgres", self.server_url), shadow.rpartition("/")[2]
        delta = ["pg-delta", "schema", "apply", "--dir", "sql", "--shadow", shadow]
        return {
            "Atlas": Command([*atlas, "--dev-url", _atlas_url(scratch)]),
            "pg-delta": Command(
                [*delta, "--target", live.url, "--dry-run", "--no-reorder"],
                prepare=lambda: server.run(f"DROP DATABASE {name}").run(f"CREATE DATABASE {name}"),
            ),
        }

    def _database_peers(self, live, twin):
        atlas = ["Atlas", "schema", "diff", "--from", _atlas_url(live), "--to", _atlas_url(twin)]
        if self.engine == "sqlite":
            return {
                "Atlas": Command(atlas),
                "sqldiff": Command(["sqldiff", "--schema", live, twin]),
            }
        urls = [_sqlalchemy_url(url, "psycopg2") for url in (live, twin)]
        dumps = '"$0" --schema-only "$1" >/dev/null && "$0" --schema-only "$2" >/dev/null'
        return {
            "Atlas": Command(atlas),
            "migra": Command(["migra", "--unsafe", *urls]),
            "pg_dump": Command(["sh", "-c", dumps, "pg_dump", live, twin]),
        }


def _atlas_url(url):
    if url.startswith("postgresql:"):
        return f"postgres:{url.partition(':')[2]}?sslmode=disable&search_path=public"
    return f"sqlite://{url}"


def _sqlalchemy_url(url, driver):
    if url.startswith("postgresql:"):
        return url.replace("postgresql:", f"postgresql+{driver}:")
    return f"sqlite:///{url}"


def _warm_call(runs, **arguments):
    seconds = []
    for _ in range(runs):
        started = time.perf_counter()
        answer = smrt_diag.schema_diff(**arguments)
        seconds.append(time.perf_counter() - started)
        if not answer.ok or answer.data["hasChanges"] or not answer.data["complete"]:
            raise RuntimeError(f"wrong answer: {answer}")
    return statistics.median(seconds)


def row(engine, source, size, timings, warm):
    """Format one table row. With models, each time is net of importing them."""
    cost, peer_cost = (timings.pop(key, Timing(0, 0)).seconds for key in (OUR_IMPORT, PEER_IMPORT))
    ours, floor = timings.pop(OURS), timings.pop(FLOOR).seconds
    drifted = f"{timings.pop(DRIFTED).seconds - cost:.2f}" if DRIFTED in timings else ""
    net = ours.seconds - cost
    peers = ", ".join(
        f"{name} {timing.seconds - peer_cost:.2f} (**{(timing.seconds - peer_cost) / net:.1f}x**)"
        for name, timing in timings.items()
    )
    beside = peers or f"{net / (floor + 0.2):.1f} times the floor plus 0.2 s"
    cells = [engine, source, f"{size:,}", f"{net:.2f}", drifted, f"{warm - cost:.2f}"]
    return f"| {' | '.join([*cells, f'{ours.mebibytes:.0f}', f'{floor:.2f}', beside])} |"


HEADER = (
    "| Engine | Source | Tables | Command | Drifted | Library | MiB | Floor | Peers |"
    "\n|---|---|--:|--:|--:|--:|--:|--:|---|"
)
