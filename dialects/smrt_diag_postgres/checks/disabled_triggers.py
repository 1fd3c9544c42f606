"""Triggers that do not fire, and the foreign keys that are not enforced without them."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag_postgres.checks.alike import one_finding_a_code
from smrt_diag_postgres.checks.relations import rows_by_relation
from smrt_diag_postgres.checks.schema_checks import RULES
from smrt_diag_postgres.syntax.names import quote

NOT_ENFORCED = Code(
    "postgres_key_not_enforced",
    "warning",
    "A constraint looks valid, but the triggers that enforce it are disabled.",
    "Enable them as a superuser. That checks no old row, so look for rows that break the key.",
)
DISABLED = Code(
    "postgres_trigger_disabled",
    "info",
    "A trigger is disabled, as it may be after a bulk load.",
    "Unless that is meant, run ALTER TABLE ... ENABLE TRIGGER.",
)
REPLICA_ROLE = Code(
    "postgres_triggers_off_for_all",
    "warning",
    "session_replication_role is replica for all sessions, so no foreign key is enforced and no "
    "ordinary trigger fires.",
    "Reset session_replication_role where it is set, and look for rows that break their keys.",
)


@one_finding_a_code(
    {
        NOT_ENFORCED: "{} constraints are not enforced, since their triggers are disabled.",
        DISABLED: "{} triggers are disabled.",
    }
)
def run(checkup: Checkup) -> Results:
    for table, (constraint, constrained, triggers) in rows_by_relation(checkup, _DISABLED):
        enabling = [f"ALTER TABLE {table.sql} ENABLE TRIGGER {quote(name)}" for name in triggers]
        if constraint:
            yield Finding(
                NOT_ENFORCED,
                f"The constraint {quote(constraint)} of {constrained} is not enforced: its "
                f"triggers on {table.sql} are disabled.",
                {"table": constrained, "constraint": constraint, "disabledOn": table.sql},
                sql=enabling,
            )
        else:
            yield Finding(
                DISABLED,
                f"The trigger {quote(triggers[0])} on {table.sql} is disabled.",
                {"table": table.sql, "trigger": triggers[0]},
                next_step=f"Unless that is meant, run {enabling[0]}.",
            )
    for source, database in checkup.session.fetch(_REPLICA_ROLE):
        scope = f"DATABASE {quote(database)}" if source == "database" else "SYSTEM"
        yield Finding(
            REPLICA_ROLE,
            f"The {source} sets session_replication_role to replica, so foreign keys are off.",
            {"setting": "session_replication_role", "source": source},
            next_step=f"Run ALTER {scope} RESET session_replication_role, or take it out of the "
            "server's settings. Then look for rows that break their keys.",
        )


CHECK = Check(
    "disabled triggers", (NOT_ENFORCED, DISABLED, REPLICA_ROLE), Harm.FAILING_WRITES, run, RULES
)

# A partitioned table's row triggers never fire themselves: its partitions' copies do.
_DISABLED = """
SELECT t.tgrelid, k.conname, k.conrelid::regclass::text, array_agg(t.tgname::text ORDER BY t.tgname)
FROM pg_trigger t
JOIN pg_class c ON c.oid = t.tgrelid
LEFT JOIN pg_constraint k ON k.oid = t.tgconstraint AND k.contype <> 't'
WHERE (t.tgenabled = 'D' OR t.tgenabled = 'R' AND k.oid IS NOT NULL)
  AND NOT (c.relkind = 'p' AND t.tgtype & 1 = 1)
GROUP BY 1, 2, 3, CASE WHEN k.oid IS NULL THEN t.tgname END
ORDER BY 1, 2, 4
"""
_REPLICA_ROLE = """
SELECT source, current_database() FROM pg_settings
WHERE current_setting('session_replication_role') = 'replica'
  AND name = 'session_replication_role'
  AND source IN ('database', 'configuration file', 'command line')
"""
