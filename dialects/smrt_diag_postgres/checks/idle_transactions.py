"""Sessions that have left a transaction open."""

from smrt_diag.codes import Code
from smrt_diag.diagnosis.check import Check, Finding, Harm, Results
from smrt_diag.diagnosis.checkup import Checkup
from smrt_diag.model import Unchecked
from smrt_diag_postgres.checks.activity import OtherSession, read_sessions

IDLE_TRANSACTION = Code(
    "postgres_idle_transaction",
    "warning",
    "A session has left a transaction open and idle, which keeps its locks and holds up vacuum.",
    "Make the client commit or roll back, and set idle_in_transaction_session_timeout.",
)

IDLE_SECONDS = 60

_NAME = "idle transactions"
_GRANT = "pg_read_all_stats"


def run(checkup: Checkup) -> Results:
    sessions = read_sessions(checkup.session)
    for idle in filter(_has_idled_long, sessions):
        message = (
            f"Process {idle.pid} of {idle.user} has been idle in a transaction "
            f"for {idle.state_seconds} s."
        )
        evidence = {
            "pid": idle.pid,
            "user": idle.user,
            "idleSeconds": idle.state_seconds,
            "transactionSeconds": idle.transaction_seconds,
        }
        yield Finding(IDLE_TRANSACTION, message, evidence)
    states = [other.state for other in sessions]
    if hidden := states.count(None):
        yield Unchecked(_NAME, f"this role cannot see {hidden} of the sessions; grant it {_GRANT}")
    if "disabled" in states:
        yield Unchecked(_NAME, "track_activities is off; turn it on")


def _has_idled_long(other: OtherSession) -> bool:
    is_idle = (other.state or "").startswith("idle in transaction")
    return is_idle and (other.state_seconds or 0) >= IDLE_SECONDS


CHECK = Check(_NAME, (IDLE_TRANSACTION,), Harm.OUTAGE, run, grants=(_GRANT,))
