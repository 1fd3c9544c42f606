"""The compose file's steps, run without Docker on a throwaway PostgreSQL."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
import yaml
from sqlalchemy import make_url

from tests.support.databases import Database, with_parts
from tests.support.files import ROOT
from tests.support.postgres import throwaway_server

SERVICES = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]


def environment(service):
    given = SERVICES[service].get("environment", {})
    defaults = {name: re.sub(r"\$\{\w+:-(.*)\}", r"\1", value) for name, value in given.items()}
    return defaults | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def test_doctor_reads_the_demo_as_a_role_that_cannot_write(tmp_path, postgres_binaries):
    for _ in range(2):  # the volume outlives the first run
        build = SERVICES["sample-app"]["entrypoint"]
        subprocess.run(build, cwd=tmp_path, env=environment("sample-app"), check=True)
    with throwaway_server(postgres_binaries) as server:
        env = environment("postgres")
        env["DEMO_SCRIPT"] = env["DEMO_SCRIPT"].replace("/project", str(tmp_path))
        Database("postgres", server.url).run(f"CREATE DATABASE {env['POSTGRES_DB']}")
        owner = with_parts(server.url, database=env["POSTGRES_DB"])
        psql = [
            (postgres_binaries / "initdb").resolve().with_name("psql"),
            "-qX",
            "-v",
            "ON_ERROR_STOP=1",
            owner,
        ]
        subprocess.run([*psql, "-f", ROOT / "docker/init.sql"], env=env, check=True)

        env = environment("doctor")
        reader = make_url(env["SMRT_DEV_DB_URL"]).set(host="127.0.0.1", port=server.port)
        env["SMRT_DEV_DB_URL"] = str(reader)
        command = ["smrt-diag", *SERVICES["doctor"]["command"], "--json"]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        with (
            psycopg.connect(str(reader), password=env["PGPASSWORD"]) as connection,
            pytest.raises(psycopg.errors.InsufficientPrivilege),
        ):
            connection.execute("DELETE FROM orders")
    data = json.loads(done.stdout)["data"]
    assert (done.returncode, data["databaseType"], data["unchecked"]) == (1, "postgres", [])
    assert "gift_note" in data["findings"][0]["message"]
