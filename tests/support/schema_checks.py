"""Running only PostgreSQL's checks of the schema's objects, whatever state the server is in."""

from importlib import import_module

from smrt_diag.connection.context import Context
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.schema_checks import SCHEMA_CHECKS

CHECKS = [import_module(module).CHECK for module in SCHEMA_CHECKS]


def check_schema(database, *, reader=False, limits=None, **options):
    """Return the finished checkup. No check may fail, or show the value "hunter2"."""
    with database.session(reader=reader, limits=limits) as session:
        checkup = Checkup(Context(), session, **options)
        checkup.run(CHECKS)
    assert not checkup.has_failed, checkup.diagnostics
    for outcome in checkup.outcomes:
        assert {finding.code for finding in outcome.findings} <= set(outcome.check.codes)
        assert "hunter2" not in repr((outcome.findings, outcome.gaps))
        assert outcome.check.grants or not outcome.gaps
    return checkup


def gaps(checkup):
    return {gap["object"]: gap["reason"] for outcome in checkup.outcomes for gap in outcome.gaps}
