"""The model-written cases on behaviour, as a role with CONNECT and nothing else."""

import json
import tomllib

import psycopg
import pytest

from smrt_diag.diff.results import diff_data
from tests.support.diffs import diff, headlines
from tests.support.files import FIXTURES

CASES = tomllib.loads((FIXTURES / "behaviour-cases.toml").read_text(encoding="utf-8"))["case"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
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
