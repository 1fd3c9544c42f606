"""How many of the tests' PostgreSQL migrations `migration-check` and squawk each judge rightly."""

import json
import subprocess
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

import smrt_diag
from benchmarks import peers
from tests.support.databases import create_reader, postgres_database
from tests.support.rehearsals import READ_GRANTS

FIXTURES = Path(__file__).parents[1] / "tests" / "fixtures"
# These are about style, or warn of nearly every statement. Counting them would be unfair to squawk.
_GENERAL_ADVICE = """require-lock-timeout require-statement-timeout require-timeout-settings
    prefer-robust-stmts prefer-bigint-over-int prefer-bigint-over-smallint prefer-identity
    prefer-text-field prefer-timestamp-tz ban-char-field require-enum-value-ordering"""


def suites():
    """Yield a file's name, its database, the size of a large table, and its verdicts with SQL."""
    name = "migration-cases.toml"
    file = tomllib.loads((FIXTURES / name).read_text())
    cases = [(c["verdict"], c["migration"]) for c in file["case"] if c["database"] == "shop"]
    yield name, file["database"]["shop"]["sql"], 100_000, cases
    name = "postgres-rehearsals.toml"
    file = tomllib.loads((FIXTURES / name).read_text())
    lines = [line.split("|", 2) for line in file["cases"].splitlines()]
    cases = [(verdict.strip(), f"{sql};") for verdict, _, sql in lines]
    yield name, file["database"], 1000, [case for case in cases if case[0] != "unknown"]


def squawk_warns(program, path):
    done = subprocess.run([program, "--reporter", "json", path], capture_output=True, text=True)
    rules = {warning["rule_name"] for warning in json.loads(done.stdout)}
    return bool(rules - set(_GENERAL_ADVICE.split()))


def table(server_url):
    squawk = peers.install(["squawk"]).get("squawk")
    create_reader(server_url)
    print("| Cases | Tool | Unsafe ones missed | Safe ones warned of |\n|---|---|---|---|")
    for name, script, large_table, cases in suites():
        wrong, totals = Counter(), Counter(verdict == "safe" for verdict, _ in cases)
        with postgres_database(server_url) as database, tempfile.TemporaryDirectory() as folder:
            url, path = database.run(script).run(READ_GRANTS).reader_url, Path(folder, "next.sql")
            for verdict, sql in cases:
                path.write_text(sql)
                answer = smrt_diag.migration_check([str(path)], large_table=large_table, db_url=url)
                warns = {"smrt-diag": answer.data["verdict"] != "safe"}
                if squawk:
                    warns["squawk"] = squawk_warns(squawk, path)
                for tool, has_warned in warns.items():
                    wrong[tool, verdict == "safe"] += has_warned == (verdict == "safe")
        for tool in warns:
            missed, warned = (f"{wrong[tool, safe]} of {totals[safe]}" for safe in (False, True))
            print(f"| `{name}` | {tool} | {missed} | {warned} |", flush=True)
