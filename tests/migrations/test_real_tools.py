"""Our account of a history, against that of the tool that wrote it.

`.ci/peer-tools` installs the tools.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import smrt_diag
from tests.support.databases import with_parts
from tests.support.files import missing_program, write_files

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("empty_project_far_from_utc")]

STEPS = {
    "1_boats": ("CREATE TABLE boats (id int);", "DROP TABLE boats;"),
    "2_name": ("ALTER TABLE boats ADD name text;", "ALTER TABLE boats DROP name;"),
    "3_index": ("CREATE INDEX boats_name ON boats (name);", "DROP INDEX boats_name;"),
}
BROKEN = "CREATE TABLE oars (id int);\nALTER TABLE absent ADD x int;"


class Tool:
    """Drives one tool. Its `pending` is the tool's own word."""

    program = ""
    template = "{up}\n"
    folder = "migrations"
    has_checksums = False
    records_failures = False

    def __init__(self, database):
        self.database = database
        self.url = f"{database.url}{'&' if '?' in database.url else '?'}sslmode=disable"

    def run(self, *arguments, check=True):
        program = shutil.which(self.program) or missing_program(self.program)
        environment = {**os.environ, "DATABASE_URL": self.url, "ATLAS_NO_UPDATE_NOTIFIER": "1"}
        done = subprocess.run(
            [program, *arguments], capture_output=True, text=True, env=environment, timeout=120
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def add(self, name, up, down=""):
        text = self.template.format(up=up, down=down)
        write_files(Path(self.folder), {f"{name}.sql": text})


class Dbmate(Tool):
    program = "dbmate"
    template = "-- migrate:up\n{up}\n-- migrate:down\n{down}\n"
    folder = "db/migrations"

    def apply(self, check=True):
        return self.run("--no-dump-schema", "migrate", check=check)

    def roll_back(self):
        self.run("--no-dump-schema", "rollback")

    def pending(self):
        return re.findall(r"\[ \] (\w+)\.sql", self.run("status").stdout)


class NodePgMigrate(Tool):
    program = "node-pg-migrate"
    template = "-- Up Migration\n{up}\n-- Down Migration\n{down}\n"

    def apply(self, check=True):
        return self.run("up", check=check)

    def roll_back(self):
        self.run("down")

    def pending(self):
        return re.findall(r"> - (\w+)", self.run("up", "--dry-run").stdout)


class Yoyo(Tool):
    program = "yoyo"

    def add(self, name, up, down=""):
        super().add(name, up)
        super().add(f"{name}.rollback", down)

    def command(self, name, check=True):
        url = with_parts(self.database.url, drivername="postgresql+psycopg")
        return self.run(name, "--batch", "--database", url, self.folder, check=check)

    def apply(self, check=True):
        return self.command("apply", check)

    def roll_back(self):
        self.command("rollback")

    def pending(self):
        return re.findall(r"(?m)^U\s+(\w+)", self.command("list").stdout)


class Atlas(Tool):
    program = "atlas"
    has_checksums = records_failures = True

    def add(self, name, up, down=""):
        # Inside a transaction, a failure would undo its own record.
        super().add(name, f"-- atlas:txmode none\n\n{up}")
        self.run("migrate", "hash")

    def apply(self, check=True):
        return self.run("migrate", "apply", "--url", self.url, check=check)

    def roll_back(self):
        """Its free edition has no `migrate down`."""
        self.database.run(STEPS["3_index"][1])
        self.run("migrate", "set", "2", "--url", self.url)

    def pending(self):
        status = self.run("migrate", "status", "--url", self.url, "--format", "{{ json . }}")
        return [file["Name"][:-4] for file in json.loads(status.stdout).get("Pending") or []]


class Drizzle(Tool):
    program = "drizzle-kit"
    folder = "drizzle"
    has_checksums = True
    roll_back = None

    def __init__(self, database):
        super().__init__(database)
        self.times = {}
        program = Path(shutil.which(self.program) or missing_program(self.program)).resolve()
        Path("node_modules").symlink_to(program.parents[1])
        config = {"dialect": "postgresql", "out": self.folder, "dbCredentials": {"url": self.url}}
        Path("drizzle.config.json").write_text(json.dumps(config))

    def add(self, name, up, down="", when=None):
        super().add(name, up)
        self.times.setdefault(name, when or 1_700_000_000_000 + 10 * len(self.times))
        entries = [{"tag": t, "when": w, "breakpoints": True} for t, w in self.times.items()]
        journal = {"version": "7", "dialect": "postgresql", "entries": entries}
        write_files(Path(self.folder), {"meta/_journal.json": json.dumps(journal)})

    def apply(self, check=True):
        return self.run("migrate", check=check)

    def pending(self):
        """It has no status command, so its work is looked for."""
        made = self.database.rows(
            "SELECT relname FROM pg_class UNION SELECT attname FROM pg_attribute"
        )
        marks = {"1_boats": "boats", "2_name": "name", "3_index": "boats_name", "4_bad": "oars"}
        return [name for name in self.times if (marks[name],) not in made]


def history(tool):
    """No folder is named, so it is found in the tool's usual place."""
    answer = smrt_diag.migration_status(db_url=tool.database.url)
    assert answer.ok, answer.diagnostics
    return answer.data["history"]


def lists(tool):
    found = history(tool)
    names = ("pending", "failed", "edited", "unknown", "skipped")
    assert found["upToDate"] == (not any(found[name] for name in names))
    return found["applied"], {name: found[name] for name in names if found[name]}


@pytest.mark.parametrize("kind", [Dbmate, Drizzle, NodePgMigrate, Yoyo, Atlas])
def test_our_status_is_the_tools_own(make_database, kind):
    tool = kind(make_database("postgres"))
    tool.add("1_boats", *STEPS["1_boats"])
    tool.add("2_name", *STEPS["2_name"])
    tool.apply()
    tool.add("3_index", *STEPS["3_index"])
    assert history(tool)["tool"].lower().replace("-", "") == kind.__name__.lower()
    assert tool.pending() == ["3_index"]
    assert lists(tool) == (2, {"pending": ["3_index"]})

    tool.apply()
    assert tool.pending() == []
    assert lists(tool) == (3, {})
    diff = smrt_diag.schema_diff(db_url=tool.database.url, schema=tool.folder, strict=True)
    assert (diff.data["hasChanges"], diff.data["changes"]) == (False, [])

    if tool.roll_back:
        tool.roll_back()
        assert tool.pending() == ["3_index"]
        assert lists(tool) == (2, {"pending": ["3_index"]})
        tool.apply()

    tool.add("2_name", "ALTER TABLE boats ADD name varchar;", STEPS["2_name"][1])
    assert lists(tool) == (3, {"edited": ["2_name"]} if tool.has_checksums else {})
    tool.add("2_name", *STEPS["2_name"])

    tool.add("4_bad", BROKEN)
    assert tool.apply(check=False).returncode
    assert tool.pending() == ["4_bad"]
    assert lists(tool) == (3, {"failed" if tool.records_failures else "pending": ["4_bad"]})


def test_drizzle_never_runs_an_entry_older_than_its_newest_row(make_database):
    tool = Drizzle(make_database("postgres"))
    tool.add("1_boats", *STEPS["1_boats"])
    tool.add("2_name", *STEPS["2_name"])
    tool.apply()
    tool.add("3_index", *STEPS["3_index"], when=1_700_000_000_005)
    tool.apply()
    assert tool.pending() == ["3_index"]
    assert lists(tool) == (2, {"skipped": ["3_index"]})


def test_atlas_starts_only_a_new_database_at_a_checkpoint(make_database):
    old, new = Atlas(make_database("postgres")), Atlas(make_database("postgres"))
    old.add("1_boats", *STEPS["1_boats"])
    old.apply()
    write_files(Path(old.folder), {"2_all.sql": f"-- atlas:checkpoint\n\n{STEPS['1_boats'][0]}\n"})
    old.add("3_name", *STEPS["2_name"])
    new.apply()
    new.add("4_index", *STEPS["3_index"])
    assert (old.pending(), new.pending()) == (["3_name", "4_index"], ["4_index"])
    assert lists(old) == (1, {"pending": ["3_name", "4_index"]})
    assert lists(new) == (2, {"pending": ["4_index"]})
