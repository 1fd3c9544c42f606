"""The recorded cases, through the tool and as a role that can only read."""

import tomllib
from pathlib import Path

import pytest

import smrt_diag
from tests.support.databases import postgres_database
from tests.support.rehearsals import READ_GRANTS, STRONG_MODES

CASES = tomllib.loads((Path(__file__).parents[3] / "fixtures/migration-cases.toml").read_text())


@pytest.fixture(scope="module")
def shop(postgres_url):
    with postgres_database(postgres_url) as database:
        yield database.run(CASES["database"]["shop"]["sql"]).run(READ_GRANTS)


@pytest.mark.parametrize(
    "case", [case for case in CASES["case"] if case["database"] == "shop"], ids=lambda c: c["id"]
)
def test_case(shop, tmp_path, case):
    file = tmp_path / "migration.sql"
    file.write_text(case["migration"])
    data = smrt_diag.migration_check([str(file)], db_url=shop.reader_url).data
    statements = data["migrations"][0]["statements"]
    assert data["verdict"] == case["verdict"], statements
    if "locks" in case:
        modes = list(STRONG_MODES.values())
        taken = [pair for each in statements for pair in each["locks"].items() if pair[1] in modes]
        assert dict(sorted(taken, key=lambda pair: modes.index(pair[1]))) == case["locks"]
        assert [table for each in statements for table in each["rewrites"]] == case["rewrites"]
