"""The queue check on tables that the real packages made and filled.

`.ci/peer-tools` installs the packages. Only the passing of time is simulated.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import smrt_diag
from tests.support.files import missing_program, write_files

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("empty_project_far_from_utc")]

SECRET = "argument-marker"
# Each program leaves one job of each state: failed, running, due, and due tomorrow.
PROCRASTINATE = f"""
import asyncio, os, procrastinate
app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=os.environ["URL"]))
@app.task(name="charge")
async def charge(card): raise ValueError("declined")
async def main():
    async with app.open_async():
        await app.schema_manager.apply_schema_async()
        await charge.defer_async(card="{SECRET}")
        await app.run_worker_async(wait=False, install_signal_handlers=False)
        for queue in ("slow", "mail"):
            await charge.configure(queue=queue).defer_async(card="{SECRET}")
        await charge.configure(queue="later", schedule_in={{"days": 1}}).defer_async(card=1)
        await app.job_manager.fetch_job(["slow"], await app.job_manager.register_worker())
asyncio.run(main())
"""
DJANGO = f"""
import datetime, os, urllib.parse, django
from django.conf import settings
url = urllib.parse.urlsplit(os.environ["URL"])
database = {{"ENGINE": "django.db.backends.postgresql", "NAME": url.path[1:], "HOST": url.hostname,
    "PORT": url.port, "USER": url.username, "PASSWORD": url.password or ""}}
if not url.scheme:
    database = {{"ENGINE": "django.db.backends.sqlite3", "NAME": url.path}}
settings.configure(DATABASES={{"default": database}}, INSTALLED_APPS=["django_tasks_db"],
    TIME_ZONE="UTC",
    TASKS={{"default": {{"BACKEND": "django_tasks_db.DatabaseBackend", "QUEUES": []}}}})
django.setup()
from django.core.management import call_command
from django_tasks import task
from django_tasks_db.models import DBTaskResult
@task()
def charge(card): raise ValueError(card)
call_command("migrate")
charge.enqueue("{SECRET}")
call_command("db_worker", "--batch", "--no-startup-delay", "--no-reload")
DBTaskResult.objects.get(id=charge.using(queue_name="slow").enqueue(1).id).claim("w")
charge.using(queue_name="mail").enqueue("{SECRET}")
tomorrow = datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=1)
charge.using(queue_name="later", run_after=tomorrow).enqueue(1)
"""
PG_BOSS = f"""
const Boss = require("pg-boss");
(async () => {{
  const boss = new Boss({{connectionString: process.env.URL, schema: "work", supervise: false}});
  await boss.start();
  for (const name of ["charge", "slow", "mail", "later"]) {{
    await boss.createQueue(name);
    const startAfter = name === "later" ? 86400 : 0;
    await boss.send(name, {{card: "{SECRET}"}}, {{retryLimit: 0, startAfter}});
  }}
  const [job] = await boss.fetch("charge");
  await boss.fail("charge", job.id, Object.assign(new Error("declined"), job.data));
  await boss.fetch("slow");
  process.exit();
}})();
"""
GRAPHILE = f"""
const {{makeWorkerUtils, runOnce}} = require("graphile-worker");
(async () => {{
  const options = {{connectionString: process.env.URL}};
  const utils = await makeWorkerUtils(options);
  await utils.migrate();
  await utils.addJob("charge", {{card: "{SECRET}"}}, {{maxAttempts: 1}});
  await runOnce({{...options, taskList: {{charge() {{ throw new Error("declined"); }}}}}});
  await utils.addJob("mail", {{card: "{SECRET}"}});
  await utils.addJob("later", {{}}, {{runAt: new Date(Date.now() + 86400e3)}});
  await utils.addJob("slow", {{}});
  await runOnce({{...options, taskList: {{slow() {{ process.exit(); }}}}}});
}})();
"""
DJANGO_TABLE = "django_tasks_database_dbtaskresult"
# The program, and the times of each table that grow old.
QUEUES = {
    "procrastinate": (
        PROCRASTINATE,
        {"procrastinate_events": ["at"], "procrastinate_workers": ["last_heartbeat"]},
    ),
    "django-tasks": (DJANGO, {DJANGO_TABLE: ["enqueued_at", "started_at", "finished_at"]}),
    "pg-boss": (PG_BOSS, {"work.job": ["start_after", "started_on", "completed_on"]}),
    "graphile-worker": (GRAPHILE, {"graphile_worker._private_jobs": ["run_at", "locked_at"]}),
}


def run_program(program, url):
    name = "queues-node" if "require(" in program else "queues-python"
    script = write_files(Path.cwd(), {"program": program}) / "program"
    command = [shutil.which(name) or missing_program(name), script]
    done = subprocess.run(command, env=os.environ | {"URL": url}, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()


def job_findings(url):
    answer = smrt_diag.doctor(db_url=url)
    assert SECRET not in json.dumps(answer.model_dump())
    assert [gap for gap in answer.data["unchecked"] if gap["check"] == "jobs"] == []
    findings = answer.data["findings"]
    return {f["code"]: json.dumps(f) for f in findings if f["code"].startswith(("job", "queue"))}


def assert_all_is_named(found, name):
    waiting = found.pop("queue_unserved" if name == "procrastinate" else "queue_backlog")
    assert f"1 {name} job is due" in waiting
    assert "mail" in waiting
    assert "slow" in found.pop("jobs_stuck")
    assert "charge" in found.pop("jobs_failing")
    assert found == {}


@pytest.mark.parametrize("name", QUEUES)
def test_a_queue_that_stops(make_database, name):
    program, times = QUEUES[name]
    database = make_database("postgres")
    run_program(program, database.url)
    assert list(job_findings(database.url)) == ["jobs_failing"]
    for table, columns in times.items():
        shifts = ", ".join(f"{column} = {column} - interval '9 hours'" for column in columns)
        database.run(f"UPDATE {table} SET {shifts}")
    assert_all_is_named(job_findings(database.url), name)


def test_django_tasks_on_sqlite(make_database):
    database = make_database("sqlite")
    run_program(DJANGO, database.url)
    assert list(job_findings(database.url)) == ["jobs_failing"]
    columns = QUEUES["django-tasks"][1][DJANGO_TABLE]
    shifts = ", ".join(f"{column} = datetime({column}, '-9 hours')" for column in columns)
    database.run(f"UPDATE {DJANGO_TABLE} SET {shifts}")
    assert_all_is_named(job_findings(database.url), "django-tasks")
