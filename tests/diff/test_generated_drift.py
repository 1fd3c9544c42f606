"""Every drift that the benchmark generator plants is reported, and nothing else."""

import re

from benchmarks.make_schema import DRIFTS, drift_sql, make_tables, schema_sql
from tests.support.diffs import apply_steps, assert_repaired, diff


def test_planted_drift(engine, make_database, tmp_path):
    tables = make_tables(30, seed=5)
    declared = "\n".join(schema_sql(tables, engine))
    planted = "\n".join(drift_sql(tables, engine, len(DRIFTS[engine]), seed=5))
    live = make_database(engine, declared).run(planted)
    expected = {
        (name if kind == "add_table" else table, name)
        for kind, table, name in re.findall(r"-- drift (\w+) (\w+) (\w+)", planted)
    }
    for source in (make_database(engine, declared), declared):
        report = diff(tmp_path, live, source)
        assert {(change.table, change.name) for change in report.changes} == expected
        assert report.unchecked == []
    apply_steps(live, report)
    assert_repaired(report, diff(tmp_path, live, declared))
