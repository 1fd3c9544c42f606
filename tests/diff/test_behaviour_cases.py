"""The model-written cases on behaviour, as a role with CONNECT and nothing else."""

import json
import tomllib

import psycopg
import pytest

from smrt_diag.diff.results import diff_data
from tests.support.diffs import diff, headlines
from tests.support.files import FIXTURES

CASES = tomllib.loads((FIXTURES / "behaviour-cases.toml").read_text(encoding="utf-8"))["case"]
NOT_YET_RIGHT = {
    "duckdb-view-union-of-three",
    "duckdb-view-if-as-case",
    "duckdb-view-ordered-list",
    "duckdb-view-unpivot-names",
    "duckdb-view-arrow-lambda",
    "sqlite-libsql-alter-column",
    "sqlite-new-alter-table",
}


def _parameter(case):
    marks = [pytest.mark.xfail(strict=False)] if case["id"] in NOT_YET_RIGHT else []
    return pytest.param(case, id=case["id"], marks=marks)


@pytest.mark.parametrize("case", [_parameter(case) for case in CASES])
def test_case(case, make_database, tmp_path):
    try:
        database = make_database(case["engine"], case["live"])
    except psycopg.errors.FeatureNotSupported as error:  # as a server that is built without ICU
        pytest.skip(str(error))
    report = diff(tmp_path, database, case["declared"])
    if case["expect"] == "same":
        assert (headlines(report.drift), report.unchecked) == ([], [])
        return
    data = diff_data(report)
    told = json.dumps([c for c in (*data["changes"], *data["tableChanges"]) if c["drift"]])
    assert [name for name in case["names"] if name not in told] == []
