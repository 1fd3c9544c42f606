"""The checks that hold for any project and engine, in the order in which they run."""

CHECKS = (
    "smrt_diag.diagnosis.checks.alembic",
    "smrt_diag.diagnosis.checks.migrations",
    "smrt_diag.diagnosis.checks.liquibase_lock",
    "smrt_diag.diagnosis.checks.queues",
    "smrt_diag.diagnosis.checks.schema_drift",
    "smrt_diag.diagnosis.checks.drift_breaks_work",
)
