"""The model-written accuracy cases, as a role with CONNECT and nothing else."""

import json
import tomllib

import pytest

from smrt_diag.diff.results import diff_data
from tests.support.diffs import apply_steps, assert_clean, assert_repaired, diff
from tests.support.files import FIXTURES
from tests.support.postgres_model import server_version

CASES = tomllib.loads((FIXTURES / "drift-cases.toml").read_text(encoding="utf-8"))["case"]


@pytest.mark.parametrize("source", ["file", "database"])
@pytest.mark.parametrize("case", CASES, ids=[f"{c['engine']}:{c['id']}" for c in CASES])
def test_case(case, source, make_database, tmp_path):
    live = make_database(case["engine"], case["live"])
    declared = case["declared"]
    if source == "database":
        if "NULLS NOT DISTINCT" in declared.upper() and server_version(live.url) < 15:
            pytest.skip("NULLS NOT DISTINCT came with PostgreSQL 15")
        declared = make_database(case["engine"], declared)
    report = diff(tmp_path, live, declared)
    if case["expect"] == "same":
        assert_clean(report)
        return
    assert report.has_drift
    assert report.unchecked == []
    told = json.dumps(diff_data(report))
    assert [name for name in case["names"] if name not in told] == []
    if report.steps and case["id"] != "pg-fk-not-valid":  # its orphan row is in the way
        apply_steps(live, report)
        assert_repaired(report, diff(tmp_path, live, declared))
